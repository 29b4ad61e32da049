"""Cutting a session into tasks, and binding each signal to the work that it judges."""

from dataclasses import dataclass, field
from typing import NamedTuple

from netlift_estimator._model.outcome_model import OutcomeModel
from netlift_estimator._model.session import Session, Turn
from netlift_estimator._outcomes.coding import is_coding, is_known_agent
from netlift_estimator._outcomes.messages import attempts, is_withdrawn, opens_task, was_rejected
from netlift_estimator._outcomes.outcome_model import TRAINED
from netlift_estimator._outcomes.votes import NEW_TASK, Vote, standing_votes

_CORRECTION = frozenset({"correction"})
_OPENING = frozenset({"new_task"})


class Verdict(NamedTuple):
    """What the user said of one turn of a task, by its position there."""

    turn: int
    signals: frozenset[str]


@dataclass(slots=True)
class Task:
    turns: list[Turn]
    coding: bool
    guarded: bool
    """Its agent is known to hand every tool's failure to the model, so that none ends a turn."""
    model: OutcomeModel = field(default=TRAINED, repr=False)
    """The one that cut it, and is to score it."""
    mined: list[Verdict] = field(default_factory=list)
    """From messages, interrupts and rejected calls, in order."""
    explicit: list[Verdict] = field(default_factory=list)
    """From `netlift.feedback`, at most one for a turn, in the order given."""
    following: Turn | None = None
    """The next task's first turn, whose message judges this one."""
    read: bool = True
    """False where a message could not be read, which must not pass for a silent user."""

    @property
    def replies(self) -> list[Turn]:
        """The turns whose message can speak of this work."""
        return [*self.turns[1:], *filter(None, [self.following])]


def cut_tasks(session: Session, model: OutcomeModel | None = None) -> list[Task]:
    """A message or a vote judges the work before it, however late it comes."""
    votes, model = standing_votes(session), model or session.scorer or TRAINED
    ends = {vote.turn for vote in votes if vote.signal == NEW_TASK}
    coding, guarded = is_coding(session), is_known_agent(session)
    tasks: list[Task] = []
    task_id: str | None = None
    number = 0
    for tries in attempts(session.turns):
        turn = tries[-1]
        if not tasks:
            tasks.append(Task([], coding, guarded, model))
        else:
            task = tasks[-1]
            # A message judges the work before it, so the first one judges nothing.
            if turn.signals and (judgement := turn.signals - _OPENING):
                task.mined.append(Verdict(len(task.turns) - 1, judgement))
            if number - 1 in ends or (
                opens_task(task.turns[-1], turn, model) if turn.task_id is None else turn.task_id != task_id
            ):
                task.following = turn
                tasks.append(Task([], coding, guarded, model))
                task_id = None
        task_id = turn.task_id or task_id
        if turn.signals is None and (number or len(session.turns) == 1):
            tasks[-1].read = False
        _extend(tasks[-1], tries)
        number += len(tries)
    if votes:
        _bind_votes(tasks, votes)
    return tasks


def _extend(task: Task, tries: list[Turn]) -> None:
    for turn in tries:
        retyped = turn is not tries[-1] and is_withdrawn(turn)
        if (turn.interrupted and not retyped) or was_rejected(turn):
            task.mined.append(Verdict(len(task.turns), _CORRECTION))
        task.turns.append(turn)


def _bind_votes(tasks: list[Task], votes: list[Vote]) -> None:
    places = [(task, position) for task in tasks for position in range(len(task.turns))]
    for vote in votes:
        if vote.turn is not None and vote.signal != NEW_TASK:
            task, position = places[vote.turn]
            task.explicit.append(Verdict(position, frozenset({vote.signal})))
            task.read = True
