"""A ClickHouse server or cluster that Collectors write to. It is only ever read."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import clickhouse_connect
import orjson
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from clickhouse_connect.driver.httputil import get_pool_manager_options
from urllib3.exceptions import HTTPError

from netlift_estimator._backends.backend import Changes
from netlift_estimator._backends.clickhouse import decoding, roles
from netlift_estimator._backends.clickhouse.reading import LIMITED, TIME, Reader, Table
from netlift_estimator._backends.clickhouse.table import DATABASE, TABLE
from netlift_estimator._http import Pools, cause, is_untrusted
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import DAY, SECOND

LOOK_BACK = 30 * DAY
"""How long before the window the beginning of a session is sought."""

_PERIOD = 600 * SECOND
_PERIOD_OF_ROW = f"intDiv({TIME}, {_PERIOD})"
_IN_REACH = "Timestamp >= fromUnixTimestamp64Nano({reach:Int64})"

_FORM = (
    "clickhouse://[user:password@]host[:port][/database]"
    "[?table=NAME&logs_table=NAME&secure=true&ca_file=FILE&password_file=FILE]"
)
_DEFAULTS = {"table": TABLE, "logs_table": "otel_logs", "secure": "false", "ca_file": "", "password_file": ""}

# For a query's answer to begin, and for each further piece of it.
_READ_SECONDS = 600

_SPANS = Table(
    "{database:Identifier}.{table:Identifier}",
    roles.SESSION,
    roles.ROLE,
    decoding.span_columns(roles.with_calls_cut_short(roles.ROLE), dropped="0"),
    decoding.span_from_row,
    where=_IN_REACH,
)


def _logs(event_name: str) -> Table:
    named = f"concat({event_name}, LogAttributes['event.name'])"
    session = roles.session_of("LogAttributes")
    foreign = f"({roles.is_foreign('LogAttributes', named)} OR {roles.is_foreign('LogAttributes', 'Body')})"
    return Table(
        "{database:Identifier}.{logs_table:Identifier}",
        session,
        f"{foreign} * {roles.FOREIGN}",
        decoding.log_columns(event_name),
        decoding.span_from_log_row,
        trace=f"if(TraceId = '', cityHash64(ServiceName, {TIME}), cityHash64(TraceId))",
        where=f"{_IN_REACH} AND ({session} != 0 OR {foreign})",
    )


class ClickHouseServer:
    """It connects for each read, so a server that is down at the start is an outage like any other."""

    def __init__(self, url: str) -> None:
        self._url = url
        try:
            parts = urlsplit(url)
            port = parts.port
            options = _DEFAULTS | dict(parse_qsl(parts.query))
        except ValueError:
            parts = None
        # An unescaped "/", "?" or "#" in the password would move some of it into the name.
        if (
            parts is None
            or not parts.hostname
            or "@" in parts.path + parts.query + parts.fragment
            or options.keys() != _DEFAULTS.keys()
            or options["secure"] not in ("true", "false")
        ):
            raise InputError(f"A ClickHouse address has the form {_FORM}. Percent-encode the password.")
        secure = options.pop("secure") == "true"
        authority = options.pop("ca_file") or None
        if authority and not secure:
            raise InputError("?ca_file= in a ClickHouse address needs secure=true as well.")
        port = port or (8443 if secure else 8123)
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        self._password = _password(parts.password, options.pop("password_file"))
        self._names = options | {"database": unquote(parts.path.strip("/")) or DATABASE}
        self._user = unquote(parts.username or "default")
        self._place: dict[str, Any] = {"host": host, "port": port, "interface": "https" if secure else "http"}
        self._pools = Pools(**get_pool_manager_options(ca_cert=authority))
        self.name = (
            f"clickhouse://{host}:{port}/{quote(self._names['database'])}?table={quote(options['table'])}"
        )

    def changes(self, since: int, cursor: str | None, notes: Notes) -> Changes:
        """The table has no time of ingest, so the cursor is a count and a checksum for each period."""
        reach = max(0, since - LOOK_BACK)
        parameters: dict[str, Any] = self._names | {"reach": reach - reach % _PERIOD}
        with self._connected() as client:
            tables = self._tables(client)
            sums = _checksums(client, tables, parameters)
        seen = orjson.loads(cursor) if cursor else {}
        periods = [int(period) for period, checksum in sums.items() if seen.get(period) != checksum]
        cursor = orjson.dumps(sums).decode()
        if not periods:
            return Changes(iter(()), cursor)
        # A server takes a parameter of up to 128 KiB.
        few = len(periods) < min(len(sums), 10_000)
        changed = f"{_PERIOD_OF_ROW} IN {{periods:Array(Int64)}}" if few else "1"
        # The tables may hold all of a company's traces. GLOBAL, as a trace can lie on several shards.
        of_agents = " UNION ALL ".join(
            f"SELECT {table.trace} FROM {table.name} "
            f"WHERE {table.where} AND ({table.session} != 0 OR {table.role} != 0)"
            for table in tables
        )
        reader = Reader(self._connected, tables, parameters | {"periods": periods if few else []})
        read = reader.few_sessions if few else reader.sessions
        return Changes(read(since, changed, f"trace GLOBAL IN ({of_agents})"), cursor)

    def __reduce__(self) -> tuple[type["_Elsewhere"], tuple[str]]:
        return _Elsewhere, (self._url,)

    def close(self) -> None:
        self._pools.close()

    def _tables(self, client: Client) -> list[Table]:
        query = """
            SELECT table = {table:String}, name, type FROM system.columns
            WHERE database = {database:String} AND table IN ({table:String}, {logs_table:String})
        """
        columns = set()
        for line in client.raw_query(query, self._names, fmt="JSONCompactEachRow").splitlines():
            of_spans, name, kind = orjson.loads(line)
            if name in ("SpanAttributes", "LogAttributes") and kind.startswith("JSON"):
                raise ClickHouseError(
                    f"the column {name} has the type JSON, and netlift reads only Map. Have the Collector's "
                    "exporter write to new tables without `json: true`, and name them with ?table= and "
                    "?logs_table=."
                )
            if not of_spans:
                columns.add(name)
        if "LogAttributes" not in columns:
            return [_SPANS]
        # The exporter leaves a table from before it had this column as it is.
        return [_SPANS, _logs("EventName" if "EventName" in columns else "''")]

    @contextmanager
    def _connected(self) -> Iterator[Client]:
        pool = self._pools.manager("{interface}://{host}:{port}".format_map(self._place))
        try:
            # No settings are sent, since a read-only user may change none.
            client = clickhouse_connect.get_client(
                **self._place,
                pool_mgr=pool,
                send_receive_timeout=_READ_SECONDS,
                username=self._user,
                password=self._password,
                compress=False,
                autogenerate_session_id=False,
                form_encode_query_params=True,
            )
            with closing(client):
                _refuse_partial_answers(client)
                yield client
        except (ClickHouseError, HTTPError, OSError, ValueError) as error:
            raise InputError(f"{self.name} cannot be read: {self._explained(error)}") from None
        finally:
            pool.clear()

    def _explained(self, error: Exception) -> str:
        if is_untrusted(error):
            return f"{cause(error)}. Name a private authority with ?ca_file=."
        if isinstance(error, HTTPError) or isinstance(error.__cause__, HTTPError):
            return (
                f"no whole answer came ({cause(error)}). Check the server's health, that this is its "
                "HTTP port, and ?secure= and ?ca_file=."
            )
        reason = str(error)
        if self._password:
            # A proxy's error page may repeat the request's headers.
            header = b64encode(f"{self._user}:{self._password}".encode(errors="replace")).decode()
            reason = reason.replace(header, "***").replace(self._password, "***")
        return " ".join(reason.split())[:400]


@dataclass(frozen=True, slots=True)
class _Elsewhere:
    """A server in another process. Dask's scheduler unpickles it too, and lacks the files that it names."""

    url: str = field(repr=False)

    def _connected(self) -> AbstractContextManager[Client]:
        return ClickHouseServer(self.url)._connected()


