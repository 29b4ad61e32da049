"""Spans as an OTLP request, which reads the same as that of OpenTelemetry's encoder.

That encoder builds two messages for every attribute, which is most of what a span costs. Here spans
are written straight in protobuf's wire format, and whatever is out of the ordinary is left to it.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.trace.v1.trace_pb2 import Span, SpanFlags, Status
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind, StatusCode

_LOCAL = SpanFlags.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
_REMOTE = _LOCAL | SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_EIGHT_BYTES = struct.Struct("<Q")
_DOUBLE = struct.Struct("<d")

# Each tag is a field's number and wire type, from OTLP's .proto files. That of an id includes its length.
_RESOURCE_SPANS, _SCOPE_SPANS, _SPAN = b"\x0a", b"\x12", b"\x12"
_TRACE_ID, _SPAN_ID, _PARENT_ID = b"\x0a\x10", b"\x12\x08", b"\x22\x08"
_START, _END, _ATTRIBUTE = b"\x39", b"\x41", b"\x4a"
_KEY, _VALUE = b"\x0a", b"\x12"
_STRING, _BOOL, _INT, _FLOAT, _ARRAY, _ELEMENT = b"\x0a", b"\x10", b"\x18", b"\x21", b"\x2a", b"\x0a"


def encode(spans: Sequence[ReadableSpan]) -> bytes:
    """The body of an export request."""
    groups = groupby(spans, attrgetter("resource", "instrumentation_scope"))
    return b"".join([_delimited(_RESOURCE_SPANS, _of_one_scope(list(alike))) for _, alike in groups])


def _of_one_scope(spans: list[ReadableSpan]) -> bytes:
    attributes = _Attributes()
    written = [_span(span, attributes) for span in spans]
    left = encode_spans([span for span, own in zip(spans, written, strict=True) if own is None])
    others = (span for resource in left.resource_spans for span in resource.scope_spans[0].spans)
    fields = [_delimited(_SPAN, own or next(others).SerializeToString()) for own in written]
    [resource] = encode_spans(spans[:1]).resource_spans
    scope = resource.scope_spans.pop()
    del scope.spans[:]
    return resource.SerializeToString() + _delimited(
        _SCOPE_SPANS, b"".join([scope.SerializeToString(), *fields])
    )


def _span(span: ReadableSpan, attributes: "_Attributes") -> bytes | None:
    """None for one that is out of the ordinary, or has a value that is."""
    context, parent, status = span.context, span.parent, span.status
    more = span.events or span.links or span.dropped_attributes or status.description or context.trace_state
    if more or span.kind is not SpanKind.INTERNAL:
        return None
    try:
        return b"".join(
            [
                _TRACE_ID + context.trace_id.to_bytes(16) + _SPAN_ID + context.span_id.to_bytes(8),
                _PARENT_ID + parent.span_id.to_bytes(8) if parent else b"",
                _START + _EIGHT_BYTES.pack(span.start_time) + _END + _EIGHT_BYTES.pack(span.end_time),
                _recurring(span.name, status.status_code, bool(parent and parent.is_remote)),
                *attributes.of(span.attributes or {}),
            ]
        )
    except (TypeError, ValueError, struct.error):
        return None


@lru_cache(maxsize=256)
def _recurring(name: str, code: StatusCode, remote_parent: bool) -> bytes:
    """The fields that many spans have in common. Protobuf takes fields in any order."""
    status: Any = code.value
    flags = _REMOTE if remote_parent else _LOCAL
    return Span(
        name=name, kind=Span.SPAN_KIND_INTERNAL, status=Status(code=status), flags=flags
    ).SerializeToString()


class _Attributes(dict[tuple[str, Any, type], bytes]):
    """Fields of a `Span` message, by an attribute's key, value and type. Most recur within a batch."""

    def of(self, given: Mapping[str, Any]) -> Iterator[bytes]:
        values = given.values()
        return map(self.__getitem__, zip(given, values, map(type, values), strict=True))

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
