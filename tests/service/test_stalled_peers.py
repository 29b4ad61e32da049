"""Peers that hold a connection. The time limits are shortened, and no test asserts a duration."""

import asyncio
import resource
import socket
import ssl
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from urllib.parse import urlsplit

import grpc
import httpx
import pytest
import trustme
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from netlift_estimator._service import Service, Settings, http_peers, http_server, otlp_grpc
from tests.service.traffic import FREE_PORTS, encoded, get, post, turn
from tests.support import service as served
from tests.support.prometheus import eventually

PATIENCE = 1.0
LARGE = 32 << 20
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
HTTP2 = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0" + b"\0\0\0\4\1\0\0\0\0"
HALF_A_HANDSHAKE = b"\x16\x03\x01\x02\x00\x01"


def head(method, path, length=0):
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def is_cut_off(peer, drip=b""):
    """False if the connection is still open after half a minute."""
    peer.settimeout(0.05)
    for _ in range(600):
        try:
            if drip:
                peer.sendall(drip)
            if not peer.recv(1 << 16):
                return True
        except TimeoutError:
            pass
        except OSError:
            return True
    return False


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(params=[False, True], ids=["plain", "TLS"])
def secure(request):
    return request.param


def connect(port, authority=None, protocol="http/1.1"):
    peer = socket.create_connection(("127.0.0.1", port), 30)
    if authority is None:
        return peer
    context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    context.set_alpn_protocols([protocol])
    return context.wrap_socket(peer, server_hostname="127.0.0.1")


