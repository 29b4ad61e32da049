"""Takes keys, passwords and emails out of spans as they arrive, and leaves what joins them into sessions."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import orjson

from netlift import attributes
from netlift._shared.privacy import REDACTED, UNCUT, redact
from netlift_estimator._model.span import LOG_BODY, Attributes, Span
from netlift_estimator._readers.traces.registry import SESSION_KEYS, USER_KEYS
from netlift_estimator._service.screening import suspects

_IDS = frozenset({*SESSION_KEYS, *USER_KEYS})
_OWN_TEXT = (LOG_BODY, attributes.FAILURE_TEMPLATE)
_HANDLE_KEY = re.compile(r"(?:^|[._])(?:id|name|model)$|[a-z](?:Id|Name)$")
_HANDLE = re.compile(r"[\w.:/|-]{1,200}", re.ASCII)
_RANDOM = re.compile(r"(?=[A-Za-z]{0,99}\d)[A-Za-z\d]{16}")
# It begins at the quote, which lets `re` skip ahead, and looks back over up to three levels of escapes.
_QUOTED_LABEL = re.compile(
    '"(?:-[up]|--user|'
    + "|".join(
        f'(?<={end}{re.escape(chr(92) * escapes)}")'
        for end in ("key", "token", "secret", "word", "pwd", "ization", "cookie", "entials")
        for escapes in (0, 1, 3)
    )
    + ")",
    re.IGNORECASE,
)
_SHORT = 200
_DEEPEST = 100
# Their text is copied for the search.
_SCREENED_AT_ONCE = 2048


def redact_spans(spans: list[Span]) -> None:
    """In place."""
    maps = list({id(span.resource): span.resource for span in spans}.values())
    for span in spans:
        maps.append(span.attributes)
        if span.status_message:
            span.status_message = _text(span.status_message, 0)
        span.name = _span_name(span.name) if len(span.name) <= _SHORT else _text(span.name, 0)
        for event in span.events:
            event.name = _value("name", event.name, 0)
            maps.append(event.attributes)
    for at in range(0, len(maps), _SCREENED_AT_ONCE):
        _redact_attributes(maps[at : at + _SCREENED_AT_ONCE])


@lru_cache(maxsize=4096)
def _span_name(name: str) -> str:
    """Most are an operation and its tool, agent or model."""
    return name if name.count(" ") < 2 and all(map(_is_handle, name.split(" "))) else _text(name, 0)


def _redact_attributes(maps: list[Attributes]) -> None:
    """A text that recurs, as a system prompt does, is searched and redacted once."""
    keyed = [(pairs, *_text_keys(tuple(pairs))) for pairs in maps]
    suspect = suspects(
        {text for pairs, plain, _ in keyed for key in plain if type(text := pairs[key]) is str}
    )
    redacted = cache(_value)
    for pairs, plain, labelled in keyed:
        for key in plain:
            value = pairs[key]
            if type(value) is str:
                if value in suspect:
                    pairs[key] = redacted(key, value, 0)
            elif type(value) is not int:
                pairs[key] = _value(key, value, 0)
        for key in labelled:
            pairs[key] = _value(key, pairs[key], 0)


@lru_cache(maxsize=256)
def _text_keys(keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Of those that may hold text: the plain ones, and those that say that their value is secret."""
    found = [key for key in keys if key in _OWN_TEXT or not (key in _IDS or key.startswith("netlift."))]
    labelled = {key: _names_secret(key[-_SHORT:]) for key in found}
    return [key for key in found if not labelled[key]], [key for key in found if labelled[key]]


def _value(key: str, value: Any, depth: int) -> Any:
    if value is None or isinstance(value, bool) or value == "":
        return value
    if depth > _DEEPEST or ((depth or not isinstance(value, int | float)) and _names_secret(key[-_SHORT:])):
        return REDACTED
    if isinstance(value, dict):
        # As in {"name": "DB_PASSWORD", "value": ...}.
        label = value.get("name") or value.get("key")
        keys: dict[str, str] = (
            {"value": label} if isinstance(label, str) and _names_secret(label[-_SHORT:]) else {}
        )
        return {_text(k, depth): _value(keys.get(k) or k, each, depth + 1) for k, each in value.items()}
    if isinstance(value, list | tuple):
        return [
            REDACTED if _follows_label(value, at) else _value(key, each, depth + 1)
            for at, each in enumerate(value)
        ]
    if not isinstance(value, str):
        return value
    return value if _HANDLE_KEY.search(key[-8:]) and _is_handle(value) else _text(value, depth)


def _follows_label(words: Sequence[Any], at: int) -> bool:
    """Whether the program, a flag or a header's name before this word makes it a secret."""
    first, before, word = words[0], words[at - 1], words[at]
    if not at or not all(isinstance(each, str) and len(each) <= _SHORT for each in (first, before, word)):
        return False
    if (before[:1] == "-" or len(words) == 2) and _names_secret(before):
        return True
    in_place = "-" in (before[:1], word[:1]) and not redact(f"{first} {before} {word}", UNCUT).endswith(word)
    return in_place and redact(word, UNCUT) == word


def _text(text: str, depth: int) -> str:
    """JSON stays JSON, so that its messages can still be read."""
    plain = redact(text, UNCUT)
    if text.lstrip()[:1] not in ("{", "[", '"') or (plain == text and not _may_hide_secret(text)):
        return plain
    try:
        found = orjson.loads(text)
    except orjson.JSONDecodeError:
        return plain
    cleaned = _value("", found, depth + 1)
    return text if cleaned == found else orjson.dumps(cleaned).decode()


def _may_hide_secret(text: str) -> bool:
    """In JSON's structure, where the patterns for plain text do not see it."""
    return '"' in text and _QUOTED_LABEL.search(text) is not None


@lru_cache(maxsize=4096)
def _names_secret(key: str) -> bool:
    return redact(f'{key}="x"', UNCUT).endswith(f'"{REDACTED}"')


def _is_handle(value: str) -> bool:
    """An id or name. It may be long and random, as a key is, but it does not begin as one."""
    start = value[:31]
    return bool(_HANDLE.fullmatch(value)) and (redact(start, UNCUT) == start or not _RANDOM.search(value))
