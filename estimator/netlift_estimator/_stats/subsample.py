"""Samples of a bounded size, which hardly change when a few sessions come or go."""

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._stats.groups import run_starts
from netlift_estimator._stats.study import Floats, Ints


def subsample(rows: Ints, time: Floats, most: int) -> Ints:
    """The `most` of `rows` with the lowest tickets, in their order. `time` is that of every session."""
    if len(rows) <= most:
        return rows
    tickets = _tickets(time[rows])
    return rows.compress(tickets <= np.partition(tickets, most - 1)[most - 1])


def _tickets(time: Floats) -> NDArray[np.uint64]:
    """A hash of each session's start, and of its place among its neighbours with that start."""
    bits = time.astype(np.float64).view(np.uint64)
    return _mixed(_mixed(bits) + (np.arange(len(time)) - run_starts(bits)).astype(np.uint64))


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
