"""`@tool`: one call of a tool by the agent."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, ParamSpec, Self, TypeVar, overload

from netlift import attributes
from netlift._shared.log import report_failure, warn_once
from netlift._shared.privacy import call_hash, identifier, redact
from netlift._shared.shell.describe import COMMAND_NAMES, SHELL_NAME, tool_attributes
from netlift._shared.shell.names import is_listed_or_installed
from netlift._shared.shell.results import Ending, command_text, ending_of
from netlift._shared.shell.tool_results import failure_text, reports_failure
from netlift._tracing import current, processes
from netlift._tracing.endings import error_type, exit_code_of, meaning_of
from netlift._tracing.expectations import NONE, Expectations, Expected, Failed
from netlift._tracing.operation import Operation, Prepare
from netlift._tracing.parameters import Parameters, name_of
from netlift._tracing.snapshot import snapshot
from netlift._tracing.state import Attributes, CallState, Frame
from netlift._tracing.wrapping import wrap

P = ParamSpec("P")
R = TypeVar("R")
Kind = Literal["shell", "function", "unknown"]

_TOOL_NAME = re.compile(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)


@dataclass(slots=True)
class _Tool:
    """What all calls of one tool share."""

    name: str
    kind: Kind | None
    command: Any
    expectations: Expectations

    def __post_init__(self) -> None:
        self.name = identifier(self.name)
        if self.kind == "unknown" and self.name and not _could_name_a_tool(self.name):
            self.name = "unknown"
        if self.kind is None and SHELL_NAME.fullmatch(self.name.lower()):
            self.kind = "shell"


def _could_name_a_tool(name: str) -> bool:
    """A model that garbles a call may put its arguments where the name belongs."""
    return _TOOL_NAME.fullmatch(name) is not None and redact(name, 100) == name


class ToolCall(Operation):
    """Made by `netlift.tool(...)`: a decorator, or a context manager for one call."""

    _state: CallState
    _command: str | None = None
    _call: tuple[Parameters, tuple[Any, ...], dict[str, Any]] | None = None
    _arguments: object = None
    _result_set = False

    def __init__(self, tool: _Tool) -> None:
        self._tool = tool

    def set_result(self, result: object) -> None:
        """In a `with` block: what the tool gave. It is judged as a function's result is."""
        self._value, self._result_set = result, True

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        wrapped: Callable[P, R] = wrap(function, self)
        return wrapped

    def _again(self) -> Self:
        one = type(self)(self._tool)
        one._arguments = self._arguments
        return one

    def _is_plain(self) -> bool:
        tool = self._tool
        return not (tool.name or tool.kind or tool.command) and tool.expectations == NONE

    def _over(self, earlier: Self) -> Self:
        own, other = self._tool, earlier._tool
        name, kind, command = own.name or other.name, own.kind or other.kind, own.command or other.command
        return type(self)(_Tool(name, kind, command, own.expectations.over(other.expectations)))

    def _prepare_for(self, function: Callable[..., Any]) -> Prepare:
        parameters = Parameters(function)
        parameters.check("command", self._tool.command)
        shared = replace(self._tool, name=self._tool.name or name_of(function))

        def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall:
            one = ToolCall(shared)
            one._call = parameters, args, kwargs
            return one

        return prepare

    def _start(self, outer: Frame) -> None:
        name = self._tool.name or "tool"
        session, turn = outer.session, outer.turn
        described: Attributes = {attributes.OPERATION: attributes.EXECUTE_TOOL, attributes.TOOL_NAME: name}
        if session is not None:
            described |= session.stamp
        elif turn is None:
            warn_once(f"{name}() ran outside any session. On a queue, put netlift.carry({name}).")
        described |= outer.place()
        try:
            self._describe_arguments(name, described)
        except Exception as error:
            report_failure(f"read the arguments of {name}()", error)
        self._state = CallState()
        if self._tool.kind == "shell":
            processes.watch()
            self._state.processes = ()
        self._open(f"{attributes.EXECUTE_TOOL} {name}", described, outer)
        self._frame = Frame(session, turn, self._state, outer.subagent, outer.block, outer.turn_id)

    def _describe_arguments(self, name: str, described: Attributes) -> None:
        source = self._tool.command
        if self._call is None:
            self._command = command_text(source)
            arguments = {"command": source} if self._arguments is None and source else self._arguments
        else:
            parameters, args, kwargs = self._call
            arguments = parameters.given(args, kwargs)
            if self._tool.kind != "function":
                found = source(*args, **kwargs) if callable(source) else self._find_command(arguments)
                self._command = None if found is None else command_text(found)
        if arguments is not None:
            text = snapshot(arguments, self._runtime.max_value_bytes)
            described[attributes.CALL_HASH] = call_hash(self._runtime.hash_key, name, text)
            if self._runtime.capture_content:
                described[attributes.TOOL_ARGUMENTS] = self._captured(text)

    def _find_command(self, arguments: dict[str, Any]) -> object:
        for name in COMMAND_NAMES if self._tool.command is None else (self._tool.command,):
            if name in arguments:
                return arguments[name]
        only = len(arguments) == 1 and self._tool.kind == "shell"
        return next(iter(arguments.values())) if only else None

    def _ending(self, error: BaseException | None) -> Attributes:
        described = self._outcome(error)
        self._state.processes = None
        if self._runtime.capture_content and (value := self._value) is not None:
            text = value if type(value) is str else snapshot(value, self._runtime.max_value_bytes)
            described[attributes.TOOL_RESULT] = self._captured(text)
        return described

    def _outcome(self, error: BaseException | None) -> Attributes:
        tool, value = self._tool, self._value
        if tool.kind == "unknown":
            kind = "unknown_tool"
            return {
                attributes.STATUS: "error",
                attributes.FAULT: "model",
                attributes.FAILURE_KIND: kind,
                attributes.ERROR_TYPE: kind,
            }
        meaning = meaning_of(value, error)
        unfinished = meaning in ("cancelled", "paused")
        verdict = None
        if tool.expectations.failed and error is None and not unfinished and (self._call or self._result_set):
            verdict = tool.expectations.verdict_on(value, tool.name)
        failed = meaning == "error" if verdict is None else verdict
        ending = self._state.ending
        if ending is None and tool.kind != "function" and not unfinished:
            ending = self._command_ending(error, failed)
        if ending is not None and tool.kind is None:
            # From now on its successes count too, even if only its failures show an exit code.
            tool.kind = "shell"
        if ending is None and tool.kind != "shell" and not (failed or unfinished):
            failed = error is None and verdict is None and reports_failure(value)
            if not failed:
                return {attributes.STATUS: "ok"}

        ending = ending or Ending(None)
        if verdict is False:
            # Whatever the exit code, which is still recorded.
            code = {} if ending.exit_code is None else {attributes.EXIT_CODE: ending.exit_code}
            passed = self._described(Ending(None, ending.output, command=ending.command), None)
            return passed | code | {attributes.ENDING_KNOWN: True}
        described = self._described(ending, error, failed=failed, unfinished=unfinished)
        if meaning == "paused":
            described[attributes.FAILURE_KIND] = "paused"
        return described

    def _described(
        self, ending: Ending, error: BaseException | None, *, failed: bool = False, unfinished: bool = False
    ) -> Attributes:
        given = self._value if error is None else error
        raised = given if failed and isinstance(given, BaseException) else None
        described = tool_attributes(
            command=self._command or ending.command,
            exit_code=ending.exit_code,
            output=ending.output or (failure_text(given) if failed else ""),
            failed=failed,
            shell=self._tool.kind == "shell",
            cancelled=unfinished,
            timed_out=ending.timed_out or isinstance(raised, TimeoutError),
            may_leave=self._survives_redaction if self._runtime.capture_content else is_listed_or_installed,
            raised=raised,
            expected=raised is not None and self._tool.expectations.covers(raised),
        )
        if raised is not None and described[attributes.STATUS] == "error":
            described[attributes.ERROR_TYPE] = error_type(raised)
        return described

    def _survives_redaction(self, program: str) -> bool:
        """With capture on, the command leaves anyway, though without its secrets."""
        return is_listed_or_installed(program) or program in self._captured(self._command or "")

    def _command_ending(self, error: BaseException | None, failed: bool) -> Ending | None:
        shell, value = self._tool.kind == "shell", self._value
        if error is not None and (code := exit_code_of(error)) is not None:
            return Ending(code) if shell else None
        told = ending_of(value if error is None else error, shell=shell)
        started, doubtful = self._state.processes, told is None or told.from_text
        if not (started and doubtful) or (seen := processes.ending_among(started, self._command)) is None:
            return told
        if seen.exit_code:
            timed_out = (told is not None and told.timed_out) or isinstance(error, TimeoutError)
            return told if timed_out else seen._replace(output=failure_text(error or value))
        return told if failed else seen._replace(output=told.output if told else "")


