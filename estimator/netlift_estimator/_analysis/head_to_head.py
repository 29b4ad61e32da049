"""Two arms of one cohort, head to head: every metric's difference, or why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import sqrt
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.contrasts import contrasts_of, figures_of
from netlift_estimator._analysis.costs import about_caps, capped, cappings
from netlift_estimator._analysis.findings import CHAINED, caveats_of
from netlift_estimator._analysis.fitting import FittedCohort
from netlift_estimator._analysis.latency import turn_quantiles
from netlift_estimator._analysis.leads import is_only_objections, starts_whole
from netlift_estimator._analysis.plain import (
    bearing_on,
    is_rate,
    own_figures,
    plain_rates,
    recorded,
    sessions_by_arm,
)
from netlift_estimator._analysis.powered import about_measure
from netlift_estimator._analysis.question import Question
from netlift_estimator._analysis.reasons import explain
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.segments import harms, segments_of, unasked_segments
from netlift_estimator._analysis.verdicts import about_cap, withholding
from netlift_estimator._analysis.waiting import counting_pace
from netlift_estimator._analysis.warnings import about_estimates, about_sessions
from netlift_estimator._model.metric import Better, Metric, Unit
from netlift_estimator._model.metric import Difference as Interval
from netlift_estimator._model.ratings import SCORE
from netlift_estimator._model.results import ALL_TASKS, FALLBACKS, Basis, Harm
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import priced
from netlift_estimator._stats.comparison import Comparison
from netlift_estimator._stats.forecast import FEWEST
from netlift_estimator._stats.head_to_head import pair_up, robustness_value
from netlift_estimator._stats.randomisation import randomisation_p
from netlift_estimator._stats.ranks import ALPHA
from netlift_estimator._stats.rates import Rate
from netlift_estimator._stats.refusals import MIN_SESSIONS, Refusal
from netlift_estimator._stats.study import Ints

Pair = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Difference:
    """The first arm minus the second, with its one-look 95% interval. Refused, it has no value or limits."""

    metric: str
    basis: Basis
    headline: bool
    ratio: bool
    """False for amounts and for a table's outcome beyond 0 to 1, which are never shown in points."""
    sessions: dict[str, int]
    """By arm. Of an estimate, those that could have got either arm."""
    plain: dict[str, Rate]
    """By arm, over all of its own sessions. Descriptive."""
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    """Of Fisher's test, for the metric that decides, if randomised."""
    robustness: float | None = None
    """For that metric, if adjusted."""
    refused: str | None = None
    refusal: str | None = None
    caveats: tuple[str, ...] = ()
    cap: float | None = None
    """Of an amount without bounds, the most that a session counts for."""
    above_cap: dict[str, int] = field(default_factory=dict)
    """By arm, the sessions that exceed it."""
    uncapped: dict[str, float] = field(default_factory=dict)
    """By arm, the plain figure with those in full."""
    unit: Unit = "ratio"
    better: Better | None = None
    levels: dict[str, float] = field(default_factory=dict)
    """By arm, its figure on the sessions of both."""
    bounds: Interval | None = None
    """What a decision goes by. It allows for the doubts about either arm."""
    always_valid: bool = False
    """Whether `bounds` are."""
    doubts: tuple[str, ...] = ()
    """Why the first arm may be worse than it looks."""
    spread: float | None = None
    """The standard error, times the root of the sessions. Before there is an estimate, a forecast of it."""
    by: str | None = None
    segment: str | None = None
    measure: str = SCORE


@dataclass(frozen=True, slots=True)
class HeadToHead:
    agent: str
    component: str
    first: str
    second: str
    differences: list[Difference]
    """Those of the metric that decides come first."""
    warnings: list[str]
    segments: list[Difference] = field(default_factory=list)
    harmed: tuple[Harm, ...] = ()
    """The segments in which the first arm is the worse."""
    only_fewer_objections: bool = False
    """The arm that scores higher has nothing else to show."""
    withheld: str = ""
    """What is wrong with the data, if that could overturn an answer."""
    about_cap: str = ""
    about_measure: str = ""
    sessions_per_day: float | None = None
    text: str = ""
    """The answer. It and all that follows are filled in by `answered`."""
    margin: float | None = None
    decision: Literal["no_worse", "worse", "wait"] | None = None
    sessions_left: int | None = None
    days_left: float | None = None


