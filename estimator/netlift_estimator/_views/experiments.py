"""Experiments in words."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from rich.console import Console, RenderableType
from rich.text import Text

from netlift_estimator._model.experiment import ExperimentStatus
from netlift_estimator._views.console import plain_table, printable


def day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%F}"


def name(status: ExperimentStatus) -> str:
    if status.prompt is None:
        return f"{status.component}: {status.id}"
    return (
        f"{status.prompt}: {status.challenger} against {status.incumbent}"
        + ", after promotion" * status.holdback
    )


def dates(status: ExperimentStatus) -> str:
    if status.began is None:
        return ""
    if status.ended and day(status.began) == day(status.ended):
        return f"on {day(status.began)}"
    return f"{day(status.began)} to {day(status.ended)}" if status.ended else f"from {day(status.began)}"


def decision(status: ExperimentStatus) -> str:
    said = status.decision.replace("_", " ") + (f" on {day(status.decided)}" if status.decided else "")
    return f"rolled back on {day(status.withdrawn)}, after a promotion" if status.withdrawn else said


def result(status: ExperimentStatus) -> str:
    return f"{status.reason} {status.forecast}" if status.forecast else status.reason


def experiment_table(statuses: Sequence[ExperimentStatus], title: str = "Experiments") -> RenderableType:
    table = plain_table(title, "experiment", "dates", "sessions", "decision", "result", prose=True)
    for column in (1, 3, 4):
        table.columns[column].justify = "left"
    for each in statuses:
        cells = name(each), dates(each), f"{each.sessions:,}", decision(each), result(each)
        table.add_row(*map(printable, cells))
    return table


def print_experiments(statuses: Sequence[ExperimentStatus], console: Console) -> None:
    groups = defaultdict(list)
    for each in statuses:
        groups[each.agent + (f" in {each.environment}" if each.environment else "")].append(each)
    for heading, own in sorted(groups.items()):
        console.rule(Text(printable(heading), "bold"), align="left")
        console.print(experiment_table(own, ""))
    if not statuses:
        console.print('No experiments yet. netlift.assign(..., experiment="NAME") begins one.')
