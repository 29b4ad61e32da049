"""`netlift tune`: prompt experiments in a running service."""

import math
import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._cli.propose import propose
from netlift_estimator._cli.services import prompt_statuses, service_url
from netlift_estimator._cli.sessions import Format
from netlift_estimator._cli.tune_output import forecast_text, print_proposal, print_status
from netlift_estimator._model.errors import InputError
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._views.console import open_console, printable

tune = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Propose a better prompt, and test it on live traffic."
)
tune.command(short_help="Suggest lines against the costliest failures.")(propose)

ServiceArgument = Annotated[
    str, typer.Argument(metavar="SERVICE", help="The URL of `netlift serve`, or its data folder.")
]
VersionArgument = Annotated[
    str | None,
    typer.Argument(metavar="[VERSION]", help="Such as v2. Default: the newest.", show_default=False),
]
AgentOption = Annotated[str | None, typer.Option(metavar="NAME", help="The agent, if there are several.")]
NameOption = Annotated[
    str | None,
    typer.Option("--name", metavar="NAME", help="The name given to netlift.prompt, if there are several."),
]


@tune.command()
def start(
    service: ServiceArgument,
    line: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A line for the challenger to add. Default: the waiting proposal."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The failure that --line should cut. Default: failed tasks."),
    ] = None,
    share: Annotated[float, typer.Option(metavar="X", help="The challenger's share of sessions.")] = 0.5,
    yes: Annotated[
        bool, typer.Option("--yes", help="Approve the waiting proposal without being asked.")
    ] = False,
    again: Annotated[bool, typer.Option("--again", help="Try a line that has lost before.")] = False,
    agent: AgentOption = None,
    name: NameOption = None,
) -> None:
    """Test a challenger on a share of sessions. It needs NETLIFT_TUNE_TOKEN."""
    # Imported here so that --help stays quick.
    from netlift_estimator._pipeline.remote import fetch
    from netlift_estimator._tuning.proposals import checked_line
    from netlift_estimator._tuning.tuner import Started

    url, line = service_url(service), [checked_line(each) for each in line or ()]
    if not math.isfinite(share):
        raise InputError("--share must be a number, such as 0.5.")
    if cluster and not line:
        raise InputError("--cluster goes with --line. `netlift tune propose --cluster ID` suggests one.")
    asked: dict[str, Any] = {"agent": agent, "name": name, "lines": line, "cluster": cluster}
    asked = (asked if line else _approved(url, agent, name, yes=yes)) | {"share": share, "again": again}
    started = fetch(url, "/api/v1/experiments/start", Started, asked)
    console = open_console()
    print_status(started.prompt, console, most=1)
    console.print(forecast_text(started))
    if started.these_users_only:
        console.print(
            "There are few users, so sessions count singly and the result holds for these users only."
        )
    if not started.horizon:
        print_warnings(["The service's horizon is 0, so a session may be counted before it has ended."])


def _approved(url: str, agent: str | None, name: str | None, *, yes: bool) -> dict[str, Any]:
    statuses = prompt_statuses(Sources(url))
    fitting = [each for each in statuses if agent in (None, each.agent) and name in (None, each.name)]
    waiting = [(each, each.waiting) for each in fitting if each.waiting]
    if not waiting:
        raise InputError("No proposal is waiting. See `netlift tune status`, or give your own with --line.")
    if len(waiting) > 1:
        raise InputError("Several proposals are waiting. Choose one with --agent and --name.")
    [(status, proposal)] = waiting
    print_proposal(proposal, open_console())
    if not yes and not sys.stdin.isatty():
        raise InputError("A proposal needs a person's approval. Run this in a terminal, or add --yes.")
    if not yes:
        typer.confirm("Test this on live traffic?", abort=True)
    return {
        "agent": status.agent,
        "name": status.name,
        "lines": [proposal.line],
        "cluster": proposal.cluster.id,
    }


@tune.command(short_help="Show versions, experiments and the waiting proposal.")
def status(
    service: ServiceArgument, format: Annotated[Format, typer.Option(help="How to print it.")] = Format.TABLE
) -> None:
    """Show each prompt's version, its experiments and decisions, and the proposal that is waiting."""
    named = Sources.named([service])
    statuses = prompt_statuses(named if named.folders else Sources(service_url(service)))
    if format is Format.JSON:
        print_json({"prompts": list(map(asdict, statuses))}, indent=2)
        return
    console = open_console()
    for each in statuses:
        print_status(each, console)
    if not statuses:
        console.print("No prompts yet. Have the agent get its prompt from netlift.prompt().")


@tune.command()
def stop(
    service: ServiceArgument,
    version: VersionArgument = None,
    agent: AgentOption = None,
    name: NameOption = None,
) -> None:
    """End a version's experiment or holdback. New sessions get the current version."""
    _act("stop", service, agent=agent, name=name, version=version)


@tune.command(short_help="Adopt the challenger without waiting for proof.")
def promote(
    service: ServiceArgument,
    version: VersionArgument = None,
    agent: AgentOption = None,
    name: NameOption = None,
) -> None:
    """Make the challenger the current version without waiting for proof. A holdback follows."""
    _act("promote", service, agent=agent, name=name, version=version)


@tune.command(short_help="Withdraw a version.")
def rollback(
    service: ServiceArgument,
    version: VersionArgument = None,
    current: Annotated[
        bool, typer.Option("--current", help="Without VERSION, withdraw the one that was promoted last.")
    ] = False,
    agent: AgentOption = None,
    name: NameOption = None,
) -> None:
    """Withdraw a version, from sessions under way too."""
    _act("rollback", service, agent=agent, name=name, version=version, current=current)


def _act(action: str, service: str, **asked: object) -> None:
    from netlift_estimator._pipeline.remote import fetch
    from netlift_estimator._tuning.views import Changed

    changed = fetch(service_url(service), f"/api/v1/experiments/{action}", Changed, asked)
    console = open_console()
    console.print(printable(changed.done))
    print_status(changed, console, most=1)


@tune.command(short_help="Print the variants as a file to keep in git.")
def variants(service: ServiceArgument) -> None:
    """Print the variants as a file for netlift.init(prompts=...), to keep in git."""
    from netlift_estimator._pipeline.remote import fetch

    print_json(fetch(service_url(service), "/api/v1/prompts", dict), indent=2)
