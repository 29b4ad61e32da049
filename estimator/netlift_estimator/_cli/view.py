"""`netlift view`."""

import sys
from typing import Annotated

import typer

from netlift_estimator._cli import options, rows


def view(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE...]",
            help="Files or folders of traces or logs, a data folder, or a service's or backend's URL. "
            "By default, the logs of your coding agents.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 0,
    by: options.ByOption = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    where: options.WhereOption = None,
    horizon: options.HorizonOption = None,
    classifier: options.ClassifierOption = None,
    user_folder: options.UserFolderOption = None,
    models: options.ModelsOption = None,
    metric: options.MetricOption = None,
    measure: options.MeasureOption = None,
    better: options.BetterOption = None,
    outcomes_file: options.OutcomesFileOption = None,
    config: options.ConfigOption = None,
    id: options.IdOption = None,
    trace_url: options.TraceUrlOption = None,
) -> None:
    """Explore traces or logs in a browser on this machine, from the verdict down to each conversation."""
    selection = rows.Selection.of(locals() | {"content": True})
    if url := selection.service():
        print(f"This service has its own explorer: {selection.address(url)}")
        return
    # Imported here so that --help stays quick.
    from netlift_estimator._cli.viewed import Viewed, serve
    from netlift_estimator._service.network import listen, listening_address, local_url
    from netlift_estimator._service.settings import checked_trace_url

    loopback, trace_url = listening_address("127.0.0.1"), checked_trace_url(trace_url, "--trace-url")
    with listen(loopback, port, "--port") as listener:
        print("Reading the sessions.", file=sys.stderr)
        source = Viewed(selection, trace_url)
        print(
            f"Open {local_url(loopback, listener.getsockname()[1])}/ in a browser. Ctrl-C stops it.",
            flush=True,
        )
        serve(source, listener)
