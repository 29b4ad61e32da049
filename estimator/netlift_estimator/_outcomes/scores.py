"""A session's row in the session table."""

import sys

from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment, Features, Session, Turn
from netlift_estimator._model.span import SECOND, is_dated
from netlift_estimator._outcomes.assessment import Assessment
from netlift_estimator._outcomes.blindness import SIGHTED, Blindness
from netlift_estimator._outcomes.measures import FOR_CHECKS
from netlift_estimator._outcomes.metrics import METRICS
from netlift_estimator._outcomes.task_types import opening_type

TOPIC, LANGUAGE = "message.topic", "message.language"
TRIALS = "trials"
"""The outcome that marks a session as one of so many trials in a table's row."""

_MEASURES = {
    measure.__name__: measure
    for measure in (*(each for metric in METRICS.values() for each in metric.measures), *FOR_CHECKS)
}


def score_session(session: Session, horizon: int = 0, blindness: Blindness = SIGHTED) -> SessionRow:
    """Measures all of a session. The row only notes whether it outlasted `horizon` nanoseconds."""
    return row_of(Assessment(session, blindness), horizon)


def row_of(work: Assessment, horizon: int = 0) -> SessionRow:
    """As `score_session`, for a caller that has a further use for the tasks and their endings."""
    session = work.session
    first, last = session.turns[0], session.turns[-1]
    dated = is_dated(first.start)
    return SessionRow(
        agent=session.agent,
        id=session.id,
        assignments=session.assignments,
        outcomes={
            name: float(value) for name, measure in _MEASURES.items() if (value := measure(work)) is not None
        },
        features=_message_features(first) | session.features,
        start=first.start / SECOND if dated else None,
        end=last.end / SECOND if dated else None,
        user=session.user,
        project=session.project,
        task_type=opening_type(session),
        classifier=first.classifier,
        active_at_horizon=0 < horizon < last.end - first.start,
        release=_release(session),
    )


def _message_features(turn: Turn) -> Features:
    """A topic is recorded as a number, but has no order."""
    features = dict(turn.features)
    if isinstance(topic := features.get(TOPIC), float | int):
        features[TOPIC] = sys.intern(f"{topic:g}")
    if turn.language:
        features[LANGUAGE] = sys.intern(turn.language)
    return features


def _release(session: Session) -> Assignment | None:
    if (first := session.release) is None:
        return None
    return Assignment(first, switched=any(turn.release not in (first, None) for turn in session.turns))
