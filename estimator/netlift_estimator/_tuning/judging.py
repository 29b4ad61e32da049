"""The scheduler's look at a running experiment. Every service that shares the history takes its own."""

from dataclasses import astuple, replace
from functools import partial
from operator import eq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netlift._shared.variants import COMPONENT
from netlift_estimator._model.deployment import PRODUCTION
from netlift_estimator._model.experiment import Look, forecast_sentence
from netlift_estimator._model.metric import Difference
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._stats.drop_test import evidence, evidence_needed
from netlift_estimator._stats.forecast import RECENT
from netlift_estimator._stats.promotion import Decision, Plan, decide
from netlift_estimator._stats.race import losers, winner
from netlift_estimator._stats.study import Floats, Ints, Mask
from netlift_estimator._tuning import changes
from netlift_estimator._tuning.changes import Moment
from netlift_estimator._tuning.counts import MOST_SEEN, Counts
from netlift_estimator._tuning.history import Prompt, Trial
from netlift_estimator._tuning.traffic import LATEST, QUIET, Usage

COLLAPSE = 0.10
"""The least drop in bash reliability that halts an experiment."""


def judge(prompt: Prompt, usage: Usage, horizon: float, at: Moment) -> None:
    if (newest := prompt.running) is None or not _in_its_environment(prompt, newest, usage, at):
        return
    trials = {each.challenger: each for each in prompt.racing}
    looks = {
        name: found for name, each in trials.items() if (found := _look(prompt, each, usage, horizon, at))
    }
    if name := winner(looks):
        changes.promote(prompt, trials[name], trials[name].reason, at)
        return
    for name, reason in losers(Plan(), looks).items():
        changes.stop(prompt, [trials[name]], "futile", reason, at)
    for trial in prompt.racing:
        if (horizon, at.score) == (trial.horizon, trial.score):
            trial.latest = max(trial.latest, _latest_use(prompt, trial, usage, at))
        _forecast(trial, usage, at, alone=len(prompt.racing) == 1)
    if prompt.running:
        _end_if_outdated(prompt, prompt.running, usage, horizon, at)


def _look(prompt: Prompt, trial: Trial, usage: Usage, horizon: float, at: Moment) -> Decision | None:
    """None if that ends the trial. A promotion must wait for the look at its rivals."""
    component = COMPONENT + prompt.name
    own = usage.sessions.take(
        usage.sessions.arms(component).where(
            lambda arm: (
                arm
                and arm.experiment == trial.draw
                and arm.arm in (trial.incumbent, trial.challenger)
                and trial.challenger in (arm.probabilities or ())
            )
        )
    )
    if reason := _collapse(trial, component, own):
        changes.roll_back(prompt, trial.challenger, "halted", reason, at)
        return None
    settled = own.start / SECOND + horizon <= at.now
    alike = own.classifier.where(lambda version: version in (trial.classifier, None))
    alike &= (horizon, at.score) == (trial.horizon, trial.score)
    pooled, apart = Counts(trial, trial.counts), Counts(trial)
    pooled.add(own.take(settled & alike), component)
    apart.add(own.take(settled & ~alike), component)
    plan = Plan(trial.challengers, promoted=trial.holdback)
    # Sessions that were measured in another way cannot join the others, but they can prove harm.
    if (decision := decide(plan, apart.sample())).verdict != "roll back":
        decision = decide(plan, pooled.sample())
    if decision.verdict == "promote" and (crowd := pooled.as_many_people()):
        decision = _if_borne_out(decision, decide(plan, crowd))
    if len(pooled) or decision.sessions:
        trial.counts = bytes(pooled)
        _note(trial, decision, at.now)
    if decision.verdict == "roll back":
        changes.roll_back(prompt, trial.challenger, "rolled_back", trial.reason, at)
    elif decision.verdict in ("futile", "keep"):
        changes.stop(prompt, [trial], "kept" if trial.holdback else "futile", trial.reason, at)
    elif decision.verdict == "continue" and len(pooled) >= MOST_SEEN:
        reason = (
            f"Of {MOST_SEEN:,} sessions too few could count, as most came from a few users or were unread."
        )
        changes.stop(prompt, [trial], "stopped", reason, at)
    return decision if trial.decision == "running" else None


def _forecast(trial: Trial, usage: Usage, at: Moment, *, alone: bool) -> None:
    trial.days_left = trial.forecast = None
    if alone and not trial.holdback and (found := usage.forecast(trial, at.now)).days is not None:
        premise = "the gap so far holds" if trial.target_difference else "the line works as planned"
        trial.days_left, trial.forecast = (
            found.days,
            forecast_sentence(found.days, found.sessions_per_day, premise),
        )


