"""The leaderboard: which arm is better, how sure that is, and what broke."""

from dataclasses import replace

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, VariableHide

from grafana import boards, panels, queries
from grafana.panels import COUNT, POINTS, TEXT, Column, Line, Panel
from grafana.queries import newest, of_chosen_weights, series
from netlift_estimator._gauges import definitions as gauges
from netlift_estimator._model.results import FALLBACKS, LOST_SESSIONS
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT as METRIC

_VERDICTS = {
    **panels.words({"1": ("▲ better", "green"), "-1": ("▼ worse", "red"), "0": "unclear"}),
    **panels.wide(110),
}
_AMONG = "${among:raw}"


def leaderboard() -> dashboard.Dashboard:
    weights = {"all": "All", "open_weight": "Open only"}
    arms = of_chosen_weights(queries.headline(METRIC, "estimate"))
    made = (
        boards.board(
            "leaderboard", "leaderboard", "Which model or prompt serves users better, and how surely."
        )
        .with_variable(
            dashboard.CustomVariable("among")
            .label("Weights")
            .values(", ".join(f"{text} : {value}" for value, text in weights.items()))
            .options([boards.option(*pair) for pair in weights.items()])
            .current(boards.option("all", "All"))
            .allow_custom_value(False)
        )
        .with_variable(
            boards.variable("arm", arms)
            .multi(True)
            .include_all(True)
            .current(boards.option("$__all", "All"))
            .hide(VariableHide.HIDE_VARIABLE)
        )
    )
    return boards.filled(
        made,
        {
            "": [
                *(each.span(8).height(3) for each in (_leader(), _alarms(), _worst())),
                _table().span(24).height(7),
            ],
            "Over time": [
                _band().repeat("arm").max_per_row(4).span(24).height(7),
                _trend().span(24).height(7),
            ],
            "In detail": [_task_types().span(12).height(9), _preview().span(12).height(9)],
        },
    )


def _rank(stat: str) -> str:
    return newest(series(gauges.RANK, among=_AMONG, stat=stat))


def _said(expression: str, text: str) -> str:
    return f'label_replace({expression}, "said", "{text}", "", "")'


def _first_of(*expressions: str, otherwise: str) -> str:
    return " or on() ".join([*expressions, _said("vector(0)", otherwise)])


def _leader() -> Panel:
    first = f"topk(1, {of_chosen_weights(newest(queries.headline(METRIC, 'estimate')))})"
    sure = _said(f"({_rank('upper')} == 1) and {first}", " is clearly best")
    causes = {LOST_SESSIONS: "sessions are missing", FALLBACKS: "another model answered"}
    withheld = [
        _said(f"0 * max({newest(queries.with_caveat(METRIC, caveat))})", f"No verdict: {cause}")
        for caveat, cause in causes.items()
    ]
    unsure = _said(f"0 * {first}", " leads, but not clearly")
    return panels.sentence(
        "Which is better",
        "The arm with the highest net improvement. It is clearly best only if no other could rank first.",
        Line(
            "leader",
            "{{arm}}{{said}}",
            _first_of(sure, *withheld, unsure, otherwise="No causal estimate yet"),
        ),
        {1: "green"},
    )


def _alarms() -> Panel:
    def raised(gauge: gauges.Gauge, by: str, text: str, **labels: str) -> str:
        alarm = newest(queries.any_task_type(series(gauge, **labels)), by=by)
        return _said(f'label_replace(topk(1, {alarm} == 1), "name", "$1: ", "{by}", "(.+)")', text)

    worst_first = [
        raised(gauges.WATCH_ALARM, "model", "turns are failing", watch="turns"),
        raised(gauges.BASH_DROP_ALARM, "model", "commands are failing"),
        raised(gauges.WATCH_ALARM, "model", "its calls are failing", watch="model_calls"),
        raised(gauges.WATCH_ALARM, "model", "another model is answering", watch="fallbacks"),
        raised(gauges.WATCH_ALARM, "tool", "the tool is failing", watch="tool"),
        raised(gauges.MISMATCH, "arm", "its share of sessions is off"),
        raised(gauges.DRIFT_ALARM, "arm", "a sudden change"),
        _said(f"0 * max({series(gauges.AGENT)})", "Nothing sudden"),
    ]
    return panels.sentence(
        "What broke",
        "The gravest alarm: failing turns, commands, model calls or tools, fallbacks, "
        "a sample-ratio mismatch, or drift.",
        Line("alarm", "{{name}}{{said}}", _first_of(*worst_first, otherwise="No data yet")),
        {1: "red"},
    )


