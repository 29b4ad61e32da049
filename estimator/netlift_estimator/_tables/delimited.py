"""The text of a CSV or TSV file to a frame of strings, indexed by the line on which each row starts."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._tables.header import name_key, positions, tidy

if TYPE_CHECKING:
    from pandas import DataFrame

DELIMITERS = "\t;|,"
LINES_SEARCHED = 50
SUMMARY_SKIPPED = "The table's last row is a summary and was skipped."

_LONGEST_SAMPLE = 2**14
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|totalt)( g[eé]n[eé]rale?| geral)?|sum|average|mean"
    r"|(gesamt|zwischen)?summe|gesamt(ergebnis)?|insgesamt|mittelwert|durchschnitt|somme|moyenne|suma"
    r"|promedio|soma|somma|summa|razem|toplam|итого|всего|合计|总计|合計|總計|総計|합계",
    re.IGNORECASE,
)
_OPEN_QUOTE = re.compile(r'(?:^|\t) *"(?:[^"]|"")*+$')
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
    path: Path, text: str, wanted: Sequence[str], optional: Sequence[str], notes: Notes
) -> tuple["DataFrame", str]:
    """The wanted columns and the delimiter. Titles, blank rows, repeated headers and totals are left out."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    first = _header_index(lines, wanted)
    delimiter = sniff_delimiter([lines[first]]) or ","
    frame, widths = _parse(path, lines, first, delimiter, notes)
    header = frame.iloc[0].tolist()
    wanted = [*wanted, *(name for name in optional if name_key(name) in map(name_key, header))]
    chosen = positions(f"{path}, line {first + 1}", header, wanted)
    frame = frame[frame.ne("").any(axis=1) & frame.ne(frame.iloc[0]).any(axis=1)]
    for line in frame.index:
        if widths[line] <= max(chosen):
            problem = "{n} rows of the table end early; their last cells count as blank."
            notes.add(problem, f"{path}, line {line}")
    while len(frame) and _ends_in_summary(frame):
        notes.add(SUMMARY_SKIPPED, f"{path}, line {frame.index[-1]}")
        frame = frame.iloc[:-1]
    return frame[chosen].set_axis(wanted, axis=1), delimiter


def _header_index(lines: list[str], wanted: Sequence[str]) -> int:
    """The line with the most wanted names; failing that, the first of the widest."""
    keys = set(map(name_key, wanted))

    def merit(at: int) -> tuple[int, int]:
        cells = re.split(f"[{DELIMITERS}]", lines[at].replace('"', ""))
        return len(keys.intersection(map(name_key, cells))), len(cells) if any(map(tidy, cells)) else 0

    return max(range(min(len(lines), LINES_SEARCHED)), key=merit)


def _parse(
    path: Path, lines: list[str], first: int, delimiter: str, notes: Notes
) -> tuple["DataFrame", dict[int, int]]:
    """The header and the rows below it, and how many cells each was written with."""
    stray = _stray_quote_in_tsv(lines[first:]) if delimiter == "\t" else None
    if stray is not None:
        problem = (
            "A quote in the table is not closed on its line, so quotes were read as ordinary characters."
        )
        notes.add(problem, f"{path}, line {first + stray + 1}")
    # The added line closes a quote that was left open, so that the row which opened it can be named.
    frame = _read_csv(path, "\n".join([*lines[first:], 'end"']), delimiter, quoted=stray is None)
    width = frame.shape[1]
    # pandas gives neither line numbers nor the number of cells, but the line breaks and delimiters tell.
    widths, start = {}, first
    for cells in frame.to_numpy().tolist():
        inside = "".join(cells)
        end = start + inside.count("\n") + 1
        if start >= len(lines):
            break
        place = f"{path}, line {start + 1}"
        if end > len(lines):
            raise InputError(f"{place}: a quote is never closed in {lines[start][:60]!r}. {_CLOSE_THE_QUOTE}")
        written = "\n".join(lines[start:end])
        count = written.count(delimiter) - inside.count(delimiter) + 1
        surplus = written.rsplit(delimiter, max(count - width, 0))[1:]
        if any(tidy(cell) not in ("", '""') for cell in surplus):
            raise InputError(
                f"{place}: {count} cells under {width} column names, ending in {surplus[-1][:60]!r}. "
                f"Put quotes around values that contain {delimiter!r}."
            )
        if end > start + 1:
            _check_quotes(place, lines[start:end], delimiter, width, notes)
        widths[start + 1], start = count, end
    return frame.iloc[: len(widths)].set_axis(list(widths)).map(tidy), widths


def _read_csv(path: Path, text: str, delimiter: str, *, quoted: bool) -> "DataFrame":
    """Every record, padded or cut to the width of the first."""
    import pandas

    options: dict[str, Any] = {
        "sep": delimiter,
        "header": None,
        "dtype": object,
        "na_filter": False,
        "skip_blank_lines": False,
        "skipinitialspace": True,
        "low_memory": False,
        "quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    }
    try:
        width = pandas.read_csv(io.StringIO(text), nrows=1, **options).shape[1]
        frame: DataFrame = pandas.read_csv(io.StringIO(text), usecols=list(range(width)), **options)
    except ValueError as error:
        raise InputError(f"{path} cannot be parsed ({str(error).strip()}). Save it again as CSV.") from error
    return frame


def _stray_quote_in_tsv(lines: list[str]) -> int | None:
    """The first line that leaves a quote open although every line is a whole row.

    Databases write TSV without quoting, so there a value may simply start with a quote.
    """
    if '"' in lines[0] or len({line.count("\t") for line in lines if line.strip()}) > 1:
        return None
    return next((at for at, line in enumerate(lines) if '"' in line and _OPEN_QUOTE.search(line)), None)


def _check_quotes(place: str, lines: list[str], delimiter: str, width: int, notes: Notes) -> None:
    """Tells a value of several lines from the rows between two stray quotes."""
    if not all(line.count(delimiter) >= width - 1 for line in lines if line.strip()):
        return
    cell = rf' *+(?:"(?:[^"]|"")*+" *+|[^"\n{delimiter}][^\n{delimiter}]*+)?'
    if not re.fullmatch(rf"{cell}(?:[{delimiter}]{cell})*+", "\n".join(lines)):
        raise InputError(
            f"{place}: a quote in {lines[0][:60]!r} takes in the next {len(lines) - 1} line(s). "
            f"{_CLOSE_THE_QUOTE}"
        )
    problem = "{n} line(s) look like rows but lie inside a quoted value. If they are rows, close the quote."
    notes.add(problem, place, len(lines) - 1)


def _ends_in_summary(frame: "DataFrame") -> bool:
    column, label = next((column, cell) for column, cell in frame.iloc[-1].items() if cell)
    return bool(_SUMMARY.fullmatch(label.rstrip(": "))) and frame[column].tolist().count(label) == 1
