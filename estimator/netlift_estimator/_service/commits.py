"""Group commit: an insert costs the same however small, so requests that wait together share one."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Self

import pyarrow as pa

logger = logging.getLogger(__name__)

# The longest that a commit waits for requests which are still being decoded.
_LINGER_SECONDS = 0.5


class Unavailable(Exception):
    """The spans may not have been stored, and the sender should try again."""


class Committer:
    def __init__(
        self, insert: Callable[[Sequence[pa.RecordBatch]], None], max_waiting_bytes: int = 128 << 20
    ) -> None:
        self._insert = insert
        self._max_waiting_bytes = max_waiting_bytes
        self._changed = threading.Condition()
        self._waiting: list[tuple[pa.RecordBatch, Future[None]]] = []
        self._waiting_bytes = 0
        self._expected = 0
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="netlift-commit", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Commits whatever is waiting."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """Has the next commit wait briefly for what the block submits. A lone sender never waits."""
        with self._changed:
            self._expected += 1
        try:
            yield
        finally:
            with self._changed:
                self._expected -= 1
                self._changed.notify()

    def submit(self, rows: pa.RecordBatch) -> Future[None]:
        """The future ends when the rows are on disk, or with `Unavailable`."""
        stored: Future[None] = Future()
        size = rows.nbytes
        with self._changed:
            if self._closed:
                raise Unavailable("netlift is stopping")
            if self._waiting and self._waiting_bytes + size > self._max_waiting_bytes:
                raise Unavailable("spans are arriving faster than the store takes them")
            self._waiting.append((rows, stored))
            self._waiting_bytes += size
            self._changed.notify()
        return stored

    def _work(self) -> None:
        failing = False
        while group := self._next_group():
            try:
                self._insert([rows for rows, _ in group])
            except Exception as error:
                if not failing:
                    logger.error("Spans cannot be stored, and senders are told to retry: %s", error)
                failing = True
                for _, stored in group:
                    stored.set_exception(Unavailable("the store cannot be written to: see netlift's log"))
            else:
                if failing:
                    logger.warning("Spans are being stored again.")
                failing = False
                for _, stored in group:
                    stored.set_result(None)

    def _next_group(self) -> list[tuple[pa.RecordBatch, Future[None]]]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            self._changed.wait_for(lambda: not self._expected, _LINGER_SECONDS)
            group, self._waiting, self._waiting_bytes = self._waiting, [], 0
            return group
