"""Traffic that grows in one way at a time. Each function gives the spans of a size."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from netlift_estimator._model.span import SECOND, Span

START = 1_767_225_600 * SECOND
_TICK = SECOND // 50
_ROOT = 10**12


def _span(
    number: int,
    attributes: dict[str, Any],
    *,
    at: int = 0,
    ticks: int = 1,
    trace: int = 1,
    parent: int = 0,
    agent: str = "shop",
) -> Span:
    start, above = START + (at or number) * _TICK, f"{parent:016x}" if parent else ""
    ids = f"{trace:032x}", f"{number + 1:016x}", above
    return Span(agent, *ids, "work", start, start + ticks * _TICK // 2, attributes)


def _own(operation: str, session: object = "s", **more: Any) -> dict[str, Any]:
    return {"gen_ai.operation.name": operation, "session.id": str(session), "netlift.status": "ok"} | more


def _turn(number: int, session: object = "s", agent: str = "shop", /, **more: Any) -> Span:
    said = {"netlift.signals": [["praise"], ["correction"], ["new_task"]][number % 3]}
    fields = said | {"netlift.turn.id": f"t{number}", "netlift.arm.model": "ab"[number % 2]} | more
    return _span(number, _own("invoke_agent", session, **fields), trace=number + 1, agent=agent)


def _call(number: int, name: str = "bash", /, **more: Any) -> dict[str, Any]:
    failed = {"netlift.status": "error", "process.exit.code": 1} if number % 3 else {"process.exit.code": 0}
    return _own("execute_tool", **{"gen_ai.tool.name": name} | failed | more)


def _long_turn(size: int) -> Span:
    return _span(_ROOT - 1, _own("invoke_agent", **{"netlift.signals": []}), at=-1, ticks=8 * size)


def _foreign(operation: str, **more: Any) -> dict[str, Any]:
    return {"gen_ai.operation.name": operation, "gen_ai.conversation.id": "s"} | more


def votes(size: int) -> Iterator[Span]:
    for at in range(size // 2):
        yield _turn(at)
        vote = {"session.id": "s", "netlift.feedback.signal": "praise", "netlift.feedback.turn": f"t{at}"}
        yield _span(size + at, vote, trace=size + at)


def failing_calls(size: int) -> Iterator[Span]:
    yield _long_turn(size)
    yield from (_span(at, _call(at), parent=_ROOT) for at in range(size))


def tool_names(size: int) -> Iterator[Span]:
    yield _long_turn(size)
    yield from (_span(at, _call(at, f"tool {at}"), parent=_ROOT) for at in range(size))


def nested_calls(size: int) -> Iterator[Span]:
    yield _long_turn(size)
    yield from (_span(at, _call(at, **{"netlift.subagent": True}), parent=at or _ROOT) for at in range(size))


def retries(size: int) -> Iterator[Span]:
    return (_turn(at, **{"netlift.status": "error", "netlift.signals": []}) for at in range(size))


def remote_subagents(size: int) -> Iterator[Span]:
    yield _long_turn(size)
    for at in range(size):
        yield _span(at, _own("invoke_agent", **{"netlift.signals": []}), parent=_ROOT, agent="worker")


def unanswered_calls(size: int) -> Iterator[Span]:
    yield _span(_ROOT - 1, _foreign("invoke_agent"), at=-1, ticks=4 * size)
    for at in range(0, size, 2):
        reply = [{"role": "assistant", "parts": [{"type": "tool_call", "id": f"c{at}", "name": "search"}]}]
        yield _span(at, _foreign("chat", **{"gen_ai.output.messages": json.dumps(reply)}), parent=_ROOT)
        tool = {"gen_ai.tool.name": "search", "gen_ai.tool.call.id": f"other{at}"}
        yield _span(at + 1, _foreign("execute_tool", **tool), parent=_ROOT)


def calls_of_two_instrumentations(size: int) -> Iterator[Span]:
    yield _long_turn(size)
    for at in range(0, size, 2):
        yield _span(at, _call(at), parent=_ROOT)
        yield _span(at + 1, _foreign("execute_tool", **{"gen_ai.tool.name": "search"}), parent=_ROOT)


def prompt_names(size: int) -> Iterator[Span]:
    return (_turn(at, **{f"netlift.prompt.{at}": "1"}) for at in range(size))


def plain_sessions(size: int) -> Iterator[Span]:
    return (_turn(at, at) for at in range(size))


def service_names(size: int) -> Iterator[Span]:
    return (_turn(at, at, f"shop-{at}") for at in range(size))


def components(size: int) -> Iterator[Span]:
    return (_turn(at, at, **{f"netlift.arm.prompt.{at}": "default"}) for at in range(size))


def feature_names(size: int) -> Iterator[Span]:
    return (_turn(at, at, **{f"netlift.feature.f{at}": 1}) for at in range(size))


def model_names(size: int) -> Iterator[Span]:
    return (_turn(at, at, **{"netlift.arm.model": f"{'mM'[at % 2]}{at // 2}"}) for at in range(size))


def task_types(size: int) -> Iterator[Span]:
    return (_turn(at, at, **{"netlift.task.type": f"type {at}"}) for at in range(size))


def arms_on_offer(size: int) -> Iterator[Span]:
    arms = ["a", "b", *map(str, range(size // 8))]
    for at in range(4):
        offer: dict[str, Any] = {"netlift.arm.style": "ab"[at // 2]}
        for component in ("model", "style"):
            offer[f"netlift.arms.{component}"] = arms
            offer[f"netlift.probabilities.{component}"] = [1 / len(arms)] * len(arms)
        yield _turn(at, at, **offer)


Shape = Callable[[int], Iterator[Span]]
ONE_SESSION: list[Shape] = [
    votes,
    failing_calls,
    tool_names,
    nested_calls,
    retries,
    remote_subagents,
    unanswered_calls,
    calls_of_two_instrumentations,
    prompt_names,
]
MADE_UP_NAMES: list[Shape] = [
    service_names,
    components,
    feature_names,
    model_names,
    task_types,
    arms_on_offer,
]
