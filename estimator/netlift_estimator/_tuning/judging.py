"""The scheduler's look at a running experiment."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from netlift._shared.variants import COMPONENT
from netlift_estimator._model.results import Difference
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.commands import failure_shares
from netlift_estimator._outcomes.outcome_model import SCORE_VERSION
from netlift_estimator._pipeline.scoring import Scored
from netlift_estimator._stats.drop_test import evidence, evidence_needed
from netlift_estimator._stats.promotion import CHALLENGER, INCUMBENT, Batch, Experiment, Plan
from netlift_estimator._tuning import changes
from netlift_estimator._tuning.changes import Moment
from netlift_estimator._tuning.history import Prompt, Trial
from netlift_estimator._tuning.traffic import LATEST, Usage, failed_first_task, target_of

COLLAPSE = 0.10
"""The least drop in bash reliability that halts an experiment."""
MOST_SEEN = 2 * Plan().most_sessions


def judge(prompt: Prompt, usage: Usage, horizon: float, at: Moment) -> None:
    if (trial := prompt.running) is None or _outdated(prompt, trial, usage, horizon, at):
        return
    component = COMPONENT + prompt.name
    own = [
        session
        for session in usage.sessions
        if (arm := session.row.assignments.get(component))
        and arm.experiment == trial.id
        and arm.probabilities
    ]
    if reason := _collapse(trial, component, own):
        changes.roll_back(prompt, trial, "halted", reason, at)
        return
    decision = _count(trial, component, [one for one in own if one.start / SECOND + horizon <= at.now])
    if decision == "promote":
        changes.promote(prompt, trial.reason, at)
    elif decision == "roll back":
        changes.roll_back(prompt, trial, "rolled_back", trial.reason, at)
    elif decision != "continue":
        changes.stop(prompt, "kept" if trial.holdback else "futile", trial.reason, at)
    elif len(trial.counted) >= MOST_SEEN:
        reason = (
            f"Of {MOST_SEEN:,} sessions too few could count, as most came from a few users or were unread."
        )
        changes.stop(prompt, "stopped", reason, at)


def _outdated(prompt: Prompt, trial: Trial, usage: Usage, horizon: float, at: Moment) -> bool:
    """Ends an experiment whose prompt or measure has changed. A deployment under way ends none."""
    settled = len(usage.sessions) >= LATEST
    if settled and prompt.default not in usage.defaults:
        changes.stop(prompt, "stopped", "The default prompt changed, and its variants no longer apply.", at)
    elif (horizon, SCORE_VERSION) != (trial.horizon, trial.score) or (
        settled and trial.classifier not in usage.classifiers
    ):
        reason = "The horizon, the score or the classifier changed, so it began again as a new experiment."
        changes.start_again(
            prompt, reason, at, horizon=horizon, classifier=usage.classifiers.most_common()[0][0]
        )
    return trial.decision != "running"


def _collapse(trial: Trial, component: str, sessions: Sequence[Scored]) -> str | None:
    """Young sessions count here, as harm must not go on for the length of the horizon."""
    usual, suspect = (
        failure_shares(
            (_unit(trial, one), some)
            for one in sessions
            if one.row.assignments[component].arm == arm
            for some in one.commands
        )
        for arm in (trial.incumbent, trial.challenger)
    )
    if evidence(usual, suspect) <= evidence_needed(1) or suspect.mean() - usual.mean() < COLLAPSE:
        return None
    return (
        f"Bash reliability fell from {1 - usual.mean():.0%} to {1 - suspect.mean():.0%} with the challenger."
    )


def _count(trial: Trial, component: str, sessions: Sequence[Scored]) -> str:
    """Each session counts once, as it stood then. The verdict follows."""
    counted = set(trial.counted)
    new = [
        one
        for one in sessions
        if one.row.id not in counted and one.row.classifier in (trial.classifier, None)
    ]
    if not new:
        return "continue"
    drawn = [one.row.assignments[component] for one in new]
    numbers = {trial.incumbent: INCUMBENT, trial.challenger: CHALLENGER}
    experiment = Experiment.from_json(trial.sums) if trial.sums else Experiment(Plan(promoted=trial.holdback))
    decision = experiment.feed(
        Batch(
            arm=np.array([numbers.get(each.arm, -1) for each in drawn]),
            probabilities=np.array(
                [[(each.probabilities or {}).get(arm, 0) for arm in numbers] for each in drawn]
            ),
            target=np.array([target_of(one, trial.cluster, trial.horizon) for one in new]),
            failed=np.array([failed_first_task(one) for one in new]),
            user=[_unit(trial, one) for one in new],
        )
    )
    trial.counted += [one.row.id for one in new]
    trial.sums, trial.reason, trial.sessions = experiment.to_json(), decision.reason, decision.sessions
    if decision.target and decision.failed:
        trial.target_difference = Difference(*astuple(decision.target))
        trial.failure_difference = Difference(*astuple(decision.failed))
    return decision.verdict


def _unit(trial: Trial, session: Scored) -> str:
    return session.row.id if trial.by_session else session.user
