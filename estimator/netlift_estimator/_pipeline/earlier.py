"""The sessions that a running test had before the window, with which its always-valid sequence starts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.column import Coded, coded, moments
from netlift_estimator._model.experiment import name_of_test
from netlift_estimator._model.session import Assignment, Session
from netlift_estimator._model.span import DAY

MOST_EARLIER = 50_000
"""With so many, a test of a share has been won or found futile."""
PAUSE = 7 * DAY
"""A test is taken to have begun after so long without a session."""

TestKey = tuple[str, str, str]
"""Agent, component and name."""
Tests = Coded[frozenset[TestKey]]
"""Each session's."""


def tests_of(agent: str, assignments: Iterable[tuple[str, Assignment]]) -> frozenset[TestKey]:
    return frozenset(
        (agent, component, name) for component, each in assignments if (name := name_of_test(each))
    )


def first_starts(start: NDArray[np.int64], tests: Tests) -> dict[TestKey, int]:
    """The sessions go by time."""
    starts: dict[TestKey, int] = {}
    for own, first in zip(tests.values, start[tests.firsts()].tolist(), strict=True):
        for test in own:
            starts[test] = min(first, starts.get(test, first))
    return starts


def unbroken(start: NDArray[np.int64], tests: Tests, starts: dict[TestKey, int]) -> NDArray[np.intp]:
    """Of sessions that go by time, those that lead up to `starts`. It moves `starts` back to match."""
    members = defaultdict(list)
    for own, rows in tests.groups():
        for test in own & starts.keys():
            members[test].append(rows)
    going, kept = {}, np.zeros(len(start), bool)
    for test, parts in members.items():
        rows = np.sort(np.concatenate(parts))
        pauses = np.flatnonzero(np.diff(start[rows], append=starts[test]) > PAUSE)
        going[test] = rows[pauses[-1] + 1 :] if len(pauses) else rows
        kept[going[test]] = True
    places = np.flatnonzero(kept)[-MOST_EARLIER:]
    for test, rows in going.items():
        if len(rows) and rows[-1] >= places[0]:
            starts[test] = int(start[rows[np.searchsorted(rows, places[0])]])
    return places


def earlier_sessions(before: Sequence[Session], window: Sequence[Session]) -> list[Session]:
    """Both are in order of time."""
    if not before:
        return []
    older, newer = (
        (
            moments([each.start for each in some]),
            coded(tests_of(each.agent, each.assignments.items()) for each in some),
        )
        for some in (before, window)
    )
    return [before[at] for at in unbroken(*older, first_starts(*newer))]