def _in_its_environment(prompt: Prompt, trial: Trial, usage: Usage, at: Moment) -> bool:
    """A service that has only staging's sessions may share the history with production's."""
    if trial.environment in (None, usage.environment):
        for each in prompt.racing:
            each.environment = usage.environment
        return True
    if usage.environment == PRODUCTION or trial.latest < at.now - RECENT:
        reason = "The sessions now come from another environment, so it began again as a new experiment."
        changes.start_again(prompt, reason, at, environment=usage.environment)
    return False


def _if_borne_out(promotion: Decision, of_crowd: Decision) -> Decision:
    """A shared user id has few of its sessions counted, though it may stand for most of the people."""
    if of_crowd.verdict == "promote":
        return promotion
    reason = (
        "One user id, which the report names, has much of the traffic, and its sessions do not bear out "
        "the challenger's gain. Send each person's own id, or none."
    )
    return replace(
        of_crowd, verdict="continue" if of_crowd.verdict == "continue" else "futile", reason=reason
    )


def _note(trial: Trial, decision: Decision, now: float) -> None:
    trial.reason, trial.sessions = decision.reason, decision.sessions
    if found := decision.differences:
        trial.target_difference, trial.session_difference, trial.failure_difference = (
            Difference(*astuple(each)) for each in (found.target, found.failed, found.first)
        )
        _extend(trial.course, Look(now, trial.sessions, trial.target_difference))


def _extend(course: list[Look], look: Look) -> None:
    """The latest look is kept, and an earlier one if it had a twentieth more sessions than the last."""
    if course and (look.sessions, look.gap) == (course[-1].sessions, course[-1].gap):
        return
    if len(course) > 1 and course[-1].sessions < 1.05 * course[-2].sessions:
        course.pop()
    course.append(look)


def _latest_use(prompt: Prompt, trial: Trial, usage: Usage, at: Moment) -> float:
    sessions = usage.sessions
    starts = sessions.start / SECOND
    alike = sessions.defaults(prompt.name).where(lambda default: default == prompt.default)
    alike &= sessions.classifier.where(lambda version: version == trial.classifier)
    return float(starts[alike & (starts <= at.now)].max(initial=0))


def _end_if_outdated(prompt: Prompt, trial: Trial, usage: Usage, horizon: float, at: Moment) -> None:
    """Only newer traffic ends an experiment, so neither an idle service nor a deployment under way does."""
    if min(usage.latest, at.now) <= trial.latest + QUIET:
        return
    settled = len(usage.sessions) >= LATEST and usage.sessions.start[-LATEST] / SECOND > trial.latest
    if settled and prompt.default not in usage.defaults:
        reason = "The default prompt changed, and its variants no longer apply."
        changes.stop(prompt, prompt.racing, "stopped", reason, at)
    elif (horizon, at.score) != (trial.horizon, trial.score) or (
        settled and trial.classifier not in usage.classifiers
    ):
        reason = "The horizon, the score or the classifier changed, so it began again as a new experiment."
        changes.start_again(
            prompt, reason, at, horizon=horizon, classifier=usage.classifiers.most_common()[0][0]
        )


def _collapse(trial: Trial, component: str, sessions: Scores) -> str | None:
    """Young sessions count here, as harm must not go on for the length of the horizon."""
    unit = np.arange(len(sessions)) if trial.by_session else sessions.people()
    arms = sessions.arms(component).map(lambda each: each and each.arm)
    groups = [arms.where(partial(eq, arm)) for arm in (trial.incumbent, trial.challenger)]
    ran = sessions.commands > 0
    usual, suspect = (
        _shares(unit, sessions.failed_commands, sessions.commands, rows & ran) for rows in groups
    )
    if (
        evidence(usual, suspect) > evidence_needed(trial.challengers)
        and suspect.mean() - usual.mean() >= COLLAPSE
    ):
        fall = f"from {1 - usual.mean():.0%} to {1 - suspect.mean():.0%}"
        return f"Bash reliability fell {fall} with the challenger."
    # A blocked task is scored as if answered, so a line that causes them would else go unpunished.
    blocked = sessions.outcome("blocked")
    usual, suspect = (
        _shares(unit, blocked, np.ones(len(unit)), rows & ~np.isnan(blocked)) for rows in groups
    )
    if evidence(usual, suspect) > evidence_needed(trial.challengers):
        return (
            f"A tool's failure ends {suspect.mean():.1%} of tasks with the challenger, against "
            f"{usual.mean():.1%}. Hand such failures to the model."
        )
    return None


def _shares(unit: Ints, part: NDArray[Any], whole: NDArray[Any], rows: Mask) -> Floats:
    """For each user, so that one in a loop counts once."""
    user = np.unique(unit[rows], return_inverse=True)[1]
    return np.asarray(np.bincount(user, part[rows]) / np.bincount(user, whole[rows]))