def compared_metrics(question: Question) -> list[Metric]:
    """The one that decides comes first."""
    return sorted(
        (
            each
            for each in question.metrics
            if each.decides
            or (each.group in ("headline", "team", "cost") and each is not priced)
            or each.name == "tokens_per_task"
        ),
        key=lambda each: not each.decides,
    )


def head_to_head(
    table: SessionTable, component: str, first: str, second: str, question: Question | None = None
) -> HeadToHead:
    """The sessions of other arms help to estimate the routing."""
    question = question or Question()
    arms, compared = sorted(table.arm_names(component) | {first, second}), compared_metrics(question)
    pair, deciding = (arms.index(first), arms.index(second)), compared[0]
    with threadpool_limits(1):
        cohort = Cohort(capped(table, component, compared), component, arms)
        metrics = [each for each in compared if each.decides or _recorded(cohort, each, pair)]
        scope = Scope(cohort, ALL_TASKS, metrics, keep=metrics)
        lasting = starts_whole(scope, question.cut)
        differences = [each for metric in metrics for each in _differences(scope, metric, pair, lasting)]
        differences += [each for metric in compared for each in _quantile_gap(cohort, metric, pair)]
        asked, found = segments_of(cohort, question.by, [deciding], keep_fits=True), differences[0]
        ours = np.isin(cohort.arm, pair)
        result = HeadToHead(
            *(table.agent, component, first, second, differences),
            [*about_sessions(cohort.table), *about_estimates(scope, chains=False), *about_caps(cohort)],
            [
                replace(
                    next(_differences(each.scope, deciding, pair, lasting)), by=each.by, segment=each.name
                )
                for each in asked
            ],
            withheld=withholding(scope, deciding, found.caveats),
            about_cap=" ".join(about_cap(cohort, deciding, pair)),
            about_measure=" ".join(about_measure(scope.cohort, deciding)),
            sessions_per_day=counting_pace(
                cohort.time[ours], recorded(cohort, deciding)[ours], np.nan_to_num(cohort.time).max(initial=0)
            ),
        )
        if found.value is None or deciding.better is None:
            return result
        searched = asked or unasked_segments(cohort, deciding)
        in_order = pair if deciding.sign * found.value > 0 else pair[::-1]
        return replace(
            result,
            harmed=harms(searched, deciding, pair[0], [pair[1]], lasting=found.always_valid),
            only_fewer_objections=(found.lower or 0) * (found.upper or 0) > 0
            and is_only_objections(scope, deciding, found.basis, *in_order),
        )


def _recorded(cohort: Cohort, metric: Metric, pair: Pair) -> bool:
    rows = bearing_on(cohort, np.flatnonzero(recorded(cohort, metric)), metric)
    return bool(np.isin(cohort.arm[rows], pair).any())


def _quantile_gap(cohort: Cohort, metric: Metric, pair: Pair) -> Iterator[Difference]:
    """Each limit adds in squares the two distances that push its way."""
    if metric.quantile is None:
        return
    found = turn_quantiles(cohort, np.flatnonzero(np.isin(cohort.arm, pair)), metric.quantile)
    if len(found) == len(pair):
        one, other = (found[arm][0] for arm in pair)
        gap = one.value - other.value
        yield Difference(
            metric.name,
            "descriptive",
            headline=True,
            ratio=False,
            unit=metric.unit,
            better=metric.better,
            sessions={cohort.arms[arm]: found[arm][1] for arm in pair},
            plain={cohort.arms[arm]: found[arm][0] for arm in pair},
            value=gap,
            lower=gap - float(np.hypot(one.value - one.lower, other.upper - other.value)),
            upper=gap + float(np.hypot(one.upper - one.value, other.value - other.lower)),
        )


