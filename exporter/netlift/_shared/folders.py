"""Where the processes of one user on one host keep what they share."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def folders(name: str) -> Iterator[Path]:
    """The user's cache, and then a temporary folder for hosts whose home is read-only."""
    with suppress(RuntimeError):
        given = Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "")
        yield (given if given.is_absolute() else Path.home() / ".cache") / "netlift" / name
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"netlift-{name}-{os.geteuid() if os.name == 'posix' else 'user'}")


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    check_private(folder)


def check_private(folder: Path) -> None:
    """Raises `OSError` if anyone else could read or write there."""
    found = folder.lstat()
    shared = os.name == "posix" and (found.st_uid != os.geteuid() or found.st_mode & 0o077)
    if shared or not stat.S_ISDIR(found.st_mode):
        raise PermissionError(folder)
