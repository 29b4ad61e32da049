"""The files of collector_config/ in a real Collector, with a stand-in for the destination."""

import json
import signal
import subprocess

import grpc
import httpx
import pytest
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.collector import grpc_collector
from tests.support.otelcol import CONFIGS, collecting, config_flags
from tests.support.ports import free_port
from tests.support.prometheus import eventually

DESTINATIONS = sorted({path.stem for path in CONFIGS.glob("*.yaml")} - {"base", "builder"})
KEY = "sk-" + "a1" * 12


def addresses(address):
    variables = {f"{name}_OTLP_ADDRESS": address for name in ("NETLIFT", "TEMPO", "JAEGER")}
    return variables | {"CLICKHOUSE_ENDPOINT": f"tcp://{address}"}


def validate(otelcol, folder, destinations, variables):
    command = [otelcol, "validate", *config_flags(*destinations)]
    return subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True, timeout=60)


def send(collector, numbers, attributes):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in numbers:
        span = spans.add(name=str(number), trace_id=b"t" * 16, span_id=(number + 1).to_bytes(8))
        span.start_time_unix_nano = span.end_time_unix_nano = 1_700_000_000 * 10**9
        for key, value in attributes.items():
            kind = "int_value" if isinstance(value, int) else "string_value"
            span.attributes.add(key=key, value={kind: value})
    return httpx.post(
        f"{collector.http_url}/v1/traces",
        content=request.SerializeToString(),
        headers={"content-type": "application/x-protobuf"},
        trust_env=False,
        timeout=60,
    ).status_code


@pytest.fixture
def destination():
    with grpc_collector() as destination:
        destination.variables = addresses(destination.url.removeprefix("http://"))
        yield destination


@pytest.fixture
def nowhere():
    return addresses(f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("name", DESTINATIONS)
def test_every_pipeline_redacts_queues_on_disk_and_drops_nothing(name):
    config = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())
    pipelines = config["service"]["pipelines"]
    assert (f"logs/{name}" in pipelines) == (name in ("netlift", "clickhouse"))
    for pipeline in pipelines.values():
        assert pipeline["processors"] == ["memory_limiter", "redaction"]
    for exporter in config["exporters"].values():
        assert exporter["sending_queue"]["storage"] == "file_storage"
        assert exporter["retry_on_failure"]["max_elapsed_time"] == "0s"


@pytest.mark.parametrize("names", [*([name] for name in DESTINATIONS), DESTINATIONS], ids="+".join)
def test_the_collector_accepts_each_destination_and_all_together(otelcol, tmp_path, nowhere, names):
    result = validate(otelcol, tmp_path, names, nowhere)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", DESTINATIONS)
def test_a_destination_needs_its_address(otelcol, tmp_path, name):
    result = validate(otelcol, tmp_path, [name], {})
    assert result.returncode != 0
    assert "endpoint" in result.stderr


def test_secrets_are_masked_and_what_estimates_need_is_not(otelcol, tmp_path, destination):
    kept = {
        "session.id": KEY,
        "user.id": "ann@example.com",
        "ai.telemetry.metadata.userId": "bob@example.com",
        "netlift.arm.model": "tuned@example.com",
        "netlift.arm.api_key": "shared",
        "gen_ai.request.model": "hf_a-model-with-a-long-name",
        "gen_ai.usage.input_tokens": 12,
        "gen_ai.tool.call.arguments": "npm install lodash@4.17.21 task-runner-for-everything",
    }
    secret = {
        "gen_ai.input.messages": json.dumps([f"That works.\nann@example.com\n{KEY} is mine"]),
        "http.request.header.authorization": "Basic YW5u",
        "user.email": "ann@example.com",
    }
    variables = destination.variables | {"NETLIFT_SERVE_WRITE_TOKEN": "0123456789012345678901"}
    with collecting(otelcol, tmp_path, "netlift", **variables) as collector:
        assert send(collector, [0], kept | secret) == 200
        [span] = eventually(lambda: destination.spans, "the span")

    arrived = dict(span.attributes)
    [message] = json.loads(arrived.pop("gen_ai.input.messages"))
    assert message.startswith("That works.")
    assert message.endswith(" is mine")
    assert KEY not in message
    assert arrived.pop("http.request.header.authorization") == "redacted"
    assert destination.bodies[0].count(b"ann@example.com") == 1, "only as the user's id"
    arrived.pop("user.email", None)
    assert arrived == kept
    assert destination.headers[0]["authorization"] == "Bearer 0123456789012345678901"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda ending: ending.name)
def test_a_full_queue_pushes_back_and_a_restart_loses_nothing(
    otelcol, tmp_path, destination, nowhere, ending
):
    acknowledged = []
    with collecting(otelcol, tmp_path, "netlift", COLLECTOR_QUEUE_BYTES="600000", **nowhere) as collector:
        for start in range(0, 5000, 100):
            numbers = range(start, start + 100)
            if (status := send(collector, numbers, {"netlift.padding": "x" * 1000})) != 200:
                break
            acknowledged += map(str, numbers)
        collector.process.send_signal(ending)
        collector.process.wait(60)
    assert status == 503
    assert len(acknowledged) >= 500

    with collecting(otelcol, tmp_path, "netlift", **destination.variables):
        eventually(lambda: len(destination.spans) >= len(acknowledged), "the queued spans", 60)
    assert {span.name for span in destination.spans} == set(acknowledged)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_collector_takes_as_large_a_request_as_netlift(otelcol, tmp_path, nowhere, protocol):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for _ in range(63):
        spans.add(name="x" * 2**20)
    body = request.SerializeToString()
    with collecting(otelcol, tmp_path, "netlift", **nowhere) as collector:
        if protocol == "http":
            headers = {"content-type": "application/x-protobuf"}
            url = f"{collector.http_url}/v1/traces"
            assert httpx.post(url, content=body, headers=headers, trust_env=False, timeout=60).is_success
        else:
            target = collector.grpc_url.removeprefix("http://")
            with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
                export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
                assert export.future(body, timeout=60).code() == grpc.StatusCode.OK


@pytest.mark.parametrize("name", ["jaeger", "tempo"])
def test_a_large_request_is_split_to_fit_the_limit_of_grpc(otelcol, tmp_path, destination, name):
    with collecting(otelcol, tmp_path, name, **destination.variables) as collector:
        assert send(collector, range(60), {"netlift.padding": "x" * 100_000}) == 200
        eventually(lambda: len(destination.spans) == 60, "every span", 60)
