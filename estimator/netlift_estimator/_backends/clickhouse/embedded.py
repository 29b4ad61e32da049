"""ClickHouse inside this process, by way of chdb."""

import importlib.util
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import clickhouse_connect
import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from netlift_estimator._backends.backend import Changes
from netlift_estimator._backends.clickhouse import roles
from netlift_estimator._backends.clickhouse.batching import DAY
from netlift_estimator._backends.clickhouse.decoding import span_columns, span_from_row
from netlift_estimator._backends.clickhouse.reading import Reader, Table
from netlift_estimator._backends.clickhouse.table import CREATE_TABLE, DATABASE, TABLE
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span

_CONFIGURATION = Path(__file__).with_name("embedded.xml")

# The engine's overall limit counts Python's memory too, so a large run would make inserts fail under
# a low one. Each query is bounded instead.
_QUERY_LIMITS = {"max_memory_usage": 2 << 30, "max_threads": 2}

# An import of old logs can touch any number of days, and each day is a partition.
_WRITER_SETTINGS = {"async_insert": 0, "max_partitions_per_insert_block": 0}

# Blocks are small, because with captured content one span can be large.
_READER_SETTINGS = {"max_block_size": 8192, "max_bytes_before_external_group_by": 256 << 20}

_SPANS = f"{DATABASE}.{TABLE}"

# Named after their formulas: when a release changes one, ClickHouse works it out afresh for older rows.
_SESSION = f"Session{zlib.crc32(roles.SESSION.encode())}"
_ROLE = f"Role{zlib.crc32(roles.ROLE.encode())}"
_ADD_COLUMNS = f"""
    ALTER TABLE {_SPANS}
    ADD COLUMN IF NOT EXISTS {_SESSION} UInt64 MATERIALIZED {roles.SESSION},
    ADD COLUMN IF NOT EXISTS {_ROLE} UInt8 MATERIALIZED {roles.ROLE}
"""


class EmbeddedStore:
    """The spans under `path`. The caller holds the folder's lock; a process opens one store at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self.name = "embedded store"
        self._read_at = 0
        if importlib.util.find_spec("chdb") is None:
            raise InputError(
                "The embedded store needs chdb, which has builds for Linux (glibc) and macOS only. "
                "There, install it with: pip install 'netlift[estimator]'"
            )
        if "?" in str(self._path):
            raise InputError(f"{path.parent}: the store cannot open a path with '?' in it. Choose another.")
        try:
            self._writer = self._connect(_WRITER_SETTINGS)
            try:
                self._writer.command(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
                self._writer.command(CREATE_TABLE)
                self._writer.command(_ADD_COLUMNS)
            except BaseException:
                self.close()
                raise
        except ClickHouseError as error:
            raise InputError(f"{path.parent}: the store cannot be opened: {error}") from error

    def insert(self, batches: Sequence[pa.RecordBatch]) -> None:
        """Returns once the rows are synced to disk."""
        payload = pa.BufferOutputStream()
        rows = pa.Table.from_batches(batches).combine_chunks()
        with pa.ipc.new_stream(payload, rows.schema) as stream:
            stream.write_table(rows)
        block = payload.getvalue().to_pybytes()
        self._writer.raw_insert(f"{DATABASE}.{TABLE}", rows.schema.names, block, fmt="ArrowStream")

    def changes(self, since: int, cursor: str | None, notes: Notes) -> Changes:
        """The cursor is a time of ingest."""
        with self._failing("read"):
            # Rows are stamped before they show. On the writer's connection, this waits for an insert.
            now = int(self._writer.query("SELECT toUnixTimestamp64Nano(now64(9))").result_rows[0][0])
        self._read_at = now
        # If the clock has gone back, stamps no longer tell what is new.
        seen = int(cursor) if cursor and cursor.isdecimal() and int(cursor) <= now else 0
        reader = self._reader(roles.without_unread_content(_ROLE), seen)
        return Changes(reader.sessions(since, "toUnixTimestamp64Nano(IngestedAt) >= {seen:Int64}"), str(now))

    def spans(self, since: int | None = None) -> Iterator[Span]:
        """All of the sessions active from `since` on, with their content. Values come back as strings."""
        yield from chain.from_iterable(self._reader("SpanAttributes").sessions(since or 0, "1"))

    def drop_before(self, moment_ns: int) -> None:
        """Deletes the days (UTC) whose spans all began before `moment_ns`, and have been read as changes."""
        query = f"""
            SELECT _partition_id FROM {_SPANS} GROUP BY _partition_id
            HAVING toUnixTimestamp64Nano(max(Timestamp)) < {{midnight:Int64}}
            AND toUnixTimestamp64Nano(max(IngestedAt)) <= {{read:Int64}}
        """
        moments = {"midnight": moment_ns - moment_ns % DAY, "read": self._read_at}
        with self._failing("cleared of old spans"), closing(self._connect({})) as client:
            for (day,) in client.query(query, moments).result_rows:
                client.command(f"ALTER TABLE {_SPANS} DROP PARTITION ID '{int(day)}'")

    def close(self) -> None:
        self._writer.close()

    def _reader(self, pairs: str, seen: int = 0) -> Reader:
        table = Table(_SPANS, _SESSION, _ROLE, span_columns(pairs, "DroppedAttributes"), span_from_row)
        return Reader(self._reading, [table], {"seen": seen})

    @contextmanager
    def _reading(self) -> Iterator[Client]:
        """Each read has a client of its own, so it never holds up an insert."""
        with self._failing("read"), closing(self._connect(_READER_SETTINGS)) as client:
            yield client

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except ClickHouseError as error:
            raise InputError(f"{self._path.parent}: the store cannot be {verb}: {error}") from error

    def _connect(self, settings: dict[str, Any]) -> Client:
        return clickhouse_connect.get_client(
            interface="chdb",
            path=str(self._path),
            settings=_QUERY_LIMITS | settings,
            chdb_options={"config-file": str(_CONFIGURATION)},
        )