def _password(in_url: str | None, file: str) -> str:
    if not file:
        return unquote(in_url or "")
    if in_url:
        raise InputError("A ClickHouse address takes a password or ?password_file=, not both.")
    try:
        return Path(file).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, ValueError):
        raise InputError("?password_file= in a ClickHouse address must name a readable text file.") from None


def _refuse_partial_answers(client: Client) -> None:
    """Under these settings a server leaves rows out and reports success."""
    for name, setting in client.server_settings.items():
        if "overflow_mode" in name and setting.value in ("break", "any"):
            safe = "throw"
        elif name == "skip_unavailable_shards" and setting.value != "0":
            safe = "0"
        else:
            continue
        raise ClickHouseError(
            f"with the setting {name} = {setting.value}, rows can be left out unnoticed. "
            f"Set it to {safe} for netlift's user."
        )


def _checksums(client: Client, tables: list[Table], parameters: dict[str, Any]) -> dict[str, str]:
    hashes = " UNION ALL ".join(
        f"SELECT {_PERIOD_OF_ROW} AS period, cityHash64(TraceId, SpanId, {TIME}) AS hash "
        f"FROM {table.name} WHERE {table.where}"
        for table in tables
    )
    query = f"""
        SELECT toString(period) AS name, concat(hex(count()), ':', hex(sum(hash))) AS checksum,
               count() OVER () AS total
        FROM ({hashes}) GROUP BY period
    """
    # One document, so that an answer cut short cannot be parsed.
    answer = orjson.loads(client.raw_query(query, parameters, fmt="JSONCompact"))
    if "exception" in answer:
        raise ClickHouseError(answer["exception"])
    rows = answer["data"]
    if rows and int(rows[0][2]) != len(rows):
        raise ClickHouseError(LIMITED)
    return {period: checksum for period, checksum, _ in rows}
