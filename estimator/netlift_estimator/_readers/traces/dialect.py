"""What netlift needs to know about another instrumentation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from netlift_estimator._model.session import Gap
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces.records import Record

__all__ = ["Dialect", "Gap"]


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    recognises: Callable[[Span], bool]
    """Whether a span or log record is this instrumentation's. The first dialect to say so reads it."""
    read: Callable[[Span, Record], None]
    """Fills in the record, which already has the span's place, session id and user."""
    cures: Mapping[Gap, str]
    """For each gap, a sentence with the setting that closes it."""
    session_keys: tuple[str, ...] = ()
    """Attributes that hold the session id, besides OpenTelemetry's two."""
    user_keys: tuple[str, ...] = ()
    """Attributes that hold the user's id, where `user.id` does not."""
    reconcile: Callable[[list[Record]], None] | None = None
    """Given one session's records of this dialect in time order, settles what no single record shows."""
