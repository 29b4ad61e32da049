"""Whether the sessions can carry an estimate for an arm, and if not, why."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from netlift_estimator._stats.balance import balance
from netlift_estimator._stats.columns import Standardised
from netlift_estimator._stats.groups import members
from netlift_estimator._stats.propensity import Propensities
from netlift_estimator._stats.study import (
    Floats,
    Ints,
    Mask,
    Study,
    effective_size,
    effective_users,
)
from netlift_estimator._stats.trees import Trees

MIN_SESSIONS = 100
MIN_USERS = 30
MIN_ELIGIBLE_SHARE = 0.9
MISMATCH_Z = 4

Code = Literal[
    "few_sessions",
    "few_users",
    "no_overlap",
    "imbalance",
    "probability_mismatch",
    "switched",
    "no_shared_period",
    "nothing_to_compare",
    "no_variation",
    "no_data",
    "too_young",
]


@dataclass(frozen=True, slots=True)
class Refusal:
    code: Code
    found: float = 0.0
    limit: float = 0.0
    covariate: int | None = None
    """The column most to blame, if any."""


class Support(NamedTuple):
    """The effective number of one arm's sessions, and that of their users."""

    sessions: float
    users: float

    @staticmethod
    def of(user: Ints, weight: Floats) -> "Support":
        return Support(effective_size(weight), effective_users(user, weight))

    @property
    def refusal(self) -> Refusal | None:
        # Rounded, since a hundred equal weights may come to 99.99999999999999.
        if (sessions := round(self.sessions, 6)) < MIN_SESSIONS:
            return Refusal("few_sessions", sessions, MIN_SESSIONS)
        return _too_few_users(self.users)


def check_arms(study: Study, covariates: Standardised, chances: Propensities) -> dict[int, Refusal]:
    """The most basic fault comes first, so that nobody is told to wait for sessions that cannot help."""
    checked = _Checked(study, covariates, chances.trees)
    lone = np.flatnonzero(study.randomised & np.isnan(study.logged, order="F").any(axis=1))
    refusals, sessions = {}, {}
    for arm, got in enumerate(members(study.arm, study.arm_count)):
        user, importance = study.user[got], study.importance[got]
        support = Support.of(user, chances.weight[got] * importance)
        if not len(got):
            refusals[arm] = Refusal("few_sessions", 0, MIN_SESSIONS)
        elif refusal := (
            _too_few_users(effective_users(user, importance))
            or _mismatch(study, chances, arm, lone)
            or _no_overlap(checked, study.importance, chances, arm)
            or support.refusal
        ):
            refusals[arm] = refusal
        else:
            sessions[arm] = support.sessions
    if sessions and checked.sources:
        for arm, gaps, noise in zip(
            sessions, *balance(study, checked.at, chances, list(sessions)), strict=True
        ):
            if refusal := _imbalance(np.abs(gaps), noise, sessions[arm], checked.sources):
                refusals[arm] = refusal
    return dict(sorted(refusals.items()))


class _Checked:
    """The covariates, and what the routing's trees predict."""

    def __init__(self, study: Study, covariates: Standardised, trees: Trees | None) -> None:
        self._parts = [covariates]
        self.sources = list(range(covariates.width))
        """For each column, the covariate to blame."""
        if trees:
            self._parts.append(Standardised(trees.found, study.importance))
            self.sources += [trees.covariate] * trees.found.shape[1]

    def at(self, rows: Ints) -> Floats:
        parts = [part.at(rows) for part in self._parts]
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def mean(self, among: Mask) -> Floats:
        rows = np.flatnonzero(among)
        return np.array([part.column(at, rows).mean() for part in self._parts for at in range(part.width)])


def _too_few_users(effective: float) -> Refusal | None:
    users = round(effective, 6)
    return Refusal("few_users", users, MIN_USERS) if users < MIN_USERS else None


def _mismatch(study: Study, chances: Propensities, arm: int, lone: Ints) -> Refusal | None:
    """True probabilities make [got the arm] / p average 1. If it does not, they cannot serve as weights.

    This is for the `lone` rows, which log their own arm's probability alone. The `mismatch` module judges
    the others.
    """
    rows = lone[chances.eligible[lone, arm]]
    importance = study.importance[rows]
    excess = importance * (np.where(study.arm[rows] == arm, chances.weight[rows], 0.0) - 1)
    by_user = np.bincount(study.user[rows], excess)
    if excess.sum() ** 2 > MISMATCH_Z**2 * max(excess @ excess, by_user @ by_user):
        return Refusal("probability_mismatch", float(excess.sum() / importance.sum()) + 1, 1.0)
    return None


def _no_overlap(checked: _Checked, importance: Floats, chances: Propensities, arm: int) -> Refusal | None:
    offered, eligible = chances.offered[:, arm], chances.eligible[:, arm]
    if not (shut_out := offered & ~eligible).any():
        return None
    share = float(np.average(eligible[offered], weights=importance[offered]))
    if share >= MIN_ELIGIBLE_SHARE:
        return None
    culprit = None
    if share > 0 and checked.sources:
        gaps = np.abs(checked.mean(eligible) - checked.mean(shut_out))
        culprit = checked.sources[gaps.argmax()] if gaps.max() > 0.5 else None
    return Refusal("no_overlap", share, MIN_ELIGIBLE_SHARE, culprit)


def _imbalance(gaps: Floats, noise: Floats, sessions: float, sources: list[int]) -> Refusal | None:
    """Weighted, an arm's own sessions must resemble all those that could have got it.

    The limit is 0.1 standard deviations, or four standard errors if that is more. 1 / sqrt(ESS) is
    the standard error only while weights are unrelated to the covariate: a rare category that holds
    the heaviest weights is noisier, so each covariate's own standard error counts as well.
    """
    limits = np.maximum(0.1, 4 * np.maximum(noise, sessions**-0.5))
    worst = int((gaps / limits).argmax())
    if gaps[worst] > limits[worst]:
        return Refusal("imbalance", float(gaps[worst]), float(limits[worst]), sources[worst])
    return None
