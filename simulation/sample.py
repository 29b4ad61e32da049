"""Simulated sessions as arrays, and the two forms that the estimator reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._stats.importance import importance_of
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Study

TASK_TYPES = ("debugging", "writing")


@dataclass(frozen=True, slots=True)
class Component:
    """The arm that each session got."""

    arms: Sequence[str]
    arm: Ints
    logged: Floats
    """(n, K), NaN in the rows that were not randomised."""
    sticky: bool = False

    def assignments(self) -> list[Assignment]:
        unlogged = np.isnan(self.logged[:, 0]).tolist()
        return [
            Assignment(
                self.arms[arm],
                None if unknown else dict(zip(self.arms, chances, strict=True)),
                unit="user" if self.sticky else "session",
            )
            for arm, chances, unknown in zip(self.arm.tolist(), self.logged.tolist(), unlogged, strict=True)
        ]


@dataclass(frozen=True, slots=True)
class Sample:
    components: Mapping[str, Component]
    outcomes: Mapping[str, Floats]
    features: Mapping[str, Floats]
    user: Ints
    start: Floats
    task_type: Ints | None
    """An index into TASK_TYPES."""
    task_score: Floats
    """(n, most tasks), NaN beyond a session's last task."""
    task_success: Floats
    """Likewise: 1 if the task truly succeeded and 0 if not, whatever the user said."""

    def study(self, outcomes: Sequence[str] = ("score",), component: str = "model") -> Study:
        """Every session as it is, without the averaging and history that `analysis` adds."""
        assigned = self.components[component]
        return Study(
            arm=assigned.arm,
            outcomes=np.column_stack([self.outcomes[name] for name in outcomes]),
            covariates=np.column_stack([*self.features.values(), self.start]),
            logged=assigned.logged,
            user=self.user,
            fold=self.user % FOLDS,
            time=self.start,
            importance=importance_of(self.user),
        )

    def rows(self) -> list[SessionRow]:
        assignments = {name: component.assignments() for name, component in self.components.items()}
        outcomes, features = _records(self.outcomes), _records(self.features)
        return [
            SessionRow(
                agent="simulated",
                id=f"session-{at}",
                assignments={name: each[at] for name, each in assignments.items()},
                outcomes=outcomes[at],
                features={**features[at]},
                start=start,
                user=f"user-{user}",
                task_type=None if self.task_type is None else TASK_TYPES[self.task_type[at]],
            )
            for at, (start, user) in enumerate(zip(self.start.tolist(), self.user.tolist(), strict=True))
        ]


def _records(columns: Mapping[str, Floats]) -> list[dict[str, float]]:
    return [dict(zip(columns, row, strict=True)) for row in np.column_stack(list(columns.values())).tolist()]
