"""A session's JSON in a ledger of format 1. Users have these files, so nothing here may change."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "error", "cancelled"]


class ToolCall(Struct, forbid_unknown_fields=True):
    name: str
    start: int
    shell: bool
    status: Status
    exit_code: int | None
    fault: str | None
    kind: str | None
    template: str | None
    program: str | None
    programs: tuple[str, ...]
    call_hash: str | None
    model: str | None
    subagent: bool
    trace_id: str
    ending_known: bool


class Turn(Struct, forbid_unknown_fields=True):
    id: str
    start: int
    end: int
    signals: frozenset[str] | None
    text: str | None
    task_type: str | None
    task_id: str | None
    features: dict[str, float | str]
    classifier: str | None
    language: str | None
    language_known: bool
    status: Status
    answered: bool
    interrupted: bool
    human: bool
    model: str | None
    tokens: int | None
    tools: tuple[ToolCall, ...]
    trace_id: str


class Assignment(Struct, forbid_unknown_fields=True):
    arm: str
    probabilities: dict[str, float] | None
    unit: Literal["session", "user"]
    switched: bool
    experiment: str | None


class Feedback(Struct, forbid_unknown_fields=True):
    signal: str
    time: int
    turn_id: str | None


class Session(Struct, forbid_unknown_fields=True):
    agent: str
    id: str
    turns: tuple[Turn, ...]
    assignments: dict[str, Assignment]
    feedback: tuple[Feedback, ...]
    features: dict[str, float | str]
    user: str | None
    project: str | None
    dialects: frozenset[str]
    cures: dict[str, str]
    """Always empty."""
    named: bool
    prompts: dict[str, str]
