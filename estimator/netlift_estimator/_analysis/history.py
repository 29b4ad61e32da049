"""What each session's user had done before it."""

import math

import numpy as np

from netlift_estimator._stats.groups import in_order_of, members, renumbered, run_starts
from netlift_estimator._stats.refusals import MIN_USERS
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Mask


def history_of(user: Ints, time: Floats, score: Floats, counts: Mask) -> tuple[Floats, Floats]:
    """The log count and the mean score of each user's strictly earlier sessions, among those that count.

    `time` ascends, and `score` is NaN where unknown.
    """
    sessions, mean = np.zeros(len(user)), np.full(len(user), np.nan)
    if not len(rows := np.flatnonzero(counts)):
        return sessions, mean
    rows = rows[in_order_of(user[rows])]
    user, time, score = user[rows], time[rows], score[rows]
    first = run_starts(user)
    first_at_once = np.maximum(first, run_starts(time))
    starts = np.flatnonzero(first == np.arange(len(rows)))
    sizes, known = np.diff(starts, append=len(rows)), ~np.isnan(score)
    scored = np.cumsum(known) - known
    scored = scored[first_at_once] - scored[first]
    total = _running_sums(np.where(known, score, 0.0), starts, sizes)[first_at_once - 1]
    mean[rows] = np.divide(total, scored, out=np.full(len(rows), np.nan), where=scored > 0)
    # Folds hold out whole users, so a count that few reach would be predicted from users who never did.
    most = np.sort(sizes)[-FOLDS] if len(sizes) >= MIN_USERS else math.inf
    sessions[rows] = np.log1p(np.minimum(first_at_once - first, most))
    return sessions, mean


def _running_sums(values: Floats, starts: Ints, sizes: Ints) -> Floats:
    """Within each run. One sum over all runs would pass one user's rounding errors on to the next."""
    sums, kind = np.empty(len(values)), renumbered(sizes)
    for runs in members(kind, int(kind.max()) + 1):
        rows = starts[runs, None] + np.arange(sizes[runs[0]])
        sums[rows] = values[rows].cumsum(axis=1)
    return sums
