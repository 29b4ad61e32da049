"""The ledger's SQLite file. Times are Unix nanoseconds."""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import orjson

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._store.ledger.bodies import decoded, encoded

VERSION = 2
"""Of the tables and of a session's JSON. Raise the folder's `FORMAT_VERSION` with it."""

_LATEST = 2**63 - 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE sessions (
        number INTEGER PRIMARY KEY, agent TEXT NOT NULL, id TEXT NOT NULL, start INTEGER NOT NULL,
        oldest_text INTEGER, body BLOB NOT NULL, UNIQUE (id, agent)
    );
    CREATE INDEX sessions_by_start ON sessions (start);
    CREATE INDEX sessions_with_text ON sessions (oldest_text) WHERE oldest_text IS NOT NULL;
    CREATE TABLE marks (
        session INTEGER REFERENCES sessions ON DELETE CASCADE, trace TEXT, span TEXT, start INTEGER,
        PRIMARY KEY (session, trace, span, start)
    ) WITHOUT ROWID;
    CREATE INDEX marks_by_trace ON marks (trace);
    CREATE TABLE remarks (trace TEXT, time INTEGER, problem TEXT, place TEXT, count INTEGER);
    CREATE INDEX remarks_by_trace ON remarks (trace);
    CREATE TABLE position (backend TEXT, reader TEXT, since INTEGER, cursor TEXT);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_LISTED = "(SELECT value FROM json_each(?))"

Mark = tuple[str, str, int]
"""Trace id, span id and start by which a vote, or a session's first span in one trace, is known again."""


class Remark(NamedTuple):
    """A note that reading one trace gave."""

    trace: str
    time: int
    problem: str
    place: str | None
    times: int


@dataclass(frozen=True, slots=True)
class Position:
    """How far a backend has been read, from when on, and with which release and classifier."""

    backend: str
    reader: str
    since: int
    cursor: str


