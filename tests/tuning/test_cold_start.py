"""What a fresh process gets from a service that is slow, silent or down."""

import json
import os
import stat
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import netlift
from netlift._arms import catalogue
from netlift._arms.catalogue import WAIT_SECONDS
from netlift._arms.last_copy import Copy, LastCopy
from netlift._shared.variants import parse_variants
from tests.support.variants import DEFAULT, PATCHED, document, entry, period

PROMOTED = document(entry(period("e", 0, v1=1)), entry(period("e", 0, "Of b.", v1=1), agent="b"))
WITHDRAWN = document(entry(period("e", 0, default=1)))


class StandIn(ThreadingHTTPServer):
    """It answers with `body`, with 503 if that is None, and only while `open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.url, self.body, self.open = f"http://127.0.0.1:{self.server_port}", PROMOTED, threading.Event()
        self.open.set()


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.open.wait()
        time.sleep(0.05)
        self.send_response(200 if self.server.body else 503)
        self.end_headers()
        self.wfile.write(self.server.body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def service(tmp_path, monkeypatch, recording):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr("netlift._shared.log._said", set())
    # So that a busy machine fails no test.
    monkeypatch.setattr(catalogue, "WAIT_SECONDS", 60)
    running = set(threading.enumerate())
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.open.set()
        catalogue.stop()
        # Their last write must land in this test's folders.
        for thread in set(threading.enumerate()) - running:
            if thread.name == "netlift-prompts":
                thread.join()
        server.shutdown()


def restarted(url, agent="a"):
    """The first prompt of a process that remembers nothing."""
    catalogue.follow(None, "")
    catalogue.follow(url, agent)
    return netlift.prompt("system", default=DEFAULT)


def waits(monkeypatch):
    """Records how long each call would wait, in place of waiting."""
    asked, wait = [], threading.Event.wait

    def recorded(event, timeout=None):
        mine = event is getattr(catalogue.active, "_tried", None)
        return asked.append(timeout) if mine else wait(event, timeout)

    monkeypatch.setattr(threading.Event, "wait", recorded)
    return asked


def age(tmp_path):
    for path in tmp_path.rglob("*.json"):
        os.utime(path, (0, time.time() - 3600))


def test_the_first_call_gets_the_promoted_prompt(service):
    assert restarted(service.url) == PATCHED


@pytest.mark.parametrize("answer", [None, b"<html>", b'{"format": 1, "prompts": [{"agent": "a"}]}'])
def test_a_start_with_the_service_down_gets_the_last_good_copy_however_old(service, tmp_path, answer):
    restarted(service.url)
    service.body = answer
    for _ in range(2):
        age(tmp_path)
        assert restarted(service.url + "/") == PATCHED


def test_an_old_copy_gives_way_to_a_rollback_at_the_first_call(service, tmp_path):
    restarted(service.url)
    age(tmp_path)
    service.body = WITHDRAWN
    assert restarted(service.url) == DEFAULT
    service.body = None
    assert restarted(service.url) == DEFAULT


def test_a_recent_copy_spares_the_wait(service, monkeypatch):
    restarted(service.url)
    service.open.clear()
    asked = waits(monkeypatch)
    assert (restarted(service.url), asked) == (PATCHED, [])


def test_a_silent_service_costs_one_wait_of_at_most_a_second(service, monkeypatch, recording, caplog):
    monkeypatch.setattr(catalogue, "WAIT_SECONDS", WAIT_SECONDS)
    service.open.clear()
    asked = waits(monkeypatch)
    assert restarted(service.url) == DEFAULT
    catalogue.follow(service.url, "a")
    with netlift.session("s"), netlift.turn("Hello"):
        assert netlift.prompt("system", default=DEFAULT) == DEFAULT
    assert len(asked) == 1
    assert 0 < asked[0] <= 1
    assert "no answer yet" in caplog.text
    logged = recording.spans[-1].attributes
    assert logged["netlift.arm.prompt.system"] == "default"
    assert "netlift.probabilities.prompt.system" not in logged


def test_each_service_and_agent_has_its_own_private_copy(service, tmp_path):
    assert [restarted(service.url, agent) for agent in "ab"] == [PATCHED, f"{DEFAULT}\nOf b."]
    service.body = None
    assert [restarted(service.url, agent) for agent in "abc"] == [PATCHED, f"{DEFAULT}\nOf b.", DEFAULT]
    assert restarted(f"{service.url}/staging") == DEFAULT
    folder = tmp_path / "cache" / "netlift" / "prompts"
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, *folder.iterdir())] == [
        0o700,
        0o600,
        0o600,
    ]
    assert [len(json.loads(each.read_bytes())["prompts"]) for each in folder.iterdir()] == [1, 1]


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("{"), lambda path: path.parent.chmod(0o777)])
def test_a_copy_that_is_damaged_or_open_to_others_is_not_used_and_is_replaced(service, tmp_path, spoil):
    restarted(service.url)
    spoil(*tmp_path.rglob("*.json"))
    for service.body, expected in ((None, DEFAULT), (PROMOTED, PATCHED), (None, PATCHED)):
        assert restarted(service.url) == expected


def test_with_nowhere_to_write_the_agent_still_gets_its_prompt(service, tmp_path, caplog):
    (tmp_path / "cache").write_text("not a folder")
    (tmp_path / "tmp").rmdir()
    (tmp_path / "tmp").write_text("not a folder")
    assert restarted(service.url) == PATCHED
    assert "XDG_CACHE_HOME" in caplog.text


def test_a_slow_answer_does_not_replace_a_newer_copy(service):
    copy, now = LastCopy(service.url, "a"), time.time()
    copy.write(Copy(parse_variants(WITHDRAWN), now - 1))
    copy.write(Copy(parse_variants(PROMOTED), now - 5))
    assert copy.read().variants == parse_variants(WITHDRAWN)


def test_a_reader_never_sees_half_of_what_others_write(service):
    states = [parse_variants(each) for each in (PROMOTED, WITHDRAWN)]

    def rewrite(number):
        LastCopy(service.url, "a").write(Copy(states[number % 2], time.time()))
        return LastCopy(service.url, "a").read().variants

    with ThreadPoolExecutor(8) as pool:
        assert all(each in states for each in pool.map(rewrite, range(200)))


def test_processes_that_end_at_once_leave_a_copy_for_the_next(service):
    code = (
        "import sys, netlift; from netlift._arms import catalogue; catalogue.WAIT_SECONDS = 60\n"
        "netlift.init(agent='a', prompts=sys.argv[1]); print(netlift.prompt('system', default=sys.argv[2]))"
    )

    def run(_):
        command, env = [sys.executable, "-c", code, service.url, DEFAULT], {"OTEL_SDK_DISABLED": "true"}
        return subprocess.check_output(command, env=os.environ | env, text=True).strip()

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(run, range(3))) == {PATCHED}
    service.body = None
    assert run(0) == PATCHED
