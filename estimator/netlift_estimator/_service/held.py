"""The scores that a service has in memory: its window's, and earlier ones of the tests that run on."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.column import joined
from netlift_estimator._model.table import Mask
from netlift_estimator._pipeline.scorer import Piece
from netlift_estimator._pipeline.scores import NO_SCORES, Names, Scores
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._stats.study import Ints

Change = tuple[Collection[SessionKey], Piece]
"""Sessions whose earlier scores are void, and new scores."""


class Held:
    def __init__(self) -> None:
        self.scores = NO_SCORES
        """By start, agent and id. It is replaced whole, so any thread may read it."""
        self.unscored: dict[SessionKey, tuple[int, Exception]] = {}

    def change(self, changes: Iterable[Change]) -> None:
        """All or, if `changes` raises, none."""
        parts, unscored = [self.scores], dict(self.unscored)
        void: dict[SessionKey, int] = {}
        for keys, piece in changes:
            void.update(dict.fromkeys(keys, len(parts)))
            for key in unscored.keys() & keys:
                del unscored[key]
            unscored.update(piece.unscored)
            parts.append(piece.scores)
        if void or any(parts[1:]):
            self.scores = _merged(parts, void)
        self.unscored = unscored

    def add(self, pieces: Iterable[Piece]) -> None:
        self.change(((), piece) for piece in pieces)

    def keep(self, rows: Mask) -> None:
        if not rows.all():
            self.scores = joined([self.scores], rows)


def _merged(parts: list[Scores], void: dict[SessionKey, int]) -> Scores:
    """`void` gives the first part in which a session's row may stay."""
    names = Names(*(joined([getattr(part, name) for part in parts]) for name in ("agent", "id", "id_hash")))
    start = np.concatenate([part.start for part in parts])
    ends, kept = np.cumsum([len(part) for part in parts]), np.ones(len(start), bool)
    for key, at in names.find(void):
        kept[at] = at >= ends[void[key] - 1]
    rows = np.flatnonzero(kept)
    return joined(parts, _in_order(rows[np.argsort(start[rows], kind="stable")], start, names))


def _in_order(rows: Ints, start: NDArray[np.int64], names: Names) -> Ints:
    """Given by start, settles the ties."""
    tied = np.flatnonzero(np.diff(start[rows]) == 0)
    tied = np.union1d(tied, tied + 1)
    rows[tied] = sorted(rows[tied].tolist(), key=lambda at: (start[at], names.agent[at], names.id[at]))
    return rows
