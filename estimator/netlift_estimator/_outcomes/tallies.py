"""A session's work by the minute, for the watches, which cannot wait for the horizon."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model import column
from netlift_estimator._model.column import Coded, coded
from netlift_estimator._model.results import Watched
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.answers import Answer, answers_of
from netlift_estimator._outcomes.commands import MINUTE, Commands
from netlift_estimator._outcomes.cost import cost_of
from netlift_estimator._outcomes.errors import is_rated

_MOST = 2**31 - 1
STEPS: dict[Watched, float] = {"tool_time": 1e-3, "cost": 1e-6}
"""The watches of amounts, and the seconds or dollars that their counts are multiples of."""


class Ending(NamedTuple):
    """One way in which a piece of work can end."""

    watch: Watched
    model: str | None
    tool: str | None = None
    failed: bool = False
    cause: str | None = None
    """Of a failure: its error type or kind, or the model that stood in."""


Tally = tuple[tuple[Ending | Answer, int], int]
"""An ending and the minute since 1970, with how often or how much."""


@dataclass(frozen=True, slots=True)
class Tallies:
    ending: Coded[Ending | Answer]
    minute: NDArray[np.int32]
    count: NDArray[np.int32]

    @staticmethod
    def of(found: Sequence[Tally]) -> "Tallies":
        return Tallies(
            coded(key[0] for key, _ in found),
            column.counts([key[1] for key, _ in found]),
            column.counts([count for _, count in found]),
        )


def tallied(found: Iterable[tuple[Ending | Answer, int, int]]) -> tuple[Tally, ...]:
    """From endings, each with its minute and how often."""
    counts: dict[tuple[Ending | Answer, int], int] = defaultdict(int)
    for ending, minute, times in found:
        if times and 0 <= minute < _MOST:
            counts[ending, minute] += times
    return tuple(counts.items())


def tallies_of(
    session: Session, commands: Iterable[Commands], blind_tools: Collection[str]
) -> tuple[Tally, ...]:
    """`session` is priced."""
    return tallied(chain(_endings(session, blind_tools), _of_commands(commands), _amounts(session)))


def _amounts(session: Session) -> Iterator[tuple[Ending, int, int]]:
    """A tool's mean time in each minute, and the cost at the session's start.

    Dated by its latest work, a long session would be among the recent ones for longer than a short one.
    """
    found: dict[tuple[Ending, int], list[float]] = defaultdict(list)
    for turn in session.turns:
        for call in turn.tools:
            if call.seconds and call.status != "cancelled":
                ended = (call.start + round(call.seconds * SECOND)) // MINUTE
                found[Ending("tool_time", call.model, call.name), ended].append(call.seconds)
    if (cost := cost_of(session)) is not None:
        arm = session.assignments.get("model")
        found[Ending("cost", arm.arm if arm else None), session.start // MINUTE].append(cost)
    for (ending, minute), amounts in found.items():
        yield ending, minute, round(min(max(1, fmean(amounts) / STEPS[ending.watch]), _MOST))


def _endings(session: Session, blind_tools: Collection[str]) -> Iterator[tuple[Ending | Answer, int, int]]:
    arm = session.assignments.get("model")
    for turn in session.turns:
        # Every try counts, when it ends. Else a retry would erase a failure, or move it out of the period.
        for each in turn.tries if turn.id else ():
            yield Ending("turns", each.model, None, each.failed, each.error_type), each.end // MINUTE, 1
        for request in turn.requests:
            ending = Ending(
                "model_calls", request.model or turn.model, None, request.failed, request.error_type
            )
            yield ending, request.end // MINUTE, 1
        for answer, time in answers_of(turn, arm):
            yield answer, time // MINUTE, 1
        for call in turn.tools:
            if call.status != "cancelled" and call.fault != "cancelled" and is_rated(call, blind_tools):
                failed = call.status == "error" and call.fault != "expected"
                cause = call.kind if failed else None
                yield Ending("tool", call.model, call.name, failed, cause), call.start // MINUTE, 1


def _of_commands(commands: Iterable[Commands]) -> Iterator[tuple[Ending, int, int]]:
    for some in commands:
        if some.model:
            yield Ending("bash", some.model), some.minute, some.ran - some.failed
            yield Ending("bash", some.model, failed=True), some.minute, some.failed
