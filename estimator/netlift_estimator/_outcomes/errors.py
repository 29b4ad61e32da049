"""Which failed calls count against the model, and which of them it made good."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from netlift._shared.shell.tool_faults import CUSTOM_EXCEPTION
from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._outcomes.tasks import Task

LOOP_FROM = 3


def is_error(call: ToolCall) -> bool:
    """A failure that is the model's fault, or shows no cause. An exception class of its own is a cause."""
    unexplained = call.fault is None and call.kind != CUSTOM_EXCEPTION
    return call.status == "error" and (call.fault == "model" or unexplained)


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


def own_calls(task: Task, arm: str | None) -> list[tuple[int, ToolCall]]:
    """The finished calls of the session's model in order, each with its turn's position.

    Those of a sub-agent on another model are that model's.
    """
    return [
        (position, call)
        for position, turn in enumerate(task.turns)
        for call in turn.tools
        if call.status != "cancelled" and (not call.subagent or call.model in (turn.model, arm))
    ]


def threads(calls: Iterable[ToolCall]) -> list[list[ToolCall]]:
    """The main thread's calls and each sub-agent's. Sub-agents that work at once do not answer each other."""
    found: dict[tuple[str, str] | None, list[ToolCall]] = defaultdict(list)
    for call in calls:
        found[(call.trace_id, call.thread) if call.subagent else None].append(call)
    return list(found.values())


def unrecovered(calls: list[tuple[int, ToolCall]]) -> list[tuple[int, ToolCall]]:
    """The errors after which the same program or tool never succeeded."""
    if all(call.status == "ok" for _, call in calls):
        return []
    succeeded: set[tuple[bool, str]] = set()
    left = []
    for position, call in reversed(calls):
        if call.status == "ok":
            succeeded.update(_subject(call, name) for name in call.programs or (call.program,))
        elif is_error(call) and _subject(call, call.program) not in succeeded:
            left.append((position, call))
    return left[::-1]


def looping(calls: list[ToolCall]) -> list[ToolCall]:
    """For each call of one thread that failed three times running, its third failure.

    Only errors count. It is right to run the tests again after each edit, or to try again after a time-out.
    """
    failures: Counter[str] = Counter()
    found = []
    for call in calls:
        if call.call_hash is None:
            continue
        if call.status == "ok":
            failures[call.call_hash] = 0
        elif is_error(call):
            failures[call.call_hash] += 1
            if failures[call.call_hash] == LOOP_FROM:
                found.append(call)
    return found


def _subject(call: ToolCall, program: str | None) -> tuple[bool, str]:
    # Without its version, so that python3 makes good a missing python.
    return (True, program.rstrip("0123456789.")) if call.shell and program else (False, call.name)


def commands_to_recover(calls: list[tuple[int, ToolCall]]) -> list[int]:
    """For each program that failed and then succeeded, the commands after its first failure until then."""
    if all(call.status == "ok" for _, call in calls):
        return []
    failed_at: dict[tuple[bool, str], int] = {}
    waits = []
    for at, call in enumerate(call for _, call in calls if call.shell):
        if call.status == "ok":
            subjects = dict.fromkeys(_subject(call, name) for name in call.programs or (call.program,))
            waits += [at - failed_at.pop(subject) for subject in subjects if subject in failed_at]
        elif is_error(call):
            failed_at.setdefault(_subject(call, call.program), at)
    return waits
