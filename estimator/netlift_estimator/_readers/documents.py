"""Splits JSON that is not laid out one value a line: an array of any length, or indented objects."""

import json
import re
from collections.abc import Callable, Iterator

_CHUNK = 2**20
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,\ufeff]*")


class BrokenDocument(Exception):
    """Nothing marks where the next value starts, so the rest cannot be read."""

    def __init__(self, line: int) -> None:
        self.line = line


def split_document(read: Callable[[int], str], limit: int) -> Iterator[tuple[int, str]]:
    """The text of each value with its first line. An outermost array gives its elements."""
    text, position, line, in_array = "", 0, 1, False
    while True:
        start = gap.end() if (gap := _BETWEEN.match(text, position)) else position
        line += text.count("\n", position, start)
        position = start
        if text.startswith("]" if in_array else "[", start):
            position, in_array = start + 1, not in_array
            continue
        try:
            position = _DECODER.raw_decode(text, start)[1]
        except RecursionError:
            raise BrokenDocument(line) from None
        except ValueError:
            text, position = text[start:], 0
            # Doubling keeps the retries on one large value linear in its size.
            if len(text) <= limit and (more := read(min(max(_CHUNK, len(text)), limit + 1 - len(text)))):
                text += more
                continue
            if text or in_array:
                raise BrokenDocument(line) from None
            return
        yield line, text[start:position]
        line += text.count("\n", start, position)
