"""JSON text for whatever was read as JSON. orjson reads 1,024 levels, but writes only 254."""

from typing import Any

import orjson


def json_text(value: object, *, sort: bool = True) -> bytes:
    """With sorted keys, equal values have equal text."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort else None)
    except orjson.JSONEncodeError:
        return _level_by_level(value, sort)


def _level_by_level(value: object, sort: bool) -> bytes:
    """Among what is `left` to write, bytes are finished text."""
    text = bytearray()
    left: list[Any] = [value]
    while left:
        one = left.pop()
        if isinstance(one, dict):
            keys = sorted(one) if sort else one
            parts = [part for key in keys for part in (b",", orjson.dumps(key) + b":", one[key])]
            left += [b"}", *parts[:0:-1], b"{"]
        elif isinstance(one, list | tuple):
            parts = [part for item in one for part in (b",", item)]
            left += [b"]", *parts[:0:-1], b"["]
        else:
            text += one if isinstance(one, bytes) else orjson.dumps(one)
    return bytes(text)
