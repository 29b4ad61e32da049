"""What Tempo and Jaeger share: a search by time that has no paging and knows nothing of sessions."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Generic, TypeVar

from netlift_estimator._backends.backend import Changes
from netlift_estimator._backends.query_api import QueryApi
from netlift_estimator._backends.trace_buffer import Trace, whole_sessions
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._otlp import MalformedRequest

_Found = TypeVar("_Found")

# A window that cannot be split is searched again, with this many times the limit.
_DEEPER = 4


@dataclass(frozen=True, slots=True)
class Page(Generic[_Found]):
    found: _Found
    full: bool
    """Whether the answer may have been cut."""
    borders: Sequence[int] = ()
    """Where to split a full window, if the answer shows better places than the middle."""


class SearchedBackend(ABC):
    TENANT_HEADER: str
    OWN_OPTIONS: tuple[str, ...] = ()
    LIMIT: int
    """How many traces one search asks for, unless the URL says."""
    TICK: int
    """The shortest window, in nanoseconds."""
    DELAY = 0
    """How long a new span stays out of searches, in nanoseconds."""

    def __init__(self, url: str, look_back: timedelta, until: int | None = None) -> None:
        self._api = QueryApi(url, self.TENANT_HEADER, self.OWN_OPTIONS)
        self.name = self._api.name
        self._limit = self._api.limit or self.LIMIT
        self._look_back = round(look_back.total_seconds() * SECOND)
        self._until = until

    def changes(self, since: int, cursor: str | None, notes: Notes) -> Changes:
        """The cursor is the time up to which the last read searched."""
        end = time.time_ns() - self.DELAY
        if self._until is not None:
            end = min(end, self._until)
        searched = int(cursor) if cursor and cursor.isdecimal() else since
        # One from the future was made under a wrong clock, and does not tell how far that read came.
        searched = since if searched > end + self._look_back else min(searched, end)
        # Also before `since`, or a session that began earlier would seem to begin inside the window.
        start = max(since, searched) - self._look_back
        return Changes(self._batches(since, start, end, notes), str(end))

    def close(self) -> None:
        self._api.close()

    @abstractmethod
    def _traces(self, start: int, end: int, notes: Notes) -> Iterator[Trace]:
        """Each trace of the period once. Times are whole ticks."""

    @abstractmethod
    def _deepest(self) -> int:
        """The most traces that a search asks for."""

    @abstractmethod
    def _too_full(self, start: int, end: int) -> str:
        """What to tell the user of a window that can be neither split nor searched deeper."""

    def _pages(
        self, search: Callable[[int, int, int], Page[_Found]], start: int, end: int, overlap: int = 0
    ) -> Iterator[_Found]:
        """Splits the window until no answer of `search(start, end, limit)` can have been cut.

        Any two times at most `overlap` apart lie together in one of the windows.
        """
        windows = [(start, end)]
        while windows:
            first, last = windows.pop()
            page = search(first, last, self._limit)
            if not page.full:
                yield page.found
            elif last - first > max(2 * overlap, overlap + self.TICK):
                windows += reversed(self._split(first, last, overlap, page.borders))
            else:
                yield self._deeper(search, first, last)

    def _split(self, first: int, last: int, overlap: int, borders: Sequence[int]) -> list[tuple[int, int]]:
        last -= overlap
        inner = {border for each in borders if first < (border := each // self.TICK * self.TICK) < last}
        middle = first + (last - first) // 2 // self.TICK * self.TICK
        return [(start, end + overlap) for start, end in pairwise([first, *sorted(inner or {middle}), last])]

    def _deeper(self, search: Callable[[int, int, int], Page[_Found]], first: int, last: int) -> _Found:
        limit = self._limit
        while limit < self._deepest():
            limit = min(limit * _DEEPER, self._deepest())
            try:
                page = search(first, last, limit)
            except InputError as error:
                raise InputError(
                    f"{error} The search was for {limit:,} traces, as {self._too_full(first, last)}"
                ) from None
            if not page.full:
                return page.found
        raise self._api.error(
            f"a search for {limit:,} traces is not enough, as {self._too_full(first, last)}"
        )

    def _batches(self, since: int, start: int, end: int, notes: Notes) -> Iterator[list[Span]]:
        # Zero would mean that no time was given.
        start = max(self.TICK, start // self.TICK * self.TICK)
        end = -(-end // self.TICK) * self.TICK
        if start < end:
            with self._clear_errors():
                yield from whole_sessions(self._traces(start, end, notes), since, notes)

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except MalformedRequest as error:
            raise self._api.error(
                f"the answer cannot be read: {error}. Check that this is the query API's address."
            ) from None
        except OSError as error:
            raise self._api.error(
                f"its traces cannot be held in a temporary file ({error.strerror}). Free space or set TMPDIR."
            ) from None


def rfc3339(nanoseconds: int) -> str:
    seconds, rest = divmod(nanoseconds, SECOND)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{rest // 1_000_000:03}Z"
