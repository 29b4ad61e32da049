"""Strands Agents."""

from netlift import attributes
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces.chat import spans
from netlift_estimator._readers.traces.dialect import Dialect
from netlift_estimator._readers.traces.frameworks import genai
from netlift_estimator._readers.traces.parts import Use
from netlift_estimator._readers.traces.records import Record


def _read(span: Span, record: Record) -> None:
    events = {event.name: event.attributes for event in span.events}
    if span.text(attributes.OPERATION) == attributes.EXECUTE_TOOL and "gen_ai.tool.message" in events:
        # Despite its name, that event holds the arguments.
        arguments = events["gen_ai.tool.message"].get("content")
        result = events.get("gen_ai.choice", {}).get("message")
        record.part = spans.use(span, None, span.text(attributes.TOOL_CALL_ID), arguments, result)
    else:
        genai.read(span, record)
    if isinstance(record.part, Use) and span.text("gen_ai.tool.status") == "error":
        record.part.stated.status = "error"


DIALECT = Dialect(
    "Strands",
    lambda span: span.scope.startswith("strands."),
    _read,
    {
        **genai.DIALECT.cures,
        "session_id": 'Create the agent with trace_attributes={"session.id": ID}.',
        "text": "Strands records the text in span events: keep them, uncut, on the way to netlift.",
        "exit_codes": "Return the exit code in the tool's result.",
    },
)
