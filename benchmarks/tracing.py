"""What `@tool` and `@turn` cost the agent."""

import itertools
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import netlift
from benchmarks._calls import CALLS, ROUNDS, Case, bare_span, delivered, forget_settings, search, searches
from benchmarks._sink import Sink, running_sink
from benchmarks.measure import Figure, Timings, side_by_side

_LARGE = 5_000_000
_OUTAGE_CALLS = 1_000_000
_SENTENCES = (
    "Thanks, that works now.",
    "No, I meant the report for week {}, not the summary.",
    "It still fails when I upload more than {} rows.",
    "Can you add a test for the parser in orders_{}.py?",
    "Now write a short note to the team about release {}.",
    "Why does `load({})` return an empty list?",
    "That's not what I asked for, and the totals are wrong again.",
    "If it looks good, move the meeting to room {} and tell me who can't come.",
    "The customer wants the invoice split into {} payments, due at the end of each month.",
)


def figures() -> Iterator[Figure]:
    forget_settings()
    with running_sink() as sink:
        yield from _cost(sink)
    yield from _outage()


def _cost(sink: Sink) -> Iterator[Figure]:
    in_calls: dict[str, list[float]] = {"tool": [], "bare": []}
    timings = side_by_side(_cases(sink, in_calls), ROUNDS)
    netlift.shutdown()
    yield Figure("bare SDK span with 8 attributes", timings.seconds("bare") / CALLS * 1e6, "µs")
    on_thread = Timings({case: seconds[-ROUNDS:] for case, seconds in in_calls.items()})
    yield Figure("the same, on the agent's thread", on_thread.seconds("bare") / CALLS * 1e6, "µs")
    yield Figure(
        "@tool, plain / bare span, on the agent's thread", on_thread.ratio("tool", "bare"), "times", 1.4
    )
    for name, case, baseline, at_most in (
        ("@tool, plain / bare span", "tool", "bare", 1.2),
        ("@tool, shell / bare span", "shell", "bare", 1.4),
        ("@tool, shell, failing / bare span", "failing", "bare", None),
        ("@turn, 200 characters / bare span", "turn", "bare", 4),
        ("@turn, 5 MB message / 200 characters", "large turn", "turn", 20),
        ("@tool, 5 MB result / small result", "large tool", "tool", 20),
        ("@tool, shell, 5 MB output / small output", "large shell", "shell", 20),
        ("@tool, disabled / bare span", "disabled", "bare", 0.05),
    ):
        yield Figure(name, timings.ratio(case, baseline), "times", at_most)


def _cases(sink: Sink, in_calls: dict[str, list[float]]) -> dict[str, Case]:
    draws = random.Random(0)
    # No message or command comes twice, so that no cache can help.
    messages = iter([_prose(200, draws) for _ in range(CALLS * (ROUNDS + 1))])
    serial = itertools.count()
    large = [_prose(_LARGE, draws) for _ in range(4)]

    @netlift.turn
    def answer(message: str) -> str:
        return "Done. Is there anything else?"

    @netlift.tool
    def read_page(number: int) -> str:
        return large[number % len(large)]

    def shell(exit_code: int, stdout: str, stderr: str = "") -> Callable[[int], object]:
        @netlift.tool
        def bash(command: str) -> subprocess.CompletedProcess[str]:
            return subprocess.CompletedProcess(command, exit_code, stdout, stderr)

        return lambda _: bash(f"grep -n refund src/orders_{next(serial)}.py")

    def traced(
        call: Callable[[int], object], *, in_turn: bool = True, timed: list[float] | None = None
    ) -> Case:
        return delivered(call, lambda: netlift.flush(30), sink, lambda: _tracing(sink, in_turn), timed)

    tool = searches(netlift.tool(search))

    def disabled() -> None:
        os.environ["OTEL_SDK_DISABLED"] = "true"
        netlift.init()
        del os.environ["OTEL_SDK_DISABLED"]
        for number in range(CALLS):
            tool(number)

    return {
        "tool": traced(tool, timed=in_calls["tool"]),
        "bare": bare_span(sink, in_calls["bare"]),
        "shell": traced(shell(0, "12:def refund(order):\n")),
        "failing": traced(shell(2, "", "grep: src/orders.py: No such file or directory\n")),
        "turn": traced(lambda _: answer(next(messages)), in_turn=False),
        "large turn": traced(lambda number: answer(large[number % len(large)]), in_turn=False),
        "large tool": traced(read_page),
        "large shell": traced(shell(0, large[0])),
        "disabled": disabled,
    }


@contextmanager
def _tracing(sink: Sink, in_turn: bool) -> Iterator[None]:
    netlift.init(agent="benchmark", endpoint=sink.url, capture_content=True)
    with netlift.session("conversation-1"):
        netlift.assign("model", ["small", "large"])
        with netlift.turn("Find the refund policy") if in_turn else nullcontext():
            yield


def _prose(length: int, draws: random.Random) -> str:
    sentences = draws.choices(_SENTENCES, k=length // min(map(len, _SENTENCES)) + 1)
    return " ".join(sentence.format(draws.randrange(10, 100_000)) for sentence in sentences)[:length]


def _outage() -> Iterator[Figure]:
    # Bound but not listening: connections are refused, and no other program can take the port.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        output = subprocess.check_output(
            [sys.executable, "-m", "benchmarks._outage", url, str(_OUTAGE_CALLS)]
        )
        exited_at = time.time()
    agent = json.loads(output)
    yield Figure(f"collector down: memory added by {_OUTAGE_CALLS:,} calls", agent["megabytes"], "MB", 100)
    yield Figure("collector down: time to exit", exited_at - agent["ended_at"], "s", 3)
