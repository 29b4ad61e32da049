"""The gaps between all pairs of compared arms, with margins for one look or for any number of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from netlift_estimator._stats.comparison import Comparison
from netlift_estimator._stats.influence import Figures
from netlift_estimator._stats.ranks import gap_errors
from netlift_estimator._stats.sequential import stretch
from netlift_estimator._stats.study import Floats


@dataclass(frozen=True, slots=True)
class Gaps:
    """In each matrix, [a, b] is about a's figure minus b's."""

    value: Floats
    error: Floats
    freedom: Floats
    sessions: Floats
    """What those of both arms are worth, once weighted."""
    least: Floats
    """Times the squared quantile, the narrowest margin: Wilson's bound for an event that was never seen."""

    @staticmethod
    def of(comparison: Comparison, figures: Figures, span: float) -> "Gaps":
        """`span` is how far apart the outcome's extremes lie."""
        sessions, users = comparison.effective_sessions, comparison.effective_users
        return Gaps(
            figures.value[:, None] - figures.value,
            gap_errors(figures.covariance),
            np.minimum.outer(users, users) - 1,
            np.add.outer(sessions, sessions),
            span / np.minimum.outer(sessions, sessions),
        )

    def margin(self, tail: Floats | float) -> Floats:
        """The true gap lies further below `value` with the chance `tail`, and likewise above."""
        quantile = -stdtrit(self.freedom, tail)
        return np.asarray(np.maximum(quantile * self.error, self.least * quantile**2))

    def lasting_tail(self, alpha: float) -> Floats:
        """The tail whose margins hold at every look at once, but for a chance of `alpha` on both sides."""
        return np.asarray(ndtr(-stretch(self.sessions, alpha)))
