"""Options that several commands share."""

from typing import Annotated

import typer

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
    typer.Option(
        metavar="TIME",
        help="Sessions that started from this date, or 7d ago. For a backend the default is 28d.",
    ),
]
UntilOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="Sessions that started before this date.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="Only sessions with this feature, environment, release, experiment, project, session, trace or "
        "user. Also KEY!=VALUE. It may be repeated.",
    ),
]
ByOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FEATURE",
        help="Estimate each segment of a feature, a table's column, project, release, week, task_type or "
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
    typer.Option(
        metavar="URL", help="A trace's address in your own viewer, with {trace} in place of its id."
    ),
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
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do that instead.")
]
