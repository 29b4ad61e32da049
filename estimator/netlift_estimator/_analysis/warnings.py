"""Warnings: what a reader should know before trusting a cohort's estimates."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from netlift_estimator._analysis.absences import ALARMING_Z
from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.doubts import ROUNDING
from netlift_estimator._analysis.findings import CHAINED, THESE_USERS_ONLY
from netlift_estimator._analysis.powered import about_samples
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.wrong_ids import about_shared_user
from netlift_estimator._model.lists import first_few
from netlift_estimator._model.ratings import SCORE
from netlift_estimator._model.results import DOUBTS, UNEQUALLY_MISSING
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT, switched
from netlift_estimator._outcomes.scores import TRIALS
from netlift_estimator._stats.study import Floats, Mask

NOTABLE_SHARE = 0.02
NOTABLE_ASSUMED = 0.1
NAMES_SHOWN = 4
_FIRST_DATE, _LAST_DATE = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1980, 9999))


def about_sessions(table: SessionTable) -> Iterator[str]:
    # A score alone comes from a team's own table, whose reader names the rows that lack one.
    if table.outcomes.keys() - {TRIALS} != {"score"} and (
        unread := int(np.isnan(table.outcome("score")).sum())
    ):
        yield (
            f"{unread:,} of {len(table):,} sessions have no readable message text or signals, so they are "
            f"left out of {'net improvement, ' * (not table.measures)}task completion, steerability and the "
            "signal shares."
        )
    scored = table.outcome("assumed")[~np.isnan(table.outcome("assumed"))]
    if len(scored) and (assumed := scored.mean()) >= NOTABLE_ASSUMED:
        yield (
            f"{assumed:.0%} of tasks are outside coding and drew no approval. Each counts as done half as "
            "often as in coding, which is an assumption. netlift.feedback() would tell."
        )
    if len(versions := set(filter(None, table.classifier.values))) > 1:
        yield (
            f"The sessions mix classifier versions ({_listed(sorted(versions))}). Comparisons adjust for "
            "that, but rates may move for this reason alone."
        )


def about_estimates(scope: Scope, *, chains: bool = True) -> Iterator[str]:
    """Without `chains`, the reader is shown nothing that rests on chaining."""
    yield from _assignment(scope)
    if names := [
        each.title for each in scope.metrics if each.group != "cost" and scope.is_unequally_missing(each)
    ]:
        yield f"{_listed(names)}: {DOUBTS[UNEQUALLY_MISSING]}"
    cohort = scope.cohort
    yield from about_samples(cohort)
    for user in cohort.shared_users:
        yield f"{about_shared_user(cohort.table, user)} It weighs as one busy user."
    given = [estimate for estimate in scope.estimates if estimate.headline and estimate.value is not None]
    if not given:
        return
    caveats = {caveat for each in given if UNEQUALLY_MISSING not in each.caveats for caveat in each.caveats}
    judged = {each.name for each in scope.metrics if each.decides or each.kind == "effect"}
    doubts = {caveat for each in given if each.metric in judged for caveat in each.caveats}
    yield from (reason for caveat, reason in DOUBTS.items() if caveat in doubts - {UNEQUALLY_MISSING})
    if THESE_USERS_ONLY in caveats:
        yield "There are few users, so the estimates hold for these users only."
    if chains and CHAINED in caveats:
        yield (
            f"Not every {cohort.component} was on offer to all sessions, so the comparison is chained "
            "through those that they shared. It assumes that the gaps between them stay the same."
        )
    adjusted = any(estimate.basis == "adjusted" for estimate in given)
    if adjusted and (changes := cohort.covariates.share_changes):
        yield (
            f"The split of the traffic by {cohort.component} changed{_around(changes)}. Estimates allow for "
            "that, and plain figures do not."
        )
    if adjusted and cohort.covariates.scattered:
        yield (
            f"Rare values of {_listed(cohort.covariates.scattered)} are not adjusted for, as there are "
            "too many. Leave out ids, and group other values into fewer kinds."
        )
    if active := _notable(cohort, cohort.table.active_at_horizon):
        yield f"Sessions outlast the horizon under {active}, so the newest count unfinished. Lengthen it."
    yield from _silence(scope)


def _assignment(scope: Scope) -> Iterator[str]:
    cohort = scope.cohort
    logged = int(cohort.assignments.where(lambda each: each.probabilities is not None).sum())
    if invalid := logged - int(cohort.randomised.sum()):
        yield (
            f"{invalid:,} sessions count as not randomised, because their {cohort.component} probabilities "
            "do not sum to 1 or rule out the arm that they got."
        )
    lacking = any(scope.is_unequally_missing(each) for each in scope.metrics if not each.is_detail)
    if not lacking and (arms := sorted(scope.mismatched)):
        yield (
            f"The sessions of {_listed(arms)} are more or fewer than the "
            "logged probabilities imply, so none count as randomised. Look for lost sessions or a wrong log."
        )
    if cohort.strayed_users:
        users = len(set(filter(None, cohort.table.user.take(cohort.sticks).values)))
        yield (
            f"{cohort.strayed_users:,} of {users:,} users met more than one {cohort.component}, although it "
            f"should stick to the user. Their {cohort.strayed_sessions:,} sessions from the change on are "
            "left out. Look for an override, or a user id or salt that differs between processes."
        )
    yield from about_switches(cohort)


def about_switches(cohort: Cohort) -> Iterator[str]:
    if arms := _notable(cohort, cohort.outcome(switched.outcome)):
        yield (
            f"Sessions switched to another {cohort.component} from {arms}. "
            f"Each counts for its first, so the figures are for starting with a {cohort.component}, with the "
            "work of any that took over, and not for using it alone."
        )


def _silence(scope: Scope) -> Iterator[str]:
    if scope.cohort.measure == SCORE and (found := _silence_gaps(scope)):
        gaps = _listed([f"{arm} {gap * 100:+.1f}" for arm, gap in found.items()])
        yield (
            f"The share of tasks without any signal depends on the {scope.cohort.component} (in points: "
            f"{gaps}), so net improvement partly reflects how often users speak up."
        )


def _silence_gaps(scope: Scope) -> dict[str, float]:
    """Of the arms whose share of silent tasks is off the average beyond chance."""
    metric = next((each for each in scope.metrics if each.name == NET_IMPROVEMENT.name), None)
    if metric is None or metric.name not in scope.findings:
        return {}
    trial = scope.trials_for(metric)[1][next(iter(scope.findings[metric.name]))]
    if (comparison := trial.compare()[0]) is None or "silent" not in trial.outcomes:
        return {}
    silent = comparison.effect(trial.outcomes.index("silent"))
    limits = ALARMING_Z * comparison.standard_error(silent) + ROUNDING
    return {
        scope.cohort.arms[trial.arms[at]]: float(gap)
        for at, gap, limit in zip(comparison.arms, silent.value, limits, strict=True)
        if abs(gap) > limit
    }


def _notable(cohort: Cohort, flags: Mask | Floats) -> str:
    """The arms in which more than a few sessions are flagged, each with its share."""
    share = np.bincount(cohort.arm, flags) / np.maximum(np.bincount(cohort.arm), 1)
    return _listed(
        [f"{cohort.arms[arm]} ({share[arm]:.0%})" for arm in np.flatnonzero(share > NOTABLE_SHARE).tolist()]
    )


def _around(times: Sequence[float]) -> str:
    """A table's times may be any numbers."""
    dated = (time for time in times if _FIRST_DATE <= time < _LAST_DATE)
    days = list(dict.fromkeys(f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for time in dated))
    return f" around {_listed(days)}" if days else ""


def _listed(names: Sequence[str]) -> str:
    return first_few(names, NAMES_SHOWN)
