"""How long the explorer's pages take, with 100,000 sessions in a service's window."""

import http.client
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.measure import Figure, in_fresh_process
from netlift_estimator._model.session import Assignment, Session, ToolCall, Turn
from netlift_estimator._model.span import DAY, SECOND
from netlift_estimator._service import Service, Settings
from netlift_estimator._store.folder import opened_ledger, serve_folder
from netlift_estimator._store.ledger.store import Packed
from netlift_estimator._store.manifest import Manifest

SESSIONS = 100_000
_SMALL = 1000
_MODELS = ("large", "medium", "small", "tiny")
_TOOLS = ("search", "lookup", "refund", "track", "email", "edit")
_SIGNALS = ((), (), (), ("praise",), ("correction",), ("complaint",), ("new_task",))
_LISTS = (
    "",
    "page=1000",
    "arm=large&outcome=failed",
    "signal=complaint&order=score",
    "model=large&tool=lookup&trouble=tool",
    "agent=agent&model=large&tool=lookup&trouble=tool_time",
    "tool=refund&since=7d&until=1d",
    "user=user-7",
    "id=n-777",
    "component=model&arm=large&counted=randomised&metric=net_improvement",
)


def figures() -> Iterator[Figure]:
    small, large = (_timed(count) for count in (_SMALL, SESSIONS))
    for name, seconds in large.items():
        yield Figure(f"{name}, {SESSIONS:,} sessions", seconds, "s", at_most=0.5)
    yield Figure(
        f"one session, against {_SMALL:,} sessions", large["one session"] / small["one session"], "times"
    )


def _timed(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(_fill, Path(folder), count)
        return in_fresh_process(_ask, Path(folder), count)


def _fill(folder: Path, count: int) -> None:
    now = time.time_ns()
    served = Manifest(2 * 3600, 28 * 86_400)
    with serve_folder(folder, served, ""), opened_ledger(folder) as ledger, ledger.transaction():
        for number in range(count):
            ledger.add(
                Packed.of(_session(number, now - 27 * DAY // count * (number + 1), count)), [], now, now
            )


def _ask(folder: Path, count: int) -> dict[str, float]:
    """The first list after a run finds nothing that an earlier one worked out."""
    settings = Settings(data=folder, port=0, otlp_grpc_port=0, otlp_http_port=0, interval=timedelta(days=1))
    with Service(settings) as service:
        service.refresh()
        if f"<h1>{count:,} sessions" not in _page(service.url, "/sessions")[1]:
            raise RuntimeError("The list does not have every session.")
        firsts = []
        for query in (_LISTS[0], *_LISTS[-4:]):
            service.refresh()
            firsts.append(_page(service.url, f"/sessions?{query}")[0])
        later = [_page(service.url, f"/sessions?{query}")[0] for query in _LISTS * 2][len(_LISTS) :]
        ones = sorted(_page(service.url, f"/sessions/session-{n}")[0] for n in range(0, count, count // 21))
        run = service._runs.request()
        during: list[float] = []
        while not run.done():
            during.append(_page(service.url, f"/sessions?{_LISTS[len(during) % len(_LISTS)]}")[0])
    return {
        "the slowest list, as the first after a run": max(firsts),
        "the slowest list, later": max(later),
        "the median list during a run": sorted(during)[len(during) // 2],
        "one session": ones[len(ones) // 2],
    }


def _page(url: str, path: str) -> tuple[float, str]:
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)) as connection:
        began = time.monotonic()
        connection.request("GET", path)
        response = connection.getresponse()
        text = response.read().decode()
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}.")
        return time.monotonic() - began, text


def _session(number: int, start: int, count: int) -> Session:
    rng = random.Random(number)
    model, turns = rng.choice(_MODELS), []
    for at in range(rng.randint(1, 5)):
        began = start + at * 5 * SECOND
        calls = [
            ToolCall(
                rng.choice(_TOOLS), began + n, model=model, seconds=rng.random(), input="{}", output="x" * 200
            )
            for n in range(rng.randint(0, 4))
        ]
        for call in (each for each in calls if rng.random() < 0.05):
            call.status, call.fault, call.kind = "error", "environment", "timeout"
        signals = frozenset(rng.choice(_SIGNALS))
        turns.append(
            Turn(
                f"{number}/{at}",
                began,
                began + SECOND,
                signals,
                "Where is my order?",
                classifier="1",
                model=model,
                tools=calls,
                reply="It has left.",
            )
        )
    drawn = Assignment(model, dict.fromkeys(_MODELS, 1 / len(_MODELS)))
    return Session(
        "agent", f"session-{number}", turns, {"model": drawn}, user=f"user-{rng.randrange(count // 5)}"
    )