def _differences(scope: Scope, metric: Metric, pair: Pair, lasting: bool) -> Iterator[Difference]:
    """Randomised sessions lead whenever they can carry this pair, whatever they say of other arms."""
    cohort = scope.cohort
    sessions, trials = scope.trials_for(metric)
    rows, rates = sessions.rows, plain_rates(sessions, metric)
    plain = {cohort.arms[arm]: rates[arm] for arm in pair if arm in rates}
    own = own_figures(cohort, bearing_on(cohort, rows, metric), metric)
    ratio = metric.unit == "ratio" and (cohort.corrects(metric) or is_rate(own))
    unit = "count" if metric.unit == "ratio" and not ratio else metric.unit
    caps = {cohort.arms[arm]: each for arm, each in cappings(cohort, rows, metric).items() if arm in pair}
    blank = Difference(metric.name, "adjusted", False, ratio, {}, plain, unit=unit, better=metric.better)
    blank = replace(blank, measure=cohort.measure) if cohort.corrects(metric) else blank
    blank.above_cap.update({arm: each.above for arm, each in caps.items()})
    blank.uncapped.update({arm: each.uncapped for arm, each in caps.items() if each.uncapped is not None})
    cap = next((each.cap for each in caps.values()), None)
    found = [
        _difference(
            cohort,
            trial,
            metric,
            pair,
            replace(blank, basis=basis, cap=cap, always_valid=lasting and basis == "randomised"),
        )
        for basis, trial in trials.items()
        if len(trials) == 1 or basis != "randomised" or not trial.refused_for("probability_mismatch")
    ]
    leading = next((each for each in found if each.value is not None), found[-1])
    yield replace(leading, headline=True)
    yield from (each for each in found if each is not leading)


def _difference(
    cohort: Cohort, trial: FittedCohort, metric: Metric, pair: Pair, blank: Difference
) -> Difference:
    rows = bearing_on(cohort, trial.rows, metric)
    counts = sessions_by_arm(cohort, rows)
    paired, refusals = _paired(trial, metric, pair, counts)
    own = own_figures(cohort, rows, metric)[np.isin(cohort.arm[rows], pair)]
    blank = replace(
        blank,
        sessions={cohort.arms[arm]: counts[arm] for arm in pair},
        spread=2 * float(own.std()) if len(own) >= FEWEST else None,
    )
    if paired and metric.kind == "effect" and not metric.own and not np.ptp(own):
        refusals = dict.fromkeys(pair, Refusal("no_variation", own[0]))
    if paired is None or refusals:
        return _refused(cohort, trial, metric, refusals, blank)
    if (contrasts := contrasts_of(cohort, trial, paired, metric)) is None:
        refusals = dict.fromkeys(pair, Refusal("no_shared_period", limit=MIN_SESSIONS))
        return _refused(cohort, trial, metric, refusals, blank)

    lasting = blank.always_valid and not contrasts.lost
    gap, shared = contrasts.interval(*pair), sessions_by_arm(cohort, _shared(cohort, trial, paired, rows))
    levels = figures_of(paired, trial, replace(metric, kind="level")).value.tolist()
    result = replace(
        blank,
        value=gap.value,
        lower=gap.lower,
        upper=gap.upper,
        sessions={cohort.arms[arm]: shared[arm] for arm in pair},
        caveats=caveats_of(trial, paired, contrasts),
        levels={cohort.arms[arm]: levels[contrasts.arms.index(arm)] for arm in pair},
        bounds=contrasts.bounds(*pair, ALPHA, lasting=lasting),
        always_valid=lasting,
        doubts=tuple(contrasts.doubts_about(*pair)),
        spread=contrasts.error(*pair) * sqrt(sum(shared[arm] for arm in pair)),
    )
    if not metric.decides or metric.per or trial.mismatched or {FALLBACKS, CHAINED} & set(result.caveats):
        return result
    outcome = trial.outcomes.index(metric.outcome)
    if blank.basis == "adjusted":
        return replace(result, robustness=robustness_value(paired, outcome, gap.value))
    # A corrected score depends on the arms, which Fisher's test deals anew.
    return result if cohort.corrects(metric) else replace(result, p_value=_p_value(cohort, paired, outcome))


def _paired(
    trial: FittedCohort, metric: Metric, pair: Pair, counts: list[int]
) -> tuple[Comparison | None, dict[int, Refusal]]:
    """Two arms that never met are chained through those that both did. Refusals go by the cohort's index."""
    rare = {arm: Refusal("few_sessions", counts[arm], MIN_SESSIONS) for arm in pair if arm not in trial.arms}
    if rare or trial.fit is None:
        return None, rare
    trigger = trial.outcomes.index(metric.per) if metric.per else None
    paired, refusals = pair_up(trial.fit, trial.arms.index(pair[0]), trial.arms.index(pair[1]), trigger)
    if refusals and all(each.code == "no_shared_period" for each in refusals.values()):
        chain = trial.compare(metric.per)[0]
        if chain and set(pair) <= {trial.arms[at] for at in chain.arms}:
            return chain, {}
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
        np.asarray(study.covariates)[rows],
        study.arm[rows] == arms[0],
        chance,
        importance=study.importance[rows],
    )
