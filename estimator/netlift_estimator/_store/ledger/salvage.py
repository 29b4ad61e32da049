"""Copies what can still be read of a damaged ledger."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from netlift_estimator._store.ledger.bodies import decoded
from netlift_estimator._store.ledger.schema import migrate

DAMAGE = (sqlite3.DatabaseError, zlib.error, ValueError, TypeError)
# No span has it, so a later reading only adds to a session that has lost its marks.
_NO_MARK = ("", "", 0)


def salvage(old: Path, new: Path) -> int | None:
    """How many sessions could not be copied, if that is known. The position stays behind."""
    new.unlink(missing_ok=True)
    with closing(sqlite3.connect(old)) as source, closing(sqlite3.connect(new)) as target, target:
        target.execute("BEGIN")
        migrate(target)
        # Each index lists all sessions, so one makes up for a damaged page of another.
        numbers = {
            number
            for order in ("number", "start", "id, agent")
            for way in ("", " DESC")
            for (number,) in _rows(source, f"SELECT number FROM sessions ORDER BY {_ordered(order, way)}")
        }
        copied = sum(_copy_session(source, target, number) for number in sorted(numbers))
        for table in ("remarks", "clock", "losses"):
            for row in _rows(source, f"SELECT * FROM {table}"):
                target.execute(f"INSERT OR IGNORE INTO {table} VALUES ({_slots(row)})", row)
    return len(numbers) - copied if numbers else None


def _copy_session(source: sqlite3.Connection, target: sqlite3.Connection, number: int) -> bool:
    for *_, oldest_text, body, arrived in _session_rows(source, number):
        try:
            session = decoded(body)
        except DAMAGE:
            return False
        row = (number, session.agent, session.id, session.start, oldest_text, body, arrived)
        if target.execute(f"INSERT OR IGNORE INTO sessions VALUES ({_slots(row)})", row).rowcount:
            marks = list(_rows(source, "SELECT trace, span, start FROM marks WHERE session = ?", number))
            rows = [(number, *mark) for mark in marks or [_NO_MARK]]
            target.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)", rows)
            return True
    return False


def _session_rows(source: sqlite3.Connection, number: int) -> Iterator[tuple[Any, ...]]:
    """With a time of arrival, which format 1 lacks."""
    return ((*row, 0)[:7] for row in _rows(source, "SELECT * FROM sessions WHERE number = ?", number))


def _rows(db: sqlite3.Connection, query: str, *values: object) -> Iterator[tuple[Any, ...]]:
    """Up to the first damage."""
    with suppress(*DAMAGE):
        yield from db.execute(query, values)


def _ordered(columns: str, way: str) -> str:
    return ", ".join(column + way for column in columns.split(", "))


def _slots(row: tuple[Any, ...]) -> str:
    return ", ".join("?" * len(row))
