"""How much of one arm's lead over another may not be the work's, or may hold no longer."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from netlift_estimator._analysis.absences import ALARMING_Z, differently_missing
from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.costs import cappings
from netlift_estimator._analysis.fallbacks import could_overturn, unearned
from netlift_estimator._analysis.fitting import FittedCohort
from netlift_estimator._analysis.plain import scale_of
from netlift_estimator._analysis.powered import rated_rows
from netlift_estimator._analysis.selection import Selection
from netlift_estimator._analysis.wrong_ids import sessions_of
from netlift_estimator._model.ids import is_scheduled
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import (
    FALLBACKS,
    REVERSED,
    RUNAWAYS,
    SHARED_ID,
    UNEQUAL_MESSAGES,
    UNEQUAL_SILENCE,
    UNEQUAL_TASKS,
    UNEQUALLY_BLOCKED,
    UNEQUALLY_MISSING,
    UNEQUALLY_RATED,
    UNEQUALLY_SCORED,
)
from netlift_estimator._stats.comparison import MIN_SHARED_SESSIONS, Comparison
from netlift_estimator._stats.influence import Figures
from netlift_estimator._stats.ranks import gap_errors, tail_among
from netlift_estimator._stats.reversals import reversals
from netlift_estimator._stats.study import Floats

_READING = ("misreading", "silent", "approved")
_TASKS = ("first_task_score", "tasks")
_BLOCKED = "blocked"
_SUPPORT = ("objected", "shown_done")
OF_ENDINGS = ("score", "completion", "clean", "failed", "first_task_score")
COLUMNS = (*_TASKS, *_READING, _BLOCKED, *_SUPPORT)
NOTABLE_RUNAWAYS = 0.5
"""Of a gap, that the cap may have made."""
NOTABLE_TASK_CHANGE = 0.05
# Keeps rounding noise in a constant outcome from passing for a gap.
ROUNDING = 1e-9


class Doubts(NamedTuple):
    """In each matrix, [a, b] is the part of a's figure minus b's that is in doubt.

    Arms are in the comparison's order.
    """

    allowance: Floats
    """That of the leads alone, which is what intervals are widened by."""
    caveats: tuple[str, ...]
    by_cause: dict[str, Floats]
    """Also where a trails: it may trail by more."""

    @property
    def either_way(self) -> Floats:
        return np.asarray(np.sum(list(self.by_cause.values()), axis=0))


def doubts_of(
    cohort: Cohort, trial: FittedCohort, comparison: Comparison, metric: Metric, figures: Figures
) -> Doubts:
    """Most doubts are only looked into for a metric that a verdict can be about."""
    arms, gaps = [trial.arms[at] for at in comparison.arms], _gaps(figures)
    judged = metric.decides or metric.kind == "effect" or metric.group == "team"
    by_cause = {}
    if cohort.corrects(metric):
        # The sample corrects whatever the score makes of messages.
        rated, unrated = rated_rows(cohort, trial.rows)
        sampled = replace(trial, sessions=Selection(cohort, rated), unknown=unrated)
        by_cause[UNEQUALLY_RATED] = _unscored(cohort, sampled, comparison, metric)
    elif judged:
        by_cause = _of_messages(comparison, trial.outcomes, metric, figures)
    if judged and metric.per is None and metric.less is None:
        outcome = trial.outcomes.index(metric.outcome)
        if cohort.shared_users:
            by_cause[SHARED_ID] = _shared_ids(cohort, trial, comparison, outcome)
        by_cause[REVERSED] = reversals(comparison, outcome)
    missing = metric.needs_outcome and _is_unequally_missing(cohort, trial, comparison, metric)
    # The bounds for lost sessions take in the unscored too.
    if len(trial.unknown) and trial.mismatched is None and (missing or (judged and not metric.needs_outcome)):
        by_cause[UNEQUALLY_MISSING if missing else UNEQUALLY_SCORED] = _unscored(
            cohort, trial, comparison, metric
        )
    caveats = [UNEQUALLY_MISSING] * missing + [
        cause for cause, each in by_cause.items() if each[gaps > 0].any()
    ]
    allowance = np.sum([np.zeros(gaps.shape), *by_cause.values()], axis=0) * (gaps > 0)

    # This holds both ways: an arm that trails on another's answers may be far worse, or far better.
    replaced = unearned(cohort, trial, metric, arms)
    if not judged:
        caveats += replaced.caveats
    elif replaced.allowance.any():
        freedom = np.minimum.outer(comparison.effective_users, comparison.effective_users) - 1
        margins = stdtrit(freedom, 1 - tail_among(len(freedom))) * _gap_errors(figures)
        caveats += [FALLBACKS] * could_overturn(replaced, figures.value, margins + allowance, metric.sign)
    runaways = _runaways(cohort, trial, metric, arms)
    caveats += [RUNAWAYS] * bool(((gaps > 0) & (runaways > NOTABLE_RUNAWAYS * gaps)).any())
    by_cause |= {FALLBACKS: replaced.allowance, RUNAWAYS: runaways}
    return Doubts(allowance + replaced.allowance, tuple(dict.fromkeys(caveats)), by_cause)


def _is_unequally_missing(
    cohort: Cohort, trial: FittedCohort, comparison: Comparison, metric: Metric
) -> bool:
    """Arms that ran at different times may differ by their times alone, unless the draws show otherwise."""
    return differently_missing(cohort, trial.rows, trial.unknown, metric) and (
        trial.mismatched is not None or bool(_unscored(cohort, trial, comparison, metric).any())
    )


def _of_messages(
    comparison: Comparison, outcomes: Sequence[str], metric: Metric, figures: Figures
) -> dict[str, Floats]:
    """For the figures that come from reading how tasks ended."""
    if metric.outcome not in OF_ENDINGS:
        return {}
    found: dict[str, Floats] = {}
    if set(_READING).issubset(outcomes):
        found |= _reading(comparison, outcomes)
    if set(_TASKS).issubset(outcomes) and metric.kind == "effect":
        found[UNEQUAL_TASKS] = _task_counts(comparison, outcomes, figures)
    if _BLOCKED in outcomes:
        more = _clear_excess(comparison.effect(outcomes.index(_BLOCKED)))
        found[UNEQUALLY_BLOCKED] = more + more.T
    # Those are of the score, in which a rise is a gain.
    return {cause: amounts.T for cause, amounts in found.items()} if metric.outcome == "failed" else found


def _runaways(cohort: Cohort, trial: FittedCohort, metric: Metric, arms: Sequence[int]) -> Floats:
    """What the cap takes from one arm beyond what it takes from the other."""
    found = cappings(cohort, trial.rows, metric)
    taken = np.array([found[arm].taken if arm in found else 0.0 for arm in arms])
    return np.asarray(np.maximum(taken - taken[:, None], 0))


def only_fewer_objections(comparison: Comparison, outcomes: Sequence[str], leader: int, rival: int) -> bool:
    """Whether the leader draws fewer objections and has nothing else to show. Arms are the comparison's."""
    if not set(_SUPPORT).issubset(outcomes):
        return False
    objected, shown = (comparison.effect(outcomes.index(name)) for name in _SUPPORT)
    fewer, more = (
        _gaps(figures) > ndtri(0.975) * _gap_errors(figures) + ROUNDING for figures in (objected, shown)
    )
    return bool(fewer[rival, leader] and not more[leader, rival])


