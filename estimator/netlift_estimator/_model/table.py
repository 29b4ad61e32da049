"""The session table: the one place where traces and statistics meet."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.column import Coded, Lists, OnDemand, Runs, Selector, floats, taken
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment

T = TypeVar("T")
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Arms = Coded[Assignment | None]


@dataclass(frozen=True, slots=True)
class Feature:
    """Something known before assignment. In each session it is a number, a label or missing."""

    numbers: Floats
    labels: Coded[str | None]

    @staticmethod
    def of(values: Sequence[float | str | None]) -> "Feature":
        numbers = [math.nan if value is None or isinstance(value, str) else value for value in values]
        labels = Coded.of(value if isinstance(value, str) else None for value in values)
        return Feature(np.array(numbers, dtype=np.float64), labels)

    def at(self, row: int) -> float | str | None:
        number = float(self.numbers[row])
        return self.labels[row] if math.isnan(number) else number


@dataclass(frozen=True, slots=True, eq=False)
class SessionTable:
    """One agent's sessions, a column for each field of `SessionRow`. A missing number is NaN."""

    agent: str
    id: NDArray[np.object_]
    start: Floats
    end: Floats
    user: Coded[str | None]
    project: Coded[str | None]
    task_type: Coded[str | None]
    classifier: Coded[str | None]
    release: Arms
    arms: Mapping[str, Arms]
    """By component."""
    features: Mapping[str, Feature]
    outcomes: Mapping[str, Floats]
    turn_seconds: Lists[Floats]
    active_at_horizon: Mask
    young: Mask
    """Short of the horizon. Such sessions only feed the preview."""
    measures: tuple[str, ...] = ()
    """Those that may correct the score, the best first."""
    id_hash: NDArray[np.intp] | None = None
    """The `stable_hash` of each id, where it is at hand."""

    @staticmethod
    def of(agent: str, rows: Sequence[SessionRow], young: Sequence[SessionRow] = ()) -> "SessionTable":
        rows = [*rows, *young]
        components = sorted(set[str]().union(*(row.assignments for row in rows)))
        features = sorted(set[str]().union(*(row.features for row in rows)))
        outcomes = sorted(set[str]().union(*(row.outcomes for row in rows)))
        return SessionTable(
            agent,
            id=np.fromiter((row.id for row in rows), object, len(rows)),
            start=np.array([row.start for row in rows], dtype=np.float64),
            end=np.array([row.end for row in rows], dtype=np.float64),
            user=Coded.of(row.user for row in rows),
            project=Coded.of(row.project for row in rows),
            task_type=Coded.of(row.task_type for row in rows),
            classifier=Coded.of(row.classifier for row in rows),
            release=Coded.of(row.release for row in rows),
            arms={name: Coded.of(row.assignments.get(name) for row in rows) for name in components},
            features={name: Feature.of([row.features.get(name) for row in rows]) for name in features},
            outcomes={
                name: np.array([row.outcomes.get(name, math.nan) for row in rows], dtype=np.float64)
                for name in outcomes
            },
            turn_seconds=Lists.of([row.turn_seconds for row in rows], floats),
            active_at_horizon=np.array([row.active_at_horizon for row in rows], dtype=bool),
            young=np.arange(len(rows)) >= len(rows) - len(young),
        )

    def __len__(self) -> int:
        return len(self.id)

    def outcome(self, name: str) -> Floats:
        return self.outcomes[name] if name in self.outcomes else np.full(len(self), np.nan)

    def take(self, rows: Selector) -> "SessionTable":
        """Components that none of these rows has are left out. Neighbouring rows are not copied."""
        view = self.view(rows)
        return view if isinstance(self.outcomes, OnDemand) else view.loaded()

    def loaded(self) -> "SessionTable":
        """With every column in memory."""
        return replace(self, features=dict(self.features), outcomes=dict(self.outcomes))

    def with_outcomes(self, new: Mapping[str, Floats], without: tuple[str, ...] = ()) -> "SessionTable":
        """`without` are the beginnings of the names of outcomes to leave out."""
        old = self.outcomes
        names = [*(name for name in old if not name.startswith(without)), *new]
        changed = OnDemand(names, lambda name: (new if name in new else old)[name])
        return replace(self, outcomes=changed if isinstance(old, OnDemand) else dict(changed))

    def view(self, rows: Selector) -> "SessionTable":
        """Like `take`, but a feature or outcome is taken anew whenever it is read, which saves memory."""
        runs = Runs.of(rows)
        pick = runs.picker()

        def of(column: Coded[T]) -> Coded[T]:
            return Coded(pick(column.codes), column.values).in_use()

        def feature(name: str) -> Feature:
            whole = self.features[name]
            return Feature(pick(whole.numbers), of(whole.labels))

        arms = {name: of(column) for name, column in self.arms.items()}
        return SessionTable(
            self.agent,
            id=pick(self.id),
            start=pick(self.start),
            end=pick(self.end),
            user=of(self.user),
            project=of(self.project),
            task_type=of(self.task_type),
            classifier=of(self.classifier),
            release=of(self.release),
            arms={name: column for name, column in arms.items() if any(column.values)},
            features=OnDemand(self.features, feature),
            outcomes=OnDemand(self.outcomes, lambda name: pick(self.outcomes[name])),
            turn_seconds=taken(self.turn_seconds, runs),
            active_at_horizon=pick(self.active_at_horizon),
            young=pick(self.young),
            measures=self.measures,
            id_hash=None if self.id_hash is None else pick(self.id_hash),
        )

    def settled(self) -> "SessionTable":
        """The sessions that have passed the horizon."""
        return self.take(~self.young) if self.young.any() else self

    def assigned(self, component: str | None = None) -> Mask:
        """Which sessions have an arm of `component`, or of any."""
        found = np.zeros(len(self), dtype=bool)
        for name, column in self.arms.items():
            if component in (name, None):
                found |= column.where(bool)
        return found

    def arm_names(self, component: str) -> set[str]:
        return {each.arm for each in self.arms[component].values if each} if component in self.arms else set()

    def periods(self, component: str) -> Iterator[tuple[Assignment, float, float]]:
        """Each distinct assignment with its first and last start. An undated session makes it endless."""
        column = self.arms[component]
        first, last = np.full(len(column.values), math.inf), np.full(len(column.values), -math.inf)
        np.minimum.at(first, column.codes, np.where(np.isnan(self.start), -math.inf, self.start))
        np.maximum.at(last, column.codes, np.where(np.isnan(self.start), math.inf, self.start))
        found = zip(column.values, first.tolist(), last.tolist(), strict=True)
        return ((each, early, late) for each, early, late in found if each)

    def reassigned(self, component: str, change: Callable[[Assignment], Assignment]) -> "SessionTable":
        column = self.arms[component].map(lambda each: each and change(each))
        return replace(self, arms={**self.arms, component: column})

    def row(self, at: int) -> SessionRow:
        start, end = float(self.start[at]), float(self.end[at])
        outcomes = ((name, float(values[at])) for name, values in self.outcomes.items())
        return SessionRow(
            self.agent,
            self.id[at],
            assignments={name: each for name, column in self.arms.items() if (each := column[at])},
            outcomes={name: value for name, value in outcomes if not math.isnan(value)},
            features={
                name: value for name, each in self.features.items() if (value := each.at(at)) is not None
            },
            start=None if math.isnan(start) else start,
            end=None if math.isnan(end) else end,
            user=self.user[at],
            project=self.project[at],
            task_type=self.task_type[at],
            classifier=self.classifier[at],
            active_at_horizon=bool(self.active_at_horizon[at]),
            release=self.release[at],
            turn_seconds=tuple(self.turn_seconds.items[self.turn_seconds.at(at)].tolist()),
        )

    def rows(self, which: Mask) -> Iterator[SessionRow]:
        chosen = self.view(which).loaded()
        return map(chosen.row, range(len(chosen)))


def tables_of(rows: Sequence[SessionRow], young: Sequence[SessionRow] = ()) -> list[SessionTable]:
    """A table for each agent, in order of their names. Agents are never pooled."""
    agents: defaultdict[str, tuple[list[SessionRow], list[SessionRow]]] = defaultdict(lambda: ([], []))
    for is_young, some in enumerate((rows, young)):
        for row in some:
            agents[row.agent][is_young].append(row)
    return [SessionTable.of(agent, *agents[agent]) for agent in sorted(agents)]
