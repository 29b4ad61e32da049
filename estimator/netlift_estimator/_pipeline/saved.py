"""`Scores` in the ledger, an hour's sessions to a row. What is missing or unreadable is scored again."""

import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.column import objects
from netlift_estimator._pipeline.scorer import Piece, Scorer
from netlift_estimator._pipeline.scores import AT_ONCE, Scores, whole
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._store.ledger.schema import HOUR
from netlift_estimator._store.ledger.store import Ledger
from netlift_estimator._workers import Workers


class _Bodies(list[bytes]):
    def portable(self) -> list[bytes]:
        return list(self)


class SavedScores:
    def __init__(self, ledger: Ledger, workers: Workers) -> None:
        self._ledger, self._workers = ledger, workers
        self._outdated: set[int] = set()
        """Hours whose row, if they have one, is of no use."""

    def between(self, since: int, until: int, scorer: Scorer, check: Callable[[], None]) -> Iterator[Piece]:
        """Of the whole hours that hold this period, in no order."""
        table, missing = self._ledger.scores(scorer.terms), []
        for hour in table.sessions(since // HOUR, (until - 1) // HOUR):
            check()
            if (body := table.get(hour)) and (scores := unpacked(body)):
                # Saved scores must not hide damage to their sessions, which a start is the time to mend.
                with self._ledger.clear_errors():
                    deque(map(zlib.decompress, table.bodies(hour)), 0)
                yield Piece(scores)
            else:
                missing.append(hour)
                self._outdated.add(hour)
        yield from self._scored(chain.from_iterable(map(table.bodies, missing)), scorer, check)

    def again(
        self, keys: Collection[SessionKey], scorer: Scorer, check: Callable[[], None]
    ) -> Iterator[Piece]:
        for piece in self._scored(self._ledger.bodies(keys), scorer, check):
            self._outdated.update((piece.scores.start // HOUR).tolist())
            yield piece

    def save(self, scores: Scores, since: int, until: int, scorer: Scorer, check: Callable[[], None]) -> None:
        """The hours that lie wholly in this period and are not saved yet. `scores` go by time."""
        table, first, last = self._ledger.scores(scorer.terms), -(-since // HOUR), until // HOUR - 1
        hours, starts, sizes = np.unique(scores.start // HOUR, return_index=True, return_counts=True)
        done = table.saved(first) - self._outdated
        due = [
            each
            for each in zip(hours.tolist(), starts.tolist(), sizes.tolist(), strict=True)
            if first <= each[0] <= last and each[0] not in done
        ]
        if due:
            with self._ledger.transaction():
                for hour, start, size in due:
                    check()
                    # An hour with a session that could not be scored must say so after a restart too.
                    if table.sessions(hour, hour) == {hour: size} and (
                        body := packed(scores.read(whole, np.arange(start, start + size)))
                    ):
                        table.put(hour, body)
        self._outdated.clear()

    def _scored(self, bodies: Iterator[bytes], scorer: Scorer, check: Callable[[], None]) -> Iterator[Piece]:
        parts = iter(lambda: _Bodies(islice(bodies, AT_ONCE)), [])
        with self._ledger.clear_errors():
            for _, piece in self._workers.map(scorer.of_stored, parts, check):
                yield piece


def packed(scores: Scores) -> bytes | None:
    """None if they hold what MessagePack cannot, such as half a surrogate pair."""
    try:
        return zlib.compress(msgspec.msgpack.encode(scores, enc_hook=_plain), 1)
    except (ValueError, OverflowError):
        return None


def unpacked(body: bytes) -> Scores | None:
    """Unlike pickle, this runs nothing that a folder names."""
    try:
        return msgspec.msgpack.decode(zlib.decompress(body), type=Scores, dec_hook=_array)
    except (zlib.error, msgspec.DecodeError, TypeError):
        return None


def _plain(array: NDArray[Any]) -> tuple[str, bytes | list[str]]:
    return array.dtype.str, array.tolist() if array.dtype == object else array.tobytes()


def _array(_type: type, plain: tuple[str, Any]) -> NDArray[Any]:
    kind, content = plain
    return objects(content) if np.dtype(kind) == object else np.frombuffer(content, kind)
