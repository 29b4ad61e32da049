"""One agent sends the same spans to netlift directly and through a real Collector."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from types import SimpleNamespace

import httpx
import pytest

from tests.collector import agent
from tests.service.traffic import encoded, post, turn
from tests.support.jaeger import real_jaeger
from tests.support.otelcol import collecting
from tests.support.prometheus import eventually
from tests.support.service import serving

TOKEN = "write-0123456789abcdef0123456789"


def run_agent(*endpoints):
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    subprocess.run(
        [sys.executable, "-P", agent.__file__, *endpoints], env=environment, check=True, timeout=300
    )


def fresh(service, what):
    response = httpx.get(f"{service.url}/api/v1/{what}?fresh=true", trust_env=False, timeout=120)
    return response.raise_for_status().text


def sessions(service):
    return {session["id"]: session for session in map(json.loads, fresh(service, "sessions").splitlines())}


def check_same(direct, relayed):
    expected = sessions(direct)
    assert len(expected) == agent.SESSIONS
    deadline = time.monotonic() + 60
    while (arrived := sessions(relayed)) != expected and time.monotonic() < deadline:
        time.sleep(0.5)
    assert arrived == expected

    wanted, found = (json.loads(fresh(service, "estimates"))["estimates"] for service in (direct, relayed))
    assert found == wanted
    lead = next(
        e for e in found if (e["arm"], e["metric"], e["headline"]) == ("steady", "net_improvement", True)
    )
    assert lead["basis"] == "randomised"
    assert lead["lower"] > 0


def test_spans_and_logs_through_the_collector_arrive_as_if_sent_directly(otelcol, tmp_path, monkeypatch):
    with serving(tmp_path / "direct", "--horizon", "0") as direct:
        monkeypatch.setenv("NETLIFT_SERVE_WRITE_TOKEN", TOKEN)
        with (
            serving(tmp_path / "relayed", "--horizon", "0") as relayed,
            collecting(
                otelcol,
                tmp_path / "queue",
                "netlift",
                NETLIFT_OTLP_ADDRESS=relayed.otlp_grpc_url.removeprefix("http://"),
                NETLIFT_SERVE_WRITE_TOKEN=TOKEN,
            ) as collector,
        ):
            run_agent(direct.otlp_grpc_url, collector.grpc_url)
            check_same(direct, relayed)

            attributes = {
                "event.name": "user_prompt",
                "session.id": "logged",
                "prompt": "Mail ann@example.com",
            }
            record = {
                "timeUnixNano": str(time.time_ns() - 10**10),
                "body": {"stringValue": "claude_code.user_prompt"},
                "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
            }
            scope = {"scope": {"name": "com.anthropic.claude_code.events"}, "logRecords": [record]}
            logs = {"resourceLogs": [{"scopeLogs": [scope]}]}
            httpx.post(f"{collector.http_url}/v1/logs", json=logs, trust_env=False).raise_for_status()
            logged = eventually(lambda: sessions(relayed).get("logged"), "the log record", 30)
            assert [turn["text"] for turn in logged["turns"]] == ["Mail redacted"]


def test_under_a_wrong_token_spans_wait_in_the_collector_until_it_is_mended(otelcol, tmp_path, monkeypatch):
    monkeypatch.setenv("NETLIFT_SERVE_WRITE_TOKEN", TOKEN)
    wrong, names = "wrong-0123456789abcdef0123456789", {f"held {number}" for number in range(20)}
    with serving(tmp_path / "data") as service:
        address = service.otlp_grpc_url.removeprefix("http://")
        start = partial(collecting, otelcol, tmp_path / "queue", "netlift", NETLIFT_OTLP_ADDRESS=address)
        with start(NETLIFT_SERVE_WRITE_TOKEN=wrong) as collector:
            entrance = SimpleNamespace(otlp_http_url=collector.http_url)
            assert all(post(entrance, encoded(turn(name))).is_success for name in names)
            eventually(lambda: collector.log.read_text().count("write token is wrong") > 1, "a retry", 60)
            collector.process.terminate()
            collector.process.wait(60)
        assert sessions(service) == {}
        with start(NETLIFT_SERVE_WRITE_TOKEN=TOKEN):
            eventually(lambda: sessions(service).keys() == names, "the spans", 60)
        assert service.output().count("wrong or missing write token") == 1
        assert "0123456789abcdef" not in service.output()


@pytest.mark.integration
def test_spans_through_the_collector_and_jaeger_give_the_same_estimates(otelcol, program, tmp_path):
    with (
        real_jaeger(program("jaeger"), tmp_path) as jaeger,
        collecting(otelcol, tmp_path / "queue", "jaeger", JAEGER_OTLP_ADDRESS=jaeger.otlp_grpc) as collector,
        serving(tmp_path / "direct", "--horizon", "0") as direct,
        serving(tmp_path / "relayed", "--horizon", "0", "--backend", jaeger.url) as relayed,
    ):
        run_agent(direct.otlp_grpc_url, collector.grpc_url)
        check_same(direct, relayed)
