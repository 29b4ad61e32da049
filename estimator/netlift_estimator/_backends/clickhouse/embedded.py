"""Spans in a ClickHouse inside this process."""

import time
import zlib
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError

from netlift_estimator._backends.backend import Changes
from netlift_estimator._backends.clickhouse import roles
from netlift_estimator._backends.clickhouse.decoding import span_columns, span_from_row
from netlift_estimator._backends.clickhouse.engine import SPANS, Engine
from netlift_estimator._backends.clickhouse.reading import TIME, Reader, Table
from netlift_estimator._backends.clickhouse.rows import ROLE_COLUMN, SESSION_ID_COLUMN
from netlift_estimator._backends.clickhouse.table import OLD_PARTS_SECONDS, TABLE
from netlift_estimator._model.errors import Damaged, InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import DAY, Span

NAME = "embedded store"

# Named after their formulas: when a release changes one, ClickHouse works it out afresh for older rows.
_SESSION_ID = f"SessionId{zlib.crc32(roles.SESSION_ID.encode())}"
_SESSION = roles.hashed(_SESSION_ID)
_ROLE = f"Role{zlib.crc32(roles.ROLE.encode())}"
_ADDED_COLUMNS = {
    _SESSION_ID: f"String MATERIALIZED {roles.SESSION_ID} CODEC(ZSTD(3))",
    _ROLE: f"UInt8 MATERIALIZED {roles.ROLE}",
    # Rises with each insert, whatever the clock does. The cursors of format 1 were times of ingest.
    "Commit": "Int64 DEFAULT toUnixTimestamp64Nano(IngestedAt)",
}
_ARRIVED = "toUnixTimestamp64Nano(IngestedAt)"
_SPANS_PER_DELETION = 50_000
_CLEARING_SECONDS = 120
_STALLED_SECONDS = 12


