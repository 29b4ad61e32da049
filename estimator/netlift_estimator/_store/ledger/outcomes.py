"""`outcomes.sqlite`: the team's own outcomes. Times are Unix nanoseconds.

It is apart from the ledger, which a run keeps locked, so that a posted outcome is stored at once.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from netlift_estimator._model.deployment import recorded_id
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import DAY
from netlift_estimator._model.team import TeamOutcome
from netlift_estimator._readers.traces.records import UNNAMED
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._sessions.outcomes import Joined, addressed_to, claimants, joined, only_session
from netlift_estimator._store.database import Database
from netlift_estimator._store.ledger.store import Index

OUTCOMES = "outcomes.sqlite"
VERSION = 1

# `aged` is the time from which retention counts: its arrival while it waits, and then its session's.
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE outcomes (
        session TEXT, name TEXT, agent TEXT, sender TEXT, environment TEXT, target TEXT,
        value REAL, time INTEGER, user TEXT, trace TEXT, parent TEXT, response TEXT,
        aged INTEGER, waits INTEGER,
        PRIMARY KEY (session, name, agent, sender, environment, target)
    ) WITHOUT ROWID;
    CREATE INDEX outcomes_by_age ON outcomes (aged);
    CREATE INDEX outcomes_waiting ON outcomes (waits) WHERE waits;
    CREATE TABLE responses (id TEXT PRIMARY KEY, trace TEXT, arrived INTEGER) WITHOUT ROWID;
    CREATE INDEX responses_by_arrival ON responses (arrived);
    PRAGMA user_version = {VERSION};
    COMMIT
"""
_SELECT = "SELECT session, name, value, time, agent, sender, environment, user, trace, parent, response"
_WAITING = "FROM outcomes INDEXED BY outcomes_waiting WHERE waits"
_IN_SLOT = "(session, name, agent, sender, environment, target) = (?, ?, ?, ?, ?, ?)"
_PUT = """
    INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)
    ON CONFLICT DO UPDATE SET value = excluded.value, time = excluded.time, trace = excluded.trace,
        parent = excluded.parent, response = excluded.response, user = iif(user = '', excluded.user, user)
    WHERE excluded.time > time OR (excluded.time = time AND excluded.value != value)
"""


