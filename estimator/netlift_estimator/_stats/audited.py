"""From an effect on the score to an effect on true success, by way of audited labels."""

from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np
from scipy.special import stdtrit

from netlift_estimator._stats.study import Floats, Ints, Mask, effective_users

MIN_AUDITED_SESSIONS = 300
MIN_SEPARATION = 0.2
MIN_OF_EACH_KIND = 30
"""Sessions with a success, and with a failure. A mean of fewer has no dependable variance."""


@dataclass(frozen=True, slots=True)
class Separation:
    """Lambda: the mean score of tasks that truly succeeded minus that of tasks that truly failed."""

    value: float
    margin: float

    def corrected(self, effect: float, margin: float) -> tuple[float, float]:
        """e = effect / lambda, with the margin sqrt(margin^2 + (e x lambda's margin)^2) / lambda."""
        value = effect / self.value
        return value, hypot(margin, value * self.margin) / self.value


def separation(score: Floats, succeeded: Mask, weight: Floats, session: Ints) -> Separation:
    """One entry per labelled task, with both kinds among them. Errors are clustered by session."""
    value, influence, units = 0.0, np.zeros(len(score)), []
    for sign, kind in ((1, succeeded), (-1, ~succeeded)):
        share = weight * kind / (weight @ kind)
        mean = float(share @ score)
        value += sign * mean
        influence += sign * share * (score - mean)
        units.append(effective_users(session, share))
    by_session, fewest = np.bincount(session, influence), min(units)
    error = sqrt(by_session @ by_session * fewest / (fewest - 1))
    return Separation(value, float(stdtrit(fewest - 1, 0.975)) * error)
