"""The places that each arm may hold, given which gaps between arms are significant."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from netlift_estimator._stats.study import Floats

ALPHA = 0.05
ROUNDING = 1e-12


def tail_among(arms: int) -> float:
    """The chance allowed for each arm's false win over each other."""
    return ALPHA / max(2, arms * (arms - 1))


def gap_errors(covariance: Floats) -> Floats:
    """[a, b]: the standard error of a's figure minus b's."""
    variance = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
    return np.asarray(np.sqrt(np.maximum(variance, 0)))


def rank_intervals(
    values: Floats,
    covariance: Floats,
    among: Sequence[int] | None = None,
    freedom: Floats | None = None,
    allowance: Floats | None = None,
) -> dict[int, tuple[int, int]]:
    """By position in `values`, the best and worst place among the arms `among`. The highest value is 1.

    From 1 + the number significantly better to K - the number significantly worse. Each gap is tested
    two-sided at 0.05 / the number of pairs, so that all intervals hold at once. With `freedom`, each
    arm's degrees of freedom, a pair takes Student's quantile on the smaller of its two. Arm a must
    beat arm b by `allowance[a, b]` more.
    """
    arms = list(range(len(values)) if among is None else among)
    if len(arms) < 2:
        return dict.fromkeys(arms, (1, 1))
    degrees = np.inf if freedom is None else np.minimum.outer(freedom[arms], freedom[arms])
    quantile = stdtrit(degrees, 1 - tail_among(len(arms)))
    gaps = values[arms][:, None] - values[arms] - (0 if allowance is None else allowance[np.ix_(arms, arms)])
    beats = gaps > quantile * gap_errors(covariance[np.ix_(arms, arms)]) + ROUNDING
    return {
        arm: (1 + int(beats[:, at].sum()), len(arms) - int(beats[at].sum())) for at, arm in enumerate(arms)
    }
