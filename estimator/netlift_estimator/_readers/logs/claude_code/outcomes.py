"""Reads how a tool call ended. `is_error` marks much that is not a failure, so the text decides."""

import re

from netlift._shared.shell.results import exit_code_in
from netlift_estimator._model.event import (
    REJECTED,
    UNKNOWN_TOOL,
    CallOutcome,
)
from netlift_estimator._readers.lines import Record
from netlift_estimator._readers.logs.claude_code.prompts import INTERRUPT, tag_text
from netlift_estimator._readers.logs.fields import texts_of

_REJECTION = (
    "The user doesn't want to proceed",
    "The user doesn't want to take this action",
    "User rejected",
)
_UNMARKED = ("File does not exist", "File content (", "EISDIR", "Request failed with status code")
_NEVER_RAN = re.compile(
    r"Sibling tool call errored|Cancelled: parallel tool call"
    r"|(?:Error: )?(?:Hook )?PreToolUse:|[^\n]{0,80}(?:blocked|denied) by (?:a )?hook"
    r"|Permission (?:to use|for this)|Claude requested permissions"
)
_UNKNOWN_TOOL = re.compile(r"(?:Error: )?No such tool available")
_TIMED_OUT = re.compile(r"^Command timed out after", re.MULTILINE)
_NOTIFIED_EXIT = re.compile(r"exit code (-?\d{1,10})\)?\.?$")
_HEAD = 300


def outcome_of(block: Record, details: Record, *, shell: bool) -> CallOutcome:
    """`block` is the result that the model saw, and `details` is what the tool itself returned."""
    content = block.get("content")
    output = content if isinstance(content, str) else "\n".join(texts_of(content))
    output = output.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    if block.get("is_error"):
        return _error(output, interrupted=details.get("interrupted") is True)
    if details.get("interrupted") is True:
        return CallOutcome(output, cancelled=True)
    if not shell or details.get("backgroundTaskId"):
        return CallOutcome(output)
    # A code that is an answer ("No matches found") is not logged.
    interpreted = bool(details.get("returnCodeInterpretation"))
    return CallOutcome(output, exit_code=None if interpreted else 0, worked=interpreted)


def reads_as_error(output: str) -> bool:
    """For a result that has lost its `is_error`."""
    head = output[:_HEAD]
    marked = head.startswith(
        ("<tool_use_error>", "Exit code ", "Error: ", INTERRUPT, *_REJECTION, *_UNMARKED)
    )
    return marked or any(pattern.match(head) for pattern in (_NEVER_RAN, _TIMED_OUT))


def polled_outcome(details: Record) -> tuple[str, CallOutcome] | None:
    """The background command that a BashOutput or TaskOutput result finds finished."""
    task = details["task"] if isinstance(details.get("task"), dict) else details
    task_id, code = task.get("shellId") or task.get("task_id"), task.get("exitCode")
    if not isinstance(task_id, str) or type(code) is not int:
        return None
    output = "\n".join(str(task[stream]) for stream in ("output", "stdout", "stderr") if task.get(stream))
    return task_id, CallOutcome(output, code, failed=code != 0, cancelled=task.get("status") == "killed")


def notified_outcome(text: str) -> tuple[str, CallOutcome] | None:
    """The background command that a notification reports finished."""
    task_id = tag_text(text, "task-id") or tag_text(text, "shell-id")
    if tag_text(text, "status") in ("killed", "stopped"):
        return task_id, CallOutcome(cancelled=True)
    code = _NOTIFIED_EXIT.search(tag_text(text, "summary")[-_HEAD:])
    return (task_id, CallOutcome(exit_code=int(code[1]), failed=int(code[1]) != 0)) if code else None


def _error(output: str, *, interrupted: bool) -> CallOutcome:
    head = output[:_HEAD]
    if head.startswith(_REJECTION):
        return CallOutcome(output, cancelled=True, kind=REJECTED)
    if _UNKNOWN_TOOL.match(head):
        return CallOutcome(output, failed=True, kind=UNKNOWN_TOOL)
    first, _, rest = output.partition("\n")
    # Only the first line is Claude Code's own: further down, a command may speak of other exit codes.
    code = exit_code_in(first) if first.startswith("Exit code") else None
    if _TIMED_OUT.search(head):
        return CallOutcome(output, code, failed=True, timed_out=True)
    if interrupted or INTERRUPT in head or _NEVER_RAN.match(head):
        return CallOutcome(output, cancelled=True)
    return CallOutcome(output if code is None else rest, code, failed=True)
