"""Spans as rows of the `otel_traces` table."""

from collections.abc import Sequence, Sized
from functools import partial
from itertools import accumulate, chain

import orjson
import pyarrow as pa

from netlift_estimator._backends.clickhouse.roles import session_id_and_role
from netlift_estimator._backends.clickhouse.table import KINDS
from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._otlp.rules import SERVICE_NAME

SESSION_ID_COLUMN, ROLE_COLUMN = "SessionId", "Role"
"""What `roles.SESSION_ID` and `roles.ROLE` give. ClickHouse would plan both formulas anew for each insert."""

_TEXT = pa.string()
_TIME = pa.timestamp("ns", "UTC")


def rows_from_spans(spans: Sequence[Span]) -> pa.RecordBatch:
    origins = [(span.service, id(span.resource)) for span in spans]
    examples = dict(zip(origins, spans, strict=True))
    places = {origin: place for place, origin in enumerate(examples)}
    resources = [{SERVICE_NAME: span.service, **span.resource} for span in examples.values()]
    events = [event for span in spans for event in span.events]
    per_span = partial(pa.ListArray.from_arrays, _offsets([span.events for span in spans]))
    marks = list(map(session_id_and_role, spans))
    columns = {
        "Timestamp": pa.array([span.start for span in spans], _TIME),
        "TraceId": pa.array([span.trace_id for span in spans], _TEXT),
        "SpanId": pa.array([span.span_id for span in spans], _TEXT),
        "ParentSpanId": pa.array([span.parent_id for span in spans], _TEXT),
        "SpanName": pa.array([span.name for span in spans], _TEXT),
        "SpanKind": pa.array([KINDS[span.kind] for span in spans], _TEXT),
        "ServiceName": pa.array([span.service for span in spans], _TEXT),
        "ResourceAttributes": _maps(resources).take(pa.array([places[each] for each in origins], pa.int32())),
        "ScopeName": pa.array([span.scope for span in spans], _TEXT),
        "SpanAttributes": _maps([span.attributes for span in spans]),
        "Duration": pa.array([span.end - span.start for span in spans], pa.uint64()),
        "StatusCode": pa.array(["Error" if span.error else "Unset" for span in spans], _TEXT),
        "StatusMessage": pa.array([span.status_message for span in spans], _TEXT),
        "Events.Timestamp": per_span(pa.array([event.time for event in events], _TIME)),
        "Events.Name": per_span(pa.array([event.name for event in events], _TEXT)),
        "Events.Attributes": per_span(_maps([event.attributes for event in events])),
        "DroppedAttributes": pa.array([span.dropped_attributes for span in spans], pa.uint32()),
        SESSION_ID_COLUMN: pa.array([id for id, _ in marks], _TEXT),
        ROLE_COLUMN: pa.array([role for _, role in marks], pa.uint8()),
    }
    return pa.record_batch(columns)


def _maps(maps: Sequence[Attributes]) -> pa.MapArray:
    """Like the Collector, spells every value that is not a string as JSON.

    Flat lists of keys and values convert faster than pairs do.
    """
    keys = list(chain.from_iterable(maps))
    values = [
        value if type(value) is str else orjson.dumps(value).decode()
        for each in maps
        for value in each.values()
    ]
    return pa.MapArray.from_arrays(_offsets(maps), pa.array(keys, _TEXT), pa.array(values, _TEXT))


def _offsets(groups: Sequence[Sized]) -> pa.Array:
    return pa.array(list(accumulate(map(len, groups), initial=0)), pa.int32())
