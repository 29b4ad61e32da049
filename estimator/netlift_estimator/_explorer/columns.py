"""A view's sessions as columns, in which a filter takes milliseconds. Each distinct value is tested once."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from operator import eq
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from netlift_estimator._analysis.cells import pairs_of
from netlift_estimator._analysis.cohort import strays_of
from netlift_estimator._analysis.experiments import in_current_tests
from netlift_estimator._analysis.rare_arms import with_rare_arms_pooled
from netlift_estimator._model.column import Coded, Lists
from netlift_estimator._model.experiment import name_of_test
from netlift_estimator._model.families import COMPONENT
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import Floats, Mask, SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._pipeline.scoring import Rows
from netlift_estimator._stats.study import Ints

T = TypeVar("T")


class Arm(NamedTuple):
    component: str
    name: str
    test: str | None


class Members(Generic[T]):
    """A column in which each session has any number of values."""

    def __init__(self, lists: Lists[Coded[T]]) -> None:
        self._lists, self.values = lists, lists.items

    def any(self, holds: Callable[[T], object]) -> Mask:
        return self._lists.any(self.values.where(holds))

    def counts(self, names: Callable[[T], Iterable[str | None]]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for value, times in self.values.counts().items():
            for name in filter(None, names(value)):
                counts[name] += times
        return counts


class Columns:
    def __init__(self, rows: Rows) -> None:
        self._rows, sessions = rows, rows.sessions
        self._strayed: dict[tuple[str, str], Mask] = {}
        self.agent = sessions.agent
        self.start: Floats = sessions.began
        """Unix seconds, and NaN without a date."""
        self.end = sessions.end
        self.score = sessions.outcome(NET_IMPROVEMENT.outcome)
        self.tasks = Members(sessions.read(lambda some: some.troubles.tasks))
        self.endings = Members(
            sessions.read(lambda some: Lists(some.tallies.offsets, some.tallies.items.ending))
        )
        self.arms = sessions.agent.paired(sessions.assignments).merged(lambda each: self._arms(*each))

    def has_arm(self, holds: Callable[[Arm], object]) -> Mask:
        return self.arms.where(lambda own: any(map(holds, own)))

    def _arms(self, agent: str, assignments: Iterable[tuple[str, Assignment]]) -> tuple[Arm, ...]:
        """Models go by their merged names."""
        renames = {COMPONENT: self._rows.renames.get(agent, {})}
        return tuple(
            Arm(component, renames.get(component, {}).get(each.arm, each.arm), name_of_test(each))
            for component, each in assignments
        )

    def strayed(self, table: SessionTable, component: str) -> Mask:
        """Of one of the `tables`, the rows that estimates leave out, as their users met a second arm."""
        if (key := (table.agent, component)) not in self._strayed:
            self._strayed[key] = strays_of(table, component)
        return self._strayed[key]

    @cached_property
    def tables(self) -> list[tuple[SessionTable, Ints]]:
        """As estimates see them, with each row's place among the sessions."""
        found = []
        for table in with_rare_arms_pooled(self._rows.tables)[0]:
            own = np.flatnonzero(self.agent.where(partial(eq, table.agent)))
            places = dict(zip(self._rows.sessions.id[own].tolist(), own.tolist(), strict=True))
            current = in_current_tests(table)
            crossed = {pair.name: pair.crossed(current).arms[pair.name] for pair in pairs_of(current)[0]}
            whole = replace(current, arms={**current.arms, **crossed})
            found.append((whole, np.array([places[id] for id in table.id], np.intp)))
        return found
