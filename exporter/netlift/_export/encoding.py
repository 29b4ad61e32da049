"""Spans as an OTLP request, equal to what OpenTelemetry's encoder gives.

That encoder builds two messages for every attribute, which is most of what a span costs. Here attributes
are written straight in protobuf's wire format, and whatever is out of the ordinary is left to it.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans, Span, SpanFlags
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind

_LOCAL_PARENT = SpanFlags.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
_REMOTE_PARENT = _LOCAL_PARENT | SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_DOUBLE = struct.Struct("<d")

# Each tag is a field's number and wire type, from OTLP's trace.proto and common.proto.
_ATTRIBUTE = b"\x4a"
_KEY, _VALUE = b"\x0a", b"\x12"
_STRING, _BOOL, _INT, _FLOAT, _ARRAY, _ELEMENT = b"\x0a", b"\x10", b"\x18", b"\x21", b"\x2a", b"\x0a"


def encode(spans: Sequence[ReadableSpan]) -> bytes:
    """The body of an export request."""
    request = ExportTraceServiceRequest()
    for _, group in groupby(spans, attrgetter("resource", "instrumentation_scope")):
        alike = list(group)
        request.MergeFrom(encode_spans(alike[:1]))
        _add_all(alike[1:], request.resource_spans[-1].scope_spans[0])
    return request.SerializeToString()


def _add_all(spans: list[ReadableSpan], scope: ScopeSpans) -> None:
    written = _Attributes()
    fields = [written.of(span) if _is_ordinary(span) else None for span in spans]
    others = encode_spans([span for span, own in zip(spans, fields, strict=True) if own is None])
    encoded = (span for resource in others.resource_spans for span in resource.scope_spans[0].spans)
    for span, own in zip(spans, fields, strict=True):
        if own is None:
            scope.spans.append(next(encoded))
        else:
            _add(span, own, scope)


def _is_ordinary(span: ReadableSpan) -> bool:
    more = span.events or span.links or span.dropped_attributes or span.status.description
    return not (more or span.context.trace_state) and span.kind is SpanKind.INTERNAL


def _add(span: ReadableSpan, attributes: bytes, scope: ScopeSpans) -> None:
    context, parent = span.context, span.parent
    added = scope.spans.add(
        trace_id=context.trace_id.to_bytes(16),
        span_id=context.span_id.to_bytes(8),
        parent_span_id=parent.span_id.to_bytes(8) if parent else None,
        name=span.name,
        kind=Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=span.start_time,
        end_time_unix_nano=span.end_time,
        flags=_REMOTE_PARENT if parent and parent.is_remote else _LOCAL_PARENT,
    )
    added.status.code = span.status.status_code.value
    added.MergeFromString(attributes)


class _Attributes(dict[tuple[str, Any, type], bytes]):
    """Fields of a `Span` message, by an attribute's key, value and type. Most recur within a batch."""

    def of(self, span: ReadableSpan) -> bytes | None:
        """None if a value is of a rare type, or cannot be sent."""
        given = span.attributes or {}
        values = given.values()
        try:
            return b"".join(map(self.__getitem__, zip(given, values, map(type, values), strict=True)))
        except (TypeError, ValueError):
            return None

    def __missing__(self, attribute: tuple[str, Any, type]) -> bytes:
        key, value, kind = attribute
        if kind is tuple or (kind is float and not value):
            # These can be equal and still differ, as (1,) and (True,) or 0.0 and -0.0 do.
            attribute = key, repr(value), kind
            if known := self.get(attribute):
                return known
        content = _delimited(_KEY, key.encode()) + _delimited(_VALUE, _any_value(value))
        field = self[attribute] = _delimited(_ATTRIBUTE, content)
        return field


def _any_value(value: Any) -> bytes:
    kind = type(value)
    if kind is str:
        return _delimited(_STRING, value.encode())
    if kind is float:
        return _FLOAT + _DOUBLE.pack(value)
    if kind is bool:
        return _BOOL + _varint(value)
    if kind is int and -(2**63) <= value < 2**63:
        return _INT + _varint(value % 2**64)
    if kind is tuple:
        return _delimited(_ARRAY, b"".join([_delimited(_ELEMENT, _any_value(one)) for one in value]))
    raise TypeError(kind)


def _delimited(tag: bytes, content: bytes) -> bytes:
    return tag + _varint(len(content)) + content


@lru_cache(maxsize=4096)
def _varint(number: int) -> bytes:
    groups = bytearray()
    while number >= 0x80:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)
