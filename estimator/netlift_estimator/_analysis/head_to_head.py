"""Two arms of one cohort, head to head: every metric's difference, or why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.doubts import doubts_of
from netlift_estimator._analysis.fallbacks import unearned
from netlift_estimator._analysis.findings import THESE_USERS_ONLY
from netlift_estimator._analysis.fitting import FittedCohort
from netlift_estimator._analysis.lost import Lost
from netlift_estimator._analysis.plain import bearing_on, is_rate, plain_rates, recorded, sessions_by_arm
from netlift_estimator._analysis.reasons import explain
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.warnings import about_estimates, about_sessions
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import ALL_TASKS, FALLBACKS, LOST_SESSIONS, Basis
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import GROUPS, METRICS, NET_IMPROVEMENT
from netlift_estimator._stats.comparison import Comparison
from netlift_estimator._stats.head_to_head import difference, pair_up, robustness_value
from netlift_estimator._stats.randomisation import randomisation_p
from netlift_estimator._stats.rates import Rate
from netlift_estimator._stats.refusals import MIN_SESSIONS, Refusal
from netlift_estimator._stats.study import Ints

COMPARED = (*GROUPS["headline"], METRICS["tokens_per_task"])


@dataclass(frozen=True, slots=True)
class Difference:
    """The first arm minus the second, with its 95% interval. Refused, it has no value or limits."""

    metric: str
    basis: Basis
    headline: bool
    ratio: bool
    """False for tokens and for a table's outcome beyond 0 to 1, which are never shown in points."""
    sessions: dict[str, int]
    """By arm. Of an estimate, those that could have got either arm."""
    plain: dict[str, Rate]
    """By arm, over all of its own sessions. Descriptive."""
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    """Of Fisher's test, for randomised net improvement."""
    robustness: float | None = None
    """For adjusted net improvement."""
    refused: str | None = None
    refusal: str | None = None
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class HeadToHead:
    agent: str
    component: str
    first: str
    second: str
    differences: list[Difference]
    warnings: list[str]


def head_to_head(table: SessionTable, component: str, first: str, second: str) -> HeadToHead:
    """The sessions of other arms help to estimate the routing."""
    arms = sorted(table.arm_names(component) | {first, second})
    pair = (arms.index(first), arms.index(second))
    with threadpool_limits(1):
        cohort = Cohort(table, component, arms)
        metrics = [m for m in COMPARED if m is NET_IMPROVEMENT or _recorded(cohort, m, pair)]
        scope = Scope(cohort, ALL_TASKS, metrics)
        differences = [each for metric in metrics for each in _differences(scope, metric, pair)]
        warnings = [*about_sessions(cohort.table), *about_estimates(scope, chains=False)]
    return HeadToHead(table.agent, component, first, second, differences, warnings)


def _recorded(cohort: Cohort, metric: Metric, pair: tuple[int, int]) -> bool:
    rows = bearing_on(cohort, np.flatnonzero(recorded(cohort, metric)), metric)
    return bool(np.isin(cohort.arm[rows], pair).any())


def _differences(scope: Scope, metric: Metric, pair: tuple[int, int]) -> Iterator[Difference]:
    """Randomised sessions lead whenever they can carry this pair, whatever they say of other arms."""
    cohort = scope.cohort
    rows, trials = scope.trials_for(metric)
    rates = plain_rates(cohort, rows, metric)
    plain = {cohort.arms[arm]: rates[arm] for arm in pair if arm in rates}
    ratio = metric.unit == "ratio" and is_rate(cohort.outcome(metric.outcome)[rows])
    found = [
        _difference(cohort, trial, metric, pair, Difference(metric.name, basis, False, ratio, {}, plain))
        for basis, trial in trials.items()
        if len(trials) == 1 or basis != "randomised" or not trial.refused_for("probability_mismatch")
    ]
    leading = next((each for each in found if each.value is not None), found[-1])
    yield replace(leading, headline=True)
    yield from (each for each in found if each is not leading)


