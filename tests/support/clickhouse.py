"""ClickHouse's HTTP interface on loopback, for a read-only user, with chdb behind it.

The tables have the columns, types and keys of the Collector's clickhouseexporter v0.165.0.
"""

import base64
import email
import email.policy
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import chdb
import orjson

from netlift_estimator._backends.clickhouse.table import KINDS
from netlift_estimator._model.span import LOG, LOG_BODY

PASSWORD = "s3cret/@#?pass"

_WORD = "LowCardinality(String)"
_MAP = f"Map({_WORD}, String)"
_SHARED = f"""Timestamp DateTime64(9), TraceId String, SpanId String, ServiceName {_WORD},
    ResourceAttributes {_MAP}, ScopeName String"""
_TABLES = {
    "otel_traces": f"""({_SHARED}, ParentSpanId String, TraceState String, SpanName {_WORD}, SpanKind {_WORD},
        ScopeVersion String, SpanAttributes {_MAP}, Duration UInt64, StatusCode {_WORD}, StatusMessage String,
        Events Nested(Timestamp DateTime64(9), Name {_WORD}, Attributes {_MAP}),
        Links Nested(TraceId String, SpanId String, TraceState String, Attributes {_MAP}),
        INDEX idx_trace_id TraceId TYPE bloom_filter(0.001) GRANULARITY 1,
        INDEX idx_span_attr_key mapKeys(SpanAttributes) TYPE bloom_filter(0.01) GRANULARITY 1,
        INDEX idx_span_attr_value mapValues(SpanAttributes) TYPE bloom_filter(0.01) GRANULARITY 1)
        ENGINE = MergeTree PARTITION BY toDate(Timestamp)
        ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))""",
    "otel_logs": f"""({_SHARED}, TraceFlags UInt8, SeverityText {_WORD}, SeverityNumber UInt8, Body String,
        ResourceSchemaUrl {_WORD}, ScopeSchemaUrl {_WORD}, ScopeVersion {_WORD}, ScopeAttributes {_MAP},
        LogAttributes {_MAP}, EventName String)
        ENGINE = MergeTree PARTITION BY toDate(Timestamp)
        ORDER BY (toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp)""",
}
_SHARD = "<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
_CLUSTER = f"""<clickhouse>
    <timezone>UTC</timezone><send_crash_reports><enabled>false</enabled></send_crash_reports>
    <tcp_port>{{port}}</tcp_port><remote_servers><pair>{_SHARD * 2}</pair></remote_servers>
</clickhouse>"""
_HARMLESS = {"query", "query_id", "database", "wait_end_of_query", "client_protocol_version"}


