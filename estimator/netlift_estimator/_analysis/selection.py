"""Some of a cohort's sessions, with what the metrics that are known for them share."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._analysis.cohort import KEPT_COLUMNS, Cohort
from netlift_estimator._model.metric import Metric
from netlift_estimator._stats.columns import as_slice
from netlift_estimator._stats.groups import members, renumbered
from netlift_estimator._stats.recent import Recent
from netlift_estimator._stats.study import Floats, Ints


class Own(NamedTuple):
    """One arm's sessions that bear on a metric."""

    amount: Floats
    per: Floats | None
    user: Ints


class Extent(NamedTuple):
    """Of the sessions that bear on a metric."""

    sessions: list[int]
    """By the cohort's arms."""
    ends: Floats
    """Their lowest and highest figure on the metric's scale."""


class Selection:
    def __init__(self, cohort: Cohort, rows: Ints) -> None:
        """`rows` ascend."""
        self.cohort, self.rows, self._index = cohort, rows, as_slice(rows)
        self._outcomes = Recent[str, Floats](KEPT_COLUMNS)
        self._split_outcomes = Recent[str, dict[int, Floats]](KEPT_COLUMNS)
        self._bearing = Recent[Metric, dict[int, Own]](1)
        self._extents: dict[Metric, Extent] = {}

    def of(self, column: NDArray[Any]) -> NDArray[Any]:
        """Their part of one of the cohort's columns. Neighbours are not copied."""
        return column[self._index]

    def outcome(self, name: str) -> Floats:
        return self._outcomes.get(name, lambda _: self.of(self.cohort.outcome(name)))

    @cached_property
    def sessions(self) -> list[int]:
        """By the cohort's arms."""
        return [
            int(count) for count in np.bincount(self.of(self.cohort.arm), minlength=len(self.cohort.arms))
        ]

    def bearing_on(self, metric: Metric) -> dict[int, Own]:
        """By arm, those that have the metric's trigger, if it has one."""
        return self._bearing.get(metric, self._with_trigger)

    def extent(self, metric: Metric) -> Extent:
        if metric not in self._extents:
            self._extents[metric] = self._extent(metric)
        return self._extents[metric]

    def _extent(self, metric: Metric) -> Extent:
        found = self.bearing_on(metric)
        sessions = [len(found[arm].amount) if arm in found else 0 for arm in range(len(self.cohort.arms))]
        figures = (
            amount if per is None or metric.sunk else amount / per for amount, per, _ in found.values()
        )
        each = np.array([(own.min(), own.max()) for own in figures] or [(np.nan, np.nan)])
        ends = np.array([each.min(), each.max()])
        if found and metric.per is not None and metric.sunk:
            ends /= self.outcome(metric.per).mean() or 1.0
        return Extent(sessions, ends)

    def forget(self) -> None:
        """Frees all that can be worked out again."""
        for each in (self._outcomes, self._split_outcomes, self._bearing):
            each.clear()
        vars(self).pop("_by_arm", None)

    @cached_property
    def _by_arm(self) -> dict[int, tuple[Ints, Ints]]:
        """Each arm's places in `rows`, and its users, numbered anew."""
        user, places = self.of(self.cohort.user), members(self.of(self.cohort.arm), len(self.cohort.arms))
        return {arm: (own, renumbered(user[own])) for arm, own in enumerate(places) if len(own)}

    def _split(self, name: str) -> dict[int, Floats]:
        values = self.outcome(name)
        return {arm: values.take(own) for arm, (own, _) in self._by_arm.items()}

    def _with_trigger(self, metric: Metric) -> dict[int, Own]:
        amounts, pers, less = (
            self._split_outcomes.get(name, self._split) if name else None
            for name in (metric.outcome, metric.per, metric.less and metric.less.__name__)
        )
        found = {}
        for arm, amount in (amounts or {}).items():
            own = Own(
                amount - less[arm] if less else amount, pers[arm] if pers else None, self._by_arm[arm][1]
            )
            if own.per is not None and not metric.sunk and not (triggered := own.per > 0).all():
                kept = np.flatnonzero(triggered)
                own = Own(own.amount.take(kept), own.per.take(kept), own.user.take(kept))
            if len(own.amount):
                found[arm] = own
        return found
