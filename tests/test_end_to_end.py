"""From an agent's real commands, through `netlift serve` and Prometheus, to the dashboard's queries."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

import pytest

from tests.support.prometheus import answers, choices, eventually, rows, scraping
from tests.support.service import serving

pytestmark = pytest.mark.monitoring

AGENT = Path(__file__).parent / "support" / "shell_agent.py"
COMPARED = ("steady", "sloppy")
LEADERBOARD = "Net improvement against the average"
PREVIEW = "Preview, with unfinished sessions"


@dataclass
class Seen:
    sessions: list[dict]
    """By the agent's own account."""
    panels: dict

    def of(self, model):
        return [session for session in self.sessions if session["model"] == model]

    def total(self, model, fact):
        return sum(session[fact] for session in self.of(model))

    def share(self, model, fact):
        return self.total(model, fact) / len(self.of(model))

    def lead(self):
        """Half the gap between the two models, in points."""
        return 100 * (self.share("steady", "score") - self.share("sloppy", "score")) / 2


def run_agent(name, endpoint, protocol, folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | {
        "OTEL_SERVICE_NAME": name,
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "no_proxy": "127.0.0.1",
    }
    done = subprocess.run(
        [sys.executable, "-P", AGENT],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    sessions = [json.loads(line) for line in done.stdout.splitlines()]
    return [each | {"score": each["pleased"] * (0.5 if each["corrected"] else 1)} for each in sessions]


@pytest.fixture(scope="module")
def world(program, tmp_path_factory):
    """The agent `settled` is served without a horizon; every session of `young` is inside one."""
    executable, folder = program("prometheus"), tmp_path_factory.mktemp
    with (
        serving(folder("settled"), "--horizon", "0", "--interval", "1s") as settled,
        serving(folder("young"), "--horizon", "2h", "--interval", "1s") as young,
        scraping(executable, folder("prometheus"), [settled.url, young.url]) as prometheus,
    ):
        sessions = {
            "settled": run_agent("settled", settled.otlp_grpc_url, "grpc", folder("work")),
            "young": run_agent("young", young.otlp_http_url, "http/protobuf", folder("work")),
        }
        began_since = (
            f"netlift_last_success_timestamp_seconds - netlift_last_run_duration_seconds > {time.time() + 1}"
        )
        eventually(lambda: len(prometheus.query(began_since)) == 2, "runs that have seen every span")
        yield prometheus, {name: Seen(done, answers(prometheus, name)) for name, done in sessions.items()}


def test_the_dashboard_shows_what_the_agent_did(world):
    """One test, so that parallel workers do not each set up two services and their traffic."""
    prometheus, seen = world
    settled, young = seen["settled"], seen["young"]

    assert choices(prometheus, "agent") == {"settled", "young"}
    assert choices(prometheus, "component", agent="young") == {"model"}

    check_leaderboard(settled)
    check_capabilities(settled)
    check_signals(settled)
    check_preview(young)
    check_commands(settled)
    check_commands(young)
    check_health(prometheus, settled, young)


def check_leaderboard(seen):
    table = rows(seen.panels[LEADERBOARD])
    assert list(table) == ["steady", "sloppy", "rare"]
    assert {arm: row["sessions"] for arm, row in table.items()} == {arm: len(seen.of(arm)) for arm in table}
    steady, sloppy, rare = table.values()

    # Arms were drawn at random, so adjustment may move the plain figures only a little.
    assert steady["estimate"] == pytest.approx(seen.lead(), abs=1)
    assert sloppy["estimate"] == pytest.approx(-steady["estimate"])
    assert steady["plain"] - sloppy["plain"] == pytest.approx(2 * seen.lead())
    variance = sum(stdev(s["score"] for s in seen.of(arm)) ** 2 / len(seen.of(arm)) for arm in COMPARED)
    assert steady["upper"] - steady["lower"] == pytest.approx(100 * 1.96 * variance**0.5, rel=0.2)
    assert sloppy["upper"] < 0 < steady["lower"]
    assert steady["basis"] == sloppy["basis"] == "randomised"

    assert rare.keys() == {"plain", "sessions", "reason"}
    assert rare["reason"] == "few_sessions"
    assert rows(seen.panels["All arms"]) == {
        arm: {"estimate": pytest.approx(table[arm]["estimate"])} for arm in COMPARED
    }
    assert rows(seen.panels[PREVIEW]) == {}


def check_capabilities(seen):
    for arm in COMPARED:
        sessions = seen.of(arm)
        # A search that finds nothing exits with 1, but is no error of the model's.
        reliable = [1 - s["slipped"] / s["commands"] for s in sessions]
        expected = {
            "Task completion": [s["pleased"] for s in sessions],
            "Bash reliability": reliable,
            "Tool reliability": reliable,
            "Bash recovery": [s["recovered"] for s in sessions if s["slipped"]],
            "Steerability": [s["pleased"] for s in sessions if s["corrected"]],
        }
        for title, outcomes in expected.items():
            row = rows(seen.panels[title])[arm]
            assert row["estimate"] == pytest.approx(mean(outcomes), abs=0.02), (title, arm)
            assert row["lower"] < mean(outcomes) < row["upper"], (title, arm)


def check_signals(seen):
    for arm in COMPARED:
        row = rows(seen.panels["What users said"])[arm]
        assert row["confirm_share"] == pytest.approx(seen.share(arm, "pleased"))
        assert row["complaint_share"] == pytest.approx(1 - seen.share(arm, "pleased"))
        assert row["correction_share"] == pytest.approx(seen.share(arm, "corrected"))
        assert row["praise_share"] == 0


def check_preview(seen):
    table = rows(seen.panels[LEADERBOARD])
    assert {arm: (row["basis"], row["sessions"]) for arm, row in table.items()} == {
        arm: ("preview", len(seen.of(arm))) for arm in (*COMPARED, "rare")
    }
    assert table["steady"]["estimate"] - table["sloppy"]["estimate"] == pytest.approx(2 * seen.lead(), abs=2)
    assert [table[arm].get("caveats") for arm in (*COMPARED, "rare")] == [None, None, "plain rate"]
    assert rows(seen.panels[PREVIEW])["steady"]["estimate"] == table["steady"]["estimate"]
    assert rows(seen.panels["All arms"])["steady"].keys() == {"preview"}
    assert rows(seen.panels["Bash reliability"])["steady"].keys() >= {"estimate", "lower", "upper"}


def check_commands(seen):
    assert rows(seen.panels["Commands by fault"], "model") == {
        model: {
            "commands": seen.total(model, "commands"),
            "exit_zero": len(seen.of(model)) + seen.total(model, "recovered"),
            "model_fault": seen.total(model, "slipped"),
            "expected_fault": seen.total(model, "searched"),
            "environment_fault": 0,
            "cancelled_fault": 0,
            "unknown_fault": 0,
        }
        for model in (*COMPARED, "rare")
    }


def check_health(prometheus, settled, young):
    def values(title, query="value"):
        return [value for _, value in settled.panels[title][query]]

    assert values("Failed runs") == values("Names left out") == values("Spans dropped") == [0]
    assert [rate > 0 for rate in values("Spans received", "accepted")] == [True, True]
    assert [age >= 0 for age in values("Age of the figures")] == [True]
    # The assignment travels on the turns, so there is one span for each turn, command and feedback.
    spans = sum(s["turns"] + s["commands"] + s["corrected"] + 1 for s in settled.sessions + young.sessions)
    assert prometheus.query("sum(netlift_spans_accepted_total)") == [({}, spans)]
