"""How much each session counts, so that no one user decides an estimate and none of the window is lost."""

import numpy as np

from netlift_estimator._stats.study import Floats, Ints

SESSIONS_PER_USER = 50
FEWEST_FOR_TYPICAL = 5
TIMES_TYPICAL = 3


def importance_of(user: Ints, cap: float = SESSIONS_PER_USER) -> Floats:
    """min(1, `cap` / the user's sessions), so that all of a user's sessions together weigh at most `cap`.

    They are then scaled to sum to their effective number, which penalised regressions take for the size.
    """
    share = np.minimum(1.0, cap / np.bincount(user)[user])
    return np.asarray(share * (share.sum() / (share @ share)) if len(share) else share)


def small_team_cap(sessions: Floats | Ints) -> float:
    """From the `sessions` of each named user.

    A small team has no other users to make up for lost precision, so only one who stands out is capped.
    """
    if len(sessions) < FEWEST_FOR_TYPICAL:
        return np.inf
    return max(SESSIONS_PER_USER, TIMES_TYPICAL * float(np.median(sessions)))
