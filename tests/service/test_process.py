import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlsplit

from netlift_estimator._store.folder import (
    is_data_folder,
    owner_url,
)
from netlift_estimator._store.manifest import read_manifest
from netlift_estimator._store.stopped import read_folder
from tests.service.traffic import encoded, post, turn
from tests.support.service import serving


def stored_ids(folder):
    return sorted(span.span_id for span in read_folder(folder))


def test_acknowledged_spans_survive_a_kill_and_the_folder_can_be_served_again(tmp_path):
    spans = [turn(f"s{number}") for number in range(24)]
    with serving(tmp_path, "--horizon", "30m", "--window", "7d") as service:
        assert owner_url(tmp_path) == service.url
        with ThreadPoolExecutor(8) as senders:
            codes = set(senders.map(lambda span: post(service, encoded(span)).status_code, spans))
        service.process.kill()
    assert codes == {200}
    assert is_data_folder(tmp_path)
    assert owner_url(tmp_path) is None
    kept = read_manifest(tmp_path).durations
    assert (kept["horizon"], kept["window"]) == (timedelta(minutes=30), timedelta(days=7))

    with serving(tmp_path) as service:
        service.process.send_signal(signal.SIGINT)
        assert service.process.wait(60) == 0
        assert "Traceback" not in service.output()
    assert stored_ids(tmp_path) == sorted(span.span_id for span in spans)


def test_sigterm_finishes_the_request_under_way(tmp_path):
    span = turn("last")
    body = encoded(span)
    with serving(tmp_path) as service:
        address = ("127.0.0.1", urlsplit(service.otlp_http_url).port)
        with socket.create_connection(address, 60) as idle, socket.create_connection(address, 60) as sender:
            sender.sendall(
                b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
                b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
            )
            assert sender.recv(1024).startswith(b"HTTP/1.1 100")
            service.process.terminate()
            # The drain begins by closing the connections that have no request.
            assert idle.recv(1) == b""
            sender.sendall(body)
            assert sender.recv(1024).startswith(b"HTTP/1.1 200")
        assert service.process.wait(60) == 0
        assert service.output().endswith(f"{service.otlp_http_url}\n"), "nothing follows the banner"
    assert stored_ids(tmp_path) == [span.span_id]
