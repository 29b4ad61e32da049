"""Shell tools that show some endings and hide the rest by outcome, so that no rate can be taken of them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from netlift_estimator._model.session import Session

_FEW = 0.1


class Endings(NamedTuple):
    """How the finished commands of one tool ended."""

    tool: str
    succeeded: int
    failed: int
    unknown: int


class Blindness(NamedTuple):
    """Of one agent."""

    tools: frozenset[str] = frozenset()
    total: bool = False
    """It has no other shell tool."""


SIGHTED = Blindness()


def endings_of(session: Session) -> tuple[Endings, ...]:
    counts: dict[str, list[int]] = {}
    for turn in session.turns:
        for call in turn.tools:
            if call.shell and call.status != "cancelled":
                count = counts.setdefault(call.name, [0, 0, 0])
                count[0 if call.succeeded else 1 if call.ending_known else 2] += 1
    return tuple(Endings(tool, *count) for tool, count in counts.items())


def blindness(sessions: Mapping[tuple[str, tuple[Endings, ...]], int]) -> dict[str, Blindness]:
    """By agent, of those with a tool that leaves many endings unknown and hardly ever shows a success.

    What such a tool does show is the calls that raised or timed out, which are no sample of its commands.
    `sessions` are counted by agent and endings.
    """
    totals: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0, 0, 0]))
    for (agent, endings), times in sessions.items():
        for tool, *counts in endings:
            totals[agent][tool] = [a + b * times for a, b in zip(totals[agent][tool], counts, strict=True)]
    found = {}
    for agent, tools in totals.items():
        if blind := frozenset(tool for tool, counts in tools.items() if _is_blind(*counts)):
            found[agent] = Blindness(blind, total=len(blind) == len(tools))
    return found


def _is_blind(succeeded: int, failed: int, unknown: int) -> bool:
    return succeeded < _FEW * unknown and unknown > _FEW * failed
