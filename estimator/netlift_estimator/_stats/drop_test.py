"""Whether one group fails more than another, at levels so strict that a normal approximation would not do."""

from math import log

import numpy as np
from scipy.special import rel_entr

from netlift_estimator._stats.drift import FALSE_ALARMS
from netlift_estimator._stats.study import Floats

LOOKS = 30 * 24 * 60
"""One a minute, for 30 days."""


def evidence(usual: Floats, suspect: Floats) -> float:
    """n KL(mean || pooled mean), added over the two groups, and 0 unless `suspect` fails more.

    Each value is one user's share of failures. By Chernoff's bound, chance takes a mean of such values
    past an evidence of e with probability of about exp(-e) at most, whatever their distribution.
    """
    if not len(usual) or not len(suspect) or suspect.mean() <= usual.mean():
        return 0.0
    pooled = np.concatenate([usual, suspect]).mean()
    return sum(
        len(group) * float(rel_entr(group.mean(), pooled) + rel_entr(1 - group.mean(), 1 - pooled))
        for group in (usual, suspect)
    )


def evidence_above(limit: float, suspect: Floats) -> float:
    """n KL(mean || limit), and 0 unless the mean is above `limit`. The same bound holds."""
    if not len(suspect) or (mean := suspect.mean()) <= limit:
        return 0.0
    return len(suspect) * float(rel_entr(mean, limit) + rel_entr(1 - mean, 1 - limit))


def evidence_needed(series: int) -> float:
    """Keeps all `series` together within the drift test's budget of false alarms."""
    return log(series * LOOKS / FALSE_ALARMS)