def _reading(comparison: Comparison, outcomes: Sequence[str]) -> dict[str, Floats]:
    """A lead is in doubt over an arm whose users write more harmless messages, as each may be misread.

    It is also in doubt where the leader's users say less and approve less, as when they give up and leave.
    """
    misreading, silent, approved = (comparison.effect(outcomes.index(name)) for name in _READING)
    return {
        UNEQUAL_MESSAGES: _clear_excess(misreading).T,
        UNEQUAL_SILENCE: _clear_excess(silent) * (_gaps(approved) < -ROUNDING),
    }


def _task_counts(comparison: Comparison, outcomes: Sequence[str], score: Figures) -> Floats:
    """A session's score is a mean over tasks, so an arm can move it by adding or preventing some.

    Where the counts differ, what first tasks do not prove of a lead is in doubt. One more task moves a
    mean by at most a half, which bounds the doubt.
    """
    first, tasks = (comparison.effect(outcomes.index(name)) for name in _TASKS)
    more = _clear_excess(tasks)
    more = more + more.T
    notable = more > NOTABLE_TASK_CHANGE * comparison.level(outcomes.index("tasks")).value.mean()
    noisier = np.maximum(_gap_errors(first) - _gap_errors(score), 0)
    unproven = _gaps(score) - _gaps(first) + ndtri(0.975) * noisier
    return np.where(notable & (unproven > ROUNDING), np.minimum(unproven, more / 2), 0.0)


