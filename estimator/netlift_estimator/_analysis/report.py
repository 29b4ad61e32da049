"""Session tables to a report: one analysis for each agent and component."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from netlift_estimator._analysis import monitoring
from netlift_estimator._analysis.cells import pairs_of
from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.decisions import status_of
from netlift_estimator._analysis.experiments import Tests, find_tests, narrowed
from netlift_estimator._analysis.plain import is_rate
from netlift_estimator._analysis.rare_arms import with_rare_arms_pooled
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.warnings import about_estimates, about_sessions
from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.experiment import ExperimentStatus
from netlift_estimator._model.families import COMPONENT, Families
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.notes import BAD_VALUE
from netlift_estimator._model.results import ALL_TASKS, Coverage, Drift, Estimate, Report, Split
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import METRICS, NET_IMPROVEMENT

MOST_TASK_TYPES = 20
PLAIN_RATE = "plain rate"


def analyse(
    tables: Sequence[SessionTable],
    *,
    metrics: Sequence[Metric] = tuple(METRICS.values()),
    families: Families | None = None,
) -> Report:
    """Estimates from the sessions that have passed the horizon, and a preview that includes the young too."""
    families = families or Families()
    tables, warnings = families.merged(tables)
    tables, crowded = with_rare_arms_pooled(tables)
    warnings += crowded
    preview = any(table.young.any() for table in tables)
    estimates: list[Estimate] = []
    splits: list[Split] = []
    drifts: list[Drift] = []
    experiments: list[ExperimentStatus] = []
    # The matrices are narrow: more threads only burn CPU, and make the last digits depend on the machine.
    with threadpool_limits(1):
        for table in tables:
            try:
                report = _agent(table, metrics, families, preview=preview)
            except BAD_VALUE as error:
                # One agent's values must not cost the others their estimates.
                name = type(error).__name__
                report = Report(
                    [], [f"No estimate is given, as its sessions hold a value that cannot be used ({name})."]
                )
            estimates += report.estimates
            splits += report.splits
            drifts += report.drifts
            experiments += report.experiments
            warnings += [f"{table.agent}: {sentence}" for sentence in dict.fromkeys(report.warnings)]
    coverage = list(map(_coverage, tables))
    return monitoring.with_alarms(
        Report(estimates, warnings, splits=splits, drifts=drifts, experiments=experiments, coverage=coverage)
    )


def _coverage(table: SessionTable) -> Coverage:
    starts = table.start[np.isfinite(table.start)]
    first, last = (float(starts.min()), float(starts.max())) if len(starts) else (None, None)
    return Coverage(table.agent, len(table), first, last)


def _agent(table: SessionTable, metrics: Sequence[Metric], families: Families, *, preview: bool) -> Report:
    said = list(about_sessions(table))
    if unassigned := int((~table.assigned()).sum()):
        said.append(f"{unassigned:,} sessions name no model or other arm, and are left out.")
    tests, current = {component: find_tests(table, component) for component in table.arms}, table
    for component, own in tests.items():
        current = narrowed(current, component, own.kept)
        said += filter(None, [own.warning])
    parts = [_component(current, component, metrics, families, preview=preview) for component in tests]
    experiments = [
        status
        for (component, own), part in zip(tests.items(), parts, strict=True)
        for status in _statuses(table, component, own, part.estimates)
    ]
    parts.append(_combinations(current, metrics, preview=preview))
    return Report(
        [each for part in parts for each in part.estimates],
        said + [each for part in parts for each in part.warnings],
        splits=[each for part in parts for each in part.splits],
        drifts=[each for part in parts for each in part.drifts],
        experiments=experiments,
    )


def _statuses(
    table: SessionTable, component: str, tests: Tests, current: list[Estimate]
) -> list[ExperimentStatus]:
    """A decision's margin is in points, so a table's outcome on another scale gets none."""
    scores = table.outcome(NET_IMPROVEMENT.outcome)
    if not tests.found or not is_rate(scores[~np.isnan(scores)]):
        return []
    found = [replace(status_of(table, component, tests.found[0], current), current=True)]
    for test in tests.found[1:]:
        own = table.take(test.members)
        cohort = Cohort(own.settled(), component, sorted(own.arm_names(component)))
        found.append(status_of(table, component, test, Scope(cohort, ALL_TASKS, [NET_IMPROVEMENT]).estimates))
    return found


def _component(
    table: SessionTable,
    component: str,
    metrics: Sequence[Metric],
    families: Families | None = None,
    *,
    preview: bool,
    by_task_type: bool = True,
) -> Report:
    arms = sorted(table.arm_names(component))
    cohort = Cohort(table.settled(), component, arms)
    unripe = set(arms) - cohort.table.arm_names(component)
    open_weight = (
        {arm: families.open_weight(arm) for arm in arms} if families and component == COMPONENT else {}
    )
    overall = Scope(cohort, ALL_TASKS, metrics, unripe, open_weight)
    estimates, warnings = list(overall.estimates), list(about_estimates(overall))

    types = cohort.table.task_type.counts() if by_task_type else {}
    counts = {name: count for name, count in types.items() if name and name != ALL_TASKS}
    commonest = commonest_first(counts)[:MOST_TASK_TYPES]
    if len(counts) > len(commonest):
        warnings.append(
            f"Only the {MOST_TASK_TYPES} commonest of {len(counts):,} task types are shown apart."
        )
    for task_type in sorted(commonest):
        estimates += Scope(cohort, task_type, metrics, unripe, open_weight).estimates

    if preview:
        so_far = overall
        if (table.young & table.assigned(component)).any():
            so_far = Scope(Cohort(table, component, arms), ALL_TASKS, metrics, (), open_weight)
        estimates += _preview(so_far.estimates)
    return Report(
        estimates, warnings, splits=overall.splits, drifts=monitoring.drifts(cohort, _main(metrics))
    )


def _combinations(table: SessionTable, metrics: Sequence[Metric], *, preview: bool) -> Report:
    """Cells are thin and many, so they get neither details nor task types."""
    pairs, warnings = pairs_of(table)
    estimates = []
    for pair in pairs:
        report = _component(
            pair.crossed(table), pair.name, _main(metrics), preview=preview, by_task_type=False
        )
        estimates += report.estimates
        warnings += report.warnings
    return Report(estimates, warnings)


def _main(metrics: Sequence[Metric]) -> list[Metric]:
    return [metric for metric in metrics if not metric.is_detail]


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
