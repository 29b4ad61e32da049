"""Real export, mostly from processes of their own."""

import os
import random
import ssl
import time

import grpc
import pytest
import trustme
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import netlift
from netlift._export.exporters import sender_factory
from tests.support.collector import grpc_collector, http_collector, run_agent

ONE_CALL = """
import netlift
netlift.init()
with netlift.session("s"), netlift.tool("look"):
    pass
"""


@netlift.tool
def look(text=""):
    return text


@pytest.fixture
def collector():
    with http_collector() as collector:
        netlift.init(agent="a", endpoint=collector.url)
        yield collector


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_standard_variables_give_protocol_headers_and_tls_and_exit_flushes(protocol, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issued.configure_cert(tls)
    pair = issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes()
    with (
        grpc_collector(grpc.ssl_server_credentials([pair]))
        if protocol == "grpc"
        else http_collector(tls) as got
    ):
        run_agent(
            ONE_CALL,
            got,
            OTEL_EXPORTER_OTLP_PROTOCOL=protocol,
            OTEL_EXPORTER_OTLP_HEADERS="x-team=blue",
            OTEL_EXPORTER_OTLP_CERTIFICATE=str(tmp_path / "ca.pem"),
            OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
            REQUESTS_CA_BUNDLE=str(tmp_path / "another.pem"),
        )
    assert [(span.service, span.name) for span in got.spans] == [("agent", "execute_tool look")]
    assert got.headers[0]["x-team"] == "blue"


def test_the_exporter_variable_is_honoured():
    with http_collector() as got:
        assert "execute_tool look" in run_agent(ONE_CALL, got, OTEL_TRACES_EXPORTER="console").stdout
        run_agent(ONE_CALL, got, OTEL_TRACES_EXPORTER="none")
    assert got.spans == []


def test_import_loads_nothing_heavy():
    heavy = {"numpy", "grpc", "google.protobuf", "netlift_estimator"}
    code = f"import sys, netlift; print({heavy} & set(sys.modules))"
    with http_collector() as got:
        assert run_agent(code, got).stdout.strip() == "set()"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("receiver", "protocol"), [(http_collector, "http/protobuf"), (grpc_collector, "grpc")]
)
def test_a_forked_child_exports_and_nothing_is_sent_twice(receiver, protocol):
    code = """
    import multiprocessing, os, sys, netlift
    netlift.init()
    def call(name):
        with netlift.session("s"), netlift.tool(name):
            pass
    call("sent")
    assert netlift.flush(30)
    call("queued")
    if not (child := os.fork()):
        call("forked")
        sys.exit(not netlift.flush(30))
    assert os.waitpid(child, 0)[1] == 0
    worker = multiprocessing.get_context("fork").Process(target=call, args=["worker"])
    worker.start()
    worker.join()
    call("after")
    """
    with receiver() as got:
        run_agent(code, got, OTEL_EXPORTER_OTLP_PROTOCOL=protocol, OTEL_BSP_SCHEDULE_DELAY="60000")
    assert sorted(span.name.split()[1] for span in got.spans) == [
        "after",
        "forked",
        "queued",
        "sent",
        "worker",
    ]
    assert len({span.span_id for span in got.spans}) == 5


def test_setting_up_twice_doubles_nothing_and_loses_nothing(collector):
    with netlift.tool("running"):
        netlift.init(agent="a", endpoint=collector.url)
        look()
        netlift.init(agent="b", endpoint=collector.url)
        look()
    assert netlift.flush(30)
    assert sorted(span.service for span in collector.spans) == ["a", "a", "b"]


def test_text_that_is_wide_in_memory_fills_the_queue_sooner_and_only_until_it_is_sent():
    text = "🎉" + " word" * 19_000  # 380 kB in memory, as the argument and again as the result.
    with http_collector() as collector:
        collector.answering.clear()
        netlift.init(agent="a", endpoint=collector.url, capture_content=True, max_value_bytes=100_000)
        for _ in range(60):
            look(text)
        _, queued, dropped = netlift.stats()
        collector.answering.set()
        netlift.flush(30)
        assert 30e6 < queued * 760_000 < 40e6

        look(text)
        look(text)
        assert netlift.flush(30)
        assert netlift.stats() == (queued + 2, 0, dropped)


