"""The three things that a dialect can find a span to be: a run, a step or the use of a tool."""

from dataclasses import replace

from netlift import attributes
from netlift._shared.shell.results import edges
from netlift_estimator._model.span import LOG, Attributes, Span
from netlift_estimator._readers.excerpts import excerpt
from netlift_estimator._readers.traces import native, requests
from netlift_estimator._readers.traces.chat.errands import errand_of, instructions_of, wording_of
from netlift_estimator._readers.traces.chat.history import history_of, reply_of
from netlift_estimator._readers.traces.chat.tools import SAYS_UNKNOWN_TOOL, request_of, result_of
from netlift_estimator._readers.traces.messages import Item, recorded
from netlift_estimator._readers.traces.parts import Run, Step, ToolOutput, Use
from netlift_estimator._readers.traces.usage import tokens_and_usage

_MCP = "mcp.method.name"
_FINISH_REASONS = ("gen_ai.response.finish_reasons", "ai.response.finishReason", "llm.finish_reason")


def run(span: Span, given: list[Item] | None, *, stage: bool = False) -> Run:
    unknown_tool = span.error and SAYS_UNKNOWN_TOOL.match(_error_text(span)) is not None
    return Run(native.turn(span), history_of(given), stage, unknown_tool, errand=errand_of(span, given))


def step(
    span: Span,
    given: list[Item] | None,
    replied: list[Item] | None,
    *,
    model: str | None = None,
    responder: str | None = None,
) -> Step:
    """`model` and `responder` serve where the standard attributes are missing."""
    history = history_of(given)
    model = span.text(attributes.MODEL) or model or span.text(requests.RESPONSE_MODEL)
    tokens, usage = tokens_and_usage(span)
    return Step(
        model=model,
        tokens=tokens,
        failed=span.error,
        wants_tools=any("tool" in (span.text(key) or "").lower() for key in _FINISH_REASONS),
        history=history,
        reply=reply_of(replied, history),
        logged=LOG in span.attributes,
        request=requests.request_of(span, model, usage, responder),
        errand=errand_of(span, given),
        instructions=instructions_of(span, given),
        wording=wording_of(history.text) if history and history.text else None,
    )


def use(span: Span, name: str | None, call_id: str | None, arguments: object, result: object) -> Use:
    stated = native.tool_call(span)
    stated.name = name or stated.name
    stated.input = stated.input or excerpt(recorded(arguments))
    stated.output = excerpt(recorded(result)) or (excerpt(_error_text(span)) if span.error else None)
    read = None if result is None else result_of(Item("result", result))
    if span.error and (read is None or not read.ending.output):
        raised = _with_class(span, result_of(Item("result", edges(_error_text(span)))))
        read = raised if read is None or read.ending.exit_code is None else replace(read, failed=True)
    return Use(
        request_of(Item("call", arguments, call_id, stated.name)), read, stated, _MCP in span.attributes
    )


def exception_of(span: Span) -> Attributes:
    """Those of the first exception that the span recorded, if any."""
    return next((event.attributes for event in span.events if event.name == "exception"), {})


def _with_class(span: Span, raised: ToolOutput) -> ToolOutput:
    """The class often tells whose fault it was, and many messages are empty."""
    event = exception_of(span)
    name = str(event.get("exception.type") or span.text(attributes.ERROR_TYPE) or "").rpartition(".")[2]
    ending = raised.ending
    if ending.exit_code is not None or name in ("", "_OTHER") or name in ending.output[:200]:
        return raised
    return replace(raised, ending=ending._replace(output=edges(f"{name}: {ending.output}")))


def _error_text(span: Span) -> str:
    return str(exception_of(span).get("exception.message") or span.status_message)
