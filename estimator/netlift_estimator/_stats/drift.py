"""Whether a series' last day differs from the week before. It detects change, not cause."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import ndtr

from netlift_estimator._stats.study import Floats, Ints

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
    before, recent, both = values[start:split], values[split:end], values[start:end]
    pooled = float(both.var(ddof=1)) * (1 / len(before) + 1 / len(recent))
    influence = np.concatenate(
        [(before.mean() - before) / len(before), (recent - recent.mean()) / len(recent)]
    )
    by_user = np.bincount(user[start:end], influence)
    error = sqrt(max(pooled, float(by_user @ by_user)))
    z = abs(recent.mean() - before.mean()) / error if error and np.ptp(both) else 0.0
    return Shift(float(before.mean()), float(recent.mean()), float(2 * ndtr(-z)))
