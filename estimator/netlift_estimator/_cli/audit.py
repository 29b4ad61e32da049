"""`netlift audit`."""

import secrets
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from netlift_estimator._audit.draw import draw_sample, refuse_existing, write_sheet
from netlift_estimator._audit.sheet import read_sheet
from netlift_estimator._cli.learn import learn
from netlift_estimator._cli.options import (
    ClassifierOption,
    ModelsOption,
    SinceOption,
    SourceNames,
    UntilOption,
    UserFolderOption,
    WhereOption,
)
from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._cli.rows import Selection
from netlift_estimator._cli.sessions import Format, session_documents
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._views.console import open_console, printable

audit = typer.Typer(
    help="Check the score against your own labels, or fit it to them.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


audit.command()(learn)


@audit.command()
def draw(
    sources: SourceNames,
    sessions: Annotated[int, typer.Option(min=1, help="How many sessions to draw.")] = 100,
    seed: Annotated[int | None, typer.Option(help="Repeats a draw. Random by default.")] = None,
    output: Annotated[Path, typer.Option(help="A new CSV file.")] = Path("sheet.csv"),
    since: SinceOption = None,
    until: UntilOption = None,
    where: WhereOption = None,
    classifier: ClassifierOption = None,
    user_folder: UserFolderOption = None,
) -> None:
    """Draw whole sessions at random and write a sheet to label, blind to the model."""
    refuse_existing(output)
    notes = Notes()
    seed = secrets.randbelow(10**6) if seed is None else seed
    sample = draw_sample(
        session_documents(
            sources,
            notes,
            content=True,
            one_environment=True,
            classifier=classifier,
            user_folder=user_folder,
            since=since,
            until=until,
            where=where,
        ),
        sessions,
        seed,
    )
    write_sheet(sample, output, notes)
    drawn = len(sample.sessions)
    print(
        f"Wrote {printable(str(output))}: {drawn:,} of {sample.population:,} sessions, each drawn with "
        f"probability {drawn / sample.population:.3g} (--seed {seed}).\n"
        "Put x under each signal that a message carries, or under `none`. Put yes or no in each empty cell "
        "of `succeeded`.\nThen save as CSV and run `netlift audit score` with the sheet and the same sources."
    )
    print_warnings(notes.messages())


@audit.command()
def score(
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="The labelled sheet, saved as CSV.")],
    sources: SourceNames,
    margin: Annotated[
        int, typer.Option(min=1, max=49, help="The half-width of interval to aim for, in points.")
    ] = 10,
    format: Annotated[Format, typer.Option(help="json prints one object.")] = Format.TABLE,
    since: SinceOption = None,
    until: UntilOption = None,
    where: WhereOption = None,
    classifier: ClassifierOption = None,
    user_folder: UserFolderOption = None,
    models: ModelsOption = None,
) -> None:
    """Report each signal's precision and recall, and each arm's effect on true success."""
    # Imported here so that --help stays quick.
    from netlift_estimator._audit.accuracy import score_sheet
    from netlift_estimator._audit.labels import audited_sessions
    from netlift_estimator._audit.success import true_success
    from netlift_estimator._audit.tables import audit_tables

    notes = Notes()
    labels = read_sheet(sheet, notes)
    # Read as for the draw, so that turns and tasks come out the same.
    documents = session_documents(
        sources,
        notes,
        content=True,
        classifier=classifier,
        user_folder=user_folder,
        since=since,
        until=until,
        where=where,
    )
    audited = audited_sessions(labels, documents, notes)
    result = score_sheet(labels, audited, margin / 100, notes)
    successes, warnings = [], notes.messages()
    if result.tasks_labelled:
        try:
            # Read as for the report, whose horizon and window the headline has.
            rows = Selection(
                sources=sources,
                classifier=classifier,
                user_folder=user_folder,
                since=since,
                until=until,
                where=where,
                models=models,
            ).rows()
        except InputError as error:
            warnings.append(f"True success is not estimated. {error}")
        else:
            successes = true_success(audited, rows.tables)
    if format is Format.JSON:
        print_json(
            asdict(result) | {"true_success": list(map(asdict, successes)), "warnings": warnings}, indent=2
        )
    else:
        open_console().print(audit_tables(result, successes))
    print_warnings(warnings)
