"""Any value as JSON text, in bounded time, without consuming it or running its code."""

import datetime
import decimal
import enum
import json
import pathlib
import subprocess
import uuid
from collections import deque
from typing import Any

from netlift._shared.privacy import MARGIN, whole_words

_DEEPEST = 6
_COST_OF_ITEM = 16
_MORE = "[... more]"
_PRINTABLE = (pathlib.PurePath, uuid.UUID, decimal.Decimal, datetime.date, datetime.time, datetime.timedelta)
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def snapshot(value: object, limit: int) -> str:
    """About `limit` characters and a margin, which redaction needs before the final cut."""
    return _encode(_Walk(limit + MARGIN).plain(value, _DEEPEST))


class _Walk:
    __slots__ = ("room",)

    def __init__(self, room: int) -> None:
        self.room = room

    def plain(self, value: Any, depth: int) -> object:
        self.room -= _COST_OF_ITEM
        kind = type(value)
        if kind is str:
            return self._text(value, len(value))
        if value is None or kind is bool or kind is float:
            return value
        if kind is int:
            return value if value.bit_length() < 256 else "<int>"
        if not depth:
            return _MORE
        if issubclass(kind, dict):
            return self._pairs(dict.items(value), depth - 1)
        if kind is subprocess.CompletedProcess:
            return self._pairs(vars(value).items(), depth - 1)
        for container in (list, tuple, set, frozenset, deque):
            if issubclass(kind, container):
                return self._items(container.__iter__(value), depth - 1)
        return self._other(value, kind, depth - 1)

    def _text(self, text: str, length: int) -> str:
        if length > self.room:
            # The length tells apart long values that begin alike.
            text = f"{whole_words(text, max(0, self.room))}[... cut from {length}]"
        self.room -= length
        return text

    def _pairs(self, pairs: Any, depth: int) -> dict[str, object]:
        plain: dict[str, object] = {}
        for key, item in pairs:
            if self.room <= 0:
                plain["..."] = _MORE
                break
            name = self._text(key, len(key)) if type(key) is str else str(self.plain(key, 1))
            plain[name] = self.plain(item, depth)
        return plain

    def _items(self, items: Any, depth: int) -> list[object]:
        plain: list[object] = []
        for item in items:
            if self.room <= 0:
                plain.append(_MORE)
                break
            plain.append(self.plain(item, depth))
        return plain

    def _other(self, value: Any, kind: type, depth: int) -> object:
        if issubclass(kind, enum.Enum):
            return self.plain(value.value, depth)
        if issubclass(kind, str):
            return self._text(str.__getitem__(value, slice(max(0, self.room))), str.__len__(value))
        if kind is bytes or kind is bytearray:
            return self._text(value[: max(0, self.room)].decode(errors="replace"), len(value))
        if issubclass(kind, _PRINTABLE):
            return self.plain(str(value), depth)
        if fields := getattr(kind, "__dataclass_fields__", None):
            shown = ((name, getattr(value, name, None)) for name, field in fields.items() if field.repr)
            return self._pairs(shown, depth)
        if fields := getattr(kind, "__pydantic_fields__", None):
            hidden = {name for name, field in fields.items() if field.exclude or not field.repr}
            return self._pairs((pair for pair in vars(value).items() if pair[0] not in hidden), depth)
        if issubclass(kind, subprocess.CompletedProcess):
            return self._pairs(vars(value).items(), depth)
        # Any other `repr` may be slow, endless or full of secrets.
        return f"<{kind.__name__}>"
