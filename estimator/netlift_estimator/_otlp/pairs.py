"""The attributes of all spans of a protobuf request, end to end.

Most of decoding is making a Python object for each message, and most attributes recur from span to span.
So the request is read again under a looser schema, which leaves them as bytes, and each is decoded once.
That rests on a rule of protobuf: if a field that is not repeated comes several times, its messages are
merged, and their repeated fields are joined.
"""

from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

_PACKAGE = "netlift.pairs"
_ONE, _MANY = Field.LABEL_OPTIONAL, Field.LABEL_REPEATED
# The names and numbers of the fields are OTLP's.
_SCHEMA = {
    "Request": [Field(name="resource_spans", number=1, label=_ONE, type_name="ResourceSpans")],
    "ResourceSpans": [Field(name="scope_spans", number=2, label=_ONE, type_name="ScopeSpans")],
    "ScopeSpans": [Field(name="spans", number=2, label=_ONE, type_name="Span")],
    "Span": [Field(name="attributes", number=9, label=_MANY, type=Field.TYPE_BYTES)],
    "KeyValue": [
        Field(name="key", number=1, label=_MANY, type=Field.TYPE_STRING),
        Field(name="value", number=2, label=_MANY, type_name=f".{AnyValue.DESCRIPTOR.full_name}"),
    ],
}


def _message_classes(*names: str) -> list[Any]:
    file = FileDescriptorProto(
        name="netlift/pairs.proto",
        package=_PACKAGE,
        syntax="proto3",
        dependency=[AnyValue.DESCRIPTOR.file.name],
    )
    for name, fields in _SCHEMA.items():
        file.message_type.add(name=name, field=fields)
    found = descriptor_pool.Default().AddSerializedFile(file.SerializeToString()).message_types_by_name
    return [message_factory.GetMessageClass(found[name]) for name in names]


_Request, _KeyValues = _message_classes("Request", "KeyValue")


def span_pairs(request: bytes, decode: Callable[[AnyValue], Any]) -> Iterator[tuple[str, Any]] | None:
    """Of a request that is known to be valid. None if an attribute lacks its key or its value.

    Equal attributes share one value, so a list or dictionary among them must not be changed.
    """
    encoded = _Request.FromString(request).resource_spans.scope_spans.spans.attributes[:]
    distinct = dict.fromkeys(encoded)
    merged = _KeyValues.FromString(b"".join(distinct))
    keys = merged.key[:]
    values = [each.string_value or each.int_value or decode(each) for each in merged.value]
    if not len(keys) == len(values) == len(distinct) or None in values:
        return None
    return map(dict(zip(distinct, zip(keys, values, strict=True), strict=True)).__getitem__, encoded)
