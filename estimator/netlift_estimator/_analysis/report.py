"""Session rows to a report: one analysis for each agent and component."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from threadpoolctl import threadpool_limits

from netlift_estimator._analysis import monitoring
from netlift_estimator._analysis.cells import pairs_of
from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.rare_arms import with_rare_arms_pooled
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.warnings import about_estimates, about_sessions
from netlift_estimator._model.families import COMPONENT, Families
from netlift_estimator._model.metrics import DETAILS, METRICS, Metric
from netlift_estimator._model.results import ALL_TASKS, Drift, Estimate, Report, Split
from netlift_estimator._model.row import SessionRow

MOST_TASK_TYPES = 20
PLAIN_RATE = "plain rate"


def analyse(
    rows: Sequence[SessionRow],
    *,
    young: Sequence[SessionRow] = (),
    metrics: Sequence[Metric] = tuple(METRICS.values()),
    families: Families | None = None,
) -> Report:
    """Estimates from `rows`, which have passed the horizon, and a preview that includes `young` too."""
    families = families or Families()
    named, warnings = families.merged([*rows, *young])
    merged, crowded = with_rare_arms_pooled(named)
    warnings += crowded
    ripe, unripe = _by_agent(merged[: len(rows)]), _by_agent(merged[len(rows) :])
    estimates: list[Estimate] = []
    splits: list[Split] = []
    drifts: list[Drift] = []
    # The matrices are narrow: more threads only burn CPU, and make the last digits depend on the machine.
    with threadpool_limits(1):
        for agent in sorted(ripe.keys() | unripe.keys()):
            everything = ripe[agent] + unripe[agent]
            said = list(about_sessions(everything))
            if unassigned := sum(not row.assignments for row in everything):
                said.append(f"{unassigned:,} sessions name no model or other arm, and are left out.")
            for component in sorted({component for row in everything for component in row.assignments}):
                report = _component(
                    agent, component, ripe[agent], unripe[agent], metrics, families, preview=bool(young)
                )
                estimates += report.estimates
                said += report.warnings
                splits += report.splits
                drifts += report.drifts
            combined = _combinations(agent, ripe[agent], unripe[agent], metrics, preview=bool(young))
            estimates += combined.estimates
            said += combined.warnings
            warnings += [f"{agent}: {sentence}" for sentence in dict.fromkeys(said)]
    return monitoring.with_alarms(Report(estimates, warnings, splits=splits, drifts=drifts))


def _by_agent(rows: Sequence[SessionRow]) -> defaultdict[str, list[SessionRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.agent].append(row)
    return groups


def _component(
    agent: str,
    component: str,
    rows: list[SessionRow],
    young: list[SessionRow],
    metrics: Sequence[Metric],
    families: Families | None = None,
    *,
    preview: bool,
    by_task_type: bool = True,
) -> Report:
    rows, young = ([row for row in each if component in row.assignments] for each in (rows, young))
    ripe_arms, young_arms = ({row.assignments[component].arm for row in each} for each in (rows, young))
    arms, unripe = sorted(ripe_arms | young_arms), young_arms - ripe_arms
    cohort = Cohort(agent, component, arms, rows)
    open_weight = (
        {arm: families.open_weight(arm) for arm in arms} if families and component == COMPONENT else {}
    )
    overall = Scope(cohort, ALL_TASKS, metrics, unripe, open_weight)
    estimates, warnings = list(overall.estimates), list(about_estimates(overall))

    counts = Counter(
        row.task_type for row in rows if by_task_type and row.task_type and row.task_type != ALL_TASKS
    )
    commonest = sorted(counts, key=lambda name: (-counts[name], name))[:MOST_TASK_TYPES]
    if len(counts) > len(commonest):
        warnings.append(
            f"Only the {MOST_TASK_TYPES} commonest of {len(counts):,} task types are shown apart."
        )
    for task_type in sorted(commonest):
        estimates += Scope(cohort, task_type, metrics, unripe, open_weight).estimates

    if preview:
        so_far = (
            Scope(Cohort(agent, component, arms, rows + young), ALL_TASKS, metrics, (), open_weight)
            if young
            else overall
        )
        estimates += _preview(so_far.estimates)
    return Report(
        estimates, warnings, splits=overall.splits, drifts=monitoring.drifts(cohort, _main(metrics))
    )


def _combinations(
    agent: str, rows: list[SessionRow], young: list[SessionRow], metrics: Sequence[Metric], *, preview: bool
) -> Report:
    """Cells are thin and many, so they get neither details nor task types."""
    pairs, warnings = pairs_of(rows + young)
    main = _main(metrics)
    estimates = []
    for pair in pairs:
        report = _component(
            agent,
            pair.name,
            pair.crossed(rows),
            pair.crossed(young),
            main,
            preview=preview,
            by_task_type=False,
        )
        estimates += report.estimates
        warnings += report.warnings
    return Report(estimates, warnings)


def _main(metrics: Sequence[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric.name not in DETAILS]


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