@overload
def tool(target: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def tool(
    target: str | None = None,
    /,
    *,
    name: str | None = None,
    kind: Kind | None = None,
    command: Any = None,
    arguments: object = None,
    expected: Expected = (),
    failed: Failed | None = None,
) -> ToolCall: ...
def tool(
    target: Any = None,
    /,
    *,
    name: str | None = None,
    kind: Kind | None = None,
    command: Any = None,
    arguments: object = None,
    expected: Expected = (),
    failed: Failed | None = None,
) -> Any:
    """Trace a function that the agent calls as a tool, or a `with netlift.tool(name):` block.

    A shell tool's exit code is read from what it returns or raises: a `CompletedProcess`, a
    `CalledProcessError`, a mapping or object with `exit_code` or `returncode`, or a text such as
    "Exit code: 2". Any other tool fails if it raises, or returns a failing HTTP status or a result such
    as `{"error": ...}`. Time-outs, outages and refusals do not count against the model.

    Args:
        name: The default is the function's.
        kind: "shell"; "function" for a tool that never runs commands; or "unknown" for a call of
            a tool that does not exist. By default, a name such as `bash` or an exit code makes it "shell".
        command: On a decorator, the name of the parameter that holds the command line, or a callable
            that gets the function's arguments. In a `with` block, the command line itself.
        arguments: In a `with` block, the call's arguments, by which repeated calls are recognised.
        expected: The exception classes by which the tool rightly refuses. They are nobody's fault.
        failed: Gets each result, and says in place of the defaults whether the call failed.
    """
    if kind not in (None, "shell", "function", "unknown"):
        raise ValueError(f'kind must be "shell", "function" or "unknown", not {kind!r}')
    expectations = Expectations.checked(expected, failed)
    call = ToolCall(_Tool(name or (target if isinstance(target, str) else ""), kind, command, expectations))
    call._arguments = arguments
    return call if target is None or isinstance(target, str) else wrap(target, call)


def set_exit_code(exit_code: int, output: str | bytes = "") -> None:
    """Inside a tool call, say how its command ended. `output` helps to tell whose fault a failure was."""
    if (call := current.here().call) is not None:
        try:
            call.ending = ending_of({"exit_code": exit_code, "output": output}, shell=True)
        except Exception as error:
            report_failure("read an exit code", error)
