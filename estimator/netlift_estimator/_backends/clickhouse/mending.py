"""Damage in the embedded store's files, which ClickHouse would not mend itself."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from netlift_estimator._backends.clickhouse.table import DATABASE, DEFINITION, TABLE

_PART = re.compile(r"(?:^|_)(?P<day>\d{8})_(?P<first>\d+)_(?P<last>\d+)_\d+")


class BrokenPart(NamedTuple):
    name: str
    day: str
    spans: int
    """0 if even their number cannot be read."""


def write_definitions(store: Path) -> None:
    """Writes the files that define the database and the table afresh. A full disk leaves them empty.

    ClickHouse names the folder of each by its UUID, and links to that.
    """
    database, table = store / "metadata" / DATABASE, store / "data" / DATABASE / TABLE
    for link, file, kind, definition in (
        (database, database.with_suffix(".sql"), "DATABASE", "ENGINE = Atomic"),
        (table, database / f"{TABLE}.sql", "TABLE", DEFINITION),
    ):
        if link.is_symlink():
            new = store / "definition.new"
            new.write_text(f"ATTACH {kind} _ UUID '{link.readlink().name}' {definition}\n")
            new.replace(file)
        elif file.is_file() and not file.stat().st_size:
            file.unlink()


def move_detached(store: Path, damaged: Path) -> None:
    """Takes the parts that ClickHouse has set aside out of the store."""
    for part in list(store.glob("store/*/*/detached/*")):
        damaged.mkdir(mode=0o700, exist_ok=True)
        # A later part can get the same name.
        part.rename(damaged / f"{part.name}.{part.stat().st_mtime_ns}")


def broken_parts(damaged: Path) -> Iterator[BrokenPart]:
    """Those in the folder. A part that was merged into another of them counts with that one."""
    found = [(path, match) for path in damaged.glob("*") if (match := _PART.search(path.name))]
    reached: dict[str, int] = {}
    for path, match in sorted(found, key=lambda each: (int(each[1]["first"]), -int(each[1]["last"]))):
        day, last = match["day"], int(match["last"])
        if last > reached.get(day, -1):
            reached[day] = last
            yield BrokenPart(path.name, f"{day[:4]}-{day[4:6]}-{day[6:]}", _count(path))


def _count(part: Path) -> int:
    try:
        return int((part / "count.txt").read_text())
    except (OSError, ValueError):
        return 0
