"""What was known before assignment, as named columns of numbers."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from netlift_estimator._analysis.nonlinearity import bands_of, bends
from netlift_estimator._model.row import SessionRow
from netlift_estimator._stats.study import Floats, Ints

LARGEST = 1e100
"""Squares of larger numbers would overflow."""
FEWEST_PER_CATEGORY = 20
MOST_CATEGORIES = 50
MOST_POOLED_SHARE = 0.2
TAIL = 0.001
ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid)$|[a-z]Id$")


@dataclass(slots=True)
class Covariates:
    names: list[str] = field(default_factory=list)
    """For each column, the covariate that it encodes."""
    columns: list[Floats] = field(default_factory=list)
    scattered: list[str] = field(default_factory=list)
    """Covariates with so many rare values that little or nothing is adjusted for."""

    def add(self, name: str, values: Sequence[float | str | None], routed: Ints | None = None) -> None:
        """Text gives a column per common value; numbers give one, and another that marks the missing.

        A number that bends the choice of the `routed` arms also gives a column per band.
        """
        numbers = np.array([math.nan if isinstance(v, str | None) else v for v in values], dtype=np.float64)
        known = np.abs(numbers) <= LARGEST
        if known.any():
            if ID_NAME.search(name) and len(np.unique(numbers[known])) == len(values):
                self.scattered.append(name)
                return
            self._add_numbers(name, np.where(known, numbers, np.nan), routed)
        self._add_categories(name, values)

    def matrix(self, rows: int) -> Floats:
        return np.column_stack(self.columns) if self.columns else np.empty((rows, 0))

    def _add_numbers(self, name: str, numbers: Floats, routed: Ints | None) -> None:
        missing = np.isnan(numbers)
        known = numbers[~missing]
        # One wild value would flatten all others on standardising, and so undo the adjustment.
        low, high = np.quantile(known, TAIL, method="higher"), np.quantile(known, 1 - TAIL, method="lower")
        numbers = np.clip(numbers, low, high)
        self._keep(
            name, np.where(missing, numbers[~missing].mean(), numbers) if low < high else missing * 0.0
        )
        if min(missing.sum(), len(known)) >= FEWEST_PER_CATEGORY:
            self._keep(name, missing.astype(np.float64))
        if routed is not None and low < high:
            band = np.full(len(numbers), -1)
            band[~missing] = bands_of(numbers[~missing])
            seen = ~missing & (routed >= 0)
            if bends(numbers[seen], band[seen], routed[seen]):
                for each in np.flatnonzero(np.bincount(band[~missing]) >= FEWEST_PER_CATEGORY):
                    self._keep(name, (band == each).astype(np.float64))

    def _add_categories(self, name: str, values: Sequence[float | str | None]) -> None:
        counts = Counter(value for value in values if isinstance(value, str))
        ranked = sorted(counts, key=lambda value: (-counts[value], value))[:MOST_CATEGORIES]
        common = {value: at for at, value in enumerate(ranked) if counts[value] >= FEWEST_PER_CATEGORY}
        if counts.total() - sum(counts[value] for value in common) > MOST_POOLED_SHARE * len(values):
            self.scattered.append(name)
        if common:
            codes = np.array([common.get(value, -1) if isinstance(value, str) else -1 for value in values])
            for code in common.values():
                self._keep(name, (codes == code).astype(np.float64))

    def _keep(self, name: str, column: Floats) -> None:
        if np.ptp(column) > 0:
            self.names.append(name)
            self.columns.append(column)


def covariates_of(rows: Sequence[SessionRow], time: Floats, routed: Ints) -> Covariates:
    """`rows` are in time order. `routed` is each session's arm, or -1 where that was drawn at random."""
    covariates = Covariates()
    for name in sorted({name for row in rows for name in row.features}):
        covariates.add(name, [row.features.get(name) for row in rows], routed)
    covariates.add("task type", [row.task_type for row in rows])
    covariates.add("project", [row.project for row in rows])
    covariates.add("classifier version", [row.classifier for row in rows])
    # Ranks, so that one session with a wrong clock does not squeeze all others into an instant.
    covariates.add("time", np.where(np.isnan(time), np.nan, np.searchsorted(time, time)).tolist())
    sessions, score = _history(rows, time)
    covariates.add("the user's earlier sessions", sessions)
    covariates.add("the user's earlier scores", score)
    return covariates


def _history(rows: Sequence[SessionRow], time: Floats) -> tuple[list[float], list[float | None]]:
    """The log count and the mean score of each user's strictly earlier sessions."""
    sessions = [0.0] * len(rows)
    score: list[float | None] = [None] * len(rows)
    past: dict[str, tuple[int, int, float]] = {}
    starts = time.tolist()
    known = [(at, row.user) for at, row in enumerate(rows) if row.user and not math.isnan(starts[at])]
    for _, group in groupby(known, key=lambda each: starts[each[0]]):
        simultaneous = list(group)
        for at, user in simultaneous:
            count, scored, total = past.get(user, (0, 0, 0.0))
            sessions[at], score[at] = math.log1p(count), total / scored if scored else None
        for at, user in simultaneous:
            count, scored, total = past.get(user, (0, 0, 0.0))
            outcome = rows[at].outcomes.get("score", math.nan)
            usable = abs(outcome) <= LARGEST
            past[user] = (count + 1, scored + usable, total + (outcome if usable else 0.0))
    return sessions, score
