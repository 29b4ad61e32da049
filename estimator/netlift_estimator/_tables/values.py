"""Cells to numbers and times, however they are spelt. What could mean two things is an error."""

import math
import re
import unicodedata
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from statistics import median
from typing import TYPE_CHECKING

from netlift_estimator._tables.cells import Cells

if TYPE_CHECKING:
    from pandas import Series

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "–", "—", "?"}
MISSING_OR_LABEL = {"na", "none"}
"""Among numbers these are missing. Among labels they are North America, or no plan."""
# A spreadsheet saves a truth value in its own language.
TRUTHS = {
    word: truth
    for pair in (
        *("true/false", "t/f", "yes/no", "y/n", "wahr/falsch", "ja/nein", "vrai/faux", "oui/non"),
        *("verdadero/falso", "verdadeiro/falso", "vero/falso", "waar/onwaar", "sant/falskt"),
        *("prawda/fałsz", "истина/ложь", "是/否"),
    )
    for word, truth in zip(pair.split("/"), (1.0, 0.0), strict=True)
}
LARGEST = 1e100
TOO_LARGE = "is too large to compute with. Rescale the column."
NUMBER_TYPES = {"boolean", "integer", "floating", "mixed-integer-float", "decimal"}
TIME_TYPES = {"datetime64", "datetime", "date"}
"""As `pandas.api.types.infer_dtype` names them."""
MOST_NUMBERED_CATEGORIES = 20

CURRENCY = re.compile(r"\s*[$€£¥]\s*")
GROUPING_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(\D|$))")
WRITTEN_WITH = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?"),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d{1,3})?"),
}
"""By decimal mark. The other mark may group thousands."""

LOCAL_DATE = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d),?(.*)")
COMPACT_DATE = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))((?:\d\d){0,3})(?:\.0)?")
COMPACT_RANGES = [(19_000_000 * scale, 21_000_000 * scale) for scale in (1, 10**4, 10**6)]
"""Dates to the day, minute and second. As Unix times, they would all lie in the 1970s."""
NAMED_OFFSET = re.compile(r"\s*(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?(?: \(.*\))?$", re.IGNORECASE)
NAMES_A_YEAR = re.compile(r"\d{4}|\d{1,2}[ -][A-Za-z]{3,}[ -]\d\d")
SPREADSHEET_DAYS = (36_526, 73_051)
"""The years 2000 to 2099, as spreadsheets number their days."""
SPREADSHEET_EPOCH = 25_569


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def label(cell: str) -> str:
    """One form for a word, whatever its letter case, width, spacing or closing full stop."""
    words = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    return words.removesuffix(".").removesuffix("。") or words


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it can be read."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("−", "-").removeprefix("'")
    if (word := label(text)) in TRUTHS:
        return dict.fromkeys(WRITTEN_WITH, TRUTHS[word])
    text = GROUPING_SPACE.sub("", CURRENCY.sub("", text))
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    power = -2 if text.endswith("%") else 0
    text = text.removesuffix("%").rstrip()
    return {
        mark: float(Decimal(text.replace("," if mark == "." else ".", "").replace(",", ".")).scaleb(power))
        for mark, pattern in WRITTEN_WITH.items()
        if pattern.fullmatch(text)
    }


