import gzip
import json
import zlib
from datetime import timedelta

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from prometheus_client.parser import text_string_to_metric_families

from netlift_estimator._backends.clickhouse import embedded
from netlift_estimator._model.errors import InputError
from netlift_estimator._pipeline import scoring
from netlift_estimator._pipeline.remote import fetch_report, fetch_sessions
from netlift_estimator._service import Service, Settings
from tests.service.traffic import FREE_PORTS, encoded, get, post, turn

LIMIT = 100_000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = Settings(
        data=tmp_path_factory.mktemp("data"),
        interval=timedelta(hours=1),
        window=timedelta(days=1),
        max_request_bytes=LIMIT,
        **FREE_PORTS,
    )
    with Service(settings) as service:
        yield service


def turns_by_session(service):
    return {session["id"]: len(session["turns"]) for session in fetch_sessions(service.url)}


def metric(service, name):
    families = text_string_to_metric_families(get(service, "/metrics").text)
    return next(sample.value for family in families for sample in family.samples if sample.name == name)


def grpc_code(service, body):
    with grpc.insecure_channel(service.otlp_grpc_url.removeprefix("http://")) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        return export.future(body, timeout=60).code()


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_spans_from_the_sdk_become_sessions(service, protocol):
    if protocol == "grpc":
        exporter = GrpcExporter(service.otlp_grpc_url, compression=grpc.Compression.Gzip)
    else:
        exporter = HttpExporter(f"{service.otlp_http_url}/v1/traces")
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.get_tracer("test").start_span("invoke_agent reply", attributes=turn(protocol).attributes).end()
    provider.shutdown()
    assert turns_by_session(service)[protocol] == 1


def test_json_is_answered_in_json_and_a_bad_span_costs_only_itself(service):
    sent = turn("json")
    good = {
        "traceId": sent.trace_id.upper(),
        "spanId": sent.span_id,
        "startTimeUnixNano": sent.start,
        "attributes": [
            {"key": "session.id", "value": {"stringValue": "json"}},
            {"key": "gen_ai.operation.name", "value": {"stringValue": "invoke_agent"}},
        ],
    }
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [good, {"name": "no ids"}]}]}]})
    counters = ("netlift_spans_accepted_total", "netlift_spans_rejected_total")
    before = [metric(service, name) for name in counters]

    response = post(service, body, "application/json; charset=utf-8")

    assert response.status_code == 200
    assert response.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert [metric(service, name) for name in counters] == [count + 1 for count in before]
    assert turns_by_session(service)["json"] == 1


def test_a_span_sent_three_times_counts_once_however_it_is_compressed(service):
    body = encoded(turn("retried"))
    for content, encoding in [(body, ""), (gzip.compress(body), "gzip"), (zlib.compress(body), "deflate")]:
        response = post(service, content, encoding=encoding)
        assert response.status_code == 200
        assert not ExportTraceServiceResponse.FromString(response.content).HasField("partial_success")
    assert turns_by_session(service)["retried"] == 1


def test_an_empty_request_succeeds(service):
    assert post(service, b"").status_code == 200
    assert post(service, b"{}", "application/json").json() == {}


@pytest.mark.parametrize(
    ("body", "encoding", "status", "reason"),
    [
        pytest.param(b"\xff\xff", "", 400, "protobuf", id="not protobuf"),
        pytest.param(b"plain", "gzip", 400, "gzip", id="not gzip"),
        pytest.param(gzip.compress(encoded(turn("cut")))[:-9], "gzip", 400, "gzip", id="cut gzip"),
        pytest.param(zlib.compress(encoded(turn("cut")))[:-9], "deflate", 400, "deflate", id="cut deflate"),
        pytest.param(b"", "br", 415, "gzip", id="unknown compression"),
        pytest.param(bytes(LIMIT + 1), "", 413, "100,000", id="large"),
        pytest.param(gzip.compress(bytes(100 * LIMIT)), "gzip", 413, "100,000", id="large when unpacked"),
    ],
)
def test_a_bad_request_is_refused_for_good_with_its_reason(service, body, encoding, status, reason):
    response = post(service, body, encoding=encoding)
    assert response.status_code == status
    assert reason in Status.FromString(response.content).message


def test_other_content_is_refused(service):
    assert post(service, b"hello", "text/plain").status_code == 415
    assert "JSON" in post(service, b"{", "application/json").json()["message"]
    assert grpc_code(service, b"\xff\xff") == grpc.StatusCode.INVALID_ARGUMENT
    assert grpc_code(service, bytes(LIMIT + 1)) == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_senders_are_told_to_retry_while_the_store_cannot_be_written(service, monkeypatch):
    def disk_full():
        raise OSError("No space left on device")

    body = encoded(turn("after the outage"))
    with monkeypatch.context() as patch:
        patch.setattr(embedded.pa, "BufferOutputStream", disk_full)
        response = post(service, body)
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert grpc_code(service, body) == grpc.StatusCode.UNAVAILABLE
    assert post(service, body).status_code == 200
    assert turns_by_session(service)["after the outage"] == 1


def test_a_session_that_began_before_the_window_is_left_out(service):
    spans = [
        turn("old", 25, "edge"),
        turn("old", 23, "edge"),
        turn("new", 23, "edge"),
        turn("new", 22, "edge"),
    ]
    post(service, encoded(*spans))
    assert sum(each.turns for each in service.refresh().activity if each.agent == "edge") == 2
    sessions = turns_by_session(service)
    assert (sessions["new"], "old" in sessions) == (2, False)


def test_every_endpoint_shows_the_same_run(service):
    post(service, encoded(turn("a", 4, "desk"), turn("a", 3.9, "desk", ["praise"])))
    report = service.refresh()
    assert "desk" in {estimate.agent for estimate in report.estimates}
    assert fetch_report(service.url + "/") == report
    assert "desk" in get(service, "/").text
    assert 'agent="desk"' in get(service, "/metrics").text
    assert [get(service, path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_failed_run_keeps_the_last_estimates_and_says_so(service, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("out of order")

    post(service, encoded(turn("kept")))
    good = service.refresh()
    succeeded_at = metric(service, "netlift_last_success_timestamp_seconds")
    with monkeypatch.context() as patch:
        patch.setattr(scoring.Rows, "report", fail)
        with pytest.raises(RuntimeError, match="out of order"):
            service.refresh()
        assert metric(service, "netlift_runs_failed_total") == 1
        stale = fetch_report(service.url)
        with pytest.raises(InputError, match="sessions may be missing"):
            list(fetch_sessions(service.url))
    assert stale.estimates == good.estimates != []
    assert "latest run failed" in stale.warnings[0]
    assert metric(service, "netlift_last_success_timestamp_seconds") == succeeded_at
    assert fetch_report(service.url).warnings == good.warnings


@pytest.mark.parametrize("port", ["otlp_http_url", "otlp_grpc_url"])
def test_an_otlp_port_is_not_taken_for_the_service(service, port):
    with pytest.raises(InputError, match="--port"):
        fetch_report(getattr(service, port))


def test_a_second_service_is_refused_the_folder(service):
    with pytest.raises(InputError, match=f"in use by the netlift service at {service.url}"):
        Service(service.settings).__enter__()
