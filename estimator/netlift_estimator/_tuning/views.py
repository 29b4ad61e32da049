"""The history as agents, people and gauges see it."""

from dataclasses import dataclass
from typing import Any

from netlift._shared.variants import Period, document_of
from netlift_estimator._model.experiment import ExperimentStatus
from netlift_estimator._tuning.history import History, Prompt, Trial
from netlift_estimator._tuning.proposals import Proposal

_MOST_PERIODS = 20
_MOST_EXPERIMENTS = 10
"""For each prompt."""


@dataclass(frozen=True, slots=True)
class Entry:
    status: ExperimentStatus
    added: list[str]
    share: float
    holdback: bool
    begins: float
    ended: float | None
    started_by: str
    decided_by: str | None


@dataclass(frozen=True, slots=True)
class PromptStatus:
    agent: str
    name: str
    default: str
    version: str
    lines: list[str]
    """What the current version adds to the default."""
    lost: list[str]
    experiments: list[Entry]
    """The latest first."""
    waiting: Proposal | None = None


@dataclass(frozen=True, slots=True)
class Changed(PromptStatus):
    done: str = ""
    """What a request did, in a sentence."""


@dataclass(frozen=True, slots=True)
class Statuses:
    prompts: list[PromptStatus]


def variants_document(history: History) -> dict[str, Any]:
    """What `netlift.prompt` reads."""
    return document_of(
        {
            (prompt.agent, prompt.name, prompt.default): tuple(
                Period(
                    each.id, each.begins, each.shares, {arm: tuple(prompt.lines(arm)) for arm in each.shares}
                )
                for each in prompt.periods[-_MOST_PERIODS:]
            )
            for prompt in history.prompts
            # Format 1 may hold a prompt without a name, which no agent accepts.
            if prompt.agent and prompt.name
        }
    )


def experiment_statuses(history: History) -> list[ExperimentStatus]:
    trials = [(prompt, trial) for prompt in history.prompts for trial in prompt.trials[-_MOST_EXPERIMENTS:]]
    return [_status(*pair) for pair in sorted(trials, key=lambda pair: pair[1].begins)[::-1]]


def prompt_status(history: History, prompt: Prompt, waiting: Proposal | None = None) -> PromptStatus:
    entries = [
        Entry(
            _status(prompt, trial),
            prompt.version(trial.challenger).added,
            trial.share,
            trial.holdback,
            trial.begins,
            trial.ended,
            trial.started_by,
            trial.decided_by,
        )
        for trial in reversed(prompt.trials)
    ]
    lines, lost = prompt.lines(prompt.current), history.lost_lines(prompt.agent)
    return PromptStatus(
        prompt.agent, prompt.name, prompt.default, prompt.current, lines, lost, entries, waiting
    )


def _status(prompt: Prompt, trial: Trial) -> ExperimentStatus:
    return ExperimentStatus(
        prompt.agent,
        prompt.name,
        trial.id,
        trial.challenger,
        trial.incumbent,
        f"Holdback: {trial.target}" if trial.holdback else trial.target,
        trial.decision,
        trial.reason,
        trial.sessions,
        trial.target_difference,
        trial.failure_difference,
        trial.session_difference,
    )
