"""Which failed calls count against the model, and which of them it made good."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from netlift._shared.shell.tool_faults import CUSTOM_EXCEPTION
from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._outcomes.tasks import Task

LOOP_FROM = 3

_Subject = tuple[bool, str]
"""Whether it is a program rather than a tool, and its name."""


def is_error(call: ToolCall) -> bool:
    """A failure that is the model's fault, or shows no cause. An exception class of its own is a cause."""
    if call.status != "error":
        return False
    return call.fault == "model" or (call.fault is None and call.kind != CUSTOM_EXCEPTION)


def is_blocked(task: Task, turn: Turn) -> bool:
    """The turn ended in an error straight after a call that failed by no fault of the model's.

    A command with an exit code has returned as usual, so it did not end the turn.
    """
    if turn.status != "error" or task.guarded or (turn.requests and turn.requests[-1].failed):
        return False
    last = next((call for call in reversed(turn.tools) if call.status != "cancelled"), None)
    return last is not None and last.status == "error" and last.exit_code is None and not is_error(last)


def is_rated(call: ToolCall, blind_tools: Collection[str]) -> bool:
    """Whether a rate of success can count it."""
    return call.ending_known and not (call.shell and call.name in blind_tools)


def own_calls(task: Task, arm: str | None) -> list[ToolCall]:
    """The finished calls of the session's model in order. A sub-agent's on another model are that model's."""
    return [
        call
        for turn in task.turns
        for call in turn.tools
        if call.status != "cancelled" and (not call.subagent or call.model in (turn.model, arm))
    ]


def threads(calls: Iterable[ToolCall]) -> list[list[ToolCall]]:
    """The main thread's calls and each sub-agent's. Sub-agents that work at once do not answer each other."""
    found: dict[tuple[str, str] | None, list[ToolCall]] = defaultdict(list)
    for call in calls:
        found[(call.trace_id, call.thread) if call.subagent else None].append(call)
    return list(found.values())


def unrecovered(calls: list[ToolCall]) -> list[ToolCall]:
    """The errors after which the same program or tool never succeeded."""
    waiting: dict[_Subject, list[ToolCall]] = {}
    for call in calls:
        if call.status != "ok":
            if is_error(call):
                waiting.setdefault(_subject(call, call.program), []).append(call)
        elif waiting:
            for name in call.programs or (call.program,):
                waiting.pop(_subject(call, name), None)
    return [call for errors in waiting.values() for call in errors]


def looping(calls: list[ToolCall]) -> list[ToolCall]:
    """For each call of one thread that failed three times running, its third failure.

    Only errors count. It is right to run the tests again after each edit, or to try again after a time-out.
    """
    failures: dict[str, int] = {}
    found = []
    for call in calls:
        if call.call_hash is None:
            continue
        if call.status == "ok":
            if call.call_hash in failures:
                del failures[call.call_hash]
        elif is_error(call):
            times = failures[call.call_hash] = failures.get(call.call_hash, 0) + 1
            if times == LOOP_FROM:
                found.append(call)
    return found


def _subject(call: ToolCall, program: str | None) -> _Subject:
    # Without its version, so that python3 makes good a missing python.
    return (True, program.rstrip("0123456789.")) if call.shell and program else (False, call.name)


def commands_to_recover(commands: list[ToolCall]) -> list[int]:
    """For each program that failed and then succeeded, the commands after its first failure until then."""
    failed_at: dict[_Subject, int] = {}
    waits = []
    for at, call in enumerate(commands):
        if call.status != "ok":
            if is_error(call):
                failed_at.setdefault(_subject(call, call.program), at)
        elif failed_at:
            for name in call.programs or (call.program,):
                if (failed := failed_at.pop(_subject(call, name), None)) is not None:
                    waits.append(at - failed)
    return waits
