"""The ledger's SQLite file. Times are Unix nanoseconds."""

import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import orjson

from netlift_estimator._model.errors import Damaged, InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import DAY
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._store.files import writing_to
from netlift_estimator._store.ledger.bodies import decoded, encoded
from netlift_estimator._store.ledger.salvage import salvage
from netlift_estimator._store.ledger.schema import VERSION, has_table, migrate
from netlift_estimator._store.ledger.scores import ScoresByHour

_LATEST = 2**63 - 1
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


class Loss(NamedTuple):
    """Something damaged that was set aside under `name`, and when that was found."""

    name: str
    time: int
    what: Literal["spans", "sessions"]
    place: str | None
    number: int | None
    """None where even that is unknown."""


@dataclass(frozen=True, slots=True)
class Position:
    """How far a backend has been read, from when on, and with which release and classifier."""

    backend: str
    reader: str
    since: int
    cursor: str


class Packed(NamedTuple):
    """A session, ready to be stored."""

    key: SessionKey
    start: int
    texts: tuple[int, ...]
    """The starts of the turns that have text."""
    environment: str | None
    body: bytes

    @staticmethod
    def of(session: Session) -> "Packed":
        texts = tuple(turn.start for turn in session.turns if turn.has_text)
        return Packed(
            (session.agent, session.id), session.start, texts, session.environment, encoded(session)
        )


