"""Traceloop's OpenLLMetry."""

from netlift import attributes
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces.chat import spans
from netlift_estimator._readers.traces.dialect import Dialect
from netlift_estimator._readers.traces.frameworks import genai
from netlift_estimator._readers.traces.messages import (
    decoded,
    items_given,
)
from netlift_estimator._readers.traces.records import Record

_KIND = "traceloop.span.kind"
_PROPERTY = "traceloop.association.properties."


def _recognises(span: Span) -> bool:
    return span.scope == "opentelemetry.instrumentation.openai.v1" or any(
        key.startswith("traceloop.") for key in span.attributes
    )


def _read(span: Span, record: Record) -> None:
    kind = span.text(_KIND)
    if kind == "tool":
        name = span.text(attributes.TOOL_NAME) or span.text("traceloop.entity.name")
        result = span.attributes.get("traceloop.entity.output")
        record.part = spans.use(span, name, span.text(attributes.TOOL_CALL_ID), _arguments(span), result)
    elif kind in ("workflow", "agent"):
        # A positional argument may as well be an id as the user's message.
        named = _arguments(span)
        record.part = spans.run(span, items_given(named) if isinstance(named, dict) else None)
    else:
        genai.read(span, record)


def _arguments(span: Span) -> object:
    given = decoded(span.attributes.get("traceloop.entity.input"))
    if not isinstance(given, dict) or given.keys() != {"args", "kwargs"}:
        return given
    args, kwargs = given["args"], given["kwargs"]
    if not isinstance(args, list) or not isinstance(kwargs, dict):
        return given
    if len(args) == 1 and not kwargs:
        return args[0]
    return {str(place): value for place, value in enumerate(args)} | kwargs


DIALECT = Dialect(
    "Traceloop",
    _recognises,
    _read,
    {
        **genai.DIALECT.cures,
        "session_id": 'Call Traceloop.set_association_properties({"session_id": ID}).',
        "text": "Set TRACELOOP_TRACE_CONTENT=true.",
        "exit_codes": "Return the exit code in the tool's result, and set TRACELOOP_TRACE_CONTENT=true.",
    },
    session_keys=tuple(f"{_PROPERTY}{name}_id" for name in ("session", "conversation", "thread", "chat")),
    user_keys=(_PROPERTY + "user_id",),
)
