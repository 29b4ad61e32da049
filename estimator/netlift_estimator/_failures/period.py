"""The failures of a period."""

from collections.abc import Iterable, Mapping

from netlift_estimator._failures.clusters import Seen, cluster_failures
from netlift_estimator._failures.sightings import troubles_of
from netlift_estimator._model.results import FailureCluster
from netlift_estimator._model.session import Session


def failures_between(
    sessions: Iterable[Session],
    since: int | None,
    until: int | None,
    renames: Mapping[str, Mapping[str, str]] | None = None,
) -> list[FailureCluster]:
    """`sessions` are those that were under way in the period. Times are Unix nanoseconds."""
    return cluster_failures((Seen(one.agent, one.start, troubles_of(one)) for one in sessions), renames)
