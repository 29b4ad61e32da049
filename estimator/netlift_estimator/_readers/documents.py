"""Splits JSON that is not laid out one value a line: an array of any length, or indented objects."""

import re
from collections.abc import Callable, Iterator
from functools import reduce

from pydantic_core import from_json, to_json

_CHUNK = 2**20
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_SCALAR = re.compile(r'"[^"]*+"|[\w.+-]++(?=.)', re.DOTALL)
_PLAIN = r'[^"\[\]{}]*+'
# Passes over values that nest a few levels deep in one match, which is far quicker than a bracket at a time.
_BALANCED = reduce(
    lambda inner, _: rf'{_PLAIN}(?>(?:"[^"]*+"|[\[{{]{inner}[\]}}]){_PLAIN})*+', range(12), _PLAIN
)
_TO_BRACKET = re.compile(rf"{_BALANCED}([\[\]{{}}])")


class BrokenDocument(Exception):
    """Nothing marks where the next value starts, so the rest cannot be read."""

    def __init__(self, line: int, text: str) -> None:
        self.line, self.text = line, text


def split_document(read: Callable[[int], str], limit: int) -> Iterator[tuple[int, str]]:
    """The text of each value with its first line. An outermost array gives its elements."""
    text, masked, position, line, in_array = "", "", 0, 1, False
    while True:
        start = gap.end() if (gap := _BETWEEN.match(text, position)) else position
        line += text.count("\n", position, start)
        if text.startswith("]" if in_array else "[", start):
            position, in_array = start + 1, not in_array
        elif position := _end_of_value(masked, start):
            yield line, text[start:position]
            line += text.count("\n", start, position)
        else:
            text = text[start:]
            # Doubling keeps the retries on one large value linear in its size.
            if len(text) <= limit and (more := read(min(max(_CHUNK, len(text)), limit + 1 - len(text)))):
                text += more
                masked = text.replace("\\\\", "__").replace('\\"', "__")
            elif text or in_array:
                raise BrokenDocument(line, "" if in_array else text)
            else:
                return


def whole_part(text: str) -> str:
    """An object that was cut off, up to its last whole field or the last whole element of a list in it."""
    try:
        fields = from_json(text, allow_partial=True)
    except ValueError:
        return ""
    if not isinstance(fields, dict) or not fields:
        return ""
    name, last = fields.popitem()
    if isinstance(last, list) and len(last) > 1:
        fields[name] = last[:-1]
    return to_json(fields, inf_nan_mode="null").decode() if fields else ""


def _end_of_value(text: str, start: int) -> int:
    """Where the value ends, or 0 if beyond `text`, in which escaped quotes are masked."""
    if not text.startswith(("{", "["), start):
        return found.end() if (found := _SCALAR.match(text, start)) else 0
    depth, position = 1, start + 1
    while depth and (found := _TO_BRACKET.match(text, position)):
        depth, position = depth + (1 if found[1] in "[{" else -1), found.end()
    return 0 if depth else position
