"""What Tempo and Jaeger share: a search by time that has no paging and knows nothing of sessions."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sized
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from netlift_estimator._backends.backend import Changes
from netlift_estimator._backends.query_api import QueryApi
from netlift_estimator._backends.trace_buffer import Trace, whole_sessions
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._otlp import MalformedRequest

_Page = TypeVar("_Page", bound=Sized)

# A window that cannot be halved gets one search with this many times the limit.
_DEEPER = 20


class SearchedBackend(ABC):
    TENANT_HEADER: str
    LIMIT: int
    """How many traces one search asks for, unless the URL says."""
    FULL_FROM: float
    """The share of the limit from which an answer may have been cut."""
    TICK: int
    """The shortest window, in nanoseconds."""
    DELAY = 0
    """How long a new span stays out of searches, in nanoseconds."""

    def __init__(self, url: str, look_back: timedelta, until: int | None = None) -> None:
        self._api = QueryApi(url, self.TENANT_HEADER)
        self.name = self._api.name
        self._look_back = round(look_back.total_seconds() * SECOND)
        self._until = until

    def changes(self, since: int, cursor: str | None, notes: Notes) -> Changes:
        """The cursor is the time up to which the last read searched."""
        end = time.time_ns() - self.DELAY
        if self._until is not None:
            end = min(end, self._until)
        searched = min(int(cursor), end) if cursor and cursor.isdecimal() else since
        # Also before `since`, or a session that began earlier would seem to begin inside the window.
        start = max(since, searched) - self._look_back
        return Changes(self._batches(since, start, end, notes), str(end))

    def close(self) -> None:
        self._api.close()

    @abstractmethod
    def _traces(self, start: int, end: int, notes: Notes) -> Iterator[Trace]:
        """Each trace of the period once. Times are whole ticks."""

    def _pages(self, search: Callable[[int, int, int], _Page], start: int, end: int) -> Iterator[_Page]:
        """Halves the window until no answer of `search(start, end, limit)` can have been cut."""
        limit = self._api.limit or self.LIMIT
        windows = [(start, end)]
        while windows:
            first, last = windows.pop()
            middle = first + (last - first) // 2 // self.TICK * self.TICK
            asked = limit if middle > first else limit * _DEEPER
            page = search(first, last, asked)
            if len(page) < asked * self.FULL_FROM:
                yield page
            elif middle > first:
                windows += [(middle, last), (first, middle)]
            else:
                raise self._api.error(
                    f"at least {len(page):,} traces share the moment {rfc3339(first)}, so a search cannot "
                    "be sure of them all. Raise ?limit= in the URL, or narrow it with ?service=."
                )

    def _batches(self, since: int, start: int, end: int, notes: Notes) -> Iterator[list[Span]]:
        # Zero would mean that no time was given.
        start = max(self.TICK, start // self.TICK * self.TICK)
        end = -(-end // self.TICK) * self.TICK
        if start >= end:
            return
        try:
            yield from whole_sessions(self._traces(start, end, notes), since, notes)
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