class Values:
    """Reads columns of one table. A cell such as 1,234 takes the decimal mark that others prove.

    A column that has a type of its own is taken as it is, and only text is parsed.
    """

    def __init__(self, cells: Cells, numeric: Iterable[str]) -> None:
        from pandas.api.types import infer_dtype

        self._cells = cells
        self._types = {column: infer_dtype(cells.frame[column]) for column in numeric}
        self._readings = {
            column: {
                cell: readings(cell) for cell in dict.fromkeys(cells.text(column)) if not is_missing(cell)
            }
            for column, kind in self._types.items()
            if kind not in NUMBER_TYPES
        }

    def numbers(self, column: str, cure: str) -> list[float | None]:
        if self._types[column] in NUMBER_TYPES:
            return self._typed_numbers(column)
        mark = self._decimal_mark(column)
        values = {}
        for cell, found in self._readings[column].items():
            problem = None
            if not found:
                problem = f"is not a number. {cure}"
            elif mark is None and len(set(found.values())) > 1:
                problem = (
                    f"could be {min(found.values(), key=abs):g} or {max(found.values(), key=abs):g}. Save "
                    "the table with commas between cells, decimal points and no thousands separators."
                )
            else:
                values[cell] = found.get(mark or ".", next(iter(found.values())))
                if abs(values[cell]) > LARGEST:
                    problem = TOO_LARGE
            if problem:
                raise self._cells.fault(self._cells.text(column).index(cell), column, problem)
        return [values.get(cell) for cell in self._cells.text(column)]

    def numbers_or_categories(self, column: str) -> list[float | str | None]:
        """A covariate, as numbers or as labels.

        A few words among very many numbers are mistakes: as categories they would adjust for nothing.
        """
        if self._types[column] in NUMBER_TYPES:
            return list(self._typed_numbers(column))
        found = self._readings[column]
        numeric = sum(map(bool, found.values()))
        mostly = numeric == len(found) or numeric > max(MOST_NUMBERED_CATEGORIES, len(found) / 2)
        if numeric and mostly and self._types[column] != "categorical":
            return list(self.numbers(column, "The rest of the column is: correct it or leave it blank."))
        return [
            label(cell) if cell in found or cell.casefold() in MISSING_OR_LABEL else None
            for cell in self._cells.text(column)
        ]

    def times(self, column: str) -> list[float | None]:
        """Unix seconds. A time without a zone is UTC."""
        if self._types[column] in TIME_TYPES:
            return _from_typed(self._cells.frame[column])
        cells = self._cells.text(column)
        found = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
        numeric = all(self._readings.get(column, {}).values())
        if numeric and not all(map(COMPACT_DATE.fullmatch, found)):
            numbers = self.numbers(column, "")
            typical = median(number for number in numbers if number is not None)
            if not any(low <= typical < high for low, high in COMPACT_RANGES):
                return _from_numbers(numbers)
        day_first = self._day_first(column)
        times = {}
        for cell in found:
            if (moment := _moment(cell, day_first)) is None:
                problem = "is not a time. Write it like 2025-03-31T14:05:00Z, or as Unix seconds."
                raise self._cells.fault(cells.index(cell), column, problem)
            times[cell] = moment
        return [times.get(cell) for cell in cells]

    def _typed_numbers(self, column: str) -> list[float | None]:
        values = self._cells.frame[column]
        pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
        numbers = [None if missing or math.isnan(value) else float(value) for value, missing in pairs]
        for row, number in enumerate(numbers):
            if number is not None and abs(number) > LARGEST:
                raise self._cells.fault(row, column, TOO_LARGE)
        return numbers

    def _decimal_mark(self, column: str) -> str | None:
        for columns in ([column], list(self._readings)):
            proven = {
                mark
                for each in columns
                for found in self._readings[each].values()
                if len(found) == 1
                for mark in found
            }
            if proven:
                return proven.pop() if len(proven) == 1 else None
        # Semicolons are what spreadsheets use where the comma is the decimal mark.
        doubtful = self._cells.delimiter == ";" or any("," in cell for cell in self._readings[column])
        return None if doubtful else "."

    def _day_first(self, column: str) -> bool:
        dates = [date for cell in self._readings.get(column, ()) if (date := LOCAL_DATE.fullmatch(cell))]
        if any(int(date[1]) > 12 for date in dates) or all(date[2] == "." for date in dates):
            return True
        doubtful = [date for date in dates if int(date[1]) != int(date[3])]
        if doubtful and not any(int(date[3]) > 12 for date in dates):
            row = self._cells.text(column).index(doubtful[0][0])
            raise self._cells.fault(
                row, column, "could have the day or the month first. Write it as YYYY-MM-DD."
            )
        return False


def _from_typed(column: "Series") -> list[float | None]:
    import pandas

    moments = pandas.to_datetime(column, utc=True)
    return [None if pandas.isna(moment) else moment.timestamp() for moment in moments]


def _from_numbers(numbers: list[float | None]) -> list[float | None]:
    known = [number for number in numbers if number is not None]
    if SPREADSHEET_DAYS[0] <= min(known) and max(known) < SPREADSHEET_DAYS[1]:
        return [None if days is None else round((days - SPREADSHEET_EPOCH) * 86400, 3) for days in numbers]
    typical, per_second = abs(median(known)), 1
    # Beyond the year 5000 in seconds, the unit is a thousandth, millionth or billionth.
    while typical / per_second > 1e11:
        per_second *= 1000
    return [None if number is None else number / per_second for number in numbers]


def _moment(text: str, day_first: bool) -> float | None:
    # pandas would read GMT-0800 as POSIX does, eight hours east. Browsers and people mean west.
    text = NAMED_OFFSET.sub(lambda zone: f" {zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", text)
    if date := COMPACT_DATE.fullmatch(text):
        text = f"{date[1]}T{date[2] or '00'}"
    elif date := LOCAL_DATE.fullmatch(text):
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        if int(month) > 12:
            return None
        year = date[4] if len(date[4]) == 4 else f"20{date[4]}"
        text = f"{year}-{month:0>2}-{day:0>2}{date[5]}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return _spelt_out(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _spelt_out(text: str) -> float | None:
    import pandas

    # Without a year pandas would supply one, and it reads "now" and "today" as well.
    if not NAMES_A_YEAR.search(text) or readings(text):
        return None
    try:
        with warnings.catch_warnings():
            # It only warns when it drops a time zone that it does not know.
            warnings.simplefilter("error")
            return pandas.Timestamp(text).timestamp()
    except (ValueError, OverflowError, Warning):
        return None
