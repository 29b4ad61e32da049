"""Kills, a full disk, steps of the clock and bad spans, mixed at random under steady traffic."""

import random
import struct
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from netlift_estimator._pipeline.remote import fetch_sessions
from tests.service.poison import spoiled_session
from tests.service.test_ledger import command
from tests.service.traffic import encoded, get, post, turn
from tests.support.command import netlift
from tests.support.prometheus import eventually
from tests.support.service import serving

LIVES = 12
FAULTS_PER_LIFE = 4
STEPS = [0, 600, -600, 86_400 * 730, -86_400 * 730, 86_400 * 40, -3600 * 5]


class Traffic:
    """Each session is two requests, and each is sent until it is acknowledged, as a Collector does."""

    def __init__(self):
        self.service, self.sessions, self.answers = None, [], Counter()
        self._ending = threading.Event()
        self._senders = [threading.Thread(target=self._send, args=(n,), daemon=True) for n in range(3)]
        for sender in self._senders:
            sender.start()

    def end(self):
        self._ending.set()
        for sender in self._senders:
            sender.join(120)
            assert not sender.is_alive()

    def _send(self, sender):
        while not self._ending.wait(0.1):
            name = f"{sender} {random.randbytes(8).hex()}"
            first = turn(name, 3)
            for body in (encoded(first, command(first)), encoded(turn(name, 2.5))):
                while not self._delivered(body):
                    time.sleep(0.1)
            self.sessions.append(name)

    def _delivered(self, body):
        status = None
        with suppress(httpx.TransportError):
            status = self.service and post(self.service, body).status_code
        self.answers[status] += 1
        return status == 200


@pytest.fixture
def clock(tmp_path_factory, program):
    """What to run a process under, and a function that sets its clock off by some seconds."""
    folder = tmp_path_factory.mktemp("clock")
    source, library, file = Path(__file__).with_name("shifted_clock.c"), folder / "clock.so", folder / "step"
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, source], check=True)
    file.write_bytes(bytes(8))

    def step(seconds):
        with file.open("r+b") as opened:
            opened.write(struct.pack("q", seconds))

    return ("env", f"LD_PRELOAD={library}", f"CLOCK_STEP={file}"), step


def last_run(service):
    lines = get(service, "/metrics").text.splitlines()
    return next((line for line in lines if line.startswith("netlift_last_success")), None)


@pytest.mark.integration
def test_every_acknowledged_session_is_found_exactly_once(small_disk, clock):
    dice, traffic, (shifted, step), seen = random.Random(16), Traffic(), clock, Counter()

    @contextmanager
    def life():
        under = (*small_disk.under, *shifted)
        with serving(small_disk.path / "data", "--interval", "1s", under=under) as service:
            traffic.service = service
            yield service
            assert "Traceback" not in service.output()
            assert "damaged" not in service.output()

    def full_disk(service):
        refused = traffic.answers[503]
        small_disk.fill(dice.choice([0, 8 << 10, 40 << 10]))
        eventually(lambda: traffic.answers[503] > refused + 5, "refusals")
        if dice.random() < 0.4:
            service.process.kill()
            service.process.wait()
            ports = ("--port", 0, "--otlp-http-port", 0, "--otlp-grpc-port", 0)
            with suppress(subprocess.TimeoutExpired):
                netlift(
                    "serve", "--data", small_disk.path / "data", *ports, under=small_disk.under, timeout=15
                )
            seen["starts on a full disk"] += 1
        small_disk.free()

    def clock_step(service):
        step(dice.choice(STEPS))
        for _ in range(2):
            before = last_run(service)
            eventually(lambda before=before: last_run(service) != before, "a run that nobody asked for")

    def bad_spans(service):
        numbers = range(seen["bad_spans"] * 9, seen["bad_spans"] * 9 + 9)
        spans = [span for n in numbers for span in spoiled_session(dice, "spoiled", n)]
        eventually(lambda: post(service, encoded(*spans)).status_code == 200, "bad spans taken")

    for _ in range(LIVES):
        with life() as service:
            for fault in dice.choices([full_disk, clock_step, bad_spans], k=FAULTS_PER_LIFE):
                if service.process.poll() is None:
                    fault(service)
                    seen[fault.__name__] += 1
                    time.sleep(dice.uniform(0, 1))
            service.process.kill()
    step(0)
    with life() as service:
        traffic.end()
        found = [each for each in fetch_sessions(service.url) if each["agent"] == "shop"]
    print(f"{len(traffic.sessions)} sessions; faults: {dict(seen)}; answers: {dict(traffic.answers)}")
    assert len(seen) == 4
    assert set(traffic.answers) == {None, 200, 503}
    assert len(traffic.sessions) > 200
    assert Counter(each["id"] for each in found) == Counter(traffic.sessions)
    assert {tuple(len(turn["tools"]) for turn in each["turns"]) for each in found} == {(1, 0)}
