"""The exit code and output inside whatever a tool returned or raised."""

import json
import numbers
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

# Tools state the exit code before or after the output, and errors sit at its ends too.
_EDGE = 1000
_LONGEST_JSON = 100_000
_MOST_OPENED = 32
_MOST_HEADINGS = 4

_CODE_KEYS = ("exit_code", "returncode", "return_code", "exitCode", "exit_status", "exitcode")
_OUTPUT_KEYS = ("stdout", "output", "result", "stderr", "error")
_WRAPPING_KEYS = ("metadata", "result", "output", "content", "text", "toolResult")
_TYPED_KEYS = (*_WRAPPING_KEYS, "data", "kwargs", "response", "value")
"""For a framework's message, which has a `type`. In a printed file these could be anything."""
_TIMEOUT_KEYS = ("timed_out", "timedOut")

_STATED = re.compile(
    r"^[ \t<\[(]{0,4}(?:error: )?(?:(?:the )?(?:process|command|script) )?"
    r"(?:(?:exited|failed|finished|completed) with (?:exit |return )?(?:code|status)"
    r"|exit[ _]?(?:code|status)|return[ _]?code)[ \t]?[:=>]?[ \t]?(-?\d{1,10})\b",
    re.IGNORECASE | re.MULTILINE,
)
_RAISED = re.compile(r"^.{0,40}Command .* returned non-zero exit status (\d{1,3})\.?$")
_TIMED_OUT = re.compile(
    r"\W{0,3}(?:error: )?(?:the )?(?:command|process|execution)\b.{0,200}\btimed out", re.I
)
_RUNS_SCRIPT = re.compile(r"(?:[\w/]*/)?(?:ba|z|da)?sh -\w*c")
_SERIALISED = re.compile(
    rf"""\b(?:{"|".join(_CODE_KEYS)})(?:\\{{0,7}}["'] ?: ?|=)(?:\\{{0,7}}["'])?(-?\d{{1,10}})\b"""
)
_STRUCTURED_TEXT = re.compile(
    r"""\s{0,9}(?:"?[\[\s]{0,30}\{|"?\[\s{0,9}["']|\[?\w{1,40}\((?:\w{1,40}=|\{))"""
)
# What tools put around the output. A line of the output itself is none of these.
_LABELS = (
    "command|cmd|directory|cwd|working directory|chunk id|wall time|duration|elapsed|time|signal|status|shell"
    "|background pids|process group pgid|pid|original token count|total output lines|timed.out|success"
)
_SECTIONS = "stdout|stderr|output|errors?"
_FRAMING = re.compile(
    rf"\s{{0,8}}(?:$|```|</?\w{{1,30}}>(?:.*</\w{{1,30}}>)?\s{{0,8}}$|\[?(?:current )?(?:{_LABELS}) ?[:=])",
    re.I,
)
_HEADING = re.compile(rf"[\s<\[=#*-]{{0,8}}(?:{_SECTIONS})(?: ?[:>\]]| ?[=*-]{{2}})", re.I)


class Ending(NamedTuple):
    """How a command ended."""

    exit_code: int | None
    output: str = ""
    timed_out: bool = False
    command: str | None = None
    from_text: bool = False
    """A text may be nothing but output, whatever it says of exit codes."""
    reports_failure: bool = False
    """It would be a failure of any tool but a shell, whose command may print anything."""


def exit_code_in(text: str) -> int | None:
    """The code that a result in prose, JSON or Python notation states, as in "Exit code: 2"."""
    return _ending_from_text(text, _openings()).exit_code


def ending_of(value: object, *, shell: bool) -> Ending | None:
    """None where `value` shows no sign of a command. Only a known shell tool's text or number is read."""
    if shell:
        return Ending(_from_wait_status(value)) if type(value) is int else _ending_within(value, _openings())
    if value is None or isinstance(value, (str, bytes, int, float, list)) or type(value) is tuple:
        return None
    return _ending_from_fields(value)


def _openings() -> Iterator[bool]:
    """One for each container that may be looked into, as a result can be deep, wide or circular."""
    return repeat(True, _MOST_OPENED)


def _from_wait_status(code: int) -> int:
    """`os.system`, `pty.spawn` and a pipe's `close` give the exit code times 256, except on Windows."""
    return code >> 8 if os.name == "posix" and 0 < code < 2**16 and not code & 0xFF else code


