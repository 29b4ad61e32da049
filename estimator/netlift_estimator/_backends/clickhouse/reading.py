"""Reads whole sessions through any clickhouse-connect client, embedded or remote.

ClickHouse first folds the table to a row for each trace and session. Batches are planned from that,
and each then reads its own traces within its own range of time.
"""

import io
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any, cast

import orjson
import pandas as pd
import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import DataError

from netlift_estimator._backends.clickhouse.batching import batches, joining_sessions
from netlift_estimator._backends.clickhouse.roles import TURN
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.span import SECOND, Span

# A server takes a parameter of up to 128 KiB.
_TRACES_PER_QUERY = 5000
_MOST_ROUNDS = 3
_ROWS_FOLDED_AT_ONCE = 500_000
_MOST_BYTES_SENT = 64 << 20

TIME = "toUnixTimestamp64Nano(Timestamp)"
_IN_RANGE = (
    "Timestamp BETWEEN fromUnixTimestamp64Nano({first:Int64}) AND fromUnixTimestamp64Nano({last:Int64})"
)

# The table's keys hold 32-bit seconds, so a range that ends after the year 2106 would skip rows.
_KEYS_OVERFLOW = 2**32 * SECOND

# The setting `limit` does not show in system.settings, so an answer carries its own number of rows.
LIMITED = "an answer lacks rows. Remove the settings limit and offset from netlift's user."


@dataclass(frozen=True, slots=True)
class Table:
    """SQL for the parts of a query. What comes from outside is a parameter in it."""

    name: str
    session: str
    role: str
    columns: str
    span: Callable[[list[Any]], Span | None]
    trace: str = "cityHash64(TraceId)"
    where: str = "1"


@dataclass(frozen=True, slots=True)
class Reader:
    connect: Callable[[], AbstractContextManager[Client]]
    """Also turns the errors raised within it into `InputError`."""
    tables: Sequence[Table]
    parameters: dict[str, Any]
    embedded: bool = False
    """Only this process can connect."""

    def sessions(self, since: int, changed: str, among: str = "1") -> Iterator["Part"]:
        """Batches of the sessions active from `since` on that have a row for which `changed` holds."""
        slices = self._slices() if self.embedded and among == "1" else [among]
        index = pd.concat([self._index(changed, each) for each in slices], ignore_index=True)
        pa.default_memory_pool().release_unused()
        return self._parts(index, since)

    def few_sessions(self, since: int, changed: str, among: str = "1") -> Iterator["Part"]:
        """The same, for when few have changed: it folds only the traces that are joined to those."""
        if (sessions := self._seeds(changed)) is None:
            return self.sessions(since, changed, among)
        for _ in range(_MOST_ROUNDS):
            near = " UNION ALL ".join(
                f"SELECT {table.trace} FROM {table.name} WHERE {table.where} "
                f"AND ({changed} OR {table.session} IN {{sessions:Array(UInt64)}})"
                for table in self.tables
            )
            index = self._index(changed, f"{among} AND trace GLOBAL IN ({near})", sessions=sorted(sessions))
            if (needed := joining_sessions(index)) is None or len(needed | sessions) > _TRACES_PER_QUERY:
                break
            if needed <= sessions:
                return self._parts(index, since)
            sessions |= needed
        return self.sessions(since, changed, among)

    def _slices(self) -> list[str]:
        """Conditions that part the rows by their days, so that folding them takes little memory."""
        query = f"SELECT toUInt32(_partition_id), count() FROM {self.tables[0].name} GROUP BY 1 ORDER BY 1"
        with self.connect() as client:
            days = client.query(query).result_rows
        conditions, rows, after = [], 0, "1"
        for day, count in days:
            if (rows := rows + count) > _ROWS_FOLDED_AT_ONCE:
                conditions.append(f"{after} AND _partition_id <= '{day}'")
                rows, after = 0, f"_partition_id > '{day}'"
        return [*conditions, after]

    def _seeds(self, changed: str) -> set[int] | None:
        """The ids on changed rows. None if they are many, or if a service has its first turn of netlift's."""
        rows = " UNION ALL ".join(
            f"SELECT {table.session} AS session, ServiceName, bitAnd({table.role}, {TURN}) > 0 AS turn, "
            f"toUInt8({changed}) AS is_changed FROM {table.name} WHERE {table.where}"
            for table in self.tables
        )
        query = f"""
            SELECT groupUniqArrayIf({_TRACES_PER_QUERY + 1})(session, is_changed AND session != 0),
                   length(groupUniqArrayIf(ServiceName, turn))
                   > length(groupUniqArrayIf(ServiceName, turn AND NOT is_changed))
            FROM ({rows})
        """
        with self.connect() as client:
            if not (answer := client.raw_query(query, self.parameters, fmt="JSONCompactEachRow")):
                raise DataError(LIMITED)
            sessions, first_turn = orjson.loads(answer)
        return None if first_turn or len(sessions) > _TRACES_PER_QUERY else set(map(int, sessions))

    def _parts(self, index: pd.DataFrame, since: int) -> Iterator["Part"]:
        return (Part(self, traces) for traces in batches(index, since))

    def _index(self, changed: str, among: str, **more: object) -> pd.DataFrame:
        rows = " UNION ALL ".join(
            f"""
            SELECT {table.trace} AS trace, {table.session} AS session, ServiceName,
                   toUInt8({table.role}) AS role, {TIME} AS time, toUInt8({changed}) AS is_changed
            FROM {table.name} WHERE {table.where} AND {among}
            """
            for table in self.tables
        )
        query = f"""
            SELECT trace, session, cityHash64(ServiceName) AS service, toInt64(count()) AS spans,
                   min(time) AS first, max(time) AS last, groupBitOr(role) AS roles,
                   max(is_changed) AS changed, count() OVER () AS total
            FROM ({rows}) GROUP BY trace, session, service
        """
        with self.connect() as client:
            answer = client.raw_query(query, self.parameters | more, fmt="Arrow")
            try:
                # Unlike Arrow's stream format, this one shows when its end is missing.
                index = cast(pd.DataFrame, pa.ipc.open_file(answer).read_pandas())
            except (pa.ArrowException, OSError) as error:
                raise DataError("the answer broke off") from error
            if (index.pop("total") != len(index)).any():
                raise DataError(LIMITED)
            return index


