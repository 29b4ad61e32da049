import json
import signal
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest

from netlift_estimator._importer.follow import Ledger
from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions
from tests.support.claude_log import REJECTION, Log, short_session
from tests.support.collector import http_collector
from tests.support.command import NETLIFT
from tests.support.imported import imported_spans


def reading(path):
    return read_sessions(read_files([path], Notes(), content=False, pseudonyms=True), Notes())


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def following(folder, url, errors):
    command = [*NETLIFT, "import", str(folder), "--follow", "--endpoint", url]
    with (
        errors.open("w") as stderr,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def test_following_outlasts_an_empty_folder_half_a_line_and_an_outage(tmp_path):
    folder, errors = tmp_path / "logs", tmp_path / "errors"
    folder.mkdir()
    log = Log(start=datetime.now(UTC)).user("Build it").call("c", command="make")
    log.result("c", "Exit code 2\nno rule", error=True)
    with http_collector() as collector, following(folder, collector.url, errors) as process:
        wait_for(lambda: "Waiting for a change" in errors.read_text())
        (folder / "a.jsonl").write_text(log.text()[:-20])
        short_session("other", start=datetime.now(UTC)).write(folder / "b.jsonl")
        wait_for(lambda: len(collector.spans) == 5)
        collector.status = 503
        with (folder / "a.jsonl").open("a") as file:
            file.write(log.text()[-20:])
        wait_for(lambda: "Trying again" in errors.read_text())
        collector.status = 200
        wait_for(lambda: "Sent 2 new" in errors.read_text().partition("Trying again")[2])
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
        assert process.stdout.read().decode() == f"Sent 7 span(s) to {collector.url}/v1/traces.\n"
    received = read_sessions(collector.spans, Notes())
    assert received == reading(folder)
    assert received[0].turns[0].tools[0].exit_code == 2


def test_ctrl_c_during_an_outage_says_that_there_is_more_to_send(tmp_path):
    log, errors = short_session().write(tmp_path / "log.jsonl"), tmp_path / "errors"
    with http_collector() as collector:
        collector.status = 503
        with following(log, collector.url, errors) as process:
            wait_for(lambda: "Trying again" in errors.read_text())
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
            assert b"more to send" in process.stdout.read()


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("frozen_clock", [False, True])
def test_a_log_followed_line_by_line_ends_in_its_final_state(tmp_path, frozen_clock, restarted):
    log = Log().user("Plan it").call("a", command="make").result("a", "Exit code 1\nboom", error=True)
    log.call("p", "ExitPlanMode").result("p", REJECTION, error=True).user("[Request interrupted by user]")
    log.user("No, use the other file").reply("Done.")
    path, sent = tmp_path / "log.jsonl", []
    with closing(Ledger()) as ledger:
        for record in log.records:
            with path.open("a") as file:
                clock = {"timestamp": log.records[0]["timestamp"]} if frozen_clock else {}
                print(json.dumps(record | clock), file=file)
            spans = list(imported_spans([path], Notes(), content=False, pseudonyms=True))
            ledger.deliver(spans, [].extend if restarted else sent.extend)
            sent += spans if restarted else []
        ledger.deliver(imported_spans([path], Notes(), content=False, pseudonyms=True), pytest.fail)
    for order in (sent, sent[::-1]):
        (received,), (expected,) = read_sessions(order, Notes()), reading(path)
        for turn in (*received.turns, *expected.turns):
            turn.end //= 1000
        assert received == expected
