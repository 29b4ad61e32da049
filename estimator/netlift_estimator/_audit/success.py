"""Net improvement in true success: the score of all sessions, corrected by a sheet's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from threadpoolctl import threadpool_limits

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.experiments import in_current_tests
from netlift_estimator._analysis.powered import about_samples
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._audit.labels import AuditedSession
from netlift_estimator._model.ratings import JUDGE, LABELS
from netlift_estimator._model.results import ALL_TASKS, Basis, Estimate
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._outcomes.rated import CHANCE, RATED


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
    """Those with a success label."""
    effects: list[TrueEffect] = field(default_factory=list)
    refused: str | None = None
    refusal: str | None = None


def true_success(audited: Sequence[AuditedSession], tables: Sequence[SessionTable]) -> list[TrueSuccess]:
    """One result for each agent and component."""
    results = []
    for table in (in_current_tests(each).settled() for each in tables):
        if own := [session for session in audited if session.agent == table.agent]:
            with threadpool_limits(1):
                results += [_corrected(_labelled(table, own), name) for name in table.arms]
    return results


def _labelled(table: SessionTable, audited: Sequence[AuditedSession]) -> SessionTable:
    """With the sheet's labels in place of the explorer's, which have three endings and not two."""
    success = {each.id: fmean(task.succeeded for task in each.tasks) for each in audited if each.tasks}
    values = np.array([success.get(id, np.nan) for id in table.id])
    columns = {
        RATED + LABELS: values,
        CHANCE + LABELS: np.where(np.isnan(values), np.nan, np.mean(~np.isnan(values))),
    }
    measures = (LABELS, *[JUDGE] * (JUDGE in table.measures))
    return replace(table.with_outcomes(columns), measures=measures)


def _corrected(table: SessionTable, component: str) -> TrueSuccess:
    scope = Scope(Cohort(table, component), ALL_TASKS, [NET_IMPROVEMENT])
    found = TrueSuccess(table.agent, component, int((~np.isnan(scope.cohort.outcome(RATED + LABELS))).sum()))
    if scope.cohort.measure != LABELS:
        return replace(found, refused=next(about_samples(scope.cohort)), refusal="few_labels")
    plain = Scope(Cohort(replace(table, measures=()), component), ALL_TASKS, [NET_IMPROVEMENT])
    on_score = {each.arm: each.value for each in plain.estimates if each.headline}
    return replace(
        found, effects=[_effect(each, on_score.get(each.arm)) for each in scope.estimates if each.headline]
    )


def _effect(estimate: Estimate, on_score: float | None) -> TrueEffect:
    figures = estimate.value, estimate.lower, estimate.upper
    return TrueEffect(estimate.arm, estimate.basis, on_score, *figures, estimate.refused, estimate.caveats)
