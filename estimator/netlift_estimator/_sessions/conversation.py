"""Turns and tool calls from the events of a conversation, whichever agent logged it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from netlift import attributes
from netlift._shared.privacy import call_hash, redact
from netlift._shared.signals.cues import Thread, abridged
from netlift._shared.signals.message import Labels
from netlift_estimator._labels.labeller import LabelQueue, set_labels
from netlift_estimator._model.event import (
    Arm,
    Author,
    Call,
    CallOutcome,
    Conversation,
    Event,
    Message,
    ModelUse,
    Reply,
    Result,
    Retry,
    Rewind,
    Stop,
    Unlabelled,
)
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Assignment, ModelRequest, Status, ToolCall, Turn
from netlift_estimator._readers.excerpts import REPLY_BYTES, excerpt
from netlift_estimator._readers.logs.digests import digest_of
from netlift_estimator._readers.logs.fields import as_json
from netlift_estimator._readers.tool_calls import judge_call
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.messages import last_user_text
from netlift_estimator._readers.traces.records import ModelCall, Record
from netlift_estimator._sessions.logged import (
    VALUE_BYTES,
    Logged,
    LoggedCall,
    LoggedRequest,
    LoggedTurn,
    captured_message,
)

_ANSWER_END = 500
_REWOUND = "{n} turn(s) that the user rewound are not judged. Their calls count for the turn in their place"


@dataclass(slots=True)
class _OpenTurn:
    turn: Turn
    logged: LoggedTurn
    asked: str
    answer: str = ""
    answered: bool = False
    called: bool = False
    settled: bool = False
    """Whether it had been answered when a machine prompted more work."""
    unasked: bool = False
    """Whether it holds work that a machine prompted before any person wrote."""
    spoken: list[str] = field(default_factory=list)
    """The agent's first and last words to the person."""

    @property
    def idle(self) -> bool:
        """A notice that led to no work leaves nothing to judge."""
        return self.unasked and not self.called

    def label(self, labels: Labels) -> None:
        self.logged.labels = labels
        set_labels(self.turn, labels)

    def close(self, thread: Thread) -> None:
        turn = self.turn
        turn.answered = (self.answered or self.settled) and turn.status != "error"
        turn.interrupted = turn.status == "cancelled"
        turn.cues, turn.continuity = thread.follow(self.asked, self.spoken)
        self.logged.record.end = turn.end


@dataclass(slots=True)
class _OpenCall:
    call: ToolCall
    logged: LoggedCall
    command: str | None
    turn: _OpenTurn | None
    ended: bool = False

    def end(self, outcome: CallOutcome) -> None:
        self.ended = True
        self.logged.error_type = judge_call(self.call, self.command, outcome, shell=self.logged.shell)


