"""A CSV, TSV or Parquet file to the text of the cells in some of its columns."""

import codecs
import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes

if TYPE_CHECKING:
    from pandas import DataFrame

SUFFIXES = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx", ".xls", ".ods"}
DELIMITERS = ",;\t|"
LINES_SEARCHED = 50
LONGEST_CELL = 2**24
PARQUET, GZIP, WORKBOOKS = b"PAR1", b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f")) | dict.fromkeys(
    map(ord, "\xa0\u2009\u202f"), " "
)


@dataclass(frozen=True, slots=True)
class Cells:
    path: Path
    lines: list[int]
    columns: dict[str, list[str]]
    """By the name that was asked for."""
    delimiter: str | None
    """None for Parquet and frames, which have rows rather than lines."""

    def place(self, row: int) -> str:
        return f"{self.path}, {'line' if self.delimiter else 'row'} {self.lines[row]}"

    def fault(self, row: int, column: str, problem: str) -> InputError:
        value = self.columns[column][row]
        shown = value if len(value) <= 60 else f"{value[:60]}..."
        return InputError(f"{self.place(row)}: {shown!r} in column {column!r} {problem}")


def looks_like_table(path: Path) -> bool:
    if path.is_dir():
        return False
    if Path(path.name.lower().removesuffix(".gz")).suffix in SUFFIXES:
        return True
    try:
        # Looking into a pipe would use up its content.
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(65536)
    except OSError:
        return False
    if start.startswith(PARQUET):
        return True
    text = start.decode(_encoding(start), errors="replace")
    lines = [line for line in text.splitlines()[:LINES_SEARCHED] if line.strip()]
    if "\0" in text or len(lines) < 2 or any(line.lstrip().startswith(("{", "[")) for line in lines):
        return False
    for delimiter in DELIMITERS:
        widths = Counter(len(record) for record in csv.reader(lines, delimiter=delimiter))
        width, count = widths.most_common(1)[0]
        if width > 1 and count >= max(2, 0.8 * len(lines)):
            return True
    return False


def read_cells(path: Path, wanted: Sequence[str], notes: Notes, optional: Sequence[str] = ()) -> Cells:
    """The `optional` columns are read from a delimited file that has them."""
    try:
        content = path.read_bytes()
        if content.startswith(GZIP):
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be read: {reason}. Give a whole CSV, TSV or Parquet file."
        ) from error
    if content.startswith(PARQUET):
        return _parquet(path, content, wanted)
    if content.startswith(WORKBOOKS):
        raise InputError(f"{path} is a workbook or an archive. Save the sheet of sessions as CSV.")
    return _delimited(path, _decoded(path, content, notes), wanted, optional, notes)


def frame_cells(frame: "DataFrame", wanted: Sequence[str]) -> Cells:
    """Rows are numbered from 0, as `iloc` numbers them."""
    name = Path("DataFrame")
    columns = {}
    for asked, at in zip(wanted, _positions(str(name), list(map(str, frame.columns)), wanted), strict=True):
        column = frame.iloc[:, at]
        pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
        columns[asked] = ["" if missing else _tidy(str(value)) for value, missing in pairs]
    return Cells(name, list(range(len(frame))), columns, None)


def _parquet(path: Path, content: bytes, wanted: Sequence[str]) -> Cells:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        header = file.schema_arrow.names
        names = [header[at] for at in _positions(str(path), header, wanted)]
        table = file.read(columns=list(dict.fromkeys(names)), use_threads=False)
        columns = {
            asked: ["" if value is None else _tidy(str(value)) for value in table[name].to_pylist()]
            for asked, name in zip(wanted, names, strict=True)
        }
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Export it again.") from error
    return Cells(path, list(range(1, table.num_rows + 1)), columns, None)


