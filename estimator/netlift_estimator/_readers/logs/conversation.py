"""Builds netlift's spans from the events of one conversation, whichever agent logged it."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from netlift import attributes
from netlift._shared.messages import as_messages
from netlift._shared.privacy import call_hash, redact
from netlift._shared.shell.describe import tool_attributes
from netlift._shared.signals.classifier import Classifier
from netlift._shared.signals.cues import Thread, abridged
from netlift._shared.signals.message import labels_of
from netlift_estimator._model.session import Status
from netlift_estimator._model.span import IMPORT_SCOPE, Attributes, Span
from netlift_estimator._readers.authors import Author, author_of, unjudging_attributes

REJECTED = "rejected"
UNKNOWN_TOOL = "unknown_tool"

# Tempo cuts longer values, which would leave JSON that cannot be read.
_VALUE_BYTES = 2048
_ANSWER_END = 500


@dataclass(slots=True)
class Outcome:
    """How a tool call ended."""

    output: str = ""
    exit_code: int | None = None
    failed: bool = False
    cancelled: bool = False
    timed_out: bool = False
    kind: str | None = None
    """The kind of failure, where the log itself tells it."""


@dataclass(slots=True)
class Call:
    """`key` is unique among all logs, and `command` is None unless the tool is a shell."""

    key: str
    name: str
    arguments: object
    time: int
    command: str | None = None
    model: str | None = None
    subagent: str | None = None
    """The id of the sub-agent that made the call."""


@dataclass(slots=True)
class _Turn:
    span: Span
    asked: str
    status: Status = "ok"
    answer: str = ""
    answered: bool = False
    called: bool = False
    settled: bool = False
    """Whether it had been answered when a machine prompted more work."""
    unasked: bool = False
    """Whether it holds work that a machine prompted before any person wrote."""
    usage: dict[str, tuple[int, int]] = field(default_factory=dict)
    spoken: list[str] = field(default_factory=list)
    """The agent's first and last words to the person."""

    @property
    def idle(self) -> bool:
        """A notice that led to no work leaves nothing to judge."""
        return self.unasked and not self.called


@dataclass(slots=True)
class _Tool:
    span: Span
    command: str | None
    turn: _Turn | None
    outcome: Attributes | None = None


