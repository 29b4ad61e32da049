"""The ledger's table of scores, with a row for each hour in which sessions started."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from netlift_estimator._store.ledger.schema import HOUR, has_table


class ScoresByHour:
    """Hours count from 1970. `terms` stands for all that scores depend on besides their sessions."""

    def __init__(
        self, db: sqlite3.Connection, clear_errors: Callable[[], AbstractContextManager[None]], terms: str
    ) -> None:
        self._db, self._clear_errors, self._terms = db, clear_errors, terms

    def sessions(self, first: int, last: int) -> dict[int, int]:
        """How many started in each hour."""
        query = f"SELECT start / {HOUR}, count() FROM sessions WHERE start BETWEEN ? AND ? GROUP BY 1"
        with self._clear_errors():
            return dict(self._db.execute(query, (first * HOUR, min((last + 1) * HOUR, 2**63) - 1)))

    def saved(self, first: int) -> set[int]:
        query = "SELECT hour FROM scores WHERE hour >= ? AND terms = ?"
        with self._clear_errors():
            return {hour for (hour,) in self._db.execute(query, (first, self._terms))}

    def get(self, hour: int) -> bytes | None:
        query = "SELECT body FROM scores WHERE hour = ? AND terms = ?"
        with self._clear_errors():
            row = has_table(self._db, "scores") and self._db.execute(query, (hour, self._terms)).fetchone()
        return row[0] if row else None

    def bodies(self, hour: int) -> Iterator[bytes]:
        """Of the sessions."""
        query = "SELECT body FROM sessions WHERE start BETWEEN ? AND ?"
        with self._clear_errors():
            yield from (
                body for (body,) in self._db.execute(query, (hour * HOUR, min((hour + 1) * HOUR, 2**63) - 1))
            )

    def put(self, hour: int, body: bytes) -> None:
        """Call it inside a transaction."""
        self._db.execute("INSERT OR REPLACE INTO scores VALUES (?, ?, ?)", (hour, self._terms, body))