Line = tuple[Callable[[list[Any]], Span | None], bytes]
"""A row, with what makes it a span."""


@dataclass(frozen=True, slots=True)
class Part:
    """Whole sessions. Their spans are fetched each time that they are iterated."""

    reader: Reader
    traces: pd.DataFrame

    def __iter__(self) -> Iterator[Span]:
        with closing(self._lines()) as lines:
            yield from _spans(lines)

    def portable(self) -> Iterable[Span] | None:
        """A server's part is fetched by its worker. Rows with too much content are best read as they come."""
        if not self.reader.embedded:
            return self
        kept, size = [], 0
        with closing(self._lines()) as lines:
            for line in lines:
                kept.append(line)
                if (size := size + len(line[1])) > _MOST_BYTES_SENT:
                    return None
        return _Fetched(kept)

    def _lines(self) -> Generator[Line, None, None]:
        with self.reader.connect() as client:
            for at in range(0, len(self.traces), _TRACES_PER_QUERY):
                some = self.traces.iloc[at : at + _TRACES_PER_QUERY]
                parameters = self.reader.parameters | {
                    "traces": some.index.tolist(),
                    "first": int(some["first"].min()),
                    "last": int(some["last"].max()),
                }
                missing = int(some["spans"].sum())
                for table in self.reader.tables:
                    for line in _rows(client, table, parameters):
                        missing -= 1
                        yield table.span, line
                if missing > 0:
                    raise DataError(
                        f"{missing} row(s) that were counted did not arrive. They may have just expired, "
                        "or a limit on results may apply"
                    )


@dataclass(frozen=True, slots=True)
class _Fetched:
    lines: list[Line]

    def __iter__(self) -> Iterator[Span]:
        return _spans(self.lines)


def _rows(client: Client, table: Table, parameters: dict[str, Any]) -> Iterator[bytes]:
    in_range = _IN_RANGE if parameters["last"] < _KEYS_OVERFLOW else "1"
    query = f"""
        SELECT tuple({table.columns}) AS row FROM {table.name}
        WHERE {in_range} AND {table.trace} IN {{traces:Array(UInt64)}} AND {table.where}
    """
    stream = client.raw_stream(query, parameters, fmt="JSONEachRow")
    if hasattr(stream, "auto_close"):
        # urllib3 would close the response under the buffer, with lines still unread.
        stream.auto_close = False
    with io.BufferedReader(cast(io.RawIOBase, stream), 1 << 20) as lines:
        for line in lines:
            # Anything else is an error in mid-answer.
            if not (line.startswith(b'{"row":[') and line.endswith(b"]}\n")):
                raise DataError("the answer broke off")
            yield line


def _spans(lines: Iterable[Line]) -> Iterator[Span]:
    for make, line in lines:
        try:
            row = orjson.loads(line)["row"]
        except ValueError:
            row = _mended(line)
        if (span := make(row)) is not None:
            yield span


def _mended(line: bytes) -> Any:
    """The Collector stores text that is not UTF-8 as it is."""
    try:
        return orjson.loads(line.decode(errors="replace"))["row"]
    except ValueError:
        raise InputError("ClickHouse cannot be read: the answer broke off.") from None
