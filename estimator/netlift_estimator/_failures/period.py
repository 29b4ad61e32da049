"""The failures of a period."""

from collections.abc import Iterable, Iterator, Mapping

from netlift_estimator._failures.clusters import Seen, cluster_failures
from netlift_estimator._failures.sightings import Period, troubles_of
from netlift_estimator._model.results import FailureCluster
from netlift_estimator._model.session import Session


def failures_between(
    sessions: Iterable[Session],
    period: Period,
    renames: Mapping[str, Mapping[str, str]] | None = None,
) -> list[FailureCluster]:
    """Failures are chosen by their own time, whenever their sessions began."""
    return cluster_failures(_active(sessions, period), renames)


def _active(sessions: Iterable[Session], period: Period) -> Iterator[Seen]:
    """A trend compares the halves of the period, so each counts from its first turn there."""
    for session in sessions:
        troubles = troubles_of(session, period)
        times = [each.start for turn in session.turns for each in turn.tries if period.has(each)]
        if times := times + [each.first.time for each in troubles.sightings]:
            yield Seen(session.agent, min(times), troubles)
