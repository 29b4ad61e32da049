"""The report on one screen: verdicts, one table, the costliest failures and the gravest warnings."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from netlift_estimator._model.results import JOINED, FailureCluster, Report
from netlift_estimator._model.units import in_unit
from netlift_estimator._outcomes.metrics import METRICS, NET_IMPROVEMENT, cost
from netlift_estimator._views import failures
from netlift_estimator._views.alarms import alarm_line
from netlift_estimator._views.console import printable
from netlift_estimator._views.figures import cell
from netlift_estimator._views.markdown import extent
from netlift_estimator._views.standings import Chapter, Standings, chapters, has_value, is_plain, side

MOST_LINES = 30
MOST_FAILURES = MOST_WARNINGS = 3

_COLOURS = {"better": "green", "worse": "red", "": ""}
_GRAVE = re.compile(r"\b(?:failed|refused|damaged|mismatch|lost|no longer|not being)\b", re.IGNORECASE)
_OMISSION = re.compile(r"\b(?:left out|leaves out|skipped)\b", re.IGNORECASE)
_SHARE = re.compile(r"\b(\d{1,12}) of ([1-9]\d{0,12}) ")
_UNSTATED_SHARE = 0.05
_ADVICE = re.compile(r"scored sessions a week, randomising")

_SPARE_COLUMNS = ("plain average", cost.title.lower(), "sessions", "needs")
"""In the order in which a narrow terminal loses them."""
_ROOMS = ((8, 4, 3), (6, 3, 3), (5, 3, 2), (4, 2, 2), (3, 2, 1), (2, 2, 1))

Question = tuple[Chapter, Standings]


@dataclass(frozen=True, slots=True)
class Summary:
    body: RenderableType
    warnings: list[str]
    closing: Text


@dataclass(frozen=True, slots=True)
class _Room:
    questions: int
    arms: int
    """Of each question."""
    warning_lines: int
    alarms: int


def summary(report: Report, console: Console, next_step: str) -> Summary:
    """The fullest that fits. A verdict is never cut, as its last sentences may qualify its first."""
    found = sorted(chapters(report), key=lambda each: -(each.coverage.sessions if each.coverage else 0))
    for questions, room in product((3, 2, 1), _ROOMS):
        made = _within(_Room(questions, *room), found, report.warnings, console.width, next_step)
        if _height(made, console) <= MOST_LINES:
            return made
    return _within(_Room(1, 2, 1, 1), found, report.warnings, console.width, next_step)


def gravest_warnings(warnings: Sequence[str]) -> list[str]:
    """Faults first, then what leaves out the largest share, and advice last."""
    return sorted(
        warnings,
        key=lambda each: (not _GRAVE.search(each), -_share_left_out(each), bool(_ADVICE.search(each))),
    )


def _share_left_out(warning: str) -> float:
    if not _OMISSION.search(warning):
        return 0
    found = _SHARE.search(warning.replace(",", ""))
    return int(found[1]) / int(found[2]) if found else _UNSTATED_SHARE


def _height(made: Summary, console: Console) -> int:
    warnings = sum(-(-Text(f"Warning: {each}").cell_len // console.width) for each in made.warnings)
    return len(console.render_lines(Group(made.body, made.closing))) + warnings


def _within(room: _Room, found: list[Chapter], warnings: list[str], width: int, next_step: str) -> Summary:
    asked = sorted(
        (
            (chapter, each)
            for chapter in found
            for each in chapter.standings
            if JOINED not in each.component or len(chapter.standings) == 1
        ),
        key=lambda question: not question[1].has_lead,
    )
    # Beside a real comparison, a component with one arm is not worth a line.
    asked = [each for each in asked if len(each[1].arms) > 1] or asked
    shown, several = asked[: room.questions], len(found) > 1
    alarms = [f"{each.agent}: " * several + alarm_line(each) for chapter in found for each in chapter.raised]
    clusters = sorted(
        (each for chapter in found for each in chapter.failures), key=lambda each: each.costliness
    )
    blocks: list[RenderableType] = [Text(printable(each), "red") for each in alarms[: room.alarms]]
    blocks += _verdicts(shown, several_components=len({each.component for _, each in asked}) > 1)
    if shown:
        blocks += ["", *_arms(shown, room.arms, width)]
    else:
        blocks += (_heading(each, "") for each in found[: room.questions])
        blocks.append(
            "No session names a model, so there is nothing to compare." if found else "No sessions yet."
        )
    if clusters:
        blocks += ["", _failures(clusters[:MOST_FAILURES], width, with_agent=several)]
    hidden = {
        "alarm": len(alarms) - room.alarms,
        "verdict": len(asked) - len(shown),
        "row": sum(max(0, len(each.arms) - room.arms) for _, each in shown),
        "warning": len(warnings) - MOST_WARNINGS,
    }
    more = ", ".join(
        f"{count:,} more {noun}{'s' * (count > 1)}" for noun, count in hidden.items() if count > 0
    )
    longest = max(40, room.warning_lines * width - len("Warning: "))
    return Summary(
        Group(*blocks, ""),
        [
            textwrap.shorten(printable(each), longest, placeholder=" …")
            for each in gravest_warnings(warnings)[:MOST_WARNINGS]
        ],
        Text(printable(f"--full gives the rest{f', with {more}' if more else ''}. Next: {next_step}")),
    )


def _verdicts(shown: Sequence[Question], *, several_components: bool) -> Iterator[Text]:
    for chapter, standings in shown:
        first, stop, rest = " ".join(filter(None, [standings.verdict(), standings.outlook()])).partition(". ")
        yield _heading(chapter, f", {standings.component}" * several_components)
        yield Text.assemble((printable(first + stop), "bold"), printable(rest))


def _heading(chapter: Chapter, component: str) -> Text:
    period = f": {extent(chapter.coverage)}" if chapter.coverage else ""
    return Text(printable(chapter.agent + component + period), "dim")


def _arms(shown: Sequence[Question], most: int, width: int) -> Iterator[RenderableType]:
    components = {each.component for _, each in shown}
    rows = [
        {
            "agent": Text(printable(chapter.agent) if len({each.agent for each, _ in shown}) > 1 else ""),
            "arm" if len(components) > 1 else standings.component: Text(printable(arm)),
            **_figures(standings, arm),
        }
        for chapter, standings in shown
        for arm in standings.arms[:most]
    ]
    order = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name == "needs")
    headings = [name for name in order if any(row.get(name) for row in rows)]
    for spare in _SPARE_COLUMNS:
        widths = (max(len(name), *(row[name].cell_len for row in rows if name in row)) for name in headings)
        if spare in headings and sum(widths) + 2 * (len(headings) - 1) > width:
            headings.remove(spare)
    table = compact_table(headings, left=("agent", "arm", "needs", *components))
    for row in rows:
        table.add_row(*(row.get(name) or "-" for name in headings))
    yield table
    texts = "".join(each.plain for row in rows for name, each in list(row.items())[2:] if name in headings)
    said = [f"Net improvement is {shown[0][1].scale} against the average."] * ("net improvement" in headings)
    said += ["* is a plain figure, which also reflects who got which tasks."] * ("*" in texts)
    said += ["~ includes young sessions."] * ("~" in texts)
    yield from [Text(" ".join(said), "dim")] * bool(said)


def _figures(standings: Standings, arm: str) -> dict[str, Text]:
    metric = standings.headline
    estimate, price = (standings.shown.get((arm, name)) for name in (metric, cost.name))
    if estimate is None:
        return {}
    found, title = cell(estimate), METRICS[metric].title.lower() if metric in METRICS else metric
    causal = has_value(estimate) and not is_plain(estimate)
    plain = in_unit(estimate.naive, estimate.unit, signed=metric == NET_IMPROVEMENT.name)
    return {
        "sessions": Text(f"{estimate.sessions:,}"),
        title: Text(
            printable(found.figure) if has_value(estimate) else "",
            _COLOURS[side(estimate) if metric == NET_IMPROVEMENT.name else ""],
        ),
        "95% interval": Text(found.interval),
        "plain average": Text(printable(plain) if causal and estimate.basis == "adjusted" else ""),
        cost.title.lower(): Text(cell(price).figure if has_value(price) else ""),
        "needs": Text("" if causal else standings.needs(arm, metric) or ""),
    }


def _failures(clusters: Sequence[FailureCluster], width: int, *, with_agent: bool) -> Table:
    excess = any(each.excess for each in clusters)
    headings = [
        "costliest failures",
        *["lost beyond similar tasks" if width >= 100 else "excess lost"] * excess,
        "tasks lost",
        "id",
    ]
    table = compact_table(headings, left=headings[:1])
    for each in clusters:
        value, interval = failures.excess(each)
        title = Text(printable(f"{each.agent}: " * with_agent + each.title))
        lost = f"{each.tasks_lost:,} of {each.tasks:,}"
        table.add_row(title, *[value + f" ({interval})" * bool(interval)] * excess, lost, each.id)
    return table


def compact_table(headings: Sequence[str], left: Sequence[str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for each in headings:
        table.add_column(Text(printable(each)), justify="left" if each in left else "right", overflow="fold")
    return table
