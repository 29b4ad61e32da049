"""The outgoing client, against a server on a loopback port of its own."""

import socket
import ssl
import threading
import traceback
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from netlift_estimator._http import Client, Policy, RequestError

ONCE = Policy(read=5)
THRICE = Policy(read=5, retries=2, backoff=0)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append(self)
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for name, value in ({"content-length": "2"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"ok")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a server that gives each (status, headers) in turn, and then 200."""
    with ExitStack() as stack:

        def start(*answers, tls=None):
            server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.answers, server.seen = list(answers), []
            server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.mark.parametrize("policy", [ONCE, THRICE])
def test_a_redirect_is_returned_and_not_followed(serve, policy):
    elsewhere = serve()
    server = serve(*[(307, {"location": elsewhere.url})] * 2)
    with Client(policy, {"x-tenant": "ours"}) as client, client.stream("GET", server.url) as streamed:
        assert (streamed.status, client.request("POST", server.url, b"a").status) == (307, 307)
    assert elsewhere.seen == []


@pytest.mark.parametrize(
    ("policy", "statuses", "last", "attempts"),
    [
        (ONCE, [503], 503, 1),
        (THRICE, [503, 429], 200, 3),
        (THRICE, [503] * 4, 503, 3),
        (THRICE, [400], 400, 1),
    ],
)
def test_a_busy_server_is_asked_as_often_as_the_policy_says(serve, policy, statuses, last, attempts):
    server = serve(*[(status, {}) for status in statuses])
    assert Client(policy).request("POST", server.url, b"a").status == last
    assert len(server.seen) == attempts


@pytest.mark.parametrize(("obey", "expected"), [(True, [30]), (False, [])])
def test_retry_after_is_capped_or_ignored(serve, monkeypatch, obey, expected):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    server = serve((429, {"retry-after": "3600"}))
    Client(Policy(read=5, retries=1, obey_retry_after=obey)).request("GET", server.url)
    assert waits == expected


def test_a_cut_answer_is_retried_when_read_whole_and_an_error_when_streamed(serve):
    cut = (200, {"content-length": "9"})
    assert Client(THRICE).request("GET", serve(cut).url).data == b"ok"
    with pytest.raises(RequestError), Client(THRICE).stream("GET", serve(cut).url) as response:
        response.read()


@pytest.mark.parametrize(
    ("headers", "sent"),
    [({}, "Basic " + b64encode(b"me:a/b").decode()), ({"Authorization": "Bearer t"}, "Bearer t")],
)
def test_a_password_in_the_url_is_sent_unless_a_header_replaces_it(serve, headers, sent):
    server = serve()
    Client(ONCE, headers).request("GET", server.url.replace("//", "//me:a%2Fb@") + "/path")
    [request] = server.seen
    assert request.headers.get_all("authorization") == [sent]
    assert (request.path, request.headers["host"]) == ("/path", server.url.removeprefix("http://"))


def test_an_error_and_its_traceback_hold_no_secret():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/?key=hunter2"
        with pytest.raises(RequestError, match="refused") as raised:
            Client(THRICE).request("GET", url)
    assert raised.value.unreachable
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_private_authority_is_trusted_only_when_named(serve):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    server = serve(tls=tls)
    with pytest.raises(RequestError) as raised:
        Client(ONCE).request("GET", server.url)
    assert raised.value.untrusted
    assert raised.value.tls_failed
    with authority.cert_pem.tempfile() as file:
        for trust in (file, ssl.create_default_context(cafile=file)):
            assert Client(ONCE, trust=trust).request("GET", server.url).data == b"ok"
