"""Finds a number that routing follows other than steadily, such as a band of sizes sent to one arm."""

import numpy as np
from scipy.special import chdtri

from netlift_estimator._stats.refusals import MIN_SESSIONS
from netlift_estimator._stats.study import Floats, Ints

BANDS = 10
FALSE_ALARM = 1e-6


def bands_of(numbers: Floats) -> Ints:
    """One band for each value if there are few, or else bands of about equal size."""
    edges = np.unique(numbers)
    if len(edges) > 2 * BANDS:
        edges = np.unique(np.quantile(numbers, np.arange(1, BANDS + 1) / BANDS, method="lower"))
    return np.searchsorted(edges, numbers)


def is_nonlinear(numbers: Floats, band: Ints, arm: Ints) -> bool:
    """Whether some arm's log odds against the commonest arm stray from a line through the bands.

    The propensity model is such a line and the balance check compares means, so both would miss it.
    """
    _, band, size = np.unique(band, return_inverse=True, return_counts=True)
    if len(size) < 3:
        return False
    sessions = np.bincount(arm)
    centre = np.bincount(band, numbers) / size
    line = np.column_stack([np.ones(len(size)), (centre - centre.mean()) / np.ptp(centre)])
    usual = np.bincount(band[arm == sessions.argmax()], minlength=len(size)) + 0.5
    for each in np.flatnonzero(sessions >= MIN_SESSIONS):
        own = np.bincount(band[arm == each], minlength=len(size)) + 0.5
        weight = np.sqrt(own * usual / (own + usual))
        odds, design = weight * np.log(own / usual), weight[:, None] * line
        misfit = odds - design @ np.linalg.lstsq(design, odds)[0]
        if misfit @ misfit > chdtri(len(size) - 2, FALSE_ALARM):
            return True
    return False
