"""What a scheduled run costs: cold, after 1% more sessions, after a restart, and at ten times the size."""

import http.client
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.measure import Figure, cpu_seconds, in_fresh_process, peak_megabytes
from netlift import attributes
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._backends.clickhouse.table import DATABASE, TABLE
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._otlp.protobuf import request_from_spans
from netlift_estimator._service import Service, Settings
from netlift_estimator._service.window import Window
from netlift_estimator._store.folder import opened_ledger, opened_store, serve_folder
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._store.manifest import Manifest

SESSIONS = 17_500

_TURNS, _CALLS = 5, 5
_DAYS = 27
_MODELS = ["large", "medium", "small", "tiny"]
_TASKS = ["debugging", "feature", "question", "refactoring"]
_SIGNALS = [[], [], [], ["confirm"], ["praise"], ["correction"], ["complaint"], ["new_task"]]


@dataclass(frozen=True)
class Costs:
    cold: float
    incremental: float
    restart: float
    megabytes: float
    ledger_bytes: int


_decorated = partial(Span, "agent", scope="netlift", resource={"telemetry.sdk.language": "python"})


def figures() -> Iterator[Figure]:
    base = costs(SESSIONS)
    yield Figure(f"cold run, {SESSIONS:,} sessions of 30 spans", base.cold, "CPU s", at_most=20)
    yield Figure(
        "run after 1% more, against the cold one", base.incremental / base.cold, "times", at_most=0.2
    )
    yield Figure("first run after a restart, against the cold one", base.restart / base.cold, "times")
    yield Figure("ledger per session", base.ledger_bytes / SESSIONS, "bytes")
    scrape, export = waits(SESSIONS)
    # Prometheus and the SDKs both give up after ten seconds.
    yield Figure("slowest /metrics during a cold run", scrape, "s", at_most=10)
    yield Figure("slowest export during a cold run", export, "s", at_most=10)
    large = costs(SESSIONS, times=10)
    yield Figure("cold run on ten times the sessions", large.cold / base.cold, "times", at_most=12)
    yield Figure("its run after 1% more, against its cold one", large.incremental / large.cold, "times")
    yield Figure("its peak memory", large.megabytes, "MB", at_most=2000)


def costs(sessions: int, times: int = 1) -> Costs:
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(_fill, Path(folder), sessions)
        in_fresh_process(_multiply, Path(folder), times)
        return in_fresh_process(_run, Path(folder), sessions * times)


