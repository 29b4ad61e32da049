"""The ledger's tables. Each format's are made from those of the one before."""

import sqlite3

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


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


def migrate(db: sqlite3.Connection) -> None:
    """Call it inside a transaction. Once that is kept, an older release leaves the file alone."""
    for table, script in (("sessions", _FORMAT_1), ("losses", _FORMAT_2)):
        if not has_table(db, table):
            for statement in script.split(";"):
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {VERSION}")
