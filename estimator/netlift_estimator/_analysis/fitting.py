"""Chooses what the estimator sees of some sessions: their weights, user-sticky arms and small teams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from netlift_estimator._analysis.cohort import KEPT_COLUMNS
from netlift_estimator._analysis.covariates import EARLIER_SCORES, EARLIER_SESSIONS, TIME, Covariates
from netlift_estimator._analysis.mixed_sessions import switching_refusals
from netlift_estimator._analysis.selection import Selection
from netlift_estimator._model.column import ranked
from netlift_estimator._outcomes.team import COLUMN
from netlift_estimator._stats.columns import Columns
from netlift_estimator._stats.comparison import Comparison, Comparisons
from netlift_estimator._stats.importance import SESSIONS_PER_USER, importance_of, small_team_cap
from netlift_estimator._stats.recent import Recent
from netlift_estimator._stats.refusals import MIN_SESSIONS, MIN_USERS, Refusal
from netlift_estimator._stats.scores import Fit, cross_fit
from netlift_estimator._stats.study import Floats, Ints, Study, effective_size, effective_users


@dataclass(frozen=True, slots=True)
class FittedCohort:
    """A fit, with what it takes to read it in the cohort's terms."""

    sessions: Selection
    """Those of the cohort that count."""
    arms: list[int]
    """The cohort's index of each fitted arm. The fit has one more, which pools those too rare to pass."""
    outcomes: Sequence[str]
    covariates: Sequence[str] = ()
    fit: Fit | None = None
    comparisons: Comparisons | None = None
    these_users_only: bool = False
    unknown: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """The sessions that would count if their outcomes were known."""
    mismatched: "FittedCohort | None" = None
    """After a sample-ratio mismatch, the randomised sessions under their logged probabilities."""

    @property
    def rows(self) -> Ints:
        return self.sessions.rows

    def compare(self, trigger: str | None = None) -> tuple[Comparison | None, dict[int, Refusal]]:
        """Refusals go by the cohort's index, and leave out the arms that were too rare to fit."""
        if self.comparisons is None:
            return None, {}
        column = None if trigger is None else self.outcomes.index(trigger)
        comparison, refusals = self.comparisons.given(column)
        return comparison, {self.arms[at]: refusal for at, refusal in refusals.items()}

    def effective_sessions(self, arm: int) -> float | None:
        if self.fit is None or arm not in self.arms:
            return None
        own = self.fit.members[self.arms.index(arm)]
        weight = self.fit.chances.weight[own] * self.fit.study.importance[own]
        return round(effective_size(weight), 1) if weight.any() else None

    def forget(self) -> None:
        """Frees the largest of what can be worked out again."""
        self.sessions.forget()
        if self.fit and self.fit.regressions:
            self.fit.design.forget()

    def refused_for(self, code: str) -> list[int]:
        refusals = self.fit.refusals if self.fit else {}
        return [arm for at, arm in enumerate(self.arms) if at in refusals and refusals[at].code == code]


def run_trial(sessions: Selection, outcomes: Sequence[str], *, trust_log: bool = True) -> FittedCohort:
    """Without `trust_log`, logged probabilities are ignored and estimated like any others."""
    arms = [arm for arm, count in enumerate(sessions.sessions) if count >= MIN_SESSIONS]
    if not arms:
        return FittedCohort(sessions, arms, outcomes)
    user = sessions.of(sessions.cohort.user)
    if round(effective_users(user, importance_of(user)), 6) < MIN_USERS and _varies_within_users(sessions):
        return _fitted(sessions, arms, outcomes, trust_log, small_team=True)
    trial = _fitted(sessions, arms, outcomes, trust_log, small_team=False)
    # A team just above the limit can still fall below it arm by arm, and would fare worse than a smaller one.
    short = len(trial.refused_for("few_users"))
    if short and len(arms) - short < 2 and _varies_within_users(sessions):
        return _fitted(sessions, arms, outcomes, trust_log, small_team=True)
    return trial


def _varies_within_users(sessions: Selection) -> bool:
    """Whether most sessions come from users who met more than one arm."""
    cohort = sessions.cohort
    user = sessions.of(cohort.user)
    pairs = np.unique(user * len(cohort.arms) + cohort.arm[sessions.of(cohort.draw)])
    return bool((np.bincount(pairs // len(cohort.arms))[user] > 1).mean() > 0.5)


def _fitted(
    sessions: Selection, arms: list[int], outcomes: Sequence[str], trust_log: bool, *, small_team: bool
) -> FittedCohort:
    cohort = sessions.cohort
    # One row per draw. Its covariates are those at the draw, as the arm may have shaped the later ones.
    draws, average = _by_draw(sessions)
    count, arm = len(draws.rows), draws.of(cohort.arm)
    if len(arms) < len(cohort.arms):
        column = np.full(len(cohort.arms), len(arms))
        column[arms] = np.arange(len(arms))
        arm = column[arm]
    logged = cohort.logged(draws.rows, arms) if trust_log else np.broadcast_to(np.nan, (count, len(arms) + 1))

    users = Covariates()
    if small_team and np.isnan(logged).all(axis=1).any():
        users.add_labels("the user", cohort.table.user.take(draws.rows))
    user, cap = draws.of(cohort.user), float(SESSIONS_PER_USER)
    if small_team:
        cap = small_team_cap(np.unique(user[draws.of(cohort.table.user.where(bool))], return_counts=True)[1])
    shared, names = cohort.covariates.columns, cohort.covariates.names + users.names
    study = Study(
        arm=arm,
        outcomes=Columns((count, len(outcomes)), lambda at: average(outcomes[at])),
        covariates=Columns(
            (count, len(names)),
            lambda at: draws.of(shared[at]) if at < len(shared) else users.columns[at - len(shared)],
        ),
        logged=logged,
        user=np.arange(count) if small_team else user,
        fold=draws.of(cohort.session_fold if small_team else cohort.user_fold),
        time=draws.of(cohort.time),
        importance=importance_of(user, cap),
    )
    # Where folds split a user's sessions, trees on time would learn each run of work with one arm by heart.
    clocks = (TIME, EARLIER_SESSIONS, EARLIER_SCORES) if small_team else ()
    fit = cross_fit(study, _leading(outcomes), [at for at, name in enumerate(names) if name in clocks])
    fit = fit.refusing(switching_refusals(cohort, sessions.rows, arms))
    return FittedCohort(sessions, arms, outcomes, names, fit, Comparisons(fit, range(len(arms))), small_team)


def _by_draw(sessions: Selection) -> tuple[Selection, Callable[[str], Floats]]:
    """The sessions at which the arms were drawn, and a function for an outcome's mean over each draw."""
    cohort = sessions.cohort
    if not cohort.sticks.any():
        return sessions, sessions.outcome
    draws, place = ranked(sessions.of(cohort.draw), len(cohort))
    size, kept = np.bincount(place), Recent[str, Floats](KEPT_COLUMNS)

    def average(name: str) -> Floats:
        return np.bincount(place, sessions.outcome(name)) / size

    return Selection(cohort, draws), partial(kept.get, make=average)


def _leading(outcomes: Sequence[str]) -> list[int]:
    """The outcomes that decisions rest on, the score first. Without the score, the first stands in."""
    first = outcomes.index("score") if "score" in outcomes else 0
    others = [at for at, name in enumerate(outcomes) if name == "cost" or name.startswith(COLUMN)]
    return list(dict.fromkeys([first, *others]))
