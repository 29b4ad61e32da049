"""`netlift doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from netlift_estimator._cli.options import (
    SinceOption,
    SourceNames,
    UntilOption,
    UserFolderOption,
    WhereOption,
)
from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._cli.sessions import Format, session_documents
from netlift_estimator._model.notes import Notes
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._views.console import open_console


def doctor(
    sources: SourceNames,
    format: Annotated[Format, typer.Option(help="How to print the result.")] = Format.TABLE,
    since: SinceOption = None,
    until: UntilOption = None,
    where: WhereOption = None,
    user_folder: UserFolderOption = None,
) -> None:
    """Check a set-up: which instrumentation was seen, what is missing or mistaken, and what cures it."""
    # Imported here so that --help stays quick.
    from netlift_estimator._views.checkup import check_up, print_checkup

    notes = Notes()
    checkups = check_up(
        session_documents(sources, notes, since=since, until=until, where=where, user_folder=user_folder)
    )
    if not checkups:
        notes.add("The service has seen no session in its window. Check where the agent exports to.")
    warnings = [*notes.messages(), *_noted_by_service(Sources.named(sources))]
    if format is Format.JSON:
        print_json({"agents": list(map(asdict, checkups)), "warnings": warnings}, indent=2)
    else:
        console = open_console()
        for checkup in checkups:
            print_checkup(checkup, console)
    print_warnings(warnings)


def _noted_by_service(named: Sources) -> list[str]:
    """What a running service found wrong with spans. Its other warnings are about the estimates."""
    from netlift_estimator._pipeline.remote import fetch_report

    warnings = fetch_report(named.service).warnings if named.service else []
    return [warning for warning in warnings if "span(s)" in warning]
