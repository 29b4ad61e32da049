"""ClickHouse inside this process, by way of chdb."""

import importlib.util
import threading
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import clickhouse_connect
import orjson
import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from netlift_estimator._backends.backend import Changes
from netlift_estimator._backends.clickhouse import mending, roles
from netlift_estimator._backends.clickhouse.decoding import span_columns, span_from_row
from netlift_estimator._backends.clickhouse.reading import Reader, Table
from netlift_estimator._backends.clickhouse.table import CREATE_TABLE, DATABASE, OLD_PARTS_SECONDS, TABLE
from netlift_estimator._model.errors import Damaged, InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import DAY, Span

NAME = "embedded store"

_CONFIGURATION = Path(__file__).with_name("embedded.xml")

# The engine's overall limit counts Python's memory too, so a large run would make inserts fail under
# a low one. Each query is bounded instead.
_QUERY_LIMITS = {"max_memory_usage": 2 << 30, "max_threads": 2}

# An import of old logs can touch any number of days, and each day is a partition.
_WRITER_SETTINGS = {"async_insert": 0, "max_partitions_per_insert_block": 0}

# Blocks are small, because with captured content one span can be large.
_READER_SETTINGS = {
    "max_block_size": 8192,
    "max_bytes_before_external_group_by": 256 << 20,
    # An erasure lists what it deletes.
    "max_query_size": 64 << 20,
    "max_ast_elements": 10**7,
    "max_expanded_ast_elements": 10**7,
}

_SPANS = f"{DATABASE}.{TABLE}"

# Named after their formulas: when a release changes one, ClickHouse works it out afresh for older rows.
_SESSION = f"Session{zlib.crc32(roles.SESSION.encode())}"
_ROLE = f"Role{zlib.crc32(roles.ROLE.encode())}"
_ADDED_COLUMNS = {
    _SESSION: f"UInt64 MATERIALIZED {roles.SESSION}",
    _ROLE: f"UInt8 MATERIALIZED {roles.ROLE}",
    # Rises with each insert, whatever the clock does. The cursors of format 1 were times of ingest.
    "Commit": "Int64 DEFAULT toUnixTimestamp64Nano(IngestedAt)",
}
_ARRIVED = "toUnixTimestamp64Nano(IngestedAt)"
_BEGAN = "toUnixTimestamp64Nano(Timestamp)"
_SPANS_PER_DELETION = 50_000
_CLEARING_SECONDS = 120


