"""A session as netlift understands it, whichever instrumentation recorded it. Times are Unix nanoseconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Literal, NamedTuple

from netlift_estimator._model.outcome_model import OutcomeModel
from netlift_estimator._model.ratings import Rater, Rating, Subject
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.team import Given
from netlift_estimator._model.usage import Usage

Status = Literal["ok", "error", "cancelled"]
Gap = Literal["session_id", "text", "exit_codes", "model"]
Features = dict[str, float | str]


def shows_ending(status: Status, exit_code: int | None, *, shell: bool) -> bool:
    """A shell tool returns as usual when its command fails, so only an exit code shows a success."""
    return not shell or status != "ok" or exit_code is not None


@dataclass(slots=True)
class ToolCall:
    name: str
    start: int
    shell: bool = False
    status: Status = "ok"
    exit_code: int | None = None
    fault: str | None = None
    """For a call that failed: model, environment, expected or cancelled; None if unknown."""
    kind: str | None = None
    template: str | None = None
    program: str | None = None
    programs: tuple[str, ...] = ()
    """Every program of a command that ran several."""
    call_hash: str | None = None
    model: str | None = None
    subagent: bool = False
    trace_id: str = ""
    ending_known: bool = True
    """False for a command that shows neither an exit code nor an error: no success, and no failure."""
    acts: tuple[str, ...] = ()
    """What a command does with the work: any of ship, revert, check and failing."""
    thread: str = ""
    """Tells the sub-agents of one trace apart."""
    error_type: str | None = None
    """The class of the exception that ended it, where that was recorded."""
    seconds: float | None = field(default=None, compare=False)
    """How long it took. 0 where the source cannot tell."""
    input: str | None = field(default=None, compare=False)
    """A redacted excerpt where content was captured, as is `output`."""
    output: str | None = field(default=None, compare=False)

    @property
    def succeeded(self) -> bool:
        return self.status == "ok" and self.ending_known


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One call of a model that was answered or failed."""

    start: int
    end: int
    model: str | None
    """The one that was asked for."""
    responder: str | None = None
    """The name in the response, where that was recorded."""
    failed: bool = False
    error_type: str | None = None
    subagent: bool = False
    usage: Usage | None = None
    cost: float | None = None
    """In dollars, as the agent stated it. Scoring prices the other calls, on a copy that is never stored."""

    @property
    def tokens(self) -> int:
        """Those that are known."""
        return self.usage.total if self.usage else 0


class Try(NamedTuple):
    """One go at a turn's message."""

    start: int
    end: int
    status: Status
    failed: bool
    error_type: str | None
    model: str | None
    trace_id: str
    release: str | None
    replica: str | None


@dataclass(slots=True)
class Turn:
    """One message from a person, and the agent's work on it."""

    id: str
    start: int
    end: int
    signals: frozenset[str] | None
    """What the message says of the work before it. None: the message could not be read."""
    text: str | None = None
    task_type: str | None = None
    task_id: str | None = None
    features: Features = field(default_factory=dict)
    classifier: str | None = None
    language: str | None = None
    language_known: bool = True
    """False where the classifier does not know the message's language."""
    status: Status = "ok"
    answered: bool = True
    interrupted: bool = False
    human: bool = True
    """False on the stand-in that holds the tool calls of a session with no recorded message."""
    model: str | None = None
    tokens: int | None = None
    """All that were counted, sub-agents' too. Only those in `requests` can be priced."""
    tools: list[ToolCall] = field(default_factory=list)
    trace_id: str = ""
    probabilities: dict[str, float] | None = None
    """Of each signal, and of `negative` and `positive`; 0 where absent. None: only `signals` are known."""
    cues: frozenset[str] = frozenset()
    """The agent's reply `concedes` a mistake or `repairs` a fault; the message `repeats` the one before."""
    continuity: float | None = None
    """How much of the turn's vocabulary the turns before it had."""
    message_hash: str | None = None
    """KEY:MESSAGE. Two with the same first part tell whether their messages are the same."""
    retries: tuple[str, ...] = ()
    """The ids of the further tries at its message and of the turns that it replaced, whose work it holds."""
    delegated: tuple[str, ...] = ()
    """The ids of sub-agents' turns that were recorded as the user's, whose work this turn holds."""
    release: str | None = None
    replica: str | None = None
    error_type: str | None = None
    """Of the exception that ended it, where that was recorded."""
    requests: tuple[ModelRequest, ...] = ()
    """In time order."""
    merged_tries: tuple[Try, ...] = ()
    """Each as it ended, the first too. Empty for a turn that was tried once."""
    reply: str | None = field(default=None, compare=False)
    """A redacted excerpt of the agent's last words, where content was captured."""

    @property
    def has_text(self) -> bool:
        return self.text is not None or bool(self.reply) or any(c.input or c.output for c in self.tools)

    def drop_text(self) -> None:
        self.text = self.reply = None
        for call in self.tools:
            call.input = call.output = None

    @property
    def failed(self) -> bool:
        """A time-out cancels a turn, and so does a worker that is shut down."""
        return self.status == "error" or (
            self.status == "cancelled" and not (self.interrupted or self.answered)
        )

    @property
    def has_bare_total(self) -> bool:
        """Whether it has tokens that none of its calls accounts for."""
        return (self.tokens or 0) > sum(each.tokens for each in self.requests)

    @property
    def tries(self) -> tuple[Try, ...]:
        if self.merged_tries:
            return self.merged_tries
        ending = self.status, self.failed, self.error_type
        return (Try(self.start, self.end, *ending, self.model, self.trace_id, self.release, self.replica),)

    @property
    def ids(self) -> tuple[str, ...]:
        """All by which a span can name it."""
        return self.id, *self.retries, *self.delegated


