"""Fisher's randomisation test. It rests on the logged probabilities and on no model of the outcome."""

import numpy as np

from netlift_estimator._stats.ridge import RIDGE_PENALTY
from netlift_estimator._stats.study import Floats, Mask, standardised

REDRAWS = 1999
CELLS_AT_ONCE = 1_000_000


def randomisation_p(
    outcome: Floats,
    covariates: Floats,
    first: Mask,
    chance: Floats,
    redraws: int = REDRAWS,
    seed: int = 0,
    importance: Floats | None = None,
) -> float:
    """The p-value of "which of the two arms a row got changes no outcome".

    Each row is one independent draw, which gave the `first` arm with probability `chance`. The statistic
    is |sum e ([got first] - chance)|, with e the residual of a ridge regression that is blind to the arm,
    times the row's `importance`.
    p = (1 + redraws at least as large) / (redraws + 1).
    """
    importance = np.ones(len(outcome)) if importance is None else importance
    design, centred = standardised(covariates, importance), outcome - np.average(outcome, weights=importance)
    weighted = design.T * importance
    slopes = np.linalg.solve(weighted @ design + RIDGE_PENALTY * np.eye(design.shape[1]), weighted @ centred)
    residual = importance * (centred - design @ slopes)
    expected = residual @ chance
    # Ties are common with few distinct scores, and rounding must not break them.
    observed = abs(residual @ first - expected) - 1e-9 * np.abs(residual).max()

    random, step = np.random.default_rng(seed), max(1, CELLS_AT_ONCE // len(chance))
    as_large = 0
    for done in range(0, redraws, step):
        drawn = random.random((min(step, redraws - done), len(chance))) < chance
        as_large += int((np.abs(drawn @ residual - expected) >= observed).sum())
    return (1 + as_large) / (redraws + 1)
