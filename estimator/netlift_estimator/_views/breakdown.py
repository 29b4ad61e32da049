"""Plain rates by project or week, as a terminal's tables and as CSV."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, fields
from typing import TextIO

from rich.console import Console
from rich.text import Text

from netlift_estimator._model.results import SESSION_SCORE, GroupRate
from netlift_estimator._views.console import percent, plain_table, printable
from netlift_estimator._views.spreadsheet import cell

_HEADINGS = {
    SESSION_SCORE: "score",
    "task_completion": "task completion",
    "bash_reliability": "bash reliability",
    "complaint_share": "complaint",
    "correction_share": "correction",
}


def write_rates(rates: Sequence[GroupRate], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(field.name for field in fields(GroupRate))
    writer.writerows(map(cell, astuple(rate)) for rate in rates)


def print_rates(rates: Sequence[GroupRate], by: str, console: Console) -> None:
    tables: defaultdict[tuple[str, str], list[GroupRate]] = defaultdict(list)
    for rate in rates:
        if rate.metric in _HEADINGS:
            tables[rate.agent, rate.component].append(rate)
    if not tables:
        console.print("No scored sessions yet.")
        return
    for (agent, component), own in tables.items():
        metrics = [name for name in _HEADINGS if any(rate.metric == name for rate in own)]
        lines: defaultdict[tuple[str | None, str], dict[str, GroupRate]] = defaultdict(dict)
        for rate in own:
            lines[rate.group, rate.arm][rate.metric] = rate
        table = plain_table(
            f"{printable(agent)}: plain rates by {by}, with 95% intervals",
            "week of" if by == "week" else by,
            *(printable(component), "sessions", *(_HEADINGS[name] for name in metrics)),
        )
        table.columns[1].justify = "left"
        in_percent = all(rate.lower >= 0 and rate.upper <= 1 for rate in own)
        for (group, arm), line in lines.items():
            sessions = max(rate.sessions for rate in line.values())
            figures = (_figure(line.get(name), in_percent) for name in metrics)
            table.add_row(printable(group or "(not recorded)"), printable(arm), f"{sessions:,}", *figures)
        console.print(table)
    console.print(
        "These figures also reflect the tasks that each arm got, so gaps are not causal.", style="dim"
    )
    if any(rate.caveats for own in tables.values() for rate in own):
        console.print("*: from fewer than five users, and says nothing of others.", style="dim")


def _figure(rate: GroupRate | None, in_percent: bool) -> Text:
    if rate is None:
        return Text("-")
    value, interval = f"{rate.value:.4g}", f"{rate.lower:.4g} to {rate.upper:.4g}"
    if in_percent:
        value, interval = percent(rate.value), f"{rate.lower * 100:.1f}-{rate.upper * 100:.1f}"
    return Text.assemble(value, "*" * bool(rate.caveats), "\n", (interval, "dim"))
