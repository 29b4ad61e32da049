"""The sessions of one agent and component, as arrays in an order that does not depend on the input's."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from netlift_estimator._analysis.covariates import LARGEST, covariates_of
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Mask, folds_of, stable_hash

SESSIONS_PER_USER = 50
SUM_TOLERANCE = 0.02
SMALLEST_PROBABILITY = 1e-9

Lottery = tuple[tuple[str, float], ...]
"""Logged probabilities by arm; empty if the session was not randomised."""


class Cohort:
    def __init__(self, agent: str, component: str, arms: Sequence[str], rows: Sequence[SessionRow]) -> None:
        self.agent, self.component, self.arms = agent, component, arms
        self.rows, id_hash = _in_order(rows)
        self.assignments = [row.assignments[component] for row in self.rows]
        index = {arm: at for at, arm in enumerate(arms)}
        self.arm: Ints = np.array([index[each.arm] for each in self.assignments], dtype=np.intp)
        self.time: Floats = np.array([_start(row) for row in self.rows], dtype=np.float64)
        self.time[np.isinf(self.time)] = np.nan

        self.user = _codes(row.user or at for at, row in enumerate(self.rows))
        self.session_fold: Ints = id_hash % FOLDS
        self.user_fold: Ints = self.session_fold.copy()
        named = [at for at, row in enumerate(self.rows) if row.user]
        self.user_fold[named] = folds_of(self.rows[at].user or "" for at in named)
        self.within_cap: Mask = _rank_within(self.user) < SESSIONS_PER_USER

        lotteries = [_lottery(each) for each in self.assignments]
        self._lottery = _codes(lotteries)
        self._lotteries = list(dict.fromkeys(lotteries))
        self.randomised: Mask = np.array([bool(each) for each in lotteries], dtype=bool)

        draws = _codes(
            (user, lottery) if each.unit == "user" else at
            for at, (each, user, lottery) in enumerate(
                zip(self.assignments, self.user.tolist(), lotteries, strict=True)
            )
        )
        self.draw: Ints = np.unique(draws, return_index=True)[1][draws]
        """The session at which each session's arm was drawn: itself, unless the arm sticks to the user."""
        self.sticky = 2 * sum(each.unit == "user" for each in self.assignments) > len(self.rows)

        self.covariates = covariates_of(self.rows, self.time, np.where(self.randomised, -1, self.arm))
        self.covariate_matrix = self.covariates.matrix(len(self.rows))
        self._outcomes: dict[str, Floats] = {}

    def outcome(self, name: str) -> Floats:
        """NaN where the traces cannot tell."""
        if name not in self._outcomes:
            values = np.array([row.outcomes.get(name, math.nan) for row in self.rows], dtype=np.float64)
            self._outcomes[name] = np.where(np.abs(values) <= LARGEST, values, np.nan)
        return self._outcomes[name]

    def knows(self, names: Iterable[str]) -> Mask:
        return np.asarray(~np.isnan([self.outcome(name) for name in names]).any(axis=0))

    def logged(self, rows: Ints, arms: Sequence[int]) -> Floats:
        """Probabilities of `arms` and, in a last column, of all others together. NaN where unknown."""
        column = {self.arms[arm]: at for at, arm in enumerate(arms)}
        used, place = np.unique(self._lottery[rows], return_inverse=True)
        table = np.full((len(used), len(arms) + 1), np.nan)
        for line, lottery in zip(table, (self._lotteries[each] for each in used), strict=True):
            if len(lottery) > 1 or (lottery and lottery[0][1] == 1):
                line[:] = 0.0
                for arm, probability in lottery:
                    line[column.get(arm, -1)] += probability
            elif lottery:
                line[column.get(lottery[0][0], -1)] = lottery[0][1]
        return table[place]


def cohorts_of(rows: Iterable[SessionRow]) -> Iterator[Cohort]:
    """One for each agent and component."""
    groups = defaultdict(list)
    for row in rows:
        for component in row.assignments:
            groups[row.agent, component].append(row)
    for (agent, component), own in sorted(groups.items()):
        yield Cohort(agent, component, sorted({row.assignments[component].arm for row in own}), own)


def _lottery(assignment: Assignment) -> Lottery:
    """Probabilities count if they cover every arm and sum to 1, or are that of the drawn arm alone."""
    logged = assignment.probabilities
    if not logged or not logged.get(assignment.arm, 0) >= SMALLEST_PROBABILITY:
        return ()
    if not all(0 <= probability <= 1 for probability in logged.values()):
        return ()
    if len(logged) > 1 and abs(math.fsum(logged.values()) - 1) > SUM_TOLERANCE:
        return ()
    return tuple(sorted(logged.items()))


def _start(row: SessionRow) -> float:
    return row.start if row.start is not None and math.isfinite(row.start) else math.inf


def _in_order(rows: Sequence[SessionRow]) -> tuple[list[SessionRow], Ints]:
    """By time, with each id's hash. Ties go by that hash, as ids themselves may follow arm or outcome."""
    repeats = Counter(row.id for row in rows)
    keys = [(_start(row), stable_hash(row.id), repr(row) if repeats[row.id] > 1 else row.id) for row in rows]
    order = sorted(range(len(rows)), key=keys.__getitem__)
    return [rows[at] for at in order], np.array([keys[at][1] for at in order], dtype=np.intp)


def _codes(values: Iterable[Hashable]) -> Ints:
    """Numbers the distinct values in order of appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.intp)


def _rank_within(group: Ints) -> Ints:
    order = np.argsort(group, kind="stable")
    rank = np.empty_like(group)
    rank[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return rank
