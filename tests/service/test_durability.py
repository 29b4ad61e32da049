"""A real `netlift serve` process is killed, stopped and starved while senders keep sending."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from netlift_estimator._pipeline.remote import fetch_sessions
from netlift_estimator._store.stopped import read_folder
from tests.service.traffic import encoded, get, post, turn
from tests.store.released import FORMAT_1_SESSIONS, unpack_format_1
from tests.support.command import netlift
from tests.support.service import serving

SENDERS = 4
TURNS_PER_REQUEST = 32
# A service that fails to stop must not be fed until the disk is full.
MOST_REQUESTS = 300


class Load:
    """Senders that keep what went unanswered and send it again, as a Collector's queue does."""

    def __init__(self):
        self.acknowledged = []
        self.unanswered = [None] * SENDERS
        self.sent_again = set()

    def run_until(self, service, stop, delay):
        under_way = threading.Event()
        with ThreadPoolExecutor(SENDERS) as threads:
            senders = [threads.submit(self._send, service, number, under_way) for number in range(SENDERS)]
            started = under_way.wait(60)
            time.sleep(delay)
            stop()
        for sender in senders:
            sender.result()
        assert started

    def _send(self, service, number, under_way):
        for _ in range(MOST_REQUESTS):
            if spans := self.unanswered[number]:
                self.sent_again |= {span.span_id for span in spans}
            else:
                session = random.randbytes(8).hex()
                spans = self.unanswered[number] = [turn(session) for _ in range(TURNS_PER_REQUEST)]
            try:
                status = post(service, encoded(*spans)).status_code
            except httpx.TransportError:
                return
            assert status == 200
            self.acknowledged += spans
            self.unanswered[number] = None
            under_way.set()
        raise AssertionError("the service did not stop")


def ids(spans):
    return Counter(span.span_id for span in spans)


@pytest.mark.integration
def test_twenty_kills_under_load_lose_no_acknowledged_span_and_count_none_twice(tmp_path):
    load, delays = Load(), random.Random(20)
    for _ in range(20):
        with serving(tmp_path) as service:
            load.run_until(service, service.process.kill, delays.uniform(0, 0.3))
    with serving(tmp_path) as service:
        for spans in load.unanswered:
            assert post(service, encoded(*spans)).status_code == 200
            load.acknowledged += spans
            load.sent_again |= set(ids(spans))
        turns = {session["id"]: len(session["turns"]) for session in fetch_sessions(service.url)}
    assert turns == Counter(span.attributes["session.id"] for span in load.acknowledged)
    stored = ids(read_folder(tmp_path))
    assert set(stored) == set(ids(load.acknowledged))
    assert {span for span, copies in stored.items() if copies > 1} <= load.sent_again


def test_sigterm_under_load_stores_exactly_what_it_acknowledged(tmp_path):
    load = Load()
    with serving(tmp_path) as service:
        load.run_until(service, service.process.terminate, 0.1)
        assert service.process.wait(60) == 0
        assert "Traceback" not in service.output()
    assert ids(read_folder(tmp_path)) == ids(load.acknowledged)


def test_service_goes_on_through_a_full_disk_and_a_second_process(small_disk):
    data, under = small_disk.path / "data", small_disk.under
    with serving(data, under=under) as service:
        assert post(service, encoded(turn("before"))).status_code == 200
        assert [session["id"] for session in fetch_sessions(service.url)] == ["before"]

        small_disk.fill()
        during = encoded(turn("during"))
        assert [post(service, during).status_code for _ in range(3)] == [503] * 3
        assert service.output().count("Spans cannot be stored") == 1
        assert get(service, "/metrics").status_code == 200
        assert get(service, "/api/v1/sessions").json()["id"] == "before"
        small_disk.free()

        ports = ("--port", 0, "--otlp-http-port", 0, "--otlp-grpc-port", 0)
        second = netlift("serve", "--data", data, *ports, under=under)
        assert second.returncode == 2
        assert "in use by the netlift service" in " ".join(second.stderr.split())

        assert post(service, during).status_code == 200
        assert [session["id"] for session in fetch_sessions(service.url)] == ["before", "during"]


@pytest.mark.parametrize("spare", [0, 32 << 10, 40 << 10])
def test_a_folder_that_was_opened_on_a_full_disk_opens_once_there_is_room(small_disk, spare):
    """The store of format 1 gains a column when it is opened."""
    unpack_format_1(small_disk.outside)
    data = small_disk.path / "data"
    small_disk.fill(spare)
    full = netlift("sessions", data, under=small_disk.under)
    assert full.returncode in (0, 2)
    assert "Traceback" not in full.stderr
    small_disk.free()
    listed = netlift("sessions", data, "--format", "json", under=small_disk.under)
    assert [json.loads(line)["id"] for line in listed.stdout.splitlines()] == FORMAT_1_SESSIONS


def test_a_disk_that_fills_in_the_middle_of_a_write_loses_no_acknowledged_span(small_disk):
    """chdb takes a failed write for a success."""
    data, acknowledged, done = small_disk.path / "data", [], threading.Event()

    def fill_and_free():
        while not done.wait(random.uniform(0, 0.03)):
            small_disk.fill()
            time.sleep(random.uniform(0, 0.03))
            small_disk.free()

    with serving(data, "--interval", "1h", under=small_disk.under) as service, ThreadPoolExecutor(1) as pool:
        filler, deadline = pool.submit(fill_and_free), time.monotonic() + 120
        try:
            while service.output().count("a write to the disk failed") < 4 and time.monotonic() < deadline:
                if post(service, encoded(turn(name := random.randbytes(8).hex()))).status_code == 200:
                    acknowledged.append(name)
        finally:
            done.set()
        filler.result()
        assert "a write to the disk failed" in service.output()
    with serving(data, under=small_disk.under) as service:
        assert set(acknowledged) <= {session["id"] for session in fetch_sessions(service.url)}
