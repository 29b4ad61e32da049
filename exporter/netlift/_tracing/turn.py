"""`@turn`: one message from the user, and the agent's work on it."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ParamSpec, Self, TypeVar, overload

from netlift import attributes
from netlift._shared.log import report_failure, warn_once
from netlift._shared.messages import Said, answer_in, as_messages, find_message, find_previous, said_in
from netlift._shared.privacy import identifier, message_hash
from netlift._shared.signals.message import labels_of
from netlift._tracing.classifying import in_use
from netlift._tracing.endings import error_type, meaning_of
from netlift._tracing.operation import Operation, Prepare
from netlift._tracing.parameters import Parameters, name_of
from netlift._tracing.session import log_choices
from netlift._tracing.state import Attributes, Frame, SessionState, TurnState
from netlift._tracing.wrapping import wrap

P = ParamSpec("P")
R = TypeVar("R")
Source = str | Callable[..., Any] | None

_END_OF_ANSWER = 500


class Turn(Operation):
    """Made by `netlift.turn(...)`: a decorator, or a context manager for one turn."""

    _state: TurnState
    _subagent = False
    _asked: str | None = None

    def __init__(self, name: str | None, message: Any, previous: Any, task: Any) -> None:
        self._name, self._message, self._previous, self._task = name, message, previous, task
        self._read: Callable[[], tuple[Said, object]] = self._as_given
        self.id: str | None = None
        """For `netlift.feedback`. None while tracing is off."""

    def set_answer(self, answer: object) -> None:
        """In a `with` block: the agent's answer, which helps to read the user's next message."""
        self._value = answer

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        wrapped: Callable[P, R] = wrap(function, self)
        return wrapped

    def _again(self) -> Self:
        return type(self)(self._name, self._message, self._previous, self._task)

    def _is_plain(self) -> bool:
        return all(option is None for option in (self._name, self._message, self._previous, self._task))

    def _over(self, earlier: Self) -> Self:
        return type(self)(
            self._name or earlier._name,
            self._message or earlier._message,
            self._previous or earlier._previous,
            self._task or earlier._task,
        )

    def _prepare_for(self, function: Callable[..., Any]) -> Prepare:
        parameters = Parameters(function)
        for option, source in (
            ("message", self._message),
            ("previous", self._previous),
            ("task", self._task),
        ):
            parameters.check(option, source)
        name = self._name or name_of(function)

        def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Turn:
            one = Turn(name, None, None, None)
            one._read = partial(self._from_arguments, parameters, args, kwargs)
            return one

        return prepare

    def _as_given(self) -> tuple[Said, object]:
        said = said_in(self._message)
        return Said(said.message, answer_in(self._previous) or said.previous), self._task

    def _from_arguments(
        self, parameters: Parameters, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Said, object]:
        given = parameters.given(args, kwargs)
        if self._message is None and self._previous is None and self._task is None:
            return find_message(given), None

        def pick(source: Source) -> object:
            return source(*args, **kwargs) if callable(source) else given.get(source or "")

        said = find_message(given) if self._message is None else said_in(pick(self._message))
        previous = (
            said.previous or find_previous(given)
            if self._previous is None
            else answer_in(pick(self._previous))
        )
        return Said(said.message, previous), pick(self._task)

    def _start(self, outer: Frame) -> None:
        name = identifier(self._name or "agent")
        described: Attributes = {attributes.OPERATION: attributes.INVOKE_AGENT, attributes.AGENT_NAME: name}
        self.id = os.urandom(8).hex() if outer.turn_id is None else outer.turn_id
        self._state = TurnState(self.id, self._runtime.sample_rate)
        if outer.turn_id is not None:
            # A turn within a turn: its message comes from the agent, not from a person.
            self._subagent = True
            described |= self._as_subagent(outer)
            self._frame = Frame(outer.session, outer.turn, None, self._state, outer.block, self.id)
        else:
            self._frame = Frame(outer.session, self._state, None, None, outer.block, self.id)
            described |= self._describe_message(name, outer.session)
            if outer.session is not None:
                described |= self._state.join(outer.session)
        described[attributes.TURN_ID] = self.id
        self._open(f"{attributes.INVOKE_AGENT} {name}", described, outer)

    def _as_subagent(self, outer: Frame) -> Attributes:
        session, state = outer.session, self._state
        state.arms = outer.subagent.arms if outer.subagent else {}
        described: Attributes = {attributes.SUBAGENT: True} | (session.stamp if session else {}) | state.arms
        if session is not None and (outer.turn is None or outer.turn.session is not session):
            # A worker entered the session again, and chose these for the work that it now starts.
            chosen, session.unlogged = session.unlogged, []
            for choice in {one.component: one for one in chosen}.values():
                state.take(choice)
                described |= choice.attributes
        return described

    def _describe_message(self, name: str, session: SessionState | None) -> Attributes:
        try:
            said, task = self._read()
            described: Attributes = {} if task is None else {attributes.TASK_ID: identifier(task)}
            if said.message is None:
                warn_once(f"cannot tell which text in {name}() is the user's message. Name it with message=.")
                return described
            previous = said.previous or (session.last_answer if session else None)
            described |= labels_of(said.message, previous, in_use(self._runtime.classifier)).attributes()
            self._asked = said.message
            if session is not None:
                described[attributes.TURN_HASH] = message_hash(
                    self._runtime.hash_key, session.id, said.message
                )
            if self._runtime.capture_content:
                described[attributes.INPUT_MESSAGES] = self._as_content("user", said.message)
        except Exception as error:
            report_failure(f"read the message of {name}()", error)
            return {}
        return described

    def _as_content(self, role: str, text: str) -> str:
        return as_messages(role, self._captured(text), self._runtime.max_value_bytes)

    def _ending(self, error: BaseException | None) -> Attributes:
        meaning = meaning_of(None if self._followed else self._value, error)
        status = "ok" if meaning == "paused" else meaning
        stopped = status == "cancelled" and self._value is not None
        described: Attributes = {attributes.STATUS: status, attributes.ANSWERED: status == "ok" or stopped}
        if status == "error":
            described[attributes.ERROR_TYPE] = "_OTHER" if error is None else error_type(error)
        if isinstance(error, KeyboardInterrupt) or stopped:
            described[attributes.FAILURE_KIND] = "interrupted"
        answer = answer_in(self._value)
        if answer and self._runtime.capture_content:
            described[attributes.OUTPUT_MESSAGES] = self._as_content("assistant", answer)
        if (session := self._state.session) is not None:
            said = [answer] if answer else []
            described |= session.thread.follow(self._asked, said, failed=status != "ok").attributes()
            session.last_answer = answer[-_END_OF_ANSWER:] if answer else None
            log_choices(session)
        elif not self._subagent:
            warn_once("a turn ran outside netlift.session(), so no later message can judge it.")
        return described


@overload
def turn(target: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def turn(
    target: str | Sequence[Any] | None = None,
    /,
    *,
    name: str | None = None,
    message: Any = None,
    previous: Any = None,
    task: Any = None,
) -> Turn: ...
def turn(
    target: Any = None,
    /,
    *,
    name: str | None = None,
    message: Any = None,
    previous: Any = None,
    task: Any = None,
) -> Any:
    """Trace the function that answers one message from the user, or a `with netlift.turn(text):` block.

    The message is classified in this process, and only its signals and features leave it. A turn
    inside another turn is a sub-agent's.

    On a decorator, `message`, `previous` and `task` each take a parameter's name, or a callable that
    gets the function's arguments. In a `with` block they take the values themselves.

    Args:
        name: The span's agent name. The default is the function's.
        message: The user's text, or a chat history. By default it is found by the parameter's name.
        previous: The agent's last answer, which tells a plain "no" from a correction.
        task: An id that stays the same throughout one task, if the application knows its tasks.
    """
    if callable(target) or isinstance(target, classmethod):
        return wrap(target, Turn(name, message, previous, task))
    return Turn(name, message if target is None else target, previous, task)
