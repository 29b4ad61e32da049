"""Scored sessions as columns: what a service holds of its window, and what workers send it."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._analysis.long_sessions import Sizes
from netlift_estimator._failures.observed import Observed, TroubleColumns, people
from netlift_estimator._model.column import (
    Coded,
    Lists,
    OnDemand,
    Runs,
    Selector,
    coded,
    counts,
    floats,
    joined,
    moments,
    objects,
    taken,
)
from netlift_estimator._model.ids import is_placeholder
from netlift_estimator._model.ratings import SCORE, Ratings, Subject
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.squeezed import squeezed
from netlift_estimator._model.table import Arms, Floats, Mask
from netlift_estimator._outcomes.activity import Counted
from netlift_estimator._outcomes.blindness import Blindness
from netlift_estimator._outcomes.cost import Unpriced
from netlift_estimator._outcomes.gaps import Gaps
from netlift_estimator._outcomes.rated import columns_of
from netlift_estimator._outcomes.tallies import Tallies
from netlift_estimator._pipeline.earlier import Tests, tests_of
from netlift_estimator._pipeline.query import Facts
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._stats.study import Ints, stable_hash

AT_ONCE = 1000
"""Sessions that are in memory as objects."""
C = TypeVar("C")
_BULKY = frozenset({"features", "work", "troubles", "tallies"})


@dataclass(frozen=True, slots=True)
class Features:
    """Each session lists its own, as senders can make up any number of names."""

    key: Coded[tuple[str, str | None]]
    """The name, and the value if that is a label."""
    number: Floats

    @staticmethod
    def of(pairs: Sequence[tuple[str, float | str]]) -> "Features":
        return Features(
            coded((name, value if isinstance(value, str) else None) for name, value in pairs),
            floats([None if isinstance(value, str) else value for _, value in pairs]),
        )


@dataclass(eq=False, repr=False)
class Scores:
    """A row for each session. The columns are those of `Scored` and of its `SessionRow`."""

    agent: Coded[str]
    id: NDArray[np.object_]
    id_hash: NDArray[np.int64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    began: Floats
    """Unix seconds, and NaN without a date, as is `ended`."""
    ended: Floats
    user: Coded[str | None]
    has_user: Mask
    """A placeholder is none."""
    project: Coded[str | None]
    task_type: Coded[str | None]
    classifier: Coded[str | None]
    release: Arms
    assignments: Coded[tuple[tuple[str, Assignment], ...]]
    prompts: Coded[tuple[tuple[str, str], ...]]
    features: Lists[Features]
    outcomes: Mapping[str, Floats]
    """In half floats where those hold them exactly, as they do counts. Read them with `outcome`."""
    turn_seconds: Lists[Floats]
    active_at_horizon: Mask
    facts: Facts
    gaps: Coded[Gaps]
    work: Lists[Counted]
    troubles: TroubleColumns
    tallies: Lists[Tallies]
    last_minute: NDArray[np.int32]
    """Of its tallies."""
    commands: NDArray[np.int32]
    failed_commands: NDArray[np.int32]
    """By the model's fault."""
    sizes: Sizes
    unpriced: Coded[Unpriced]
    blindness: Coded[Blindness]
    shows_coding: Mask
    of_coding_agent: Mask
    fingerprint: NDArray[np.int64]
    has_text: Mask

    @staticmethod
    def of(sessions: Iterable[Scored]) -> "Scores":
        rest = iter(sessions)
        parts = [_columns(list(islice(rest, AT_ONCE)))]
        while some := list(islice(rest, AT_ONCE)):
            parts.append(_columns(some))
        return joined(parts) if len(parts) > 1 else parts[0]

    def __len__(self) -> int:
        return len(self.start)

    def take(self, rows: Selector) -> "Scores":
        """Each column is taken only once it is read, so these rows keep all the others in memory."""
        return _Chosen(self, np.flatnonzero(rows) if rows.dtype == bool else cast(Ints, rows))

    def read(self, column: Callable[["Scores"], C], rows: Ints | None = None) -> C:
        """Any part of some rows, without the rest. With `whole` it gives what `joined` can take."""
        return column(self) if rows is None else taken(column(self), rows)

    def outcome(self, name: str) -> Floats:
        if name not in self.outcomes:
            return np.full(len(self), math.nan)
        return np.asarray(self.outcomes[name]).astype(np.float64, copy=False)

    def with_outcomes(self, more: Mapping[str, Floats]) -> "Scores":
        return _Chosen(self, np.arange(len(self)), more)

    def of_agent(self, agent: str) -> Mask:
        return self.agent.where(lambda own: own == agent)

    def arms(self, component: str) -> Arms:
        return self.assignments.merged(lambda own: dict(own).get(component))

    @property
    def tests(self) -> Tests:
        return self.agent.paired(self.assignments).merged(lambda each: tests_of(*each))

    def defaults(self, prompt: str) -> Coded[str | None]:
        """The hash of the default with which each session asked for it."""
        return self.prompts.merged(lambda own: dict(own).get(prompt))

    @property
    def observed(self) -> Observed:
        named = Coded(
            np.where(self.has_user, self.user.codes, np.intp(len(self.user.values))),
            [*self.user.values, None],
        )
        return Observed(
            self.agent, self.id, self.start, named.merged(lambda user: user).in_use(), self.troubles
        )

    def people(self) -> Ints:
        return people(self.user, self.has_user)

    def keys(self) -> list[SessionKey]:
        return list(zip(self.agent.tolist(), self.id.tolist(), strict=True))

    def subjects(self) -> list[Subject]:
        return list(map(Subject, self.agent.tolist(), self.id.tolist(), self.fingerprint.tolist()))

    def find(self, keys: Collection[SessionKey]) -> Iterator[tuple[SessionKey, int]]:
        """Those that are here, with their rows."""
        hashes = np.array([stable_hash(id) for _, id in keys], np.int64)
        for at in np.flatnonzero(np.isin(self.id_hash, hashes)).tolist():
            if (key := (self.agent[at], self.id[at])) in keys:
                yield key, at

    def rated(self, ratings: Ratings) -> "Scores":
        more: dict[str, Floats] = {}
        for key, at in self.find({subject[:2] for subject in ratings}) if ratings else ():
            for name, value in columns_of(ratings.get(Subject(*key, int(self.fingerprint[at])), {})).items():
                if name not in more:
                    more[name] = np.full(len(self), math.nan)
                more[name][at] = value
        return self.with_outcomes(more) if more else self


