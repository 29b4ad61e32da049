"""What was known before assignment, as named columns of numbers."""

import math
import re
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from netlift_estimator._analysis.nonlinearity import bands_of, is_nonlinear
from netlift_estimator._model.column import Coded, commonest_first
from netlift_estimator._model.table import SessionTable
from netlift_estimator._stats.refusals import MIN_USERS
from netlift_estimator._stats.study import FOLDS, Floats, Ints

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

    def add_numbers(self, name: str, numbers: Floats, routed: Ints | None = None) -> None:
        """One column, and another that marks the missing.

        Where the choice of the `routed` arms is not linear in the number, each band gets a column too.
        """
        known = np.abs(numbers) <= LARGEST
        if known.any():
            if ID_NAME.search(name) and len(np.unique(numbers[known])) == len(numbers):
                self.scattered.append(name)
            else:
                self._add_known(name, np.where(known, numbers, np.nan), routed)

    def add_labels(self, name: str, labels: Coded[str | None]) -> None:
        """A column for each common value."""
        counts = {label: count for label, count in labels.counts().items() if label is not None}
        ranked = commonest_first(counts)[:MOST_CATEGORIES]
        common = [label for label in ranked if counts[label] >= FEWEST_PER_CATEGORY]
        if sum(counts.values()) - sum(counts[label] for label in common) > MOST_POOLED_SHARE * len(
            labels.codes
        ):
            self.scattered.append(name)
        place: dict[str | None, int] = {label: at for at, label in enumerate(common)}
        codes = labels.numbers(lambda label: place.get(label, -1))
        for code in place.values():
            self._keep(name, (codes == code).astype(np.float64))

    def matrix(self, rows: int) -> Floats:
        return np.column_stack(self.columns) if self.columns else np.empty((rows, 0))

    def _add_known(self, name: str, numbers: Floats, routed: Ints | None) -> None:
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
            if is_nonlinear(numbers[seen], band[seen], routed[seen]):
                for each in np.flatnonzero(np.bincount(band[~missing]) >= FEWEST_PER_CATEGORY):
                    self._keep(name, (band == each).astype(np.float64))

    def _keep(self, name: str, column: Floats) -> None:
        if np.ptp(column) > 0:
            self.names.append(name)
            self.columns.append(column)


def covariates_of(table: SessionTable, time: Floats, routed: Ints) -> Covariates:
    """`table` is in time order. `routed` is each session's arm, or -1 where that was drawn at random."""
    covariates = Covariates()
    for name, feature in table.features.items():
        covariates.add_numbers(name, feature.numbers, routed)
        covariates.add_labels(name, feature.labels)
    covariates.add_labels("task type", table.task_type)
    covariates.add_labels("project", table.project)
    covariates.add_labels("classifier version", table.classifier)
    # Ranks, so that one session with a wrong clock does not squeeze all others into an instant.
    covariates.add_numbers("time", np.where(np.isnan(time), np.nan, np.searchsorted(time, time)))
    sessions, score = _history(table, time)
    covariates.add_numbers("the user's earlier sessions", sessions)
    covariates.add_numbers("the user's earlier scores", score)
    return covariates


def _history(table: SessionTable, time: Floats) -> tuple[Floats, Floats]:
    """The log count and the mean score of each user's strictly earlier sessions."""
    sessions, score = [0.0] * len(table), [math.nan] * len(table)
    past: dict[int, tuple[int, int, float]] = {}
    starts, users, outcomes = time.tolist(), table.user.codes.tolist(), table.outcome("score").tolist()
    known = np.flatnonzero(table.user.where(bool) & ~np.isnan(time)).tolist()
    for _, group in groupby(known, key=starts.__getitem__):
        simultaneous = list(group)
        for at in simultaneous:
            count, scored, total = past.get(users[at], (0, 0, 0.0))
            sessions[at], score[at] = math.log1p(count), total / scored if scored else math.nan
        for at in simultaneous:
            count, scored, total = past.get(users[at], (0, 0, 0.0))
            usable = abs(outcomes[at]) <= LARGEST
            past[users[at]] = (count + 1, scored + usable, total + (outcomes[at] if usable else 0.0))
    # Folds hold out whole users, so a count that few reach would be predicted from users who never did.
    totals = sorted(count for count, _, _ in past.values())
    most = math.log1p(totals[-FOLDS]) if len(totals) >= MIN_USERS else math.inf
    return np.minimum(sessions, most), np.array(score)
