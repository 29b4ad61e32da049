"""Whether, and how soon, the agent followed a correction."""

from netlift_estimator._outcomes.messages import NEGATIVE, was_rejected
from netlift_estimator._outcomes.tasks import Task


def steering_of(task: Task) -> tuple[bool, int | None] | None:
    """None without a correction.

    First, whether the agent answered the first correction and drew no more. Second, the turns from that
    correction to the reply that stood, however many objections came between.
    """
    if (objections := _objections(task)) is None:
        return None
    first, last = objections
    if (reply := _reply_to(task, last)) is None:
        return False, None
    return first == last, max(1, reply - first)


def _objections(task: Task) -> tuple[int, int] | None:
    """The first turn that was corrected, and the last that drew a correction or a complaint."""
    # Mined corrections count even beside explicit feedback, or a thumbs-up would erase the very
    # corrections that worked.
    verdicts = task.mined + task.explicit
    corrected = [verdict.turn for verdict in verdicts if "correction" in verdict.signals]
    if not corrected:
        return None
    return min(corrected), max(verdict.turn for verdict in verdicts if verdict.signals & NEGATIVE)


def _reply_to(task: Task, objected: int) -> int | None:
    """After a rejected call, the agent can answer within the same turn."""
    later = range(objected if was_rejected(task.turns[objected]) else objected + 1, len(task.turns))
    return next((at for at in later if task.turns[at].answered), None)
