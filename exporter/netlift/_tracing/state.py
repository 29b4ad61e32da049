"""The state of sessions, turns and tool calls, and the frame that says which of them code runs in."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from subprocess import Popen
from typing import Any, NamedTuple, Self

from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Span
from opentelemetry.util.types import AttributeValue

from netlift import attributes
from netlift._shared.log import report_failure
from netlift._shared.shell.results import Ending
from netlift._shared.signals.cues import Thread

Attributes = dict[str, AttributeValue]


@dataclass(slots=True)
class Choice:
    """An arm that was assigned or observed."""

    component: str
    arm: str
    attributes: Attributes
    time: int = field(default_factory=time.time_ns)


@dataclass(slots=True, eq=False)
class SessionState:
    """What this process knows of a conversation.

    Other threads may be reading the dictionaries, so they are replaced and not changed.
    """

    id: str
    started_at: datetime | float | None = None
    user: str | None = None
    last_turn_id: str | None = None
    last_answer: str | None = None
    made_at: float = field(default_factory=time.time)
    thread: Thread = field(default_factory=Thread)
    stamp: Attributes = field(init=False)
    """The id and the arms, which every span in the session gets."""
    facts: Attributes = field(default_factory=dict)
    """The user, features and prompt versions, which every turn gets."""
    choices: dict[str, Choice] = field(default_factory=dict)
    """The arm in force, by component."""
    unlogged: list[Choice] = field(default_factory=list)
    """The choices that no span has carried yet."""

    def __post_init__(self) -> None:
        self.stamp = {attributes.SESSION_ID: self.id, attributes.CONVERSATION_ID: self.id}

    def inherit(self, outer: "SessionState") -> None:
        """Fill the gaps from an enclosing session of the same id."""
        self.user = self.user or outer.user
        self.started_at = outer.started_at if self.started_at is None else self.started_at
        self.made_at = min(self.made_at, outer.made_at)
        self.last_turn_id = self.last_turn_id or outer.last_turn_id
        self.stamp = outer.stamp | self.stamp
        self.facts = outer.facts | self.facts
        self.choices = outer.choices | self.choices


class Reentry(NamedTuple):
    """A `with` block on a `Turn` or `ToolCall` that another block was already using."""

    entered: object
    exit: Callable[[BaseException | None], None]


@dataclass(slots=True, eq=False, kw_only=True)
class SpanState:
    """What the states of a turn and of a tool call share."""

    span: Span | None = None
    """None once it is ending, or was dropped with its session."""
    inner: Span = INVALID_SPAN
    """The parent of the spans inside it, also of those that start after its end."""
    outside: Context | None = None
    """The context that it began in."""
    covers: tuple[object, ...] = ()
    """The decorators further down on the same function, which add no span."""
    ended: bool = False
    reentry: Reentry | None = None


@dataclass(slots=True, eq=False)
class CallState(SpanState):
    """One call of a tool."""

    ending: Ending | None = None
    """From `netlift.set_exit_code`."""
    processes: tuple[Popen[Any], ...] | None = None
    """The latest that it started. None unless it is a shell tool's."""


@dataclass(slots=True, eq=False)
class TurnState(SpanState):
    """One turn. It has no session until it starts in one, or one is entered inside it."""

    id: str
    sample_rate: float
    session: SessionState | None = None
    components: set[str] = field(default_factory=set)
    """Those whose arm the span bears."""
    arms: Attributes = field(default_factory=dict)
    """A sub-agent's own, which stand in for the session's on the spans inside it."""

    @classmethod
    def elsewhere(cls, arms: Attributes) -> Self:
        """A sub-agent's turn whose span is in another process."""
        return cls("", 1.0, arms=arms, ended=True)

    def join(self, session: SessionState) -> Attributes:
        """Become the latest turn of `session`, and give what the span must say of it.

        The arms in force count as logged from here on.
        """
        self.session, session.last_turn_id = session, self.id
        self.components.update(session.choices)
        described = session.stamp | session.facts
        for choice in session.choices.values():
            described |= choice.attributes
        session.unlogged = [one for one in session.unlogged if session.choices[one.component] is not one]
        if self.sample_rate < 1:
            described[attributes.SAMPLE_RATE] = self.sample_rate
        return described

    def log(self, choice: Choice) -> bool:
        """Put `choice` on the span. False if it has ended, or bears an earlier arm of that component."""
        if self.span is None or choice.component in self.components:
            return False
        self.components.add(choice.component)
        self.annotate(choice.attributes)
        return True

    def take(self, choice: Choice) -> None:
        """Make `choice` this sub-agent's own."""
        self.arms = self.arms | {attributes.ARM + choice.component: choice.arm}
        self.log(choice)

    def annotate(self, described: Attributes) -> None:
        try:
            if (span := self.span) is not None:
                span.set_attributes(described)
        except Exception as error:
            report_failure("annotate a turn", error)


@dataclass(slots=True, eq=False)
class Block:
    """One entry of a session, or one job of a pool."""

    open: bool = True
    leave: Callable[[], None] | None = None


class Frame(NamedTuple):
    """The session, turn and tool call that some code runs in."""

    session: SessionState | None = None
    turn: TurnState | None = None
    call: CallState | None = None
    subagent: TurnState | None = None
    block: Block | None = None
    turn_id: str | None = None
    """Also known without `turn`, when that runs in another service."""
    lent: bool = False
    """A thread's, from the code that started it."""
    under: object = None
    """The generator with an open block that was running when this frame was put in force."""

    @property
    def enclosing(self) -> SpanState | None:
        return self.call or self.subagent or self.turn

    def while_open(self) -> "Frame":
        """What is left of a lent frame, now that some of its blocks may have ended."""
        session, turn, call, subagent, block, turn_id = self[:6]
        if call is not None and not call.ended:
            return Frame(session, turn, call, subagent, block, turn_id)
        if subagent is not None and not subagent.ended:
            return Frame(session, turn, None, subagent, block, turn_id)
        if turn is not None and not turn.ended:
            return Frame(session, turn, None, None, block, turn_id)
        if block is not None and block.open:
            return self._replace(call=None, lent=False) if turn is None else Frame(session, block=block)
        return Frame()

    def place(self) -> Attributes:
        """What ties a span to its turn. It goes over the session's stamp."""
        if self.turn_id is None:
            return {}
        if self.subagent is not None:
            return {attributes.TURN_ID: self.turn_id, attributes.SUBAGENT: True, **self.subagent.arms}
        return {attributes.TURN_ID: self.turn_id}
