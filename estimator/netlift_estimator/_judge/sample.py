"""The random order in which sessions are rated, and the chance that it gives each."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from netlift_estimator._model.ratings import Rating, Subject
from netlift_estimator._outcomes.rated import RATED
from netlift_estimator._pipeline.scoring import Rows

MOST_EXAMPLES = 5000


def ratable(rows: Rows) -> list[Subject]:
    """Of the sessions that count in estimates, those that have text."""
    sessions = rows.sessions.take(rows.sessions.has_text)
    settled = {(table.agent, id) for table in rows.tables if sessions for id in table.id[~table.young]}
    return [each for each in sessions.subjects() if each[:2] in settled]


def to_learn_from(rows: Rows) -> list[Subject]:
    """Those with a rating or an outcome first. A sheet may label the others."""
    sessions = rows.sessions
    columns = (sessions.outcome(name) for name in sessions.outcomes if name.startswith(RATED))
    rated = {subject for each in columns for subject in sessions.take(~np.isnan(each)).subjects()}
    order = in_random_order(ratable(rows))
    return sorted(order, key=lambda each: (each not in rated, each[:2] not in rows.team.given))[
        :MOST_EXAMPLES
    ]


def in_random_order(subjects: Iterable[Subject]) -> list[Subject]:
    """Any first part of it is a random sample, and stays one as sessions come and go."""
    return sorted(subjects, key=lambda subject: subject.draw)


def raised_chances(
    order: list[Subject], reached: int, rated: Mapping[Subject, Rating]
) -> Iterator[tuple[Subject, float]]:
    """A session's chance is the largest share of the order that was ever reached while it was in it."""
    share = reached / len(order) if order else 0
    return ((each, share) for each in order[:reached] if each in rated and rated[each].chance < share)
