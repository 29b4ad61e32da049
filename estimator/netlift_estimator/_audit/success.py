"""Net improvement in true success: the headline, scaled by how well scores follow the audited labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from threadpoolctl import threadpool_limits

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.experiments import in_current_tests
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.warnings import silence_differs
from netlift_estimator._audit.labels import AuditedSession
from netlift_estimator._model.results import ALL_TASKS, Basis, Estimate
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._stats.audited import (
    MIN_AUDITED_SESSIONS,
    MIN_OF_EACH_KIND,
    MIN_SEPARATION,
    Separation,
    separation,
)


@dataclass(frozen=True, slots=True)
class TrueEffect:
    arm: str
    basis: Basis
    on_score: float | None
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    refused: str | None = None
    """Why the headline itself has no value."""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TrueSuccess:
    agent: str
    component: str
    sessions: int
    """Those with a task that has both a success label and a score."""
    separation: Separation | None = None
    effects: list[TrueEffect] = field(default_factory=list)
    refused: str | None = None
    refusal: str | None = None


def true_success(audited: Sequence[AuditedSession], tables: Sequence[SessionTable]) -> list[TrueSuccess]:
    """One result for each agent and component. The labels of an agent are pooled over its arms."""
    results = []
    for table in (in_current_tests(each).settled() for each in tables):
        if own := [session for session in audited if session.agent == table.agent]:
            pooled = _pooled(own, table)
            with threadpool_limits(1):
                results += [_corrected(replace(pooled, component=name), table) for name in table.arms]
    return results


def _labelled_tasks(
    audited: list[AuditedSession], table: SessionTable
) -> Iterator[tuple[float, bool, float, int]]:
    """Score, success, weight and session. As in the headline, each session's tasks weigh 1 in all."""
    by_id = dict(zip(table.id, table.task_scores, strict=True))
    for at, session in enumerate(audited):
        scores = {n: score for n, score in enumerate(by_id.get(session.id, ())) if score is not None}
        for task in session.tasks:
            if scores.keys() >= set(task.numbers):
                yield (
                    fmean(scores[number] for number in task.numbers),
                    task.succeeded,
                    1 / (len(scores) * session.probability),
                    at,
                )


def _pooled(audited: list[AuditedSession], table: SessionTable) -> TrueSuccess:
    score, label, weight, place = np.array(list(_labelled_tasks(audited, table))).reshape(-1, 4).T
    succeeded, session = label > 0, place.astype(np.intp)
    result = TrueSuccess(table.agent, "", len(np.unique(session)))
    if result.sessions < MIN_AUDITED_SESSIONS:
        reason = (
            f"Too few labels: {result.sessions:,} scored sessions have a success label and this needs "
            f"{MIN_AUDITED_SESSIONS}; fill in `succeeded` for {MIN_AUDITED_SESSIONS - result.sessions} more."
        )
        return replace(result, refused=reason, refusal="few_labels")
    for name, kind in (("succeeded", succeeded), ("failed", ~succeeded)):
        if (count := len(np.unique(session[kind]))) < MIN_OF_EACH_KIND:
            reason = (
                f"Too few labels: {count} sessions have a task that {name} and this needs "
                f"{MIN_OF_EACH_KIND}; label more sessions."
            )
            return replace(result, refused=reason, refusal="few_labels")
    found = separation(score, succeeded, weight, session)
    result = replace(result, separation=found)
    if found.value < MIN_SEPARATION:
        reason = (
            f"Scores hardly follow success: the mean scores of successes and failures are {found.value:+.2f} "
            f"apart and this needs {MIN_SEPARATION}; record explicit feedback, or mend the signals."
        )
        return replace(result, refused=reason, refusal="weak_signals")
    return result


def _corrected(pooled: TrueSuccess, table: SessionTable) -> TrueSuccess:
    if pooled.refused or pooled.separation is None:
        return pooled
    component = pooled.component
    scope = Scope(Cohort(table, component), ALL_TASKS, [NET_IMPROVEMENT])
    if silence_differs(scope):
        reason = (
            f"Unequal silence: the share of tasks without a signal depends on the {component}, so no one "
            "factor fits every arm; ask for explicit feedback on every task."
        )
        return replace(pooled, refused=reason, refusal="unequal_silence")
    effects = [_effect(each, pooled.separation) for each in scope.estimates if each.headline]
    return replace(pooled, effects=effects)


def _effect(estimate: Estimate, found: Separation) -> TrueEffect:
    effect = TrueEffect(estimate.arm, estimate.basis, estimate.value, caveats=estimate.caveats)
    if estimate.value is None or estimate.lower is None or estimate.upper is None:
        return replace(effect, refused=estimate.refused)
    wider = max(estimate.upper - estimate.value, estimate.value - estimate.lower)
    value, margin = found.corrected(estimate.value, wider)
    return replace(effect, value=value, lower=value - margin, upper=value + margin)
