"""Cross-fitted doubly robust (AIPW) scores: what each session says of each arm."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from netlift_estimator._stats.columns import Standardised
from netlift_estimator._stats.groups import members
from netlift_estimator._stats.propensity import Propensities, propensities
from netlift_estimator._stats.refusals import Refusal, check_arms
from netlift_estimator._stats.ridge import Design, Ridge
from netlift_estimator._stats.study import Floats, Ints, Study
from netlift_estimator._stats.trees import Trees, grow

WORTHWHILE_SHARE = 0.02
"""Of an outcome's variance. In a randomised study trees remove no bias, so they must buy precision."""
ROUNDING = 1e-9


@dataclass(frozen=True)
class Fit:
    """An outcome is regressed when it is asked for, under arms that are not among the `refusals`."""

    study: Study
    chances: Propensities
    refusals: dict[int, Refusal]
    regressions: Mapping[int, Ridge] = field(default_factory=dict)
    """By outcome. Empty if every arm is refused."""
    flexible: tuple[int, ...] = ()
    """The outcomes whose predictions use trees."""

    @property
    def weight(self) -> Floats:
        """(n,) what each session weighs among those of its own arm."""
        return self.chances.weight * self.study.importance

    @property
    def design(self) -> Design:
        return self.regressions[0].design

    @cached_property
    def members(self) -> list[Ints]:
        """The sessions of each arm."""
        return members(self.study.arm, self.study.arm_count)

    @cached_property
    def _sorted_weight(self) -> Floats:
        return self.chances.weight[self.design.order]

    def refusing(self, refusals: dict[int, Refusal]) -> "Fit":
        """With these in place of the arms' own, unless the log is at fault, which bears on every arm."""
        wrong_log = {arm: each for arm, each in self.refusals.items() if each.code == "probability_mismatch"}
        return replace(self, refusals=self.refusals | refusals | wrong_log)

    def predictions(self, outcome: int, arms: Sequence[int]) -> Floats:
        """(n, `arms`): the outcome expected under each, from the other folds."""
        values = self.study.outcomes[self.design.order, outcome]
        return self.design.unsorted(self.regressions[outcome].predictions(values, arms))

    def sorted_scores(self, outcome: int, arms: Sequence[int]) -> Floats:
        """(n, `arms`) in the design's order: G = m + [got the arm] (Y - m) / p, where the arm is eligible."""
        values = self.study.outcomes[:, outcome].take(self.design.order)
        scores = self.regressions[outcome].predictions(values, arms)
        for blocks in self.design.blocks:
            for at, arm in enumerate(arms):
                rows = blocks[arm]
                own = scores[rows, at]
                own += self._sorted_weight[rows] * (values[rows] - own)
        return scores


def cross_fit(study: Study, leading: Sequence[int] = (0,), linear: Collection[int] = ()) -> Fit:
    """Each `leading` outcome may get trees of its own, and the others share those of the first.

    No tree splits on the `linear` covariates.
    """
    covariates = Standardised(study.covariates, study.importance)
    flexible = np.array([at for at in np.flatnonzero(covariates.varies) if at not in linear], dtype=np.intp)
    chances = propensities(study, covariates, flexible)
    refusals = check_arms(study, covariates, chances)
    if not (arms := [arm for arm in range(study.arm_count) if arm not in refusals]):
        return Fit(study, chances, refusals)
    straight = Ridge(Design(study, covariates), arms)
    routing = [chances.trees] if chances.trees and chances.flexible else []
    outcomes = range(study.outcomes.shape[1])
    improved: dict[int, Ridge] = {}
    for outcome in leading:
        if better := _with_trees(study, covariates, flexible, routing, straight, outcome):
            others = [each for each in outcomes if each not in leading and outcome == leading[0]]
            improved |= dict.fromkeys([outcome, *others], better)
    return Fit(
        study, chances, refusals, dict.fromkeys(outcomes, straight) | improved, tuple(sorted(improved))
    )


def _with_trees(
    study: Study,
    covariates: Standardised,
    flexible: Ints,
    routing: list[Trees],
    straight: Ridge,
    outcome: int,
) -> Ridge | None:
    """A regression with trees, if it predicts the `outcome` better out of fold than the `straight` one."""
    design, arms = straight.design, straight.arms
    rows = np.flatnonzero(np.isin(np.arange(study.arm_count), arms)[study.arm])
    values = study.outcomes[design.order, outcome]
    fitted, errors = _fitted_and_errors(straight, values)
    errors = errors[rows]
    if np.abs(errors).max() <= ROUNDING * np.abs(values).max():
        return None
    least_share = WORTHWHILE_SHARE if study.randomised.all() else 0.0
    own = grow(study, covariates, flexible, rows, fitted[:, None], errors[:, None], least_share)
    if not (trees := routing + ([own] if own else [])):
        return None
    refitted, importance = Ridge(design, arms, trees), study.importance[rows]
    left = _fitted_and_errors(refitted, values)[1][rows]
    return refitted if importance @ left**2 < importance @ errors**2 else None


def _fitted_and_errors(ridge: Ridge, values: Floats) -> tuple[Floats, Floats]:
    """In the study's order: the mean of m over the arms, and Y - m under each session's own."""
    predicted, errors = ridge.predictions(values, ridge.arms), values.copy()
    for blocks in ridge.design.blocks:
        for at, arm in enumerate(ridge.arms):
            errors[blocks[arm]] -= predicted[blocks[arm], at]
    mean = predicted @ np.full(len(ridge.arms), 1 / len(ridge.arms))
    return ridge.design.unsorted(mean), ridge.design.unsorted(errors)
