"""A session: the conversation that gets one arm and one score."""

import math
import numbers
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Self

from opentelemetry.util.types import AttributeValue

from netlift import attributes
from netlift._shared.log import report_failure, warn_once
from netlift._shared.privacy import identifier
from netlift._shared.signals.cues import Thread
from netlift._tracing import runtime as _runtime
from netlift._tracing.context import Frame, frame
from netlift._tracing.hashing import draw

Attributes = dict[str, AttributeValue]

_MOST_FEATURES = 32


@dataclass(slots=True)
class Choice:
    """An arm that was assigned or observed."""

    component: str
    arm: str
    attributes: Attributes
    time: int = field(default_factory=time.time_ns)


class Session:
    """Made by `netlift.session`. Enter it with `with` or `async with`, as often as needed."""

    def __init__(
        self, id: str, user: str | None, features: Attributes, started_at: datetime | float | None
    ) -> None:
        self.id = id
        self.user = user
        self.started_at = started_at
        self.last_turn_id: str | None = None
        """The latest turn that began in this object, for `netlift.feedback`."""
        self._made_at = time.time()
        self._last_answer: str | None = None
        self._thread = Thread()
        self._stamp: Attributes = {attributes.SESSION_ID: id, attributes.CONVERSATION_ID: id}
        self._facts: Attributes = features if user is None else features | {attributes.USER_ID: user}
        self._choices: dict[str, Choice] = {}
        self._unlogged: list[Choice] = []

    def __enter__(self) -> Self:
        outer = before = frame.get()
        if (runtime := _runtime.active) is not None:
            runtime.follow_global_provider()
            outer = runtime.locate(before)
        if outer.turn is not None and outer.turn._frame is None:
            # A task that outlived the turn which started it, and now serves a new request.
            outer = Frame(outer.session)
        if outer.session is not None and outer.session.id != self.id:
            frame.set(Frame(self, outer=before))
            return self
        if outer.session is not None and outer.session is not self:
            self._inherit(outer.session)
        elif outer.turn is not None and outer.turn._session is None:
            outer.turn._join(self)
        frame.set(Frame(self, outer.turn, outer.call, outer.subagent, before, outer.turn_id))
        return self

    def __exit__(self, *_: object) -> None:
        inner = frame.get()
        if inner.session is self and inner.outer is not None:
            frame.set(inner.outer)
        self._log_choices()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def __repr__(self) -> str:
        return f"<netlift.Session {self.id!r}>"

    def _inherit(self, outer: "Session") -> None:
        self.user = self.user or outer.user
        self.started_at = outer.started_at if self.started_at is None else self.started_at
        self._made_at = min(self._made_at, outer._made_at)
        self.last_turn_id = self.last_turn_id or outer.last_turn_id
        self._stamp = outer._stamp | self._stamp
        self._facts = outer._facts | self._facts
        self._choices = outer._choices | self._choices

    def _is_sampled(self, runtime: _runtime.Runtime) -> bool:
        return is_sampled(self.id, runtime)

    def _choose(self, choice: Choice) -> None:
        known = self._choices.get(choice.component)
        if known is not None and known.arm == choice.arm:
            return
        # Replaced, not changed: other threads may be reading them.
        self._choices = self._choices | {choice.component: choice}
        self._stamp = self._stamp | {attributes.ARM + choice.component: choice.arm}
        turn = frame.get().turn
        if _runtime.active is not None and not (turn is not None and turn._carry(choice)):
            self._unlogged.append(choice)

    def _turn_attributes(self) -> Attributes:
        """What a turn says of its session. The arms in force count as logged from here on."""
        described = self._stamp | self._facts
        for choice in self._choices.values():
            described |= choice.attributes
        self._unlogged = [
            choice for choice in self._unlogged if self._choices[choice.component] is not choice
        ]
        return described

    def _log_choices(self) -> None:
        """Arms that no turn carried, such as one replaced by a fallback, get a span of their own."""
        unlogged, self._unlogged = self._unlogged, []
        runtime = _runtime.active
        if not unlogged or runtime is None or not self._is_sampled(runtime):
            return
        ids: Attributes = {attributes.SESSION_ID: self.id, attributes.CONVERSATION_ID: self.id}
        for choice in unlogged:
            emit(runtime, attributes.ASSIGN_SPAN, ids | self._facts | choice.attributes, choice.time)


def is_sampled(session_id: str, runtime: _runtime.Runtime) -> bool:
    return runtime.sample_rate == 1 or draw("sample", session_id) < runtime.sample_rate


def emit(runtime: _runtime.Runtime, name: str, described: Attributes, moment: int) -> None:
    """A span of no length."""
    try:
        span = runtime.tracer.start_span(name, attributes=described, start_time=moment)
        runtime.check_sampled(span)
        span.end(moment)
    except Exception as error:
        report_failure(f"record {name}", error)


def session(
    id: object = None,
    *,
    user: object = None,
    features: Mapping[str, object] | None = None,
    started_at: datetime | float | None = None,
) -> Session:
    """The conversation that turns and tool calls inside the `with` block belong to.

    Args:
        id: The same in every request and process of one conversation. Without it, a new one is made up.
        user: An opaque id of the person, exported as it is.
        features: What was known before the arm was chosen and may steer routing, such as the plan:
            up to 32 numbers, flags or short labels.
        started_at: When the conversation began, as a datetime or Unix seconds. With it, the session keeps
            its prompt when an experiment starts or a variant is promoted.
    """
    made = Session(uuid.uuid4().hex if _is_blank(id) else _name(id), None, {}, started_at)
    try:
        if not _is_blank(user):
            made.user = made._facts[attributes.USER_ID] = identifier(user)
        if features:
            made._facts |= _feature_attributes(features)
    except Exception as error:
        report_failure("read the session's user or features", error)
    return made


def current_session() -> Session | None:
    """The session of the running code, or that of the service which called it."""
    here = frame.get()
    if here.session is None and (runtime := _runtime.active) is not None:
        try:
            return runtime.locate(here).session
        except Exception as error:
            report_failure("read the caller's session", error)
    return here.session


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _name(id: object) -> str:
    try:
        return identifier(id)
    except Exception as error:
        report_failure("read the session's id", error)
        return uuid.uuid4().hex


def _feature_attributes(features: Mapping[str, object]) -> Attributes:
    if len(features) > _MOST_FEATURES:
        warn_once(f"a session has over {_MOST_FEATURES} features. The rest are left out.")
    described: Attributes = {}
    for name, value in islice(features.items(), _MOST_FEATURES):
        key = attributes.FEATURE + identifier(name, 64)
        if isinstance(value, bool):
            described[key] = value
        elif isinstance(value, str):
            described[key] = identifier(value, 100)
        elif isinstance(value, numbers.Real):
            if math.isfinite(value):
                described[key] = float(value)
        elif value is not None:
            warn_once(f"the feature {key} is not a number, a flag or a string, and is left out.")
    return described
