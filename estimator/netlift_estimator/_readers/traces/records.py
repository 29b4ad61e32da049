"""What a dialect makes of one span."""

from dataclasses import dataclass, field
from typing import Literal

from netlift_estimator._model.agent_names import agent_of
from netlift_estimator._model.deployment import DEPLOYMENT_KEYS, UNKNOWN, Deployment, deployment_of
from netlift_estimator._model.event import Unlabelled
from netlift_estimator._model.session import Assignment, Features, Feedback, ModelRequest, ToolCall, Try, Turn
from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._readers.traces.parts import Part

UNNAMED = "trace:"
"""Starts the id of a session that recorded none."""
TELEMETRY, HISTORY = "telemetry", "history"


@dataclass(slots=True)
class ModelCall:
    model: str | None
    tokens: int | None = None
    subagent: bool = False
    requests: tuple[ModelRequest, ...] = ()
    """Its own, after any that failed within it."""
    summary: bool = False
    """It stands for a whole turn, whose calls may have spans too."""
    stated: bool = False
    """From `netlift.usage`, whose call an instrumentation may have traced too."""


@dataclass(slots=True, eq=False)
class Record:
    """A span's place and meaning. It holds none of the span's bulk, so spans can be streamed."""

    agent: str
    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    work: Turn | ToolCall | ModelCall | Feedback | Try | None = None
    native: bool = False
    """Whether it bears netlift's own attributes."""
    retold_from: str | None = None
    """What it was made from, where a coding agent's own log may tell the same: `TELEMETRY` or `HISTORY`."""
    dialect: str = ""
    """Empty where no dialect knows the span."""
    session_id: str | None = None
    turn_id: str | None = None
    user: str | None = None
    project: str | None = None
    assignments: dict[str, Assignment] = field(default_factory=dict)
    features: Features | None = None
    prompts: dict[str, str] | None = None
    part: Part | None = None
    """Set in place of `work` where that depends on other spans."""
    run: str | None = None
    """Names the outermost run of an agent that this is part of."""
    subagent: bool = False
    thread: str = ""
    """Names the sub-agent, where the span itself does."""
    name: str = ""
    """Of the function or agent, on the span of a turn or a run."""
    vote: Literal["addressed", "open"] | None = None
    """On feedback: whether it names its agent. If not, `agent` is its sender."""
    message: Unlabelled | None = None
    """Set where `work` is a turn that has no labels yet."""
    deployment: Deployment = UNKNOWN

    @classmethod
    def of(cls, span: Span) -> "Record":
        record = cls(
            agent_of(span.service), span.trace_id, span.span_id, span.parent_id, span.start, span.end
        )
        record.deployment = deployment_of(span.resource, span.attributes)
        return record


class Records:
    """Does as `Record.of` for one stream of spans, and reads each process's resource once."""

    _MOST_PROCESSES = 1024

    def __init__(self) -> None:
        # Each resource is held, so that no other can get its id.
        self._known: dict[int, tuple[Deployment, Attributes]] = {}

    def of(self, span: Span) -> Record:
        if not DEPLOYMENT_KEYS.isdisjoint(span.attributes):
            return Record.of(span)
        record = Record(
            agent_of(span.service), span.trace_id, span.span_id, span.parent_id, span.start, span.end
        )
        record.deployment, _ = self._known.get(id(span.resource)) or self._learn(span.resource)
        return record

    def _learn(self, resource: Attributes) -> tuple[Deployment, Attributes]:
        if len(self._known) == self._MOST_PROCESSES:
            self._known.clear()
        return self._known.setdefault(id(resource), (deployment_of(resource, {}), resource))
