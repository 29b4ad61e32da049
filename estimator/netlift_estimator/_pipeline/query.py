"""Which sessions a command or a route is about: those of a period, a filter and one environment."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netlift._shared.variants import COMPONENT
from netlift_estimator._model.column import Coded, are_dated, coded, moments
from netlift_estimator._model.deployment import PRODUCTION, is_rehearsal, stage_of
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.experiment import UNNAMED, name_of_test
from netlift_estimator._model.results import Report
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.where import (
    ENVIRONMENT,
    EXPERIMENT,
    RELEASE,
    REPLICA,
    Value,
    Where,
    key_of,
    listed,
)


def _experiments(session: Session) -> list[str]:
    """Each as COMPONENT:NAME. Any component may be unnamed, so that alone means all of the session's."""
    names = {
        component: name for component, each in session.assignments.items() if (name := name_of_test(each))
    }
    tests = {name for component, name in names.items() if not component.startswith(COMPONENT)}
    return [f"{component}:{name}" for component, name in names.items()] + [UNNAMED] * (tests == {UNNAMED})


_KEYS: dict[str, Callable[[Session], Iterable[Value | None]]] = {
    ENVIRONMENT: lambda session: [session.environment],
    RELEASE: lambda session: [session.release],
    EXPERIMENT: _experiments,
    "agent": lambda session: [session.agent],
    "project": lambda session: [session.project],
    REPLICA: lambda session: (each.replica for turn in session.turns for each in turn.tries),
    "task_type": lambda session: [session.turns[0].task_type],
    "session": lambda session: [session.id],
    "trace": lambda session: (
        id for turn in session.turns for id in (turn.trace_id, *(call.trace_id for call in turn.tools))
    ),
    "user": lambda session: [session.user],
}
_LOCATING = (ENVIRONMENT, "session", "trace")
"""Keys that apply before an environment is chosen, as they may lead to any."""
_STRAY, _FLEET = 5, 100


class Kind(NamedTuple):
    agent: str
    environment: str | None
    values: tuple[tuple[Value, ...], ...]
    """For each key of the filter."""
    names: tuple[str, ...]
    """Of its features and components."""


Fact = tuple[Kind, int, int]
"""All that a query needs of one session, with its start and end."""


@dataclass(frozen=True, slots=True)
class Facts:
    kind: Coded[Kind]
    start: NDArray[np.int64]
    end: NDArray[np.int64]

    @staticmethod
    def of(sessions: Iterable[Fact]) -> "Facts":
        kinds: dict[Kind, Kind] = {}
        rows = [(kinds.setdefault(kind, kind), start, end) for kind, start, end in sessions]
        return Facts(
            coded(row[0] for row in rows),
            moments([row[1] for row in rows]),
            moments([row[2] for row in rows]),
        )

    def stages(self, places: NDArray[np.intp] | None = None) -> Counter[tuple[str, str | None]]:
        """How many sessions each agent has in each environment."""
        kinds = self.kind if places is None else self.kind.take(places)
        return kinds.map(lambda each: (each.agent, stage_of(each.environment))).counts()


