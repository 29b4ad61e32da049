"""The data folder that the release of format 1 wrote."""

import tarfile
from pathlib import Path

FORMAT_1_SESSIONS = ["expired", "first", "second", "unread"]


def unpack_format_1(into):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        # The argument `filter` came only with Python 3.11.4.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(into)
    return into / "data"
