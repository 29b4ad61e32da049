"""Bounds on what a request may cost once decoded, which its length does not bound.

Two bytes make an empty message that takes a hundred in memory, and a resource that is sent once is
stored with every span.
"""

from collections.abc import Iterator

import numpy as np
import orjson
from google.protobuf.message import Message

from netlift_estimator._model.span import Attributes

MAX_SPANS = 200_000
MAX_REPEATED_BYTES = 128 << 20

# 64 MiB of ordinary spans stays under both.
MAX_PROTOBUF_VALUES = 8_000_000
MAX_JSON_VALUES = 6_000_000

_MARKS = b"{[,"
"""Every value of JSON follows one of these."""
_PIECE = 1 << 20

# A span, event or link weighs about as much as ten keys or values.
_LIGHT_MESSAGES = ("KeyValue", "AnyValue", "ArrayValue", "KeyValueList", "Status")
_HEAVY = 10

# Weighing costs more than decoding, and a request this short cannot do harm.
_ALWAYS_LIGHT_BYTES = 2 << 20

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_FIXED_BYTES = {_FIXED64: 8, _FIXED32: 4}
# Where protobuf's parser gives up too.
_MAX_DEPTH = 100


class TooLarge(Exception):
    """Sending the request again cannot help, but sending it in parts can."""


class Quota:
    """What one request may still hold."""

    def __init__(self) -> None:
        self._spans = 0
        self._repeated_bytes = 0
        self._resource: Attributes | None = None
        self._resource_bytes = 0

    def take(self, spans: int, service: str, resource: Attributes, scope: str) -> None:
        if resource is not self._resource:
            self._resource, self._resource_bytes = resource, len(orjson.dumps([service, resource]))
        self._spans += spans
        self._repeated_bytes += spans * (self._resource_bytes + len(scope))
        if self._spans > MAX_SPANS:
            raise TooLarge(f"the request has over {MAX_SPANS:,} spans or log records")
        if self._repeated_bytes > MAX_REPEATED_BYTES:
            raise TooLarge(
                f"the resource, stored with every span, comes to over {MAX_REPEATED_BYTES:,} bytes"
            )


def check_json_weight(body: bytes) -> None:
    if sum(map(body.count, _MARKS)) > MAX_JSON_VALUES and _marks_outside_text(body) > MAX_JSON_VALUES:
        raise TooLarge(f"the request has too many values (over {MAX_JSON_VALUES:,})")


def _marks_outside_text(body: bytes) -> int:
    unescaped = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    marks, in_text = 0, False
    for start in range(0, len(unescaped), _PIECE):
        piece = unescaped[start : start + _PIECE]
        inside = np.logical_xor.accumulate(piece == ord('"')) ^ in_text
        marks += sum(map(piece[~inside].tobytes().count, _MARKS))
        in_text = bool(inside[-1])
    return marks


def check_protobuf_weight(body: bytes, kind: type[Message]) -> None:
    """Raises ValueError if the body turns out not to be protobuf."""
    if len(body) <= _ALWAYS_LIGHT_BYTES:
        return
    weight = 0
    for name in _messages(body, kind):
        weight += 1 if name in _LIGHT_MESSAGES else _HEAVY
        if weight > MAX_PROTOBUF_VALUES:
            raise TooLarge(f"the request has too many values (over {MAX_PROTOBUF_VALUES:,})")


def _messages(body: bytes, request: type[Message]) -> Iterator[str]:
    """The type of every message within the body, found without building any."""
    position = 0
    enclosing = [(request.DESCRIPTOR, len(body))]
    while enclosing:
        kind, end = enclosing[-1]
        if position == end:
            enclosing.pop()
            continue
        if position > end or len(enclosing) > _MAX_DEPTH:
            raise ValueError("a message is cut short or nested too deeply")
        tag, position = _varint(body, position)
        if tag & 7 in _FIXED_BYTES:
            position += _FIXED_BYTES[tag & 7]
        elif tag & 7 == _VARINT:
            _, position = _varint(body, position)
        elif tag & 7 == _DELIMITED:
            length, position = _varint(body, position)
            field = kind.fields_by_number.get(tag >> 3)
            if field is not None and (inner := field.message_type) is not None:
                enclosing.append((inner, position + length))
                yield inner.name
            else:
                position += length
        else:
            raise ValueError("a wire type that OTLP does not use")


def _varint(body: bytes, position: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(body[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, position + index + 1
    raise ValueError("a number is cut short")
