"""What one trial says of one metric: a figure or a refusal for every arm."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.doubts import doubts_of
from netlift_estimator._analysis.fallbacks import Unearned, unearned
from netlift_estimator._analysis.fitting import FittedCohort
from netlift_estimator._analysis.lost import Lost
from netlift_estimator._analysis.plain import amounts, bearing_on, is_rate, sessions_by_arm
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import LOST_SESSIONS
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._stats.comparison import Comparison, Figures
from netlift_estimator._stats.ranks import rank_intervals, tail_among
from netlift_estimator._stats.refusals import MIN_SESSIONS, Refusal
from netlift_estimator._stats.study import Floats

CHAINED = "chained"
THESE_USERS_ONLY = "these users only"

Ranks = dict[int, tuple[int, int]]
"""By arm: its best and worst place."""
Limits = tuple[float, float, float]
"""Value, lower, upper."""


@dataclass(frozen=True, slots=True)
class Findings:
    figures: dict[int, Limits]
    refusals: dict[int, Refusal]
    sessions: list[int]
    caveats: tuple[str, ...]
    ranks: Ranks = field(default_factory=dict)
    open_ranks: Ranks = field(default_factory=dict)


def findings_of(
    cohort: Cohort, trial: FittedCohort, metric: Metric, open_weight: Collection[int] = ()
) -> Findings:
    sessions = sessions_by_arm(cohort, bearing_on(cohort, trial.rows, metric))
    refusals = {arm: Refusal("few_sessions", count, MIN_SESSIONS) for arm, count in enumerate(sessions)}
    comparison, refused = trial.compare(metric.per)
    refusals |= refused
    if comparison is None:
        return Findings({}, refusals, sessions, ())

    arms = [trial.arms[at] for at in comparison.arms]
    values = amounts(cohort, metric)[trial.rows]
    if metric.kind == "effect" and (len(arms) == 1 or not np.ptp(values)):
        refusal = Refusal("nothing_to_compare") if len(arms) == 1 else Refusal("no_variation", values[0])
        return Findings({}, refusals | dict.fromkeys(arms, refusal), sessions, ())

    figures = {}
    bounded = metric.kind != "effect" and metric.unit == "ratio" and is_rate(values)
    span = 1.0 if bounded else float(np.ptp(values)) or abs(values[0])
    for arm, limits in zip(arms, _limits(comparison, trial, metric, span), strict=True):
        if np.isfinite(limits).all():
            if bounded:
                limits = _within(limits, 0.0, 1.0)
            elif metric.least is not None:
                limits = _within(limits, metric.least, np.inf)
            value, lower, upper = limits
            figures[arm] = (value, lower, upper)
            del refusals[arm]
        else:
            # Chaining has carried the trigger's rate to zero or below, so the periods do not agree.
            refusals[arm] = Refusal("no_shared_period", limit=MIN_SESSIONS)
    caveats = (CHAINED,) * comparison.chained + (THESE_USERS_ONLY,) * trial.these_users_only
    lost = Lost(cohort, trial.mismatched, metric) if trial.mismatched else None
    caveats += (LOST_SESSIONS,) * bool(lost)
    if lost:
        figures = _widened(figures, lost, centred=metric.kind == "effect")
    if metric.name != NET_IMPROVEMENT.name:
        replaced = unearned(cohort, trial, metric, list(figures))
        figures = _with_fallbacks(figures, replaced, metric, (0.0, 1.0) if bounded else None)
        return Findings(figures, refusals, sessions, caveats + replaced.caveats)
    allowance, doubts = doubts_of(cohort, trial, comparison)
    for at, arm in enumerate(arms):
        # An effect is the mean of the arm's gaps to all arms.
        value, lower, upper = figures[arm]
        figures[arm] = value, lower - float(allowance[at].mean()), upper + float(allowance[:, at].mean())
    outcome = trial.outcomes.index(metric.outcome)
    ranks = [_ranks(comparison, outcome, arms, rivals, allowance, lost) for rivals in (arms, open_weight)]
    return Findings(figures, refusals, sessions, caveats + doubts, *ranks)


def _widened(figures: dict[int, Limits], lost: Lost, *, centred: bool) -> dict[int, Limits]:
    """Each interval stays whole as well, since the log may be wrong and no session lost."""
    if centred:
        gaps = lost.lowest_gaps(list(figures))
        bounds = list(zip(gaps.mean(axis=1).tolist(), (-gaps.mean(axis=0)).tolist(), strict=True))
    else:
        bounds = [lost.limits(arm) for arm in figures]
    return {
        arm: (value, min(lower, low), max(upper, high))
        for (arm, (value, lower, upper)), (low, high) in zip(figures.items(), bounds, strict=True)
    }


def _with_fallbacks(
    figures: dict[int, Limits], replaced: Unearned, metric: Metric, scale: tuple[float, float] | None
) -> dict[int, Limits]:
    below, above = replaced.below, replaced.above
    if not (below.any() or above.any()):
        return figures
    if metric.kind == "effect":
        below, above = replaced.allowance.mean(axis=1), replaced.allowance.mean(axis=0)
    low, high = scale or (-np.inf if metric.least is None else metric.least, np.inf)
    return {
        arm: (value, max(low, lower - float(below[at])), min(high, upper + float(above[at])))
        for at, (arm, (value, lower, upper)) in enumerate(figures.items())
    }


def _ranks(
    comparison: Comparison,
    outcome: int,
    arms: list[int],
    rivals: Collection[int],
    allowance: Floats,
    lost: Lost | None,
) -> Ranks:
    """The places of the `rivals` that were compared, among themselves."""
    among = [at for at, arm in enumerate(arms) if arm in rivals]
    if not among:
        return {}
    unseen = 0
    if lost:
        allowance = np.where(lost.lowest_gaps(arms, tail_among(len(among))) > allowance, allowance, np.inf)
        unseen = lost.unseen_rivals(arms)
    effect = comparison.effect(outcome)
    covariance, freedom = comparison.covariance(effect), comparison.effective_users - 1
    places = rank_intervals(effect.value, covariance, among, freedom, allowance)
    return {arms[at]: (best, worst + unseen) for at, (best, worst) in places.items()}


def _limits(comparison: Comparison, trial: FittedCohort, metric: Metric, span: float) -> list[list[float]]:
    outcome = trial.outcomes.index(metric.outcome)
    if metric.per is not None:
        figures = comparison.ratio(outcome, trial.outcomes.index(metric.per))
    elif metric.less is not None:
        whole, part = comparison.level(outcome), comparison.level(trial.outcomes.index(metric.less.__name__))
        figures = Figures(whole.value - part.value, whole.influence - part.influence)
    else:
        figures = comparison.effect(outcome) if metric.kind == "effect" else comparison.level(outcome)
    margins = comparison.margin(figures, span).tolist()
    return [[v, v - margin, v + margin] for v, margin in zip(figures.value.tolist(), margins, strict=True)]


def _within(limits: list[float], low: float, high: float) -> list[float]:
    """An adjusted figure can overshoot its scale. Its interval moves back with it, and so keeps a width."""
    shift = min(max(limits[0], low), high) - limits[0]
    return [min(max(limit + shift, low), high) for limit in limits]
