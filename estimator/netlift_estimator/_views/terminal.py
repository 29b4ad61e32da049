"""The report as tables for a terminal."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import Activity, Estimate, Report
from netlift_estimator._model.units import percent
from netlift_estimator._outcomes.metrics import COMPANIONS, GROUPS, METRICS
from netlift_estimator._views import costs, figures
from netlift_estimator._views.console import plain_table, printable
from netlift_estimator._views.experiments import experiment_table
from netlift_estimator._views.failures import counted, failure_table
from netlift_estimator._views.figures import Grid
from netlift_estimator._views.standings import (
    CAPABILITIES,
    Standings,
    chapters,
    has_value,
    is_plain,
    mark,
    places,
    side,
)

_COMPANIONS = "Under each: the share of sessions with such an occasion / the share left unresolved."
_COLOURS = {"better": "green", "worse": "red", "": ""}
_TITLES = {"Sessions", "Score", *(each.title for each in METRICS.values())}
_FAILURES = 5
_WIDE = 110
_HALF_BAR = 10

Shown = dict[tuple[str, str], Estimate]


def print_report(report: Report, console: Console) -> None:
    if not report.estimates and not report.activity:
        console.print("No sessions yet.")
    for chapter in chapters(report):
        console.rule(Text(printable(chapter.agent), "bold"), align="left")
        blocks: list[RenderableType] = [
            block for each in chapter.standings for block in _blocks(each, wide=console.width >= _WIDE)
        ]
        blocks += _grid(figures.agreement(chapter.agreements))
        if tests := [each for each in chapter.history if each.prompt is None]:
            blocks.append(experiment_table(tests, "Tests"))
        if chapter.model_calls:
            blocks.append(_model_calls(chapter.model_calls))
        if chapter.activity:
            blocks.append(_commands(chapter.activity))
        if chapter.failures:
            at = 0 if chapter.failures_lead else len(blocks)
            blocks[at:at] = [failure_table(chapter.failures[:_FAILURES]), ""]
        for block in (*(Text(printable(alarm) + "\n", "red") for alarm in chapter.alarms), *blocks):
            console.print(block)


def print_segments(report: Report, console: Console) -> None:
    """The verdicts and the segments alone."""
    found = [
        (chapter.agent, each) for chapter in chapters(report) for each in chapter.standings if each.segments
    ]
    for agent, standings in found:
        console.rule(Text(printable(agent), "bold"), align="left")
        for block in (*_answer(standings), *_segments(standings)):
            console.print(block)
    if not found:
        console.print("No scored sessions yet.")


def _answer(standings: Standings) -> Iterator[RenderableType]:
    yield Text(printable(standings.verdict()) + "\n", "bold")
    if outlook := standings.outlook():
        yield printable(outlook) + "\n"


def _segments(standings: Standings) -> Iterator[RenderableType]:
    return (block for grid in figures.segments(standings) for block in _grid(grid))


def _blocks(standings: Standings, *, wide: bool) -> Iterator[RenderableType]:
    component, arms, shown = printable(standings.component), standings.arms, standings.shown
    yield from _answer(standings)
    yield from _grid(figures.team_outcomes(standings))
    yield _leaderboard(standings, bars=wide)
    if not wide and standings.reach:
        table = plain_table("", component, _scale(standings))
        for arm in arms:
            table.add_row(printable(arm), _bar(standings.effect(arm), standings.reach))
        yield table
    if refusals := list(standings.refusals()):
        yield Text("Why there is no causal estimate", "bold")
        yield Padding(Text("\n".join(map(printable, refusals))), (0, 0, 1, 1), expand=False)
    yield from _grid(costs.cost_table(standings))
    yield from _segments(standings)
    yield from _grid(figures.task_types(standings))
    for title, metrics in (
        ("How tasks ended, with 95% intervals", GROUPS["outcomes"]),
        ("Capabilities, with 95% intervals", CAPABILITIES),
    ):
        if standings.has(metrics):
            yield _rates(title, standings, metrics)
    yield from _grid(figures.signals(standings))
    if standings.has(GROUPS["trouble"]):
        yield _rates("Trouble, with 95% intervals", standings, GROUPS["trouble"])
    yield from _further(component, arms, shown)
    legend = standings.legend() + [_COMPANIONS] * standings.has_conditional_rates
    yield Text("".join(f"{line}\n" for line in legend), "dim")


def _leaderboard(standings: Standings, *, bars: bool) -> RenderableType:
    leading = {arm: each for arm in standings.arms if (each := standings.effect(arm))}
    further: dict[str, dict[str, str | Text]] = {
        "rank": {arm: places(each.rank_lower, each.rank_upper) for arm, each in leading.items()},
        "open-weight rank": {
            arm: places(each.open_rank_lower, each.open_rank_upper) for arm, each in leading.items()
        },
    }
    if bars and (reach := standings.reach):
        further[_scale(standings)] = {arm: _bar(each, reach) for arm, each in leading.items()}
    further = {heading: column for heading, column in further.items() if any(column.values())}
    table = plain_table(
        f"Net improvement, {standings.scale} against the average",
        printable(standings.component),
        *("sessions", "estimate", "95% interval", "plain average", "basis", *further),
    )
    if bars and standings.reach:
        table.columns[-1].no_wrap = True
    for arm in standings.arms:
        if (estimate := leading.get(arm)) is None:
            table.add_row(printable(arm), "-", "-", "-", "-", "no scores")
            continue
        cells = [column[arm] or "-" for column in further.values()]
        table.add_row(
            printable(arm), f"{estimate.sessions:,}", *_effect_cells(estimate, standings.gap), *cells
        )
    return table


def _scale(standings: Standings) -> str:
    low, high = standings.gap(-standings.reach), standings.gap(standings.reach)
    return f"{low:<{_HALF_BAR}}0{high:>{_HALF_BAR}}"


def _bar(estimate: Estimate | None, reach: float) -> Text:
    """The interval on a line that runs from -`reach` to `reach`."""
    cells = list("·" * _HALF_BAR + "│" + "·" * _HALF_BAR)
    if estimate is None or is_plain(estimate) or estimate.value is None:
        return Text("")
    lower, value, upper = (
        _HALF_BAR + round((each or 0) / reach * _HALF_BAR)
        for each in (estimate.lower, estimate.value, estimate.upper)
    )
    cells[lower : upper + 1] = ["┿" if at == _HALF_BAR else "━" for at in range(lower, upper + 1)]
    cells[value] = "●"
    drawn = "".join(cells)
    inside = drawn[lower : upper + 1], _COLOURS[side(estimate)]
    return Text.assemble((drawn[:lower], "dim"), inside, (drawn[upper + 1 :], "dim"))


def _grid(grid: Grid | None) -> Iterator[RenderableType]:
    if grid is None:
        return
    headings = [
        *grid.names,
        *(each[0].lower() + each[1:] if each in _TITLES else each for each in grid.headings),
    ]
    title = printable(f"{grid.title}, with 95% intervals")
    table = plain_table(title, *map(printable, headings))
    table.min_width = len(title)
    for column in table.columns[: len(grid.names)]:
        column.justify = "left"
    for names, cells in grid.rows:
        below = ("".join(f"\n{line}" for line in each.notes) for each in cells)
        texts = (
            Text.assemble((printable(each.figure), _COLOURS[each.side]), (more, "dim"))
            for each, more in zip(cells, below, strict=True)
        )
        table.add_row(*map(printable, names), *texts)
    yield table
    if grid.note:
        yield Text(printable(grid.note) + "\n", "dim")


def _effect_cells(estimate: Estimate, gap: Callable[[float | None], str]) -> tuple[RenderableType, ...]:
    if estimate.value is None:
        return "none", "-", gap(estimate.naive), "refused"
    interval = f"{gap(estimate.lower)} to {gap(estimate.upper)}"
    if is_plain(estimate):
        # A plain difference must not stand where readers look for the effect.
        return "none", "-", f"{gap(estimate.value)} ({interval})", estimate.basis
    value = Text(gap(estimate.value) + mark(estimate), _COLOURS[side(estimate)])
    return value, interval, gap(estimate.naive), estimate.basis


def _rates(title: str, standings: Standings, metrics: Sequence[Metric]) -> RenderableType:
    table = plain_table(title, printable(standings.component), *(metric.title.lower() for metric in metrics))
    for arm in standings.arms:
        table.add_row(printable(arm), *(_rate_in_context(arm, metric, standings) for metric in metrics))
    return table


def _rate_in_context(arm: str, metric: Metric, standings: Standings) -> Text:
    shown = standings.shown
    text = _rate(shown.get((arm, metric.name)))
    beside = [_whole(shown.get((arm, each.name))) for each in COMPANIONS.get(metric.name, ())]
    if rank := standings.rank(arm, metric.name):
        text.append(f"\n{rank}", "dim")
    if has_value(shown.get((arm, metric.name))) and set(beside) - {"-"}:
        text.append("\n" + " / ".join(beside), "dim")
    return text


def _whole(estimate: Estimate | None) -> str:
    if estimate is None or (value := estimate.value) is None:
        return "-"
    return ("<1%" if 0 < value <= 0.005 else f"{value:.0%}") + mark(estimate)


def _further(component: str, arms: list[str], shown: Shown) -> Iterator[RenderableType]:
    """A column that is empty or all zeros says nothing, and is left out."""
    telling = {metric for (_, metric), estimate in shown.items() if estimate.value}
    telling -= {"exit_zero_share", "raw_net_signal"}  # Other tables have them.
    if metrics := [metric for metric in GROUPS["further"] if metric.name in telling]:
        title = "Further figures (JSON and CSV hold their intervals)"
        table = plain_table(title, component, *(textwrap.fill(each.title.lower(), 9) for each in metrics))
        for arm in arms:
            table.add_row(printable(arm), *(_figure(each, shown.get((arm, each.name))) for each in metrics))
        yield table


def _figure(metric: Metric, estimate: Estimate | None) -> str:
    if estimate is None or (value := estimate.value) is None:
        return "-"
    if metric.unit == "ratio":
        return percent(value) + mark(estimate)
    if metric.least is None:
        return f"{round(value, 2) + 0:+.2f}{mark(estimate)}"
    return f"{value:,.{0 if value >= 100 else 1}f}{mark(estimate)}"


def _rate(estimate: Estimate | None) -> Text:
    if estimate is None or estimate.value is None or estimate.lower is None or estimate.upper is None:
        return Text("-")
    interval = f"{estimate.lower * 100:.1f}-{estimate.upper * 100:.1f}"
    return Text.assemble(percent(estimate.value), mark(estimate), "\n", (interval, "dim"))


def _model_calls(activity: list[Activity]) -> RenderableType:
    table = plain_table(
        "Failed model calls and fallbacks", "model", "calls", "failed", "answered instead by", prose=True
    )
    for entry in activity:
        counts = f"{entry.model_calls:,}", f"{entry.failed_model_calls:,}"
        table.add_row(printable(entry.model), *counts, printable(counted(entry.fallbacks)) or "-")
    return table


def _commands(activity: list[Activity]) -> RenderableType:
    table = plain_table(
        "Shell commands, by the model that issued them",
        "model",
        *("commands", "exit 0", "model's fault", "expected", "environment", "cancelled"),
    )
    for entry in activity:
        failed = entry.failed_commands
        counts = [failed.get("model", 0) + failed.get("unknown", 0)]
        counts += [failed.get(fault, 0) for fault in ("expected", "environment", "cancelled")]
        row = [entry.commands, entry.commands_exit_zero, *counts]
        table.add_row(printable(entry.model), *(f"{count:,}" for count in row))
    return table