def _encoding(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    start = content[:200]
    if start.count(0) > len(start) / 4:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    return "utf-8-sig"


def _decoded(path: Path, content: bytes, notes: Notes) -> str:
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig":
            raise InputError(f"{path} is damaged at byte {error.start}. Save it again as UTF-8.") from error
        notes.add("A table is not UTF-8 and was read as Windows-1252, so names may be misspelt.", str(path))
        # Latin-1 takes the five bytes that Windows-1252 leaves out, so distinct names stay distinct.
        text = content.decode("latin-1").translate(
            {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}
        )
    if "\0" in text:
        raise InputError(f"{path} is not text. Give a CSV, TSV or Parquet file.")
    if not text.strip():
        raise InputError(f"{path} is empty. Give a table with a header and one row per session.")
    return text


def _delimited(path: Path, text: str, wanted: Sequence[str], optional: Sequence[str], notes: Notes) -> Cells:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    delimiter, header_line, header = _find_header(text, wanted)
    wanted = [*wanted, *(name for name in optional if _key(name) in map(_key, header))]
    positions = _positions(f"{path}, line {header_line}", header, wanted)
    lines: list[int] = []
    kept: list[list[str]] = []
    for line, record in _records(path, text, delimiter, header_line):
        if not any(record) or record[: len(header)] == header:
            continue
        if any(record[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(record)} cells under {len(header)} column names, ending in "
                f"{record[-1][:60]!r}. Put quotes around values that contain {delimiter!r}."
            )
        if len(record) <= max(positions):
            notes.add(
                "{n} rows of the table end early; their last cells count as blank.", f"{path}, line {line}"
            )
            record += [""] * (len(header) - len(record))
        lines.append(line)
        kept.append([record[at] for at in positions])
        label = next(cell for cell in record if cell)
    if kept and TOTAL.fullmatch(label) and not any(label in record for record in kept[:-1]):
        notes.add("The table's last row is a summary and was skipped.", f"{path}, line {lines.pop()}")
        kept.pop()
    columns = {name: [record[at] for record in kept] for at, name in enumerate(wanted)}
    return Cells(path, lines, columns, delimiter)


def _records(path: Path, text: str, delimiter: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each record below the header, with the line on which it starts."""
    body = list(io.StringIO(text, newline=""))[header_line:]
    # A stray quote makes the reader swallow lines. An added line that must come out alone shows that.
    reader = csv.reader([*body, "\n"], delimiter=delimiter, skipinitialspace=True)
    read = 0
    try:
        for record in reader:
            if record and reader.line_num > len(body):
                raise csv.Error("a quote is never closed")
            yield header_line + read + 1, [_tidy(cell) for cell in record]
            read = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {header_line + read + 1}: {error} in {body[read].strip()[:60]!r}. "
            "Close the quote, and double any quote inside a value."
        ) from error


def _find_header(text: str, wanted: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter and line that give the most wanted names; failing that, the first widest line."""
    keys = {_key(name) for name in wanted}
    candidates = []
    for line, content in enumerate(islice(io.StringIO(text, newline=""), LINES_SEARCHED), start=1):
        for delimiter in DELIMITERS:
            record = next(
                csv.reader([content[:LONGEST_CELL]], delimiter=delimiter, skipinitialspace=True), []
            )
            header = [_tidy(cell) for cell in record]
            merit = (len(keys & {_key(cell) for cell in header}), len(header) if any(header) else 0, -line)
            candidates.append((merit, delimiter, line, header))
    _, delimiter, line, header = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, line, header


def _positions(place: str, header: list[str], wanted: Sequence[str]) -> list[int]:
    positions = []
    for name in wanted:
        found = [at for at, cell in enumerate(header) if cell == name]
        found = found or [at for at, cell in enumerate(header) if _key(cell) == _key(name)]
        if len(found) > 1:
            raise InputError(f"{place}: {len(found)} columns are named {name!r}. Rename all but one.")
        if not found:
            close = get_close_matches(name, header, n=1)
            known = ", ".join(cell[:40] for cell in header[:30] if cell)
            cure = f"Did you mean {close[0]!r}?" if close else "Name one of these, or add a header row."
            raise InputError(f"{place}: no column is named {name!r}. The columns are: {known}. {cure}")
        positions.append(found[0])
    return positions


def _key(name: str) -> str:
    return re.sub(r"[\s_#-]+", "", _tidy(name).casefold())


def _tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).translate(INVISIBLE)
    cell = cell.strip().strip("\x1a")
    # Spreadsheets are told to leave a value as text by writing it ="007".
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell
