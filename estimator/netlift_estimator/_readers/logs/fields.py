"""Reads the fields that all logs have. A field of the wrong type raises, which skips its record."""

from datetime import UTC, datetime

from netlift._shared.shell.results import command_text
from netlift_estimator._model.span import SECOND
from netlift_estimator._otlp import MalformedRequest
from netlift_estimator._otlp.rules import checked_time
from netlift_estimator._readers.json_text import json_text
from netlift_estimator._readers.lines import Record, parse

# The formats are undocumented, and a record of another shape must not cost the rest.
UNKNOWN_SHAPE = (
    KeyError,
    TypeError,
    AttributeError,
    ValueError,
    OverflowError,
    RecursionError,
    MalformedRequest,
)

UNDATED = "{n} transcript(s) have no date, so --since, --until and the window of `serve` leave them out"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TEXT_TYPES = ("text", "input_text", "output_text")


class Clock:
    """Keeps events in order where a log gives them one time, or none: each is a microsecond later."""

    def __init__(self) -> None:
        self._stated: int | None = None
        self._now = 0

    def at(self, stated: int | None) -> int:
        if stated is None or stated == self._stated:
            self._now += 1000
        else:
            self._now = self._stated = stated
        return self._now


def required_text(record: Record, field: str) -> str:
    value = record[field]
    if not isinstance(value, str) or not value:
        raise TypeError(f"{field} must be text")
    return value


def optional_text(record: Record, field: str) -> str:
    """Empty where the field is missing or empty."""
    return required_text(record, field) if record.get(field) else ""


def iso_time(text: str) -> int:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    # This runs for every record, and dividing timedeltas is slow.
    since = moment - _EPOCH
    return checked_time((since.days * 86_400 + since.seconds) * SECOND + since.microseconds * 1000)


def from_milliseconds(time: int | None) -> int | None:
    return None if time is None else checked_time(int(time) * (SECOND // 1000))


def branch_of(parents: dict[str, str | None], leaf: str | None) -> list[str]:
    """The ids from the root of a tree of messages to `leaf`."""
    found: dict[str, None] = {}
    while leaf in parents and leaf not in found:
        found[leaf] = None
        leaf = parents[leaf]
    return list(reversed(found))


def blocks_of(content: str | list[Record] | None) -> list[Record]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def texts_of(content: str | list[Record] | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or () if block.get("type") in _TEXT_TYPES]


def command_in(arguments: Record | None, *, shell: bool) -> str | None:
    """None unless the tool is a shell, and empty if a shell was given no command."""
    return (command_text((arguments or {}).get("command")) or "") if shell else None


def question_in(arguments: object) -> str:
    """The last question that a tool put to the user, or a bare question mark."""
    match arguments:
        case {"questions": [*_, {"question": str(question)}]} if question.strip():
            return question
    return "?"


def as_json(value: object) -> str:
    return json_text(value).decode()


def decoded(value: object) -> object:
    """The object that a string of JSON holds, as arguments and results do. Anything else is unchanged."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        return parse(value) or value
    return value
