"""The chance that each session had of each arm."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from netlift_estimator._stats.columns import Standardised, chunks
from netlift_estimator._stats.groups import members, patterns, renumbered
from netlift_estimator._stats.multinomial import Multinomial
from netlift_estimator._stats.periods import live_arms
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Mask, Study
from netlift_estimator._stats.subsample import subsample
from netlift_estimator._stats.trees import Trees, grow

INVERSE_PENALTY = 0.1
FEWEST_FOR_REGRESSION = 30
ELIGIBLE_FROM = 0.01
MOST_SEARCHED = 20
MOST_PER_ARM = 30_000
"""Sessions that a regression learns from."""
PREDICTED_AT_ONCE = 20_000


@dataclass(frozen=True, slots=True)
class Propensities:
    probability: Floats
    """(n, K), logged where known and cross-fitted elsewhere."""
    offered: Mask
    eligible: Mask
    weight: Floats
    """(n,) one over the probability of the arm that the session got; 0 if that arm was not eligible."""
    trees: Trees | None = None
    """Grown if the linear regressions seemed to miss something."""
    flexible: bool = False
    """Whether the probabilities use them."""


def propensities(study: Study, covariates: Standardised, flexible: Ints) -> Propensities:
    """Logged probabilities, or one multinomial logistic regression per period with the same live arms.

    The regressions also get the leaves of trees on the `flexible` covariates, if they then fit better.

    Some logs hold only the probability of the arm that the session got. That is all that the weight
    needs, but eligibility must not depend on which arm came up, so there the regression decides it.
    """
    # Column by column in memory, as reductions along a short row are slow.
    unknown, offered = np.isnan(study.logged, order="F"), np.greater(study.logged, 0, order="F")
    if not unknown.any():
        eligible = np.greater_equal(study.logged, ELIGIBLE_FROM, order="F")
        return Propensities(study.logged, offered, eligible, _weight(study, study.logged, eligible))
    randomised = study.randomised
    periods = []
    for rows in (np.flatnonzero(~randomised), np.flatnonzero(randomised & unknown.any(axis=1))):
        offered[rows] = live_arms(study.arm[rows], study.time[rows], study.user[rows], study.arm_count)
        periods += periods_of(rows, offered)
    estimated = _cross_fitted(study, periods, offered, covariates)

    rows = np.flatnonzero(unknown.any(axis=1) & (offered.sum(axis=1) > 1))
    arms = _searched(np.bincount(study.arm[rows], minlength=study.arm_count))
    fitted = estimated.T[arms].T
    trees = grow(study, covariates, flexible, rows, fitted, (study.arm[rows, None] == arms) - fitted[rows])
    improved = False
    if trees:
        refitted = _cross_fitted(study, periods, offered, covariates, trees)
        if improved := _log_loss(study, rows, refitted) < _log_loss(study, rows, estimated):
            estimated = refitted

    eligible = np.greater_equal(study.logged, ELIGIBLE_FROM, order="F")
    np.copyto(eligible, estimated >= ELIGIBLE_FROM, where=unknown.any(axis=1, keepdims=True))
    np.copyto(estimated, study.logged, where=~unknown)
    return Propensities(estimated, offered, eligible, _weight(study, estimated, eligible), trees, improved)


def periods_of(rows: Ints, offered: Mask) -> list[Ints]:
    """`rows`, grouped by the arms that they were `offered`."""
    period = patterns(offered.T.take(rows, axis=1).T)
    return [rows[each] for each in members(period, int(period.max(initial=-1)) + 1)]


def _weight(study: Study, probability: Floats, eligible: Mask) -> Floats:
    own = (np.arange(len(study.arm)), study.arm)
    return np.divide(1.0, probability[own], out=np.zeros(len(study.arm)), where=eligible[own])


def _searched(sessions: Ints) -> Ints:
    """The busiest arms. Of only two, one's residuals are the other's negated."""
    busiest = np.argsort(-sessions, kind="stable")[: 1 if np.count_nonzero(sessions) == 2 else MOST_SEARCHED]
    return busiest[sessions[busiest] >= FEWEST_FOR_REGRESSION]


def _log_loss(study: Study, rows: Ints, probability: Floats) -> float:
    """Far below eligibility all probabilities count alike, so that a few surprises do not decide."""
    own = np.maximum(probability[rows, study.arm[rows]], ELIGIBLE_FROM / 10)
    return float(-study.importance[rows] @ np.log(own))


def _cross_fitted(
    study: Study, periods: list[Ints], offered: Mask, covariates: Standardised, trees: Trees | None = None
) -> Floats:
    """(n, K), and 0 outside the `periods`."""

    def design(fold: int, rows: Ints) -> Floats:
        columns = np.empty((len(rows), covariates.width + (trees.width(fold) if trees else 0)), order="F")
        covariates.at(rows, out=columns)
        if trees:
            trees.fill(columns[:, covariates.width :], fold, rows)
        return columns

    probability = np.zeros(offered.shape, order="F")
    for rows in periods:
        if offered[rows[0]].sum() == 1:
            probability[rows] = offered[rows[0]]
            continue
        folds = study.fold[rows]
        for fold in range(FOLDS):
            held_out, training = rows[folds == fold], rows[folds != fold]
            if len(held_out) and len(training):
                seen = np.flatnonzero(np.bincount(study.arm[training]))
                probability[np.ix_(held_out, seen)] = _predicted(
                    study, partial(design, fold), training, held_out
                )
    return probability


def _predicted(study: Study, design: Callable[[Ints], Floats], training: Ints, held_out: Ints) -> Floats:
    """The probabilities of the arms that the `training` sessions got."""
    training, importance = _bounded(study, training)
    place, known = renumbered(study.arm[training]), design(training)
    varies = np.ptp(known, axis=0) > 0
    if not place.any() or len(place) < FEWEST_FOR_REGRESSION or not varies.any():
        return np.asarray(np.bincount(place, importance) / importance.sum())
    known[:, ~varies] = 0
    model = Multinomial.fitted(known, place, importance, 1 / INVERSE_PENALTY)
    del known
    parts = chunks(len(held_out), PREDICTED_AT_ONCE)
    return np.vstack([model.probabilities(design(held_out[part])) for part in parts])


def _bounded(study: Study, rows: Ints) -> tuple[Ints, Floats]:
    """A sample of each arm's `rows`, and weights with which it stands for all of them."""
    if len(rows) <= MOST_PER_ARM:
        return rows, study.importance[rows]
    weight = np.zeros(len(study.arm))
    for own in (rows[each] for each in members(study.arm[rows], study.arm_count) if len(each)):
        drawn = subsample(own, study.time, MOST_PER_ARM)
        importance = study.importance[drawn]
        weight[drawn] = importance * (study.importance[own].sum() / importance.sum())
    kept = np.flatnonzero(weight)
    return kept, weight[kept]