class Index:
    """Finds sessions without reading them."""

    def __init__(
        self, db: sqlite3.Connection, clear_errors: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._db, self._clear_errors = db, clear_errors

    def agents(self, id: str) -> list[str]:
        """Those that have a session of this id."""
        with self._clear_errors():
            return [agent for (agent,) in self._db.execute("SELECT agent FROM sessions WHERE id = ?", (id,))]

    def aged_from(self, key: SessionKey) -> int:
        """The time from which its retention counts. Call it inside a transaction, which brings format 2."""
        query = "SELECT max(start, arrived) FROM sessions WHERE agent = ? AND id = ?"
        with self._clear_errors():
            return int(self._db.execute(query, key).fetchone()[0])

    def sessions_in(self, trace: str) -> set[SessionKey]:
        query = "SELECT agent, id FROM sessions JOIN marks ON session = number WHERE trace = ?"
        with self._clear_errors():
            return set(self._db.execute(query, (trace,)))


class Ledger:
    """The caller holds the folder's lock. Any thread may call `sessions`; the rest is for one at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.damaged = False
        """Damage has been met, by any thread, and awaits `mend`."""
        self.stripped: set[SessionKey] = set()
        """Sessions that `expire` has taken text from. Whoever holds their scores empties it."""
        self._open()

    def close(self) -> None:
        self._db.close()

    def sessions(
        self, since: int | None = None, until: int | None = None, marked_from: int | None = None
    ) -> Generator[Session, None, None]:
        """The committed sessions that started in the period, in order, one at a time.

        With `marked_from`, also the earlier ones that began a trace from then on.
        """
        with self.clear_errors(), closing(sqlite3.connect(self._path, check_same_thread=False)) as db:
            if marked_from is not None:
                query = """
                    SELECT body FROM sessions
                    WHERE start < ? AND number IN (SELECT session FROM marks WHERE start >= ?)
                    ORDER BY start, agent, id
                """
                yield from (decoded(body) for (body,) in db.execute(query, (since, marked_from)))
            yield from _between(db, since, until)

    def named(self, keys: Iterable[SessionKey]) -> list[Session]:
        """Those that are committed, for any thread."""
        query = "SELECT body FROM sessions WHERE agent = ? AND id = ?"
        with self.clear_errors(), closing(sqlite3.connect(self._path)) as db:
            return [decoded(body) for key in keys for (body,) in db.execute(query, key)]

    def before(self, moment: int) -> tuple[int, int, int]:
        """How many committed sessions started before it, and the first and last start. For any thread."""
        query = "SELECT count(), min(start), max(start) FROM sessions WHERE start < ?"
        with self.clear_errors(), closing(sqlite3.connect(self._path)) as db:
            count, first, last = db.execute(query, (moment,)).fetchone()
            return count, first or 0, last or 0

    @contextmanager
    def committed_index(self) -> Iterator[Index]:
        """For any thread."""
        with self.clear_errors(), closing(sqlite3.connect(self._path)) as db:
            # One lock for all look-ups.
            db.execute("BEGIN")
            yield Index(db, self.clear_errors)

    def index(self) -> Index:
        """As the transaction under way has left the sessions."""
        return Index(self._db, self.clear_errors)

    def scores(self, terms: str) -> ScoresByHour:
        return ScoresByHour(self._db, self.clear_errors, terms)

    def bodies(self, keys: Iterable[SessionKey]) -> Iterator[bytes]:
        """Of those that there are."""
        query = "SELECT body FROM sessions WHERE agent = ? AND id = ?"
        with self.clear_errors():
            yield from (body for key in keys for (body,) in self._db.execute(query, key).fetchall())

    def uncommitted_sessions(self) -> list[Session]:
        """All sessions, as the transaction under way has left them."""
        return list(_between(self._db, None, None))

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[None]:
        with self.clear_errors():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                migrate(self._db)
                yield
                if keep:
                    self._db.commit()
            finally:
                self._db.rollback()

    def position(self) -> Position | None:
        with self.clear_errors():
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
        with self.clear_errors():
            numbers = [number for name in ids for (number,) in self._db.execute(by_id, (name,))]
        query = f"""
            SELECT agent, id, trace, span, marks.start FROM sessions JOIN marks ON session = number
            WHERE number IN (SELECT session FROM marks WHERE trace IN {_LISTED} UNION SELECT * FROM {_LISTED})
        """
        found: dict[SessionKey, set[Mark]] = defaultdict(set)
        with self.clear_errors():
            for agent, name, *mark in self._db.execute(query, (_listed(traces), _listed(numbers))):
                found[agent, name].add(tuple(mark))
        return found

    def get(self, key: SessionKey) -> Session:
        query = "SELECT body FROM sessions WHERE agent = ? AND id = ?"
        return decoded(self._db.execute(query, key).fetchone()[0])

    def remove(self, key: SessionKey) -> int:
        """Gives the time of its arrival."""
        (arrived,) = self._db.execute(
            "SELECT arrived FROM sessions WHERE agent = ? AND id = ?", key
        ).fetchone()
        self._db.execute("DELETE FROM sessions WHERE agent = ? AND id = ?", key)
        return int(arrived)

    def add(self, session: Packed, marks: Iterable[Mark], arrived: int, now: int) -> None:
        number = self._db.execute(
            "INSERT INTO sessions (agent, id, start, oldest_text, body, arrived) VALUES (?, ?, ?, ?, ?, ?)",
            (*session.key, session.start, _oldest_text(session, arrived, now), session.body, arrived),
        ).lastrowid
        self._db.executemany("INSERT INTO marks VALUES (?, ?, ?, ?)", [(number, *mark) for mark in marks])

    def erase(self, keys: Iterable[SessionKey], traces: Collection[str], *, read_afresh: bool) -> None:
        if read_afresh:
            self._db.execute("UPDATE position SET reader = '', cursor = ''")
        self._db.executemany("DELETE FROM sessions WHERE agent = ? AND id = ?", keys)
        self.replace_remarks(traces, ())

    def replace_remarks(self, traces: Collection[str], remarks: Iterable[Remark]) -> None:
        self._db.execute(f"DELETE FROM remarks WHERE trace IN {_LISTED}", (_listed(traces),))
        self._db.executemany("INSERT INTO remarks VALUES (?, ?, ?, ?, ?)", remarks)

    def recall_remarks(self, since: int, notes: Notes) -> None:
        with self.clear_errors():
            _recall(self._db, since, None, notes)

    def remarks_between(self, since: int | None, until: int | None, notes: Notes) -> None:
        """The committed ones, for any thread."""
        with self.clear_errors(), closing(sqlite3.connect(self._path)) as db:
            _recall(db, since, until, notes)

    def add_losses(self, losses: Iterable[Loss]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO losses VALUES (?, ?, ?, ?, ?)", losses)

    def losses(self) -> list[Loss]:
        with self.clear_errors():
            return [Loss(*row) for row in self._db.execute("SELECT * FROM losses ORDER BY time, name")]

    def settled_time(self) -> int | None:
        """The folder's own time, once one is saved."""
        with self.clear_errors():
            saved = has_table(self._db, "clock") and self._db.execute("SELECT * FROM clock").fetchone()
            return int(saved[0]) if saved else None

    def extent(self) -> tuple[int, int] | None:
        """A time from before which no session's age counts, and the latest session's start."""
        query = """
            SELECT max((SELECT min(start) FROM sessions), (SELECT min(arrived) FROM sessions)),
                   (SELECT max(start) FROM sessions)
        """
        oldest, newest = self._db.execute(query).fetchone()
        return None if newest is None else (oldest, newest)

    def starts(self, now: int) -> tuple[int, int]:
        """Of the first session and of the last up to `now`. Both are 0 if there is none."""
        with self.clear_errors():
            query = "SELECT min(start), max(start) FROM sessions WHERE start <= ?"
            first, last = self._db.execute(query, (now,)).fetchone()
            return first or 0, last or 0

    def expire(self, *, sessions_before: int, text_before: int, settled: int, latest: int) -> bool:
        """Deletes what began and arrived before these times. True if there was any.

        A time that is over a day past `latest` is wrong, and keeps nothing for longer.
        """
        changes, absurd = self._db.total_changes, latest + DAY
        self._db.execute("UPDATE sessions SET arrived = ? WHERE arrived > ?", (latest, absurd))
        self._db.execute(
            "DELETE FROM sessions WHERE arrived < ?1 AND (start < ?1 OR (start > ?2 AND arrived > 0))",
            (sessions_before, absurd),
        )
        self._db.execute("UPDATE sessions SET oldest_text = ? WHERE oldest_text > ?", (latest, absurd))
        self._db.execute("DELETE FROM remarks WHERE time < ?", (sessions_before,))
        self._db.execute("DELETE FROM losses WHERE time < ?", (sessions_before,))
        due = "SELECT number, arrived, body FROM sessions WHERE oldest_text < ? LIMIT 500"
        while rows := self._db.execute(due, (text_before,)).fetchall():
            for number, arrived, body in rows:
                session = decoded(body)
                for turn in session.turns:
                    if _aged_from(turn.start, arrived, latest) < text_before:
                        turn.drop_text()
                packed = Packed.of(session)
                self.stripped.add(packed.key)
                self._db.execute(
                    "UPDATE sessions SET oldest_text = ?, body = ? WHERE number = ?",
                    (_oldest_text(packed, arrived, latest), packed.body, number),
                )
        deleted = self._db.total_changes > changes
        self._db.execute("DELETE FROM clock")
        self._db.execute("INSERT INTO clock VALUES (?)", (settled,))
        return deleted

    def empty_log(self) -> bool:
        """What was deleted lingers in the write-ahead log until then. False while a reader holds that."""
        with self.clear_errors():
            return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def scrub(self, patience: float = 120) -> None:
        """Returns once no byte of what was deleted is left in the files."""
        deadline = time.monotonic() + patience
        with self.clear_errors():
            # Pages that were rearranged can hold stale copies of their keys.
            self._db.execute("VACUUM")
        while not self.empty_log():
            if time.monotonic() > deadline:
                raise InputError(f"{self._path} is still being read, as by a download. Try again.")

    def copy_to(self, file: Path) -> None:
        """The committed state, for any thread."""
        with self.clear_errors(), closing(sqlite3.connect(self._path)) as db:
            db.execute("VACUUM INTO ?", (str(file),))

    def mend(self, aside: Path) -> None:
        self._db.close()
        try:
            mend_file(self._path, aside)
        finally:
            self._open()
        self.damaged = False

    def _open(self) -> None:
        with writing_to(self._path.parent):
            # SQLite gives its further files the mode of this one.
            if not self._path.exists():
                self._path.touch(0o600)
        with self.clear_errors():
            self._db = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"{self._path} is of a newer format. Upgrade netlift. The file is unchanged.")
        for setting in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "foreign_keys = ON",
            "secure_delete = ON",
            "cache_size = -16384",
            "journal_size_limit = 67108864",
            "busy_timeout = 200",
        ):
            self._db.execute(f"PRAGMA {setting}")
        if not version:
            with self.transaction():
                pass

    @contextmanager
    def clear_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, zlib.error, msgspec.DecodeError) as error:
            if _is_no_damage(error):
                raise InputError(
                    f"{self._path} cannot be used: {error}. Check that its disk has room and is writable."
                ) from error
            self.damaged = True
            raise Damaged(
                f"{self._path} is damaged: {error}. Restore a backup, or run `netlift serve`, which keeps "
                "what can be read."
            ) from error


