"""What a release stored opens in every later one.

format-1.tar.gz is a data folder that `netlift serve` wrote. The spans of the session `expired` are gone
from its store, and the spans of `unread` arrived after its last run.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from netlift._shared.variants import parse_variants
from tests.store.released import unpack_format_1
from tests.support.claude_log import Log
from tests.support.command import netlift
from tests.support.service import serving

LINE = "`python` is not installed here. Use `python3` instead."


@pytest.fixture
def folder(tmp_path):
    return unpack_format_1(tmp_path)


def check_whole(source, decisions=("running", "promoted", "rolled_back")):
    sessions = {
        each["id"]: each
        for each in map(json.loads, netlift("sessions", source, "--format", "json").stdout.splitlines())
    }
    assert sessions.keys() == {"expired", "first", "second", "unread"}
    for session in sessions.values():
        asked, reacted = session["turns"]
        assert (session["agent"], session["user"], session["arms"]["model"]) == ("shop", "u1", "large")
        assert "model" in session["randomised"]
        assert (asked["text"], reacted["signals"]) == ("Add up the sales", ["correction"])
        assert [(call["program"], call["exit_code"], call["kind"]) for call in asked["tools"]] == [
            ("python", 127, "missing_command"),
            ("python3", 0, None),
        ]
        assert [each["signal"] for each in session["feedback"]] == ["complaint"]
    [status] = json.loads(netlift("tune", "status", source, "--format", "json").stdout)["prompts"]
    assert (status["version"], status["lines"], status["lost"]) == ("v2", [LINE], ["Be careful."])
    assert tuple(each["status"]["decision"] for each in status["experiments"]) == decisions


def test_format_1_is_read_whole(folder):
    check_whole(folder)


def test_format_1_is_served_whole(folder):
    with serving(folder, "--window", "20000d", "--horizon", "0") as service:
        # The experiment under way was measured with another score, so it starts again.
        check_whole(service.url, ("running", "stopped", "promoted", "rolled_back"))
        [periods] = parse_variants(httpx.get(f"{service.url}/api/v1/prompts").content).values()
        assert periods[-1].shares == {"v2": 0.95, "default": 0.05}
        [holdback] = httpx.get(f"{service.url}/api/v1/experiments").json()["prompts"]
        assert holdback["experiments"][0]["holdback"]


def test_a_variants_file_of_format_1_is_read(folder):
    [periods] = parse_variants((folder.parent / "prompts.json").read_bytes()).values()
    assert periods[-1].additions == {"v2": (LINE,), "default": ()}


def test_a_filled_sheet_of_format_1_keeps_its_labels(tmp_path):
    """Format 1 took the plan for no turn, cut these tasks otherwise, and had no column for `accept`."""
    log = Log("s1")
    for message in (
        "Implement the following plan:\n\n# Cart\n1. Add a cart.",
        "Add a total to the cart page",
        "No, show it in euros",
        "Perfect, thanks! Now write a changelog entry for it.",
        "commit it",
    ):
        log.user(message).reply("Done.")
    sheet = Path(__file__).with_name("format-1-sheet.csv")
    done = netlift("audit", "score", sheet, log.write(tmp_path / "log.jsonl"), "--format", "json")
    audit = json.loads(done.stdout)
    assert (audit["messages"], audit["tasks_labelled"]) == (3, 2)
    assert audit["signals"]["correction"]["recall"]["hits"] == 1
    assert "accept" not in audit["signals"]


KILLED_AT = """
import os, sqlite3, sys
from netlift_estimator._service import Service, Settings

connect = sqlite3.connect

def watched(*arguments, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), 9))
    return db

sqlite3.connect = watched
ports = {"port": 0, "otlp_grpc_port": 0, "otlp_http_port": 0}
with Service(Settings(data=sys.argv[1], window="20000d", **ports)) as service:
    service.refresh()
"""


def test_a_migration_that_is_killed_at_any_step_loses_nothing(folder):
    steps = "CREATE TABLE clock", "CREATE TRIGGER scores_delete", "INSERT INTO marks", "INTO scores"
    for step in steps:
        assert subprocess.run([sys.executable, "-c", KILLED_AT, folder, step]).returncode == -9
    check_whole(folder)


def test_a_copy_that_followed_links_opens_whole(folder):
    check_whole(shutil.copytree(folder, folder.with_name("copy")))