def _difference(
    cohort: Cohort, trial: FittedCohort, metric: Metric, pair: tuple[int, int], blank: Difference
) -> Difference:
    rows = bearing_on(cohort, trial.rows, metric)
    counts = sessions_by_arm(cohort, rows)
    paired, refusals = _paired(trial, metric, pair, counts)
    blank = replace(blank, sessions={cohort.arms[arm]: counts[arm] for arm in pair})
    values = cohort.outcome(metric.outcome)[rows] / (cohort.outcome(metric.per)[rows] if metric.per else 1)
    own = values[np.isin(cohort.arm[rows], pair)]
    if paired and metric.kind == "effect" and not np.ptp(own):
        refusals = dict.fromkeys(pair, Refusal("no_variation", own[0]))
    if paired is None or refusals:
        return _refused(cohort, trial, metric, refusals, blank)

    outcome = trial.outcomes.index(metric.outcome)
    figures = paired.ratio(outcome, trial.outcomes.index(metric.per)) if metric.per else paired.level(outcome)
    value, margin = difference(paired, figures, 1.0 if is_rate(own) else float(np.ptp(own)))
    if not np.isfinite([value, margin]).all():
        refusals = dict.fromkeys(pair, Refusal("no_shared_period", limit=MIN_SESSIONS))
        return _refused(cohort, trial, metric, refusals, blank)
    shared = sessions_by_arm(cohort, _shared(cohort, trial, paired, rows))
    lower, upper, caveats = value - margin, value + margin, (THESE_USERS_ONLY,) * trial.these_users_only
    if trial.mismatched:
        gaps = Lost(cohort, trial.mismatched, metric).lowest_gaps(pair)
        lower, upper = min(lower, float(gaps[0, 1])), max(upper, -float(gaps[1, 0]))
        caveats += (LOST_SESSIONS,)
    if metric is NET_IMPROVEMENT:
        allowance, doubts = doubts_of(cohort, trial, paired)
    else:
        replaced = unearned(cohort, trial, metric, pair)
        allowance, doubts = replaced.allowance, replaced.caveats
    lower, upper = lower - float(allowance[0, 1]), upper + float(allowance[1, 0])
    caveats += doubts
    sessions = {cohort.arms[arm]: shared[arm] for arm in pair}
    result = replace(blank, value=value, lower=lower, upper=upper, sessions=sessions, caveats=caveats)
    if metric is not NET_IMPROVEMENT or trial.mismatched or FALLBACKS in caveats:
        return result
    if blank.basis == "adjusted":
        return replace(result, robustness=robustness_value(paired, outcome, value))
    return replace(result, p_value=_p_value(cohort, paired, outcome))


def _paired(
    trial: FittedCohort, metric: Metric, pair: tuple[int, int], counts: list[int]
) -> tuple[Comparison | None, dict[int, Refusal]]:
    """Refusals go by the cohort's index."""
    rare = {arm: Refusal("few_sessions", counts[arm], MIN_SESSIONS) for arm in pair if arm not in trial.arms}
    if rare or trial.fit is None:
        return None, rare
    trigger = trial.outcomes.index(metric.per) if metric.per else None
    paired, refusals = pair_up(trial.fit, trial.arms.index(pair[0]), trial.arms.index(pair[1]), trigger)
    return paired, {trial.arms[at]: refusal for at, refusal in refusals.items()}


def _shared(cohort: Cohort, trial: FittedCohort, paired: Comparison, rows: Ints) -> Ints:
    """Those of `rows` that count. The fit has one row for each draw of an arm, in order."""
    draws = np.unique(cohort.draw[trial.rows])[paired.rows]
    return rows[np.isin(cohort.draw[rows], draws)]


def _refused(
    cohort: Cohort, trial: FittedCohort, metric: Metric, refusals: dict[int, Refusal], blank: Difference
) -> Difference:
    named: dict[str, list[str]] = {}
    codes = []
    for arm, found in refusals.items():
        name = cohort.arms[arm]
        known = recorded(cohort, metric)[cohort.arm == arm]
        refusal = Refusal("no_data", len(known)) if len(known) and not known.any() else found
        sessions = blank.sessions[name]
        reason = explain(refusal, metric, blank.basis, sessions, trial.covariates, sticky=cohort.sticky)
        named.setdefault(reason, []).append(name)
        codes.append(refusal.code)
    said = " ".join(f"{' and '.join(names)}: {reason}" for reason, names in named.items())
    return replace(blank, refused=said, refusal=codes[0])


def _p_value(cohort: Cohort, paired: Comparison, outcome: int) -> float | None:
    """None where the log does not give the chances of both arms."""
    study, arms = paired.fit.study, sorted(paired.arms)
    rows = paired.rows[np.isin(study.arm[paired.rows], arms)]
    if cohort.sticky:
        # A user's later draws, under changed probabilities, are not independent of the first.
        rows = rows[np.sort(np.unique(study.user[rows], return_index=True)[1])]
    logged = study.logged[:, arms][rows]
    if len(cohort.arms) == 2:
        logged = np.where(np.isnan(logged), 1 - logged[:, ::-1], logged)
    if np.isnan(logged).any():
        return None
    chance = logged[:, 0] / logged.sum(axis=1)
    return randomisation_p(
        study.outcomes[rows, outcome],
        study.covariates[rows],
        study.arm[rows] == arms[0],
        chance,
        importance=study.importance[rows],
    )
