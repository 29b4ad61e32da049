"""The ledger's tables. Each format's are made from those of the one before."""

import sqlite3

from netlift_estimator._model.span import SECOND

VERSION = 2
"""Of the tables and of a session's JSON. Raise the folder's `FORMAT_VERSION` with it."""

_FORMAT_1 = """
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
    CREATE TABLE position (backend TEXT, reader TEXT, since INTEGER, cursor TEXT)
"""
# A session of format 1 has no time of arrival, and ages from its start.
_FORMAT_2 = """
    ALTER TABLE sessions ADD COLUMN arrived INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX sessions_by_arrival ON sessions (arrived, start);
    CREATE TABLE clock (settled INTEGER);
    CREATE TABLE losses (name TEXT PRIMARY KEY, time INTEGER, what TEXT, place TEXT, count INTEGER)
"""
HOUR = 3600 * SECOND
# Scores can be made again from the sessions. Any change to one deletes those of its hour.
_SCORES = (
    "CREATE TABLE scores (hour INTEGER PRIMARY KEY, terms TEXT NOT NULL, body BLOB NOT NULL)",
    *(
        f"CREATE TRIGGER scores_{event.split()[0].lower()} AFTER {event} ON sessions "
        f"BEGIN DELETE FROM scores WHERE hour = {row}.start / {HOUR}; END"
        for event, row in (("INSERT", "new"), ("DELETE", "old"), ("UPDATE OF body", "old"))
    ),
)


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


def migrate(db: sqlite3.Connection) -> None:
    """Call it inside a transaction. Once that is kept, an older release leaves the file alone."""
    for table, script in (
        ("sessions", _FORMAT_1.split(";")),
        ("losses", _FORMAT_2.split(";")),
        ("scores", _SCORES),
    ):
        if not has_table(db, table):
            for statement in script:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {VERSION}")
