"""Session tables to a report: one analysis for each agent and component."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from netlift_estimator._analysis import monitoring
from netlift_estimator._analysis.cells import pairs_of
from netlift_estimator._analysis.cohort import Cohort, hashed
from netlift_estimator._analysis.costs import about_caps, capped
from netlift_estimator._analysis.decisions import status_of
from netlift_estimator._analysis.experiments import Tests, find_tests, narrowed
from netlift_estimator._analysis.question import Question
from netlift_estimator._analysis.rare_arms import with_rare_arms_pooled
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.segments import segments_of, with_score
from netlift_estimator._analysis.verdicts import about_harm, verdict_of
from netlift_estimator._analysis.warnings import about_estimates, about_sessions
from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.experiment import ExperimentStatus, name_of_test
from netlift_estimator._model.families import COMPONENT, Families
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.notes import BAD_VALUE
from netlift_estimator._model.results import ALL_TASKS, Coverage, Estimate, Report, Verdict
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import METRICS, NET_IMPROVEMENT
from netlift_estimator._outcomes.rated import agreements

MOST_TASK_TYPES = 20
PLAIN_RATE = "plain rate"
_BY_SEGMENT = ("headline", "team", "signals", "cost")


def analyse(
    tables: Sequence[SessionTable],
    *,
    metrics: Sequence[Metric] = tuple(METRICS.values()),
    headline: str = NET_IMPROVEMENT.name,
    by: Sequence[str] = (),
    cut: float | None = None,
    families: Families | None = None,
    whole: Sequence[SessionTable] = (),
) -> Report:
    """Estimates from the sessions that have passed the horizon, and a preview that includes the young too.

    See `Question` for the options. `whole` has the agents whose tests began before these sessions, with the
    earlier ones as well.
    """
    question, families = Question(metrics, headline, by, cut), families or Families()
    tables, warnings = families.merged(tables)
    tables, crowded = with_rare_arms_pooled(tables)
    from_start = {table.agent: table for table in with_rare_arms_pooled(families.merged(whole)[0])[0]}
    preview = any(table.young.any() for table in tables)
    parts = [Report([], warnings + crowded)]
    # The matrices are narrow: more threads only burn CPU, and make the last digits depend on the machine.
    with threadpool_limits(1):
        for table in tables:
            try:
                report = _agent(hashed(table), question, families, preview=preview)
                if table.agent in from_start:
                    report = _judged_from_start(report, hashed(from_start[table.agent]), question)
            except BAD_VALUE as error:
                # One agent's values must not cost the others their estimates.
                name = type(error).__name__
                report = Report(
                    [], [f"No estimate is given, as its sessions hold a value that cannot be used ({name})."]
                )
            said = [f"{table.agent}: {sentence}" for sentence in dict.fromkeys(report.warnings)]
            parts.append(replace(report, warnings=said))
    agreed = [each for table in tables for each in agreements(table)]
    whole_report = replace(_joined(parts), coverage=list(map(_coverage, tables)), agreements=agreed)
    return monitoring.with_alarms(whole_report)


def _joined(parts: Sequence[Report]) -> Report:
    names = ("estimates", "warnings", "splits", "drifts", "experiments", "verdicts", "segments")
    lists: dict[str, Any] = {name: [each for part in parts for each in getattr(part, name)] for name in names}
    return Report(**lists)


def _coverage(table: SessionTable) -> Coverage:
    starts = table.start[np.isfinite(table.start)]
    first, last = (float(starts.min()), float(starts.max())) if len(starts) else (None, None)
    return Coverage(table.agent, len(table), first, last)


def _agent(table: SessionTable, question: Question, families: Families, *, preview: bool) -> Report:
    said = list(about_sessions(table))
    if unassigned := int((~table.assigned()).sum()):
        said.append(f"{unassigned:,} sessions name no model or other arm, and are left out.")
    tests, current = _tests(table)
    said += filter(None, (own.warning for own in tests.values()))
    parts = [Report([], said)]
    for component, own in tests.items():
        report, overall = _component(current, component, question, families, preview=preview)
        statuses = list(_statuses(table, own, overall, question, report.verdicts))
        parts.append(replace(report, experiments=statuses))
        del overall
    pairs, warnings = pairs_of(current)
    parts.append(Report([], warnings))
    # Cells are thin and many, so they get neither details nor task types.
    brief = replace(question, given=_main(question.metrics), by=())
    for pair in pairs:
        parts.append(_component(pair.crossed(current), pair.name, brief, preview=preview, in_parts=False)[0])
    return _joined(parts)


def _tests(table: SessionTable) -> tuple[dict[str, Tests], SessionTable]:
    """By component, and the table with the arms of the current ones alone."""
    tests = {component: find_tests(table, component) for component in table.arms}
    for component, own in tests.items():
        table = narrowed(table, component, own.kept)
    return tests, table


def _judged_from_start(report: Report, whole: SessionTable, question: Question) -> Report:
    """Estimates stay those of the period. A verdict's sequence has to start with its test."""
    if (metric := question.metric) is None:
        return report
    tests, current = _tests(whole)
    tables = dict.fromkeys(tests, current) | {
        pair.name: pair.crossed(current) for pair in pairs_of(current)[0]
    }
    verdicts, statuses = [], {}
    for verdict in report.verdicts:
        name = verdict.component
        if name in tables and tables[name].arms[name].where(name_of_test).any():
            scope = deciding_scope(tables[name], name, question)
            segments = segments_of(scope.cohort, question.by, [metric]) or None
            again = verdict_of(scope, metric, question.cut, segments if name in tests else ())
            if again.basis == "randomised" and again.sessions > verdict.sessions:
                said = f"This counts all {again.sessions:,} sessions since the test began."
                verdict = replace(again, text=f"{again.text} {said}")
            if name in tests and (
                status := next(_statuses(whole, tests[name], scope, question, [verdict]), None)
            ):
                statuses[name, status.id] = status
        verdicts.append(verdict)
    experiments = [statuses.get((each.component, each.id), each) for each in report.experiments]
    return replace(report, verdicts=verdicts, experiments=experiments)


