"""Rows of the Collector's tables as spans.

Each is selected as one JSON array: orjson builds lists and dictionaries several times as fast as the
driver does. Values come back as strings, and so do 64-bit integers from some servers.
"""

from functools import lru_cache
from typing import Any

import orjson

from netlift_estimator._backends.clickhouse.table import KINDS
from netlift_estimator._model.span import Attributes, Event, Span
from netlift_estimator._otlp.logs import LogRecord, span_from_log
from netlift_estimator._otlp.rules import EMAIL, SERVICE_NAME, UNKNOWN_SERVICE, MalformedRequest

_KIND_NUMBERS = {name: number for number, name in enumerate(KINDS)}


def span_columns(pairs: str, dropped: str) -> str:
    return f"""
        ServiceName, TraceId, SpanId, ParentSpanId, SpanName, toUnixTimestamp64Nano(Timestamp), Duration,
        {pairs}, StatusCode IN ('Error', 'STATUS_CODE_ERROR'), StatusMessage, ScopeName, {dropped}, SpanKind,
        toJSONString(ResourceAttributes),
        arrayMap((name, time, pairs) -> (name, toUnixTimestamp64Nano(time), pairs),
                 Events.Name, Events.Timestamp, Events.Attributes)
    """


def span_from_row(row: list[Any]) -> Span:
    (
        service,
        trace,
        span,
        parent,
        name,
        start,
        length,
        pairs,
        error,
        message,
        scope,
        dropped,
        kind,
        origin,
        events,
    ) = row
    start = int(start)
    pairs.pop(EMAIL, None)
    return Span(
        service or UNKNOWN_SERVICE,
        trace,
        span,
        parent,
        name,
        start,
        # The Collector stores a negative duration modulo 2^64.
        start + length if (length := int(length)) < 1 << 63 else start,
        pairs,
        bool(error),
        message,
        scope,
        [Event(name, int(time), pairs) for name, time, pairs in events] if events else events,
        dropped,
        _KIND_NUMBERS.get(kind, 0),
        _resource(origin),
    )


def log_columns(event_name: str) -> str:
    return f"""
        ServiceName, toJSONString(ResourceAttributes), ScopeName, {event_name},
        toUnixTimestamp64Nano(Timestamp), TraceId, SpanId, Body, LogAttributes
    """


def span_from_log_row(row: list[Any]) -> Span | None:
    service, origin, scope, name, time, trace, span, body, pairs = row
    pairs.pop(EMAIL, None)
    record = LogRecord(name, int(time), 0, trace, span, body or None, pairs, 0)
    try:
        return span_from_log(record, service or UNKNOWN_SERVICE, _resource(origin), scope)
    except MalformedRequest:
        # A record without a time, which the receiver turns away as well.
        return None


@lru_cache(maxsize=1024)
def _resource(text: str) -> Attributes:
    return {key: value for key, value in orjson.loads(text).items() if key not in (SERVICE_NAME, EMAIL)}
