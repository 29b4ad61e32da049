"""How a tool call ended, as span attributes that hold no content."""

import re

from opentelemetry.util.types import AttributeValue

from netlift import attributes
from netlift._shared.shell.acts import acts_of
from netlift._shared.shell.commands import steps
from netlift._shared.shell.faults import Failure, environment_cause, failure_of
from netlift._shared.shell.names import OTHER, MayLeave, is_listed_or_installed, names_of
from netlift._shared.shell.results import edges
from netlift._shared.shell.templates import telling_line, template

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
) -> dict[str, AttributeValue]:
    described: dict[str, AttributeValue] = {attributes.STATUS: "ok"}
    found = steps(command) if shell and command else []
    names = names_of(found, may_leave)
    shown = tuple(dict.fromkeys(names.values()))
    if shell:
        described[attributes.TOOL_KIND] = "shell"
    if exit_code is not None:
        described[attributes.EXIT_CODE] = exit_code
    if shown:
        described[attributes.PROGRAM] = shown[0]
    if len(shown) > 1:
        described[attributes.PROGRAMS] = shown
    if found and (acts := acts_of(found, output)):
        described[attributes.ACTS] = acts
    if cancelled:
        return described | _failure_attributes(Failure("cancelled", "cancelled"), exit_code)
    if not (failed or exit_code or timed_out):
        return described

    output = edges(output)
    if timed_out:
        failure: Failure | None = Failure("environment", "timeout")
    elif shell:
        failure = failure_of(command or "", found, exit_code or None, output)
    else:
        failure = environment_cause(output)
    return described | _failure_attributes(failure, exit_code) | _blame(names, telling_line(output))


def _failure_attributes(failure: Failure | None, exit_code: int | None) -> dict[str, AttributeValue]:
    described: dict[str, AttributeValue] = {}
    if failure is not None:
        described = {attributes.FAULT: failure.fault, attributes.FAILURE_KIND: failure.kind}
        if failure.fault == "cancelled":
            return described | {attributes.STATUS: "cancelled"}
    error_type = str(exit_code) if exit_code else failure.kind if failure else "_OTHER"
    return described | {attributes.STATUS: "error", attributes.ERROR_TYPE: error_type}


def _blame(names: dict[str, str], line: str) -> dict[str, AttributeValue]:
    """In a chain, the program that the error names is the one that failed."""
    named = {part.strip().rpartition("/")[2] for part in line.split(":")}
    program = next((names[name] for name in names if name in named), next(iter(names.values()), None))
    described: dict[str, AttributeValue] = {attributes.PROGRAM: program} if program else {}
    if line:
        described[attributes.FAILURE_TEMPLATE] = template(line, None if program == OTHER else program)
    return described