class TestHttp:
    @pytest.fixture
    def port(self, monkeypatch, authority, secure, caplog):
        async def large(_):
            return Response(bytes(LARGE))

        async def count(request):
            return Response(str(len(await request.body())))

        async def slow(_):
            async def pieces():
                for piece in (b"do", b"ne"):
                    await asyncio.sleep(PATIENCE * 1.3)
                    yield piece

            return StreamingResponse(pieces())

        monkeypatch.setattr(http_peers, "_PATIENCE_SECONDS", PATIENCE)
        monkeypatch.setattr(http_server, "_MOST_CONNECTIONS", 10)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        routes = [Route("/large", large), Route("/slow", slow), Route("/count", count, methods=["POST"])]
        with socket.create_server(("127.0.0.1", 0), backlog=200) as listener:
            self.server = http_server.HttpServer(
                Starlette(routes=routes), listener, 8, tls if secure else None
            )
            self.trust = authority if secure else None
            yield listener.getsockname()[1]
            self.server.stop()
        assert len(caplog.get_records("call")) <= 2
        assert "Traceback" not in caplog.text

    @pytest.fixture
    def client(self, port, secure):
        url = f"http{'s' * secure}://127.0.0.1:{port}"
        with httpx.Client(base_url=url, verify=False, trust_env=False, timeout=60) as client:
            yield client

    @pytest.mark.parametrize(
        ("sent", "drip"),
        [
            pytest.param(b"", b"", id="nothing"),
            pytest.param(b"GET / HTTP/1.1\r\nX: ", b"a", id="a trickled header"),
            pytest.param(head("POST", "/count", 99_999), b"a", id="a trickled body"),
            pytest.param(head("POST", "/absent", 99_999), b"a", id="a trickled body that was refused"),
            pytest.param(head("GET", "/absent") + b"GET /", b"a", id="half of a second request"),
            pytest.param(head("GET", "/absent"), b"", id="idle after a request"),
        ],
    )
    def test_a_peer_that_stalls_is_cut_off(self, port, sent, drip):
        with connect(port, self.trust) as peer:
            peer.sendall(sent)
            assert is_cut_off(peer, drip)

    @pytest.mark.parametrize("secure", [True])
    def test_half_a_handshake_is_cut_off(self, port):
        with connect(port) as peer:
            peer.sendall(HALF_A_HANDSHAKE)
            assert is_cut_off(peer)

    def test_a_peer_that_never_reads_is_cut_off(self, port):
        with connect(port, self.trust) as peer:
            peer.sendall(head("GET", "/large") * 2)
            received = len(peer.recv(1))
            eventually(lambda: not self.server._peers._open, "the connection to be closed")
            with suppress(OSError):
                while piece := peer.recv(1 << 20):
                    received += len(piece)
        assert received < LARGE

    def test_work_uploads_and_downloads_may_take_longer_than_the_patience(self, client):
        def upload():
            for _ in range(15):
                time.sleep(PATIENCE / 10)
                yield bytes(1 << 16)

        assert client.get("/slow").text == "done"
        assert client.post("/count", content=upload()).text == str(15 << 16)
        received = 0
        with client.stream("GET", "/large") as response:
            for piece in response.iter_bytes(LARGE // 20):
                time.sleep(PATIENCE / 10)
                received += len(piece)
        assert received == LARGE

    def test_on_a_full_port_idle_peers_give_way_and_a_download_goes_on(self, port, client):
        self.server._peers.patience = 3600
        with ExitStack() as stack, client.stream("GET", "/large") as download:
            idle = [stack.enter_context(connect(port)) for _ in range(30)]
            assert client.post("/count", content=b"abc").text == "3"
            assert all(map(is_cut_off, idle[:20]))
            assert len(download.read()) == LARGE

    def test_what_is_not_http_is_logged_sparingly(self, port, caplog):
        for _ in range(20):
            with connect(port, self.trust) as peer:
                peer.sendall(b"\0 nonsense\r\n\r\n")
                assert is_cut_off(peer)
        assert caplog.text.count("Invalid HTTP") <= 1


class TestGrpc:
    @pytest.fixture
    def service(self, tmp_path, monkeypatch, authority, secure):
        for option in (
            "server_handshake_timeout_ms",
            "max_connection_idle_ms",
            "keepalive_time_ms",
            "http2.ping_timeout_ms",
        ):
            monkeypatch.setitem(otlp_grpc._TIME_LIMITS_MS, f"grpc.{option}", 2000)
        monkeypatch.setattr(otlp_grpc, "_THREADS", 4)
        tls = {}
        if secure:
            authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
            tls = {"tls_cert": tmp_path / "pem", "tls_key": tmp_path / "pem"}
        self.trust = authority if secure else None
        with Service(
            Settings(data=tmp_path / "data", interval=timedelta(hours=1), **tls, **FREE_PORTS)
        ) as up:
            yield up

    @contextmanager
    def channel(self, service):
        target = urlsplit(service.otlp_grpc_url).netloc
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if self.trust:
            trust = grpc.ssl_channel_credentials(self.trust.cert_pem.bytes())
            opened = grpc.secure_channel(target, trust, options)
        else:
            opened = grpc.insecure_channel(target, options)
        with opened as channel:
            yield channel

    def test_peers_that_stall_are_cut_off_and_an_idle_sender_comes_back(self, service):
        port = urlsplit(service.otlp_grpc_url).port
        with ExitStack() as stack, self.channel(service) as channel:
            channel.unary_unary(EXPORT)(encoded(turn("before")), timeout=30)
            half_a_header = HTTP2 + b"\0\1\0\1\4\0\0\0\1"
            stalls = [
                (None, b""),
                (None, HALF_A_HANDSHAKE),
                *((self.trust, sent) for sent in (b"", HTTP2, half_a_header)),
            ]
            peers = [stack.enter_context(connect(port, trust, "h2")) for trust, _ in stalls]
            for peer, (_, sent) in zip(peers, stalls, strict=True):
                peer.sendall(sent)
            assert [is_cut_off(peer) for peer in peers] == [True] * 5
            channel.unary_unary(EXPORT)(encoded(turn("after")), timeout=30)
        assert len(get(service, "/api/v1/sessions?fresh=true").text.splitlines()) == 2

    def test_streams_that_never_end_leave_threads_for_others_and_are_cancelled(self, service, monkeypatch):
        ended = threading.Event()
        with ExitStack() as stack:
            stack.callback(ended.set)
            *stalling, healthy = (stack.enter_context(self.channel(service)) for _ in range(4))
            calls = [each.stream_unary(EXPORT).future(iter(ended.wait, True)) for each in stalling * 3]
            eventually(lambda: sum(call.done() for call in calls) == 7, "all but two to be cancelled")
            healthy.unary_unary(EXPORT)(encoded(turn("healthy")), timeout=30)
            monkeypatch.setattr(otlp_grpc, "_UPLOAD_SECONDS", 0)
            eventually(lambda: all(call.done() for call in calls), "the rest to be cancelled")
            assert {call.code() for call in calls} == {grpc.StatusCode.CANCELLED}


def test_more_idle_peers_than_open_files_stop_neither_ingest_nor_runs(tmp_path):
    files = 256
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 3 * files + 100:
        pytest.skip("the test itself needs more open files")
    limited = "sh", "-c", f'ulimit -n {files}; exec "$@"', "sh"
    with served.serving(tmp_path / "data", under=limited) as service, ExitStack() as stack:
        for url in (service.otlp_grpc_url, service.otlp_http_url, service.url):
            for _ in range(files):
                stack.enter_context(connect(urlsplit(url).port))
        assert post(service, encoded(turn("amid idle peers"))).status_code == 200
        assert "amid idle peers" in get(service, "/api/v1/sessions?fresh=true").text
        assert "open files" not in service.output()
        assert len(service.output()) < 2000


def test_failed_handshakes_stay_out_of_the_log(tmp_path, monkeypatch, authority):
    def wait_until_ready(service):
        eventually(lambda: "OTLP/HTTP" in service.output(), "the service", 120)

    monkeypatch.delenv("GRPC_VERBOSITY")
    monkeypatch.setattr(served, "_wait_until_ready", wait_until_ready)
    pem = tmp_path / "pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with served.serving(tmp_path / "data", "--tls-cert", pem, "--tls-key", pem) as service:
        before = service.output()
        for url in (service.url, service.otlp_http_url, service.otlp_grpc_url):
            with connect(urlsplit(url).port) as peer:
                peer.sendall(head("GET", "/"))
                assert is_cut_off(peer)
        assert service.output() == before
