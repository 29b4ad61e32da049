"""Cross-fitted doubly robust (AIPW) scores: what each session says of each arm."""

from dataclasses import dataclass

import numpy as np

from netlift_estimator._stats.propensity import Propensities, propensities
from netlift_estimator._stats.refusals import Refusal, check_arm
from netlift_estimator._stats.study import FOLDS, Floats, Study, standardised

RIDGE_PENALTY = 50.0


@dataclass(frozen=True, slots=True)
class Fit:
    """Every arm is either in `refusals` or in `predictions`."""

    study: Study
    chances: Propensities
    refusals: dict[int, Refusal]
    predictions: dict[int, Floats]
    """By arm, (n, outcomes): the outcomes expected under that arm, from the other folds."""

    @property
    def weight(self) -> Floats:
        """(n,) what each session weighs among those of its own arm."""
        return self.chances.weight * self.study.importance

    def scores(self, arm: int, outcome: int) -> Floats:
        """G = m + [got the arm] (Y - m) / p. It has a meaning only where the arm is eligible."""
        predicted = self.predictions[arm][:, outcome]
        weight = np.where(self.study.arm == arm, self.chances.weight, 0.0)
        return predicted + weight * (self.study.outcomes[:, outcome] - predicted)


def cross_fit(study: Study) -> Fit:
    covariates = standardised(study.covariates, study.importance)
    chances = propensities(study, covariates)
    design = np.column_stack([np.ones(len(covariates)), covariates])
    refusals, predictions = {}, {}
    for arm in range(study.arm_count):
        if refusal := check_arm(study, covariates, chances, arm):
            refusals[arm] = refusal
        else:
            predictions[arm] = _ridge_predictions(study, design, arm)
    return Fit(study, chances, refusals, predictions)


def _ridge_predictions(study: Study, design: Floats, arm: int) -> Floats:
    """Solves (X'WX + penalty) b = X'WY once per fold for all outcomes, leaving the intercept free."""
    penalty = np.diag([0.0] + [RIDGE_PENALTY] * (design.shape[1] - 1))
    got = study.arm == arm
    predictions = np.zeros_like(study.outcomes)
    for fold in range(FOLDS):
        held_out = study.fold == fold
        training = got & ~held_out
        if training.any():
            known = design[training]
            weighted = known.T * study.importance[training]
            coefficients = np.linalg.solve(weighted @ known + penalty, weighted @ study.outcomes[training])
            predictions[held_out] = design[held_out] @ coefficients
    return predictions