@dataclass(frozen=True, slots=True)
class Assignment:
    """The first arm that a session got for one component."""

    arm: str
    probabilities: dict[str, float] | None = None
    """The logged probability of every arm. None: not randomised."""
    unit: Literal["session", "user"] = "session"
    switched: bool = False
    experiment: str | None = None
    """The prompt experiment that drew it."""

    def __hash__(self) -> int:
        return hash((self.arm, frozenset((self.probabilities or {}).items()), self.switched, self.experiment))


@dataclass(frozen=True, slots=True)
class Feedback:
    signal: str | None
    """None withdraws the vote on the turn."""
    time: int
    turn_id: str | None = None


@dataclass(slots=True)
class Session:
    """Turns are in time order, and there is at least one."""

    agent: str
    id: str
    turns: list[Turn]
    assignments: dict[str, Assignment] = field(default_factory=dict)
    feedback: list[Feedback] = field(default_factory=list)
    """In time order, with the votes that were later changed or withdrawn."""
    features: Features = field(default_factory=dict)
    user: str | None = None
    project: str | None = None
    dialects: frozenset[str] = frozenset()
    """The names of the instrumentations that recorded it."""
    cures: Mapping[Gap, str] = field(default_factory=dict, repr=False, compare=False)
    """For each thing that a recording can lack, the setting that adds it in this instrumentation."""
    named: bool = True
    """False where no session id was recorded, and `id` is made from a trace id."""
    prompts: dict[str, str] = field(default_factory=dict)
    """By the name given to `netlift.prompt`, the first hash of its default."""
    environment: str | None = None
    of_coding_agent: bool = field(default=False, compare=False)
    """Found from all of the agent's sessions at each reading, and so never stored."""
    outcomes: Mapping[str, Given] = field(default_factory=dict, compare=False)
    """The team's own, by name. They are stored apart, and joined at each reading."""
    ratings: Mapping[Rater, Rating] = field(default_factory=dict, compare=False)
    """The same."""
    scorer: OutcomeModel | None = field(default=None, compare=False, repr=False)
    """One that the team has learnt, in place of the built-in model. It is set at each reading."""

    @property
    def start(self) -> int:
        return self.turns[0].start

    @property
    def subject(self) -> Subject:
        """A last turn that is still under way has yet to reach its end."""
        # Files without dates number their turns alike, and the messages' lengths tell them apart.
        turns = [(turn.id, turn.start, turn.features.get("message.log_length")) for turn in self.turns]
        told = ascii([*turns, self.turns[-1].end // SECOND])
        return Subject(self.agent, self.id, int.from_bytes(blake2b(told.encode(), digest_size=7).digest()))

    @property
    def release(self) -> str | None:
        """The one that it began on."""
        return self.turns[0].release
