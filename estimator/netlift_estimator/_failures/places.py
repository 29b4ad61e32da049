"""Whether a failure sits on one replica, release or model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtrc

from netlift_estimator._model.column import Coded, Lists, coded, floats
from netlift_estimator._model.results import Concentration
from netlift_estimator._model.session import Try
from netlift_estimator._stats.study import Floats, Ints

AROUND = 300
"""Seconds either side of a failure."""
FEWEST_AROUND = 25
"""Turns either side, however far away."""
LEVEL = 0.001
LEAST_SHARE = 0.5
LEAST_ODDS = 4
_FACETS: tuple[Literal["replica", "release", "model"], ...] = ("replica", "release", "model")


class Place(NamedTuple):
    replica: str | None = None
    release: str | None = None
    model: str | None = None

    @staticmethod
    def of(one: Try) -> "Place":
        return Place(one.replica, one.release, one.model)


@dataclass(frozen=True, slots=True)
class Visits:
    """Where and when turns ran."""

    place: Coded[Place]
    time: Floats
    """Unix seconds."""

    @staticmethod
    def of(visits: Sequence[tuple[Place, float]]) -> "Visits":
        return Visits(coded(place for place, _ in visits), floats([time for _, time in visits]))


@dataclass(frozen=True, slots=True)
class Cases:
    """Sessions' first meetings with a failure."""

    time: Floats
    place: Coded[Place]
    user: Ints
    """A session without one has a number of its own."""


class Traffic:
    """One agent's turns."""

    def __init__(self, sessions: Lists[Visits], renames: Mapping[str, str]) -> None:
        self._sessions, self._renames = sessions, renames
        places = list(map(self._renamed, sessions.items.place.values))
        self._codes = {
            facet: {name: code for code, name in enumerate(names)}
            for facet in range(len(_FACETS))
            if len(names := {name for place in places if (name := place[facet])}) > 1
        }
        self._populations: dict[int, list[_Turns]] = {}

    def concentrations(self, cases: Cases) -> Iterator[Concentration]:
        """Each failure is held against the turns around it, so a burst does not blame the day's release."""
        for facet, codes in self._codes.items():
            code = self._numbered(cases.place, facet)
            named = np.flatnonzero(code >= 0)
            if _FACETS[facet] == "model":
                # A user tends to keep one model, and to meet the same failure in every session.
                latest = np.unique((cases.user * len(codes) + code)[named[::-1]], return_index=True)[1]
                named = np.sort(named[::-1][latest])
            if not len(named):
                continue
            sessions = np.bincount(code[named])
            leader = int(code[named[sessions[code[named]].argmax()]])
            count = int(sessions[leader])
            if (share := count / len(named)) < LEAST_SHARE:
                continue
            # A failure may come once a turn or once a session, and must stand out either way.
            traffic = [turns.share_around(cases.time[named], leader) for turns in self._turns(facet)]
            expected = max(traffic)
            stands_out = share * (1 - expected) >= LEAST_ODDS * expected * (1 - share)
            if stands_out and bdtrc(count - 1, len(named), expected) * len(codes) < LEVEL:
                yield Concentration(_FACETS[facet], list(codes)[leader], share, traffic[0])

    def _turns(self, facet: int) -> list["_Turns"]:
        """All that name this facet, and those of them that open a session."""
        if facet not in self._populations:
            visits = self._sessions.items
            code, opens = self._numbered(visits.place, facet), np.zeros(len(visits.time), bool)
            opens[self._sessions.offsets[:-1][self._sessions.sizes > 0]] = True
            chosen = (code >= 0, (code >= 0) & opens)
            self._populations[facet] = [
                _Turns(visits.time[rows], code[rows]) for rows in chosen if rows.any()
            ]
        return self._populations[facet]

    def _numbered(self, places: Coded[Place], facet: int) -> Ints:
        return places.numbers(lambda place: self._codes[facet].get(self._renamed(place)[facet] or "", -1))

    def _renamed(self, place: Place) -> Place:
        return place._replace(model=place.model and self._renames.get(place.model, place.model))


class _Turns:
    def __init__(self, times: Floats, codes: Ints) -> None:
        order = np.argsort(times, kind="stable")
        self._times = times[order]
        # Sorted by place and then by time, so that two searches count a place's turns in any stretch.
        self._keys = np.sort(codes[order] * len(order) + np.arange(len(order)))

    def share_around(self, times: Floats, code: int) -> float:
        """The mean share that the place has of the turns around each of `times`."""
        size, at = len(self._times), np.searchsorted(self._times, times)
        first = np.minimum(np.searchsorted(self._times, times - AROUND), at - FEWEST_AROUND).clip(0)
        last = np.maximum(np.searchsorted(self._times, times + AROUND), at + FEWEST_AROUND).clip(None, size)
        own = np.searchsorted(self._keys, code * size + last) - np.searchsorted(
            self._keys, code * size + first
        )
        return float((own / (last - first)).mean())
