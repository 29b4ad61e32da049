import ssl
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path

import grpc
import httpx
import pytest
import trustme
from google.rpc.status_pb2 import Status

from netlift_estimator._importer.send import Sender
from netlift_estimator._model.errors import InputError
from netlift_estimator._pipeline.remote import fetch_sessions
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._service import Service, Settings
from netlift_estimator._service.access import Access, Permission
from netlift_estimator._service.tls import load_tls
from tests.service.traffic import FREE_PORTS, encoded, get, post, settings_for, turn

READ, WRITE = "reading-0123456789abcdef", "writing-0123456789abcdef"
TOKENS = {"read_token": READ, "write_token": WRITE}
LOOPBACK = ip_address("127.0.0.1")


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pems")
    authority = trustme.CA()
    leaf = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca")
    leaf.cert_chain_pems[0].write_to_path(folder / "cert")
    leaf.private_key_pem.write_to_path(folder / "key")
    return folder


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_an_address_beyond_loopback_needs_both_tokens_or_the_opt_out(host):
    """Nothing is bound here."""

    def access(**settings):
        return Access(Settings(host=host, **settings), ip_address(host))

    with pytest.raises(InputError, match=r"--read-token-file and --write-token-file.*--allow-unauth"):
        access()
    with pytest.raises(InputError, match=r"Add --write-token-file\."):
        access(read_token=READ)
    assert access(read_token=READ, backend="jaeger://host").grants(Permission.READ, f"Bearer {READ}")
    assert not access(**TOKENS).grants(Permission.READ, "")
    assert access(allow_unauthenticated=True).grants(Permission.READ, "")
    assert not access(allow_unauthenticated=True, read_token=READ).grants(Permission.READ, "")


@pytest.mark.parametrize("header", ["", READ, "Bearer", f"Bearer {READ}x", "Bearer é", "Basic é", "Basic a"])
def test_a_malformed_header_grants_nothing(header):
    assert not Access(Settings(**TOKENS), LOOPBACK).grants(Permission.READ, header)


def test_a_wrong_certificate_is_refused_at_the_start(pems):
    with pytest.raises(InputError, match="not a certificate and its key"):
        load_tls(Settings(tls_cert=pems / "ca", tls_key=pems / "key"))
    with pytest.raises(InputError, match="--tls-key: the file cannot be read"):
        load_tls(Settings(tls_cert=pems / "cert", tls_key=pems / "absent"))


def test_without_a_token_only_local_names_are_answered(tmp_path):
    settings = Settings(data=tmp_path, allowed_hosts="Proxy.example", **FREE_PORTS)
    with Service(settings) as service, httpx.Client(trust_env=False) as client:

        def status(host, url=f"{service.url}/metrics"):
            return client.get(url, headers={"host": host}).status_code

        for host in ("localhost:1", "LOCALHOST.", "[::1]:1", "127.0.0.1", "proxy.example:443"):
            assert status(host) == 200
        for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:1", "a:b:c"):
            assert status(host) == 403
        assert status("other.example", f"{service.otlp_http_url}/v1/traces") == 403
        assert status("other.example", f"{service.url}/healthz") == 200


@pytest.mark.parametrize(
    ("asking", "statuses", "fate"),
    [
        ({}, (401, grpc.StatusCode.UNAUTHENTICATED), "are lost"),
        ({"netlift-wrong-token": "retry"}, (503, grpc.StatusCode.UNAVAILABLE), "wait in its queue"),
    ],
)
@pytest.mark.parametrize("order", [1, -1], ids=["HTTP first", "gRPC first"])
def test_refused_exports_are_counted_and_logged_once(
    tmp_path, monkeypatch, caplog, asking, statuses, fate, order
):
    settings = Settings(data=tmp_path, **TOKENS, **FREE_PORTS)
    access = Access(settings, LOOPBACK)
    monkeypatch.setattr("netlift_estimator._service.lifecycle.Access", lambda *_: access)
    headers = asking | {"authorization": f"Bearer {READ}"}

    def by_http():
        return httpx.post(
            f"{service.otlp_http_url}/v1/traces", json={}, headers=headers, trust_env=False
        ).status_code

    def by_grpc():
        target = service.otlp_grpc_url.removeprefix("http://")
        with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
            export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            return export.future(b"", metadata=list(headers.items()), timeout=30).code()

    with Service(settings) as service:
        for _ in range(3):
            assert tuple(send() for send in (by_http, by_grpc)[::order]) == statuses[::order]
        for url in (service.url, service.otlp_http_url):
            assert httpx.get(url, headers=asking, trust_env=False).status_code == 401
        headers["authorization"] = f"Bearer {WRITE}"
        assert (by_http(), by_grpc()) == (200, grpc.StatusCode.OK)
    assert access.exports_refused == 6
    [warning] = [message for message in caplog.messages if "token" in message]
    assert warning.startswith("An export from 127.0.0.1 was refused")
    assert fate in warning
    assert READ not in caplog.text