class Ledger:
    """The caller holds the folder's lock. Any thread may call `sessions`; the rest is for one at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._clear_errors():
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def close(self) -> None:
        self._db.close()

    def sessions(self, since: int | None = None, until: int | None = None) -> Generator[Session, None, None]:
        """The committed sessions that started in the period, in order, one at a time."""
        with self._clear_errors(), closing(sqlite3.connect(self._path, check_same_thread=False)) as db:
            yield from _between(db, since, until)

    def uncommitted_sessions(self) -> list[Session]:
        """All sessions, as the transaction under way has left them."""
        return list(_between(self._db, None, None))

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[None]:
        with self._clear_errors():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                # An older ledger is marked with its first change, and an older release then leaves it alone.
                if self._db.execute("PRAGMA user_version").fetchone()[0] < VERSION:
                    self._db.execute(f"PRAGMA user_version = {VERSION}")
                yield
                if keep:
                    self._db.commit()
            finally:
                self._db.rollback()

    def position(self) -> Position | None:
        row = self._db.execute("SELECT backend, reader, since, cursor FROM position").fetchone()
        return Position(*row) if row else None

    def move_to(self, at: Position) -> None:
        self._db.execute("DELETE FROM position")
        self._db.execute(
            "INSERT INTO position VALUES (?, ?, ?, ?)", (at.backend, at.reader, at.since, at.cursor)
        )

    def marks(self, traces: Collection[str], ids: Collection[str]) -> dict[SessionKey, set[Mark]]:
        """All marks of the sessions that have one of these traces or ids."""
        # Ids are any text, and SQLite's JSON ends a string at a NUL.
        by_id = "SELECT number FROM sessions WHERE id = ?"
        numbers = [number for name in ids for (number,) in self._db.execute(by_id, (name,))]
        query = f"""
            SELECT agent, id, trace, span, marks.start FROM sessions JOIN marks ON session = number
            WHERE number IN (SELECT session FROM marks WHERE trace IN {_LISTED} UNION SELECT * FROM {_LISTED})
        """
        found: dict[SessionKey, set[Mark]] = defaultdict(set)
        for agent, name, trace, span, start in self._db.execute(query, (_listed(traces), _listed(numbers))):
            found[agent, name].add((trace, span, start))
        return found

    def get(self, key: SessionKey) -> Session:
        query = "SELECT body FROM sessions WHERE agent = ? AND id = ?"
        return decoded(self._db.execute(query, key).fetchone()[0])

    def remove(self, key: SessionKey) -> None:
        self._db.execute("DELETE FROM sessions WHERE agent = ? AND id = ?", key)

    def add(self, session: Session, marks: Iterable[Mark]) -> None:
        number = self._db.execute(
            "INSERT INTO sessions (agent, id, start, oldest_text, body) VALUES (?, ?, ?, ?, ?)",
            (session.agent, session.id, session.start, _oldest_text(session), encoded(session)),
        ).lastrowid
        self._db.executemany("INSERT INTO marks VALUES (?, ?, ?, ?)", [(number, *mark) for mark in marks])

    def replace_remarks(self, traces: Collection[str], remarks: Iterable[Remark]) -> None:
        self._db.execute(f"DELETE FROM remarks WHERE trace IN {_LISTED}", (_listed(traces),))
        self._db.executemany("INSERT INTO remarks VALUES (?, ?, ?, ?, ?)", remarks)

    def recall_remarks(self, since: int, notes: Notes) -> None:
        query = "SELECT problem, place, count FROM remarks WHERE time >= ? ORDER BY time, trace"
        with self._clear_errors():
            for problem, place, count in self._db.execute(query, (since,)):
                notes.add(problem, place, count)

    def expire(self, *, sessions_before: int, text_before: int) -> None:
        with self.transaction():
            changes = self._db.total_changes
            self._db.execute("DELETE FROM sessions WHERE start < ?", (sessions_before,))
            self._db.execute("DELETE FROM remarks WHERE time < ?", (sessions_before,))
            due = "SELECT number, body FROM sessions WHERE oldest_text < ? LIMIT 500"
            while rows := self._db.execute(due, (text_before,)).fetchall():
                for number, body in rows:
                    session = decoded(body)
                    for turn in session.turns:
                        if turn.start < text_before:
                            turn.text = None
                    self._db.execute(
                        "UPDATE sessions SET oldest_text = ?, body = ? WHERE number = ?",
                        (_oldest_text(session), encoded(session), number),
                    )
        if self._db.total_changes > changes:
            # Or what was deleted would linger in the write-ahead log.
            with self._clear_errors():
                self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _prepare(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"{self._path} is of a newer format. Upgrade netlift. The file is unchanged.")
        for setting in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "foreign_keys = ON",
            "secure_delete = ON",
            "cache_size = -65536",
            "journal_size_limit = 67108864",
            "busy_timeout = 200",
        ):
            self._db.execute(f"PRAGMA {setting}")
        if not version:
            self._db.executescript(_SCHEMA)

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise InputError(
                f"{self._path} cannot be used: {error}. Check that its disk has room and can be written to."
            ) from error
        except (sqlite3.DatabaseError, zlib.error, msgspec.DecodeError) as error:
            raise InputError(
                f"{self._path} cannot be used: {error}. If it is damaged, restore it, or delete it to start "
                "again from the spans that are left."
            ) from error


def _between(db: sqlite3.Connection, since: int | None, until: int | None) -> Iterator[Session]:
    query = "SELECT body FROM sessions WHERE start BETWEEN ? AND ? ORDER BY start, agent, id"
    period = -_LATEST if since is None else since, _LATEST if until is None else until - 1
    return (decoded(body) for (body,) in db.execute(query, period))


def _listed(values: Collection[str] | Collection[int]) -> str:
    return orjson.dumps(list(values)).decode()


def _oldest_text(session: Session) -> int | None:
    return min((turn.start for turn in session.turns if turn.text is not None), default=None)
