"""An experiment, as every output shows it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Difference:
    """Challenger minus incumbent in a rate of failure, with an always-valid interval. Below 0 is better."""

    value: float
    lower: float
    upper: float


Decision = Literal["running", "promoted", "rolled_back", "futile", "halted", "stopped", "kept"]


@dataclass(frozen=True, slots=True)
class ExperimentStatus:
    agent: str
    prompt: str
    id: str
    challenger: str
    incumbent: str
    target: str
    """In words: failed tasks, or the title of a failure cluster."""
    decision: Decision
    reason: str
    sessions: int
    target_difference: Difference | None
    """None before the first look."""
    failure_difference: Difference | None
    """In failed first tasks."""
    session_difference: Difference | None = None
    """In the share of a session's tasks that failed."""