class TestWithTokensAndTls:
    @pytest.fixture(scope="class")
    @staticmethod
    def service(tmp_path_factory, pems):
        tls = {"tls_cert": pems / "cert", "tls_key": pems / "key"}
        data = tmp_path_factory.mktemp("data")
        with Service(Settings(data=data, interval=timedelta(hours=1), **tls, **TOKENS, **FREE_PORTS)) as up:
            up.refresh()
            yield up

    @pytest.fixture
    def client(self, pems):
        with httpx.Client(verify=ssl.create_default_context(cafile=pems / "ca"), trust_env=False) as client:
            yield client

    @pytest.mark.parametrize("path", ["/", "/metrics", "/api/v1/estimates", "/api/v1/sessions"])
    def test_pages_take_the_read_token_alone(self, service, client, path):
        url = service.url + path
        refused = client.get(url)
        assert refused.status_code == 401
        assert refused.headers["www-authenticate"].startswith("Basic ")
        assert client.get(url, headers={"authorization": f"Bearer {WRITE}"}).status_code == 401
        assert client.get(url, headers={"authorization": f"bearer {READ}"}).status_code == 200
        assert client.get(url, auth=("anyone", READ)).status_code == 200

    def test_probes_stay_open(self, service, client):
        assert [client.get(service.url + path).status_code for path in ("/healthz", "/readyz")] == [200, 200]

    def test_a_refused_sender_is_told_in_otlp(self, service, client):
        url = f"{service.otlp_http_url}/v1/traces"
        assert "write token" in Status.FromString(client.post(url, content=b"").content).message
        assert client.post(url, json={}).json()["code"] == 16

    def test_grpc_takes_the_write_token_alone(self, service, client, pems):
        trust = grpc.ssl_channel_credentials((pems / "ca").read_bytes())
        target = service.otlp_grpc_url.removeprefix("https://")
        with grpc.secure_channel(target, trust, [("grpc.enable_http_proxy", 0)]) as channel:
            export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            for metadata in ([], [("authorization", f"Bearer {READ}")]):
                with pytest.raises(grpc.RpcError) as raised:
                    export(encoded(turn("refused")), metadata=metadata, timeout=30)
                assert raised.value.code() == grpc.StatusCode.UNAUTHENTICATED
            export(encoded(turn("by-grpc")), metadata=[("authorization", f"Bearer {WRITE}")], timeout=30)
        stored = client.get(f"{service.url}/api/v1/sessions?fresh=true", auth=("", READ)).text
        assert '"by-grpc"' in stored
        assert '"refused"' not in stored

    def test_each_refusal_of_a_command_says_what_to_set(self, service, pems, monkeypatch, caplog):
        def send():
            Sender(service.otlp_http_url, retries=0).send([turn("imported")])

        def read():
            return {
                each["id"] for each in fetch_sessions(Sources.named([str(service.settings.data)]).service)
            }

        for command, variable, value in [
            (send, "OTEL_EXPORTER_OTLP_CERTIFICATE", pems / "ca"),
            (send, "OTEL_EXPORTER_OTLP_HEADERS", f"authorization=Bearer%20{WRITE}"),
            (read, "SSL_CERT_FILE", pems / "ca"),
            (read, "NETLIFT_TOKEN", WRITE),
            (read, "NETLIFT_TOKEN", READ),
        ]:
            with pytest.raises(InputError, match=variable):
                command()
            monkeypatch.setenv(variable, str(value))
        send()
        assert "imported" in read()
        files = [path for path in service.settings.data.iterdir() if path.is_file()]
        assert b"0123456789abcdef" not in caplog.text.encode() + b"".join(map(Path.read_bytes, files))


def test_a_refused_export_is_counted_and_named_in_the_report(tmp_path):
    with Service(settings_for(tmp_path, write_token="write" * 6)) as service:
        assert post(service, encoded(turn("s"))).status_code == 401
        assert "netlift_exports_refused_total 1" in get(service, "/metrics").text
        warnings = get(service, "/api/v1/estimates?fresh=true").json()["warnings"]
    assert warnings[0].startswith("1 export(s) were refused")
