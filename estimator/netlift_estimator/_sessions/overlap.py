"""Where netlift and another instrumentation both saw the same work, netlift's account stands."""

from collections import defaultdict, deque
from itertools import islice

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
    by_span: dict[tuple[str, str], Record] = {}
    children: dict[tuple[str, str], list[Record]] = defaultdict(list)
    namesakes: dict[tuple[str, str], deque[Record]] = defaultdict(deque)
    for record in records:
        if not record.native and isinstance(record.work, ToolCall):
            by_span.setdefault((record.trace_id, record.span_id), record)
            children[record.trace_id, record.parent_id].append(record)
            namesakes[record.trace_id, record.work.name].append(record)
    repeated: set[int] = set()
    for own in records:
        if not (own.native and isinstance(own.work, ToolCall)):
            continue
        queue = namesakes.get((own.trace_id, own.work.name), deque())
        # One that ended before this call began is too early for all later ones as well.
        while queue and (id(queue[0]) in repeated or queue[0].end < own.start - _SLACK):
            queue.popleft()
        near = [*children.get((own.trace_id, own.span_id), ()), *islice(queue, 1)]
        twins = [
            by_span.get((own.trace_id, own.parent_id)),
            *(other for other in near if _same_name_and_time(own, other)),
        ]
        if twin := next((other for other in twins if other and id(other) not in repeated), None):
            repeated.add(id(twin))
    return repeated


def _same_name_and_time(one: Record, other: Record) -> bool:
    assert isinstance(one.work, ToolCall)
    assert isinstance(other.work, ToolCall)
    return (
        one.work.name == other.work.name
        and one.start - _SLACK <= other.end
        and other.start - _SLACK <= one.end
    )
