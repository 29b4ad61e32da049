"""Takes keys, passwords and emails out of spans as they arrive, and leaves what joins them into sessions."""

import re
from functools import lru_cache
from typing import Any

import orjson

from netlift import attributes
from netlift._shared.privacy import REDACTED, redact
from netlift_estimator._model.span import LOG_BODY, Attributes, Span
from netlift_estimator._readers.traces.registry import SESSION_KEYS, USER_KEYS

UNCUT = 1 << 40
_IDS = frozenset({*SESSION_KEYS, *USER_KEYS})
_OWN_TEXT = (LOG_BODY, attributes.FAILURE_TEMPLATE)
_HANDLE_KEY = re.compile(r"(?:^|[._])(?:id|name|model)$|[a-z](?:Id|Name)$")
_HANDLE = re.compile(r"[\w.:/|-]{1,200}", re.ASCII)
_SHORT = 200
_DEEPEST = 100


def redact_spans(spans: list[Span]) -> None:
    """In place."""
    for pairs in {id(span.resource): span.resource for span in spans}.values():
        _redact_attributes(pairs)
    for span in spans:
        _redact_attributes(span.attributes)
        if span.status_message:
            span.status_message = _text(span.status_message, 0)
        if " " in span.name:
            # The first two words are an operation and its tool, agent or model.
            kept, _, rest = span.name.partition(" ")
            span.name = f"{kept} {_value('name', rest, 0)}"
        for event in span.events:
            event.name = _value("name", event.name, 0)
            _redact_attributes(event.attributes)


def _redact_attributes(pairs: Attributes) -> None:
    for key, value in pairs.items():
        if not isinstance(value, int | float) and not _is_structure(key):
            short = type(value) is str and len(value) <= _SHORT
            pairs[key] = _short_value(key, value) if short else _value(key, value, 0)


@lru_cache(maxsize=4096)
def _is_structure(key: str) -> bool:
    return key in _IDS or (key.startswith("netlift.") and key not in _OWN_TEXT)


@lru_cache(maxsize=4096)
def _short_value(key: str, value: str) -> Any:
    return _value(key, value, 0)


def _value(key: str, value: Any, depth: int) -> Any:
    if depth > _DEEPEST:
        return REDACTED
    if isinstance(value, dict):
        return {_text(name, depth): _value(name, each, depth + 1) for name, each in value.items()}
    if isinstance(value, list | tuple):
        found = [_value(key, each, depth + 1) for each in value]
        # In a command, a flag says that the next word is secret.
        flags = ["", *(each if isinstance(each, str) and each[:1] == "-" else "" for each in found)]
        return [
            REDACTED if flag and _names_secret(flag) else each
            for flag, each in zip(flags, found, strict=False)
        ]
    if not isinstance(value, str) or not value:
        return value
    if _names_secret(key[-_SHORT:]):
        return REDACTED
    return value if _HANDLE_KEY.search(key[-8:]) and _is_handle(value) else _text(value, depth)


def _text(text: str, depth: int) -> str:
    """JSON stays JSON, so that its messages can still be read."""
    plain = redact(text, UNCUT)
    if plain == text or text.lstrip()[:1] not in ("{", "[", '"'):
        return plain
    try:
        found = orjson.loads(text)
    except orjson.JSONDecodeError:
        return plain
    cleaned = _value("", found, depth + 1)
    return text if cleaned == found else orjson.dumps(cleaned).decode()


@lru_cache(maxsize=4096)
def _names_secret(key: str) -> bool:
    return redact(f'{key}="x"', UNCUT).endswith(f'"{REDACTED}"')


def _is_handle(value: str) -> bool:
    """An id or name. It may be long and random, as a key is, but it does not begin as one."""
    start = value[:31]
    return bool(_HANDLE.fullmatch(value)) and (redact(start, UNCUT) == start or not re.search(r"\d", value))
