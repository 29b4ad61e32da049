"""The last good copy of an agent's variants, on disk, for a process that starts while the service is down."""

import json
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from netlift._shared.log import warn_once
from netlift._shared.variants import Variants, VariantsError, document_of, parse_variants


class Copy(NamedTuple):
    variants: Variants
    asked_at: float
    """When the service was asked for them, in Unix seconds. It is kept as the file's time."""


class LastCopy:
    """One file for each service and agent, which any number of processes may share."""

    def __init__(self, url: str, agent: str) -> None:
        # A hash, as the URL may hold a password.
        name = blake2b(json.dumps([url, agent]).encode(), digest_size=16).hexdigest()
        self._paths = [folder / f"{name}.json" for folder in _folders()]

    def read(self) -> Copy | None:
        found = []
        for path in self._paths:
            with suppress(OSError, VariantsError):
                _check_private(path.parent)
                asked_at = path.stat().st_mtime
                found.append(Copy(parse_variants(path.read_bytes()), asked_at))
        return max(found, key=lambda copy: copy.asked_at, default=None)

    def write(self, copy: Copy) -> None:
        for path in self._paths:
            with suppress(OSError):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                _check_private(path.parent)
                _store(path, copy)
                return
        warn_once(
            "could not keep a copy of the prompt variants, so a start while the service is down gets the "
            "defaults. Set XDG_CACHE_HOME to a folder that can be written to."
        )


def _folders() -> Iterator[Path]:
    """The user's cache, and then a temporary folder for hosts whose home is read-only."""
    with suppress(RuntimeError):
        given = Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "")
        yield (given if given.is_absolute() else Path.home() / ".cache") / "netlift" / "prompts"
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"netlift-prompts-{os.geteuid() if os.name == 'posix' else 'user'}")


def _check_private(folder: Path) -> None:
    """Whoever can write there can write the agent's prompt."""
    found = folder.lstat()
    shared = os.name == "posix" and (found.st_uid != os.geteuid() or found.st_mode & 0o077)
    if shared or not stat.S_ISDIR(found.st_mode):
        raise PermissionError(folder)


def _store(path: Path, copy: Copy) -> None:
    content, times = json.dumps(document_of(copy.variants)).encode(), (copy.asked_at, copy.asked_at)
    with suppress(FileNotFoundError):
        # A slow answer must not undo a rollback that another process has heard of since.
        if copy.asked_at < path.stat().st_mtime <= time.time():
            return
        if path.read_bytes() == content:
            os.utime(path, times)
            return
    handle, new = tempfile.mkstemp(dir=path.parent, suffix=".new")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        os.utime(new, times)
        Path(new).replace(path)
    finally:
        Path(new).unlink(missing_ok=True)
