"""A terminal on which users' text stays text."""

import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import IO

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement, measure_renderables
from rich.table import Table

_PIPE_WIDTH = 120
_GAP = 3
"""Between two columns. The edges take one less."""


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out instead of obeyed."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def open_console(file: IO[str] | None = None) -> Console:
    width = None if (file or sys.stdout).isatty() else _PIPE_WIDTH
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False)


def plain_table(title: str, first: str, *others: str, prose: bool = False) -> Table:
    """A table of names and right-aligned figures. With `prose`, a narrow terminal wraps every column."""
    table = (Table if prose else _Figures)(
        title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False
    )
    # Cells fold, so that no digit is ever cut off.
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", overflow="fold")
    return table


class _Figures(Table):
    """Figures stay whole. Those that do not fit go on in a further table, which repeats the names."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        def least(*cells: RenderableType) -> int:
            """For text that may wrap between words. A long name folds."""
            return min(measure_renderables(console, unbounded, cells).minimum, options.max_width // 3)

        unbounded = options.update_width(sys.maxsize)
        if Measurement.get(console, unbounded, self).maximum <= options.max_width:
            yield from super().__rich_console__(console, options)
            return
        names = list(takewhile(lambda column: column.justify == "left", self.columns))
        figures = [
            replace(
                each,
                width=max(least(each.header), measure_renderables(console, unbounded, [*each.cells]).maximum),
            )
            for each in self.columns[len(names) :]
        ]
        widths = [(column.width or 0) + _GAP for column in figures]
        room = options.max_width + 1 - sum(least(each.header, *each.cells) + _GAP for each in names)
        if not widths or max(widths) > room:
            yield from super().__rich_console__(console, options)
            return
        for start, stop in pairwise(_even_breaks(widths, room)):
            part = copy(self)
            part.columns = [
                replace(each, _index=at) for at, each in enumerate([*names, *figures[start:stop]])
            ]
            part.title = None if start else self.title
            yield from Table.__rich_console__(part, console, options)


def _even_breaks(widths: Sequence[int], room: int) -> list[int]:
    """Into the fewest rows that `room` allows, with the longest as short as can be."""

    def breaks(limit: int) -> list[int]:
        found = [0]
        for at in range(len(widths)):
            if sum(widths[found[-1] : at + 1]) > limit:
                found.append(at)
        return [*found, len(widths)]

    return min(map(breaks, range(max(widths), room + 1)), key=len)
