"""What was known before assignment, as named columns of numbers."""

import math
import re
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import eq

import numpy as np
from scipy.special import chdtri

from netlift._shared.signals.topics import TOPICS
from netlift_estimator._analysis.history import history_of
from netlift_estimator._model.column import Coded, commonest_first
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.scores import LANGUAGE, TOPIC
from netlift_estimator._stats.groups import run_starts
from netlift_estimator._stats.refusals import MIN_SESSIONS
from netlift_estimator._stats.shares import MOST_STRETCHES, steady_stretches
from netlift_estimator._stats.study import Floats, Ints, Mask

LARGEST = 1e100
"""Squares of larger numbers would overflow."""
FEWEST_PER_CATEGORY = 20
MOST_CATEGORIES = 50
MOST_POOLED_SHARE = 0.2
TAIL = 0.001
STEERING_BY_CHANCE = 0.01
TIME, EARLIER_SESSIONS, EARLIER_SCORES = "time", "the user's earlier sessions", "the user's earlier scores"
ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid)$|[a-z]Id$")


@dataclass(slots=True)
class Covariates:
    names: list[str] = field(default_factory=list)
    """For each column, the covariate that it encodes."""
    columns: list[Floats | Mask] = field(default_factory=list)
    scattered: list[str] = field(default_factory=list)
    """Covariates with so many rare values that little or nothing is adjusted for."""
    share_changes: list[float] = field(default_factory=list)
    """When the arms' shares of the sessions that were not randomised changed, in Unix seconds."""

    def add_numbers(self, name: str, numbers: Floats) -> None:
        """One column, and another that marks the missing."""
        known = np.abs(numbers) <= LARGEST
        if known.any():
            if ID_NAME.search(name) and len(np.unique(numbers[known])) == len(numbers):
                self.scattered.append(name)
            else:
                self._add_known(name, np.where(known, numbers, np.nan))

    def add_labels(self, name: str, labels: Coded[str | None]) -> None:
        """A column for each common value."""
        counts = {label: count for label, count in labels.counts().items() if label is not None}
        ranked = commonest_first(counts)[:MOST_CATEGORIES]
        common = [label for label in ranked if counts[label] >= FEWEST_PER_CATEGORY]
        pooled = sum(counts.values()) - sum(counts[label] for label in common)
        if pooled > MOST_POOLED_SHARE * len(labels.codes):
            self.scattered.append(name)
        place: dict[str | None, int] = {label: at for at, label in enumerate(common)}
        codes = labels.numbers(lambda label: place.get(label, -1))
        for code in place.values():
            self._keep(name, codes == code)

    def add_buckets(self, name: str, labels: Coded[str | None], arm: Ints, routed: Mask) -> None:
        """For the labels that netlift gives every session, asked for or not.

        Many thin columns would make the weights noisy. So a value needs enough sessions for every arm, unless
        the choice of the `routed` arms shows that it matters.
        """
        counts = {label: count for label, count in labels.counts().items() if label is not None}
        arms = np.count_nonzero(np.bincount(arm) >= MIN_SESSIONS)
        for label in commonest_first(counts)[:TOPICS]:
            if counts[label] >= FEWEST_PER_CATEGORY:
                member = labels.where(partial(eq, label))
                if counts[label] >= FEWEST_PER_CATEGORY * arms or _steers(member[routed], arm[routed]):
                    self._keep(name, member)

    def add_stretches(self, time: Floats, routed: Ints, user: Ints) -> None:
        """A column for each stretch of time between two changes of the arms' shares."""
        rows = np.flatnonzero((routed >= 0) & ~np.isnan(time))
        periods = steady_stretches(routed[rows], time[rows], user[rows])
        self.share_changes = sorted(float(time[rows[each[0]]]) for period in periods for each in period[1:])
        for stretch in sorted(chain.from_iterable(periods), key=len, reverse=True)[:MOST_STRETCHES]:
            self._keep(TIME, np.bincount(rows[stretch], minlength=len(time)) > 0)

    def _add_known(self, name: str, numbers: Floats) -> None:
        missing = np.isnan(numbers)
        known = np.sort(numbers)[: len(numbers) - np.count_nonzero(missing)]
        # One wild value would flatten all others on standardising, and so undo the adjustment.
        last = len(known) - 1
        low, high = known[math.ceil(last * TAIL)], known[math.floor(last * (1 - TAIL))]
        if low < high:
            numbers = np.clip(numbers, low, high)
            self._keep(
                name, np.where(missing, numbers[~missing].mean(), numbers) if missing.any() else numbers
            )
        if min(len(numbers) - len(known), len(known)) >= FEWEST_PER_CATEGORY:
            self._keep(name, missing)

    def _keep(self, name: str, column: Floats | Mask) -> None:
        if column.min() < column.max():
            self.names.append(name)
            self.columns.append(column)


def covariates_of(
    table: SessionTable, time: Floats, arm: Ints, randomised: Mask, user: Ints, *, history: bool = True
) -> Covariates:
    """`table` is in time order."""
    covariates, routed = Covariates(), np.where(randomised, -1, arm)
    for name, feature in table.features.items():
        covariates.add_numbers(name, feature.numbers)
        if name in (TOPIC, LANGUAGE):
            covariates.add_buckets(name, feature.labels, arm, ~randomised)
        else:
            covariates.add_labels(name, feature.labels)
    covariates.add_labels("task type", table.task_type)
    covariates.add_labels("project", table.project)
    covariates.add_labels("classifier version", table.classifier)
    # Ranks, so that one session with a wrong clock does not squeeze all others into an instant.
    covariates.add_numbers(TIME, np.where(np.isnan(time), np.nan, run_starts(time)))
    covariates.add_stretches(time, routed, user)
    if history:
        scores = table.outcome("score")
        scores = np.where(np.abs(scores) <= LARGEST, scores, np.nan)
        sessions, score = history_of(user, time, scores, table.user.where(bool) & ~np.isnan(time))
        covariates.add_numbers(EARLIER_SESSIONS, sessions)
        covariates.add_numbers(EARLIER_SCORES, score)
    return covariates


def _steers(member: Mask, arm: Ints) -> bool:
    """Whether the members' arms differ from the other sessions', by Pearson's chi-squared test."""
    sessions = np.bincount(arm)
    got = sessions > 0
    if member.all() or not member.any() or got.sum() < 2:
        return False
    expected = sessions[got] * member.mean()
    excess = np.bincount(arm[member], minlength=len(sessions))[got] - expected
    statistic = (excess**2 / expected).sum() / (1 - member.mean())
    return bool(statistic > chdtri(got.sum() - 1, STEERING_BY_CHANCE))
