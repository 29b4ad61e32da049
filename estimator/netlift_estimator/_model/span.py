"""The span, as every source hands it on."""

import math
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

import orjson

SECOND = 1_000_000_000
DAY = 86_400 * SECOND

Attributes = dict[str, Any]

_SPELLS_NUMBERS = (str, int, float)
_EXACT_DIGITS = 15
"""As many as a float always keeps."""
_FLAGS = {"true": True, "false": False}

IMPORT_SCOPE = "netlift.import"
"""The instrumentation scope of spans made from logs and from other instrumentations' traces."""

# An OTLP log record travels and is stored as a span of no length, whose parent is the span that it names.
LOG = "netlift.log"
"""True on such a span, which is named after the record's event."""
LOG_BODY = "netlift.log.body"
"""The record's body: its text, or JSON text if it is structured."""


@dataclass(slots=True)
class Event:
    name: str
    time: int
    attributes: Attributes


@dataclass(slots=True)
class Span:
    """Ids are lower-case hex (`parent_id` is empty on a root); times are Unix nanoseconds.

    ClickHouse keeps every attribute as a string and anyone may write these attributes by hand,
    so read them through the methods below, which give None for a missing or unusable value.
    """

    service: str
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    attributes: Attributes
    error: bool = False
    status_message: str = ""
    scope: str = ""
    events: list[Event] = field(default_factory=list)
    dropped_attributes: int = 0
    kind: int = 0
    """OTLP's number: 0 unspecified, 1 internal, 2 server, 3 client, 4 producer, 5 consumer."""
    resource: Attributes = field(default_factory=dict)
    """Without `service.name`. The spans of one process share one dictionary: do not change it."""

    def text(self, key: str) -> str | None:
        value = self.attributes.get(key)
        if value is None:
            return None
        if isinstance(value, str):
            return value or None
        return orjson.dumps(value, default=str).decode()

    def number(self, key: str) -> float | None:
        return as_number(self.attributes[key]) if key in self.attributes else None

    def integer(self, key: str) -> int | None:
        value = self.attributes.get(key)
        if value is None:
            return None
        if isinstance(value, str) and len(value) <= _EXACT_DIGITS and value.isdecimal():
            return int(value)
        number = as_number(value)
        return None if number is None or not number.is_integer() else int(number)

    def flag(self, key: str) -> bool | None:
        value = self.attributes.get(key)
        if value is None:
            return None
        if isinstance(value, str):
            return _FLAGS.get(value.lower())
        return value if isinstance(value, bool) else None

    def array(self, key: str) -> list[Any] | None:
        return as_array(self.attributes[key]) if key in self.attributes else None

    def copy(self) -> "Span":
        """It shares the attributes and events. `dataclasses.replace` takes several times as long."""
        return Span(*_FIELDS(self))


_FIELDS = attrgetter(*(each.name for each in fields(Span)))


def is_dated(time: int) -> bool:
    """A source without times numbers its events within the first second of 1970, which keeps their order."""
    return not 0 < time < SECOND


def as_number(value: object) -> float | None:
    """The finite number that `value` is or spells."""
    if not isinstance(value, _SPELLS_NUMBERS) or type(value) is bool:
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_array(value: object) -> list[Any] | None:
    """The list that `value` is or spells in JSON."""
    if isinstance(value, str):
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            return None
    return list(value) if isinstance(value, (list, tuple)) else None