def whole(scores: Scores) -> Scores:
    return scores


def chained(blocks: Sequence[Scores]) -> Scores:
    """One block's rows after another's, without a copy."""
    return _Chained(blocks) if blocks else NO_SCORES


def shrunk(scores: Scores) -> Scores:
    """A block in a fraction of the memory, to be read only through `chained`, `joined` or `taken`."""
    large = *_BULKY, "outcomes", "turn_seconds", "gaps"
    return replace(scores, **{name: squeezed(getattr(scores, name)) for name in large})


class _Derived(Scores):
    """Keeps the small columns that have been read. The bulky ones are made anew each time."""

    def _small_column(self, name: str) -> object:
        raise NotImplementedError

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _BULKY:
                return self.read(attrgetter(name))
            if name not in self.__dataclass_fields__:
                raise AttributeError(name)
            return vars(self).setdefault(name, self._small_column(name))


class _Chosen(_Derived):
    def __init__(self, of: Scores, rows: Ints, more: Mapping[str, Floats] | None = None) -> None:
        runs, given = Runs.of(rows), more or {}
        self._of, self._runs, self._size = of, runs, len(rows)
        self.outcomes = OnDemand(
            [*of.outcomes, *given],
            lambda name: given[name] if name in given else taken(of.outcome(name), runs),
        )

    def __len__(self) -> int:
        return self._size

    def read(self, column: Callable[[Scores], C], rows: Ints | None = None) -> C:
        own = self._runs.rows()
        return self._of.read(column, own if rows is None else own[rows])

    def _small_column(self, name: str) -> object:
        return taken(getattr(self._of, name), self._runs)


