"""Scores to effects, levels and ratios, for the arms that can be compared."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from netlift_estimator._stats.refusals import Refusal, too_thin
from netlift_estimator._stats.scores import Fit
from netlift_estimator._stats.study import Floats, effective_size, effective_users

MIN_SHARED_SESSIONS = 30
"""Of each arm, for two arms to be linked. A thinner link's variance cannot be estimated."""
CHAINED_BELOW = 0.9


@dataclass(frozen=True, slots=True)
class Figures:
    """One value per compared arm. To first order, its error is the sum of its column of `influence`."""

    value: Floats
    influence: Floats
    centred: bool = False
    """Whether the values are gaps from the arms' average."""


class Comparison:
    """Linked arms, compared within each session among those that it could have got.

    C(i) subtracts from a vector its mean over the arms eligible for session i and zeroes the rest.
    L+ is the pseudo-inverse of the sum of all C(i). Every sum and mean over sessions is weighted by
    their importance. Arrays follow the order of `arms`.
    """

    def __init__(self, fit: Fit, arms: list[int], weight: Floats) -> None:
        self.fit = fit
        self.arms = arms
        eligible = fit.chances.eligible[:, arms]
        self.rows = np.flatnonzero(eligible.any(axis=1))
        """The sessions of the study that the rows of every influence stand for."""
        self._eligible = eligible[self.rows].astype(np.float64)
        self._share = self._eligible / self._eligible.sum(axis=1, keepdims=True)
        importance = fit.study.importance[self.rows]
        self._portion = importance / importance.sum()
        self._counted = self._eligible * importance[:, None]
        laplacian = np.diag(self._counted.sum(axis=0)) - self._share.T @ self._counted
        # Linked arms leave only the constant vector in L's null space, so no cut-off need be guessed.
        mean = np.full(laplacian.shape, 1 / len(arms))
        self._inverse = np.linalg.inv(laplacian + len(self.rows) * mean) - mean / len(self.rows)
        self._user = np.unique(fit.study.user[self.rows], return_inverse=True)[1]
        own = [fit.study.arm == arm for arm in arms]
        self.effective_sessions = np.array([effective_size(weight[got]) for got in own])
        self.effective_users = np.array([effective_users(fit.study.user[got], weight[got]) for got in own])

    @property
    def chained(self) -> bool:
        """Whether the comparison leans on gaps between arms staying the same from period to period."""
        return bool((self._portion @ self._eligible).min() < CHAINED_BELOW)

    def scores(self, outcome: int) -> Floats:
        return np.column_stack([self.fit.scores(arm, outcome)[self.rows] for arm in self.arms])

    def effect(self, outcome: int) -> Figures:
        """t = L+ sum C(i) G(i), with influence f(i) = L+ C(i) (G(i) - t)."""
        return self._effect(self.scores(outcome))

    def level(self, outcome: int) -> Figures:
        """t + the mean of a(i), where a(i) is the mean of G(i) - t over i's eligible arms."""
        scores = self.scores(outcome)
        effect = self._effect(scores)
        baseline = (self._share * (scores - effect.value)).sum(axis=1)
        mean = np.average(baseline, weights=self.fit.study.importance[self.rows])
        common = self._portion * (baseline - mean) - effect.influence @ (self._portion @ self._share)
        return Figures(effect.value + mean, effect.influence + common[:, None])

    def ratio(self, success: int, trigger: int) -> Figures:
        """r = level(D) / level(T), with influence (f(D) - r f(T)) / level(T). NaN unless level(T) > 0."""
        above, below = self.level(success), self.level(trigger)
        rate = np.where(below.value > 0, below.value, np.nan)
        value = above.value / rate
        return Figures(value, (above.influence - value * below.influence) / rate)

    def covariance(self, figures: Figures) -> Floats:
        """U / (U - 1) times the sum over the U users of the outer product of their summed influence."""
        by_user = np.column_stack([np.bincount(self._user, column) for column in figures.influence.T])
        return np.asarray(by_user.T @ by_user * len(by_user) / (len(by_user) - 1))

    def standard_error(self, figures: Figures) -> Floats:
        return np.sqrt(np.diag(self.covariance(figures)))

    def margin(self, figures: Figures, span: float) -> Floats:
        """Half the 95% interval, for an outcome whose extremes lie `span` apart.

        A sample with hardly any failures has hardly any variance, yet proves no more than Wilson's
        bound for zero events, about span q^2 / ESS. The margin never falls below that. A gap from
        the average of K arms moves by (K - 1) / K of its own bound one way, and by 1 / K of each other
        arm's the other way. Those add in squares, as in Newcombe's interval for a difference.
        """
        quantile = stdtrit(self.effective_users - 1, 0.975)
        floor = span * quantile**2 / self.effective_sessions
        if figures.centred:
            others = np.sqrt(np.maximum(floor @ floor - floor**2, 0))
            floor = np.maximum((len(floor) - 1) * floor, others) / len(floor)
        return np.asarray(np.maximum(quantile * self.standard_error(figures), floor))

    def _effect(self, scores: Floats) -> Figures:
        value = self._inverse @ self._centred(scores).sum(axis=0)
        return Figures(value, self._centred(scores - value) @ self._inverse, centred=True)

    def _centred(self, values: Floats) -> Floats:
        return np.asarray(self._counted * (values - (self._share * values).sum(axis=1, keepdims=True)))


def compare(
    fit: Fit, among: Iterable[int] | None = None, trigger: int | None = None
) -> tuple[Comparison | None, dict[int, Refusal]]:
    """Compares the arms that pass every check, and gives the reason for each of the others.

    With `trigger`, an outcome column, an arm needs enough sessions in which that is not zero.
    """
    study, weight = fit.study, fit.weight
    if trigger is not None:
        weight = np.where(study.outcomes[:, trigger] > 0, weight, 0.0)
    refusals, passing = {}, []
    for arm in range(study.arm_count) if among is None else among:
        got = study.arm == arm
        if refusal := fit.refusals.get(arm) or too_thin(study.user[got], weight[got]):
            refusals[arm] = refusal
        else:
            passing.append(arm)
    linked = _largest_linked_group(fit, passing, weight)
    for arm in passing:
        if arm not in linked:
            refusals[arm] = Refusal("no_shared_period", limit=MIN_SHARED_SESSIONS)
    return Comparison(fit, linked, weight) if linked else None, refusals


def _largest_linked_group(fit: Fit, arms: list[int], weight: Floats) -> list[int]:
    if len(arms) < 2:
        return arms
    eligible = fit.chances.eligible[:, arms]
    shared = np.array([eligible[(fit.study.arm == arm) & (weight > 0)].sum(axis=0) for arm in arms])
    _, group = connected_components(np.minimum(shared, shared.T) >= MIN_SHARED_SESSIONS, directed=False)
    sessions = np.where(np.bincount(group) > 1, np.bincount(group, np.diag(shared)), 0)
    # When no two arms ever met, none has a better claim than the others to be estimated.
    return [
        arm for arm, each in zip(arms, group, strict=True) if sessions.any() and each == sessions.argmax()
    ]
