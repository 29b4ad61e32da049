"""Whose fault a failed command is."""

import re
from typing import Literal, NamedTuple

from netlift._shared.patterns import Scanned
from netlift._shared.shell import environment_wording as environment
from netlift._shared.shell import probes, roles, wording
from netlift._shared.shell.commands import Step, deciding_steps, steps
from netlift._shared.shell.results import edges
from netlift._shared.shell.templates import without_colours

Fault = Literal["model", "environment", "expected", "cancelled"]


class Failure(NamedTuple):
    fault: Fault
    kind: str


_CHECK_FAILED = Failure("expected", "check_failed")
_PROBE = Failure("expected", "probe")
_CANCELLING_SIGNALS = frozenset({130, 143, -2, -15})
# PowerShell ends a program with 255 when `Select-Object -First` has read enough.
_ANSWERING_CODES = frozenset({1, 2, 255})
_NETWORK_CODES = {"curl": (5, 6, 7, 28, 35, 52, 55, 56, 60), "wget": (4,), "ssh": (255,)}
# Claude Code runs ugrep and bfs in place of grep and find.
_OTHER_SPEAKERS = frozenset({"fatal", "error", "usage", "ugrep", "bfs"})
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
    text = Scanned.of(without_colours(output).lower())
    if stopped := _stopped(exit_code, text):
        return stopped
    command = edges(command)
    lines = wording.FROM_THE_HARNESS.dropped_from(text.splitlines(), text)
    # Start-up files complain before every command, so they are blamed only when nothing else is.
    own = environment.START_UP.dropped_from(lines, text)
    unasked = [line for line in own if not probes.is_answer(line, command, found)]
    said = text.excerpt(_diagnostics(found, unasked))
    failure = _verdict(found, exit_code, said) or _stated_cause(found, said)
    if failure is None:
        failure = _unstated_cause(command, found, exit_code, said, broken_start=len(own) < len(lines))
        if failure.fault == "model" and len(unasked) < len(own) and not wording.COMPLAINT.within(said):
            return _PROBE
    asked = failure.fault == "model" and probes.was_asked_for(failure.kind, command, found, said)
    return _PROBE if asked else failure


def environment_cause(output: str) -> Failure | None:
    return _environment_cause(Scanned.of(output.lower()))


def _environment_cause(text: str) -> Failure | None:
    kind = environment.CAUSES.first_in(text)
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
    if ":" not in line:  # Every signature has one, and most lines do not.
        return False
    speaker = _SPEAKER.match(line)
    name = speaker[1] if speaker else ""
    return name in roles.UTILITIES or name in _OTHER_SPEAKERS or wording.FROM_THE_SHELL.within(line)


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
    if environment.OBSTRUCTED.within(text) and (cause := _environment_cause(text)):
        return cause
    ran = "passed" in text or "--- fail" in text
    kind = None if ran else wording.NOT_RUN.first_in(text)
    return Failure("model", kind) if kind else _CHECK_FAILED


def _stated_cause(found: list[Step], text: str) -> Failure | None:
    if cause := _environment_cause(text):
        return cause
    kind = wording.MODEL.first_in(text)
    if (
        kind in ("script_error", "syntax")
        and _ends_in_check(found)
        and not wording.FROM_THE_SHELL.within(text)
    ):
        return _CHECK_FAILED
    # A traceback or a refused request is only the messenger, and its last line has the message.
    if kind in ("script_error", "bad_request"):
        last_line = text.rstrip().rpartition("\n")[2]
        if not wording.CODING_ERROR.within(last_line) and (hint := environment.HINTS.first_in(last_line)):
            return Failure("environment", hint)
    return Failure("model", kind) if kind else None


def _ends_in_check(found: list[Step]) -> bool:
    """Filters after it aside, as in `pytest | tail`."""
    unfiltered = [step for step in found if step.joined_by != "|" or not roles.only_handles_text(step)]
    return any(map(roles.is_check, unfiltered[-1:]))


def _unstated_cause(
    command: str, found: list[Step], exit_code: int | None, text: str, *, broken_start: bool
) -> Failure:
    otherwise = Failure("environment", "shell_setup") if broken_start else Failure("model", "unknown")
    if exit_code in (126, 127):
        kind = "permission" if exit_code == 126 else "missing_command"
        return otherwise if broken_start else Failure("model", kind)
    # A check has findings to show. If only the set-up spoke, the check never ran.
    if broken_start and not text.strip() and _ends_in_check(found):
        return otherwise
    return _implied_cause(command, found, exit_code, text) or otherwise


def _implied_cause(command: str, found: list[Step], exit_code: int | None, text: str) -> Failure | None:
    deciding = deciding_steps(found)
    if any(exit_code in _NETWORK_CODES.get(step.program, ()) for step in deciding):
        return Failure("environment", "network")
    for step in reversed(deciding):
        if exit_code == 2 and step.program == "git" and "--check" in step.arguments:
            return _CHECK_FAILED
        # xargs turns its command's 1 into 123.
        answers = exit_code == 1 or (exit_code == 123 and step.program == "xargs")
        if answers and (kind := roles.answer_kind(step)):
            return Failure("expected", kind)
    if exit_code == 141:
        return Failure("expected", "closed_pipe")
    if any(map(roles.is_check, found)) or wording.FINDINGS.within(text):
        return _CHECK_FAILED
    if any("--help" in step.arguments for step in deciding):
        return _PROBE
    return _likely_cause(command, found, exit_code, text)


def _likely_cause(command: str, found: list[Step], exit_code: int | None, text: str) -> Failure | None:
    deciding = deciding_steps(found)
    if any(map(roles.runs_hooks, deciding)) and wording.HOOK_RUNNER.within(text):
        return _CHECK_FAILED
    if not all(map(roles.only_handles_text, found)):
        if kind := environment.HINTS.first_in(text):
            return Failure("environment", kind)
        if wording.REPORT.within(text):
            return _CHECK_FAILED
    if wording.NONE_FOUND.within(text):
        return Failure("expected", "no_match")
    if exit_code in _ANSWERING_CODES and _is_ordinary(text):
        return _PROBE
    # Only the silence of the step that failed makes a probe: not that of `kill 1 2>/dev/null; ./serve`.
    last = command if all(map(roles.only_handles_text, deciding)) else re.split("[;\n]", command.rstrip())[-1]
    return _PROBE if probes.is_silenced(last) else None


def _is_ordinary(text: str) -> bool:
    """A mistake draws a complaint, first, last or on a line of its own. Other output is a script's answer."""
    lines = text.strip().splitlines()
    if len(lines) < 3 or wording.COMPLAINT.within(text):
        return False
    return not (wording.TROUBLE.within(lines[0]) or wording.TROUBLE.within(lines[-1]))
