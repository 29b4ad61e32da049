"""What runs cost: cold, with nothing new, with new sessions, after a restart, and on two workers."""

import http.client
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks._traffic import MADE, fill, multiply, session_spans
from benchmarks.measure import Figure, cpu_seconds, in_fresh_process, peak_megabytes
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._model.span import SECOND
from netlift_estimator._otlp.protobuf import request_from_spans
from netlift_estimator._service import Service, Settings

SESSIONS = 20_000
WINDOWS = 30_000, 300_000
NEW = 1000
RELEASE = "f5b87a7"
_COMMIT = 5120
"""Spans: a batch from each of ten senders."""
_WITH_SCOPE = """
import functools
Span = functools.partial(Span, scope="netlift", resource={"telemetry.sdk.language": "python"})
"""


@dataclass(frozen=True)
class Cold:
    cpu: float
    """With that of its workers."""
    seconds: float


@dataclass(frozen=True)
class Costs:
    """In CPU seconds."""

    cold: Cold
    idle: float
    new: float
    restart: float
    megabytes: float
    ledger_bytes: int


def figures() -> Iterator[Figure]:
    with filled(SESSIONS) as folder:
        two = in_fresh_process(cold_run, folder, SESSIONS, 2)
        scrape, export = in_fresh_process(_ask_during_run, folder)
    base = costs(SESSIONS)
    yield Figure(f"cold run, {SESSIONS:,} sessions of 30 spans", base.cold.cpu, "CPU s")
    yield Figure(
        "run with nothing new, against the cold one", base.idle / base.cold.cpu, "times", at_most=0.05
    )
    yield Figure("first run after a restart, against the cold one", base.restart / base.cold.cpu, "times")
    yield Figure(
        "cold run's time on two workers, against one", two.seconds / base.cold.seconds, "times", at_most=0.65
    )
    yield Figure(
        f"cold run, against release {RELEASE}", base.cold.cpu / released_cold(), "times", at_most=0.5
    )
    yield Figure("ledger per session", base.ledger_bytes / SESSIONS, "bytes")
    # Prometheus and the SDKs both give up after ten seconds.
    yield Figure("slowest /metrics during a cold run", scrape, "s", at_most=10)
    yield Figure("slowest export during a cold run", export, "s", at_most=10)
    small, large = map(costs, WINDOWS)
    for size, each in zip(WINDOWS, (small, large), strict=True):
        yield Figure(f"window of {size:,}: cold run", each.cold.cpu, "CPU s")
        yield Figure("  run with nothing new", each.idle, "CPU s")
        yield Figure(f"  run after {NEW:,} new sessions", each.new, "CPU s")
        yield Figure("  first run after a restart", each.restart, "CPU s")
        yield Figure("  peak memory", each.megabytes, "MB", at_most=1000)
    yield Figure("cold run on ten times the sessions", large.cold.cpu / small.cold.cpu, "times", at_most=11)
    yield Figure(
        f"run after {NEW:,} new ones, in ten times the window", large.new / small.new, "times", at_most=2
    )


@contextmanager
def filled(sessions: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(fill, Path(folder), min(sessions, MADE))
        in_fresh_process(multiply, Path(folder), sessions // MADE)
        yield Path(folder)


def costs(sessions: int) -> Costs:
    with filled(sessions) as folder:
        return in_fresh_process(runs, folder, sessions)


def released_cold() -> float:
    """By the release's own benchmark, on the same spans. It needs the project's git history."""
    with tempfile.TemporaryDirectory() as folder:
        tree = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)
        with Path(folder, "benchmarks", "service.py").open("a") as source:
            source.write(_WITH_SCOPE)
        paths = os.pathsep.join(str(Path(folder, each)) for each in ("estimator", "exporter"))
        code = f"from benchmarks.service import costs; print(costs({SESSIONS}).cold)"
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": paths},
            check=True,
            stdout=subprocess.PIPE,
        )
        return float(done.stdout)


def cold_run(folder: Path, sessions: int, workers: int) -> Cold:
    with _served(folder, sessions, workers) as (_, cold):
        pass
    for file in folder.glob("ledger.sqlite*"):
        file.unlink()
    return cold


def runs(folder: Path, sessions: int) -> Costs:
    with _served(folder, sessions, 1) as (service, cold):
        idle = statistics.median(cpu_seconds(service.refresh) for _ in range(3))
        store, new = service._runs.window.keeper.store, []
        assert store is not None
        for _ in range(3):
            # Past the horizon, so that they count in every estimate.
            start, numbers = time.time_ns() - 3 * 3600 * SECOND, range(sessions, sessions + NEW)
            spans = (span for n in numbers for span in session_spans(n, start + n % NEW * SECOND, MADE // 5))
            while commit := list(islice(spans, _COMMIT)):
                store.insert([rows_from_spans(commit)])
            new.append(cpu_seconds(service.refresh))
            _check(service, sessions := sessions + NEW)
    megabytes = peak_megabytes()
    del service
    with _served(folder, sessions, 1) as (_, restart):
        size = (folder / "ledger.sqlite").stat().st_size * (sessions - 3 * NEW) // sessions
    return Costs(cold, idle, statistics.median(new), restart.cpu, megabytes, size)


@contextmanager
def _served(folder: Path, sessions: int, workers: int) -> Iterator[tuple[Service, Cold]]:
    """Once its first run has ended."""
    cpu, began = _cpu(), time.monotonic()
    with Service(_settings(folder, workers)) as service:
        while not ((state := service._runs.state).snapshot or state.failure):
            time.sleep(0.05)
        first = Cold(_cpu() - cpu, time.monotonic() - began)
        del state
        _check(service, sessions)
        yield service, first


def _settings(folder: Path, workers: int) -> Settings:
    return Settings(
        data=folder, port=0, otlp_grpc_port=0, otlp_http_port=0, interval=timedelta(days=1), workers=workers
    )


def _cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _check(service: Service, expected: int) -> None:
    snapshot = service._runs.state.snapshot
    if (counted := sum(map(len, snapshot.rows.tables)) if snapshot else 0) != expected:
        raise RuntimeError(f"The run counted {counted} sessions of {expected}.")


def _ask_during_run(folder: Path) -> tuple[float, float]:
    body = request_from_spans(list(session_spans(-1, time.time_ns(), 1))).SerializeToString()
    with Service(_settings(folder, 1)) as service:

        def slowest(url: str, path: str, content: bytes | None) -> float:
            longest = 0.0
            while not longest or _status(service.url, "/readyz") != 200:
                began = time.monotonic()
                if (status := _status(url, path, content)) != 200:
                    raise RuntimeError(f"{path} answered {status} during a run.")
                longest = max(longest, time.monotonic() - began)
                time.sleep(0.25)
            return longest

        with ThreadPoolExecutor(1) as pool:
            export = pool.submit(slowest, service.otlp_http_url, "/v1/traces", body)
            return slowest(service.url, "/metrics", None), export.result()


def _status(url: str, path: str, body: bytes | None = None) -> int:
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/x-protobuf"})
        return connection.getresponse().status
