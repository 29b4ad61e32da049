"""`netlift sessions`."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer

from netlift_estimator._cli.options import (
    ClassifierOption,
    SinceOption,
    SourceNames,
    UntilOption,
    UserFolderOption,
    WhereOption,
)
from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.gaps import note_gaps_of
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._views.console import open_console
from netlift_estimator._views.documents import Document, session_document
from netlift_estimator._views.transcript import transcript


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def sessions(
    sources: SourceNames,
    format: Annotated[Format, typer.Option(help="json prints one object per line.")] = Format.TABLE,
    since: SinceOption = None,
    until: UntilOption = None,
    where: WhereOption = None,
    classifier: ClassifierOption = None,
    user_folder: UserFolderOption = None,
) -> None:
    """Show what was understood: each session's turns, signals and their reasons, tool calls and tasks."""
    notes, console = Notes(), open_console()
    for document in session_documents(
        sources,
        notes,
        content=True,
        gaps=True,
        classifier=classifier,
        user_folder=user_folder,
        since=since,
        until=until,
        where=where,
    ):
        if format is Format.JSON:
            print_json(document)
        else:
            console.print(transcript(document), soft_wrap=True)
    print_warnings(notes.messages())


def session_documents(
    sources: list[str],
    notes: Notes,
    *,
    content: bool = False,
    gaps: bool = False,
    classifier: str | None = None,
    since: str | None = None,
    until: str | None = None,
    user_folder: int | None = None,
    where: list[str] | None = None,
    one_environment: bool = False,
) -> Iterator[Document]:
    """With `gaps`, what the traces leave out is noted too."""
    # Imported here so that --help stays quick.
    from netlift_estimator._pipeline.remote import fetch_sessions

    named = Sources.named(sources, classifier, since, until, user_folder, where)
    named.query = replace(named.query, one_environment=one_environment)
    if named.service:
        return fetch_sessions(named.service, named.query)
    found = named.selected(notes, content=content)
    if gaps:
        note_gaps_of(found, notes)
    return (session_document(session, named.labeller) for session in found)
