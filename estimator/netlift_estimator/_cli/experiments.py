"""`netlift experiments`."""

from dataclasses import asdict
from typing import Annotated

import typer

from netlift_estimator._cli import rows
from netlift_estimator._cli.options import (
    SinceOption,
    SourceNames,
    UntilOption,
    UserFolderOption,
    WhereOption,
)
from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._cli.sessions import Format
from netlift_estimator._model.experiment import ExperimentStatus
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._store.folder import prompts_folder
from netlift_estimator._views.console import open_console
from netlift_estimator._views.experiments import print_experiments


def experiments(
    sources: SourceNames,
    format: Annotated[Format, typer.Option(help="How to print the result.")] = Format.TABLE,
    since: SinceOption = None,
    until: UntilOption = None,
    where: WhereOption = None,
    user_folder: UserFolderOption = None,
) -> None:
    """List the tests of arms and the trials of prompts, each with its result or how long it has left.

    A service or its folder gives its whole history. With a period or a filter, or from files, the tests are
    judged on those sessions alone.
    """
    selection = rows.Selection(
        sources=sources, since=since, until=until, where=where, user_folder=user_folder
    )
    found, warnings = [] if selection.query.is_narrow else _history(Sources.named(sources)), []
    if not found:
        report = selection.report()
        found, warnings = report.experiments, report.warnings
    if format is Format.JSON:
        print_json({"experiments": list(map(asdict, found)), "warnings": warnings}, indent=2)
    else:
        print_experiments(found, open_console())
    print_warnings(warnings)


def _history(named: Sources) -> list[ExperimentStatus]:
    # Imported here so that --help stays quick.
    from netlift_estimator._pipeline.remote import fetch
    from netlift_estimator._tuning.store import HistoryStore
    from netlift_estimator._tuning.views import Statuses, all_statuses

    if named.service:
        return fetch(named.service, "/api/v1/experiments", Statuses).experiments
    folders = [] if named.files or named.backends else named.folders
    return [each for folder in folders for each in all_statuses(HistoryStore(prompts_folder(folder)).read())]
