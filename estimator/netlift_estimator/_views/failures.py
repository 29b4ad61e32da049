"""Failure clusters for a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from datetime import UTC, datetime

from rich.console import RenderableType
from rich.text import Text

from netlift_estimator._failures.patterns import readable
from netlift_estimator._model.results import FailureCluster
from netlift_estimator._views.console import plain_table, printable

LOST = (
    "A lost task failed or was left at an objection. The excess is over similar tasks without the failure, "
    "with a 95% interval, and need not be its doing."
)
BLANKS = "… stands for words that are not kept, as they could be a user's."


def failure_table(clusters: Sequence[FailureCluster], *, details: bool = False) -> RenderableType:
    table = plain_table(
        "Costliest failures",
        "id",
        "failure",
        "excess",
        "tasks lost",
        "sessions",
        "times",
        "trend",
        prose=True,
    )
    table.columns[0].no_wrap = True
    table.columns[1].justify = "left"
    for cluster in clusters:
        text = Text(printable(cluster.title), "bold" if details else "")
        for line in places(cluster):
            text.append(f"\n{printable(line)}", "not bold")
        for line in evidence(cluster) if details else ():
            text.append(f"\n{printable(line)}", "not bold dim")
        counts = (
            f"{cluster.tasks_lost:,} of {cluster.tasks:,}",
            f"{cluster.sessions:,}",
            f"{cluster.occurrences:,}",
        )
        table.add_row(cluster.id, text, "\n".join(filter(None, excess(cluster))), *counts, trend(cluster))
    table.caption, table.caption_justify = note(clusters, details=details), "left"
    return table


def note(clusters: Sequence[FailureCluster], *, details: bool) -> str:
    shown = (text for each in clusters for text in (each.title, *(evidence(each) if details else ())))
    return LOST + f" {BLANKS}" * any("…" in text for text in shown)


def excess(cluster: FailureCluster) -> tuple[str, str]:
    """In tasks, and its interval."""
    if (found := cluster.excess) is None:
        return "unknown", ""
    digits = 1 if max(-found.lower, found.upper) < 10 else 0
    value, lower, upper = (f"{round(each, digits) + 0:+,.{digits}f}" for each in astuple(found))
    return value, f"{lower} to {upper}"


def trend(cluster: FailureCluster) -> str:
    if cluster.trend in ("rising", "falling"):
        return f"{cluster.trend}, {cluster.earlier_share:.0%} to {cluster.recent_share:.0%}"
    return "-" if cluster.trend == "unknown" else cluster.trend


def places(cluster: FailureCluster) -> list[str]:
    return [
        f"On {each.of} {each.name}: {each.share:.0%} of cases, {each.traffic_share:.0%} of traffic"
        for each in cluster.sits_on
    ]


def evidence(cluster: FailureCluster, *, examples: bool = True) -> list[str]:
    said = readable(cluster.template)
    lines = {
        "When": _period(cluster),
        "Typical error": "" if said in cluster.title else said,
        "Fault": "the environment's" if cluster.fault == "environment" and cluster.source != "turn" else "",
        "Worked next": counted(cluster.worked_next),
        "Models": counted(cluster.models),
        "Sessions": " ".join(cluster.session_ids[: 2 * examples]),
        "Traces": " ".join(cluster.trace_ids[: 2 * examples]),
    }
    return [f"{heading}: {text}" for heading, text in lines.items() if text]


def _period(cluster: FailureCluster) -> str:
    if cluster.first_seen is None or cluster.last_seen is None:
        return ""
    first, last = (
        f"{datetime.fromtimestamp(at, UTC):%F %H:%M}" for at in (cluster.first_seen, cluster.last_seen)
    )
    return f"{first} UTC" if first == last else f"{first} to {last.removeprefix(first[:11])} UTC"


def counted(counts: Mapping[str, int]) -> str:
    shown = [f"{name} ({count:,})" for name, count in list(counts.items())[:3]]
    return ", ".join(shown) + ", ..." * (len(counts) > len(shown))
