"""When a session's commands ran and how many failed, for the checks that cannot wait for the horizon."""

from collections.abc import Collection
from typing import NamedTuple

from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.errors import is_error, is_rated

MINUTE = 60 * SECOND


class Commands(NamedTuple):
    model: str | None
    minute: int
    """Since 1970."""
    ran: int
    failed: int
    """By the model's fault."""


def commands_of(session: Session, blind_tools: Collection[str] = ()) -> tuple[Commands, ...]:
    counts: dict[tuple[str | None, int], list[int]] = {}
    for turn in session.turns:
        for call in turn.tools:
            if call.shell and call.status != "cancelled" and is_rated(call, blind_tools):
                count = counts.setdefault((call.model, call.start // MINUTE), [0, 0])
                count[0] += 1
                count[1] += is_error(call)
    return tuple(Commands(model, minute, *count) for (model, minute), count in counts.items())
