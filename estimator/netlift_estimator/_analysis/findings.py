"""What one trial says of one metric: a figure or a refusal for every arm."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.doubts import doubts_of
from netlift_estimator._analysis.fitting import FittedCohort
from netlift_estimator._analysis.plain import amounts, bearing_on, is_rate, sessions_by_arm
from netlift_estimator._model.metric import Metric
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._stats.comparison import Comparison, Figures
from netlift_estimator._stats.ranks import rank_intervals
from netlift_estimator._stats.refusals import MIN_SESSIONS, Refusal
from netlift_estimator._stats.study import Floats

CHAINED = "chained"
THESE_USERS_ONLY = "these users only"

Ranks = dict[int, tuple[int, int]]
"""By arm: its best and worst place."""


@dataclass(frozen=True, slots=True)
class Findings:
    figures: dict[int, tuple[float, float, float]]
    """By arm: value, lower, upper."""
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
    if metric.name != NET_IMPROVEMENT.name:
        return Findings(figures, refusals, sessions, caveats)
    allowance, doubts = doubts_of(comparison, trial.outcomes)
    for at, arm in enumerate(arms):
        # An effect is the mean of the arm's gaps to all arms.
        value, lower, upper = figures[arm]
        figures[arm] = value, lower - float(allowance[at].mean()), upper + float(allowance[:, at].mean())
    ranks = _ranks(comparison, trial.outcomes.index(metric.outcome), arms, [arms, open_weight], allowance)
    return Findings(figures, refusals, sessions, caveats + doubts, *ranks)


def _ranks(
    comparison: Comparison, outcome: int, arms: list[int], fields: list[Collection[int]], allowance: Floats
) -> list[Ranks]:
    """For each field of rivals, the places of its members that were compared."""
    effect = comparison.effect(outcome)
    covariance, freedom = comparison.covariance(effect), comparison.effective_users - 1
    ranks = []
    for rivals in fields:
        among = [at for at, arm in enumerate(arms) if arm in rivals]
        places = rank_intervals(effect.value, covariance, among, freedom, allowance)
        ranks.append({arms[at]: place for at, place in places.items()})
    return ranks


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
