"""The secret for hashes of calls and messages. Workers must share it, or a loop across them goes unseen."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from netlift._shared.folders import folders, make_private
from netlift._shared.log import warn_once

_BYTES = 32


def hash_key() -> bytes:
    if given := os.environ.get("NETLIFT_HASH_KEY"):
        return given.encode(errors="replace")
    for folder in folders("keys"):
        with suppress(OSError):
            make_private(folder)
            if len(key := _kept(folder / "tool-calls")) == _BYTES:
                return key
    warn_once("found no folder to keep a key in, so loops across workers go unseen. Set NETLIFT_HASH_KEY.")
    return secrets.token_bytes(_BYTES)


def _kept(path: Path) -> bytes:
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as new, suppress(FileExistsError):
            new.write(secrets.token_bytes(_BYTES))
            # Of workers that start together, the first wins, and none sees half a file.
            os.link(new.name, path)
    return path.read_bytes()
