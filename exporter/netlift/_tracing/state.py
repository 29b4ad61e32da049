"""The state of sessions, turns and tool calls, and the frame that says which of them code runs in."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from opentelemetry.trace import Span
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
    ended: bool = False
    reentry: Reentry | None = None


@dataclass(slots=True, eq=False)
class CallState(SpanState):
    """One call of a tool."""

    ending: Ending | None = None
    """From `netlift.set_exit_code`."""


@dataclass(slots=True, eq=False)
class TurnState(SpanState):
    """One turn. It has no session until it starts in one, or one is entered inside it."""

    id: str
    sample_rate: float
    session: SessionState | None = None
    components: set[str] = field(default_factory=set)
    """Those whose arm the span bears."""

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

    def annotate(self, described: Attributes) -> None:
        try:
            if (span := self.span) is not None:
                span.set_attributes(described)
        except Exception as error:
            report_failure("annotate a turn", error)


class Frame(NamedTuple):
    """The session, turn and tool call that some code runs in."""

    session: SessionState | None = None
    turn: TurnState | None = None
    call: CallState | None = None
    subagent: bool = False
    outer: "Frame | None" = None
    """What a `with` block returns to."""
    turn_id: str | None = None
    """Also known without `turn`, when that runs in another service."""

    def place(self) -> Attributes:
        """What ties a span to its turn."""
        if self.turn_id is None:
            return {}
        if self.subagent:
            return {attributes.TURN_ID: self.turn_id, attributes.SUBAGENT: True}
        return {attributes.TURN_ID: self.turn_id}
