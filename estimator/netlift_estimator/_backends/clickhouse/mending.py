"""Damage in the embedded store's files, which ClickHouse would not mend itself."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from netlift_estimator._backends.clickhouse.table import DATABASE, DEFINITION, TABLE

_PART = re.compile(r"(?:^|_)(?P<day>\d{8})_(?P<first>\d+)_(?P<last>\d+)_(?P<level>\d+)")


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
    for file in store.glob("store/*/*/format_version.txt"):
        if not file.stat().st_size:
            file.write_text("1")


def drop_copied_links(store: Path) -> None:
    """A copy that followed links has folders in their places. ClickHouse makes the links again."""
    definition = store / "metadata" / f"{DATABASE}.sql"
    for link in (store / "metadata" / DATABASE, store / "data" / DATABASE / TABLE):
        if (
            link.is_dir()
            and not link.is_symlink()
            and definition.is_file()
            and any(store.glob(f"store/*/*/{TABLE}.sql"))
        ):
            shutil.rmtree(link)


def drop_mutations(store: Path) -> None:
    """An empty one would keep the table from loading. Whoever began an unfinished one repeats it."""
    for file in store.glob("store/*/*/mutation_*.txt"):
        file.unlink()


def drop_replaced(store: Path, active: Iterable[str], unacknowledged: bool) -> None:
    """Deletes the broken parts that cost nothing: a merge whose parts are back in use.

    Right after a failed write, so is an insert that was left with an empty file, as it is `unacknowledged`.
    """
    blocks = defaultdict(list)
    for each in filter(None, map(_PART.search, active)):
        blocks[each["day"]].append(range(int(each["first"]), int(each["last"]) + 1))
    for part in list(store.glob("store/*/*/detached/*")):
        if found := _PART.search(part.name):
            # The parts of a merge are deleted together, so the first stands for all.
            replaced = any(int(found["first"]) in each for each in blocks[found["day"]])
            refused = found["level"] == "0" and any(not file.stat().st_size for file in part.iterdir())
            if replaced or (unacknowledged and refused):
                shutil.rmtree(part)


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
