"""The data folder that the release of format 1 wrote."""

import tarfile
from pathlib import Path

FORMAT_1_SESSIONS = ["expired", "first", "second", "unread"]


def unpack_format_1(into):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        archive.extractall(into, filter="fully_trusted")
    return into / "data"