def _ending_within(value: object, left: Iterator[bool]) -> Ending | None:
    """Frameworks wrap a result in content blocks, pairs and envelopes."""
    if isinstance(value, (str, bytes)):
        return _ending_from_text(value if isinstance(value, str) else edges(value), left)
    if value is None or isinstance(value, (int, float)) or not next(left, False):
        return None
    if isinstance(value, list) or type(value) is tuple:
        parts = tuple(value[:4])
        codes = [part for part in parts if type(part) is int]
        if type(value) is tuple and len(codes) == 1:
            return Ending(_from_wait_status(codes[0]), _joined(parts))
    elif (ending := _ending_from_fields(value)) is not None:
        return ending
    else:
        field = reader(value)
        keys = _TYPED_KEYS if isinstance(field("type", None), str) else _WRAPPING_KEYS
        parts = tuple(map(field, keys, repeat(None)))
    for part in parts:
        inner = _ending_within(part, left)
        if inner is not None and (inner.exit_code is not None or inner.timed_out):
            return inner._replace(output=inner.output or _joined(parts))
    return None


def _ending_from_text(text: str, left: Iterator[bool]) -> Ending:
    head, tail = text[:_EDGE], text[-_EDGE:]
    last_line = tail.rstrip().rpartition("\n")[2]
    # The output itself may mention exit codes, so the very first and last lines are believed first.
    match = _STATED.match(head) or _STATED.match(last_line) or _RAISED.match(last_line)
    if match is None and _STRUCTURED_TEXT.match(head):
        if (parsed := as_json(text)) is None:
            match = _SERIALISED.search(head) or _SERIALISED.search(tail)
        elif (inner := _ending_within(parsed, left)) is not None:
            return inner._replace(from_text=True)
    match = match or _stated_in_framing(head, tail)
    if match is not None:
        return Ending(int(match[1]), edges(text), from_text=True)
    timed_out = bool(_TIMED_OUT.match(head) or _TIMED_OUT.match(last_line))
    return Ending(None, edges(text), timed_out, from_text=True)


def as_json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        if len(text) <= _LONGEST_JSON:
            return json.loads(text)
    return None


def _stated_in_framing(head: str, tail: str) -> re.Match[str] | None:
    """A code among the labelled lines before or after the output, or between its labelled sections."""
    first, last = head.splitlines(), tail.splitlines()
    runs = [first, last[::-1]]
    if first and (_HEADING.match(first[0]) or _FRAMING.match(first[0])):
        # Back from each heading, past a command of many lines or an earlier section.
        runs += [part[at - 1 :: -1] for part in (first, last) for at in _headings(part)]
    for lines in runs:
        for line in lines:
            if match := _STATED.match(line):
                return match
            if _HEADING.match(line) or not _FRAMING.match(line):
                break
    return None


def _headings(lines: list[str]) -> list[int]:
    return [at for at, line in enumerate(lines) if at and _HEADING.match(line)][:_MOST_HEADINGS]


def _ending_from_fields(value: object) -> Ending | None:
    field = vars(value).get if type(value) is subprocess.CompletedProcess else reader(value)
    timed_out = isinstance(value, subprocess.TimeoutExpired)
    for key in _TIMEOUT_KEYS:
        timed_out = timed_out or field(key, None) is True
    for key in _CODE_KEYS:
        if (code := field(key, None)) is not None and (code := _as_code(code)) is not None:
            break
    if code is None and not timed_out:
        return None
    ran = (
        value.args
        if isinstance(value, subprocess.CompletedProcess)
        else field("cmd", None) or field("command", None)
    )
    output = "" if code == 0 and not timed_out else _joined(tuple(field(key, None) for key in _OUTPUT_KEYS))
    return Ending(code, output, timed_out, command_text(ran))


def states_exit_code(value: object) -> bool:
    return type(value) is dict and not value.keys().isdisjoint(_CODE_KEYS)


def reader(value: object) -> Callable[[str, None], Any]:
    # `get`, unlike indexing, adds no key to a defaultdict.
    return value.get if isinstance(value, Mapping) else partial(_declared, value)


def _declared(value: object, key: str, default: None) -> object:
    # An object's `__getattr__` may load or create whatever is asked for.
    declared = key in getattr(value, "__dict__", ()) or hasattr(type(value), key)
    return getattr(value, key, default) if declared else default


def _as_code(value: object) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"-?\d{1,10}", value):
        return int(value)
    if isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool) and abs(int(value)) < 2**32:
        return int(value)
    return None


def command_text(value: object) -> str | None:
    """A command line, from a string or a list of arguments."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and value:
        words = [word[:2000] if isinstance(word, str) else "_" for word in value[:50]]
        return (
            words[2] if len(words) == 3 and _RUNS_SCRIPT.fullmatch(" ".join(words[:2])) else shlex.join(words)
        )
    return None


def _joined(parts: tuple[object, ...]) -> str:
    return "\n".join(dict.fromkeys(edges(part) for part in parts if isinstance(part, str | bytes) and part))


def edges(output: str | bytes) -> str:
    """Long output's start and end."""
    if len(output) > 2 * _EDGE + 1:
        return f"{edges(output[:_EDGE])}\n{edges(output[-_EDGE:])}"
    return output if isinstance(output, str) else output.decode(errors="replace")
