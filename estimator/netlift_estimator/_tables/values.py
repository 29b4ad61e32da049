"""Cells to numbers and times, however they are spelt. What could mean two things is an error."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from statistics import median

from netlift_estimator._tables.cells import Cells

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "–", "—", "?"}
TRUTHS = dict.fromkeys(("true", "yes", "t", "y"), 1.0) | dict.fromkeys(("false", "no", "f", "n"), 0.0)
LARGEST = 1e100
MOST_NUMBERED_CATEGORIES = 20

CURRENCY = re.compile(r"\s*[$€£¥]\s*")
GROUPING_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(\D|$))")
WRITTEN_WITH = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?"),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d{1,3})?"),
}
"""By decimal mark. The other mark may group thousands."""

LOCAL_DATE = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d),?(.*)")
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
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
    """Reads columns of one table. A cell such as 1,234 takes the decimal mark that others prove."""

    def __init__(self, cells: Cells, numeric: Iterable[str]) -> None:
        self._cells = cells
        self._readings = {
            column: {
                cell: readings(cell) for cell in dict.fromkeys(cells.columns[column]) if not is_missing(cell)
            }
            for column in numeric
        }

    def numbers(self, column: str, cure: str) -> list[float | None]:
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
                    problem = "is too large to compute with. Rescale the column."
            if problem:
                raise self._cells.fault(self._cells.columns[column].index(cell), column, problem)
        return [values.get(cell) for cell in self._cells.columns[column]]

    def numbers_or_categories(self, column: str) -> list[float | str | None]:
        """A few words among very many numbers are mistakes: as categories they would adjust for nothing."""
        found = self._readings[column]
        numeric = sum(map(bool, found.values()))
        if numeric == len(found) or numeric > max(MOST_NUMBERED_CATEGORIES, len(found) / 2):
            return list(self.numbers(column, "The rest of the column is: correct it or leave it blank."))
        return [label(cell) if cell in found else None for cell in self._cells.columns[column]]

    def times(self, column: str) -> list[float | None]:
        """Unix seconds. A time without a zone is UTC."""
        cells, found = self._cells.columns[column], self._readings[column]
        if found and all(found.values()) and not all(map(COMPACT_DATE.fullmatch, found)):
            return _from_numbers(self.numbers(column, ""))
        day_first = self._day_first(column)
        times = {}
        for cell in found:
            if (moment := _moment(cell, day_first)) is None:
                problem = "is not a time. Write it like 2025-03-31T14:05:00Z, or as Unix seconds."
                raise self._cells.fault(cells.index(cell), column, problem)
            times[cell] = moment
        return [times.get(cell) for cell in cells]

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
        dates = [date for cell in self._readings[column] if (date := LOCAL_DATE.fullmatch(cell))]
        if any(int(date[1]) > 12 for date in dates) or all(date[2] == "." for date in dates):
            return True
        doubtful = [date for date in dates if int(date[1]) != int(date[3])]
        if doubtful and not any(int(date[3]) > 12 for date in dates):
            row = self._cells.columns[column].index(doubtful[0][0])
            raise self._cells.fault(
                row, column, "could have the day or the month first. Write it as YYYY-MM-DD."
            )
        return False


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
    if date := LOCAL_DATE.fullmatch(text):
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
    if not NAMES_A_YEAR.search(text):
        return None
    try:
        with warnings.catch_warnings():
            # It only warns when it drops a time zone that it does not know.
            warnings.simplefilter("error")
            return pandas.Timestamp(text).timestamp()
    except (ValueError, OverflowError, Warning):
        return None