def mend_file(path: Path, aside: Path) -> None:
    """Replaces a closed ledger with what can be read of it, and moves the old one into `aside`."""
    new, now = path.with_name(f"{path.name}.new"), time.time_ns()
    name = f"{path.name}.{now}"
    try:
        lost = salvage(path, new)
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} is damaged, and cannot be copied: {error}.") from error
    with closing(Ledger(new)) as ledger, ledger.transaction():
        ledger.add_losses([Loss(name, now, "sessions", None, lost)])
    with writing_to(path.parent):
        new.chmod(0o600)
        aside.mkdir(mode=0o700, exist_ok=True)
        (aside / name).hardlink_to(path)
        for ending in ("-wal", "-shm"):
            path.with_name(path.name + ending).unlink(missing_ok=True)
        new.replace(path)


def _is_no_damage(error: Exception) -> bool:
    """SQLite's own failures to read or write have a code. A column that is not text has none."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
    return isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR


def _between(db: sqlite3.Connection, since: int | None, until: int | None) -> Iterator[Session]:
    query = "SELECT body FROM sessions WHERE start BETWEEN ? AND ? ORDER BY start, agent, id"
    return (decoded(body) for (body,) in db.execute(query, _period(since, until)))


def _recall(db: sqlite3.Connection, since: int | None, until: int | None, notes: Notes) -> None:
    query = "SELECT problem, place, count FROM remarks WHERE time BETWEEN ? AND ? ORDER BY time, trace"
    for problem, place, count in db.execute(query, _period(since, until)):
        notes.add(problem, place, count)


def _period(since: int | None, until: int | None) -> tuple[int, int]:
    return -_LATEST if since is None else since, _LATEST if until is None else until - 1


def _listed(values: Collection[str] | Collection[int]) -> str:
    return orjson.dumps(list(values)).decode()


def _aged_from(start: int, arrived: int, latest: int) -> int:
    return arrived if arrived and start > latest + DAY else max(arrived, start)


def _oldest_text(session: Packed, arrived: int, latest: int) -> int | None:
    return min((_aged_from(start, arrived, latest) for start in session.texts), default=None)