def test_a_hanging_collector_bounds_the_queue_and_flush_says_false(monkeypatch):
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "100")
    with http_collector() as collector:
        collector.answering.clear()
        netlift.init(agent="a", endpoint=collector.url)
        for _ in range(1000):
            look()
        assert not netlift.flush(0.05)
        sent, queued, dropped = netlift.stats()
        assert (sent, queued + dropped) == (0, 1000)
        assert queued <= 150

        collector.answering.set()
        assert not netlift.flush(30)
        look()
        assert netlift.flush(30)
        assert netlift.stats() == (len(collector.spans), 0, dropped)


def test_exit_does_not_wait_for_a_hanging_collector():
    with http_collector() as collector:
        collector.answering.clear()
        result = run_agent(ONE_CALL, collector, OTEL_EXPORTER_OTLP_TIMEOUT="3600")
    assert "1 span(s) never reached the backend" in result.stderr


def test_stats_outlast_shutdown_and_count_what_it_left_behind(collector):
    look()
    assert netlift.flush(30)
    collector.status = 503
    look()
    assert not netlift.shutdown(0)
    assert netlift.stats() == (1, 0, 1)


def test_the_sdks_limits_on_attributes_cut_nothing(monkeypatch):
    for name in ("ATTRIBUTE_VALUE_LENGTH", "SPAN_ATTRIBUTE_VALUE_LENGTH", "ATTRIBUTE_COUNT"):
        monkeypatch.setenv(f"OTEL_{name}_LIMIT", "8")
    monkeypatch.setenv("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "8")
    with http_collector() as collector:
        netlift.init(agent="a", endpoint=collector.url)
        with netlift.session("a long session id"), netlift.turn("Hello"):
            for number in range(50):
                netlift.assign(f"part{number}", ["model-2026-01-01"])
        assert netlift.flush(30)
    (turn,) = collector.spans
    assert turn.text("session.id") == "a long session id"
    assert {turn.array(f"netlift.arms.part{number}")[0] for number in range(50)} == {"model-2026-01-01"}


@pytest.mark.parametrize(
    ("address", "sender", "target"),
    [
        ("collector:4317", "GrpcSender", "collector:4317"),
        ("[::1]:4317", "GrpcSender", "[::1]:4317"),
        ("https://collector:4317/", "GrpcSender", "https://collector:4317/"),
        ("http://collector:43170", "HttpSender", "http://collector:43170/v1/traces"),
        ("https://collector/otlp/", "HttpSender", "https://collector/otlp/v1/traces"),
    ],
)
def test_the_port_chooses_the_protocol(monkeypatch, address, sender, target):
    """Nothing connects here."""
    given = sender_factory(address)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", address)
    for factory in (given, sender_factory(None)):
        assert (factory.func.__name__, factory.args) == (sender, (target,))


def test_grpc_takes_an_address_without_a_scheme():
    with grpc_collector() as got:
        got.url = got.url.removeprefix("http://")
        run_agent(ONE_CALL, got, OTEL_EXPORTER_OTLP_PROTOCOL="grpc", OTEL_EXPORTER_OTLP_INSECURE="true")
    assert len(got.spans) == 1


def test_the_variable_for_traces_gives_the_whole_url():
    with http_collector() as got:
        whole, got.url = f"{got.url}/v1/traces", f"{got.url}/elsewhere"
        run_agent(ONE_CALL, got, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=whole)
    assert len(got.spans) == 1


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_client_certificate_is_presented(protocol, tmp_path):
    authority = trustme.CA()
    server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("agent.test")
    files = {
        "CERTIFICATE": authority.cert_pem,
        "CLIENT_KEY": client.private_key_pem,
        "CLIENT_CERTIFICATE": client.cert_chain_pems[0],
    }
    for name, content in files.items():
        content.write_to_path(tmp_path / name)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.verify_mode = ssl.CERT_REQUIRED
    server.configure_cert(tls)
    authority.configure_trust(tls)
    pair = server.private_key_pem.bytes(), server.cert_chain_pems[0].bytes()
    demanding = grpc.ssl_server_credentials([pair], authority.cert_pem.bytes(), require_client_auth=True)
    variables = {f"OTEL_EXPORTER_OTLP_{name}": str(tmp_path / name) for name in files}
    with grpc_collector(demanding) if protocol == "grpc" else http_collector(tls) as got:
        run_agent(ONE_CALL, got, OTEL_EXPORTER_OTLP_PROTOCOL=protocol, **variables)
    assert len(got.spans) == 1


def test_a_clouds_credential_plug_in_signs_the_requests(tmp_path):
    (tmp_path / "cloud.py").write_text(
        "import requests\n"
        "def session():\n"
        "    made = requests.Session()\n"
        "    made.headers['x-signed'] = 'yes'\n"
        "    return made\n"
    )
    (found := tmp_path / "cloud-1.dist-info").mkdir()
    (found / "METADATA").write_text("Name: cloud\nVersion: 1\n")
    (found / "entry_points.txt").write_text("[opentelemetry_otlp_credential_provider]\nsky = cloud:session\n")
    with http_collector() as got:
        run_agent(
            ONE_CALL, got, PYTHONPATH=str(tmp_path), OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER="sky"
        )
    assert got.headers[0]["x-signed"] == "yes"


def test_batches_stay_below_the_grpc_limit(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with grpc_collector() as collector:
        netlift.init(agent="a", endpoint=collector.url, capture_content=True, max_value_bytes=1_000_000)
        for _ in range(6):
            look("说 " * 2_000_000)
        assert netlift.flush(60)
    assert [span.text("gen_ai.tool.call.result")[-9:] for span in collector.spans] == ["[... cut]"] * 6


def test_a_lone_surrogate_costs_no_span(collector):
    netlift.init(agent="a", endpoint=collector.url, capture_content=True)
    with pytest.raises(ValueError, match="bad"), netlift.tool("\ud800", arguments="\ud800"):
        raise ValueError("bad \ud800")
    look()
    assert netlift.flush(30)
    assert len(collector.spans) == 2


def test_tracing_neither_uses_nor_disturbs_the_agents_random_numbers(collector):
    drawn = []
    for _ in range(2):
        random.seed(0)
        look()
        drawn.append(random.random())
    random.seed()
    assert netlift.flush(30)
    assert drawn == [random.Random(0).random()] * 2
    assert len({span.span_id for span in collector.spans}) == 2


def test_signals_survive_an_upstream_sampler_whose_own_spans_stay_dropped(collector):
    web = TracerProvider(ALWAYS_OFF).get_tracer("web")
    with web.start_as_current_span("POST /chat"), netlift.session("s"), netlift.turn("Thanks!"):
        assert not trace.get_current_span().get_span_context().trace_flags.sampled
        look()
    assert netlift.flush(30)
    assert [span.array("netlift.signals") for span in collector.spans] == [None, ["praise"]]


def test_sampling_keeps_sessions_whole_and_records_its_rate(collector):
    netlift.init(agent="a", endpoint=collector.url, sample_rate=0.25)
    for number in range(400):
        with netlift.session(number), netlift.turn("Hello"):
            netlift.assign("model", ["a", "b"])
            look()
        netlift.feedback("praise", session=number)
    assert netlift.flush(30)
    kept = {span.text("session.id") for span in collector.spans}
    assert 70 < len(kept) < 130
    assert len(collector.spans) == 3 * len(kept)
    assert {span.number("netlift.sample_rate") for span in collector.spans} == {0.25, None}


def test_the_loss_to_a_borrowed_providers_sampler_is_reported(caplog):
    netlift.init(tracer_provider=TracerProvider(ALWAYS_OFF))
    look()
    assert (netlift.flush(), netlift.stats().dropped) == (False, 1)
    assert "sampler is dropping" in caplog.text


def test_flush_keeps_its_deadline_on_a_borrowed_provider():
    exported = []

    class Slow(ConsoleSpanExporter):
        def export(self, spans):
            time.sleep(1)
            exported.extend(spans)

    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(Slow()))
    netlift.init(tracer_provider=provider)
    look()
    assert (netlift.flush(0.01), exported) == (False, [])


def test_a_provider_that_is_not_the_sdks_is_used_as_it_is(shaped, decorator):
    netlift.init(tracer_provider=trace.NoOpTracerProvider())
    with netlift.session("s"):
        assert shaped(decorator, str.upper)("Hello") == "HELLO"
    assert not netlift.flush()


@pytest.mark.parametrize("options", [{"sample_rate": 0}, {"max_value_bytes": 1}])
def test_nonsense_options_raise(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        netlift.init(**options)