def deciding_scope(table: SessionTable, component: str, question: Question) -> Scope:
    metrics = [each for each in question.metrics if each.decides or each.group == "team"]
    cohort = _settled_cohort(table, component, metrics)
    return Scope(cohort, ALL_TASKS, metrics)


def _settled_cohort(table: SessionTable, component: str, metrics: Sequence[Metric]) -> Cohort:
    """It has the arms of the young sessions too."""
    settled = table.view(~table.young) if table.young.any() else table
    return Cohort(capped(settled, component, metrics), component, sorted(table.arm_names(component)))


def _statuses(
    table: SessionTable, tests: Tests, current: Scope, question: Question, verdicts: Sequence[Verdict]
) -> Iterator[ExperimentStatus]:
    """The current test's first. Each earlier one takes a fit of its own."""
    metric, component = question.metric, current.cohort.component
    if not tests.found or metric is None or metric.better is None:
        return
    status = status_of(table, tests.found[0], current, metric, question.cut)
    harm = [said for each in verdicts if each.best for said in about_harm(each.harmed, metric, each.best)]
    yield replace(status, current=True, reason=" ".join([status.reason, *harm * (status.decision == "won")]))
    for test in tests.found[1:]:
        scope = deciding_scope(table.view(test.members), component, question)
        yield status_of(table, test, scope, metric, question.cut)


def _component(
    table: SessionTable,
    component: str,
    question: Question,
    families: Families | None = None,
    *,
    preview: bool,
    in_parts: bool = True,
) -> tuple[Report, Scope]:
    """`in_parts` adds task types and segments. The overall fit, which outlasts the others, comes last."""
    arms, metrics = sorted(table.arm_names(component)), question.metrics
    open_weight = (
        {arm: families.open_weight(arm) for arm in arms} if families and component == COMPONENT else {}
    )
    lighter = [each if each.decides else replace(each, adjusted=False) for each in metrics]
    so_far = None
    if preview and (table.young & table.assigned(component)).any():
        everyone = Cohort(capped(table, component, metrics), component, arms)
        so_far = Scope(everyone, ALL_TASKS, lighter, (), open_weight).estimates
        del everyone

    cohort = _settled_cohort(table, component, metrics)
    unripe = set(arms) - cohort.table.arm_names(component)
    types = cohort.table.task_type.counts() if in_parts else {}
    counts = {name: count for name, count in types.items() if name and name != ALL_TASKS}
    commonest = commonest_first(counts)[:MOST_TASK_TYPES]
    by_type = with_score([each for each in lighter if each.decides or each.group not in ("cost", "team")])
    of_types = [
        estimate
        for task_type in sorted(commonest)
        for estimate in Scope(cohort, task_type, by_type, unripe, open_weight).estimates
    ]
    by_segment = [each for each in metrics if each.decides or each.group in _BY_SEGMENT]
    segments = segments_of(cohort, question.by, by_segment)
    drifts = monitoring.drifts(cohort, _main(metrics))

    overall = Scope(cohort, ALL_TASKS, metrics, unripe, open_weight)
    warnings = [*about_estimates(overall), *about_caps(cohort)]
    if len(counts) > len(commonest):
        warnings.append(
            f"Only the {MOST_TASK_TYPES} commonest of {len(counts):,} task types are shown apart."
        )
    previews = _preview(overall.estimates if so_far is None else so_far) if preview else []
    searched = (segments or None) if in_parts else ()
    report = Report(
        [*overall.estimates, *of_types, *previews],
        warnings,
        splits=overall.splits,
        drifts=drifts,
        verdicts=[verdict_of(overall, each, question.cut, searched) for each in metrics if each.decides],
        segments=[estimate for segment in segments for estimate in segment.estimates],
    )
    return report, overall


def _main(metrics: Sequence[Metric]) -> list[Metric]:
    return [replace(each, adjusted=each.decides) for each in metrics if each.decides or not each.is_detail]


def _preview(estimates: list[Estimate]) -> list[Estimate]:
    """For each arm and metric the headline, or the plain rate where that is refused."""
    chosen = {(each.metric, each.arm): each for each in estimates if each.headline}
    for each in estimates:
        if each.basis == "descriptive":
            chosen[each.metric, each.arm] = replace(each, caveats=(PLAIN_RATE, *each.caveats))
    return [
        replace(
            each,
            basis="preview",
            headline=False,
            rank_lower=None,
            rank_upper=None,
            open_rank_lower=None,
            open_rank_upper=None,
        )
        for each in chosen.values()
    ]