def _unscored(cohort: Cohort, trial: FittedCohort, comparison: Comparison, metric: Metric) -> Floats:
    """Sessions without a score that one arm has beyond the other's share may have gone any way.

    The shares are those of the time in which both had scores, as recording may have begun or ended.
    """
    low, high = (0, 1) if cohort.corrects(metric) else scale_of(cohort.outcome(metric.outcome)[trial.rows])
    level = np.clip(comparison.level(trial.outcomes.index(metric.outcome)).value, low, high)
    arms = [trial.arms[at] for at in comparison.arms]
    scored, unscored = (
        [rows[cohort.arm[rows] == arm] for arm in arms] for rows in (trial.rows, trial.unknown)
    )
    found = np.zeros((len(arms), len(arms)))
    for pair in permutations([at for at, rows in enumerate(scored) if len(rows)], 2):
        period = max(scored[at][0] for at in pair), min(scored[at][-1] for at in pair) + 1
        known, unknown = (
            np.array([np.diff(np.searchsorted(rows[at], period))[0] for at in pair])
            for rows in (scored, unscored)
        )
        if known.min() <= 0:
            continue
        total = known + unknown
        share, pooled = known / total, known.sum() / total.sum()
        if share[1] - share[0] > ALARMING_Z * np.sqrt(pooled * (1 - pooled) * (1 / total).sum()):
            short, other = pair
            excess = 1 - share[0] / share[1]
            found[short, other] = excess * (level[short] - low)
            found[other, short] = excess * (high - level[short])
    return found


def _shared_ids(cohort: Cohort, trial: FittedCohort, comparison: Comparison, outcome: int) -> Floats:
    """A shared id weighs as one user, though it may be most of the people.

    Where its sessions show a smaller gap beyond chance, what the lead would lose if each of them weighed in
    full is in doubt.
    """
    crowds = [
        user
        for user in cohort.shared_users
        if not is_scheduled([at for at in cohort.time[sessions_of(cohort.table, [user])] if not np.isnan(at)])
    ]
    shared = sessions_of(cohort.table, crowds)[np.unique(cohort.draw[trial.rows])[comparison.rows]]
    importance = comparison.fit.study.importance[comparison.rows]
    weight = np.where(shared, importance.max(), importance)
    eligible = comparison.fit.chances.eligible[:, comparison.arms][comparison.rows]
    score = comparison.effect(outcome)
    scores, leads = comparison.scores(outcome), _gaps(score)
    errors, found = _gap_errors(score), np.zeros_like(leads)
    for first, second in np.argwhere(leads > 0).tolist():
        both = eligible[:, first] & eligible[:, second]
        gaps = scores[both, first] - scores[both, second]
        if len(own := gaps[shared[both]]) < MIN_SHARED_SESSIONS:
            continue
        error = np.hypot(own.std() / np.sqrt(len(own)), errors[first, second])
        if leads[first, second] - own.mean() > ALARMING_Z * error + ROUNDING:
            found[first, second] = max(0, leads[first, second] - np.average(gaps, weights=weight[both]))
    return found


def differs(comparison: Comparison, outcome: int) -> bool:
    """Whether the arm changes the outcome, beyond chance."""
    return bool(_clear_excess(comparison.effect(outcome)).any())


def _gaps(figures: Figures) -> Floats:
    return figures.value[:, None] - figures.value


def _gap_errors(figures: Figures) -> Floats:
    return gap_errors(figures.covariance)


def _clear_excess(figures: Figures) -> Floats:
    """[a, b]: a's figure minus b's where that is above 0 beyond chance, else 0."""
    gaps = _gaps(figures)
    return np.where(gaps > ALARMING_Z * _gap_errors(figures) + ROUNDING, gaps, 0.0)
