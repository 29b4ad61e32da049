"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Direction(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description)


SourcesArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE...]",
        help="Files or folders of traces or logs, a data folder, a service or backend URL, or a table. "
        "By default, the logs of your coding agents.",
    ),
]
HorizonOption = Annotated[
    str | None, _option("DURATION", "Score only this much of each session. For files the default is 0: all.")
]
ModelsOption = Annotated[
    Path | None, _option("FILE", "A TOML file of model aliases, open weights and prices.")
]
MetricOption = Annotated[
    str | None, _option("NAME", "What the verdict is about: an outcome of your own, or a built-in metric.")
]
MeasureOption = Annotated[
    str | None,
    _option(
        "NAME",
        "What corrects the score: an outcome of your own, labels, judge, or score for nothing. "
        "By default, the better of labels and judge.",
    ),
]
BetterOption = Annotated[
    Direction | None,
    typer.Option(
        case_sensitive=False, help="Which way is better, for a table's outcome or your own --metric."
    ),
]
OutcomesFileOption = Annotated[
    list[Path] | None, _option("FILE", "A table of your own outcomes, joined by session id.")
]
ConfigOption = Annotated[Path | None, _option("FILE", "A TOML file that describes your own outcomes.")]
ArmOption = Annotated[str | None, _option("COL", "Table: the model or prompt that a session got.")]
OutcomeOption = Annotated[str | None, _option("COL", "Table: its result, as a number or true/false.")]
TrialsOption = Annotated[
    str | None, _option("COL", "Table: the row's number of trials, whose successes --outcome counts.")
]
CovariatesOption = Annotated[str | None, _option("A,B", "Table: what was known before the arm was chosen.")]
UserOption = Annotated[str | None, _option("COL", "Table: who the session's user was.")]
IdOption = Annotated[str | None, _option("COL", "Table or --outcomes-file: the session's id.")]
TimeOption = Annotated[str | None, _option("COL", "Table: when the session started.")]
ProbabilityOption = Annotated[
    str | None, _option("COL", "Table: the chance of the arm that it got, if randomised.")
]
ClassifierOption = Annotated[
    str | None,
    typer.Option(
        "--classifier",
        metavar="CLASSIFIER",
        help="Read logs and captured text with this: a TOML file, module:function, encoder, or builtin.",
    ),
]
SinceOption = Annotated[
    str | None,
    _option("TIME", "Sessions that started from this date, or 7d ago. For a backend the default is 28d."),
]
UntilOption = Annotated[str | None, _option("TIME", "Sessions that started before this date.")]
WhereOption = Annotated[
    list[str] | None,
    _option(
        "KEY=VALUE",
        "Only sessions with this feature, environment, release, experiment, project, session, trace or "
        "user. Also KEY!=VALUE. It may be repeated.",
    ),
]
ByOption = Annotated[
    list[str] | None,
    _option(
        "FEATURE",
        "Estimate each segment of a feature, a table's column, project, release, week, task_type or "
        "language. It may be repeated.",
    ),
]
UserFolderOption = Annotated[
    int | None,
    typer.Option(
        metavar="LEVEL",
        min=1,
        help="Name each log's user after its folder at this level: 1 is the first folder below SOURCE.",
    ),
]
SourceNames = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="Files or folders of traces or logs, a data folder, or a service's or backend's URL.",
    ),
]
TraceUrlOption = Annotated[
    str | None,
    _option("URL", "A trace's address in your own viewer, with {trace} in place of its id."),
]
WorkersOption = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        max=256,
        help="Processes that read ClickHouse's spans.",
        show_default="the cores, up to 8",
    ),
]
ClusterOption = Annotated[str | None, _option("ADDRESS", "A Dask scheduler, whose workers do that instead.")]
