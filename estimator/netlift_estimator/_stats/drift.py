"""Whether a series' last day differs from the week before. It detects change, not cause."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import ndtr

from netlift_estimator._stats.importance import importance_of
from netlift_estimator._stats.study import Floats, Ints, effective_size, moments

HOUR = 3600
DAY = 24 * HOUR
BASELINE = 7 * DAY
FEWEST_SESSIONS = 200
FALSE_ALARMS = 0.1
"""In 30 days, over all series."""
LOOKS = 30 * 24


@dataclass(frozen=True, slots=True)
class Shift:
    before: float
    recent: float
    p_value: float


def alarm_level(series: int) -> float:
    return FALSE_ALARMS / (series * LOOKS)


def last_look(latest: float) -> float:
    """Looks fall on the clock's full hours, so running more often adds none."""
    return latest // HOUR * HOUR


def shift_at(look: float, time: Floats, user: Ints, values: Floats) -> Shift | None:
    """Compares the day before `look` with the week before that. `time` ascends.

    Either period is widened until it holds FEWEST_SESSIONS. None if they cannot be filled, or if the
    series was idle all day, since a retired arm would otherwise keep its last alarm for weeks.
    """
    split, end = np.searchsorted(time, [look - DAY, look]).tolist()
    if split == end or end < 2 * FEWEST_SESSIONS:
        return None
    split = min(split, end - FEWEST_SESSIONS)
    start = min(int(np.searchsorted(time, min(look - DAY, time[split]) - BASELINE)), split - FEWEST_SESSIONS)
    if start < 0:
        return None
    values, user, late = values[start:end], user[start:end], np.arange(start, end) >= split
    # Over both periods at once, or the shorter would give its busy users more weight than the longer.
    importance = importance_of(user)
    early_share, late_share = (importance * period / (importance @ period) for period in (~late, late))
    before, recent = float(early_share @ values), float(late_share @ values)
    size = effective_size(importance)
    variance = float(moments(values, importance)[1]) ** 2 * size / (size - 1)
    pooled = variance * float(early_share @ early_share + late_share @ late_share)
    by_user = np.bincount(user, late_share * (values - recent) - early_share * (values - before))
    error = sqrt(max(pooled, float(by_user @ by_user)))
    z = abs(recent - before) / error if error and np.ptp(values) else 0.0
    return Shift(before, recent, float(2 * ndtr(-z)))
