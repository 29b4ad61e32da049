"""Which of a session's explicit feedback stands, and which turn it judges."""

from bisect import bisect_right
from typing import NamedTuple

from netlift_estimator._model.session import Session

NEW_TASK = "new_task"


class Vote(NamedTuple):
    signal: str
    turn: int | None
    """Its number in the session. None if the feedback names a turn that was not seen."""


def standing_votes(session: Session) -> list[Vote]:
    """Each turn's last vote unless it was withdrawn, in the order given.

    Feedback that names no turn is on the latest one before it. `new_task` marks a boundary, so it neither
    replaces a vote nor is replaced by one.
    """
    if not session.feedback:
        return []
    numbers = {id: number for number, turn in reversed(list(enumerate(session.turns))) for id in turn.ids}
    starts = [turn.start for turn in session.turns]
    standing: dict[tuple[int | str | None, bool], Vote] = {}
    for given in session.feedback:
        if given.turn_id is None:
            number: int | None = max(0, bisect_right(starts, given.time) - 1)
        else:
            number = numbers.get(given.turn_id)
        ballot = given.turn_id if number is None else number, given.signal == NEW_TASK
        standing.pop(ballot, None)
        if given.signal is not None:
            standing[ballot] = Vote(given.signal, number)
    return list(standing.values())
