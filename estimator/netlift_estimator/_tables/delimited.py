"""The text of a CSV or TSV file to a frame of strings, indexed by the line on which each row starts."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Final

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._tables.header import name_key, positions, tidy
from netlift_estimator._tables.limits import LONGEST_LINE, MOST_COLUMNS, check_rows

if TYPE_CHECKING:
    from pandas import DataFrame

DELIMITERS = "\t;|,"
LINES_SEARCHED = 50
SUMMARY_SKIPPED = "The table's last row is a summary and was skipped."

_LONGEST_SAMPLE = 2**14
_LONGEST_HEADER = 2**20
_MOST_SUMMARIES = 5
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|totalt)( g[eé]n[eé]rale?| geral)?|sum|average|mean"
    r"|(gesamt|zwischen)?summe|gesamt(ergebnis)?|insgesamt|mittelwert|durchschnitt|somme|moyenne|suma"
    r"|promedio|soma|somma|summa|razem|toplam|итого|всего|合计|总计|合計|總計|総計|합계",
    re.IGNORECASE,
)
_OPEN_QUOTE = re.compile(r'(?:^|\t) *"(?>[^"]|"")*+$')
_CLOSE_THE_QUOTE = "Close the quote, and double any quote inside a value."


def sniff_delimiter(lines: Sequence[str]) -> str | None:
    """The delimiter that parts the lines alike. Of several, the one that the first line has most of."""
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(DELIMITERS, key=lines[0].count, reverse=True)
    try:
        return sniffer.sniff("\n".join(lines)[:_LONGEST_SAMPLE], DELIMITERS).delimiter
    except csv.Error:
        return None


def read_delimited(
    path: Path,
    lines: Callable[[], Iterator[str]],
    wanted: Sequence[str],
    optional: Sequence[str],
    notes: Notes,
) -> tuple["DataFrame", str]:
    """The wanted columns and the delimiter. Titles, blank rows, repeated headers and totals are left out.

    `lines` starts from the top at each call. Of each row, only the wanted cells are kept.
    """
    import pandas

    top = list(islice(lines(), LINES_SEARCHED))
    first = _header_index(top, wanted)
    delimiter = sniff_delimiter([top[first]]) or ","
    stray = _stray_quote_in_tsv(islice(lines(), first, None)) if delimiter == "\t" else None
    if stray is not None:
        problem = (
            "A quote in the table is not closed on its line, so quotes were read as ordinary characters."
        )
        notes.add(problem, f"{path}, line {first + stray + 1}")

    def records(notes: Notes) -> Iterator[tuple[int, list[str]]]:
        return _records(path, islice(lines(), first, None), first + 1, delimiter, stray is None, notes)

    body = records(notes)
    header = list(map(tidy, next(body)[1]))
    wanted = [*wanted, *(name for name in optional if name_key(name) in map(name_key, header))]
    chosen = positions(f"{path}, line {first + 1}", header, wanted)
    kept: dict[int, tuple[str, ...]] = {}
    last: deque[list[str]] = deque(maxlen=_MOST_SUMMARIES)
    needed = max(chosen) + 1
    for line, cells in body:
        if not any(map(tidy, cells)) or _repeats_header(cells, header):
            continue
        if len(cells) < needed:
            notes.add(
                "{n} rows of the table end early; their last cells count as blank.", f"{path}, line {line}"
            )
        kept[line] = tuple([tidy(cells[at]) if at < len(cells) else "" for at in chosen])
        last.append(cells)
        check_rows(path, len(kept), len(chosen))
    while last and _is_summary(last.pop(), (cells for line, cells in records(Notes()) if line in kept)):
        notes.add(SUMMARY_SKIPPED, f"{path}, line {kept.popitem()[0]}")
    return pandas.DataFrame(list(kept.values()), list(kept), wanted, dtype=object), delimiter


def header_of(path: Path, lines: Iterable[str], hints: Sequence[str]) -> list[str]:
    top = list(islice(lines, LINES_SEARCHED))
    first = _header_index(top, hints)
    _, header = next(
        _records(path, top[first:], first + 1, sniff_delimiter([top[first]]) or ",", True, Notes())
    )
    return list(map(tidy, header))


def _header_index(lines: list[str], wanted: Sequence[str]) -> int:
    """The line with the most wanted names; failing that, the first of the widest."""
    keys = set(map(name_key, wanted))

    def merit(at: int) -> tuple[int, int]:
        cells = re.split(f"[{DELIMITERS}]", lines[at][:_LONGEST_HEADER].replace('"', ""))
        return len(keys.intersection(map(name_key, cells))), len(cells) if any(map(tidy, cells)) else 0

    return max(range(len(lines)), key=merit)


def _records(
    path: Path, lines: Iterable[str], line: int, delimiter: str, quoted: bool, notes: Notes
) -> Iterator[tuple[int, list[str]]]:
    """The header, which is on `line`, and the rows below it, each with the line on which it starts."""
    written: list[str] = []

    def fed() -> Iterator[str]:
        for one in lines:
            written.append(one)
            yield f"{one}\n"
        if written:
            raise csv.Error

    csv.field_size_limit(LONGEST_LINE)
    quoting: Final = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    width = 0
    try:
        for cells in csv.reader(fed(), delimiter=delimiter, skipinitialspace=True, quoting=quoting):
            if not width and (width := len(cells)) > MOST_COLUMNS:
                raise InputError(
                    f"{path} has over {MOST_COLUMNS:,} columns, the limit for a table. "
                    "Export only the columns that you name."
                )
            if len(cells) > width and any(map(tidy, cells[width:])):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {width} column names, ending in "
                    f"{cells[-1][:60]!r}. Put quotes around values that contain {delimiter!r}."
                )
            if len(written) > 1:
                _check_quotes(f"{path}, line {line}", written, delimiter, width, notes)
            yield line, cells
            line += len(written)
            written.clear()
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quote is never closed in {written[0][:60]!r}. {_CLOSE_THE_QUOTE}"
        ) from None


def _repeats_header(cells: list[str], header: list[str]) -> bool:
    return all(tidy(cell) == name for cell, name in zip_longest(cells, header, fillvalue=""))


def _stray_quote_in_tsv(lines: Iterator[str]) -> int | None:
    """The first line that leaves a quote open although every line is a whole row.

    Databases write TSV without quoting, so there a value may simply start with a quote.
    """
    header, found = next(lines), None
    if '"' in header:
        return None
    tabs = header.count("\t")
    for at, line in enumerate(lines, 1):
        if line.count("\t") != tabs and line.strip():
            return None
        if found is None and '"' in line and _OPEN_QUOTE.search(line):
            found = at
    return found


def _check_quotes(place: str, lines: list[str], delimiter: str, width: int, notes: Notes) -> None:
    """Tells a value of several lines from the rows between two stray quotes."""
    if not all(line.count(delimiter) >= width - 1 for line in lines if line.strip()):
        return
    cell = rf' *+(?:"(?>[^"]|"")*+" *+|[^"\n{delimiter}][^\n{delimiter}]*+)?'
    if not re.fullmatch(rf"{cell}(?>[{delimiter}]{cell})*+", "\n".join(lines)):
        raise InputError(
            f"{place}: a quote in {lines[0][:60]!r} takes in the next {len(lines) - 1} line(s). "
            f"{_CLOSE_THE_QUOTE}"
        )
    problem = "{n} line(s) look like rows but lie inside a quoted value. If they are rows, close the quote."
    notes.add(problem, place, len(lines) - 1)


def _is_summary(last: list[str], rows: Iterable[list[str]]) -> bool:
    """It starts with a word such as Total, which no other of the `rows` has in that column."""
    column, label = next((column, cell) for column, cell in enumerate(map(tidy, last)) if cell)
    if not _SUMMARY.fullmatch(label.rstrip(": ")):
        return False
    return sum(len(cells) > column and tidy(cells[column]) == label for cells in rows) == 1
