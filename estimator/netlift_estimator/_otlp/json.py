"""OTLP/JSON, which differs from protobuf's own JSON mapping: ids are hex, not base64."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import orjson

from netlift_estimator._model.span import Attributes, Event, Span
from netlift_estimator._otlp.limits import Quota
from netlift_estimator._otlp.logs import LogRecord, span_from_log
from netlift_estimator._otlp.rules import (
    EMAIL,
    NO_SPAN,
    STATUS_ERROR,
    MalformedRequest,
    check_ids,
    checked_time,
    decode_each,
    take_service,
)

MAX_NESTING = 64

_NOTHING: dict[str, Any] = {}
_is_hex = re.compile("[0-9a-f]*").fullmatch
# The group holds what stays: an escaped backslash, or a whole surrogate pair.
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)

# The specification asks for numbers, but backends that use protobuf's JSON printer write names.
_STATUS_NAMES = tuple(f"STATUS_CODE_{name}" for name in ("UNSET", "OK", "ERROR"))
_KIND_NAMES = tuple(
    f"SPAN_KIND_{name}" for name in ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
)


def parse_json(body: bytes) -> Any:
    """The value in UTF-8 JSON. Half a surrogate pair becomes a question mark.

    A JavaScript client that cuts a string inside an emoji sends one, which should not cost the whole batch.
    """
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(body)
    try:
        return orjson.loads(_ESCAPE.sub(lambda found: found[1] or b"?", body.removeprefix(BOM_UTF8)))
    except orjson.JSONDecodeError as error:
        raise MalformedRequest(f"not valid JSON: {error}") from None


def spans_from_json(
    request: dict[str, Any], rejected: list[str] | None = None, quota: Quota | None = None
) -> list[Span]:
    """The spans of an `ExportTraceServiceRequest`. See `decode_each` for `rejected`."""
    groups = _groups(request, "resourceSpans", "scopeSpans", "spans")
    return [span for items, origin in groups for span in decode_each(items, _span, origin, rejected, quota)]


def logs_from_json(
    request: dict[str, Any], rejected: list[str] | None = None, quota: Quota | None = None
) -> list[Span]:
    """The events of an `ExportLogsServiceRequest`. See `decode_each` for `rejected`."""
    groups = _groups(request, "resourceLogs", "scopeLogs", "logRecords")
    return [span for items, origin in groups for span in decode_each(items, _log, origin, rejected, quota)]


def _groups(
    request: object, resources: str, scopes: str, items: str
) -> Iterator[tuple[Sequence[Any], tuple[str, Attributes, str]]]:
    for group in _list(_object(request, "the request"), resources):
        resource = _attributes(_child(_object(group, f"each of {resources}"), "resource"))
        service = take_service(resource)
        for scoped in _list(group, scopes):
            scope = _string(_child(_object(scoped, f"each of {scopes}"), "scope"), "name")
            yield _list(scoped, items), (service, resource, scope)


def _log(item: object, service: str, resource: Attributes, scope: str) -> Span | None:
    log = _object(item, "each of logRecords")
    record = LogRecord(
        _string(log, "eventName"),
        _time(log, "timeUnixNano"),
        _time(log, "observedTimeUnixNano"),
        _string(log, "traceId").lower(),
        _string(log, "spanId").lower(),
        _value(_child(log, "body"), 0),
        _attributes(log),
        _dropped(log),
    )
    return span_from_log(record, service, resource, scope)


def _span(item: object, service: str, resource: Attributes, scope: str) -> Span:
    span = _object(item, "each of spans")
    trace_id = _string(span, "traceId").lower()
    span_id = _string(span, "spanId").lower()
    parent_id = _string(span, "parentSpanId").lower()
    if not _is_hex(trace_id + span_id + parent_id):
        raise MalformedRequest("traceId, spanId and parentSpanId must be hex, not base64")
    check_ids(trace_id, span_id, parent_id)
    start = _time(span, "startTimeUnixNano")
    status = _child(span, "status")
    return Span(
        service,
        trace_id,
        span_id,
        "" if parent_id == NO_SPAN else parent_id,
        _string(span, "name"),
        start,
        max(start, _time(span, "endTimeUnixNano")),
        _attributes(span),
        _enum(status, "code", _STATUS_NAMES) == STATUS_ERROR,
        _string(status, "message"),
        scope,
        [_event(_object(event, "each of events")) for event in _list(span, "events")],
        _dropped(span),
        _enum(span, "kind", _KIND_NAMES),
        resource,
    )


def _dropped(owner: dict[str, Any]) -> int:
    dropped = _integer(owner.get("droppedAttributesCount"), "droppedAttributesCount")
    if not 0 <= dropped < 2**32:
        raise MalformedRequest("droppedAttributesCount must be an unsigned 32-bit integer")
    return dropped


def _event(event: dict[str, Any]) -> Event:
    return Event(_string(event, "name"), _time(event, "timeUnixNano"), _attributes(event))


def _attributes(owner: dict[str, Any], field: str = "attributes", depth: int = 0) -> Attributes:
    attributes = {}
    for pair in _list(owner, field):
        # Most attributes are strings, so those are read without a function call.
        try:
            key, text = pair["key"], pair["value"].get("stringValue")
        except (KeyError, TypeError, AttributeError):
            key = text = None
        if type(text) is str and type(key) is str:
            attributes[key] = text
        else:
            value = _value(_child(_object(pair, f"each of {field}"), "value"), depth)
            if value is not None:
                attributes[_string(pair, "key")] = value
    attributes.pop(EMAIL, None)
    return attributes


def _value(value: dict[str, Any], depth: int) -> Any:
    if depth > MAX_NESTING:
        raise MalformedRequest(f"an attribute is nested more than {MAX_NESTING} deep")
    for field, content in value.items():
        if content is not None and field in _READERS:
            return _READERS[field](value, depth)
    return None


def _int_value(value: dict[str, Any], _depth: int) -> int:
    number = _integer(value["intValue"], "intValue")
    if not -(2**63) <= number < 2**63:
        raise MalformedRequest("intValue must fit in 64 bits")
    return number


def _double_value(value: dict[str, Any], _depth: int) -> float:
    number = value["doubleValue"]
    if type(number) in (float, int, str):
        try:
            return float(number)
        except (ValueError, OverflowError):
            pass
    raise MalformedRequest("doubleValue must be a number")


def _bool_value(value: dict[str, Any], _depth: int) -> bool:
    flag = value["boolValue"]
    if not isinstance(flag, bool):
        raise MalformedRequest("boolValue must be true or false")
    return flag


def _array_value(value: dict[str, Any], depth: int) -> list[Any]:
    items = _list(_child(value, "arrayValue"), "values")
    return [_value(_object(item, "each of values"), depth + 1) for item in items]


_READERS: dict[str, Callable[[dict[str, Any], int], Any]] = {
    "stringValue": lambda value, _: _string(value, "stringValue"),
    "intValue": _int_value,
    "doubleValue": _double_value,
    "boolValue": _bool_value,
    "arrayValue": _array_value,
    "kvlistValue": lambda value, depth: _attributes(_child(value, "kvlistValue"), "values", depth + 1),
    "bytesValue": lambda value, _: _string(value, "bytesValue"),
}


def _object(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise MalformedRequest(f"{what} must be a JSON object")
    return value


def _child(owner: dict[str, Any], field: str) -> dict[str, Any]:
    value = owner.get(field)
    return _NOTHING if value is None else _object(value, field)


def _list(owner: dict[str, Any], field: str) -> Sequence[Any]:
    value = owner.get(field)
    if isinstance(value, list):
        return value
    if value is None:
        return ()
    raise MalformedRequest(f"{field} must be a list")


def _string(owner: dict[str, Any], field: str) -> str:
    value = owner.get(field)
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise MalformedRequest(f"{field} must be a string")


def _integer(value: object, field: str) -> int:
    if value is None:
        return 0
    if type(value) is int:
        return value
    if isinstance(value, str):
        try:
            return int(value)
        except ValueError:
            pass
    elif isinstance(value, float) and value.is_integer():
        return int(value)
    raise MalformedRequest(f"{field} must be a whole number")


def _time(owner: dict[str, Any], field: str) -> int:
    return checked_time(_integer(owner.get(field), field))


def _enum(owner: dict[str, Any], field: str, names: tuple[str, ...]) -> int:
    value = owner.get(field)
    if isinstance(value, str) and value in names:
        return names.index(value)
    number = _integer(value, field)
    return number if 0 <= number < len(names) else 0
