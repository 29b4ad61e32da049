"""Sessions that went on under another arm. Each counts for its first, as only that came before the work."""

from collections.abc import Sequence

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._outcomes.metrics import switched
from netlift_estimator._stats.refusals import Refusal
from netlift_estimator._stats.study import Ints

MOST_UNRANDOMISED = 0.25
"""Of an arm's sessions. Beyond it the arm is not chosen by session, so there is no choice to adjust for."""
MOST_OF_EVERY_ARM = 0.5
"""Beyond it not even a drawn arm says who did the work. Escalation leaves the last resort below it."""


def switching_refusals(cohort: Cohort, rows: Ints, arms: Sequence[int]) -> dict[int, Refusal]:
    """By position in `arms`, which are the cohort's."""
    if not any(each.switched for each in cohort.assignments.values):
        return {}
    arm, changed = cohort.arm[rows], cohort.outcome(switched.outcome)[rows]
    sessions = np.bincount(arm)[arms]
    share = np.bincount(arm, changed)[arms] / sessions
    undrawn = np.bincount(arm, changed * ~cohort.randomised[rows])[arms] / sessions
    limits = dict.fromkeys(np.flatnonzero(undrawn > MOST_UNRANDOMISED).tolist(), MOST_UNRANDOMISED)
    if len(arms) > 1 and share.min() > MOST_OF_EVERY_ARM:
        limits = dict.fromkeys(range(len(arms)), MOST_OF_EVERY_ARM) | limits
    return {at: Refusal("switched", float(share[at]), limit) for at, limit in limits.items()}
