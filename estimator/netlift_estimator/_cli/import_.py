"""`netlift import`."""

from typing import Annotated

import typer

from netlift_estimator._cli.options import (
    ClassifierOption,
    OutcomesFileOption,
    SinceOption,
    UntilOption,
    UserFolderOption,
)


def import_(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="Files or folders of traces or logs, a stopped service's data folder, or a backend's URL.",
        ),
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="An OTLP/HTTP receiver.",
            show_default="OTEL_EXPORTER_OTLP_ENDPOINT, or http://localhost:4318",
        ),
    ] = None,
    capture_content: Annotated[
        bool,
        typer.Option(
            "--capture-content",
            help="Also send messages, arguments and output, redacted.",
        ),
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep sending what is added, until Ctrl-C or SIGTERM.")
    ] = False,
    since: SinceOption = None,
    until: UntilOption = None,
    classifier: ClassifierOption = None,
    user_folder: UserFolderOption = None,
    outcomes_file: OutcomesFileOption = None,
    id: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of session ids in --outcomes-file.")
    ] = None,
) -> None:
    """Send logs to a netlift service or a Collector as spans. Doing it twice changes nothing."""
    from netlift_estimator._cli.importing import import_once, keep_importing
    from netlift_estimator._model.errors import InputError
    from netlift_estimator._pipeline.sources import Sources

    sources = sources or []
    if not (sources or outcomes_file):
        raise InputError("Give a SOURCE to import, or --outcomes-file FILE.")
    if follow and outcomes_file:
        raise InputError("--outcomes-file is imported once. Leave out --follow.")
    if id and not outcomes_file:
        raise InputError("--id names a column of --outcomes-file. Give that too.")
    named = Sources.named(sources, classifier, since, until, user_folder)
    named.pseudonyms = True
    if named.service:
        raise InputError(
            f"{sources[0]}: a running service gives out no spans. Stop it and import its data folder."
        )
    if (since or until) and (named.files or named.folders):
        raise InputError("Files and folders are imported whole. --since and --until bound a backend's URL.")
    if follow and named.backends:
        raise InputError("--follow watches files. To follow a backend, run netlift serve --backend URL.")
    if follow and named.folders:
        raise InputError(f"{named.folders[0]}: a stopped service's data does not grow. Leave out --follow.")
    if follow:
        keep_importing(named, endpoint, content=capture_content)
    else:
        import_once(named, endpoint, content=capture_content, outcome_files=outcomes_file or (), id=id)
