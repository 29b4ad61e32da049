"""The scores that a service has in memory: its window's, and earlier ones of the tests that run on.

They lie in a compressed block for each day. A run copies only those that change, and shares the rest.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from netlift_estimator._model.column import joined, taken
from netlift_estimator._model.span import DAY
from netlift_estimator._model.table import Mask
from netlift_estimator._pipeline.scorer import Piece
from netlift_estimator._pipeline.scores import NO_SCORES, Scores, chained, shrunk
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._stats.study import Ints, stable_hash

Change = tuple[Collection[SessionKey], Piece]
"""Sessions whose earlier scores are void, and new scores."""
_MOST_PARTS = 5


@dataclass(frozen=True, slots=True)
class _Part:
    scores: Scores
    change: Ints
    """The number of the one that brought each row, or 0."""

    @staticmethod
    def of(scores: Scores, change: int) -> "_Part":
        return _Part(scores, np.full(len(scores), change))


class Held:
    def __init__(self) -> None:
        self._days: Mapping[int, Scores] = {}
        self.scores = NO_SCORES
        """By start, agent and id."""
        self.unscored: dict[SessionKey, tuple[int, Exception]] = {}

    def change(self, changes: Iterable[Change]) -> None:
        """All or, if `changes` raises, none."""
        unscored = dict(self.unscored)
        new: dict[int, list[_Part]] = defaultdict(list)
        void: dict[SessionKey, int] = {}
        for number, (keys, (scores, failed)) in enumerate(changes, 1):
            void.update(dict.fromkeys(keys, number))
            for key in unscored.keys() & keys:
                del unscored[key]
            unscored.update(failed)
            days = scores.start // DAY
            for day in np.unique(days).tolist():
                new[day].append(_Part.of(taken(scores, days == day), number))
                # Each part has its own copy of the values that it shares with the others.
                if len(new[day]) > _MOST_PARTS:
                    one = joined(new[day])
                    new[day] = [_Part(shrunk(one.scores), one.change)]
        if void or new:
            hashes, found = np.array([stable_hash(id) for _, id in void], np.int64), {}
            for day in sorted({*self._days, *new}):
                parts = [_Part.of(self._days[day], 0)] if day in self._days else []
                found[day] = _merged(parts + new.pop(day, []), void, hashes)
            self._hold(found)
        self.unscored = unscored

    def add(self, pieces: Iterable[Piece]) -> None:
        self.change(((), piece) for piece in pieces)

    def keep(self, rows: Mask) -> None:
        if not rows.all():
            own = np.split(rows, np.cumsum([len(each) for each in self._days.values()]))
            blocks = zip(self._days.items(), own, strict=False)
            self._hold(
                {day: each if kept.all() else shrunk(taken(each, kept)) for (day, each), kept in blocks}
            )

    def _hold(self, days: Mapping[int, Scores]) -> None:
        self._days = {day: each for day, each in days.items() if each}
        self.scores = chained(list(self._days.values()))


def _merged(parts: list[_Part], void: Mapping[SessionKey, int], hashes: Ints) -> Scores:
    """`void` gives the first change in which a session's row may stay."""
    scores, numbers = chained([each.scores for each in parts]), joined([each.change for each in parts])
    kept = np.ones(len(scores), bool)
    for at in np.flatnonzero(np.isin(scores.id_hash, hashes)).tolist():
        kept[at] = numbers[at] >= void.get((scores.agent[at], scores.id[at]), 0)
    if kept.all() and not numbers.any():
        return parts[0].scores
    rows, start = np.flatnonzero(kept), scores.start
    rows = rows[np.argsort(start[rows], kind="stable")]
    tied = np.flatnonzero(np.diff(start[rows]) == 0)
    tied = np.union1d(tied, tied + 1)
    rows[tied] = sorted(rows[tied].tolist(), key=lambda at: (start[at], scores.agent[at], scores.id[at]))
    return shrunk(joined([each.scores for each in parts], rows))