class _Chained(_Derived):
    def __init__(self, blocks: Sequence[Scores]) -> None:
        self._blocks, self._starts = blocks, np.cumsum([0, *map(len, blocks)])
        names = sorted(set[str]().union(*(each.outcomes for each in blocks)))
        self.outcomes = OnDemand(names, lambda name: np.concatenate([each.outcome(name) for each in blocks]))

    def __len__(self) -> int:
        return int(self._starts[-1])

    def read(self, column: Callable[[Scores], C], rows: Ints | None = None) -> C:
        if rows is None:
            return joined([column(each) for each in self._blocks])
        ends = (rows.min(), rows.max()) if len(rows) else (0, 0)
        first, last = np.searchsorted(self._starts, ends, "right") - 1
        return joined([column(each) for each in self._blocks[first : last + 1]], rows - self._starts[first])

    def _small_column(self, name: str) -> object:
        return self.read(attrgetter(name))


def _small(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        half = values.astype(np.float16)
    return cast(Floats, half) if np.array_equal(half, values, equal_nan=True) else values


def _columns(sessions: Sequence[Scored]) -> Scores:
    rows = [one.row for one in sessions]
    outcomes = sorted({SCORE}.union(*(row.outcomes for row in rows)))
    return Scores(
        agent=coded(row.agent for row in rows),
        id=objects([row.id for row in rows]),
        id_hash=np.array([stable_hash(row.id) for row in rows], np.int64),
        start=moments([one.start for one in sessions]),
        end=moments([one.end for one in sessions]),
        began=floats([row.start for row in rows]),
        ended=floats([row.end for row in rows]),
        user=coded(row.user for row in rows),
        has_user=np.array([one.troubles.user is not None for one in sessions], bool),
        project=coded(row.project for row in rows),
        task_type=coded(row.task_type for row in rows),
        classifier=coded(row.classifier for row in rows),
        release=coded(row.release for row in rows),
        assignments=coded(tuple(row.assignments.items()) for row in rows),
        prompts=coded(tuple(one.prompts.items()) for one in sessions),
        features=Lists.of([tuple(row.features.items()) for row in rows], Features.of),
        outcomes={
            name: _small(floats([row.outcomes.get(name, math.nan) for row in rows])) for name in outcomes
        },
        turn_seconds=Lists.of([row.turn_seconds for row in rows], floats),
        active_at_horizon=np.array([row.active_at_horizon for row in rows], bool),
        facts=Facts.of(one.fact for one in sessions),
        gaps=coded(one.gaps for one in sessions),
        work=Lists.of([one.work for one in sessions], Counted.of),
        troubles=TroubleColumns.of([one.troubles for one in sessions]),
        tallies=Lists.of([one.tallies for one in sessions], Tallies.of),
        last_minute=counts([max((key[1] for key, _ in one.tallies), default=0) for one in sessions]),
        commands=counts([one.commands for one in sessions]),
        failed_commands=counts([one.failed_commands for one in sessions]),
        sizes=Sizes(
            counts([one.turns for one in sessions]),
            counts([one.calls_and_votes for one in sessions]),
            np.array([is_placeholder(row.id) for row in rows], bool),
        ),
        unpriced=coded(one.unpriced for one in sessions),
        blindness=coded(one.blindness for one in sessions),
        shows_coding=np.array([one.shows_coding for one in sessions], bool),
        of_coding_agent=np.array([one.of_coding_agent for one in sessions], bool),
        fingerprint=np.array([one.fingerprint for one in sessions], np.int64),
        has_text=np.array([one.has_text for one in sessions], bool),
    )


NO_SCORES = Scores.of(())
