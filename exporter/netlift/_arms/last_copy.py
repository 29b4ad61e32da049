"""The last good copy of an agent's variants, on disk, for a process that starts while the service is down."""

import json
import os
import tempfile
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from netlift._shared.folders import check_private, folders, make_private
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
        self._paths = [folder / f"{name}.json" for folder in folders("prompts")]

    def read(self) -> Copy | None:
        found = []
        for path in self._paths:
            with suppress(OSError, VariantsError):
                check_private(path.parent)
                asked_at = path.stat().st_mtime
                found.append(Copy(parse_variants(path.read_bytes()), asked_at))
        return max(found, key=lambda copy: copy.asked_at, default=None)

    def write(self, copy: Copy) -> None:
        for path in self._paths:
            with suppress(OSError):
                make_private(path.parent)
                _store(path, copy)
                return
        warn_once(
            "could not keep a copy of the prompt variants, so a start while the service is down gets the "
            "defaults. Set XDG_CACHE_HOME to a folder that can be written to."
        )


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
