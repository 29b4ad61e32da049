"""The commands and routes, against `netlift serve`."""

import json
import os

import httpx
import pytest

import netlift as sdk
from netlift._arms import catalogue
from netlift_estimator._demo.tuning_agent import SYSTEM, HabitAgent
from tests.support.command import netlift
from tests.support.prometheus import eventually
from tests.support.service import serving

TOKENS = {name: name * 6 for name in ("read", "write", "tune")}


@pytest.mark.guides
def test_the_demo_runs_the_whole_loop():
    text = " ".join(netlift("demo", "--tune", timeout=600).stdout.split())
    assert "This agent is scripted" in text
    assert (
        text.index("python is not installed") < text.index("Use `python3` instead") < text.index("promoted")
    )
    before, after = (float(part.split("%")[0]) for part in text.split("went from ")[1].split(" to ")[:2])
    assert after > before + 10


def test_a_prompt_owners_day(tmp_path, monkeypatch):
    for name, token in TOKENS.items():
        monkeypatch.setenv(f"NETLIFT_SERVE_{name.upper()}_TOKEN", token)
    monkeypatch.setenv("NETLIFT_SERVE_PROMPT_LEAD", "0")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"authorization=Bearer%20{TOKENS['write']}")
    monkeypatch.setenv("NETLIFT_TOKEN", TOKENS["write"])

    def run(*arguments, token="tune"):
        tokens = {"NETLIFT_TOKEN": TOKENS["read"], "NETLIFT_TUNE_TOKEN": TOKENS[token]}
        return netlift(*arguments, env=os.environ | tokens, input="")

    with serving(tmp_path / "data") as service:
        sdk.init(agent="shop", endpoint=service.otlp_http_url, prompts=service.url)
        try:
            eventually(lambda: catalogue.active.variants is not None, "the variants")
            HabitAgent(tmp_path / "work", 1).serve(30)
            assert sdk.flush(30)
            tasks = run(
                "failures", service.url, "--format", "tasks", "--cluster", "4c1f9dc5"
            ).stdout.splitlines()
            assert {json.loads(line)["turns"][0]["tools"][0]["program"] for line in tasks} == {"python"}
            assert "approval" in run("tune", "start", service.url).stderr
            for token in ("read", "write"):
                bearer = {"authorization": f"Bearer {TOKENS[token]}"}
                assert httpx.post(f"{service.url}/api/v1/experiments/stop", headers=bearer).status_code == 401
            assert "sessions to prove" in " ".join(run("tune", "start", service.url, "--yes").stdout.split())
            assert "needs the tune token" in run("tune", "promote", service.url, token="read").stderr
            assert run("tune", "promote", service.url).returncode == 0
            catalogue.active.refresh()
            assert sdk.prompt("system", default=SYSTEM).endswith("Use `python3` instead.")
        finally:
            sdk.shutdown()
            catalogue.follow(None, "")
        service.process.kill()
    [status] = json.loads(run("tune", "status", tmp_path / "data", "--format", "json").stdout)["prompts"]
    assert [each["status"]["decision"] for each in status["experiments"]] == ["running", "promoted"]


def test_without_a_tune_token_nobody_changes_prompts_even_on_loopback(tmp_path):
    with serving(tmp_path) as service:
        assert httpx.get(f"{service.url}/api/v1/prompts").json() == {"format": 1, "prompts": []}
        assert httpx.post(f"{service.url}/api/v1/experiments/start", json={"lines": ["x"]}).status_code == 401
        page = httpx.get(service.url)
        assert "No sessions yet" in page.text
        assert "default-src 'none'" in page.headers["content-security-policy"]