class TurnBuilder:
    """Takes one conversation's events in order. Of their text it keeps only what cues are read from."""

    def __init__(self, conversation: Conversation, queue: LabelQueue, notes: Notes) -> None:
        self._conversation = conversation
        self._queue = queue
        self._notes = notes
        self._secret = hashlib.sha256(f"calls {conversation.secret}".encode()).digest()
        self._turns: list[_OpenTurn] = []
        self._current: _OpenTurn | None = None
        self._places: dict[str, int] = {}
        """By a message's key, how many turns came before it."""
        self._rewound_to: int | None = None
        self._trace: str | None = None
        self._calls: dict[str, _OpenCall] = {}
        self._results: list[tuple[_OpenCall, CallOutcome]] = []
        self._requests: dict[str, Record] = {}
        self._arms: dict[str, Assignment] = {}

    def take(self, event: Event) -> None:
        # The commonest kinds come first, and `isinstance` is slow to say no.
        if type(event) is ModelUse:
            self._model_use(event)
        elif type(event) is Call:
            self._call(event)
        elif type(event) is Result:
            self._result(event)
        elif type(event) is Reply:
            self._reply(event)
        elif isinstance(event, Message):
            self._message(event)
        elif isinstance(event, Stop):
            self._stop(event.time, event.status)
        elif isinstance(event, Retry):
            self._retry(event.time)
        elif isinstance(event, Rewind):
            self._rewind(event.key)
        elif isinstance(event, Arm):
            self._arms[event.component] = event.assignment
            if self._current:
                self._current.logged.record.assignments.setdefault(event.component, event.assignment)

    def judge_results(self) -> None:
        """Those taken so far, whose output is then let go. One go is quicker than one at a time."""
        for tool, outcome in self._results:
            tool.end(outcome)
        self._results.clear()

    def finished(self) -> Iterator[Logged]:
        """The turns, and then the calls of tools and of models."""
        self.judge_results()
        if rewound := self._take_rewound():
            # Nothing took their place: the user threw the work away and left.
            self._turns.append(first := rewound[0])
            self._replace(first.turn, rewound[1:])
            first.turn.status, first.turn.end = "cancelled", rewound[-1].turn.end
        # A machine's work is a turn only if a person comes to judge it.
        turns = [one for one in self._turns if not (one.unasked and one is self._current)]
        thread = Thread()
        for one in turns:
            one.close(thread)
            record = one.logged.record
            record.user, record.project = self._conversation.user, self._conversation.project
            yield one.logged
        known = {id for one in turns for id in one.turn.ids}
        for tool in self._calls.values():
            if (record := tool.logged.record).turn_id not in known:
                record.turn_id, record.parent_id = None, ""
                # No turn may come to name the user, as when a sub-agent's parent log is missing.
                record.user = self._conversation.user
            if not tool.ended:
                # A call without a result counts as neither a success nor a failure.
                tool.end(CallOutcome(cancelled=True))
            yield tool.logged
        calls = [(one, one.work) for one in self._requests.values() if isinstance(one.work, ModelCall)]
        # Where a log counts no tokens at all, its turns show that as well as its calls would.
        counts = any(call.tokens or call.subagent for _, call in calls)
        for record, _ in calls if counts else ():
            if record.turn_id not in known:
                record.turn_id, record.parent_id, record.user = None, "", self._conversation.user
            yield LoggedRequest(record)

    def _message(self, message: Message) -> None:
        if message.entered:
            self._trace = self._id("trace", message.key, 16)
        self._places[message.key] = len(self._turns)
        current, plan = self._current, message.author is Author.PLAN
        if message.author is Author.PERSON or (plan and message.entered) or not current or current.idle:
            self._start_turn(message)
            return
        current.unasked &= not plan
        # The agent goes on without a word from the user, so an error cannot undo the answer that it gave.
        current.settled |= current.answered and current.turn.status == "ok"

    def _start_turn(self, message: Message) -> None:
        key, time, text = message.key, message.time, message.text
        rewound = self._take_rewound()
        previous = self._turns[-1].answer if self._turns else None
        if self._turns and self._turns[-1].idle:
            self._turns.pop()
        turn = Turn(self._id(attributes.INVOKE_AGENT, key, 8), time, time, None)
        self._replace(turn, rewound)
        self._places[key] = len(self._turns)
        record = self._record(turn, time, self._id("trace", key, 16), turn.id)
        record.turn_id, record.features, record.assignments = turn.id, {}, dict(self._arms)
        logged = LoggedTurn(record)
        if self._conversation.captured:
            logged.message = captured_message(text)
            turn.text = last_user_text(logged.message)
        self._current = _OpenTurn(turn, logged, abridged(text), unasked=message.author is Author.MACHINE)
        self._turns.append(self._current)
        self._queue.add(Unlabelled(text, previous, message.author is Author.PERSON), self._current.label)

    def _rewind(self, key: str) -> None:
        standing = len(self._turns) if self._rewound_to is None else self._rewound_to
        if (place := self._places.get(key, standing)) < standing:
            self._rewound_to = place

    def _take_rewound(self) -> list[_OpenTurn]:
        if self._rewound_to is None:
            return []
        rewound = self._turns[self._rewound_to :]
        del self._turns[self._rewound_to :]
        self._rewound_to = None
        return rewound

    def _replace(self, turn: Turn, rewound: list[_OpenTurn]) -> None:
        """The turn names them, as an earlier import may have sent them already."""
        if rewound:
            turn.retries += tuple(id for one in rewound for id in one.turn.ids)
            self._notes.add(_REWOUND, str(self._conversation.path), len(rewound))

    def _reply(self, reply: Reply) -> None:
        if (current := self._current) is None:
            return
        turn = current.turn
        if reply.time > turn.end:
            turn.end = reply.time
        turn.model = turn.model or reply.model
        if reply.text.strip():
            # What the agent then tells a machine says nothing of the person's message.
            if not current.settled:
                current.spoken[1:] = [abridged(reply.text)]
                if self._conversation.captured:
                    turn.reply = excerpt(reply.text, REPLY_BYTES)
            current.answer, current.answered = reply.text.rstrip()[-_ANSWER_END:], True
            if turn.status == "error":
                turn.status = "ok"

    def _model_use(self, use: ModelUse) -> None:
        if self._current and not use.subagent:
            turn = self._current.turn
            if use.time > turn.end:
                turn.end = use.time
            turn.model = turn.model or use.model
        tokens, subagent = use.usage.total if use.usage else None, bool(use.subagent)
        if (record := self._requests.get(use.key)) is None:
            span_id = self._id(attributes.CHAT, f"{self._conversation.session} {use.key}", 8)
            record = self._requests[use.key] = self._record(None, use.time, self._trace_of(use), span_id)
            self._place(record)
        if type(record.work) is not ModelCall or (tokens or 0) > (record.work.tokens or 0):
            # It has no length, so that it stays the same call as its log grows.
            request = ModelRequest(record.start, record.start, use.model, subagent=subagent, usage=use.usage)
            record.work = ModelCall(use.model, tokens, subagent, (request,))

    def _trace_of(self, event: Call | ModelUse) -> str:
        # A sub-agent may be logged apart from its turn, so its ids must not depend on knowing the turn.
        shared = None if event.subagent else self._trace
        return shared or self._id("trace", event.subagent or event.key, 16)

    def _place(self, record: Record) -> None:
        if current := self._current:
            record.turn_id = current.turn.id
            record.parent_id = current.turn.id if current.logged.record.trace_id == record.trace_id else ""

    def _retry(self, time: int) -> None:
        if (current := self._current) and not current.answered and time >= current.turn.end:
            self._stop(time, "error")

    def _stop(self, time: int, status: Status) -> None:
        if (current := self._current) is None:
            return
        turn = current.turn
        if not (status == "error" and (current.settled or turn.status == "cancelled")):
            turn.status, turn.end = status, max(turn.end, time)

    def _call(self, event: Call) -> None:
        current, trace_id = self._current, self._trace_of(event)
        call = ToolCall(
            event.name,
            event.time,
            # A shell call also carries a free description, which differs between retries of one command.
            call_hash=call_hash(self._secret, event.name, event.command or as_json(event.arguments)),
            model=event.model,
            subagent=bool(event.subagent),
            trace_id=trace_id,
        )
        record = self._record(call, call.start, trace_id, self._id(attributes.EXECUTE_TOOL, event.key, 8))
        self._place(record)
        if current and not event.subagent:
            current.answered, current.called = False, True
            if current.turn.status == "error":
                current.turn.status = "ok"
        logged = LoggedCall(record, shell=event.command is not None)
        if self._conversation.captured:
            logged.arguments = redact(as_json(event.arguments), VALUE_BYTES)
            call.input = excerpt(event.command or logged.arguments)
        self._calls[event.key] = _OpenCall(call, logged, event.command, None if event.subagent else current)

    def _result(self, result: Result) -> None:
        if (tool := self._calls.get(result.key)) is None:
            self._notes.add("Skipped {n} tool result(s) that follow no call", str(self._conversation.path))
            return
        logged, time, outcome = tool.logged, result.time, result.outcome
        if time > logged.record.end:
            logged.record.end = time
        if tool.turn is not None and tool.turn is self._current and time > tool.turn.turn.end:
            tool.turn.turn.end = time
        self._results.append((tool, outcome))
        if self._conversation.captured:
            logged.output = redact(outcome.output, VALUE_BYTES) if outcome.output else None
            tool.call.output = excerpt(logged.output)

    def _record(self, work: Turn | ToolCall | None, time: int, trace_id: str, span_id: str) -> Record:
        agent, session = self._conversation.agent, self._conversation.session
        record = Record(agent, trace_id, span_id, "", time, time, work)
        record.native, record.session_id = True, session
        record.dialect, record.retold_from = native.IMPORTED, self._conversation.retold_from
        return record

    def _id(self, purpose: str, key: str, size: int) -> str:
        return digest_of(f"{self._conversation.agent} {purpose} {key}", size)
