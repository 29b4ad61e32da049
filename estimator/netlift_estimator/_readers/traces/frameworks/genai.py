"""OpenTelemetry's GenAI conventions, with the messages in attributes, span events or log records."""

import sys

from netlift import attributes
from netlift_estimator._model.span import LOG, LOG_BODY, Attributes, Span
from netlift_estimator._readers.traces.chat import spans
from netlift_estimator._readers.traces.chat.tools import result_of
from netlift_estimator._readers.traces.dialect import Dialect
from netlift_estimator._readers.traces.messages import Item, decoded, items_in, items_of
from netlift_estimator._readers.traces.parts import Line
from netlift_estimator._readers.traces.records import Record

_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_ROLES = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")} | {_CHOICE: "assistant"}
_RUNS = (attributes.INVOKE_AGENT, "invoke_workflow")
_STEPS = (attributes.CHAT, "generate_content", "text_completion")

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def _recognises(span: Span) -> bool:
    return attributes.OPERATION in span.attributes or span.name == _DETAILS or span.name in _ROLES


def read(span: Span, record: Record) -> None:
    operation = span.text(attributes.OPERATION)
    if LOG in span.attributes and span.name in _ROLES:
        record.part = _line(span)
    elif LOG in span.attributes and span.name != _DETAILS:
        return
    elif operation in _RUNS:
        record.part = spans.run(span, _messages(span, replied=False))
    elif operation in _STEPS or (operation is None and span.name == _DETAILS):
        record.part = spans.step(span, _messages(span, replied=False), _messages(span, replied=True))
    elif operation == attributes.EXECUTE_TOOL:
        record.part = spans.use(
            span,
            span.text(attributes.TOOL_NAME),
            span.text(attributes.TOOL_CALL_ID),
            span.attributes.get(attributes.TOOL_ARGUMENTS),
            span.attributes.get(attributes.TOOL_RESULT),
        )


def _messages(span: Span, *, replied: bool) -> list[Item] | None:
    key = attributes.OUTPUT_MESSAGES if replied else attributes.INPUT_MESSAGES
    for found in (span.attributes, *(event.attributes for event in span.events)):
        if key in found:
            return items_in(found[key])
    events = [event for event in span.events if event.name in _ROLES and (event.name == _CHOICE) == replied]
    return [item for event in events for item in _items(event.name, event.attributes)]


def _line(log: Span) -> Line:
    body = decoded(log.attributes.get(LOG_BODY))
    items = _items(log.name, body if isinstance(body, dict) else {})
    return Line([_reduced(item) for item in items], log.name == _CHOICE)


def _reduced(item: Item) -> Item:
    if item.kind == "result":
        return item._replace(value=result_of(item))
    return item._replace(value=sys.intern(item.value)) if isinstance(item.value, str) else item


def _items(event: str, fields: Attributes) -> list[Item]:
    role = _ROLES[event]
    content = fields.get("message" if event == _CHOICE else "content")
    parts = decoded(content)
    if event == _CHOICE and isinstance(parts, dict):
        return list(items_of(parts | {"role": role}))
    if isinstance(parts, list) and all(isinstance(part, dict) for part in parts):
        content = parts
    elif role != "tool" and isinstance(parts, str) and parts.startswith('[{"'):
        content = None  # A list of parts, cut short.
    message = fields | {"role": role, "content": content, "tool_calls": decoded(fields.get("tool_calls"))}
    return list(items_of(message))


DIALECT = Dialect(
    "OpenTelemetry GenAI",
    _recognises,
    read,
    {
        "session_id": "Set gen_ai.conversation.id or session.id on any span of each trace.",
        "text": f"Set {CAPTURE}=span_only (for openai-v2: true, and export its logs too).",
        "exit_codes": f"Return the exit code in the tool's result, and set {CAPTURE}=span_only.",
        "model": "Set gen_ai.request.model on the spans of model calls.",
    },
)
