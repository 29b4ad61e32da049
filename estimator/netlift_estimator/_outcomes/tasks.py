"""Cutting a session into tasks, and binding each signal to the work that it judges."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace

from netlift_estimator._model.session import Feedback, Session, Turn
from netlift_estimator._outcomes.coding import is_coding
from netlift_estimator._outcomes.messages import attempts, is_withdrawn, opens_task, was_rejected
from netlift_estimator._outcomes.outcome_model import TRAINED, OutcomeModel

_CORRECTION = frozenset({"correction"})


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the user said of one turn of a task, by its position there."""

    turn: int
    signals: frozenset[str]


@dataclass(slots=True)
class Task:
    turns: list[Turn]
    coding: bool
    mined: list[Verdict] = field(default_factory=list)
    """From messages, interrupts and rejected calls, in order."""
    explicit: list[Verdict] = field(default_factory=list)
    """From `netlift.feedback`, in the order given."""
    following: Turn | None = None
    """The next task's first turn, whose message judges this one."""
    read: bool = True
    """False where a message could not be read, which must not pass for a silent user."""


def cut_tasks(session: Session, until: int | None = None, model: OutcomeModel = TRAINED) -> list[Task]:
    """The tasks of the work that began before `until`. Explicit feedback on them counts whenever it came."""
    feedback = _feedback_by_turn(session)
    coding = is_coding(session)
    tasks: list[Task] = []
    task_id: str | None = None
    number = 0
    for tries in attempts(_turns_before(session.turns, until)):
        turn = tries[-1]
        if not tasks:
            tasks.append(Task([], coding))
        else:
            task = tasks[-1]
            # A message judges the work before it, so the first one judges nothing.
            if judgement := (turn.signals or frozenset()) - {"new_task"}:
                task.mined.append(Verdict(len(task.turns) - 1, judgement))
            if "new_task" in feedback.get(number - 1, ()) or (
                opens_task(task.turns[-1], turn, model) if turn.task_id is None else turn.task_id != task_id
            ):
                task.following = turn
                tasks.append(Task([], coding))
                task_id = None
        task_id = turn.task_id or task_id
        if turn.signals is None and (number or len(session.turns) == 1):
            tasks[-1].read = False
        _extend(tasks[-1], tries)
        number += len(tries)
    _bind_feedback(tasks, session)
    return tasks


def _extend(task: Task, tries: list[Turn]) -> None:
    for turn in tries:
        retyped = is_withdrawn(turn) and turn is not tries[-1]
        if (turn.interrupted and not retyped) or was_rejected(turn):
            task.mined.append(Verdict(len(task.turns), _CORRECTION))
        task.turns.append(turn)


def _turns_before(turns: list[Turn], until: int | None) -> list[Turn]:
    if until is None:
        return turns
    return [
        turn
        if all(call.start < until for call in turn.tools)
        else replace(turn, tools=[call for call in turn.tools if call.start < until])
        for turn in turns
        if turn.start < until
    ]


def judged_turn(session: Session, feedback: Feedback) -> int | None:
    """The number of the turn that `feedback` names, or else of the latest one before it."""
    if feedback.turn_id is not None:
        return next((n for n, turn in enumerate(session.turns) if turn.id == feedback.turn_id), None)
    return max(0, bisect_right(session.turns, feedback.time, key=lambda turn: turn.start) - 1)


def _feedback_by_turn(session: Session) -> dict[int | None, set[str]]:
    signals: dict[int | None, set[str]] = {}
    for feedback in session.feedback:
        signals.setdefault(judged_turn(session, feedback), set()).add(feedback.signal)
    return signals


def _bind_feedback(tasks: list[Task], session: Session) -> None:
    places = [(task, position) for task in tasks for position in range(len(task.turns))]
    for feedback in session.feedback:
        number = judged_turn(session, feedback)
        if number is not None and number < len(places) and feedback.signal != "new_task":
            task, position = places[number]
            task.explicit.append(Verdict(position, frozenset({feedback.signal})))
            task.read = True
