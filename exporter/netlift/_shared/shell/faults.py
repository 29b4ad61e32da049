"""Whose fault a failed command is."""

import re
from typing import Literal, NamedTuple

from netlift._shared.shell import roles, wording
from netlift._shared.shell.commands import Step, deciding_steps, steps
from netlift._shared.shell.results import edges
from netlift._shared.shell.templates import without_colours

Fault = Literal["model", "environment", "expected", "cancelled"]


class Failure(NamedTuple):
    fault: Fault
    kind: str


_CHECK_FAILED = Failure("expected", "check_failed")
_CANCELLING_SIGNALS = frozenset({130, 143, -2, -15})
_NETWORK_CODES = {"curl": (5, 6, 7, 28, 35, 52, 55, 56, 60), "wget": (4,), "ssh": (255,)}
_SILENCED = re.compile(r"[2&]> ?/dev/null|> ?/dev/null 2>&1")
_FORESEEN = re.compile(r"\bls [^;&|\n]{0,300}2>(?:&1| ?/dev/null)")
_SPEAKER = re.compile(r"(?:/[\w/]{1,30}/)?([\w\[.-]{1,32}) ?:")


def classify_failure(command: str | None, exit_code: int | None, output: str | None = "") -> Failure:
    """Say whose fault a non-zero exit is, and of what kind.

    The fault is "model" (bad syntax, a missing command or file, a bad flag, permissions),
    "environment" (network, quota, time-outs), "expected" (the exit code is the answer, as from
    grep without a match or tests that ran and failed) or "cancelled". A failure that shows no
    known cause is the model's, with the kind "unknown".
    """
    return failure_of(command or "", steps(command or ""), exit_code, edges(output or ""))


def failure_of(command: str, found: list[Step], exit_code: int | None, output: str) -> Failure:
    if exit_code == 0:
        return Failure("expected", "success")
    text = without_colours(output).lower()
    if stopped := _stopped(exit_code, text):
        return stopped
    # Start-up files complain before every command, so they are blamed only when nothing else is.
    lines = text.splitlines()
    own = [line for line in lines if not wording.START_UP.within(line)]
    said = "\n".join(_diagnostics(found, own))
    if failure := _verdict(found, exit_code, said) or _stated_cause(found, said):
        return Failure("expected", "probe") if _was_asked_for(failure, command, found) else failure
    broken_start = len(own) < len(lines)
    if exit_code in (126, 127) and not broken_start:
        return Failure("model", "permission" if exit_code == 126 else "missing_command")
    return _implied_cause(edges(command), found, exit_code, said) or (
        Failure("environment", "shell_setup") if broken_start else Failure("model", "unknown")
    )


def environment_cause(output: str) -> Failure | None:
    kind = wording.first_kind(wording.ENVIRONMENT, output.lower())
    return Failure("environment", kind) if kind else None


def _stopped(exit_code: int | None, text: str) -> Failure | None:
    if exit_code == 124 or wording.TIMED_OUT.within(text):
        return Failure("environment", "timeout")
    if exit_code in _CANCELLING_SIGNALS or wording.INTERRUPTED.within(text):
        return Failure("cancelled", "signal")
    return Failure("environment", "killed") if exit_code in (137, -9) else None


def _diagnostics(found: list[Step], lines: list[str]) -> list[str]:
    """The lines that can state a cause: of `cat` or `grep`, only those that they sign."""
    if not found or not all(map(roles.only_handles_text, found)):
        return lines
    return [line for line in lines if _is_signed(line)] or _unsigned_errors(found, lines)


def _is_signed(line: str) -> bool:
    speaker = _SPEAKER.match(line)
    name = speaker[1] if speaker else ""
    return (
        name in roles.UTILITIES or name in ("fatal", "error", "usage") or wording.FROM_THE_SHELL.within(line)
    )


def _unsigned_errors(found: list[Step], lines: list[str]) -> list[str]:
    # PowerShell and wrappers word errors their own way; they count where the exit code is no answer.
    return [] if any(map(roles.answer_kind, deciding_steps(found))) else lines


