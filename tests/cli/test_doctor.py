import json
from pathlib import Path

import pytest

import netlift
from tests.support.service import serving

CAPTURES = Path(__file__).parents[1] / "readers/traces/captures"


def gaps(result):
    (agent,) = json.loads(result.out)["agents"]
    return agent["dialects"], {check["name"] for check in agent["checks"] if check["cures"]}


@pytest.mark.parametrize(
    ("capture", "dialect", "missing"),
    [
        ("pydantic-ai", "pydantic-ai", set()),
        ("google-adk-default", "Google ADK", {"text", "exit_codes"}),
        ("openinference-openai-agents-chat", "OpenInference", {"session_id"}),
    ],
)
def test_each_gap_of_a_capture_gets_a_cure(command, capture, dialect, missing):
    result = command("doctor", *CAPTURES.glob(f"{capture}.otlp*"), "--format", "json")
    assert gaps(result) == ([dialect], {"randomisation", *missing})


def test_the_cure_is_the_instrumentations_own_setting(command):
    result = command("doctor", CAPTURES / "google-adk-default.otlp.jsonl.gz")
    assert result.code == 0
    assert "0 of 3 turns" in result.out
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY" in result.out


def test_a_log_is_not_told_to_use_decorators(command, tmp_path):
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"messages": chat}))
    assert gaps(command("doctor", tmp_path, "--format", "json")) == (
        ["agent log"],
        {"model", "randomisation"},
    )
    assert "netlift.observe" not in command("doctor", tmp_path).out


def test_a_running_service_is_checked_too(command, tmp_path):
    with serving(tmp_path) as service:
        assert "seen no session" in command("doctor", service.url).err
        netlift.init(agent="a", endpoint=service.otlp_http_url)
        with netlift.session("s"), netlift.turn("Hello"):
            netlift.assign("model", ["large", "small"])
        assert netlift.shutdown(30)
        assert gaps(command("doctor", service.url, "--format", "json")) == (["netlift"], set())
