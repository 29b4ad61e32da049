"""What one trial says of one metric: a figure or a refusal for every arm."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.contrasts import Contrasts, Ranks, contrasts_of
from netlift_estimator._analysis.doubts import differs
from netlift_estimator._analysis.fallbacks import unearned
from netlift_estimator._analysis.fitting import FittedCohort
from netlift_estimator._analysis.lost import Lost
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import OWN_DENOMINATOR
from netlift_estimator._stats.comparison import Comparison
from netlift_estimator._stats.refusals import MIN_SESSIONS, Refusal

CHAINED = "chained"
THESE_USERS_ONLY = "these users only"

Limits = tuple[float, float, float]
"""Value, lower, upper."""


@dataclass(frozen=True, slots=True)
class Findings:
    figures: dict[int, Limits]
    refusals: dict[int, Refusal]
    sessions: list[int]
    caveats: tuple[str, ...] = ()
    ranks: Ranks = field(default_factory=dict)
    open_ranks: Ranks = field(default_factory=dict)
    contrasts: Contrasts | None = None


def findings_of(
    cohort: Cohort, trial: FittedCohort, metric: Metric, open_weight: Collection[int] = ()
) -> Findings:
    sessions, (low, high) = trial.sessions.extent(metric)
    refusals = {arm: Refusal("few_sessions", count, MIN_SESSIONS) for arm, count in enumerate(sessions)}
    comparison, refused = trial.compare(metric.per)
    refusals |= refused
    if comparison is None:
        return Findings({}, refusals, sessions)

    arms = [trial.arms[at] for at in comparison.arms]
    if metric.kind == "effect" and (len(arms) == 1 or low == high):
        refusal = Refusal("nothing_to_compare") if len(arms) == 1 else Refusal("no_variation", low)
        return Findings({}, refusals | dict.fromkeys(arms, refusal), sessions)
    if (contrasts := contrasts_of(cohort, trial, comparison, metric)) is None:
        refusal = Refusal("no_shared_period", limit=MIN_SESSIONS)
        return Findings({}, refusals | dict.fromkeys(arms, refusal), sessions)

    figures = _figures(cohort, trial, comparison, contrasts)
    ranks = [contrasts.ranks(rivals) if metric.is_ranked else {} for rivals in (arms, open_weight)]
    refusals = {arm: refusal for arm, refusal in refusals.items() if arm not in figures}
    caveats = caveats_of(trial, comparison, contrasts)
    return Findings(figures, refusals, sessions, caveats, ranks[0], ranks[1], contrasts)


def caveats_of(trial: FittedCohort, comparison: Comparison, contrasts: Contrasts) -> tuple[str, ...]:
    per = contrasts.metric.per
    own_denominator = per is not None and differs(comparison, trial.outcomes.index(per))
    return (
        (CHAINED,) * comparison.chained
        + (THESE_USERS_ONLY,) * trial.these_users_only
        + (OWN_DENOMINATOR,) * own_denominator
        + contrasts.caveats
    )


def _figures(
    cohort: Cohort, trial: FittedCohort, comparison: Comparison, contrasts: Contrasts
) -> dict[int, Limits]:
    metric, arms = contrasts.metric, contrasts.arms
    scale = (0.0, 1.0) if contrasts.bounded else (-np.inf if metric.least is None else metric.least, np.inf)
    margins = comparison.margin(contrasts.figures, contrasts.span).tolist()
    figures = {
        arm: _within((value, value - margin, value + margin), *scale)
        for arm, value, margin in zip(arms, contrasts.figures.value.tolist(), margins, strict=True)
    }
    if contrasts.lost:
        figures = _widened(figures, contrasts.lost, centred=metric.kind == "effect")
    if metric.kind == "effect":
        # An effect is the mean of the arm's gaps to all arms.
        below, above = (contrasts.doubts.allowance.mean(axis=axis) for axis in (1, 0))
    else:
        below, above, _ = unearned(cohort, trial, metric, arms)
    return {
        arm: (value, max(scale[0], lower - float(below[at])), min(scale[1], upper + float(above[at])))
        for at, (arm, (value, lower, upper)) in enumerate(figures.items())
    }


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


def _within(limits: Limits, low: float, high: float) -> Limits:
    """An adjusted figure can overshoot its scale. Its interval moves back with it, and so keeps a width."""
    shift = min(max(limits[0], low), high) - limits[0]
    value, lower, upper = (min(max(limit + shift, low), high) for limit in limits)
    return value, lower, upper
