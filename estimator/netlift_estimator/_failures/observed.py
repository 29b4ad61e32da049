"""Many sessions' failures, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._failures.patterns import Pattern
from netlift_estimator._failures.places import Place, Visits
from netlift_estimator._failures.sightings import Sighting, TaskFacts, Troubles
from netlift_estimator._model.column import Coded, Lists, coded, counts, moments

_LONGEST_TRACE_ID = 64


class Manner(NamedTuple):
    """Of a pattern's first occurrence in a session."""

    pattern: Pattern
    model: str | None
    template: str | None
    worked_next: tuple[str, ...]
    fault: str | None


@dataclass(frozen=True, slots=True)
class Sightings:
    manner: Coded[Manner]
    place: Coded[Place]
    time: NDArray[np.int64]
    last_time: NDArray[np.int64]
    occurrences: NDArray[np.int32]
    tasks: NDArray[np.int32]
    tasks_lost: NDArray[np.int32]
    trace: NDArray[np.bytes_]
    """The best example."""

    @staticmethod
    def of(found: Sequence[Sighting]) -> "Sightings":
        firsts = [each.first for each in found]
        return Sightings(
            coded(Manner(one.pattern, one.model, one.template, one.worked_next, one.fault) for one in firsts),
            coded(each.place for each in found),
            moments([one.time for one in firsts]),
            moments([each.last_time for each in found]),
            counts([each.occurrences for each in found]),
            counts([each.tasks for each in found]),
            counts([each.tasks_lost for each in found]),
            np.array([_id_of(each.lost_in or each.first.trace_id) for each in found], np.bytes_),
        )


def _id_of(trace: str) -> bytes:
    """Every row takes the room of the longest. OpenTelemetry's have 32 digits."""
    return trace.encode() if len(trace) <= _LONGEST_TRACE_ID and trace.isascii() else b""


@dataclass(frozen=True, slots=True)
class TroubleColumns:
    sightings: Lists[Sightings]
    tasks: Lists[Coded[TaskFacts]]
    visits: Lists[Visits]

    @staticmethod
    def of(sessions: Sequence[Troubles]) -> "TroubleColumns":
        return TroubleColumns(
            Lists.of([each.sightings for each in sessions], Sightings.of),
            Lists.of([each.tasks for each in sessions], coded),
            Lists.of([each.visits for each in sessions], Visits.of),
        )

    def having(self, cluster: str) -> NDArray[np.bool_]:
        return self.sightings.any(self.sightings.items.manner.where(lambda each: each.pattern.id == cluster))


@dataclass(frozen=True, slots=True)
class Observed:
    agent: Coded[str]
    id: NDArray[np.object_]
    start: NDArray[np.int64]
    user: Coded[str | None]
    """None for a placeholder too."""
    troubles: TroubleColumns


def people(user: Coded[str | None], named: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each session's user, as the row of that user's first. A session without one stands for one."""
    return np.where(named, user.firsts()[user.codes], np.arange(len(named)))
