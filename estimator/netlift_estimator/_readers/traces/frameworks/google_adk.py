"""Google's Agent Development Kit."""

from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces.dialect import Dialect
from netlift_estimator._readers.traces.frameworks import genai
from netlift_estimator._readers.traces.records import Record

_CONTENT = f"{genai.CAPTURE}=SPAN_ONLY and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"


def _read(span: Span, record: Record) -> None:
    # That span only sums up parallel calls, which have their own.
    if not span.name.startswith("execute_tool (merged"):
        genai.read(span, record)


DIALECT = Dialect(
    "Google ADK",
    lambda span: span.scope == "gcp.vertex.agent",
    _read,
    {
        **genai.DIALECT.cures,
        "session_id": "Pass the same session_id= to the runner in each turn.",
        "text": f"Set {_CONTENT}.",
        "exit_codes": f"Return the exit code in the tool's result, and set {_CONTENT}.",
    },
)
