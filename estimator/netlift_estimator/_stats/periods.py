"""When each arm was on offer, read from the sessions that got it.

Distances are counted in sessions, not seconds, so that a quiet night is not taken for a pause.
"""

from bisect import bisect_left, bisect_right, insort

import numpy as np

from netlift_estimator._stats.groups import members, run_starts
from netlift_estimator._stats.study import Floats, Ints, Mask

NEIGHBOURS = 10
"""How many sightings of an arm tell its local spacing."""
CHANCE_SPACINGS = 7
"""An arm on offer often goes unseen for a few spacings, and hardly ever for this many."""
PAUSE_SPACINGS = 20
"""Stricter, because every gap between two sightings is a chance for a false pause."""
SHORTEST_PAUSE = 50


def live_arms(arm: Ints, time: Floats, user: Ints, arm_count: int) -> Mask:
    """(n, K): whether the arm was on offer when the session began. Undated sessions form one period.

    A user's sessions with one arm and time stamp, such as the trials of a table's row, are one sighting.
    """
    if (time[1:] > time[:-1]).all():
        return _live_arms(arm, time, arm_count)
    order = np.lexsort((arm, user, time))
    fresh = np.ones(len(arm), dtype=bool)
    fresh[1:] = np.any([each[order[1:]] != each[order[:-1]] for each in (arm, user, time)], axis=0)
    sighting = np.empty(len(arm), dtype=np.intp)
    sighting[order] = np.cumsum(fresh) - 1
    return _live_arms(arm[order[fresh]], time[order[fresh]], arm_count)[sighting]


def _live_arms(arm: Ints, time: Floats, arm_count: int) -> Mask:
    live = np.zeros((len(arm), arm_count), dtype=bool, order="F")
    undated = np.isnan(time)
    live[np.ix_(undated, np.unique(arm[undated]))] = True

    dated = np.flatnonzero(~undated)
    order = dated[np.argsort(time[dated], kind="stable")]
    # Sessions with the same time stamp (a bare date, say) share their period.
    opens, closes = run_starts(time[order]), len(order) - run_starts(time[order[::-1]])[::-1]
    sightings = members(arm[order], arm_count)
    counts = np.array([len(each) for each in sightings])
    boundaries = [0, len(order)]
    # The commonest arms date a change best, so the others adopt their boundaries.
    for k in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        seen = sightings[k]
        for start, stop, lead, trail in _stretches(opens[seen], closes[seen]):
            start = _widened(start, -lead, 0, boundaries)
            stop = _widened(stop, trail, len(order), boundaries)
            insort(boundaries, start)
            insort(boundaries, stop)
            live[order[start:stop], k] = True
    return live


def _stretches(opens: Ints, closes: Ints) -> list[tuple[int, int, float, float]]:
    """Start, stop and the spacing at either end, for each run of sightings without a pause."""
    index = np.arange(len(opens))
    back = np.maximum(index - NEIGHBOURS, 0)
    ahead = np.minimum(index + NEIGHBOURS, index[-1])
    before = (closes - opens[back]) / (index - back + 1)
    after = (closes[ahead] - opens) / (ahead - index + 1)
    longest_by_chance = np.maximum(PAUSE_SPACINGS * np.maximum(before[:-1], after[1:]), SHORTEST_PAUSE)
    pauses = np.flatnonzero(opens[1:] - closes[:-1] >= longest_by_chance)
    return [
        (int(opens[first]), int(closes[last]), float(after[first]), float(before[last]))
        for first, last in zip([0, *(pauses + 1)], [*pauses, index[-1]], strict=True)
    ]


def _widened(position: int, spacing: float, edge: int, boundaries: list[int]) -> int:
    """Moves an end outwards to a known boundary within chance's reach, which avoids slivers of periods."""
    nearest = boundaries[
        bisect_left(boundaries, position) if spacing > 0 else bisect_right(boundaries, position) - 1
    ]
    return next(
        (each for each in (edge, nearest) if (each - position) / spacing <= CHANCE_SPACINGS), position
    )
