"""What a task's record says of how it ended. No count of turns, calls or tokens is among it."""

from dataclasses import dataclass
from statistics import fmean

from netlift._shared.shell.acts import CHECK, FAILING, REVERT, SHIP
from netlift._shared.signals.learnt import TROUBLE
from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._outcomes.errors import is_blocked
from netlift_estimator._outcomes.messages import (
    APPROVING,
    NEGATIVE,
    attempts,
    did,
    is_stopped,
    is_withdrawn,
    objection,
    was_rejected,
)
from netlift_estimator._outcomes.outcome_model import ASSUMED, Inputs, log_odds
from netlift_estimator._outcomes.tasks import Task

_MOST_OBJECTIONS = 3


@dataclass(slots=True)
class Evidence:
    """Objections are strengths from 0 to 1. The flags speak of the time since the last plain objection."""

    strongest: float = 0.0
    total: float = 0.0
    standing: float = 0.0
    """The strongest objection that no approval or shipping followed."""
    objected: bool = False
    """Whether any message carries a negative signal."""
    intervened: bool = False
    """The user rejected a call, or stopped a turn that was under way."""
    approved: bool = False
    shipped: bool = False
    shipped_before: bool = False
    """In a turn before the last."""
    reverted: bool = False
    answered: bool = False
    check_passed: bool | None = None
    """Of the last test, lint or build. None without one."""
    moved_on: bool = False
    crashed: bool = False
    blocked: bool = False
    """The crash came from a tool, by no fault of the model's."""
    stumbled: bool = False
    """A turn ended in an error that was not such a tool's, be it the last or not."""
    stopped: bool = False
    labels_only: bool = False
    trouble: float = 0.0
    """What a team's own classifier makes of the messages, in mean log-odds."""

    @property
    def taken(self) -> bool:
        return self.approved or self.shipped

    @property
    def unanswered(self) -> bool:
        return not (self.answered or self.taken)

    @property
    def cut_short(self) -> bool:
        """People often stop what an agent goes on to do after the work is in."""
        return (self.crashed and not self.shipped_before) or (self.stopped and not self.taken)

    @property
    def left_at(self) -> float:
        """The standing objection, if the session ended with no sign that the answer had mended it."""
        return (
            self.standing if self.objected and not (self.taken or self.moved_on or self.check_passed) else 0
        )

    def rework_inputs(self) -> Inputs:
        return {
            "strongest": self.strongest,
            "further": min(self.total - self.strongest, _MOST_OBJECTIONS),
            "intervened": self.intervened,
            "stumbled": self.stumbled,
            "labels_only": self.labels_only,
        }

    def learnt_inputs(self, *, coding: bool) -> Inputs:
        """Those for which the built-in model has no weight."""
        return {TROUBLE: self.trouble, ASSUMED: not (coding or self.taken), "strongest": self.strongest}

    def failure_inputs(self) -> Inputs:
        return {
            "standing": self.standing,
            "left_at": self.left_at,
            "left_again": self.left_at * min(self.total - self.strongest, 1),
            "approved": self.approved,
            "shipped": self.shipped,
            "moved_on": self.moved_on,
            "unanswered": self.unanswered,
            "reverted": self.reverted,
            "check_passed": self.check_passed is True,
            "check_failed": self.check_passed is False,
            "labels_only": self.labels_only,
        }


def evidence_of(task: Task) -> Evidence:
    last, model = task.turns[-1], task.model
    # A message that was taken back leaves the task as it stood.
    ending = last
    if is_withdrawn(last):
        ending = next((turn for turn in reversed(task.turns) if not is_withdrawn(turn)), last)
    found = Evidence()
    found.moved_on, found.labels_only = task.following is not None, last.probabilities is None
    found.crashed, found.blocked, found.stopped = (
        ending.status == "error",
        is_blocked(task, ending),
        is_stopped(ending),
    )
    before = None
    for tries in attempts(task.turns):
        if before is not None:
            _take_message(found, tries[-1], objection(before, tries[-1], model))
            found.answered &= NEGATIVE.isdisjoint(tries[-1].signals or ())
        for turn in tries:
            found.stumbled |= turn.status == "error" and not is_blocked(task, turn)
            _take_work(found, turn)
        before = tries[-1]
    if task.following is not None:
        _take_message(found, task.following, objection(last, task.following, model))
    if said := [own[TROUBLE] for turn in task.replies if (own := turn.probabilities) and TROUBLE in own]:
        found.trouble = fmean(map(log_odds, said))
    return found


def _take_message(found: Evidence, turn: Turn, strength: float) -> None:
    found.total += strength
    if strength > found.strongest:
        found.strongest = strength
    if strength > found.standing:
        found.standing = strength
    if not turn.signals:
        return
    if turn.signals & NEGATIVE:
        found.objected = True
        found.approved = found.shipped = False
        found.check_passed = None
    elif turn.signals & APPROVING:
        found.approved, found.reverted, found.standing = True, False, 0.0


def _take_work(found: Evidence, turn: Turn) -> None:
    found.answered |= turn.answered
    found.shipped_before = found.shipped
    found.intervened |= turn.interrupted and not is_withdrawn(turn)
    if not [call for call in turn.tools if call.acts or call.kind]:
        return
    found.intervened |= was_rejected(turn)
    # Agents also undo their own experiments, which says nothing unless the user has objected.
    if found.objected and did(turn, REVERT):
        found.reverted = True
    elif did(turn, SHIP):
        found.shipped, found.reverted, found.standing = True, False, 0.0
    for call in turn.tools:
        if call.acts and (passed := _check_passed(call)) is not None:
            found.check_passed = passed


def _check_passed(call: ToolCall) -> bool | None:
    """None for any other command, and for a check that did not get to run."""
    if CHECK not in call.acts or call.subagent:
        return None
    return False if call.kind == "check_failed" or FAILING in call.acts else (call.exit_code == 0) or None
