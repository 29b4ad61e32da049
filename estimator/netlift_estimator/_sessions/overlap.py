"""Where netlift and another instrumentation both saw the same work, netlift's account stands."""

from collections import defaultdict

from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._model.span import SECOND
from netlift_estimator._readers.traces.records import Record

# Two spans of one call need not nest exactly: some instrumentations time it from callbacks.
_SLACK = SECOND // 100


def without_overlap(records: list[Record]) -> list[Record]:
    """`records` are one session's, in time order. Work that only the other one saw is kept."""
    if all(record.native for record in records) or not any(record.native for record in records):
        return records
    has_turns = any(record.native and isinstance(record.work, Turn) for record in records)
    repeated = _repeated_calls(records)
    for record in records:
        if id(record) in repeated or (has_turns and not record.native and isinstance(record.work, Turn)):
            record.work = None
    return records


def _repeated_calls(records: list[Record]) -> set[int]:
    """Each of netlift's calls stands for at most one other: its parent or child, else its namesake."""
    others: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        if not record.native and isinstance(record.work, ToolCall):
            others[record.trace_id].append(record)
    repeated = set()
    for own in records:
        if own.native and isinstance(own.work, ToolCall):
            candidates = others[own.trace_id]
            twin = next((other for other in candidates if _nested(own, other)), None) or next(
                (other for other in candidates if _same_name_and_time(own, other)), None
            )
            if twin is not None:
                candidates.remove(twin)
                repeated.add(id(twin))
    return repeated


def _nested(one: Record, other: Record) -> bool:
    return other.span_id == one.parent_id or (
        other.parent_id == one.span_id and _same_name_and_time(one, other)
    )


def _same_name_and_time(one: Record, other: Record) -> bool:
    assert isinstance(one.work, ToolCall)
    assert isinstance(other.work, ToolCall)
    return (
        one.work.name == other.work.name
        and one.start - _SLACK <= other.end
        and other.start - _SLACK <= one.end
    )