def _verdict(found: list[Step], exit_code: int | None, text: str) -> Failure | None:
    """A check that ran and reported. Errors quoted in its report are findings, not causes."""
    if wording.CONFLICT.within(text):
        return Failure("expected", "conflict")
    checks = any(roles.is_check(step) or roles.runs_hooks(step) for step in found)
    if not (wording.TEST_REPORT.within(text) or (checks and wording.FINDINGS.within(text))):
        return None
    last_line = text.rstrip().rpartition("\n")[2]
    if exit_code in (126, 127) or wording.FROM_THE_SHELL.within(last_line):
        return None
    if wording.OBSTRUCTED.within(text) and (cause := environment_cause(text)):
        return cause
    ran = "passed" in text or "--- fail" in text
    kind = None if ran else wording.first_kind(wording.NOT_RUN, text)
    return Failure("model", kind) if kind else _CHECK_FAILED


def _stated_cause(found: list[Step], text: str) -> Failure | None:
    if cause := environment_cause(text):
        return cause
    kind = wording.first_kind(wording.MODEL, text)
    ends_in_check = any(map(roles.is_check, found[-1:]))
    if kind in ("script_error", "syntax") and ends_in_check and not wording.FROM_THE_SHELL.within(text):
        return _CHECK_FAILED
    # A traceback or a refused request is only the messenger, and its last line has the message.
    if kind in ("script_error", "bad_request"):
        last_line = text.rstrip().rpartition("\n")[2]
        if not wording.CODING_ERROR.within(last_line) and (
            hint := wording.first_kind(wording.HINTS, last_line)
        ):
            return Failure("environment", hint)
    return Failure("model", kind) if kind else None


def _was_asked_for(failure: Failure, command: str, found: list[Step]) -> bool:
    """Usage after `--help`, or absence after `which`, `--version` or an `ls` that foresaw errors."""
    deciding = deciding_steps(found)
    if failure.kind in ("missing_command", "missing_module"):
        return bool(deciding) and all(map(roles.asks_if_installed, deciding))
    if failure.kind == "bad_flag":
        return any("--help" in step.arguments for step in deciding)
    lists = bool(deciding) and all(step.program in ("ls", "echo", "rm") for step in deciding)
    return failure.kind == "missing_file" and lists and _FORESEEN.search(edges(command)) is not None


def _implied_cause(command: str, found: list[Step], exit_code: int | None, text: str) -> Failure | None:
    if exit_code in (126, 127):
        return None
    deciding = deciding_steps(found)
    if any(exit_code in _NETWORK_CODES.get(step.program, ()) for step in deciding):
        return Failure("environment", "network")
    for step in reversed(deciding):
        # xargs turns its command's 1 into 123.
        answers = exit_code == 1 or (exit_code == 123 and step.program == "xargs")
        if answers and (kind := roles.answer_kind(step)):
            return Failure("expected", kind)
    if exit_code == 141:
        return Failure("expected", "closed_pipe")
    if any(map(roles.is_check, found)) or wording.FINDINGS.within(text):
        return _CHECK_FAILED
    if any("--help" in step.arguments for step in deciding):
        return Failure("expected", "probe")
    return _likely_cause(command, found, exit_code, text)


def _likely_cause(command: str, found: list[Step], exit_code: int | None, text: str) -> Failure | None:
    deciding = deciding_steps(found)
    if not all(map(roles.only_handles_text, found)):
        if kind := wording.first_kind(wording.HINTS, text):
            return Failure("environment", kind)
        if wording.REPORT.within(text):
            return _CHECK_FAILED
    if wording.NONE_FOUND.within(text):
        return Failure("expected", "no_match")
    # A mistake draws a complaint. Pages of ordinary output and a 1 are a script's answer.
    if exit_code == 1 and len(found) > 1 and text.count("\n") > 2 and not wording.TROUBLE.within(text):
        return Failure("expected", "probe")
    # Only the silence of the step that failed makes a probe: not that of `kill 1 2>/dev/null; ./serve`.
    last = command if all(map(roles.only_handles_text, deciding)) else re.split("[;\n]", command.rstrip())[-1]
    return Failure("expected", "probe") if _SILENCED.search(last) else None
