"""`netlift backup` and `netlift restore`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from netlift_estimator._cli.services import ServiceOrFolderArgument, kept_folder, service_or_folder
from netlift_estimator._model.errors import InputError
from netlift_estimator._views.console import printable


def backup(
    source: ServiceOrFolderArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A zip file to write, or to replace.")],
) -> None:
    """Save spans, sessions, experiments and settings to one file. The service may be running."""
    # Imported here so that --help stays quick.
    from netlift_estimator._pipeline.remote import fetch_backup
    from netlift_estimator._store import backup as backups

    place = service_or_folder(source)
    if file.exists() and not backups.is_backup(file):
        raise InputError(f"{file} exists, and is not a backup. Give a new name, such as netlift.zip.")
    if isinstance(place, str):
        backups.save(fetch_backup(place), file)
    else:
        with kept_folder(place) as keeper:
            keeper.despite_damage(lambda: backups.save(backups.backup(keeper), file))
    print(printable(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB). It holds what users typed."))


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `netlift backup` wrote.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Make a data folder from a backup."""
    from netlift_estimator._store import backup as backups

    os.umask(0o077)
    backups.restore(file, folder)
    print(
        printable(
            f"Restored {folder}. Give it to `netlift serve` as --data, and repeat any `netlift forget` "
            "that came after the backup."
        )
    )
