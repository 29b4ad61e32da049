"""Servers that hold the estimator's requests."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import chain, repeat

import pytest

from netlift_estimator._backends import query_api
from netlift_estimator._backends.clickhouse import server as clickhouse
from netlift_estimator._backends.urls import open_backend
from netlift_estimator._http import Client, Policy, RequestError
from netlift_estimator._model.errors import InputError
from tests.support.trace_store import hours_ago, read

OK = b"HTTP/1.1 200 OK\r\n"
STALLS = {
    "silence": (b"", b""),
    "a trickled header": (OK + b"X: ", b"a"),
    "a trickled body": (OK + b"Content-Length: 999999\r\n\r\n", b" "),
    "a body with no stated end": (OK + b"Connection: close\r\n\r\n", b" "),
}
stalls = pytest.mark.parametrize("stall", STALLS.values(), ids=STALLS)
backends = pytest.mark.parametrize("scheme", ["tempo+http", "jaeger+http", "clickhouse"])


@contextmanager
def dripping(first, piece, pieces=None):
    """Gives its address, and an event that the first request sets."""
    asked, ended = threading.Event(), threading.Event()

    def answer(connection):
        with connection, suppress(OSError):
            connection.recv(1 << 16)
            asked.set()
            for data in chain([first], repeat(piece) if pieces is None else [piece] * pieces):
                connection.sendall(data)
                if ended.wait(0.02):
                    return

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}", asked
        finally:
            ended.set()
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


@stalls
def test_a_request_ends_although_bytes_keep_coming(stall):
    with dripping(*stall) as (address, _), pytest.raises(RequestError) as raised:
        Client(Policy(read=0.2)).request("POST", f"http://{address}", b"a")
    assert raised.value.kind == "ReadTimeoutError"


def test_neither_a_long_answer_nor_a_slow_reader_is_a_stall():
    head = OK + b"Content-Length: %d\r\n\r\n" % (80 << 16)
    with dripping(head, bytes(1 << 16), 80) as (address, _):
        assert len(Client(Policy(read=1)).request("GET", f"http://{address}").data) == 80 << 16
        with Client(Policy(read=1)).stream("GET", f"http://{address}") as response:
            time.sleep(1.1)
            assert len(response.read()) == 80 << 16


@backends
def test_a_backend_that_trickles_fails_the_read(scheme, monkeypatch):
    monkeypatch.setattr(query_api, "POLICY", replace(query_api.POLICY, read=0.2))
    monkeypatch.setattr(clickhouse, "_READ_SECONDS", 1)
    with (
        dripping(*STALLS["a trickled body"]) as (address, _),
        pytest.raises(InputError, match="no whole answer"),
    ):
        read(open_backend(f"{scheme}://{address}", timedelta(0)), hours_ago(1))


@backends
@stalls
def test_closing_a_backend_ends_the_read_under_way(scheme, stall):
    with ThreadPoolExecutor(1) as thread, dripping(*stall) as (address, asked):
        backend = open_backend(f"{scheme}://{address}", timedelta(0))
        reading = thread.submit(read, backend, hours_ago(1))
        assert asked.wait(60)
        backend.close()
        with pytest.raises(InputError, match="ClientClosed"):
            reading.result(60)
