"""`netlift demo`."""

import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from netlift_estimator._cli.output import print_warnings
from netlift_estimator._cli.stopping import catch_stop_signals, wait_until_stopped
from netlift_estimator._model.units import points
from netlift_estimator._views.console import open_console
from netlift_estimator._views.summary import compact_table, summary

if TYPE_CHECKING:
    from netlift_estimator._demo.demo import Demo


def demo(
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives other traffic.")] = 1,
    sessions: Annotated[int, typer.Option(metavar="N", min=1, help="How many sessions to simulate.")] = 5000,
    tune: Annotated[
        bool, typer.Option("--tune", help="Show a failure become a prompt experiment and a promotion.")
    ] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Keep serving the explorer and the gauges.")] = False,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port for --serve.")] = 9464,
) -> None:
    """Simulate traffic in which the plain average misleads, and compare netlift with the truth."""
    # Imported here so that --help stays quick.
    from netlift_estimator._cli.demo_tune import run_tuning_demo

    console, port = open_console(), port if serve else 0
    with (
        run_tuning_demo(seed, port, console)
        if tune
        else _ranking(sessions, seed, port, console, serve=serve) as url
    ):
        if serve:
            print(f"Serving {url}/ and {url}/metrics. Ctrl-C stops it.", file=sys.stderr)
            wait_until_stopped(catch_stop_signals())


@contextmanager
def _ranking(sessions: int, seed: int, port: int, console: Console, *, serve: bool) -> Iterator[str]:
    from netlift_estimator._demo.demo import run_demo

    with ExitStack() as stack:
        with Progress(
            console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as progress:
            bar = progress.add_task("Simulating sessions", total=sessions)
            result = stack.enter_context(run_demo(sessions, seed, port, lambda: progress.advance(bar)))
        next_step = (
            f"read the conversations at {result.url}/"
            if serve
            else f"{_command()} demo --serve opens the explorer on this traffic."
        )
        made = summary(result.report, console, next_step)
        console.print(made.body)
        print_warnings(made.warnings)
        _print_comparison(result, console)
        console.print(f"Next: {next_step}", soft_wrap=True)
        yield result.url


def _command() -> str:
    """As the user has to type it: `make demo` runs it from an environment that is not on the PATH."""
    if shutil.which("netlift") is None and Path(sys.argv[0]).name == "netlift":
        return shlex.quote(sys.argv[0])
    return "netlift"


def _print_comparison(result: "Demo", console: Console) -> None:
    console.print("This traffic is simulated, so the truth is known. Hard requests tend to go to `large`.")
    table = compact_table(
        ("model", "true effect", "as scored", "plain average", "netlift", "95% interval"), left=("model",)
    )
    estimates = result.estimates
    for model, effect in result.truth.items():
        truth = points(effect), points(result.scored_truth[model])
        if (estimate := estimates.get(model)) is None or estimate.value is None:
            table.add_row(model, *truth, points(estimate.naive if estimate else None), "refused", "-")
        else:
            interval = f"{points(estimate.lower)} to {points(estimate.upper)}"
            table.add_row(model, *truth, points(estimate.naive), points(estimate.value), interval)
    console.print(table)
    console.print(
        "Misread tasks shrink the true effect to that `as scored`, which is what netlift estimates.\n"
        f"The {result.spans:,} spans went through the real decorators, OTLP, store and scheduler."
    )
