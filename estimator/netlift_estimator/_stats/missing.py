"""Bounds that hold whatever the missing sessions were, after Horowitz and Manski."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from netlift_estimator._stats.propensity import periods_of
from netlift_estimator._stats.study import Floats, Ints, Mask, effective_users


class _Bound(NamedTuple):
    value: float
    influence: Floats


class Missing:
    """Randomised sessions, of which some arms have lost more than others.

    Weighted by 1 / p, an arm's sessions sum to the number drawn, less those that it lost. Among sessions
    with the same eligible arms, the largest such sum N stands for the number drawn. An arm with the sum W
    then misses N - W sessions, and its figure lies between those with all of them at either end of `scale`.
    A figure is sum(`amount`) / sum(`per`).
    """

    def __init__(
        self,
        arm: Ints,
        weight: Floats,
        eligible: Mask,
        user: Ints,
        *,
        amount: Floats,
        per: Floats,
        scale: tuple[float, float],
    ) -> None:
        self._arm, self._weight, self._eligible, self._user = arm, weight, eligible, user
        self._amount, self._per, self._scale = amount, per, scale
        self._drawn = np.zeros(len(arm))
        for rows in periods_of(np.arange(len(arm)), eligible):
            fullest = np.bincount(arm[rows], weight[rows]).argmax()
            self._drawn[rows] = weight[rows] * (arm[rows] == fullest)

    def limits(self, arm: int, tail: float) -> tuple[float, float]:
        """The arm's figure lies beyond each with probability at most `tail`."""
        rows = self._eligible[:, arm]
        low, high = (self._bound(arm, rows, end) for end in self._scale)
        quantile = self._quantile([arm], rows, tail)
        if low is None or high is None or quantile is None:
            return self._scale
        return (
            max(self._scale[0], low.value - quantile * self._error(low.influence)),
            min(self._scale[1], high.value + quantile * self._error(high.influence)),
        )

    def lowest_gap(self, first: int, second: int, tail: float) -> float:
        """Where both were eligible, the first's figure minus the second's is lower with at most `tail`."""
        rows = self._eligible[:, first] & self._eligible[:, second]
        worst, best = self._scale
        low, high = self._bound(first, rows, worst), self._bound(second, rows, best)
        quantile = self._quantile([first, second], rows, tail)
        if low is None or high is None or quantile is None:
            return worst - best
        margin = quantile * self._error(low.influence - high.influence)
        return max(worst - best, low.value - high.value - margin)

    def _bound(self, arm: int, rows: Mask, end: float) -> _Bound | None:
        """The figure if every missing session had the largest `per`, and the rate `end`."""
        own = self._weight * (rows & (self._arm == arm))
        if not own @ self._per:
            return None
        base = own * self._per + self._per.max() * (self._drawn * rows - own)
        beyond = own * (self._amount - end * self._per)
        shift = float(beyond.sum() / base.sum())
        return _Bound(end + shift, (beyond - shift * base) / base.sum())

    def _quantile(self, arms: list[int], rows: Mask, tail: float) -> float | None:
        weight = self._weight * self._per * rows
        users = min(effective_users(self._user, weight * (self._arm == arm)) for arm in arms)
        return float(stdtrit(users - 1, 1 - tail)) if users >= 2 else None

    def _error(self, influence: Floats) -> float:
        return float(np.linalg.norm(np.bincount(self._user, influence)))
