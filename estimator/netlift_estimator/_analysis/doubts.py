"""How much of one arm's lead over another may come from how messages are read, and not from the work."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netlift_estimator._model.results import UNEQUAL_MESSAGES, UNEQUAL_SILENCE
from netlift_estimator._stats.comparison import Comparison, Figures
from netlift_estimator._stats.study import Floats

COLUMNS = ("misreading", "silent", "approved")
ALARMING_Z = 3
# Keeps rounding noise in a constant outcome from passing for a gap.
ROUNDING = 1e-9


class Doubts(NamedTuple):
    allowance: Floats
    """[a, b]: the part of a's score minus b's that is in doubt. Arms are in the comparison's order."""
    caveats: tuple[str, ...]


def doubts_of(comparison: Comparison, outcomes: Sequence[str]) -> Doubts:
    """A lead is in doubt over an arm whose users write more harmless messages, as each may be misread.

    It is also in doubt where the leader's users say less and approve less, as when they give up and leave.
    """
    if not set(COLUMNS).issubset(outcomes):
        return Doubts(np.zeros((len(comparison.arms),) * 2), ())
    misreading, silent, approved, score = (comparison.effect(outcomes.index(n)) for n in (*COLUMNS, "score"))
    by_cause = {
        UNEQUAL_MESSAGES: _clear_excess(comparison, misreading).T,
        UNEQUAL_SILENCE: _clear_excess(comparison, silent) * (_gaps(approved) < -ROUNDING),
    }
    leads = _gaps(score) > 0
    caveats = tuple(cause for cause, amounts in by_cause.items() if amounts[leads].any())
    return Doubts(np.sum(list(by_cause.values()), axis=0) * leads, caveats)


def _gaps(figures: Figures) -> Floats:
    return figures.value[:, None] - figures.value


def _clear_excess(comparison: Comparison, figures: Figures) -> Floats:
    """[a, b]: a's figure minus b's where that is above 0 beyond chance, else 0."""
    covariance = comparison.covariance(figures)
    variance = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
    gaps = _gaps(figures)
    return np.where(gaps > ALARMING_Z * np.sqrt(np.maximum(variance, 0)) + ROUNDING, gaps, 0.0)
