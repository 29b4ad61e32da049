"""What reading agents' logs costs, in time and in memory."""

import contextlib
import io
import json
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks._logs import AGENTS, CALLS_PER_TURN, TURNS, write_logs
from benchmarks._shapes import ONE_SESSION
from benchmarks.measure import Figure, in_fresh_process, peak_megabytes, side_by_side
from netlift_estimator._cli.app import app
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions

_SMALL = 4e6
_GIGABYTE = 1e9
_ROUNDS = 5


def figures() -> Iterator[Figure]:
    yield from speed()
    yield from long_sessions()
    yield memory()


def long_sessions() -> Iterator[Figure]:
    for shape in ONE_SESSION:
        cases = {str(size): partial(_score, list(shape(size))) for size in (5_000, 20_000)}
        ratio = side_by_side(cases, rounds=3).ratio("20000", "5000")
        yield Figure(
            f"one session: four times the {shape.__name__.replace('_', ' ')}", ratio, "times", at_most=8
        )


def speed() -> Iterator[Figure]:
    for agent in AGENTS:
        with tempfile.TemporaryDirectory() as scratch:
            small, large = Path(scratch, "small"), Path(scratch, "large")
            few, many = write_logs(small, agent, _SMALL), write_logs(large, agent, 10 * _SMALL)
            cases = {
                "json": partial(_parse, large),
                "large": partial(_read, large, many),
                "small": partial(_read, small, few),
            }
            timings = side_by_side(cases, _ROUNDS)
        yield Figure(f"{agent}: logs to sessions", 10 * _SMALL / 1e6 / timings.seconds("large"), "MB/s")
        yield Figure(f"{agent}: against json.loads", timings.ratio("large", "json"), "times", at_most=4)
        yield Figure(f"{agent}: ten times the logs", timings.ratio("large", "small"), "times", at_most=12)


def memory() -> Figure:
    with tempfile.TemporaryDirectory() as scratch:
        sessions = sum(write_logs(Path(scratch, agent), agent, _GIGABYTE / len(AGENTS)) for agent in AGENTS)
        peak = in_fresh_process(_report, scratch, sessions)
    return Figure(f"netlift report on 1 GB of logs ({sessions:,} sessions)", peak, "MB", at_most=1000)


def _score(spans: list[Span]) -> None:
    [session] = read_sessions(spans, Notes())
    Scored.of(session, timedelta(0))


def _parse(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as lines:
            for line in lines:
                json.loads(line)


def _read(folder: Path, expected: int) -> None:
    notes = Notes()
    sessions = read_sessions(read_files([folder], notes, content=False), notes)
    calls = [len(turn.tools) for session in sessions for turn in session.turns]
    if notes.messages() or calls != [CALLS_PER_TURN] * TURNS * expected:
        raise RuntimeError(f"The logs were not read in full: {notes.messages()}")


def _report(folder: str, expected: int) -> float:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        app(["report", folder, "--format", "json"], standalone_mode=False)
    counted = sum(
        estimate["sessions"]
        for estimate in json.loads(printed.getvalue())["estimates"]
        if (estimate["metric"], estimate["task_type"], estimate["headline"])
        == ("net_improvement", "all", True)
    )
    if counted != expected:
        raise RuntimeError(f"The report counts {counted} of {expected} sessions.")
    return peak_megabytes()