class EmbeddedStore:
    """The spans under `path`. The caller holds the folder's lock; a process opens one store at a time.

    New spans come after `cursor`, the last that was saved. Broken parts are moved to `damaged`.
    """

    name = NAME

    def __init__(self, path: Path, damaged: Path, cursor: str | None = None) -> None:
        self._engine = Engine(path, damaged, _ADDED_COLUMNS)
        self._client, self._inserting = self._engine.client, self._engine.writing
        try:
            try:
                latest = self._number("max(Commit)")
            except Damaged:
                latest = self._number("max(Commit)")
        except BaseException:
            self.close()
            raise
        # The rows of the latest commits may have been deleted since.
        self._commit = max(latest, _commit_of(cursor))

    def insert(self, batches: Sequence[pa.RecordBatch], arrived: int | None = None) -> None:
        """Returns once the rows are synced to disk."""
        rows = pa.Table.from_batches(batches).combine_chunks()
        rows = rows.rename_columns({SESSION_ID_COLUMN: _SESSION_ID, ROLE_COLUMN: _ROLE})
        stamp = pa.scalar(time.time_ns() if arrived is None else arrived, pa.timestamp("ns", "UTC"))
        rows = rows.append_column("IngestedAt", pa.repeat(stamp, len(rows)))
        with self._inserting:
            self._commit += 1
            rows = rows.append_column("Commit", pa.repeat(self._commit, len(rows)))
            payload = pa.BufferOutputStream()
            with pa.ipc.new_stream(payload, rows.schema) as stream:
                stream.write_table(rows)
            block = cast(bytes, memoryview(payload.getvalue()))
            # chdb's own `send_insert` is faster, but it reports success on a full disk.
            with self._engine.confirmed():
                self._engine.writer.raw_insert(SPANS, rows.schema.names, block, fmt="ArrowStream")

    def changes(self, since: int, cursor: str | None, notes: Notes) -> Changes:
        """The cursor is the number of a commit."""
        with self._inserting:
            latest = self._commit
        if (seen := _commit_of(cursor)) == latest:
            return Changes(iter(()), str(latest))
        reader = self._reader(roles.with_calls_cut_short(_ROLE), seen=seen)
        read = reader.few_sessions if seen else reader.sessions
        return Changes(read(since, "Commit > {seen:Int64}"), str(latest))

    def spans(self, since: int | None = None) -> Iterator[Span]:
        """All of the sessions active from `since` on, with their content. Values come back as strings."""
        yield from chain.from_iterable(self._reader("SpanAttributes").sessions(since or 0, "1"))

    def trace(self, id: str) -> list[Span]:
        batches = self._reader("SpanAttributes", id=id).sessions(0, "1", among="TraceId = {id:String}")
        return list({span.span_id: span for span in chain.from_iterable(batches)}.values())

    def mentioning(self, values: Collection[str], traces: Collection[str]) -> Iterator[Iterable[Span]]:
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
            f"{_ARRIVED} < {midnight} AND ({TIME} < {midnight} OR {TIME} > {absurd}) "
            f"AND Commit <= {_commit_of(cursor)}"
        )
        query = f"""
            SELECT _partition_id, count(), countIf({due}), countIf({_ARRIVED} > {absurd})
            FROM {SPANS} GROUP BY _partition_id
        """
        with self._client("cleared of old spans") as client:
            days = client.query(query).result_rows
            # Whole days go first, as that needs the least room on the disk.
            for day, spans, expired, ahead in sorted(days, key=lambda row: row[1] != row[2]):
                part = f"PARTITION ID '{int(day)}'"
                if expired == spans:
                    # An import may be adding to that day.
                    with self._inserting:
                        kept = f"SELECT countIf(NOT ({due})) FROM {SPANS} WHERE _partition_id = '{int(day)}'"
                        if not client.command(kept):
                            client.command(f"ALTER TABLE {SPANS} DROP {part}")
                elif expired:
                    self._mutate(client, f"DELETE IN {part} WHERE {due}")
                if ahead:
                    now = f"fromUnixTimestamp64Nano(toInt64({latest}))"
                    self._mutate(client, f"UPDATE IngestedAt = {now} IN {part} WHERE {_ARRIVED} > {absurd}")

    def arrivals(self) -> tuple[int, int]:
        """The first and the last. Both are 0 if there is none."""
        return self._number(f"min({_ARRIVED})"), self._number(f"max({_ARRIVED})")

    def days(self) -> list[str]:
        with self._client("read") as client:
            query = f"SELECT DISTINCT _partition_id FROM {SPANS} ORDER BY 1"
            return [day for (day,) in client.query(query).result_rows]

    def dumped(self, day: str) -> Generator[bytes, None, None]:
        """The rows of one of `days`, for `load`."""
        with self._client("read") as client:
            query = f"SELECT * FROM {SPANS} WHERE _partition_id = {{day:String}}"
            with cast(IO[bytes], client.raw_stream(query, {"day": day}, fmt="Native")) as rows:
                while chunk := rows.read(1 << 20):
                    yield chunk

    def load(self, rows: IO[bytes]) -> None:
        with self._client("written to") as client, self._engine.confirmed():
            client.raw_insert(SPANS, insert_block=cast(Any, rows), fmt="Native")

    def set_aside_damage(self) -> None:
        """Checks every part against its checksums."""
        with self._client("checked"):
            self._engine.set_aside_damage()

    def close(self) -> None:
        self._engine.close()

    def _number(self, formula: str) -> int:
        with self._client("read") as client:
            return int(client.raw_query(f"SELECT {formula} FROM {SPANS}"))

    def _mutate(self, client: Client, change: str) -> None:
        try:
            with self._engine.confirmed():
                client.command(
                    f"ALTER TABLE {SPANS} {change}", settings={"mutations_sync": 0, "alter_sync": 0}
                )
                _await_mutation(client)
        except ClickHouseError:
            # It would be tried for ever, and hold up every merge.
            client.command(f"KILL MUTATION WHERE table = '{TABLE}'")
            raise

    def _clear_old_parts(self, client: Client) -> None:
        """A part that was merged or rewritten stays on the disk for some minutes, unless it is chased."""
        old = f"SELECT name FROM system.parts WHERE table = '{TABLE}' AND NOT active"
        waiting, deadline = set(client.query(old).result_rows), time.monotonic() + _CLEARING_SECONDS
        client.command(f"ALTER TABLE {SPANS} MODIFY SETTING old_parts_lifetime = 0")
        try:
            while waiting:
                if time.monotonic() > deadline:
                    raise InputError(
                        "Old files of the store are still being read, as by a backup. Try again."
                    )
                # Dropping a day, even one that does not exist, removes all parts that are due.
                client.command(f"ALTER TABLE {SPANS} DROP PARTITION ID '19000101'")
                waiting &= set(client.query(old).result_rows)
                time.sleep(0.1 if waiting else 0)
        finally:
            client.command(f"ALTER TABLE {SPANS} MODIFY SETTING old_parts_lifetime = {OLD_PARTS_SECONDS}")

    def _reader(self, pairs: str, **parameters: object) -> Reader:
        table = Table(SPANS, _SESSION, _ROLE, span_columns(pairs, "DroppedAttributes"), span_from_row)
        return Reader(lambda: self._client("read"), [table], parameters, embedded=True)


def _await_mutation(client: Client) -> None:
    """Without room on the disk it never begins, and never fails either."""
    query = """
        SELECT count(), sum(parts_to_do), max(latest_fail_reason), (SELECT count() FROM system.merges)
        FROM system.mutations WHERE NOT is_done
    """
    before, moved_at = None, time.monotonic()
    while True:
        waiting, left, failure, busy = client.query(query).result_rows[0]
        if not waiting:
            return
        if busy or left != before:
            before, moved_at = left, time.monotonic()
        if failure or time.monotonic() > moved_at + _STALLED_SECONDS:
            raise OperationalError(failure or "its disk has no room to rewrite them")
        time.sleep(0.05)


def _commit_of(cursor: str | None) -> int:
    return int(cursor) if cursor and cursor.isdecimal() else 0
