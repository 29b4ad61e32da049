"""Failure clusters for a terminal."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from rich.console import RenderableType
from rich.text import Text

from netlift_estimator._model.results import FailureCluster
from netlift_estimator._views.console import plain_table, printable

LOST = "A lost task failed or was left at an objection. The failure that it had need not be the cause."


def failure_table(clusters: Sequence[FailureCluster], *, details: bool = False) -> RenderableType:
    table = plain_table("Costliest failures", "id", "failure", "tasks lost", "sessions", "times", "trend")
    table.columns[0].no_wrap = True
    table.columns[1].justify = "left"
    for cluster in clusters:
        text = Text(printable(cluster.title), "bold" if details else "")
        for line in places(cluster):
            text.append(f"\n{printable(line)}", "not bold")
        for line in evidence(cluster) if details else ():
            text.append(f"\n{printable(line)}", "not bold dim")
        counts = f"{cluster.tasks_lost:,} of {cluster.tasks:,}", f"{cluster.sessions:,}"
        table.add_row(cluster.id, text, *counts, f"{cluster.occurrences:,}", trend(cluster))
    table.caption, table.caption_justify = LOST, "left"
    return table


def trend(cluster: FailureCluster) -> str:
    if cluster.trend in ("rising", "falling"):
        return f"{cluster.trend}, {cluster.earlier_share:.0%} to {cluster.recent_share:.0%}"
    return "-" if cluster.trend == "unknown" else cluster.trend


def places(cluster: FailureCluster) -> list[str]:
    return [
        f"On {each.of} {each.name}: {each.share:.0%} of cases, {each.traffic_share:.0%} of traffic"
        for each in cluster.sits_on
    ]


def evidence(cluster: FailureCluster) -> list[str]:
    said = cluster.template if cluster.template and cluster.template not in cluster.title else ""
    lines = {
        "When": _period(cluster),
        "Typical error": said,
        "Fault": "the environment's" if cluster.fault == "environment" and cluster.source != "turn" else "",
        "Worked next": counted(cluster.worked_next),
        "Models": counted(cluster.models),
        "Traces": " ".join(cluster.trace_ids[:2]),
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
