"""The chance that each session had of each arm."""

import warnings
from dataclasses import dataclass

import numpy as np

from netlift_estimator._stats.periods import live_arms
from netlift_estimator._stats.study import FOLDS, Floats, Ints, Mask, Study

INVERSE_PENALTY = 0.1
FEWEST_FOR_REGRESSION = 30
ELIGIBLE_FROM = 0.01


@dataclass(frozen=True, slots=True)
class Propensities:
    probability: Floats
    """(n, K), logged where known and cross-fitted elsewhere."""
    offered: Mask
    eligible: Mask
    weight: Floats
    """(n,) one over the probability of the arm that the session got; 0 if that arm was not eligible."""


def propensities(study: Study, covariates: Floats) -> Propensities:
    """Logged probabilities, or one multinomial logistic regression per period with the same live arms.

    Some logs hold only the probability of the arm that the session got. That is all that the weight
    needs, but eligibility must not depend on which arm came up, so there the regression decides it.
    """
    unknown = np.isnan(study.logged)
    probability = np.where(unknown, 0.0, study.logged)
    offered = probability > 0
    randomised = study.randomised
    for rows in (np.flatnonzero(~randomised), np.flatnonzero(randomised & unknown.any(axis=1))):
        offered[rows] = live_arms(study.arm[rows], study.time[rows], study.arm_count)
        for period in periods_of(rows, offered):
            probability[period] = _cross_fitted(study, period, covariates[period], offered[period[0]])
    eligible = probability >= ELIGIBLE_FROM
    probability = np.where(unknown, probability, study.logged)
    own = (np.arange(len(study.arm)), study.arm)
    weight = np.divide(1.0, probability[own], out=np.zeros(len(study.arm)), where=eligible[own])
    return Propensities(probability, offered, eligible, weight)


def periods_of(rows: Ints, offered: Mask) -> list[Ints]:
    """`rows`, grouped by the arms that they were `offered`."""
    if not len(rows):
        return []
    packed = np.packbits(offered[rows], axis=1)
    _, period = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    return [rows[period == each] for each in range(period.max() + 1)]


def _cross_fitted(study: Study, rows: Ints, covariates: Floats, live: Mask) -> Floats:
    arm, fold, importance = study.arm[rows], study.fold[rows], study.importance[rows]
    probability = np.zeros((len(arm), len(live)))
    if live.sum() == 1:
        probability[:, live] = 1.0
        return probability
    covariates = covariates[:, np.ptp(covariates, axis=0) > 0]
    for held_out in (fold == each for each in range(FOLDS)):
        training = ~held_out
        if not held_out.any() or not training.any():
            continue
        seen, place = np.unique(arm[training], return_inverse=True)
        counts = np.bincount(place, importance[training])
        if len(seen) == 1 or len(place) < FEWEST_FOR_REGRESSION or not covariates.shape[1]:
            predicted = counts / counts.sum()
        else:
            predicted = _regression(
                covariates[training], arm[training], importance[training], covariates[held_out]
            )
        probability[np.ix_(held_out, seen)] = predicted
    return probability


def _regression(covariates: Floats, arm: Ints, importance: Floats, unseen: Floats) -> Floats:
    # Importing scikit-learn takes about a second, which randomised and small studies need not pay.
    from sklearn.linear_model import LogisticRegression

    # scikit-learn 1.10 replaces C with its inverse.
    newer = "alpha" in LogisticRegression().get_params()
    penalty = {"alpha": 1 / INVERSE_PENALTY} if newer else {"C": INVERSE_PENALTY}
    with warnings.catch_warnings():
        # A fit that has not converged shows in the balance check, in words that a user can act on.
        warnings.simplefilter("ignore", UserWarning)
        model = LogisticRegression(**penalty, max_iter=200).fit(covariates, arm, sample_weight=importance)
    return np.asarray(model.predict_proba(unseen), dtype=np.float64)
