"""A session's work by the minute, for the watches, which cannot wait for the horizon."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import fsum
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model import column
from netlift_estimator._model.column import Coded, coded
from netlift_estimator._model.results import Watched
from netlift_estimator._model.session import Assignment, Session, ToolCall, Turn
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.answers import Answer, answers_of
from netlift_estimator._outcomes.errors import is_error, is_rated

MINUTE = 60 * SECOND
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


_Key = tuple[Ending | Answer, int]
Tally = tuple[_Key, int]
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


class SessionTallies(NamedTuple):
    tallies: tuple[Tally, ...]
    commands: int
    failed_commands: int
    """By the model's fault."""


def tallies_of(session: Session, cost: float | None, blind_tools: Collection[str]) -> SessionTallies:
    """The cost is dated by the session's start. By its latest work, a long one would be recent for longer."""
    arm, ends, commands, failed = session.assignments.get("model"), list[_Key](), 0, 0
    amounts: dict[_Key, list[float]] = defaultdict(list)
    for turn in session.turns:
        ends += _of_turn(turn, arm)
        for call in turn.tools:
            if call.status == "cancelled":
                continue
            if call.seconds:
                ended = (call.start + round(call.seconds * SECOND)) // MINUTE
                amounts[_ending("tool_time", call.model, call.name), ended].append(call.seconds)
            if not is_rated(call, blind_tools):
                continue
            if call.fault != "cancelled":
                ends.append((_of_call(call), call.start // MINUTE))
            if call.shell:
                commands, failed = commands + 1, failed + (error := is_error(call))
                if call.model:
                    ends.append((_ending("bash", call.model, None, error), call.start // MINUTE))
    if cost is not None:
        amounts[_ending("cost", arm.arm if arm else None), session.start // MINUTE].append(cost)
    counts = Counter(ends)
    for key, own in amounts.items():
        steps = fsum(own) / len(own) / STEPS[cast(Ending, key[0]).watch]
        counts[key] = round(min(max(1, steps), _MOST))
    return SessionTallies(
        tuple([each for each in counts.items() if 0 <= each[0][1] < _MOST]), commands, failed
    )


_ending = lru_cache(maxsize=4096)(Ending)


def _of_call(call: ToolCall) -> Ending:
    if call.status == "error" and call.fault != "expected":
        return _ending("tool", call.model, call.name, True, call.kind)
    return _ending("tool", call.model, call.name)


def _of_turn(turn: Turn, arm: Assignment | None) -> Iterator[_Key]:
    # Every try counts, when it ends. Else a retry would erase a failure, or move it out of the period.
    for each in turn.tries if turn.id else ():
        yield _ending("turns", each.model, None, each.failed, each.error_type), each.end // MINUTE
    for request in turn.requests:
        ending = _ending("model_calls", request.model or turn.model, None, request.failed, request.error_type)
        yield ending, request.end // MINUTE
    for answer, time in answers_of(turn, arm):
        yield answer, time // MINUTE
