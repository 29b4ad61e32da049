"""Whose fault the failure of a tool that is no shell is. Classes are known by name, and none is imported."""

import builtins
import re
from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

from netlift._shared.patterns import Phrases
from netlift._shared.shell import tool_wording as known
from netlift._shared.shell.faults import Failure, environment_cause
from netlift._shared.shell.templates import without_colours
from netlift._shared.shell.tool_results import failure_text, status_of_error

CUSTOM_EXCEPTION = "custom_exception"

_BUILT_IN = frozenset(name for name, value in vars(builtins).items() if isinstance(value, type))
_OPENING = 300
_DEEPEST = 3
_MOST_MEMBERS = 16

# A class in a message: "httpx.ReadTimeout: ...", "failed: KeyError('x')" or "occurred (Throttling)".
_NAMED = re.compile(r"(?:^|: |\()(?>[a-z_]\w*+\.)*+([A-Z]\w*[a-z]|gaierror)(?=:|\(|\)| \[|$)", re.ASCII)
_TWO_WORDS = re.compile(r"[a-z][A-Z]")
_REASONS = "|".join(status.phrase.lower() for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST)
_HTTP_STATUS = re.compile(
    r"\b(?:http(?:/[\d.]{1,3}| error)?|status(?:[ _]?code)?|error code)['\":= ]{1,4}([45]\d\d)\b"
    rf"|\b([45]\d\d)(?:[:, ]{{1,2}}(?:{_REASONS}|client error|server error|overloaded)|, message=)"
    r"|(?:^|(?:client|server) error ')([45]\d\d)(?:[:']| '|$)"
)
_GRPC_STATUS = re.compile(r"StatusCode\.([A-Z_]+)|\b\d{1,2} ([A-Z_]+):")


class Unexplained(NamedTuple):
    """An exception class that somebody wrote for the purpose, be that a refusal or an outage."""

    fault: None = None
    kind: str = CUSTOM_EXCEPTION


Cause = Failure | Unexplained


class _Symptoms(NamedTuple):
    text: str
    classes: Sequence[str] = ()
    """Of an exception at hand, the nearest first."""
    status: int | None = None
    cause: Cause | None = None
    """Of the exception that it was raised from."""


def failure_in(text: str) -> Cause | None:
    """From an error message, which may name an exception and a status. None where it shows no cause."""
    return _judged(_Symptoms(text))


def failure_raised(error: BaseException, depth: int = _DEEPEST) -> Cause | None:
    if isinstance(error, BaseExceptionGroup):
        members = error.exceptions[:_MOST_MEMBERS] if depth else ()
        return min((failure_raised(member, depth - 1) for member in members), key=_innocence, default=None)
    cause = failure_raised(error.__cause__, depth - 1) if depth and error.__cause__ is not None else None
    return _judged(_Symptoms(failure_text(error), _classes_of(error), status_of_error(error), cause))


def failure_of_class(error: BaseException) -> Cause | None:
    """By its class alone, for an exception whose message may be a command's output."""
    return _first(known.CLASSES, _classes_of(error))


def _innocence(failure: Cause | None) -> int:
    return 0 if failure is None else ("model", "environment", None, "expected").index(failure.fault)


def _classes_of(error: BaseException) -> list[str]:
    return [base.__name__[:100] for base in type(error).__mro__]


def _judged(seen: _Symptoms) -> Cause | None:
    text = without_colours(seen.text)
    statement, said = _statement(text), text.lower()
    named = _NAMED.findall(statement.partition("\n")[0])
    status = seen.status or _status_in(text, said)
    return (
        _first(known.CLASSES, seen.classes)
        or _by_plain_status(seen.status)
        or _first(known.MISTAKES, [statement.lower()])
        or _first(known.CLASSES, named)
        or _by_plain_status(status)
        or environment_cause(text)
        or (known.REFUSED if known.REFUSAL.within(said) else None)
        or _by_status(status)
        or _if_environment(seen.cause)
        or _first(known.HINTS, [statement.lower()])
        or _by_broad_class(seen.classes or [name for name in named if _is_class(name, statement)], seen.cause)
    )


def _is_class(name: str, statement: str) -> bool:
    opens = statement.partition(":")[0].rpartition(".")[2] == name
    return name.endswith(("Error", "Exception")) or (opens and _TWO_WORDS.search(name) is not None)


def _by_broad_class(classes: Sequence[str], cause: Cause | None) -> Cause | None:
    custom = bool(classes) and classes[0] not in _BUILT_IN and not known.CARRIERS.within(classes[0])
    # Teams derive refusals from `ValueError` as readily as from `Exception`.
    telling = [name for name in classes if not (custom and name in _BUILT_IN)]
    return _first(known.BROAD_CLASSES, telling) or (Unexplained() if custom else cause)


def _statement(text: str) -> str:
    """The part that says what went wrong, before whatever it quotes."""
    if "Traceback (most recent call last)" in text:
        lines = text.partition("Traceback (most recent call last)")[2].splitlines()[1:]
        text = next((line for line in reversed(lines) if _NAMED.match(line)), text)
    return text.lstrip().removeprefix("### Error").lstrip()[:_OPENING]


def _status_in(text: str, said: str) -> int | None:
    if match := _HTTP_STATUS.search(said):
        return int(match[1] or match[2] or match[3])
    match = _GRPC_STATUS.search(text)
    return known.GRPC_STATUSES.get(match[1] or match[2]) if match else None


def _by_plain_status(status: int | None) -> Cause | None:
    """Services also answer a spent quota or a refusal with 400 or 403, so there the words come first."""
    return None if status == HTTPStatus.FORBIDDEN else _if_environment(_by_status(status))


def _by_status(status: int | None) -> Failure | None:
    if status is None:
        return None
    other = known.OUTAGE if status >= HTTPStatus.INTERNAL_SERVER_ERROR else known.BAD_REQUEST
    return known.STATUSES.get(status, other)


def _if_environment(failure: Cause | None) -> Cause | None:
    return failure if failure is not None and failure.fault == "environment" else None


def _first(table: Mapping[Failure, Phrases], texts: Iterable[str]) -> Cause | None:
    return next(
        (failure for text in texts for failure, phrases in table.items() if phrases.within(text)), None
    )
