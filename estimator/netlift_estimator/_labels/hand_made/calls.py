"""Describes a hand-made tool call from its arguments, its result and its error."""

from dataclasses import replace

from netlift import attributes
from netlift._shared.privacy import call_hash
from netlift_estimator._labels.hand_made.mistakes import Mistake
from netlift_estimator._labels.hash_key import hash_key
from netlift_estimator._model.session import ToolCall
from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.chat import spans
from netlift_estimator._readers.traces.chat.tools import described
from netlift_estimator._readers.traces.messages import decoded
from netlift_estimator._readers.traces.parts import Use


def describe_call(span: Span) -> list[Mistake]:
    """In place. What the span states stands, but a command that exits with another code than 0 has failed."""
    pairs, own = span.attributes, native.is_own(span)
    stated, use = span.text(attributes.STATUS), _use(span)
    exit_code, output = use.stated.exit_code, use.result.ending.output if use.result else ""
    if use.request.call_hash:
        pairs.setdefault(attributes.CALL_HASH, call_hash(hash_key(), "", use.request.call_hash))
    if not (own or use.result or exit_code is not None):
        # An instrumentation may show the result in the model's next input.
        return []
    call = described(use.request, use.result, use.stated)
    if stated == "cancelled" or (stated == "ok" and not call.exit_code):
        call.status = "cancelled" if stated == "cancelled" else "ok"
    found = _of_command(call)
    if call.status != "ok" and (output or use.request.command or call.exit_code != exit_code):
        found |= _of_failure(call)
    span.attributes = {key: value for key, value in found.items() if value is not None} | pairs
    if own:
        span.attributes[attributes.STATUS] = call.status
    if call.status == "error" and not (output or attributes.FAULT in pairs or call.fault == "expected"):
        return [("output", "", "")]
    return []


def _use(span: Span) -> Use:
    result = decoded(span.attributes.get(attributes.TOOL_RESULT))
    exit_code = span.integer(attributes.EXIT_CODE)
    if isinstance(result, dict) and exit_code is not None:
        # It is the code that shows the other fields to be a command's output.
        result = result | {"exit_code": exit_code}
    failed = span.text(attributes.STATUS) == "error" or span.error
    raised = replace(span, error=failed, status_message=_error_text(span) if failed else "", events=[])
    # A tool that is said to run no commands is not taken for a shell by its name.
    name = "tool" if span.text(attributes.TOOL_KIND) == "function" else None
    return spans.use(raised, name, None, span.attributes.get(attributes.TOOL_ARGUMENTS), result)


def _error_text(span: Span) -> str:
    """In the decorators' form, "Class: message"."""
    raised = spans.exception_of(span)
    kind = str(span.attributes.get(attributes.ERROR_TYPE) or raised.get("exception.type") or "")
    message = str(raised.get("exception.message") or span.status_message)
    # A command's error.type is its exit code.
    named = kind and kind not in ("_OTHER", span.text(attributes.EXIT_CODE)) and not message.startswith(kind)
    return f"{kind}: {message}" if named else message


def _of_command(call: ToolCall) -> Attributes:
    return {
        attributes.TOOL_KIND: "shell" if call.shell else None,
        attributes.EXIT_CODE: call.exit_code,
        attributes.PROGRAM: call.program,
        attributes.PROGRAMS: list(call.programs) or None,
        attributes.ACTS: list(call.acts) or None,
    }


def _of_failure(call: ToolCall) -> Attributes:
    return {
        attributes.FAULT: call.fault,
        attributes.FAILURE_KIND: call.kind,
        attributes.FAILURE_TEMPLATE: call.template,
    }
