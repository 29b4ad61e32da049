"""Experiments and trust: what is being tested, and whether the figures can be believed."""

from grafana_foundation_sdk.builders import dashboard

from grafana import boards, panels, queries
from grafana.panels import COUNT, PER_SECOND, PERCENT, POINTS, SECONDS, TEXT, Column, Line, Panel, Unit
from grafana.queries import newest, series
from netlift_estimator._gauges import definitions as gauges
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT

_DECISIONS = {
    "won": ("won", "green"),
    "promoted": ("promoted", "green"),
    "rolled_back": ("rolled back", "red"),
    "halted": ("halted", "red"),
}


def trust() -> dashboard.Dashboard:
    return boards.filled(
        boards.board(
            "trust",
            "experiments and trust",
            "Tests and prompt experiments, and the checks behind the figures.",
        ),
        {
            "": [
                _tests().span(24).height(5),
                _experiments().span(24).height(6),
                _progress().span(24).height(7),
            ],
            "Can the comparison be trusted": [
                _overlap().span(12).height(6),
                _mismatch().span(12).height(6),
                _drift().span(24).height(8),
            ],
            "Freshness and ingest": [
                *(each.span(4).height(4) for each in _health()),
                _ingest().span(24).height(7),
            ],
        },
    )


def _tests() -> Panel:
    about = newest(series(gauges.TEST), "experiment, leader, decision")
    left = f"{newest(series(gauges.REMAINING), 'experiment')} / 86400 or 0 * max by (experiment) ({about})"
    return panels.columns_table(
        "Tests of arms",
        "A decision holds however often you look. The days are a rough forecast. "
        "`netlift experiments` gives each result.",
        {"experiment": "Test", "leader": "Leader", "decision": "Decision"},
        [Column("about", "About", about), Column("left", "Days left", left, COUNT, panels.words({"0": "–"}))],
        empty="Nothing is randomised",
        looks={"decision": panels.words(_DECISIONS)},
    )


def _of_experiments(expression: str, by: str = "experiment") -> str:
    """Replicas that do not share the history know no experiment."""
    return newest(expression, by, among=gauges.EXPERIMENT)


def _difference(outcome: str, stat: str) -> str:
    return f"100 * {_of_experiments(series(gauges.EXPERIMENT_DIFFERENCE, outcome=outcome, stat=stat))}"


def _experiments() -> Panel:
    outcomes = {"target": "Target", "tasks_failed": "Failed"}
    about = _of_experiments(series(gauges.EXPERIMENT), "experiment, challenger, target, decision")
    return panels.columns_table(
        "Prompt experiments: challenger minus incumbent",
        "Below 0 favours the challenger, both in its declared target and in failed tasks. These "
        "intervals stay valid however often you look. `netlift tune status` gives each decision's reason.",
        {"experiment": "Experiment", "challenger": "Version", "target": "Aimed at", "decision": "Decision"},
        [
            Column("about", "About", about),
            Column("sessions", "Sessions", _of_experiments(series(gauges.EXPERIMENT_SESSIONS)), COUNT),
            *(
                Column(f"{outcome}_{stat}", heading, _difference(outcome, stat), POINTS)
                for outcome, title in outcomes.items()
                for stat, heading in zip(gauges.STATS, (title, f"{title}: from", f"{title}: to"), strict=True)
            ),
        ],
        empty="No experiments yet",
        looks={
            "decision": {**panels.words(_DECISIONS), **panels.wide(100)},
            "target": panels.wide(260),
            "experiment": panels.wide(135),
        },
    )


def _progress() -> Panel:
    running = f"topk(1, {_of_experiments(series(gauges.EXPERIMENT, decision='running'))})"
    return panels.banded(
        "The running experiment's target",
        "Challenger minus incumbent, in its always-valid interval. A promotion needs the whole band below 0. "
        "If several experiments are running, this shows one of them.",
        POINTS,
        {stat: f"max({_difference('target', stat)} and {running})" for stat in gauges.STATS},
    )


