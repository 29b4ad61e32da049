import gzip
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from netlift_estimator._cli import import_ as command
from netlift_estimator._cli import importing, progress
from netlift_estimator._importer.send import Sender
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._otlp.protobuf import spans_from_protobuf
from tests.support.claude_log import short_session
from tests.support.imported import imported_spans
from tests.support.ports import free_port

PROTOBUF = "application/x-protobuf"


def answer(status=200, body=b"", content_type=PROTOBUF):
    return status, body, content_type


class Handler(BaseHTTPRequestHandler):
    """Gives the server's scripted answers, then accepts everything."""

    def do_POST(self):
        spans = spans_from_protobuf(gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
        status, body, content_type = self.server.script.pop(0) if self.server.script else answer()
        self.server.requests.append((self.path, self.headers))
        if status == 200:
            self.server.spans += spans
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.spans = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def log(tmp_path):
    return short_session(start=datetime.now(UTC)).write(tmp_path / "log.jsonl")


@pytest.fixture
def spans(log):
    return list(imported_spans([log], Notes(), content=False, pseudonyms=True))


def test_importing_twice_sends_the_same_spans_without_text(receiver, log, spans, capsys):
    for _ in range(2):
        command.import_([str(log)], receiver.url)
        assert capsys.readouterr() == (f"Sent 3 span(s) of 1 session(s) to {receiver.url}/v1/traces.\n", "")
    assert receiver.spans == spans + spans
    assert "parser" not in repr(receiver.spans)


def test_text_is_sent_on_request(receiver, log):
    command.import_([str(log)], receiver.url, capture_content=True)
    assert "Fix the parser" in repr(receiver.spans)


def test_the_standard_variables_give_endpoint_and_headers(receiver, log, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"{receiver.url}/otlp/")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20YQ==, team=a")
    command.import_([str(log)])
    ((path, headers),) = receiver.requests
    assert (path, headers["Authorization"], headers["team"]) == ("/otlp/v1/traces", "Basic YQ==", "a")


def test_old_sessions_get_a_warning_with_a_window_that_covers_them(receiver, log, capsys):
    short_session("old", start=datetime.now(UTC) - timedelta(days=40)).write(log.with_name("old.jsonl"))
    command.import_([str(log.parent)], receiver.url)
    warning = capsys.readouterr().err
    assert "1 session(s) started more than 28 days ago" in warning
    assert "--window 42d" in warning


def test_undated_transcripts_are_not_called_old(receiver, tmp_path, capsys):
    path = tmp_path / "chats.jsonl"
    path.write_text(
        '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}\n'
    )
    command.import_([str(path)], receiver.url)
    assert receiver.spans
    assert "--window" not in capsys.readouterr().err


@pytest.mark.parametrize("statuses", [(429, 502, 503, 504), (413, 200, 413)])
def test_a_busy_or_strict_receiver_gets_every_span_once(receiver, spans, statuses):
    receiver.script = [answer(status) for status in statuses]
    sender = Sender(receiver.url, backoff=0)
    sender.send(spans)
    assert (receiver.spans, sender.delivered) == (spans, 3)


@pytest.mark.parametrize(
    ("given", "attempts", "expected"),
    [
        (answer(503), 5, "HTTP 503"),
        (answer(400), 1, "HTTP 400"),
        (answer(401), 1, "OTEL_EXPORTER_OTLP_HEADERS"),
        (answer(200, b"<html>Log in</html>", "text/html"), 1, "not in OTLP"),
    ],
)
def test_a_refusal_is_never_taken_for_delivery(receiver, spans, given, attempts, expected):
    receiver.script = [given] * 10
    with pytest.raises(InputError, match=f"{expected}.* 0 delivered"):
        Sender(receiver.url, backoff=0).send(spans)
    assert len(receiver.requests) == attempts


def test_rejected_spans_fail_the_import_with_the_true_count(receiver, log, monkeypatch, capsys):
    monkeypatch.setattr(importing, "_BATCH", 2)
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
    receiver.script = [answer(), answer(body=partial.SerializeToString())]
    with pytest.raises(InputError, match=r"rejected 1 span\(s\) \(too old\).* 2 delivered"):
        command.import_([str(log)], receiver.url)
    assert capsys.readouterr().out == ""


def test_a_closed_port_is_named_without_its_credentials(spans):
    port = free_port()
    with pytest.raises(InputError, match=f"{port}/v1/traces: no answer .Connection refused") as caught:
        Sender(f"http://ada:hunter2@127.0.0.1:{port}?key=hunter2", backoff=0).send(spans)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("endpoint", ["", "127.0.0.1:1", "grpc://127.0.0.1:1", "http://127.0.0.1:port"])
def test_an_endpoint_must_be_an_http_url(endpoint):
    with pytest.raises(InputError, match="--endpoint: not an http"):
        Sender(endpoint)


def test_a_malformed_header_is_refused_without_being_shown(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "a=b,Bearer hunter2")
    with pytest.raises(InputError, match="entry 2") as caught:
        Sender(receiver.url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("terminal", "shown"), [("1", "50%"), ("0", "50% read, 3 spans sent")])
def test_progress_is_the_share_of_bytes_read(receiver, log, monkeypatch, capsys, terminal, shown):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0.01)
    notes, sender, printed = Notes(), Sender(receiver.url), ""
    sender.send(list(imported_spans([log], notes, content=False, pseudonyms=True)))
    assert notes.bytes_read == notes.bytes_found == log.stat().st_size
    notes.bytes_found *= 2
    with progress.showing_progress(notes, sender):
        deadline = time.monotonic() + 10
        while shown not in printed and time.monotonic() < deadline:
            time.sleep(0.02)
            printed += capsys.readouterr().err
    assert shown in printed
