"""A tool call's ending, judged by the rules that netlift's own decorator uses."""

from netlift import attributes
from netlift._shared.shell.describe import tool_attributes
from netlift._shared.shell.tool_results import reports_failure
from netlift_estimator._model.event import UNKNOWN_TOOL, CallOutcome
from netlift_estimator._model.session import ToolCall, shows_ending
from netlift_estimator._model.span import Attributes


def judge_call(call: ToolCall, command: str | None, outcome: CallOutcome, *, shell: bool) -> str | None:
    """Sets the call's status, fault and programs. Returns OpenTelemetry's `error.type`, if it failed."""
    runs_command = shell or outcome.exit_code is not None
    found: Attributes = tool_attributes(
        command=command,
        exit_code=outcome.exit_code,
        output=outcome.output,
        failed=outcome.failed or (not runs_command and reports_failure(outcome.output)),
        shell=shell,
        cancelled=outcome.cancelled,
        timed_out=outcome.timed_out,
    )
    call.shell = runs_command
    call.status, call.exit_code = found[attributes.STATUS], outcome.exit_code
    call.ending_known = outcome.worked or shows_ending(call.status, call.exit_code, shell=call.shell)
    call.program = found.get(attributes.PROGRAM)
    call.programs = found.get(attributes.PROGRAMS, ())
    call.acts = found.get(attributes.ACTS, ())
    call.fault = "model" if outcome.kind == UNKNOWN_TOOL else found.get(attributes.FAULT)
    call.kind = outcome.kind or found.get(attributes.FAILURE_KIND)
    call.template = found.get(attributes.FAILURE_TEMPLATE) or None
    return found.get(attributes.ERROR_TYPE)