def _overlap() -> Panel:
    sessions, standing = boards.standing_columns(NET_IMPROVEMENT)
    overlap = newest(series(gauges.EFFECTIVE_SESSIONS))
    return panels.columns_table(
        "Overlap",
        "Arms can be compared only on work that each had a fair chance to get. Effective is the number of "
        "sessions that an arm's own are worth once weighted to stand for all work. Far fewer than "
        "its sessions means that routing rarely gave it some kinds of work.",
        {"arm": "Arm"},
        [sessions, Column("effective", "Effective", overlap, COUNT), standing],
        boards.STANDING,
        empty="No sessions yet",
        looks=boards.STANDING_LOOKS,
    )


def _mismatch() -> Panel:
    return panels.columns_table(
        "Sample-ratio mismatch",
        "Each randomised arm's draws, as a share of those that its probabilities imply. An alarm means "
        "that sessions are being lost or misrecorded.",
        {"arm": "Arm"},
        [
            Column("draws", "Drawn against expected", newest(series(gauges.DRAWS)), PERCENT),
            Column("alarm", "Mismatch", newest(series(gauges.MISMATCH)), TEXT, boards.ALARM),
        ],
        empty="Nothing is randomised",
    )


def _drift() -> Panel:
    def each(gauge: gauges.Gauge) -> str:
        # A merge takes an empty label to match any other.
        named = f'label_replace({queries.any_task_type(series(gauge))}, "arm", "all arms", "arm", "")'
        return newest(named, by="arm, task_type, metric")

    return panels.columns_table(
        "Drift",
        "The last day's plain mean minus that of the week before. Alarms allow for constant looks.",
        {"metric": "Metric", "arm": "Arm", "task_type": "Task type"},
        [
            Column("alarm", "Drift", f"sort_desc({each(gauges.DRIFT_ALARM)})", TEXT, boards.ALARM),
            Column("change", "Change", f"100 * {each(gauges.DRIFT_CHANGE)}", POINTS),
        ],
        empty="Drift needs 400 sessions, over more than a day",
    )


def _health() -> list[Panel]:
    def worst(title: str, description: str, unit: Unit, expression: str) -> Panel:
        return panels.number(title, description, unit, Line("value", title, f"max({expression})"))

    return [
        worst(
            "Age of the figures",
            "Time since the last successful run of the replica that is furthest behind.",
            SECONDS,
            f"time() - {gauges.LAST_SUCCESS.name}",
        ),
        worst(
            "Since the last turn",
            "How long the agent had been silent at the last run.",
            SECONDS,
            f"max({gauges.LAST_SUCCESS.name}) - max({series(gauges.LAST_ACTIVITY)})",
        ),
        worst(
            "Failed runs",
            "Runs that failed in the chosen time range, on the worst replica. The service's log says why.",
            COUNT,
            f"round(increase({gauges.RUNS_FAILED.name}[$__range]))",
        ),
        worst(
            "Spans dropped",
            "Spans that a receiver refused in the chosen time range. Drops inside an agent show in its log.",
            COUNT,
            f"round(increase({gauges.SPANS_REJECTED.name}[$__range]))",
        ),
        worst(
            "Warnings",
            "Warnings in the last report, over all agents. Read them on the service's page.",
            COUNT,
            gauges.WARNINGS.name,
        ),
        worst(
            "Names left out",
            "Agents, components, arms, models and task types that have no series because there are too many.",
            COUNT,
            f"sum without (label) ({gauges.OMITTED.name})",
        ),
    ]


def _ingest() -> Panel:
    def rate(key: str, gauge: gauges.Gauge) -> Line:
        # Not summed: replicas that are each sent every span would count it twice.
        expression = f"max by (instance) (rate({gauge.name}[$__rate_interval]))"
        return Line(key, f"{key} by {{{{instance}}}}", expression)

    return panels.trend(
        "Spans received",
        "Spans per second that each replica accepted or rejected, over all agents.",
        PER_SECOND,
        [rate("accepted", gauges.SPANS_ACCEPTED), rate("rejected", gauges.SPANS_REJECTED)],
    )