def _worst() -> Panel:
    lost = f"{series(gauges.FAILURE_TASKS_LOST)} * on({queries.REPLICA}, cluster) group_left(title) "
    worst = f"topk(1, {newest(lost + series(gauges.FAILURE), by='title')})"
    return panels.sentence(
        "Costliest failure",
        "The failure that occurs in the most lost tasks. The capabilities dashboard has the rest.",
        Line("failure", "{{title}}{{said}}", _first_of(worst, otherwise="None seen")),
        {},
    )


def _verdict(task_types: bool = False) -> Column:
    side = queries.side(*(queries.headline(METRIC, stat) for stat in ("lower", "upper")))
    value = newest(queries.each_task_type(side), by="task_type, arm") if task_types else newest(side)
    return Column("verdict", "Verdict", value, TEXT, _VERDICTS)


def _filtered(columns: list[Column]) -> list[Column]:
    return [replace(column, expression=of_chosen_weights(column.expression)) for column in columns]


def _table() -> Panel:
    plain = boards.scaled(METRIC, newest(queries.plain_average(METRIC)))
    columns = [
        *boards.interval_columns(METRIC, lambda stat: boards.estimate(METRIC, stat)),
        _verdict(),
        Column("best", "Best rank", _rank("lower"), COUNT),
        Column("worst", "Worst rank", _rank("upper"), COUNT),
        Column("plain", "Plain average", *plain),
        *boards.standing_columns(METRIC),
    ]
    return panels.columns_table(
        "Net improvement against the average",
        "How much better sessions go with each arm than with the average arm, on the same work. One point is "
        "one task in 100 turned from evident failure to evident success. The verdict is unclear while the "
        "interval spans 0. The plain average ignores who got the hard tasks, and can mislead. Basis: "
        "randomised comes from an experiment; adjusted assumes that nothing unrecorded steered the routing; "
        "preview includes unfinished sessions and decides nothing.",
        {"arm": "Arm"},
        _filtered(columns),
        boards.STANDING,
        empty="No sessions yet",
        looks=boards.STANDING_LOOKS | {"arm": panels.wide(200)},
    )


def _task_types() -> Panel:
    def value(stat: str) -> str:
        return newest(queries.each_task_type(queries.headline(METRIC, stat)), by="task_type, arm")

    table = panels.columns_table(
        "By task type",
        "Net improvement within each kind of work. Choose a task type above for ranks and refusals.",
        {"task_type": "Task type", "arm": "Arm"},
        _filtered([*boards.interval_columns(METRIC, value), _verdict(task_types=True)]),
        empty="No task type has enough sessions yet",
        looks={"arm": panels.wide(170)},
    )
    return table.with_transformation(
        DataTransformerConfig(id_val="sortBy", options={"sort": [{"field": "Task type"}]})
    )


def _preview() -> Panel:
    standing = newest(queries.preview_standing(METRIC), by="arm, caveats, reason")
    columns = [
        *boards.interval_columns(METRIC, lambda stat: newest(queries.preview(METRIC, stat))),
        Column("sessions", "Sessions", newest(queries.preview_sessions(METRIC)), COUNT),
        Column("standing", "Standing", standing),
    ]
    return panels.columns_table(
        "Preview, with unfinished sessions",
        "An early look that includes sessions younger than the horizon. Their users may not have reacted "
        "yet, so these figures will move. One marked plain rate is not corrected for who got which tasks.",
        {"arm": "Arm"},
        _filtered(columns),
        boards.STANDING,
        empty="No session is younger than the horizon",
        looks=boards.STANDING_LOOKS,
    )


def _band() -> Panel:
    return panels.banded(
        "$arm",
        "Net improvement at each moment, in its 95% interval. The dashed line is the average arm.",
        POINTS,
        {
            stat: f"100 * {newest(queries.headline(METRIC, stat, arm=queries.ONE_ARM))}"
            for stat in gauges.STATS
        },
    )


def _trend() -> Panel:
    settled = of_chosen_weights(newest(queries.headline(METRIC, "estimate")))
    early = of_chosen_weights(newest(queries.before_horizon(queries.preview(METRIC, "estimate"))))
    return panels.trend(
        "All arms",
        "Each point covers the whole window before it, so a change shows gradually. A gap means that there "
        "was no estimate; dashes are the preview.",
        POINTS,
        [
            Line("estimate", "{{arm}}", f"100 * ({settled})"),
            Line("preview", "{{arm}} (preview)", f"100 * ({early})", dashed=True),
        ],
    )
