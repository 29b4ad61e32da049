"""The sessions of one agent and component, as arrays in an order that does not depend on the input's."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._analysis.covariates import LARGEST, covariates_of
from netlift_estimator._analysis.wrong_ids import shared_users
from netlift_estimator._model.column import Coded, ranked
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.ratings import SCORE
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import switched
from netlift_estimator._stats.columns import Rows
from netlift_estimator._stats.groups import first_rows, in_order_of, renumbered
from netlift_estimator._stats.recent import Recent
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Mask, hashes_of

SUM_TOLERANCE = 0.02
SMALLEST_PROBABILITY = 1e-9
FEWEST_RETURNS = 30
MOST_CHANGES = 0.2
"""Of those that chance would give, for an arm to count as sticking to its users."""
KEPT_COLUMNS = 2
"""Outcomes that stay at hand once read. Few metrics have more."""

Lottery = tuple[tuple[str, float], ...]
"""Logged probabilities by arm; empty if the session was not randomised."""


class Cohort:
    measure = SCORE
    """What the outcome `score` stands for."""
    _plain: "Cohort | None" = None

    def __init__(self, table: SessionTable, component: str, arms: Sequence[str] | None = None) -> None:
        """Of `table`, the sessions that have an arm of `component`. `arms` may name more than they got."""
        self.agent, self.component = table.agent, component
        self.arms = sorted(table.arm_names(component)) if arms is None else arms
        table = hashed(table)
        table = table.view(_in_order(table, np.flatnonzero(table.assigned(component))))
        keeps = _users_keep_arms(table, component)
        table = _drawn_by_user(table, component) if keeps else table
        strayed = _strayed(table, component)
        self.strayed_users = len(set(table.user.take(strayed).values))
        """How many met a second arm that their draw does not explain."""
        self.strayed_sessions = int(strayed.sum())
        """Theirs from then on. These are left out."""
        if self.strayed_sessions:
            table = table.view(~strayed)
        self.table = table
        self.assignments = cast(Coded[Assignment], table.arms.get(component) or Coded.of(()))
        index = {arm: at for at, arm in enumerate(self.arms)}
        self.arm: Ints = self.assignments.numbers(lambda each: index[each.arm])
        endless = np.isinf(table.start)
        self.time: Floats = np.where(endless, np.nan, table.start) if endless.any() else table.start

        own = np.arange(len(table))
        named = table.user.where(bool)
        self.user = renumbered(first_rows(np.where(named, table.user.codes, len(table.user.values) + own)))
        """Numbered in order of appearance. A session without a user stands for one."""
        self.shared_users = shared_users(table)
        self.session_fold = (_id_hash(table) % FOLDS).astype(np.uint8)
        user_fold = (hashes_of(user or "" for user in table.user.values) % FOLDS).astype(np.uint8)
        self.user_fold = np.where(named, user_fold[table.user.codes], self.session_fold)

        lotteries = Coded.of(map(_lottery, self.assignments.values))
        self._lottery, self._lotteries = lotteries.narrow().codes[self.assignments.codes], lotteries.values
        self.randomised: Mask = lotteries.where(bool)[self.assignments.codes]

        self.sticks: Mask = self.assignments.where(lambda each: each.unit == "user")
        self.sticky = 2 * int(self.sticks.sum()) > len(table)
        self.draw: Ints = own
        """The session at which each session's arm was drawn: itself, unless the arm sticks to the user."""
        if len(rows := np.flatnonzero(self.sticks)):
            self.draw[rows] = rows[first_rows(self.user[rows] * len(self._lotteries) + self._lottery[rows])]

        self.covariates = covariates_of(
            table, self.time, self.arm, self.randomised, self.user, history=not keeps
        )
        self._given: dict[str, Floats] = {}
        """Outcomes that are not the table's."""
        self._outcomes = Recent[str, Floats](KEPT_COLUMNS)
        self._known: dict[str, Mask] = {}
        self._all: Mask = np.ones(len(table), dtype=bool)
        self._all.flags.writeable = False

    def __len__(self) -> int:
        return len(self.table)

    def outcome(self, name: str) -> Floats:
        """NaN where the traces cannot tell."""
        return self._given[name] if name in self._given else self._outcomes.get(name, self._read)

    def _read(self, name: str) -> Floats:
        if name == switched.outcome:
            return self.assignments.where(lambda each: each.switched).astype(np.float64)
        if name not in self.table.outcomes:
            return np.broadcast_to(np.nan, len(self))
        values = self.table.outcomes[name]
        if self._known.get(name) is self._all or not (wild := (values > LARGEST) | (values < -LARGEST)).any():
            return values
        return np.where(wild, np.nan, values)

    @property
    def uncorrected(self) -> "Cohort":
        return self._plain or self

    def resting_on(self, measure: str, scores: Floats) -> "Cohort":
        other = copy(self)
        other.measure, other._given, other._plain = measure, {SCORE: scores}, self
        other._known = {name: known for name, known in self._known.items() if name != SCORE}
        return other

    def corrects(self, metric: Metric) -> bool:
        """If so, a session's value can lie far outside 0 to 1, though the means are of a share."""
        return metric.outcome == SCORE != self.measure

    def knows(self, names: Iterable[str]) -> Mask:
        return reduce(np.logical_and, map(self._knows, names))

    def _knows(self, name: str) -> Mask:
        if name not in self._known:
            missing = np.isnan(self.outcome(name))
            self._known[name] = ~missing if missing.any() else self._all
        return self._known[name]

    def logged(self, rows: Ints, arms: Sequence[int]) -> Floats:
        """Probabilities of `arms` and, in a last column, of all others together. NaN where unknown."""
        table, place = self.lotteries(rows, arms)
        if len(table) == 1:
            return np.broadcast_to(table, (len(rows), table.shape[1]))
        return table.T.take(place, axis=1).T

    def lotteries(self, rows: Ints, arms: Sequence[int]) -> tuple[Floats, Ints]:
        """The distinct lines of `logged`, and the place of each row's among them."""
        column = {self.arms[arm]: at for at, arm in enumerate(arms)}
        used, place = ranked(self._lottery[rows].astype(np.intp), len(self._lotteries))
        table = np.full((len(used), len(arms) + 1), np.nan)
        for line, lottery in zip(table, (self._lotteries[each] for each in used), strict=True):
            if len(lottery) > 1 or (lottery and lottery[0][1] == 1):
                line[:] = 0.0
                for arm, probability in lottery:
                    line[column.get(arm, -1)] += probability
            elif lottery:
                line[column.get(lottery[0][0], -1)] = lottery[0][1]
        return table, place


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


