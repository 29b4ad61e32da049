"""The ways in which a prompt's history moves on, whether a person or the scheduler moves it."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from netlift._shared.variants import DEFAULT
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.results import Decision
from netlift_estimator._outcomes.outcome_model import SCORE_VERSION
from netlift_estimator._tuning.history import Actor, Period, Prompt, Trial, Version
from netlift_estimator._tuning.proposals import MOST_ADDED, checked_line, length

HOLDBACK = 0.05


@dataclass(frozen=True, slots=True)
class Moment:
    now: float
    by: Actor
    lead: float
    """Seconds until every worker has heard of a change, before which it does not apply."""


def start(prompt: Prompt, lines: Sequence[str], draft: Trial, at: Moment) -> Trial:
    """`draft` gives the challenger's name, the target, the share and what the experiment is measured with."""
    if (running := prompt.running) and not running.holdback:
        raise InputError(f"{running.id} is still running. Wait for its decision, or run `netlift tune stop`.")
    added = list(map(checked_line, lines))
    if not added:
        raise InputError("A challenger must add at least one line.")
    if (size := length(prompt.lines(prompt.current) + added)) > MOST_ADDED:
        raise InputError(
            f"Variants may add {MOST_ADDED:,} characters to a prompt, and this one would add {size:,}. "
            "Shorten it, or move the promoted lines into the default."
        )
    if running:
        _close(running, "kept", "A new experiment took the holdback's place.", at)
    version = Version(draft.challenger, prompt.current, added)
    prompt.versions.append(version)
    return _open(prompt, replace(draft, incumbent=prompt.current), at)


def start_again(prompt: Prompt, reason: str, at: Moment, *, horizon: float, classifier: str | None) -> None:
    trial = _running(prompt)
    _close(trial, "stopped", reason, at)
    _open(prompt, replace(trial, horizon=horizon, classifier=classifier), at)


def promote(prompt: Prompt, reason: str, at: Moment) -> None:
    trial = _running(prompt)
    if trial.holdback:
        raise InputError(f"{trial.challenger} is promoted already. `netlift tune stop` ends its holdback.")
    _close(trial, "promoted", reason, at)
    prompt.current = trial.challenger
    _open(prompt, replace(trial, share=1 - HOLDBACK, holdback=True), at)


def stop(prompt: Prompt, decision: Decision, reason: str, at: Moment) -> None:
    """Sessions under way keep their variant, and new ones get the current version."""
    trial = _running(prompt)
    _close(trial, decision, reason, at)
    _add_period(prompt, f"after-{trial.id}", {prompt.current: 1.0}, at)


def to_withdraw(prompt: Prompt, *, current: bool) -> Trial:
    """The experiment whose challenger a person's rollback means."""
    last = prompt.trials[-1]
    if not current:
        if prompt.running or (last.decision in ("stopped", "futile") and not last.holdback):
            return last
        cure = (
            "" if prompt.current == DEFAULT else f" --current withdraws {prompt.current}, which is promoted."
        )
        raise InputError(f"The prompt {prompt.name} has no challenger to roll back.{cure}")
    if prompt.current == DEFAULT:
        raise InputError(f"The prompt {prompt.name} is its default, so there is nothing to roll back.")
    if prompt.running and not last.holdback:
        raise InputError(f"{last.id} builds on {prompt.current}. Roll that back first, without --current.")
    return next(each for each in reversed(prompt.trials) if each.challenger == prompt.current)


def roll_back(prompt: Prompt, trial: Trial, decision: Decision, reason: str, at: Moment) -> None:
    """Withdraws the challenger from sessions under way too."""
    _close(trial, decision, reason, at)
    prompt.current = trial.incumbent
    for period in prompt.periods:
        if trial.challenger in period.shares:
            period.shares = {trial.incumbent: 1.0}


def _running(prompt: Prompt) -> Trial:
    if prompt.running is None:
        raise InputError(f"No experiment on the prompt {prompt.name} is running.")
    return prompt.running


def _open(prompt: Prompt, like: Trial, at: Moment) -> Trial:
    # The id salts the draw, so it must differ from that of any other history's experiment.
    name = f"{prompt.name}-{len(prompt.trials) + 1}-{secrets.token_hex(2)}"
    shares = {like.incumbent: round(1 - like.share, 12), like.challenger: like.share}
    begins = _add_period(prompt, name, dict(reversed(shares.items())) if like.holdback else shares, at)
    trial = Trial(
        name,
        like.incumbent,
        like.challenger,
        like.share,
        begins,
        at.by,
        like.horizon,
        like.classifier,
        like.cluster,
        like.target,
        like.holdback,
        like.by_session,
        score=SCORE_VERSION,
    )
    prompt.trials.append(trial)
    return trial


def _add_period(prompt: Prompt, name: str, shares: dict[str, float], at: Moment) -> float:
    # Never before the last one, even if the clock has gone back.
    begins = max([at.now + at.lead, *(period.begins for period in prompt.periods[-1:])])
    prompt.periods.append(Period(name, begins, shares))
    return begins


def _close(trial: Trial, decision: Decision, reason: str, at: Moment) -> None:
    trial.decision, trial.reason, trial.decided_by, trial.ended = decision, reason, at.by, at.now
    trial.sums, trial.counted = None, []
