"""How a shell tool's command ended, from its process. `check_output` and others give only the output."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from netlift._shared.shell.results import Ending, command_text
from netlift._tracing import current
from netlift._tracing.patching import once, patch

Process = subprocess.Popen[Any]

_MOST_KEPT = 8
_LONGEST_SPLIT = 4000
_SCRIPT_OPTION = re.compile(r"-\w*c")
_BEFORE_A_COMMAND = ("&&", ";", "\n")


def _started(method: Callable[..., None], process: Process, /, *args: Any, **kwargs: Any) -> None:
    method(process, *args, **kwargs)
    if (call := current.here().call) is not None and call.processes is not None:
        call.processes = (*call.processes[1 - _MOST_KEPT :], process)


watch = once("watch the processes of shell tools", lambda: patch(subprocess.Popen, "__init__", _started))


def ending_among(processes: Sequence[Process], command: str | None) -> Ending | None:
    """None unless a process that has ended ran `command`. Others may only have sent it somewhere."""
    if command is None:
        ran = processes if len(processes) == 1 else ()
    else:
        ran = [process for process in processes if _runs(process.args, command.strip())]
    if not ran or (code := _exit_code(ran[-1])) is None:
        return None
    return Ending(code, command=command_text(ran[-1].args))


def _runs(args: object, command: str) -> bool:
    if isinstance(args, list | tuple) and len(args) > 2 and _SCRIPT_OPTION.fullmatch(str(args[-2])):
        return _runs(args[-1], command) or _runs_words(args, command)
    if isinstance(args, str):
        before, found, after = args.rpartition(command) if command else ("", "", "")
        before = before.rstrip(" ")
        return (
            bool(found)
            and after.strip() in ("", "2>&1")
            and (not before or before.endswith(_BEFORE_A_COMMAND))
        )
    return isinstance(args, list | tuple) and _runs_words(args, command)


def _runs_words(args: Sequence[object], command: str) -> bool:
    if command_text(args) == command or list(args) == command.split(maxsplit=len(args)):
        return True
    with suppress(ValueError):
        return len(command) <= _LONGEST_SPLIT and list(args) == shlex.split(command)
    return False


def _exit_code(process: Process) -> int | None:
    if process.returncode is not None or not hasattr(os, "waitid"):
        return process.returncode
    # Nobody has waited for it, as after `os.popen(command).read()`. Its status is left for whoever does.
    with suppress(OSError):
        if (state := os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)) is not None:
            return state.si_status if state.si_code == os.CLD_EXITED else -state.si_status
    return None