def strays_of(table: SessionTable, component: str) -> Mask:
    """The settled sessions that a cohort leaves out."""
    rows, found = np.flatnonzero(table.assigned(component) & ~table.young), np.zeros(len(table), dtype=bool)
    rows = _in_order(table, rows)
    own = table.view(rows)
    found[rows] = _strayed(
        _drawn_by_user(own, component) if _users_keep_arms(own, component) else own, component
    )
    return found


def _drawn_by_user(table: SessionTable, component: str) -> SessionTable:
    return table.reassigned(
        component, lambda each: replace(each, unit="user") if each.probabilities else each
    )


def _users_keep_arms(table: SessionTable, component: str) -> bool:
    """As under a router or a draw by user that a table or a team's own log does not declare.

    A user's earlier scores are then the arm's doing, and must not be adjusted for.
    """
    named = table.user.where(bool)
    if component not in table.arms or not named.any():
        return False
    column = table.arms[component]
    arm = Coded.of(each and each.arm for each in column.values).codes[column.codes[named]]
    first = first_rows(table.user.codes[named])
    returns = np.count_nonzero(first != np.arange(len(first)))
    by_chance = returns * (1 - ((np.bincount(arm) / len(arm)) ** 2).sum())
    return by_chance >= FEWEST_RETURNS / 2 and bool((arm != arm[first]).sum() < MOST_CHANGES * by_chance)


def _strayed(table: SessionTable, component: str) -> Mask:
    """Each user's sessions from the first that lacks the arm which should stick. `table` is in time order.

    Crediting them to the drawn arm would blur the gap. Nor were they drawn for the arm that they got, as
    users may be moved for how they fared. The earlier sessions stay, so that every draw still counts.
    """
    strayed = np.zeros(len(table), dtype=bool)
    if component not in table.arms:
        return strayed
    assignments = cast(Coded[Assignment], table.arms[component])
    if not (sticks := assignments.where(lambda each: each.unit == "user")).any():
        return strayed
    rows = np.flatnonzero(sticks & table.user.where(bool))
    lotteries = Coded.of(map(_lottery, assignments.values))
    arm = Coded.of(each.arm for each in assignments.values).codes[assignments.codes[rows]]
    draw = first_rows(
        table.user.codes[rows] * len(lotteries.values) + lotteries.codes[assignments.codes[rows]]
    )
    other = arm != arm[draw]
    departure = np.full(len(rows), len(table))
    np.minimum.at(departure, draw[other], rows[other])
    strayed[rows] = rows >= departure[draw]
    return strayed


def hashed(table: SessionTable) -> SessionTable:
    """With the hashes of its ids, which every cohort of it needs."""
    return replace(table, id_hash=_id_hash(table))


def _id_hash(table: SessionTable, rows: Rows = slice(None)) -> Ints:
    return hashes_of(table.id[rows]) if table.id_hash is None else table.id_hash[rows]


def _in_order(table: SessionTable, rows: Ints) -> Ints:
    """`rows` by time. Ties go by the ids' hashes, as ids may follow arm or outcome, and then by content."""
    starts = np.where(np.isfinite(table.start), table.start, math.inf)
    rows = rows[np.argsort(starts[rows], kind="stable")]
    tied, tie = _ties(starts[rows])
    if len(tied):
        hashes = _id_hash(table, rows[tied])
        order = np.argsort(hashes)
        order = order[in_order_of(tie[order])]
        rows[tied] = rows[tied[order]]
        twins, pair = _ties(tie, hashes[order])
        if len(twins):
            own = rows[tied[twins]]
            contents = map(repr, table.take(own).rows(np.ones(len(own), dtype=bool)))
            rows[tied[twins]] = [row for *_, row in sorted(zip(pair, contents, own, strict=True))]
    return rows


def _ties(*keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """The places at which all `keys` are as at a neighbour, and a number for each such run."""
    repeats = np.zeros(len(keys[0]) + 1, dtype=bool)
    repeats[1:-1] = np.all([key[1:] == key[:-1] for key in keys], axis=0)
    tied = np.flatnonzero(repeats[:-1] | repeats[1:])
    return tied, np.cumsum(~repeats[tied])
