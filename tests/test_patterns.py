"""Before Python 3.11.5, a group under a possessive quantifier keeps what a failed try has read.

That gives wrong matches, and on Debian 12 an endless loop. An atomic group, as in `(?>a|bc)*+`, does not.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
_SKIPPED = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*\]")


def possessive_groups(line):
    """Where each opens."""
    plain, opened = _SKIPPED.sub(lambda found: "." * len(found[0]), line), []
    for found in re.finditer(r"\(|\)((?:[*+?]|\{[\d,]+\})\+)?", plain):
        if found[0] == "(":
            opened.append(found.start())
        elif opened:
            start = opened.pop()
            if found[1]:
                yield start


def test_the_search_finds_the_group_that_is_repeated():
    assert list(possessive_groups(r"(?:[(]\((?:a)b)*+(?:c)*")) == [0]


def test_every_possessive_group_is_atomic():
    files = [file for package in ("exporter", "estimator") for file in (ROOT / package).rglob("*.py")]
    lines = [line for file in files for line in file.read_text().splitlines() if "+" in line and "(?" in line]
    assert [line for line in lines for at in possessive_groups(line) if not line.startswith("(?>", at)] == []
