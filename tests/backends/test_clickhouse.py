import re
import ssl
from base64 import b64encode
from dataclasses import replace
from datetime import timedelta
from itertools import chain

import pytest
import trustme

from netlift_estimator._backends.clickhouse.server import ClickHouseServer
from netlift_estimator._backends.urls import open_backend
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Span
from tests.support import clickhouse
from tests.support.ports import free_port

START = 1_750_000_000 * SECOND
HOUR = 3600 * SECOND


@pytest.fixture
def server(tmp_path):
    with clickhouse.serving(tmp_path) as server:
        yield server


def span(number, start=START):
    return Span("shop", f"{number:032x}", "b" * 16, "", "work", start, start + 5, {"session.id": str(number)})


def read(url, cursor=None):
    changes = open_backend(url, timedelta(0)).changes(START, cursor, Notes())
    return sorted(int(one.trace_id, 16) for one in chain.from_iterable(changes.batches)), changes.cursor


def test_only_the_agents_traces_of_changed_periods_are_read(server):
    server.add([span(1), span(2, START + HOUR), replace(span(3), attributes={"http.route": "/"})])
    found, cursor = read(server.url)
    assert found == [1, 2]
    assert read(server.url, cursor) == ([], cursor)

    # The count of the first period stays the same.
    server.engine.query(f"DELETE FROM otel.otel_traces WHERE TraceId = '{3:032x}'")
    server.add([span(4)])
    assert read(server.url, cursor)[0] == [1, 4]


def test_a_tables_name_is_never_sql_and_it_needs_no_logs_beside_it(server):
    server.add([span(1)])
    server.engine.query("DROP TABLE otel.otel_logs")
    server.engine.query("RENAME TABLE otel.otel_traces TO otel.`a) b; --`")
    assert read(server.url + "/otel?table=a)%20b%3B%20--")[0] == [1]
    with pytest.raises(InputError, match="Unknown table"):
        read(server.url + "/otel?table=a'%60%20--")
    with pytest.raises(InputError, match="otel_traces"):
        read(server.url)


def test_more_traces_than_one_parameter_holds_are_all_read(server):
    server.add([span(number) for number in range(1, 7001)])
    assert read(server.url)[0] == list(range(1, 7001))


def test_an_answer_that_is_cut_short_is_an_error(server):
    server.add([span(1), span(2)])
    cuts = [
        ("JSONCompact", b"rows"),
        ("Arrow", b"ARROW1"),
        ("JSONEachRow", b'{"row'),
        ("JSONEachRow", b"work"),
    ]
    for form, before in cuts:
        server.mangle = lambda sql, answer, form=form, before=before: (
            answer[: answer.rindex(before)] if sql.endswith(form) else answer
        )
        with pytest.raises(InputError, match="cannot be read"):
            read(server.url)


def test_a_wrong_password_is_an_error_that_does_not_show_it(server):
    with pytest.raises(InputError, match="Authentication failed") as refusal:
        read(re.sub("reader:.*@", "reader:hunter2@", server.url))
    assert "hunter2" not in str(refusal.value)
    assert b64encode(b"reader:hunter2").decode() not in str(refusal.value)


def test_a_password_of_any_characters_can_come_from_a_file(server, tmp_path):
    server.add([span(1)])
    (tmp_path / "password").write_text(clickhouse.PASSWORD + "\n")
    option = f"?password_file={tmp_path}/password"
    url = f"clickhouse://reader@127.0.0.1:{server.server_port}{option}"
    assert read(url)[0] == [1]
    with pytest.raises(InputError, match="not both"):
        read(server.url + option)
    with pytest.raises(InputError, match="readable text file"):
        read(url + "-absent")


@pytest.mark.parametrize(
    ("table", "column"), [("otel_traces", "SpanAttributes"), ("otel_logs", "LogAttributes")]
)
def test_a_table_with_json_attributes_is_refused_with_the_exporters_setting(server, table, column):
    server.engine.query(f"DROP TABLE otel.{table}")
    server.engine.query(
        f"CREATE TABLE otel.{table} (Timestamp DateTime64(9), {column} JSON) ORDER BY Timestamp"
    )
    with pytest.raises(InputError, match=f"{column} has the type JSON.*`json: true`"):
        read(server.url)


def test_settings_that_leave_rows_out_silently_are_refused(server):
    for name, value in [
        ("skip_unavailable_shards", "1"),
        ("read_overflow_mode", "break"),
        ("group_by_overflow_mode", "any"),
    ]:
        server.set_profile(f"{name} = '{value}', readonly = 1")
        with pytest.raises(InputError, match=f"{name} = {value}, rows can be left out"):
            read(server.url)


@pytest.mark.parametrize("apart", [0, HOUR], ids=["traces", "periods"])
def test_a_limit_on_the_rows_of_every_answer_is_noticed(server, apart):
    server.add([span(number, START + number * apart) for number in range(1, 22)])
    server.set_profile("limit = 20, readonly = 1")
    with pytest.raises(InputError, match="an answer lacks rows"):
        read(server.url)


def test_an_absent_server_gives_one_plain_error(caplog):
    with pytest.raises(InputError, match=r"\(Connection refused\)\. Check the server's health"):
        read(f"clickhouse://127.0.0.1:{free_port()}")
    assert caplog.messages == []


def test_https_needs_a_trusted_certificate(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with clickhouse.serving(tmp_path, tls=context) as server:
        assert read(f"{server.url}?secure=true&ca_file={tmp_path}/ca.pem")[0] == []
        with pytest.raises(InputError, match="Name a private authority"):
            read(f"{server.url}?secure=true")
        with pytest.raises(InputError, match="needs secure=true"):
            read(f"{server.url}?ca_file={tmp_path}/ca.pem")


def test_each_shard_holds_a_part_of_a_trace(tmp_path):
    """Otherwise the conformance suite would prove nothing about clusters."""
    with clickhouse.serving(tmp_path, sharded=True) as server:
        server.add([replace(span(1), span_id=f"{number:016x}") for number in range(20)])
        query = "SELECT uniqExact(_shard_num), count() FROM otel.otel_traces"
        assert server.reader.query(query, "CSV").bytes() == b"2,20\n"


@pytest.mark.parametrize(
    "rest", ["hunter2@", "hunter2/x@db", "12/hunter2@db", "hunter2@db?tabel=x", "hunter2@db?secure=1"]
)
def test_a_bad_address_is_refused_without_its_password(rest):
    with pytest.raises(InputError, match="has the form") as refusal:
        ClickHouseServer(f"clickhouse://me:{rest}")
    assert "hunter2" not in str(refusal.value)