@dataclass(frozen=True, slots=True)
class Chosen:
    places: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    environments: dict[str, str | None] = field(default_factory=dict)
    """By agent, the one that counts."""
    warnings: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why no session is left."""
    where: Where = field(default_factory=Where)

    @property
    def said(self) -> list[str]:
        return [*filter(None, [self.problem]), *self.warnings]

    def required(self) -> "Chosen":
        if self.problem:
            raise InputError(self.problem)
        return self

    def described(self, report: Report) -> Report:
        """The report on these sessions, with what it leaves out."""
        named = self.environments.get
        return replace(
            report,
            warnings=[*self.said, *report.warnings],
            coverage=[
                replace(each, environment=named(each.agent), where=tuple(map(str, self.where.conditions)))
                for each in report.coverage
            ],
            experiments=[replace(each, environment=named(each.agent)) for each in report.experiments],
        )


@dataclass(frozen=True, slots=True)
class Query:
    since: int | None = None
    until: int | None = None
    where: Where = field(default_factory=Where)
    under_way: bool = False
    """A session belongs to every period, release and replica that it ran in, and not only to its first."""
    one_environment: bool = True
    """False for a list of sessions, which adds nothing up."""
    moving: bool = False
    """`since` was given as a duration ago."""

    @property
    def has_period(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def is_narrow(self) -> bool:
        return self.has_period or bool(self.where)

    @property
    def needs_all_time(self) -> bool:
        """An experiment, session or trace is looked for outside a service's window too."""
        return not self.has_period and self.where.wants(EXPERIMENT, "session", "trace")

    def parameters(self) -> list[tuple[str, str]]:
        """As a service's routes take it."""
        moments = (("since", self.since), ("until", self.until))
        limits = {name: _written(moment) for name, moment in moments if moment is not None}
        if self.moving and self.since:
            limits["since"] = f"{(time.time_ns() - self.since) // SECOND}s"
        return [
            *limits.items(),
            *(("where", str(each)) for each in self.where.conditions),
        ]

    def fact(self, session: Session) -> Fact:
        end = max(max(turn.end, turn.tools[-1].start if turn.tools else 0) for turn in session.turns)
        values = tuple(self._values(session, key) for key in self.where.keys)
        names = (*session.features, *session.assignments) if self.where else ()
        return Kind(session.agent, session.environment, values, names), session.start, end

    def facts(self, sessions: Iterable[Session]) -> Facts:
        return Facts.of(map(self.fact, sessions))

    def choose(self, sessions: Facts, also: Facts | None = None) -> Chosen:
        """`also` are sessions outside the period, which show the environments that an agent has."""
        warnings: list[str] = []
        try:
            warnings = list(self._unknown_keys(sessions.kind))
            places = self._matching(sessions.kind, np.arange(len(sessions.start)), locating=True)
            located = not set(_LOCATING).isdisjoint(self.where.keys)
            headline = _headlines(
                sessions.stages(places) + (also.stages() if also and not located else Counter())
            )
            places = self._in_period(sessions, places)
            if self.one_environment and len(places):
                warnings += _left_out(sessions.stages(places), headline)
                kinds = sessions.kind.take(places)
                places = places[kinds.where(lambda each: stage_of(each.environment) == headline[each.agent])]
                if not len(places):
                    raise InputError("No session is left in this period.")
            places = self._matching(sessions.kind, places, locating=False)
            return Chosen(places, headline, warnings, where=self.where)
        except InputError as error:
            return Chosen(problem=" ".join([str(error), *warnings]))

    def none_in_period(self, sessions: int) -> InputError:
        return InputError(
            f"None of the {sessions:,} session(s) {'ran' if self.under_way else 'started'} in this period. "
            "Widen --since and --until."
        )

    def _unknown_keys(self, sessions: Coded[Kind]) -> Iterator[str]:
        """After != that may be a slip, or only mean that there is nothing to leave out just now."""
        for column, key in enumerate(self.where.keys):
            if sessions and key not in _KEYS and not any(each.values[column] for each in sessions.values):
                own = listed(name for each in sessions.tolist() for name in each.names)
                problem = f"No session has anything named {key!r}. A filter takes {', '.join(_KEYS)}" + (
                    f", and these features and components: {own}." if own else "."
                )
                if not self.where.allows(key, ()):
                    raise InputError(problem)
                yield f"{self.where.on(key)} leaves nothing out. {problem}"

    def _matching(
        self, sessions: Coded[Kind], places: NDArray[np.intp], *, locating: bool
    ) -> NDArray[np.intp]:
        for column, key in enumerate(self.where.keys):
            if len(places) and (key in _LOCATING) == locating:
                values = sessions.take(places).map(attrgetter("values")).merged(itemgetter(column))
                if not len(places := places[values.where(partial(self._allows, key))]):
                    seen = (value for own in values.tolist() for value in own if value != "")
                    raise InputError(self.where.no_match(key, seen))
        return places

    def _allows(self, key: str, values: tuple[Value, ...]) -> bool:
        if key in (RELEASE, REPLICA) and self.under_way:
            return any(self.where.allows(key, (each,) if each else ()) for each in values)
        return self.where.allows(key, values)

    def _in_period(self, sessions: Facts, places: NDArray[np.intp]) -> NDArray[np.intp]:
        inside = places[self._covers(sessions)[places]] if self.has_period else places
        if len(places) and not len(inside):
            raise self.none_in_period(len(places))
        return inside

    def _values(self, session: Session, key: str) -> tuple[Value, ...]:
        if key in (RELEASE, REPLICA) and self.under_way:
            return tuple(
                dict.fromkeys(getattr(each, key) or "" for turn in session.turns for each in turn.tries)
            )
        arms = {name: each.arm for name, each in session.assignments.items()}
        return (
            _distinct(_KEYS[key](session) if key in _KEYS else ())
            or _distinct(value for name, value in session.features.items() if key_of(name) == key)
            or _distinct(arm for name, arm in arms.items() if key_of(name) == key)
        )

    def _covers(self, sessions: Facts) -> NDArray[np.bool_]:
        covered = are_dated(sessions.start)
        if self.since is not None:
            covered &= (sessions.end if self.under_way else sessions.start) >= self.since
        if self.until is not None:
            covered &= sessions.start < self.until
        return covered


EVERYTHING = Query()


def _distinct(values: Iterable[Value | None]) -> tuple[Value, ...]:
    return tuple(dict.fromkeys(each for each in values if each is not None and each != ""))


def _written(moment: int) -> str:
    return datetime.fromtimestamp(moment / SECOND, UTC).isoformat()


def _headlines(sessions: Counter[tuple[str, str | None]]) -> dict[str, str | None]:
    """By agent: production, or else the busiest that may be it, or else the busiest."""
    counts: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for (agent, stage), count in sessions.items():
        counts[agent][stage] = count
    return {agent: min(own, key=partial(_claim, own)) for agent, own in counts.items()}


def _claim(sessions: Counter[str | None], stage: str | None) -> tuple[float, int, str]:
    """The strongest is the least. A few sessions, as from a laptop, do not take the place of a fleet."""
    rank = 0 if stage == PRODUCTION else 2 if stage and is_rehearsal(stage) else 1
    stray = sessions[stage] < _STRAY and sessions.total() >= _FLEET
    return rank + 1.5 * stray, -sessions[stage], stage or ""


def _left_out(sessions: Counter[tuple[str, str | None]], headline: dict[str, str | None]) -> list[str]:
    others: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (agent, stage), count in sessions.items():
        if stage != headline[agent]:
            others[agent][stage or ""] = count
    return [
        f"{agent}: Environments never mix. This is of {headline[agent] or 'the sessions that name none'}. "
        f"Left out: {listed(each or 'no environment' for each in stages.elements())}. "
        f"--where environment={min(stages, key=lambda each: (not each, each))[:60]} shows that."
        for agent, stages in sorted(others.items())
    ]
