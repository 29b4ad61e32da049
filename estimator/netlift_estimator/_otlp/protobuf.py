"""OTLP's binary encoding. Bytes values become base64 text, as they are in OTLP/JSON and ClickHouse."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from netlift_estimator._model.span import Attributes, Event, Span
from netlift_estimator._otlp.limits import Quota, check_protobuf_weight
from netlift_estimator._otlp.logs import LogRecord, span_from_log
from netlift_estimator._otlp.pairs import span_pairs
from netlift_estimator._otlp.rules import (
    EMAIL,
    NO_SPAN,
    SERVICE_NAME,
    STATUS_ERROR,
    MalformedRequest,
    check_ids,
    checked_time,
    decode_each,
    take_service,
)

_Request = TypeVar("_Request", bound=Message)

_KINDS = trace_pb2.Span.SpanKind.values()

# `span_pairs` holds several copies of a request.
_SMALL_BYTES = 8 << 20


def spans_from_protobuf(
    request: ExportTraceServiceRequest | bytes, rejected: list[str] | None = None, quota: Quota | None = None
) -> list[Span]:
    """The spans of a request, parsed or not. See `decode_each` for `rejected`."""
    parsed = _parsed(request, ExportTraceServiceRequest, quota)
    pairs = (
        span_pairs(request, _value) if isinstance(request, bytes) and len(request) <= _SMALL_BYTES else None
    )
    decode = partial(_span, pairs)
    spans = []
    for group in parsed.resource_spans:
        resource = _attributes(group.resource.attributes)
        service = take_service(resource)
        for scoped in group.scope_spans:
            origin = (service, resource, scoped.scope.name)
            spans += decode_each(scoped.spans, decode, origin, rejected, quota)
    return spans


def logs_from_protobuf(
    request: ExportLogsServiceRequest | bytes, rejected: list[str] | None = None, quota: Quota | None = None
) -> list[Span]:
    """The events of a request, parsed or not. See `decode_each` for `rejected`."""
    spans = []
    for group in _parsed(request, ExportLogsServiceRequest, quota).resource_logs:
        resource = _attributes(group.resource.attributes)
        service = take_service(resource)
        for scoped in group.scope_logs:
            origin = (service, resource, scoped.scope.name)
            spans += decode_each(scoped.log_records, _log, origin, rejected, quota)
    return spans


def _parsed(request: _Request | bytes, kind: type[_Request], quota: Quota | None) -> _Request:
    if not isinstance(request, bytes):
        return request
    try:
        if quota is not None:
            check_protobuf_weight(request, kind)
        return kind.FromString(request)
    except (DecodeError, ValueError):
        raise MalformedRequest(f"not a protobuf {kind.__name__}, or nested too deeply") from None


def _log(log: logs_pb2.LogRecord, service: str, resource: Attributes, scope: str) -> Span | None:
    record = LogRecord(
        log.event_name,
        checked_time(log.time_unix_nano),
        checked_time(log.observed_time_unix_nano),
        log.trace_id.hex(),
        log.span_id.hex(),
        _value(log.body),
        _attributes(log.attributes),
        log.dropped_attributes_count,
    )
    return span_from_log(record, service, resource, scope)


def _span(
    pairs: Iterator[tuple[str, Any]] | None,
    span: trace_pb2.Span,
    service: str,
    resource: Attributes,
    scope: str,
) -> Span:
    # A span that is refused takes its pairs too, or the next would get them.
    attributes = _attributes(span.attributes) if pairs is None else dict(islice(pairs, len(span.attributes)))
    attributes.pop(EMAIL, None)
    trace_id, span_id, parent_id = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
    check_ids(trace_id, span_id, parent_id)
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    status, events, kind = span.status, span.events, span.kind
    return Span(
        service,
        trace_id,
        span_id,
        "" if parent_id == NO_SPAN else parent_id,
        span.name,
        start,
        checked_time(end if end > start else start),
        attributes,
        status.code == STATUS_ERROR,
        status.message,
        scope,
        [_event(event) for event in events] if events else [],
        span.dropped_attributes_count,
        kind if kind in _KINDS else 0,
        resource,
    )


def _event(event: trace_pb2.Span.Event) -> Event:
    return Event(event.name, checked_time(event.time_unix_nano), _attributes(event.attributes))


def _attributes(pairs: RepeatedCompositeFieldContainer[KeyValue]) -> Attributes:
    attributes = {}
    # A slice is made in one call, while iterating ends by raising IndexError.
    for pair in pairs[:]:
        holder = pair.value
        value = holder.string_value or holder.int_value or _value(holder)
        if value is not None:
            attributes[pair.key] = value
    attributes.pop(EMAIL, None)
    return attributes


def _value(value: AnyValue) -> Any:
    field = value.WhichOneof("value")
    if field in ("string_value", "int_value", "double_value", "bool_value"):
        return getattr(value, field)
    if field == "array_value":
        return [item.string_value or _value(item) for item in value.array_value.values[:]]
    if field == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if field == "bytes_value":
        return b64encode(value.bytes_value).decode()
    return None


def request_from_spans(spans: Iterable[Span]) -> ExportTraceServiceRequest:
    """One request for all of `spans`, grouped by resource and scope."""
    request = ExportTraceServiceRequest()
    groups: dict[tuple[str, str], trace_pb2.ResourceSpans] = {}
    scopes: dict[tuple[tuple[str, str], str], trace_pb2.ScopeSpans] = {}
    for span in spans:
        origin = (span.service, repr(span.resource))
        if origin not in groups:
            groups[origin] = request.resource_spans.add()
            _put_attributes(groups[origin].resource.attributes, {**span.resource, SERVICE_NAME: span.service})
        scoped = scopes.get((origin, span.scope))
        if scoped is None:
            scoped = scopes[origin, span.scope] = groups[origin].scope_spans.add()
            scoped.scope.name = _clean(span.scope)
        _put_span(scoped.spans.add(), span)
    return request


def _put_span(message: trace_pb2.Span, span: Span) -> None:
    message.trace_id = bytes.fromhex(span.trace_id)
    message.span_id = bytes.fromhex(span.span_id)
    message.parent_span_id = bytes.fromhex(span.parent_id)
    message.name = _clean(span.name)
    message.kind = trace_pb2.Span.SpanKind.ValueType(span.kind)
    message.start_time_unix_nano = span.start
    message.end_time_unix_nano = span.end
    message.dropped_attributes_count = span.dropped_attributes
    _put_attributes(message.attributes, span.attributes)
    if span.error:
        message.status.code = trace_pb2.Status.STATUS_CODE_ERROR
    if span.status_message:
        message.status.message = _clean(span.status_message)
    for event in span.events:
        added = message.events.add(name=_clean(event.name), time_unix_nano=event.time)
        _put_attributes(added.attributes, event.attributes)


def _put_attributes(pairs: RepeatedCompositeFieldContainer[KeyValue], attributes: Mapping[str, Any]) -> None:
    for key, value in attributes.items():
        if value is not None:
            _put_value(pairs.add(key=_clean(str(key))).value, value)


def _put_value(holder: AnyValue, value: object) -> None:
    if isinstance(value, str):
        holder.string_value = _clean(value)
    elif isinstance(value, bool):
        holder.bool_value = value
    elif isinstance(value, int) and -(2**63) <= value < 2**63:
        holder.int_value = value
    elif isinstance(value, float):
        holder.double_value = value
    elif isinstance(value, bytes):
        holder.bytes_value = value
    elif isinstance(value, list | tuple):
        holder.array_value.SetInParent()
        for item in value:
            _put_value(holder.array_value.values.add(), item)
    elif isinstance(value, Mapping):
        holder.kvlist_value.SetInParent()
        _put_attributes(holder.kvlist_value.values, value)
    elif value is not None:
        holder.string_value = _clean(str(value))


def _clean(text: str) -> str:
    """Protobuf refuses lone surrogates, which logs hold where a string was cut inside an emoji."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
