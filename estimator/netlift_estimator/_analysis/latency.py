"""Quantiles of the time that each arm's turns took."""

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._model.column import taken
from netlift_estimator._stats.rates import Rate, plain_rate
from netlift_estimator._stats.study import Ints

_TAIL = 0.05


def turn_quantiles(cohort: Cohort, rows: Ints, quantile: float) -> dict[int, tuple[Rate, int]]:
    """By arm, with its number of sessions. An arm is left out while its longest turn may well lie below.

    The interval is Woodruff's: that of the share of turns below the quantile, which allows for users and
    sessions whose turns are alike, turned back into times.
    """
    times = cohort.table.turn_seconds
    sizes = times.sizes
    rows = rows[sizes[rows] > 0]
    found = {}
    for arm in np.unique(cohort.arm[rows]).tolist():
        own = rows[cohort.arm[rows] == arm]
        seconds = taken(times, own).items
        if quantile ** len(seconds) > _TAIL:
            continue
        value = float(np.quantile(seconds, quantile))
        below = np.bincount(np.repeat(np.arange(len(own)), sizes[own]), seconds <= value)
        share = plain_rate(below.astype(np.float64), sizes[own].astype(np.float64), cohort.user[own])
        margin = max(share.value - share.lower, share.upper - share.value)
        lower, upper = np.quantile(seconds, np.clip([quantile - margin, quantile + margin], 0, 1)).tolist()
        found[arm] = Rate(value, lower, upper, share.these_users_only), len(own)
    return found
