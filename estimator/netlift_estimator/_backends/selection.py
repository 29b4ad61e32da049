"""Taking whole sessions out of a batch of spans."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._sessions.reading import Reading, readings


def by_trace(spans: Iterable[Span]) -> dict[str, list[Span]]:
    traces = defaultdict(list)
    for span in spans:
        traces[span.trace_id].append(span)
    return traces


def without_sessions(spans: list[Span], unwanted: Callable[[Reading], bool]) -> list[Span]:
    """Their traces go too, except where another session shares one."""
    dropped: set[tuple[str, str]] = set()
    shared: set[str] = set()
    for reading in readings(spans, Notes()):
        if unwanted(reading):
            dropped.update((record.trace_id, record.span_id) for record in reading.records)
        else:
            shared.update(record.trace_id for record in reading.records)
    traces = {trace for trace, _ in dropped} - shared
    return [
        span for span in spans if span.trace_id not in traces and (span.trace_id, span.span_id) not in dropped
    ]
