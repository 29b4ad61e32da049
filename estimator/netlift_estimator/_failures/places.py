"""Whether a failure sits on one replica, release or model."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtrc

from netlift_estimator._model.results import Concentration
from netlift_estimator._model.session import Try
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.sharing import shared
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
        return shared(Place(one.replica, one.release, one.model))


class Visits(NamedTuple):
    """Where and when a session's turns ran. Packed, as a service holds those of every session."""

    places: tuple[Place, ...]
    times: bytes
    """Unix seconds, as doubles."""

    @staticmethod
    def of(tries: Sequence[Try]) -> "Visits":
        times = array("d", [each.start / SECOND for each in tries])
        return Visits(shared(tuple(map(Place.of, tries))), times.tobytes())


class Case(NamedTuple):
    """A session's first meeting with a failure."""

    time: float
    place: Place
    user: str | None


class Traffic:
    """One agent's turns."""

    def __init__(self, sessions: Sequence[Visits], renames: Mapping[str, str]) -> None:
        self._renames = renames
        known: dict[Place, int] = {}
        places = np.array(
            [known.setdefault(each, len(known)) for one in sessions for each in one.places], np.intp
        )
        times = np.frombuffer(b"".join(one.times for one in sessions))
        opens = np.array([not at for one in sessions for at in range(len(one.places))], bool)
        renamed = list(map(self._renamed, known))
        self._facets: dict[int, tuple[dict[str, int], list[_Turns]]] = {}
        for facet in range(len(_FACETS)):
            names = dict.fromkeys(name for place in renamed if (name := place[facet]))
            if len(names) > 1:
                codes = {name: code for code, name in enumerate(names)}
                code = np.array([codes.get(place[facet] or "", -1) for place in renamed])[places]
                chosen = (code >= 0, (code >= 0) & opens)
                self._facets[facet] = (
                    codes,
                    [_Turns(times[rows], code[rows]) for rows in chosen if rows.any()],
                )

    def concentrations(self, cases: Sequence[Case]) -> Iterator[Concentration]:
        """Each failure is held against the turns around it, so a burst does not blame the day's release."""
        if self._facets and self._renames:
            cases = [case._replace(place=self._renamed(case.place)) for case in cases]
        for facet, (codes, populations) in self._facets.items():
            # A user tends to keep one model, and to meet the same failure in every session.
            units = _once_a_user(cases) if _FACETS[facet] == "model" else cases
            named = [(case.time, name) for case in units if (name := case.place[facet]) and name in codes]
            if not named:
                continue
            [(name, count)] = Counter(name for _, name in named).most_common(1)
            share, times = count / len(named), np.array([time for time, _ in named])
            if share < LEAST_SHARE:
                continue
            # A failure may come once a turn or once a session, and must stand out either way.
            traffic = [turns.share_around(times, codes[name]) for turns in populations]
            expected = max(traffic)
            stands_out = share * (1 - expected) >= LEAST_ODDS * expected * (1 - share)
            if stands_out and bdtrc(count - 1, len(named), expected) * len(codes) < LEVEL:
                yield Concentration(_FACETS[facet], name, share, traffic[0])

    def _renamed(self, place: Place) -> Place:
        return place._replace(model=place.model and self._renames.get(place.model, place.model))


def _once_a_user(cases: Iterable[Case]) -> list[Case]:
    return list({(case.user or at, case.place.model): case for at, case in enumerate(cases)}.values())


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