def waits(sessions: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(_fill, Path(folder), sessions)
        return in_fresh_process(_ask_during_run, Path(folder))


def _fill(folder: Path, sessions: int) -> None:
    served = Manifest(2 * 3600, 28 * 86_400)
    step = _DAYS * 86_400 * SECOND // sessions
    first = time.time_ns() - step * sessions - 3600 * SECOND
    with serve_folder(folder, served, ""), opened_store(folder) as store:
        for at in range(0, sessions, 2500):
            numbers = range(at, min(at + 2500, sessions))
            spans = [span for n in numbers for span in _session(n, first + n * step, sessions // 5)]
            store.insert([rows_from_spans(spans)])


def _multiply(folder: Path, times: int) -> None:
    """Copies every session under other ids and users, which takes far less time than making it."""
    query = f"""
        INSERT INTO {DATABASE}.{TABLE} SELECT * REPLACE (
            now64(9) AS IngestedAt,
            lower(hex(MD5(concat(TraceId, {{copy:String}})))) AS TraceId,
            mapApply(
                (k, v) -> (k, if(has({{ids:Array(String)}}, k), concat(v, {{copy:String}}), v)),
                SpanAttributes
            ) AS SpanAttributes
        ) FROM (SELECT * FROM {DATABASE}.{TABLE} WHERE IngestedAt < fromUnixTimestamp64Nano({{now:Int64}}))
    """
    names = {"now": time.time_ns(), "ids": [attributes.SESSION_ID, attributes.USER_ID]}
    with opened_store(folder) as store:
        for copy in range(1, times):
            store._engine.writer.command(query, names | {"copy": f"/{copy}"})


def _run(folder: Path, sessions: int) -> Costs:
    settings = Settings(data=folder)
    with opened_store(folder) as store, opened_ledger(folder) as ledger:

        def run(expected: int) -> float:
            counted: list[int] = []

            def work() -> None:
                rows = window.refreshed(time.time_ns())
                counted.append(sum(map(len, rows.tables)))
                rows.report()

            seconds = cpu_seconds(work)
            if counted != [expected]:
                raise RuntimeError(f"The run counted {counted[0]} sessions of {expected}.")
            return seconds

        window = Window(store, Keeper(folder, ledger, store), settings)
        cold = run(sessions)
        more, start = sessions + sessions // 100, time.time_ns() - 1800 * SECOND
        store.insert(
            [rows_from_spans([s for n in range(sessions, more) for s in _session(n, start, more // 5)])]
        )
        incremental = run(more)
        window = Window(store, Keeper(folder, ledger, store), settings)
        restart = run(more)
    return Costs(cold, incremental, restart, peak_megabytes(), (folder / "ledger.sqlite").stat().st_size)


def _ask_during_run(folder: Path) -> tuple[float, float]:
    body = request_from_spans(list(_session(-1, time.time_ns(), 1))).SerializeToString()
    with Service(Settings(data=folder, port=0, otlp_grpc_port=0, otlp_http_port=0)) as service:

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


def _session(number: int, start: int, users: int) -> Iterator[Span]:
    rng = random.Random(number)
    model, task, user = rng.choice(_MODELS), rng.choice(_TASKS), f"user-{rng.randrange(users)}"
    for turn in range(_TURNS):
        trace, root, began = rng.randbytes(16).hex(), rng.randbytes(8).hex(), start + turn * 60 * SECOND
        common: dict[str, Any] = {
            attributes.SESSION_ID: f"session-{number}",
            attributes.TURN_ID: root,
            f"{attributes.ARM}model": model,
            attributes.STATUS: "ok",
        }
        said = {
            attributes.OPERATION: attributes.INVOKE_AGENT,
            attributes.USER_ID: user,
            f"{attributes.ARMS}model": _MODELS,
            f"{attributes.PROBABILITIES}model": [1 / len(_MODELS)] * len(_MODELS),
            attributes.SIGNALS: rng.choice(_SIGNALS),
            attributes.CLASSIFIER: "1",
            attributes.LANGUAGE: "en",
            attributes.TASK_TYPE: task,
            attributes.INPUT_TOKENS: rng.randrange(9000),
            f"{attributes.MESSAGE_FEATURE}length": rng.random() * 6,
            f"{attributes.MESSAGE_FEATURE}code": rng.randrange(2),
            f"{attributes.FEATURE}plan": rng.choice(["free", "paid"]),
        }
        yield _decorated(trace, root, "", "invoke_agent reply", began, began + 30 * SECOND, common | said)
        for call in range(_CALLS):
            name = "bash" if call % 2 == 0 else "edit"
            did: dict[str, Any] = {
                attributes.OPERATION: attributes.EXECUTE_TOOL,
                attributes.TOOL_NAME: name,
                attributes.CALL_HASH: rng.randbytes(8).hex(),
            }
            if name == "bash":
                did |= {attributes.TOOL_KIND: "shell", attributes.PROGRAM: "pytest", attributes.EXIT_CODE: 0}
                if rng.random() < 0.1:
                    did |= {attributes.EXIT_CODE: 127, attributes.STATUS: "error", attributes.FAULT: "model"}
            at, own = began + (call + 1) * SECOND, rng.randbytes(8).hex()
            yield _decorated(trace, own, root, f"execute_tool {name}", at, at + SECOND, common | did)