class Server(HTTPServer):
    down = False
    mangle = None
    """Given the SQL and its answer, returns what to send."""

    def __init__(self, folder, sharded, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"clickhouse://reader:{quote(PASSWORD, safe='')}@127.0.0.1:{self.server_port}"
        # Replicas at the engine's own port are read within the process.
        (folder / "cluster.xml").write_text(_CLUSTER.format(port=self.server_port))
        self._address = f"{folder / 'server'}?config-file={folder / 'cluster.xml'}"
        self.engine, self.reader = chdb.connect(self._address), None
        self.set_profile("readonly = 1")
        self._database = "stored" if sharded else "otel"
        for database in ("otel", "stored", "shard"):
            self.engine.query(f"CREATE DATABASE {database}")
        for table, definition in _TABLES.items():
            self.engine.query(f"CREATE TABLE {self._database}.{table} {definition}")
            if sharded:
                # Local shards share their tables, so each sees half of the rows, and traces lie on both.
                half = f"SELECT * FROM stored.{table} WHERE cityHash64(SpanId) % 2 + 1 = shardNum()"
                self.engine.query(f"CREATE VIEW shard.{table} AS {half}")
                self.engine.query(
                    f"CREATE TABLE otel.{table} AS stored.{table} ENGINE = Distributed(pair, shard, {table})"
                )

    def set_profile(self, settings):
        """Replaces the reading user's settings."""
        if self.reader:
            self.reader.close()
        self.reader = chdb.connect(self._address)
        self.reader.query(f"SET {settings}")

    def server_close(self):
        super().server_close()
        self.reader.close()
        self.engine.close()

    def add(self, spans):
        for table, rows in [
            ("otel_traces", [_span_row(span) for span in spans if LOG not in span.attributes]),
            ("otel_logs", [_log_row(span) for span in spans if LOG in span.attributes]),
        ]:
            if rows:
                lines = b"\n".join(map(orjson.dumps, rows)).decode()
                self.engine.query(f"INSERT INTO {self._database}.{table} FORMAT JSONEachRow {lines}")


@contextmanager
def serving(folder, sharded=False, tls=None):
    with Server(folder, sharded, tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.down:
            return None
        if (
            self.headers["Authorization"]
            != "Basic " + base64.b64encode(f"reader:{PASSWORD}".encode()).decode()
        ):
            # Repeats the header, as a careless proxy might.
            said = f"Code: 516. DB::Exception: Authentication failed: {self.headers['Authorization']}"
            return self._send(403, said.encode())
        fields = dict(parse_qsl(urlsplit(self.path).query))
        kind = self.headers.get("Content-Type", "")
        if kind.startswith("multipart/"):
            form = email.message_from_bytes(
                f"Content-Type: {kind}\r\n\r\n".encode() + body, policy=email.policy.HTTP
            )
            for part in form.iter_parts():
                fields[part.get_param("name", header="content-disposition")] = part.get_payload(
                    decode=True
                ).decode()
        elif body:
            fields["query"] = body.decode()
        parameters = {
            key.removeprefix("param_"): fields.pop(key) for key in list(fields) if key.startswith("param_")
        }
        sql = fields["query"].strip()
        if fields.keys() - _HARMLESS:
            return self._send(500, f"Code: 164. DB::Exception: readonly mode: {sorted(fields)}".encode())
        if any(len(value) > 128 << 10 for value in parameters.values()):
            return self._send(400, b"Poco::Exception. HTML Form Exception: Field value too long")
        query, found, form = sql.rpartition(" FORMAT ")
        try:
            answer = self.server.reader.query(
                *((query, form) if found else (sql, "TSV")), params=parameters
            ).bytes()
        except RuntimeError as error:
            return self._send(500, str(error).encode())
        return self._send(200, self.server.mangle(sql, answer) if self.server.mangle else answer)

    do_GET = do_POST

    def _send(self, status, body):
        self.send_response(status)
        if status != 200:
            self.send_header("X-ClickHouse-Exception-Code", "1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _spelled(attributes):
    return {
        key: value if isinstance(value, str) else orjson.dumps(value).decode()
        for key, value in attributes.items()
    }


def _time(nanoseconds):
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}"


def _shared(span):
    return {
        "Timestamp": _time(span.start),
        "ServiceName": span.service,
        "ResourceAttributes": _spelled({"service.name": span.service, **span.resource}),
        "ScopeName": span.scope,
    }


def _span_row(span):
    return _shared(span) | {
        "TraceId": span.trace_id,
        "SpanId": span.span_id,
        "ParentSpanId": span.parent_id,
        "SpanName": span.name,
        "SpanKind": KINDS[span.kind],
        "SpanAttributes": _spelled(span.attributes),
        "Duration": span.end - span.start,
        "StatusCode": "Error" if span.error else "Unset",
        "StatusMessage": span.status_message,
        "Events.Timestamp": [_time(event.time) for event in span.events],
        "Events.Name": [event.name for event in span.events],
        "Events.Attributes": [_spelled(event.attributes) for event in span.events],
    }


def _log_row(span):
    return _shared(span) | {
        "TraceId": span.trace_id if span.parent_id else "",
        "SpanId": span.parent_id,
        "EventName": span.name,
        "Body": span.attributes.get(LOG_BODY, ""),
        "LogAttributes": _spelled({k: v for k, v in span.attributes.items() if k not in (LOG, LOG_BODY)}),
    }
