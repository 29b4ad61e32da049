"""A log record as a span of no length, so that one store and one pipeline serve both signals."""

import re
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from netlift_estimator._model.span import LOG, LOG_BODY, Attributes, Span
from netlift_estimator._otlp.rules import MalformedRequest

_is_hex = re.compile("[0-9a-f]*").fullmatch
_is_word = re.compile(r"\S+").fullmatch
_is_dotted_name = re.compile(r"[a-z][a-z0-9_]{0,40}(?:\.[a-z][a-z0-9_]{0,40}){1,6}").fullmatch


class LogRecord(NamedTuple):
    event_name: str
    time: int
    observed_time: int
    trace_id: str
    span_id: str
    body: Any
    attributes: Attributes
    dropped_attributes: int


def span_from_log(record: LogRecord, service: str, resource: Attributes, scope: str) -> Span | None:
    """None for an ordinary application log, which no dialect could use."""
    name = _event_name(record)
    if not name and not any(key.startswith("gen_ai.") for key in record.attributes):
        return None
    time = record.time or record.observed_time
    if not time:
        raise MalformedRequest("a log record needs timeUnixNano or observedTimeUnixNano")
    # A record has no id. A retry must count once, while equal words at another time are another record.
    whole = orjson.dumps([service, resource, scope, record._asdict()], option=orjson.OPT_SORT_KEYS)
    digest = blake2b(whole, digest_size=16).hexdigest()
    attributes = {**record.attributes, LOG: True}
    if record.body is not None:
        body = record.body
        attributes[LOG_BODY] = body if isinstance(body, str) else orjson.dumps(body).decode()
    # The specification takes a record with an invalid id for one outside any trace.
    traced = _is_id(record.trace_id, 32)
    return Span(
        service,
        record.trace_id if traced else digest,
        digest[:16],
        record.span_id if traced and _is_id(record.span_id, 16) else "",
        name,
        time,
        time,
        attributes,
        scope=scope,
        dropped_attributes=record.dropped_attributes,
        resource=resource,
    )


def _event_name(record: LogRecord) -> str:
    # Rust's tracing bridge, which Codex uses, fills the field with a place: "event src/main.rs:12".
    if _is_word(record.event_name):
        return record.event_name
    named = record.attributes.get("event.name")
    if named and isinstance(named, str):
        return named
    return record.body if isinstance(record.body, str) and _is_dotted_name(record.body) else ""


def _is_id(text: str, digits: int) -> bool:
    return len(text) == digits and bool(_is_hex(text) and text.strip("0"))
