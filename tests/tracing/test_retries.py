"""OTLP's rules for what is sent again and what is lost, against backends that answer by a script."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
from google.protobuf.any_pb2 import Any
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import netlift
from netlift._export import delivery


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(delivery, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(delivery, "_LONGEST_PAUSE_SECONDS", 0.004)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")


def work(count=3):
    for _ in range(count):
        with netlift.session("s"), netlift.tool("look"):
            pass


def logged(caplog):
    return [record.getMessage() for record in caplog.records]


@contextmanager
def over_http(*script, port=0):
    """Each answer is (status, headers, body), or None to hang up. After the last, spans are taken."""
    answers, requests = iter(script), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["content-length"])))
            if (answer := next(answers, (200, {}, b""))) is not None:
                self.send_response(answer[0])
                for name, value in {**answer[1], "content-length": len(answer[2])}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer[2])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        netlift.init(agent="a", endpoint=f"http://127.0.0.1:{server.server_port}")
        try:
            yield requests
        finally:
            server.shutdown()


@contextmanager
def over_grpc(*script, port=0):
    """Each answer is a response, or (code, seconds to wait or None)."""
    answers, requests = iter(script), []

    class Service(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            requests.append(request.SerializeToString())
            if isinstance(answer := next(answers, ExportTraceServiceResponse()), tuple):
                if answer[1] is not None:
                    (detail := Any()).Pack(RetryInfo(retry_delay={"seconds": answer[1]}))
                    status = Status(code=grpc.StatusCode[answer[0]].value[0], message="no", details=[detail])
                    context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
                context.abort(grpc.StatusCode[answer[0]], "no")
            return answer

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    try:
        with pytest.MonkeyPatch.context() as patched:
            patched.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
            netlift.init(agent="a", endpoint=f"http://127.0.0.1:{port}")
            yield requests
    finally:
        server.stop(0).wait()


def http(code, body=b"", **headers):
    return over_http, (code, {name.replace("_", "-"): value for name, value in headers.items()}, body)


def rpc(code, seconds=None):
    return over_grpc, (code, seconds)


PASSING = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
FINAL = ("UNKNOWN", "INVALID_ARGUMENT", "UNAUTHENTICATED", "UNIMPLEMENTED", "INTERNAL", "RESOURCE_EXHAUSTED")


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        *((http(code), f"HTTP {code}") for code in (429, 502, 503, 504)),
        (http(503, retry_after="soon"), "HTTP 503"),
        ((over_http, None), "RemoteDisconnected"),
        *((rpc(code), code) for code in PASSING),
        (rpc("RESOURCE_EXHAUSTED", 0), "RESOURCE_EXHAUSTED"),
    ],
)
def test_spans_wait_out_a_passing_failure_whose_cause_is_logged_once(case, cause, caplog):
    backend, answer = case
    with backend(*[answer] * 12) as requests:
        work()
        assert netlift.flush(30)
    assert netlift.stats() == (3, 0, 0)
    assert (len(requests), len(set(requests))) == (13, 1)
    (line,) = logged(caplog)
    assert cause in line


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        *((http(code), f"HTTP {code}") for code in (400, 404, 408, 413, 500, 501)),
        *((http(code, location="/login?token=1"), "not followed (/login)") for code in (301, 302, 307, 308)),
        (http(401, Status(message="wrong token").SerializeToString()), "HTTP 401 (wrong token)"),
        (http(403, b"no\nentry", content_type="text/plain"), "HTTP 403 (no entry)"),
        (http(200, b"<!doctype html>Log in", content_type="text/html"), "web page"),
        *((rpc(code), code) for code in FINAL),
    ],
)
def test_refused_spans_are_dropped_at_once_and_the_cause_is_logged_once(case, cause, caplog):
    backend, answer = case
    with backend(answer, answer) as requests:
        for delivered in (False, False, True):
            work()
            assert netlift.flush(30) is delivered
    assert (len(requests), netlift.stats()) == (3, (3, 0, 6))
    (line,) = logged(caplog)
    assert cause in line


@pytest.mark.parametrize(("rejected", "lost"), [(0, 0), (2, 2), (99, 3)])
@pytest.mark.parametrize("form", ["protobuf", "json", "grpc"])
def test_a_partial_success_counts_each_span_as_it_went(form, rejected, lost, caplog):
    reply = ExportTraceServiceResponse(partial_success={"rejected_spans": rejected, "error_message": "quota"})
    text = f'{{"partialSuccess": {{"rejectedSpans": "{rejected}", "errorMessage": "quota"}}}}'
    backend, answer = {
        "protobuf": http(200, reply.SerializeToString()),
        "json": http(200, text.encode(), content_type="application/json"),
        "grpc": (over_grpc, reply),
    }[form]
    with backend(answer) as requests:
        work()
        assert netlift.flush(30) is (not lost)
    assert (len(requests), netlift.stats()) == (1, (3 - lost, 0, lost))
    assert "(quota)" in caplog.text


@pytest.mark.parametrize(
    "case", [http(200, b"OK"), http(202, b"[]", content_type="application/json"), http(204)]
)
def test_a_success_in_a_backends_own_words_is_a_success(case):
    with case[0](case[1]):
        work()
        assert netlift.flush(30)


@pytest.mark.parametrize(
    "case",
    [
        http(429, retry_after="600"),
        http(503, retry_after=formatdate(time.time() + 86_400, usegmt=True)),
        rpc("UNAVAILABLE", 600),
    ],
    ids=["seconds", "date", "RetryInfo"],
)
def test_not_even_a_flush_cuts_the_wait_that_a_backend_asks_for(case):
    with case[0](case[1]) as requests:
        work()
        while not requests:
            assert not netlift.flush(0.02)
        assert not netlift.flush(0.2)
        assert (len(requests), netlift.stats()) == (1, (0, 3, 0))


def test_spans_go_once_that_wait_is_over():
    with over_http((429, {"retry-after": "1"}, b"")):
        work()
        assert netlift.flush(30)


def test_pauses_double_up_to_a_limit_and_are_jittered(monkeypatch):
    pauses, shares = [], []
    pause, draw = delivery.Delivery._pause, delivery._jitter.uniform
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    monkeypatch.setattr(delivery.Delivery, "_pause", lambda *given: pauses.append(given[1]) or pause(*given))
    monkeypatch.setattr(delivery._jitter, "uniform", lambda *ends: shares.append(draw(*ends)) or shares[-1])
    with over_http(*[(503, {}, b"")] * 5):
        work(1)
        while netlift.stats().queued:
            time.sleep(0.01)
    assert pauses == [0.001, 0.002, 0.004, 0.004, 0.004]
    assert len(set(shares)) == 5


@pytest.mark.parametrize(("backend", "protocol"), [(over_http, "http/protobuf"), (over_grpc, "grpc")])
def test_an_outage_costs_only_what_finds_no_room(backend, protocol, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "20")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        port = refusing.getsockname()[1]
        netlift.init(agent="a", endpoint=f"http://127.0.0.1:{port}")
        work(5)
        while "Connection refused" not in caplog.text:
            assert not netlift.flush(0.05)
        assert netlift.stats() == (0, 5, 0)
        work(30)
        assert netlift.stats() == (0, 25, 10)
    with backend(port=port):
        assert not netlift.flush(30)
    assert netlift.stats() == (25, 0, 10)
    assert len(logged(caplog)) == 2
    assert "queue is full" in caplog.text


def test_an_endpoint_that_is_no_url_is_named_as_the_cause(caplog):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        netlift.init(agent="a", endpoint=f"127.0.0.1:{own.getsockname()[1]}")
        work()
        assert not netlift.flush(30)
    assert "no URL that starts with http://" in caplog.text
