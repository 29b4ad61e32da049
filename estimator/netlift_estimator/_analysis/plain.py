"""A metric's plain value for each arm, over all of the arm's own sessions."""

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.selection import Selection
from netlift_estimator._model.metric import Metric
from netlift_estimator._stats.rates import Rate, plain_rate
from netlift_estimator._stats.study import Floats, Ints, Mask


def recorded(cohort: Cohort, metric: Metric) -> Mask:
    return cohort.knows(metric.columns)


def amounts(cohort: Cohort, metric: Metric) -> Floats:
    values = cohort.outcome(metric.outcome)
    return values - cohort.outcome(metric.less.__name__) if metric.less else values


def bearing_on(cohort: Cohort, rows: Ints, metric: Metric) -> Ints:
    """Those of `rows` that have the metric's trigger, if it has one."""
    return rows if metric.per is None or metric.sunk else rows[cohort.outcome(metric.per)[rows] > 0]


def own_figures(cohort: Cohort, rows: Ints, metric: Metric) -> Floats:
    """Each session's figure on the metric's scale. `rows` are those `bearing_on` it."""
    amount = amounts(cohort, metric)[rows]
    if metric.per is None or not len(rows):
        return amount
    per = cohort.outcome(metric.per)[rows]
    return amount / (per.mean() or 1.0 if metric.sunk else per)


def sessions_by_arm(cohort: Cohort, rows: Ints) -> list[int]:
    return [int(count) for count in np.bincount(cohort.arm[rows], minlength=len(cohort.arms))]


def is_rate(values: Floats) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def plain_rates(sessions: Selection, metric: Metric) -> dict[int, Rate]:
    counts, ends = sessions.extent(metric)
    if not any(counts):
        return {}
    scale = scale_of(ends) if metric.unit == "ratio" else _count_scale(ends, sum(counts), metric)
    rates = {
        arm: plain_rate(amount, np.ones(len(amount)) if per is None else per, user, scale)
        for arm, (amount, per, user) in sessions.bearing_on(metric).items()
        if per is None or not metric.sunk or per.any()
    }
    return (
        {arm: _of_share(each) for arm, each in rates.items()} if sessions.cohort.corrects(metric) else rates
    )


def _of_share(rate: Rate) -> Rate:
    value, lower, upper = np.clip([rate.value, rate.lower, rate.upper], 0, 1).tolist()
    return Rate(value, lower, upper, rate.these_users_only)


def scale_of(values: Floats) -> tuple[float, float]:
    """An outcome that is not a rate has no known ends, so those seen over all arms stand in."""
    if is_rate(values):
        return 0.0, 1.0
    low, high = float(values.min()), float(values.max())
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0))


def _count_scale(ends: Floats, sessions: int, metric: Metric) -> tuple[float, float]:
    """An amount can exceed any that was seen, and by more the fewer were."""
    low, high = map(float, ends)
    room = max(high - min(low, 0.0), float(metric.unit == "count" and not metric.capped)) / sessions**0.5
    return low - room if metric.least is None else min(low, metric.least), high + room
