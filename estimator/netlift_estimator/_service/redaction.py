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
        span.name = _span_name(span.name) if len(span.name) <= _SHORT else _text(span.name, 0)
        for event in span.events:
            event.name = _value("name", event.name, 0)
            _redact_attributes(event.attributes)


@lru_cache(maxsize=4096)
def _span_name(name: str) -> str:
    """Most are an operation and its tool, agent or model."""
    return name if name.count(" ") < 2 and all(map(_is_handle, name.split(" "))) else _text(name, 0)


def _redact_attributes(pairs: Attributes) -> None:
    keys, labelled = _text_keys(tuple(pairs))
    values = [value for key in keys if not isinstance(value := pairs[key], int | float)]
    if not labelled and all(type(value) is str for value in values):
        # Most spans hold no secret, which one search of all their text shows sooner.
        together = "\n".join(values)
        if redact(together, UNCUT) == together:
            return
    for key in keys:
        pairs[key] = _value(key, pairs[key], 0)


@lru_cache(maxsize=256)
def _text_keys(keys: tuple[str, ...]) -> tuple[list[str], bool]:
    """Those that may hold text, and whether one of them says that its value is secret."""
    found = [key for key in keys if key in _OWN_TEXT or not (key in _IDS or key.startswith("netlift."))]
    return found, any(_names_secret(key[-_SHORT:]) for key in found)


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
