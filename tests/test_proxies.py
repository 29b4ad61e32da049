"""The proxy variables. Only the test's own proxy knows the name `far.invalid`."""

import os
import ssl
from base64 import b64encode
from datetime import timedelta

import pytest
import trustme

from netlift_estimator._backends.urls import open_backend
from netlift_estimator._http import Client, Policy, RequestError
from netlift_estimator._http.proxies import proxy_for
from netlift_estimator._importer.send import Sender
from netlift_estimator._model.errors import InputError
from tests.support import clickhouse
from tests.support.collector import http_collector
from tests.support.jaeger import fake_jaeger
from tests.support.ports import free_port
from tests.support.proxy import proxying
from tests.support.trace_store import hours_ago, read, turn

ONCE = Policy(read=30)


@pytest.fixture(autouse=True)
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with proxying() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        yield proxy


def far(url):
    return url.replace("127.0.0.1", "far.invalid")


def read_day(url):
    return read(open_backend(url, timedelta(0)), hours_ago(24))


@pytest.mark.parametrize(
    ("url", "exceptions", "direct"),
    [
        ("http://far.invalid", "", False),
        ("http://localhost.invalid", "", False),
        ("http://localhost:1", "", True),
        ("https://app.LOCALHOST.", "", True),
        ("http://127.0.0.2", "", True),
        ("http://[::1]:1", "", True),
        ("http://0.0.0.0:1", "", True),
        ("http://far.invalid", "*", True),
        ("http://a.far.invalid:1", "other, .far.invalid", True),
        ("http://afar.invalid", "far.invalid", False),
        ("https://far.invalid", "far.invalid:443", True),
        ("http://far.invalid", "far.invalid:443", False),
        ("http://192.0.2.7", "other,192.0.2.0/24", True),
        ("http://192.0.2.7", "192.0.2.128/25,2001:db8::/32", False),
        ("http://[2001:db8::1]:1", "2001:db8::1", True),
    ],
)
def test_this_machine_and_the_exceptions_are_reached_directly(proxy, monkeypatch, url, exceptions, direct):
    """Nothing is sent here."""
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert proxy_for(url) == (None if direct else proxy.url)


def test_an_import_goes_through_the_proxy_unless_it_is_to_loopback(proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("http://", "gate:a%2Fb@"))
    with http_collector() as collector:
        Sender(collector.url).send([turn(0, hours_ago(1))])
        assert proxy.heads == []
        Sender(far(collector.url).replace("//", "//me:hush@")).send([turn(1, hours_ago(1))])
    [head] = proxy.heads
    assert head.startswith(f"POST {far(collector.url)}/v1/traces ")
    assert f"proxy-authorization: Basic {b64encode(b'gate:a/b').decode()}" in head
    assert len(collector.spans) == 2


def test_with_https_neither_side_sees_the_others_secret_and_the_certificate_is_checked(proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//gate:key@"))
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("far.invalid").configure_cert(tls)
    with http_collector(tls) as collector, authority.cert_pem.tempfile() as file:
        url, token = f"{far(collector.url)}/v1/traces", {"authorization": "Bearer hush"}
        assert Client(ONCE, token, file).request("POST", url, b"a").status == 200
        with pytest.raises(RequestError) as raised:
            Client(ONCE, token).request("POST", url, b"a")
    assert raised.value.untrusted
    assert "proxy" not in str(raised.value)
    assert proxy.heads[0].startswith("CONNECT far.invalid:")
    assert "proxy-authorization" in proxy.heads[0]
    assert "hush" not in proxy.heads[0]
    [headers] = collector.headers
    assert [name for name in headers if "authorization" in name] == ["authorization"]


def test_backends_follow_the_same_rules(proxy, tmp_path):
    spans = [turn(0, hours_ago(1))]
    with fake_jaeger() as jaeger, clickhouse.serving(tmp_path) as server:
        for store in (jaeger, server):
            store.add(spans)
            proxy.heads.clear()
            assert len(read_day(store.url)) == 1
            assert proxy.heads == []
            assert len(read_day(far(store.url))) == 1


@pytest.mark.parametrize("scheme", ["tempo+http", "tempo+https", "clickhouse"])
def test_a_proxy_that_fails_is_named_without_its_password(proxy, monkeypatch, scheme):
    monkeypatch.setattr("time.sleep", lambda _: None)
    proxy.refusal = 407
    for address, problem in [
        (proxy.url, "407"),
        (f"http://127.0.0.1:{free_port()}", "_PROXY failed: Connection refused"),
        (f"socks5://127.0.0.1:{free_port()}", "_PROXY: not an http or https URL"),
    ]:
        for variable in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(variable, address.replace("//", "//gate:hush@"))
        with pytest.raises(InputError, match=problem) as raised:
            read_day(f"{scheme}://far.invalid:1")
        assert "hush" not in str(raised.value)
