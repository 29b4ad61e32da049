"""How far each arm's weighted sessions are from all those that could have got it, covariate by covariate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netlift_estimator._stats.columns import chunks
from netlift_estimator._stats.propensity import Propensities
from netlift_estimator._stats.study import Floats, Ints, Study

CONSTANT_BELOW = 1e-10
"""A variance that is so small a share of the mean square is a constant's rounding error."""


class Balance(NamedTuple):
    """(arms, covariates), in standard deviations among the eligible sessions. 0 where those do not vary."""

    gaps: Floats
    noise: Floats
    """Each gap's standard error."""


def balance(
    study: Study, covariates: Callable[[Ints], Floats], chances: Propensities, arms: list[int]
) -> Balance:
    """`covariates` gives those of some rows, standardised."""
    sizes, sums, squares = [], [], []
    every, wanted = np.arange(len(study.arm)), np.array(arms)[:, None]
    for rows in chunks(len(every)):
        values, importance = covariates(every[rows]), study.importance[rows]
        own = (study.arm[rows] == wanted) * (chances.weight[rows] * importance)
        weights = np.vstack([chances.eligible[rows].T[arms] * importance, own, own**2])
        sizes.append(weights.sum(axis=1, keepdims=True))
        sums.append(weights @ values)
        squares.append(weights @ values**2)
    size, total, square = (np.sum(each, axis=0).reshape(3, len(arms), -1) for each in (sizes, sums, squares))
    mean, own_mean = total[:2] / size[:2]
    variance = square[0] / size[0] - mean**2
    deviation = np.sqrt(np.where(variance > CONSTANT_BELOW * square[0] / size[0], variance, np.inf))
    spread = np.maximum(square[2] - 2 * own_mean * total[2] + own_mean**2 * size[2], 0)
    return Balance((own_mean - mean) / deviation, np.sqrt(spread) / size[1] / deviation)
