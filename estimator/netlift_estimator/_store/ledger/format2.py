"""A session's JSON in a ledger of format 2. It only adds optional fields, so it reads format 1 as it is."""

from netlift_estimator._store.ledger import format1
from netlift_estimator._store.ledger.format1 import Assignment, Feedback

__all__ = ["Assignment", "Feedback", "Session", "ToolCall", "Turn"]


class ToolCall(format1.ToolCall, omit_defaults=True):
    acts: tuple[str, ...] = ()


class Turn(format1.Turn, omit_defaults=True):
    tools: tuple[ToolCall, ...]
    probabilities: dict[str, float] | None = None
    cues: frozenset[str] = frozenset()
    continuity: float | None = None


class Session(format1.Session):
    turns: tuple[Turn, ...]
