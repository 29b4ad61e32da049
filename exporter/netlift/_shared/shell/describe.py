"""How a tool call ended, as span attributes that hold no content."""

import re

from opentelemetry.util.types import AttributeValue

from netlift import attributes
from netlift._shared.shell.acts import acts_of
from netlift._shared.shell.commands import steps
from netlift._shared.shell.faults import Failure, failure_of
from netlift._shared.shell.names import OTHER, MayLeave, is_listed_or_installed, names_of
from netlift._shared.shell.results import edges
from netlift._shared.shell.templates import opening_line, telling_line, template
from netlift._shared.shell.tool_faults import Cause, failure_in, failure_of_class, failure_raised
from netlift._shared.shell.tool_results import without_json
from netlift._shared.shell.tool_wording import REFUSED, TIMEOUT

SHELL_NAME = re.compile(
    r"(?:run_|exec_|execute_)?(?:bash|shell|sh|terminal)(?:_command)?|(?:run|exec|execute)_command"
)
COMMAND_NAMES = ("command", "cmd", "script", "argv", "args")


def tool_attributes(
    *,
    command: str | None,
    exit_code: int | None,
    output: str,
    failed: bool,
    shell: bool,
    cancelled: bool = False,
    timed_out: bool = False,
    may_leave: MayLeave = is_listed_or_installed,
    raised: BaseException | None = None,
    expected: bool = False,
) -> dict[str, AttributeValue]:
    """`output` is a command's, or any other tool's error. `expected` says that the tool may fail so."""
    described: dict[str, AttributeValue] = {attributes.STATUS: "ok"}
    found = steps(command) if shell and command else []
    names = names_of(found, may_leave) if found else {}
    if shell:
        described[attributes.TOOL_KIND] = "shell"
    if exit_code is not None:
        described[attributes.EXIT_CODE] = exit_code
    if names:
        shown = tuple(dict.fromkeys(names.values()) if len(names) > 1 else names.values())
        described[attributes.PROGRAM] = shown[0]
        if len(shown) > 1:
            described[attributes.PROGRAMS] = shown
        if acts := acts_of(found, output):
            described[attributes.ACTS] = acts
    if cancelled:
        return described | _failure_attributes(Failure("cancelled", "cancelled"), exit_code)
    if not (failed or exit_code or timed_out):
        return described

    output = edges(output if shell else without_json(output))
    failure: Cause | None
    if expected or timed_out:
        failure = REFUSED if expected else TIMEOUT
    elif shell:
        failure = failure_of_class(raised) if raised is not None and exit_code is None else None
        failure = failure or failure_of(command or "", found, exit_code or None, output)
    else:
        failure = failure_in(output) if raised is None else failure_raised(raised)
    class_name = None if shell or raised is None else type(raised).__name__
    blamed = _blame(names, (telling_line if shell else opening_line)(output), class_name, shell=shell)
    return described | _failure_attributes(failure, exit_code) | blamed


def _failure_attributes(failure: Cause | None, exit_code: int | None) -> dict[str, AttributeValue]:
    described: dict[str, AttributeValue] = {}
    if failure is not None:
        described[attributes.FAILURE_KIND] = failure.kind
        if failure.fault is not None:
            described[attributes.FAULT] = failure.fault
        if failure.fault == "cancelled":
            return described | {attributes.STATUS: "cancelled"}
    error_type = str(exit_code) if exit_code else failure.kind if failure else "_OTHER"
    return described | {attributes.STATUS: "error", attributes.ERROR_TYPE: error_type}


def _blame(names: dict[str, str], line: str, raised: str | None, *, shell: bool) -> dict[str, AttributeValue]:
    """In a chain, the program that the error names is the one that failed."""
    named = {part.strip().rpartition("/")[2] for part in line.split(":")}
    program = next((names[name] for name in names if name in named), next(iter(names.values()), None))
    described: dict[str, AttributeValue] = {attributes.PROGRAM: program} if program else {}
    if line:
        described[attributes.FAILURE_TEMPLATE] = template(
            line, raised or (None if program == OTHER else program), of_tool=not shell
        )
    return described
