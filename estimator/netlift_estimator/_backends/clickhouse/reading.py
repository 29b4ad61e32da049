"""Reads whole sessions through any clickhouse-connect client, embedded or remote.

ClickHouse first folds the table to a row for each trace and session. Batches are planned from that,
and each then reads its own traces within its own range of time.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, cast

import orjson
import pandas as pd
import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import DataError

from netlift_estimator._backends.clickhouse.batching import batches
from netlift_estimator._model.span import SECOND, Span

# A server takes a parameter of up to 128 KiB.
_TRACES_PER_QUERY = 5000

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

    def sessions(self, since: int, changed: str, among: str = "1") -> Iterator[Iterator[Span]]:
        """Batches of the sessions active from `since` on that have a row for which `changed` holds."""
        index = self._index(changed, among)
        return (self._spans(traces) for traces in batches(index, since))

    def _index(self, changed: str, among: str) -> pd.DataFrame:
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
            answer = client.raw_query(query, self.parameters, fmt="Arrow")
            try:
                # Unlike Arrow's stream format, this one shows when its end is missing.
                index = cast(pd.DataFrame, pa.ipc.open_file(answer).read_pandas())
            except (pa.ArrowException, OSError) as error:
                raise DataError("the answer broke off") from error
            if (index.pop("total") != len(index)).any():
                raise DataError(LIMITED)
            return index

    def _spans(self, traces: pd.DataFrame) -> Iterator[Span]:
        with self.connect() as client:
            for at in range(0, len(traces), _TRACES_PER_QUERY):
                some = traces.iloc[at : at + _TRACES_PER_QUERY]
                parameters = self.parameters | {
                    "traces": some.index.tolist(),
                    "first": int(some["first"].min()),
                    "last": int(some["last"].max()),
                }
                missing = int(some["spans"].sum())
                for table in self.tables:
                    for row in _rows(client, table, parameters):
                        missing -= 1
                        if (span := table.span(row)) is not None:
                            yield span
                if missing > 0:
                    raise DataError(
                        f"{missing} row(s) that were counted did not arrive. They may have just expired, "
                        "or a limit on results may apply"
                    )


def _rows(client: Client, table: Table, parameters: dict[str, Any]) -> Iterator[list[Any]]:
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
            try:
                row = orjson.loads(line)["row"]
            except (ValueError, KeyError, TypeError):
                row = _mended(line)
            yield row


def _mended(line: bytes) -> Any:
    """The Collector stores text that is not UTF-8 as it is. Anything else is an error in mid-answer."""
    try:
        return orjson.loads(line.decode(errors="replace"))["row"]
    except (ValueError, KeyError, TypeError):
        raise DataError("the answer broke off") from None
