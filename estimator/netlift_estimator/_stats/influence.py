"""Scores to figures with their covariance, through each user's influence on them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from netlift_estimator._stats.groups import patterns, renumbered
from netlift_estimator._stats.recent import Recent
from netlift_estimator._stats.scores import Fit
from netlift_estimator._stats.study import Floats

KEPT_LEVELS = 2
"""Those of a ratio, which its companions need next."""


@dataclass(frozen=True, slots=True)
class Figures:
    """One value per compared arm."""

    value: Floats
    covariance: Floats
    centred: bool = False
    """Whether the values are gaps from the arms' average."""


class _Linearised(NamedTuple):
    """To first order, each value's error is the sum of its row of `influence`, which is (arms, cells)."""

    value: Floats
    influence: Floats


class Estimator:
    """Linked arms, compared within each session among those that it could have got.

    C(i) subtracts from a vector its mean over the arms eligible for session i and zeroes the rest.
    L+ is the pseudo-inverse of the sum of all C(i). Every sum and mean over sessions is weighted by
    their importance. Arrays follow the order of `arms`.

    All is linear in the scores, so those are first summed by cell: a user's sessions with the same C(i).
    """

    def __init__(self, fit: Fit, arms: list[int]) -> None:
        self._fit, self._arms = fit, arms
        study, eligible = fit.study, fit.chances.eligible.T[arms]
        self.rows = np.flatnonzero(eligible.any(axis=0))
        """The sessions of the study that count."""
        cell = user = renumbered(study.user[self.rows])
        self._user = None
        """Each cell's, unless the cells are the users."""
        if (pattern := patterns(eligible.take(self.rows, axis=1).T)).any():
            cell = renumbered(user * (pattern.max() + 1) + pattern)
            example = np.empty(cell.max() + 1, dtype=np.intp)
            example[cell] = np.arange(len(cell))
            self._user, examples = user[example], self.rows[example]
        else:
            examples = self.rows[:1]
        self._eligible = eligible.take(examples, axis=1).astype(np.float64)
        """(arms, cells), or one column if all are alike."""
        self._share = self._eligible / self._eligible.sum(axis=0)
        self._mass = np.bincount(cell, study.importance[self.rows])
        self._total = self._mass.sum()

        cells, importance = np.zeros(len(study.arm), dtype=np.int32), np.zeros(len(study.arm))
        cells[self.rows], importance[self.rows] = cell, study.importance[self.rows]
        order, starts = fit.design.order, np.arange(len(cells) + 1, dtype=np.int32)
        self._summing = csc_array((importance[order], cells[order], starts), (len(self._mass), len(cells)))

        mass = self._mass if self._user is not None else self._total
        counted = self._eligible * mass
        self.offered: Floats = counted.sum(axis=1) / self._total
        """The share of the sessions for which each arm was eligible."""
        self._mean_share = (self._share * mass).sum(axis=1) / self._total
        laplacian = np.diag(counted.sum(axis=1)) - self._share @ counted.T
        # Linked arms leave only the constant vector in L's null space, so no cut-off need be guessed.
        mean = np.full(laplacian.shape, 1 / len(arms))
        self._inverse = np.linalg.inv(laplacian + len(self.rows) * mean) - mean / len(self.rows)
        self._figures: dict[int, tuple[Figures, Figures]] = {}
        self._levels = Recent[int, _Linearised](KEPT_LEVELS)

    def effect_and_level(self, outcome: int) -> tuple[Figures, Figures]:
        if outcome not in self._figures:
            self._level(outcome)
        return self._figures[outcome]

    def ratio(self, success: int, trigger: int) -> Figures:
        """r = level(D) / level(T), with influence (f(D) - r f(T)) / level(T). NaN unless level(T) > 0."""
        below, above = self._level(trigger), self._level(success)
        rate = np.where(below.value > 0, below.value, np.nan)
        value = above.value / rate
        influence = above.influence - value[:, None] * below.influence
        return Figures(value, self._covariance(influence) / np.outer(rate, rate))

    def difference(self, whole: int, part: int) -> Figures:
        """Of two levels."""
        one, other = self._level(whole), self._level(part)
        return Figures(one.value - other.value, self._covariance(one.influence - other.influence))

    def _level(self, outcome: int) -> _Linearised:
        return self._levels.get(outcome, self._estimated)

    def _estimated(self, outcome: int) -> _Linearised:
        """The level. Its figures, and those of the effect, are noted on the way.

        The effect is t = L+ sum C(i) G(i), with influence f(i) = L+ C(i) (G(i) - t).
        The level is t + the mean of a(i), where a(i) is the mean of G(i) - t over i's eligible arms.
        """
        count, values = len(self._arms), self._fit.study.outcomes[:, outcome]
        if values[0] == values[-1] and values.min() == values.max():
            certain, level = np.zeros((count, count)), np.full(count, values[0])
            self._figures[outcome] = Figures(np.zeros(count), certain, centred=True), Figures(level, certain)
            return _Linearised(level, np.broadcast_to(0.0, (count, len(self._mass))))
        sums = np.ascontiguousarray((self._summing @ self._fit.sorted_scores(outcome, self._arms)).T)
        effect = self._inverse @ self._centred_total(sums)
        sums -= effect[:, None] * self._mass
        baseline = self._baseline(sums)
        sums -= baseline
        if self._user is not None:
            sums *= self._eligible
        influence = self._inverse @ sums
        gaps = Figures(effect, self._covariance(influence), centred=True)
        mean = baseline.sum() / self._total
        influence += (baseline - mean * self._mass) / self._total - self._mean_share @ influence
        self._figures[outcome] = gaps, Figures(effect + mean, self._covariance(influence))
        return _Linearised(effect + mean, influence)

    def _baseline(self, sums: Floats) -> Floats:
        """Each cell's mean over its eligible arms."""
        if self._user is None:
            return np.asarray(self._share[:, 0] @ sums)
        return np.asarray(np.einsum("kc,kc->c", self._share, sums))

    def _centred_total(self, sums: Floats) -> Floats:
        """The sum of C(i) G(i)."""
        if self._user is None:
            sums = sums.sum(axis=1, keepdims=True)
        return np.asarray((self._eligible * (sums - self._baseline(sums))).sum(axis=1))

    def _covariance(self, influence: Floats) -> Floats:
        """U / (U - 1) times the sum over the U users of the outer product of their summed influence."""
        if self._user is not None:
            influence = np.array([np.bincount(self._user, each) for each in influence])
        users = influence.shape[1]
        return np.asarray(influence @ influence.T * users / (users - 1))