class OutcomeStore(Database):
    """The caller holds the folder's lock."""

    SCHEMA, VERSION = _SCHEMA, VERSION
    CURE = "send the outcomes again"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / OUTCOMES)

    @contextmanager
    def in_memory(self) -> Iterator["OutcomeStore"]:
        """A copy for one thread, whose changes are not kept."""
        copy = OutcomeStore(self._path.parent)
        with closing(sqlite3.connect(":memory:")) as copy._copy:
            if self._exists():
                with self._connected() as db:
                    db.backup(copy._copy)
            yield copy

    def add(
        self,
        outcomes: Iterable[TeamOutcome],
        arrived: int,
        refuses: Callable[[TeamOutcome], bool],
        responses: Mapping[str, tuple[str, str]] | None = None,
    ) -> None:
        """All or none, and on the disk when it returns. An erasure comes wholly before or after."""
        with self._writing:
            wanted = [one for one in outcomes if not refuses(one)]
            if not (wanted or responses):
                return
            with self._connected() as db, db:
                calls = [(id, trace, arrived) for id, (trace, _) in (responses or {}).items()]
                db.executemany("INSERT OR IGNORE INTO responses VALUES (?, ?, ?)", calls)
                db.executemany(_PUT, [_row(_by_response(db, one), arrived) for one in wanted])

    def settle(self, index: Index) -> None:
        """Marks those whose session has come. Call it inside a transaction of the ledger."""
        if not self._exists():
            return
        agents = cache(index.agents)
        with self._writing, self._connected() as db, db:
            for *fields, aged in db.execute(f"{_SELECT}, aged {_WAITING}").fetchall():
                one = TeamOutcome(*fields)
                # The id that is made up for a session without one can change.
                if not one.session or (one.session.startswith(UNNAMED) and not agents(one.session)):
                    traced = _by_response(db, one)
                    if not (key := only_session(index.sessions_in(traced.trace))):
                        continue
                    db.execute(f"DELETE FROM outcomes WHERE {_IN_SLOT}", one.slot)
                    db.execute(_PUT, _row(one := addressed_to(traced, key), aged))
                if keys := claimants(one, agents):
                    aged = max(map(index.aged_from, keys))
                    db.execute(f"UPDATE outcomes SET waits = 0, aged = ? WHERE {_IN_SLOT}", (aged, *one.slot))

    def waiting(self) -> list[TeamOutcome]:
        if not self._exists():
            return []
        with self._connected() as db:
            return [TeamOutcome(*row) for row in db.execute(f"{_SELECT} {_WAITING}")]

    def of(self, keys: Collection[SessionKey], index: Index, notes: Notes) -> Joined:
        """The last values of these sessions."""
        if not self._exists():
            return {}
        query = f"{_SELECT} FROM outcomes WHERE session = ?"
        with self._connected() as db:
            # One lock for all look-ups.
            db.execute("BEGIN")
            if not db.execute("SELECT 1 FROM outcomes").fetchone():
                return {}
            ids = sorted({each for _, id in keys for each in (id, recorded_id(id))})
            stored = [TeamOutcome(*row) for id in ids for row in db.execute(query, (id,))]
        found, _ = joined(stored, cache(index.agents), notes)
        return {key: found[key] for key in keys if key in found}

    def __bool__(self) -> bool:
        if not self._exists():
            return False
        with self._connected() as db:
            return db.execute("SELECT 1 FROM outcomes").fetchone() is not None

    def __iter__(self) -> Iterator[TeamOutcome]:
        if self._exists():
            with self._connected() as db:
                yield from (TeamOutcome(*row) for row in db.execute(f"{_SELECT} FROM outcomes"))

    def responses_in(self, traces: Collection[str]) -> set[str]:
        if not (traces and self._exists()):
            return set()
        with self._connected() as db:
            return {id for id, trace in db.execute("SELECT id, trace FROM responses") if trace in traces}

    def erase(self, goes: Callable[[TeamOutcome], bool], responses: Collection[str] = ()) -> None:
        """Returns once no byte of them is left in the file."""
        with self._writing:
            slots = [one.slot for one in self if goes(one)]
            if slots or responses:
                with self._connected() as db:
                    with db:
                        db.executemany(f"DELETE FROM outcomes WHERE {_IN_SLOT}", slots)
                        db.executemany("DELETE FROM responses WHERE id = ?", [(id,) for id in responses])
                    # Pages that were rearranged can hold stale copies of their keys.
                    db.execute("VACUUM")

    def expire(self, *, outcomes_before: int, responses_before: int, latest: int) -> None:
        """A time that is over a day past `latest` is wrong, and keeps nothing for longer."""
        if not self._exists():
            return
        with self._writing, self._connected() as db, db:
            for table, column, due in (
                ("outcomes", "aged", outcomes_before),
                ("responses", "arrived", responses_before),
            ):
                db.execute(f"UPDATE {table} SET {column} = ? WHERE {column} > ?", (latest, latest + DAY))
                db.execute(f"DELETE FROM {table} WHERE {column} < ?", (due,))


def _row(one: TeamOutcome, arrived: int) -> tuple[object, ...]:
    return *one.slot, one.value, one.time, one.user, one.trace, one.parent, one.response, arrived


def _by_response(db: sqlite3.Connection, one: TeamOutcome) -> TeamOutcome:
    """An evaluation that was made in another trace is about the trace of the response that it names."""
    if one.response and not one.names_session:
        known = db.execute("SELECT trace FROM responses WHERE id = ?", (one.response,)).fetchone()
        if known and known[0] != one.trace:
            return one._replace(session="", trace=known[0], parent="")
    return one
