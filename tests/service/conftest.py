import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from netlift_estimator._labels.hash_key import hash_key


class SmallDisk:
    """A tmpfs at `path` for commands that run `under` its namespace. The test reaches it at `outside`."""

    def __init__(self, path, holder):
        self.path, self.outside = path, Path(f"/proc/{holder}/root{path}")
        self.under = ("nsenter", "--target", holder, "--user", "--mount", "--preserve-credentials")
        self._filler = self.outside / "filler"

    def fill(self, spare=0):
        with suppress(OSError), self._filler.open("ab", buffering=0) as file:
            while file.write(bytes(1 << 16)):
                pass
        os.truncate(self._filler, self._filler.stat().st_size - spare)

    def free(self):
        self._filler.unlink()


@pytest.fixture
def small_disk(tmp_path, program):
    program("nsenter")
    mount = 'mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && read _'
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, str(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this machine lets no process mount a tmpfs of its own")
        yield SmallDisk(tmp_path, holder.pid)


@pytest.fixture
def same_key(monkeypatch):
    """Else each process hashes the text of hand-made spans with a key of its own."""
    monkeypatch.setenv("NETLIFT_HASH_KEY", "the same everywhere")
    hash_key.cache_clear()
    yield
    hash_key.cache_clear()