class EmbeddedStore:
    """The spans under `path`. The caller holds the folder's lock; a process opens one store at a time.

    New spans come after `cursor`, the last that was saved. Broken parts are moved to `damaged`.
    """

    name = NAME

    def __init__(self, path: Path, damaged: Path, cursor: str | None = None) -> None:
        self._path, self._damaged = path.resolve(), damaged
        self._inserting = threading.Lock()
        self._commit = 0
        if importlib.util.find_spec("chdb") is None:
            raise InputError(
                "The embedded store needs chdb, which has builds for Linux (glibc) and macOS only. "
                "There, install it with: pip install 'netlift[estimator]'"
            )
        if "?" in str(self._path):
            raise InputError(f"{path.parent}: the store cannot open a path with '?' in it. Choose another.")
        try:
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                self._open()
            except ClickHouseError:
                mending.write_definitions(self._path)
                self._open()
        except (ClickHouseError, OSError) as error:
            raise InputError(
                f"{path.parent}: the store cannot be opened. Check that its disk has room. ({error})"
            ) from error
        # The rows of the latest commits may have been deleted since.
        self._commit = max(self._commit, _commit_of(cursor))

    def insert(self, batches: Sequence[pa.RecordBatch], arrived: int | None = None) -> None:
        """Returns once the rows are synced to disk."""
        rows = pa.Table.from_batches(batches).combine_chunks()
        stamp = pa.scalar(time.time_ns() if arrived is None else arrived, pa.timestamp("ns", "UTC"))
        rows = rows.append_column("IngestedAt", pa.repeat(stamp, len(rows)))
        with self._inserting:
            self._commit += 1
            rows = rows.append_column("Commit", pa.repeat(self._commit, len(rows)))
            payload = pa.BufferOutputStream()
            with pa.ipc.new_stream(payload, rows.schema) as stream:
                stream.write_table(rows)
            block = payload.getvalue().to_pybytes()
            self._writer.raw_insert(_SPANS, rows.schema.names, block, fmt="ArrowStream")

    def changes(self, since: int, cursor: str | None, notes: Notes) -> Changes:
        """The cursor is the number of a commit."""
        with self._inserting:
            latest = self._commit
        reader = self._reader(roles.without_unread_content(_ROLE), seen=_commit_of(cursor))
        return Changes(reader.sessions(since, "Commit > {seen:Int64}"), str(latest))

    def spans(self, since: int | None = None) -> Iterator[Span]:
        """All of the sessions active from `since` on, with their content. Values come back as strings."""
        yield from chain.from_iterable(self._reader("SpanAttributes").sessions(since or 0, "1"))

    def mentioning(self, values: Collection[str], traces: Collection[str]) -> Iterator[Iterator[Span]]:
        """Batches of the sessions that have one of the traces, or an attribute with one of the values."""
        held = "arrayConcat(mapValues(SpanAttributes), mapValues(ResourceAttributes))"
        wanted = (
            f"TraceId IN {{named:Array(String)}} OR arrayExists(x -> x IN {{values:Array(String)}}, {held})"
        )
        return self._reader("SpanAttributes", values=list(values), named=list(traces)).sessions(0, wanted)

    def erase(self, spans: Sequence[tuple[str, str]]) -> None:
        """Deletes the spans of these trace and span ids, and returns once no file holds them."""
        with self._client("cleared of these spans") as client:
            for at in range(0, len(spans), _SPANS_PER_DELETION):
                # ClickHouse keeps the command in a file, so it gets hashes.
                ids = ["".join(each) for each in spans[at : at + _SPANS_PER_DELETION]]
                query = "SELECT cityHash64(arrayJoin({ids:Array(String)}))"
                hashes = ",".join(client.raw_query(query, {"ids": ids}).decode().split())
                self._mutate(client, f"DELETE WHERE cityHash64(concat(TraceId, SpanId)) IN ({hashes})")
            self._clear_old_parts(client)

    def drop_before(self, moment: int, latest: int, cursor: str) -> None:
        """Deletes the spans up to `cursor` that began and arrived before the day (UTC) of `moment`.

        A time that is over a day past `latest` is wrong, and keeps no span for longer.
        """
        midnight, absurd = moment - moment % DAY, latest + DAY
        due = (
            f"{_ARRIVED} < {midnight} AND ({_BEGAN} < {midnight} OR {_BEGAN} > {absurd}) "
            f"AND Commit <= {_commit_of(cursor)}"
        )
        query = f"""
            SELECT _partition_id, count(), countIf({due}), countIf({_ARRIVED} > {absurd})
            FROM {_SPANS} GROUP BY _partition_id
        """
        with self._client("cleared of old spans") as client:
            days = client.query(query).result_rows
            # Whole days go first, as that needs no room on the disk.
            for day, spans, expired, ahead in sorted(days, key=lambda row: row[1] != row[2]):
                part = f"PARTITION ID '{int(day)}'"
                if expired == spans:
                    # An import may be adding to that day.
                    with self._inserting:
                        kept = f"SELECT countIf(NOT ({due})) FROM {_SPANS} WHERE _partition_id = '{int(day)}'"
                        if not client.command(kept):
                            client.command(f"ALTER TABLE {_SPANS} DROP {part}")
                elif expired:
                    self._mutate(client, f"DELETE IN {part} WHERE {due}")
                if ahead:
                    now = f"fromUnixTimestamp64Nano(toInt64({latest}))"
                    self._mutate(client, f"UPDATE IngestedAt = {now} IN {part} WHERE {_ARRIVED} > {absurd}")

    def reach(self) -> int:
        """The time from the first arrival to the last."""
        with self._client("read") as client:
            return int(
                client.query(f"SELECT max({_ARRIVED}) - min({_ARRIVED}) FROM {_SPANS}").result_rows[0][0]
            )

    def days(self) -> list[str]:
        with self._client("read") as client:
            query = f"SELECT DISTINCT _partition_id FROM {_SPANS} ORDER BY 1"
            return [day for (day,) in client.query(query).result_rows]

    @contextmanager
    def dumped(self, day: str) -> Iterator[IO[bytes]]:
        """The rows of one of `days`, for `load`."""
        with self._client("read") as client:
            query = f"SELECT * FROM {_SPANS} WHERE _partition_id = {{day:String}}"
            with cast(IO[bytes], client.raw_stream(query, {"day": day}, fmt="Native")) as rows:
                yield rows

    def load(self, rows: IO[bytes]) -> None:
        with self._client("written to") as client:
            client.raw_insert(_SPANS, insert_block=cast(Any, rows), fmt="Native")

    def set_aside_damage(self) -> bool:
        """Checks every part against its checksums. True if one was broken."""
        with closing(self._connect({})) as client:
            query = f"CHECK TABLE {_SPANS} SETTINGS check_query_single_value_result = 0"
            checked = client.raw_query(query, fmt="JSONCompactEachRow").decode(errors="replace")
            broken = [part for part, whole, _ in map(orjson.loads, checked.splitlines()) if not whole]
            for part in broken:
                client.command(f"ALTER TABLE {_SPANS} DETACH PART %(part)s", {"part": part})
        mending.move_detached(self._path, self._damaged)
        return bool(broken)

    def close(self) -> None:
        self._writer.close()

    def _open(self) -> None:
        self._writer = client = self._connect(_WRITER_SETTINGS)
        try:
            client.command(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
            client.command(CREATE_TABLE)
            # Even an ALTER that changes nothing writes to the disk, which may be full.
            present = {row[0] for row in client.query(f"DESCRIBE {_SPANS}").result_rows}
            if added := [f"ADD COLUMN {k} {v}" for k, v in _ADDED_COLUMNS.items() if k not in present]:
                client.command(f"ALTER TABLE {_SPANS} {', '.join(added)}")
            client.command(f"SYSTEM WAIT LOADING PARTS {_SPANS}")
            mending.move_detached(self._path, self._damaged)
            latest = f"SELECT max(Commit) FROM {_SPANS}"
            try:
                self._commit = int(client.query(latest).result_rows[0][0])
            except ClickHouseError:
                self.set_aside_damage()
                self._commit = int(client.query(latest).result_rows[0][0])
        except BaseException:
            self.close()
            raise

    def _mutate(self, client: Client, change: str) -> None:
        try:
            client.command(f"ALTER TABLE {_SPANS} {change}", settings={"mutations_sync": 1})
        except ClickHouseError:
            # It would be tried for ever, and hold up every merge.
            client.command(f"KILL MUTATION WHERE table = '{TABLE}'")
            raise

    def _clear_old_parts(self, client: Client) -> None:
        """A part that was merged or rewritten stays on the disk for some minutes, unless it is chased."""
        old = f"SELECT name FROM system.parts WHERE table = '{TABLE}' AND NOT active"
        waiting, deadline = set(client.query(old).result_rows), time.monotonic() + _CLEARING_SECONDS
        client.command(f"ALTER TABLE {_SPANS} MODIFY SETTING old_parts_lifetime = 0")
        try:
            while waiting:
                if time.monotonic() > deadline:
                    raise InputError(
                        "Old files of the store are still being read, as by a backup. Try again."
                    )
                # Dropping a day, even one that does not exist, removes all parts that are due.
                client.command(f"ALTER TABLE {_SPANS} DROP PARTITION ID '19000101'")
                waiting &= set(client.query(old).result_rows)
                time.sleep(0.1 if waiting else 0)
        finally:
            client.command(f"ALTER TABLE {_SPANS} MODIFY SETTING old_parts_lifetime = {OLD_PARTS_SECONDS}")

    def _reader(self, pairs: str, **parameters: object) -> Reader:
        table = Table(_SPANS, _SESSION, _ROLE, span_columns(pairs, "DroppedAttributes"), span_from_row)
        return Reader(lambda: self._client("read"), [table], parameters)

    @contextmanager
    def _client(self, verb: str) -> Iterator[Client]:
        """Each use has a client of its own, so it never holds up an insert."""
        try:
            with closing(self._connect(_READER_SETTINGS)) as client:
                yield client
        except ClickHouseError as error:
            with suppress(ClickHouseError, OSError):
                if self.set_aside_damage():
                    raise Damaged(
                        f"{self._path.parent}: a damaged part of the store was set aside. Try again."
                    ) from error
            raise InputError(f"{self._path.parent}: the store cannot be {verb}: {error}") from error

    def _connect(self, settings: dict[str, Any]) -> Client:
        return clickhouse_connect.get_client(
            interface="chdb",
            path=str(self._path),
            settings=_QUERY_LIMITS | settings,
            chdb_options={"config-file": str(_CONFIGURATION)},
        )


def _commit_of(cursor: str | None) -> int:
    return int(cursor) if cursor and cursor.isdecimal() else 0
