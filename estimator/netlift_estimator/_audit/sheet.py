"""A labelled sheet, as people save it, to its labels."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from netlift_estimator._audit.rows import KEY, NOT_ASKED, SIGNALS
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._tables.cells import Cells, read_cells
from netlift_estimator._tables.values import TRUTHS

# Sheets of format 1 lack it.
_OPTIONAL = ("accept",)
_LABELS = (*(signal for signal in SIGNALS if signal not in _OPTIONAL), "none", "succeeded")
_YES = {"x", "✓", "✔", "✅", "☑", *(word for word, truth in TRUTHS.items() if truth)}
_BLANK = {"", NOT_ASKED, "#n/a", "na", "nan", "null", "-"}
_BIT = re.compile(r"([01])([.,]0+)?")
_DRAWN = re.compile(r"([0-9]{1,12})\s+of\s+([0-9]{1,12})", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Label:
    signals: frozenset[str] | None
    """Empty: labelled as having no signal. None: not labelled yet."""
    succeeded: bool | None
    task_key: str
    place: str = field(compare=False)

    @property
    def blank(self) -> bool:
        return self.signals is None and self.succeeded is None


@dataclass(frozen=True, slots=True)
class Sheet:
    path: Path
    labels: dict[str, Label]
    """By turn key."""
    drawn: int
    population: int
    signals: tuple[str, ...]
    """Those that it has a column for."""


def read_sheet(path: Path, notes: Notes) -> Sheet:
    cells = read_cells(path, ("key", *_LABELS, "drawn"), notes, _OPTIONAL)
    labels: dict[str, Label] = {}
    draw: tuple[int, int] | None = None
    for row, text in enumerate(cells.text("key")):
        if not any(cells.text(str(name))[row] for name in cells.frame):
            continue
        if not (key := KEY.fullmatch(text.casefold())):
            raise cells.fault(
                row, "key", "is not a key from `netlift audit draw`. Restore or delete the row."
            )
        draw = _draw(cells, row, draw)
        label = Label(_signals(cells, row, notes), _succeeded(cells, row), key["task"], cells.place(row))
        earlier = labels.setdefault(key["turn"], label)
        if earlier.blank:
            labels[key["turn"]] = label
        elif not label.blank and label != earlier:
            raise cells.fault(row, "key", f"has other labels at {earlier.place}. Keep one of the rows.")
    if draw is None:
        raise InputError(f"{path} has no rows. Give a sheet from `netlift audit draw`.")
    return Sheet(path, labels, *draw, tuple(signal for signal in SIGNALS if signal in cells.frame))


def _draw(cells: Cells, row: int, above: tuple[int, int] | None) -> tuple[int, int]:
    found = _DRAWN.fullmatch(cells.text("drawn")[row])
    if not found or not 0 < int(found[1]) <= int(found[2]):
        raise cells.fault(row, "drawn", "should read like '100 of 2500'. Restore it as it was drawn.")
    draw = int(found[1]), int(found[2])
    if above not in (None, draw):
        raise cells.fault(row, "drawn", "differs from the rows above. Score each draw by itself.")
    return draw


def _signals(cells: Cells, row: int, notes: Notes) -> frozenset[str] | None:
    marks = {signal: _mark(cells, row, signal) for signal in SIGNALS if signal in cells.frame}
    given = frozenset(signal for signal, mark in marks.items() if mark)
    none = _mark(cells, row, "none")
    if given and none:
        raise cells.fault(row, "none", f"contradicts the mark under {min(given)!r}. Clear one of them.")
    if given or none:
        return given
    # A row of unticked checkboxes says no under `none` too, and nobody has looked at it yet.
    if none is None and all(mark is False for mark in marks.values()):
        return given
    if none is None and False in marks.values():
        notes.add(
            "{n} rows rule out some signals and leave the rest blank, so count as unlabelled. "
            "Mark `none` where a message has no signal.",
            cells.place(row),
        )
    return None


def _succeeded(cells: Cells, row: int) -> bool | None:
    return None if cells.text("succeeded")[row] == "?" else _mark(cells, row, "succeeded")


def _mark(cells: Cells, row: int, column: str) -> bool | None:
    text = cells.text(column)[row].casefold().removeprefix("'").removesuffix("\ufe0f")
    if bit := _BIT.fullmatch(text):
        return bit[1] == "1"
    if text in _BLANK:
        return None
    if text not in _YES and text not in TRUTHS:
        raise cells.fault(row, column, "is not a label. Write x, yes, 1 or true; no, 0 or false; or nothing.")
    return text in _YES
