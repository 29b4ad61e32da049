"""Scores to effects, levels and ratios, for the arms that can be compared."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from netlift_estimator._stats.influence import Estimator, Figures
from netlift_estimator._stats.refusals import Refusal, Support
from netlift_estimator._stats.scores import Fit
from netlift_estimator._stats.study import Floats, Mask

MIN_SHARED_SESSIONS = 30
"""Of each arm, for two arms to be linked. A thinner link's variance cannot be estimated."""
CHAINED_BELOW = 0.9


class Comparison:
    """Linked arms that have enough sessions. Arrays follow the order of `arms`."""

    def __init__(self, fit: Fit, arms: list[int], estimator: Estimator, support: Sequence[Support]) -> None:
        self.fit, self.arms, self._estimator = fit, arms, estimator
        self.rows = estimator.rows
        """The sessions of the study for which one of the arms was eligible."""
        self.effective_sessions = np.array([each.sessions for each in support])
        self.effective_users = np.array([each.users for each in support])

    @property
    def chained(self) -> bool:
        """Whether the comparison leans on gaps between arms staying the same from period to period."""
        return bool(self._estimator.offered.min() < CHAINED_BELOW)

    def scores(self, outcome: int) -> Floats:
        """(rows, arms)."""
        return self.fit.design.unsorted(self.fit.sorted_scores(outcome, self.arms), self.rows)

    def effect(self, outcome: int) -> Figures:
        """The expected outcome under each arm, minus the average over the arms."""
        return self._estimator.effect_and_level(outcome)[0]

    def level(self, outcome: int) -> Figures:
        """The expected outcome under each arm."""
        return self._estimator.effect_and_level(outcome)[1]

    def ratio(self, success: int, trigger: int) -> Figures:
        return self._estimator.ratio(success, trigger)

    def difference(self, whole: int, part: int) -> Figures:
        return self._estimator.difference(whole, part)

    def standard_error(self, figures: Figures) -> Floats:
        return np.sqrt(np.diag(figures.covariance))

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


Compared = tuple[Comparison | None, dict[int, Refusal]]


class Comparisons:
    """Those of one fit. Each is made once, and those of the same arms share their figures."""

    def __init__(self, fit: Fit, among: Iterable[int] | None = None) -> None:
        self._fit, self._among = fit, list(range(fit.study.arm_count) if among is None else among)
        self._made: dict[int | None, Compared] = {}
        self._estimators: dict[tuple[int, ...], Estimator] = {}

    def given(self, trigger: int | None = None) -> Compared:
        """Compares the arms that pass every check, and gives the reason for each of the others.

        With `trigger`, an outcome column, an arm needs enough sessions in which that is not zero.
        """
        if trigger not in self._made:
            counts = None if trigger is None else self._fit.study.outcomes[:, trigger] > 0
            self._made[trigger] = (
                self.given() if counts is not None and counts.all() else self._compared(counts)
            )
        return self._made[trigger]

    def _compared(self, counts: Mask | None) -> Compared:
        fit, weight = self._fit, self._fit.weight
        if counts is not None:
            weight *= counts
        refusals, support = {}, {}
        for arm in self._among:
            if arm in fit.refusals:
                refusals[arm] = fit.refusals[arm]
                continue
            own = Support.of(fit.study.user[fit.members[arm]], weight[fit.members[arm]])
            if refusal := own.refusal:
                refusals[arm] = refusal
            else:
                support[arm] = own
        linked = _largest_linked_group(fit, list(support), weight)
        for arm in support:
            if arm not in linked:
                refusals[arm] = Refusal("no_shared_period", limit=MIN_SHARED_SESSIONS)
        if not linked:
            return None, refusals
        if (key := tuple(linked)) not in self._estimators:
            self._estimators[key] = Estimator(fit, linked)
        return Comparison(fit, linked, self._estimators[key], [support[arm] for arm in linked]), refusals


def compare(fit: Fit, among: Iterable[int] | None = None, trigger: int | None = None) -> Compared:
    return Comparisons(fit, among).given(trigger)


def _largest_linked_group(fit: Fit, arms: list[int], weight: Floats) -> list[int]:
    eligible = fit.chances.eligible.T[arms]
    if len(arms) < 2 or eligible.all():
        return arms
    counted = (rows[weight[rows] > 0] for rows in (fit.members[arm] for arm in arms))
    shared = np.array([np.count_nonzero(eligible.take(rows, axis=1), axis=1) for rows in counted])
    _, group = connected_components(np.minimum(shared, shared.T) >= MIN_SHARED_SESSIONS, directed=False)
    sessions = np.where(np.bincount(group) > 1, np.bincount(group, np.diag(shared)), 0)
    # When no two arms ever met, none has a better claim than the others to be estimated.
    return [
        arm for arm, each in zip(arms, group, strict=True) if sessions.any() and each == sessions.argmax()
    ]
