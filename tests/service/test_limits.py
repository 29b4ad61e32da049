"""Requests that cost far more than their length suggests."""

import gzip
import json
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlsplit

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from netlift_estimator._gauges.labels import MAX_ARMS
from netlift_estimator._otlp import limits
from netlift_estimator._service import Service, Settings, intake, otlp_http
from tests.service.traffic import FREE_PORTS, encoded, get, post, turn

LIMIT = 8 << 20


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    settings = Settings(data=data, interval=timedelta(hours=1), max_request_bytes=LIMIT, **FREE_PORTS)
    with Service(settings) as service:
        service.refresh()
        yield service


@pytest.fixture
def service(running):
    yield running
    assert post(running, encoded(turn("service goes on"))).status_code == 200


def field(number, content):
    length, digits = len(content), []
    while length > 127:
        digits.append(length & 127 | 128)
        length >>= 7
    return bytes([number << 3 | 2, *digits, length]) + content


def request_of(spans):
    return field(1, field(2, spans))


def refusal(response):
    is_json = response.headers["content-type"] == "application/json"
    reason = response.json()["message"] if is_json else Status.FromString(response.content).message
    return f"{response.status_code} {reason}"


def begin_upload(service, length):
    sender = socket.create_connection(("127.0.0.1", urlsplit(service.otlp_http_url).port), 60)
    sender.sendall(
        b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
        b"Content-Length: %d\r\n\r\n" % length
    )
    return sender


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("zstd", otlp_http.zstd.compress)]
)
def test_bombs_sent_together_are_unpacked_in_turn_and_only_to_the_limit(
    service, monkeypatch, encoding, compress
):
    monkeypatch.setattr(intake, "_PATIENCE_SECONDS", 600)
    bomb = compress(bytes(LIMIT)) * 16
    tracemalloc.start()
    try:
        with ThreadPoolExecutor(8) as senders:
            answers = set(senders.map(lambda _: refusal(post(service, bomb, encoding=encoding)), range(8)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert answers == {"413 the request is over 8,388,608 bytes: send less at once"}
    assert peak < 5 * LIMIT


def test_zstd_is_taken_in_any_number_of_frames_and_refused_when_cut(service):
    body = b"".join(otlp_http.zstd.compress(encoded(turn(name))) for name in ("one frame", "another"))
    assert post(service, body, encoding="zstd").status_code == 200
    service.refresh()
    assert {"one frame", "another"} <= {
        json.loads(line)["id"] for line in get(service, "/api/v1/sessions").iter_lines()
    }
    for damaged in (body[:-3], b"plain"):
        assert refusal(post(service, damaged, encoding="zstd")) == "400 the body is not valid zstd"


def test_a_length_over_the_limit_is_refused_before_the_upload(service):
    with begin_upload(service, LIMIT + 1) as sender:
        assert sender.recv(1024).startswith(b"HTTP/1.1 413")


def test_a_stalled_upload_is_ended(service, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(otlp_http, "_UPLOAD_SECONDS", 0.05)
        with begin_upload(service, 10) as sender:
            assert sender.recv(1024).startswith(b"HTTP/1.1 503")


def test_a_request_of_countless_empty_parts_is_refused(service):
    assert "413 the request has over 200,000" in refusal(post(service, request_of(field(2, b"") * 200_001)))
    events = request_of(field(2, field(11, b"") * 2_000_000))
    assert "413 the request has too many values" in refusal(post(service, events))
    lists = b'{"unknown": [' + b"[]," * 2_000_000 + b"[" * 2_000_000
    assert "413 the request has too many values" in refusal(post(service, lists, "application/json"))


def test_weighing_counts_every_message_that_protobuf_builds():
    def names(message):
        for described, value in message.ListFields():
            if described.message_type:
                for inner in value if described.is_repeated else [value]:
                    yield described.message_type.name
                    yield from names(inner)

    span = turn("weighed", signals=["praise"])
    span.error = True
    span.attributes |= {"nested": {"number": -1, "share": 0.5, "text": "é" * 200}}
    body = encoded(span)
    found = limits._messages(body, ExportTraceServiceRequest)
    assert list(found) == list(names(ExportTraceServiceRequest.FromString(body)))


def test_a_large_request_is_taken_whole_and_refused_when_cut(service):
    span = turn("large")
    span.attributes["note"] = "x" * (3 << 20)
    assert post(service, encoded(span)).status_code == 200
    assert "400 not a protobuf" in refusal(post(service, encoded(span)[:-1]))


def test_a_large_resource_is_not_multiplied_by_its_spans(service):
    body = field(
        1,
        field(1, field(1, field(1, b"k") + field(2, field(1, b"x" * 2**20)))) + field(2, field(2, b"")) * 200,
    )
    assert "413 the resource, stored with every span" in refusal(post(service, body))


def test_a_request_cannot_make_a_partition_for_every_span(service):
    spans = [turn("scattered", hours_ago=24 * day) for day in range(1001)]
    assert "413 the request has spans of over 1,000 different days" in refusal(post(service, encoded(*spans)))


def test_deep_nesting_is_refused_in_both_encodings(service):
    value = b""
    for _ in range(2000):
        value = field(5, field(1, value))
    assert "nested too deeply" in refusal(post(service, request_of(field(2, field(9, field(2, value))))))
    assert "400 not valid JSON" in refusal(post(service, b"[" * 100_000, "application/json"))

    nested = {"stringValue": "core"}
    for _ in range(70):
        nested = {"arrayValue": {"values": [nested]}}
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "attributes": [{"key": "deep", "value": nested}]}
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    assert "nested" in post(service, body, "application/json").json()["partialSuccess"]["errorMessage"]


def test_an_unforeseen_failure_has_the_sender_retry(service, monkeypatch):
    def out_of_memory(_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(intake, "rows_from_spans", out_of_memory)
        assert post(service, encoded(turn("unlucky"))).status_code == 503


def test_another_signal_is_refused_with_a_status_message(service):
    headers = {"content-type": "application/x-protobuf"}
    response = httpx.post(f"{service.otlp_http_url}/v1/profiles", headers=headers, trust_env=False)
    assert refusal(response) == "404 this port takes only POST to /v1/traces, /v1/logs, /v1/metrics"


def test_metrics_are_taken_and_dropped(service):
    request = ExportMetricsServiceRequest(
        resource_metrics=[{"scope_metrics": [{"metrics": [{"name": "a"}]}]}]
    )
    headers = {"content-type": "application/x-protobuf"}
    url = f"{service.otlp_http_url}/v1/metrics"
    response = httpx.post(url, content=request.SerializeToString(), headers=headers, trust_env=False)
    assert (response.status_code, response.content) == (200, b"")


def series_after_models(service, agent, names):
    spans = [turn(f"{agent} {number}", agent=agent) for number in range(names)]
    for number, span in enumerate(spans):
        span.attributes |= dict.fromkeys(("netlift.arm.model", "gen_ai.request.model"), f"model-{number}")
    assert post(service, encoded(*spans)).status_code == 200
    assert sum(each.turns for each in service.refresh().activity if each.agent == agent) == names
    families = text_string_to_metric_families(get(service, "/metrics").text)
    return sum(sample.labels.get("agent") == agent for family in families for sample in family.samples)


def test_model_names_beyond_the_limit_add_no_series(service):
    at_the_limit = series_after_models(service, "few", MAX_ARMS + 1)
    # The arm that pools the rest comes to have enough turns for two quantiles, of six series each.
    assert 0 < series_after_models(service, "more", 120) <= at_the_limit + 2 * 6


@pytest.mark.integration
def test_ten_thousand_model_names_give_as_many_series_as_one_thousand(service):
    assert series_after_models(service, "many", 10_000) == series_after_models(service, "fewer", 1000) > 0