class Conversation:
    """Takes events in the log's order and keeps only what the spans need.

    Ids come from the events' keys alone, so any copy of a log gives the same ones.
    `secret` keys the hashes of calls: it must be stable for the log and never be exported.
    """

    def __init__(
        self,
        agent: str,
        session: str,
        *,
        secret: str,
        user: str | None,
        project: str | None,
        content: bool,
        classifier: Classifier,
    ) -> None:
        self._classifier = classifier
        self.project = project
        self._agent = agent
        self._session = session
        self._secret = hashlib.sha256(f"calls {secret}".encode()).digest()
        self.user = user
        self._content = content
        self._turns: list[_Turn] = []
        self._turn: _Turn | None = None
        self._trace: str | None = None
        self._tools: dict[str, _Tool] = {}

    def prompt(self, key: str, time: int, text: str, author: Author | None = None) -> None:
        """`text` came in as the user's input, whoever wrote it. The calls that follow share its trace."""
        self._trace = self._id("trace", key, 16)
        author = author or author_of(text)
        if author is Author.PERSON:
            self.message(key, time, text)
        elif author is Author.PLAN:
            self._start_turn(key, time, text, unjudging_attributes(text, self._classifier))
        else:
            self.generated(key, time, text)

    def message(self, key: str, time: int, text: str) -> None:
        """A person wrote `text`, which starts a turn."""
        previous = self._turn.answer if self._turn else None
        self._start_turn(key, time, text, dict(labels_of(text, previous, self._classifier).attributes()))

    def generated(self, key: str, time: int, text: str, *, plan: bool = False) -> None:
        """A machine wrote `text`. It continues the turn at hand, and opens one only where there is none."""
        if self._turn and not self._turn.idle:
            self._turn.unasked &= not plan
            self.resume()
        else:
            turn = self._start_turn(key, time, text, unjudging_attributes(text, self._classifier))
            turn.unasked = not plan

    def resume(self) -> None:
        """The agent goes on without a word from the user, so an error cannot undo the answer that it gave."""
        if turn := self._turn:
            turn.settled |= turn.answered and turn.status == "ok"

    def reply(self, key: str, time: int, model: str | None, text: str, usage: tuple[int, int] | None) -> None:
        """A part of a main-thread reply. Parts with one `key` repeat its tokens (in, out), counted so far."""
        if (turn := self._turn) is None:
            return
        if time > turn.span.end:
            turn.span.end = time
        if model:
            turn.span.attributes.setdefault(attributes.MODEL, model)
        if usage and usage >= turn.usage.get(key, usage):
            turn.usage[key] = usage
        if text.strip():
            # What the agent then tells a machine says nothing of the person's message.
            if not turn.settled:
                turn.spoken[1:] = [abridged(text)]
            turn.answer, turn.answered = text.rstrip()[-_ANSWER_END:], True
            if turn.status == "error":
                turn.status = "ok"

    def set_status(self, status: Status, time: int) -> None:
        """The user interrupted the turn, or the model could not be reached and may yet reply."""
        if (turn := self._turn) and not (status == "error" and (turn.settled or turn.status == "cancelled")):
            turn.status = status
            turn.span.end = max(turn.span.end, time)

    def retry(self, time: int) -> None:
        """A model call failed and will be tried again. Such a notice may be logged long after `time`."""
        if (turn := self._turn) and not turn.answered and time >= turn.span.end:
            self.set_status("error", time)

    def call(self, call: Call) -> None:
        turn = self._turn
        # A sub-agent may be logged apart from its turn, so its ids must not depend on knowing the turn.
        shared = None if call.subagent else self._trace
        trace_id = shared or self._id("trace", call.subagent or call.key, 16)
        span = self._span(attributes.EXECUTE_TOOL, call.name, call.key, call.time, trace_id=trace_id)
        span.parent_id = turn.span.span_id if turn and turn.span.trace_id == trace_id else ""
        found = span.attributes
        found[attributes.TOOL_NAME] = call.name
        if call.command is not None:
            found[attributes.TOOL_KIND] = "shell"
        if turn:
            found[attributes.TURN_ID] = turn.span.span_id
        if call.model is not None:
            found[attributes.MODEL] = call.model
        if call.subagent:
            found[attributes.SUBAGENT] = True
        if self._content:
            found[attributes.TOOL_ARGUMENTS] = redact(as_json(call.arguments), _VALUE_BYTES)
        # A shell call also carries a free description, which differs between retries of one command.
        asked = call.command or as_json(call.arguments)
        found[attributes.CALL_HASH] = call_hash(self._secret, call.name, asked)
        if turn and not call.subagent:
            turn.answered, turn.called = False, True
            if turn.status == "error":
                turn.status = "ok"
        self._tools[call.key] = _Tool(span, call.command, None if call.subagent else turn)

    def result(self, key: str, time: int, outcome: Outcome) -> None:
        """How the call `key` ended. A later result replaces it, as when a background command exits."""
        tool = self._tools[key]
        if time > tool.span.end:
            tool.span.end = time
        if tool.turn is not None and tool.turn is self._turn and time > tool.turn.span.end:
            tool.turn.span.end = time
        tool.outcome = _described(outcome, tool.command)
        if self._content and outcome.output:
            tool.outcome[attributes.TOOL_RESULT] = redact(outcome.output, _VALUE_BYTES)

    def spans(self) -> Iterator[Span]:
        # A machine's work is a turn only if a person comes to judge it.
        turns = [turn for turn in self._turns if not (turn.unasked and turn is self._turn)]
        thread = Thread()
        for turn in turns:
            found = turn.span.attributes
            if self.user:
                found[attributes.USER_ID] = self.user
            if self.project:
                found[attributes.PROJECT] = self.project
            found[attributes.STATUS] = turn.status
            found[attributes.ANSWERED] = (turn.answered or turn.settled) and turn.status != "error"
            if turn.status == "cancelled":
                found[attributes.FAILURE_KIND] = "interrupted"
            found |= _listed(thread.follow(turn.asked, turn.spoken).attributes())
            if turn.usage:
                found[attributes.INPUT_TOKENS] = sum(tokens for tokens, _ in turn.usage.values())
                found[attributes.OUTPUT_TOKENS] = sum(tokens for _, tokens in turn.usage.values())
            turn.span.error = turn.status == "error"
            yield turn.span
        known = {turn.span.span_id for turn in turns}
        for tool in self._tools.values():
            if tool.span.attributes.get(attributes.TURN_ID) not in known:
                tool.span.attributes.pop(attributes.TURN_ID, None)
                tool.span.parent_id = ""
            # A call without a result counts as neither a success nor a failure.
            tool.span.attributes |= _listed(tool.outcome or _described(Outcome(cancelled=True), tool.command))
            tool.span.error = tool.span.attributes.get(attributes.STATUS) == "error"
            yield tool.span

    def _start_turn(self, key: str, time: int, text: str, found: Attributes) -> _Turn:
        if self._turn and self._turn.idle:
            self._turns.pop()
        span = self._span(
            attributes.INVOKE_AGENT, self._agent, key, time, trace_id=self._id("trace", key, 16)
        )
        span.attributes |= {attributes.AGENT_NAME: self._agent, attributes.TURN_ID: span.span_id}
        span.attributes |= _listed(found)
        if self._content:
            span.attributes[attributes.INPUT_MESSAGES] = captured_message(text)
        self._turn = _Turn(span, abridged(text))
        self._turns.append(self._turn)
        return self._turn

    def _span(self, operation: str, name: str, key: str, time: int, *, trace_id: str) -> Span:
        found = {attributes.OPERATION: operation, attributes.SESSION_ID: self._session}
        span_id = self._id(operation, key, 8)
        return Span(
            self._agent, trace_id, span_id, "", f"{operation} {name}", time, time, found, scope=IMPORT_SCOPE
        )

    def _id(self, purpose: str, key: str, size: int) -> str:
        return hashlib.blake2b(f"{self._agent} {purpose} {key}".encode(), digest_size=size).hexdigest()


def _listed(found: Mapping[str, Any]) -> Attributes:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in found.items()}


def _described(outcome: Outcome, command: str | None) -> Attributes:
    found: Attributes = tool_attributes(
        command=command,
        exit_code=outcome.exit_code,
        output=outcome.output,
        failed=outcome.failed,
        shell=command is not None,
        cancelled=outcome.cancelled,
        timed_out=outcome.timed_out,
    )
    if outcome.kind:
        found[attributes.FAILURE_KIND] = outcome.kind
    if outcome.kind == UNKNOWN_TOOL:
        found[attributes.FAULT] = "model"
    return found


def as_json(value: object) -> str:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    except orjson.JSONEncodeError:
        # orjson reads deeper nesting than it writes. The call took place all the same.
        return '"[nested too deeply]"'


def captured_message(text: str) -> str:
    return as_messages("user", redact(text, _VALUE_BYTES), _VALUE_BYTES)
