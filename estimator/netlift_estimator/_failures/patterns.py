"""What failures must share to be one cluster, and what the cluster is called."""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from netlift._shared.shell.names import OTHER
from netlift_estimator._failures.corrections import TOPICS
from netlift_estimator._model.event import UNKNOWN_TOOL
from netlift_estimator._model.results import FailureSource
from netlift_estimator._model.session import ToolCall

UNKNOWN = "unknown"
RETRIED = "retried"
REPEATED = "repeated"
RAISED = "raised"

# Whichever program meets these, the mistake and its cure are the same.
_ANY_PROGRAM = {
    "missing_file": "Commands name a file or folder that does not exist",
    "syntax": "Commands have a syntax or quoting error",
    "permission": "Commands lack permission",
    "already_exists": "Commands create something that already exists",
    "wrong_directory": "Commands run in the wrong folder",
    "shell_setup": "The shell's start-up files are broken",
    "sandbox": "The sandbox blocks commands",
    "resources": "The machine runs out of disk or memory",
    "network": "Commands cannot reach the network",
}
# File tools word these alike, and have no exit code from which a kind would follow.
_OF_FILE_TOOLS = {
    "stale_edit": (
        "to replace not found|failed to find expected",
        "Edits quote text that is not in the file",
    ),
    "unread_file": ("has not been read|modified <.> read", "Files are edited without being read first"),
    "missing_file": (
        "(file|path|directory) does not exist|no such file",
        "Tools get a path that does not exist",
    ),
}
_OF_PROGRAM = {
    "missing_command": "is not installed",
    "missing_module": "lacks a module or package",
    "missing_target": "is given a target or test that does not exist",
    "bad_flag": "is given a flag or argument that it does not accept",
    "bad_config": "meets a bad configuration",
    "bad_request": "sends a request that is refused",
    "git_state": "does not fit the repository's state",
    "script_error": "runs a script that crashes",
    UNKNOWN_TOOL: "is not a tool that exists",
    "quota": "hits a rate limit or quota",
    "outage": "meets a service that is down",
    "login": "is not logged in",
    "timeout": "times out",
    "network": "cannot reach the network",
    "killed": "is killed",
    "broken_install": "is not properly installed",
    "busy": "meets a lock or a port in use",
}


class Pattern(NamedTuple):
    source: FailureSource
    kind: str | None = None
    fault: str | None = None
    program: str | None = None
    template: str | None = None
    """Only where no kind tells failures apart."""

    @property
    def id(self) -> str:
        return _digest(self)

    @property
    def title(self) -> str:
        name = "An uncommon program" if self.program == OTHER else self.program or "A command"
        if self.source == "correction":
            return TOPICS[self.kind or ""].title
        if self.source == "turn":
            return f"Turns fail with {self.template}" if self.template else "Turns end in an error"
        if self.source == "model_call":
            return f"Calls of {self.program or 'a model'} fail" + f" with {self.template}" * bool(
                self.template
            )
        if self.source == "loop":
            return f"{name} fails three times in the same call"
        if self.source == "chain":
            return f"{name} is {'nearly always retried' if self.kind == RETRIED else 'repeated unchanged'}"
        if self.source == "tool" and self.program is None and self.kind in _OF_FILE_TOOLS:
            return _OF_FILE_TOOLS[self.kind][1]
        if self.program is None and self.kind in _ANY_PROGRAM:
            return _ANY_PROGRAM[self.kind]
        if self.kind in _OF_PROGRAM:
            return f"{name} {_OF_PROGRAM[self.kind]}"
        return f"{name} fails: {self.template}" if self.template else f"{name} fails"


@lru_cache(maxsize=4096)
def _digest(pattern: Pattern) -> str:
    return blake2b(ascii(tuple(pattern)).encode(), digest_size=4).hexdigest()


def name_of(call: ToolCall) -> str | None:
    return call.program if call.shell else call.name


def is_trouble(call: ToolCall) -> bool:
    """A failure of the model or of its surroundings, as opposed to an exit code that is an answer."""
    return call.status == "error" and call.fault not in ("expected", "cancelled")


def pattern_of(call: ToolCall) -> Pattern:
    source: FailureSource = "shell" if call.shell else "tool"
    if call.shell and call.kind in _ANY_PROGRAM:
        return Pattern(source, call.kind, call.fault)
    if call.kind in _OF_PROGRAM:
        return Pattern(source, call.kind, call.fault, name_of(call))
    for kind, (wording, _) in () if call.shell else _OF_FILE_TOOLS.items():
        if re.search(wording, call.template or "", re.IGNORECASE):
            return Pattern(source, kind, "model")
    return Pattern(source, UNKNOWN, call.fault, name_of(call), call.template)
