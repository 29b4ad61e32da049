"""Writing small files so that a crash or a full disk harms none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netlift_estimator._model.errors import InputError


def replace_file(path: Path, content: bytes) -> None:
    """A crash leaves the old content or the new."""
    new = path.with_name(f"{path.name}.new")
    with new.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    new.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written to: {error.strerror}.") from error
