"""How a task ended: clean (1), reworked (1/2) or failed (0). Its score is the expected value."""

from dataclasses import replace
from itertools import compress
from typing import Literal, NamedTuple

from netlift._shared.signals.learnt import TROUBLE
from netlift_estimator._model.outcome_model import OutcomeModel
from netlift_estimator._outcomes.evidence import Evidence, evidence_of
from netlift_estimator._outcomes.messages import NEGATIVE
from netlift_estimator._outcomes.outcome_model import ASSUMED, chance
from netlift_estimator._outcomes.tasks import Task

Name = Literal["clean", "reworked", "failed", "unknown"]

UNAPPROVED_ELSEWHERE = 0.5
"""Outside coding, work that nobody approved is assumed to be done this much as often as in coding."""
_REWORKED_FROM = 1 / 3
"""The chance from which a task is called reworked. Above it, most are labelled reworked or failed."""
_PLAIN = 0.3
"""The strength from which an objection is spoken of as one."""


class Outcome(NamedTuple):
    """The chance of each ending. They add up to 1."""

    clean: float
    reworked: float
    failed: float
    name: Name
    """The ending that the evidence points to, or unknown where the record does not let one tell."""
    why: str
    lost: bool = False
    """It failed, got no answer, or was left at an objection with no sign that the answer mended it."""
    assumed: bool = False
    """It is outside coding, and nobody approved it."""
    objected: bool = False
    """The user objected on the way, whether or not the ending is known."""
    unblocked: "Outcome | None" = None
    """If a tool's failure that was not the model's ended it: as if the model had been left to answer."""
    taken: bool = False
    """The work was approved, accepted or shipped."""
    broke: bool = False
    """Whatever the user said, it ended in an error, a failed check or no answer."""

    @property
    def score(self) -> float:
        return self.unblocked.score if self.unblocked else self.clean + self.reworked / 2

    @property
    def shortfall(self) -> float:
        """Not by its chances, so that drawing praise from silent users gains nothing."""
        if self.unblocked:
            return self.unblocked.shortfall
        return 1.0 if self.lost else 0.5 * (self.objected or self.name == "reworked")


def outcome_of(task: Task) -> Outcome | None:
    """None where a message of the task could not be read."""
    if task.explicit:
        return _from_feedback(task)
    if not task.read:
        return None
    evidence, model = evidence_of(task), task.model
    if evidence.cut_short and evidence.blocked:
        why = "a tool's failure that was not the model's ended the last turn, so it is scored as if answered"
        answered = _estimated(replace(evidence, crashed=False, answered=True), model, coding=task.coding)
        return Outcome(0, 0, 1, "failed", why, lost=True, unblocked=answered)
    if evidence.cut_short:
        how = "ended in an error" if evidence.crashed else "was stopped"
        return Outcome(0, 0, 1, "failed", f"the last turn {how}", lost=True, broke=evidence.crashed)
    return _estimated(evidence, model, coding=task.coding)


def _from_feedback(task: Task) -> Outcome:
    last = task.explicit[-1]
    why = f"explicit feedback: {min(last.signals)}"
    if last.signals & NEGATIVE:
        return Outcome(0, 0, 1, "failed", why, lost=True)
    if any(verdict.signals & NEGATIVE for verdict in task.explicit if verdict.turn < last.turn):
        return Outcome(0, 1, 0, "reworked", f"{why}, after an objection to an earlier turn", taken=True)
    return Outcome(1, 0, 0, "clean", why, taken=True)


def _estimated(evidence: Evidence, model: OutcomeModel, *, coding: bool) -> Outcome:
    # A model that has learnt from the team's labels knows how such work ends.
    assumed = not (coding or evidence.taken or ASSUMED in model.failure)
    failure = chance(model.failure, {**evidence.failure_inputs(), **evidence.learnt_inputs(coding=coding)})
    rework = chance(model.rework, {**evidence.rework_inputs(), TROUBLE: evidence.trouble})
    done = (1 - failure) * (UNAPPROVED_ELSEWHERE if assumed else 1)
    objected = rework >= _REWORKED_FROM
    left = (objected and evidence.left_at > 0) or evidence.unanswered
    name: Name
    if failure >= 1 / 2 or (assumed and left):
        name = "failed"
    elif assumed or left:
        name = "unknown"
    else:
        name = "reworked" if objected else "clean"
    why = _why(evidence, objected=objected, assumed=assumed)
    lost = left or name == "failed"
    broke = evidence.check_passed is False or (evidence.unanswered and not evidence.objected)
    chances = done * (1 - rework), done * rework, 1 - done
    return Outcome(*chances, name, why, lost, assumed, objected, None, evidence.taken, broke)


def _why(evidence: Evidence, *, objected: bool, assumed: bool) -> str:
    if objected and (evidence.objected or evidence.strongest >= _PLAIN):
        start = "the user objected" + " more than once" * (evidence.total - evidence.strongest >= _PLAIN)
    elif evidence.objected or evidence.strongest >= _PLAIN / 2:
        start = "a message may be an objection, or only a further wish"
    else:
        start = "no objection" + " in words" * evidence.intervened
    silent = not (evidence.approved or evidence.moved_on)
    facts = {
        "a turn ended in an error": evidence.stumbled,
        "the user stopped the agent or rejected a call": evidence.intervened,
        "the agent gave no answer": evidence.unanswered,
        "work was reverted": evidence.reverted,
        "the last check passed": evidence.check_passed is True,
        "the last check failed": evidence.check_passed is False,
        "the user approved or accepted the work": evidence.approved,
        "it was committed or pushed": evidence.shipped,
        "the user moved on": evidence.moved_on,
        "no word from the user on the last answer": silent,
        "outside coding, work that nobody approved counts as done half as often": assumed,
    }
    return "; ".join([start, *compress(facts, facts.values())])
