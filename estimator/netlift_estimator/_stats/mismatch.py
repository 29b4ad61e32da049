"""Sample-ratio mismatch: whether an arm got as many draws as its logged probabilities imply."""

import numpy as np

from netlift_estimator._stats.sequential import boundary
from netlift_estimator._stats.study import Floats, Mask

RHO = 100
ALPHA = 0.001


def mismatched(excess: Floats, variance: Floats, arms: int) -> Mask:
    """`excess` is the sum of [got the arm] - p over independent draws, and `variance` that of p (1 - p).

    From a fixed start, any of the `arms` ever raises a false alarm with probability at most ALPHA.
    """
    return np.asarray(np.abs(excess) > boundary(variance, RHO, ALPHA / arms))
