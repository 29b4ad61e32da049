"""Whether the result of a tool that is no shell reports a failure, and what it says went wrong."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from netlift._shared.patterns import any_of
from netlift._shared.shell.results import as_json, edges, reader

PLAIN = frozenset({type(None), str, bytes, bool, int, float})

_STATUS = ("status_code", "statusCode", "http_status", "status")
_TELLING = frozenset({"error", "errors", "is_error", "isError", "ok", "success", *_STATUS})
_TEXTS = (
    *("stdout", "output", "stderr", "content", "text", "error_message", "message", "msg", "detail"),
    *("reason", "error", "errors", "exception", "result"),
)
_LABELS = ("name", "type", "status", "code")
"""What an `error` object calls itself. In any other object these could be anything."""
_ENVELOPE = _TELLING | {*_TEXTS, "code", "data", "details", "error_code", "error_type", "extensions"}
_NO_ERROR = ("", "none", "null", "ok")
_PARTS_READ = 4
_MOST_INDENT = 8
_MAY_REPORT = any_of(
    r'"(?:errors?"\s*+:\s*+(?!null|false|""|\[\])|(?:ok|success)"\s*+:\s*+false|is_?[eE]rror"\s*+:\s*+true'
    r'|(?:http_)?status(?:_code|Code)?"\s*+:\s*+(?:[45]|"(?i:error|fail)))'
)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def reports_failure(value: object) -> bool:
    """For a response, a mapping, an object with such fields, or JSON text."""
    if isinstance(value, str):
        if "{" not in value[:_MOST_INDENT] or not _MAY_REPORT.within(edges(value)):
            return False
        value = _object_in(value)
    if type(value) in PLAIN or type(value) is list:
        return False
    fields = _fields(value)
    return not fields.keys().isdisjoint(_TELLING) and _reports(fields)


def _reports(fields: Mapping[Any, Any]) -> bool:
    ok, success = fields.get("ok"), fields.get("success")
    if ok is False or success is False or fields.get("isError") is True or fields.get("is_error") is True:
        return True
    if ok is True or success is True:
        return False
    if _is_error(fields.get("error")) or _failing_status(fields):
        return True
    # Beside other fields, a status may be that of a job that was looked up, and errors a linter's findings.
    if not _ENVELOPE.issuperset(fields):
        return False
    status, errors = fields.get("status"), fields.get("errors")
    if isinstance(status, str) and status.lower() in ("error", "failure", "failed", "fail"):
        return True
    return isinstance(errors, list | dict) and bool(errors) and fields.get("data") is None


def _is_error(error: object) -> bool:
    if isinstance(error, str):
        return error[:20].strip().lower() not in _NO_ERROR
    # A float is a measurement.
    return isinstance(error, BaseException) or (isinstance(error, int | list | dict) and bool(error))


def _fields(value: object) -> Mapping[Any, Any]:
    """Only what is stored, since a property may run a query, or read a response's body from its stream."""
    if isinstance(value, Mapping):
        return value
    if _is_response(value) and (status := _status(value)) is not None:
        return {**_stored(value), "status_code": status}
    return _stored(value)


def _stored(value: object) -> dict[str, Any]:
    if isinstance(stored := getattr(value, "__dict__", None), dict):
        return stored
    declared = getattr(type(value), "__match_args__", ())
    return {name: getattr(value, name, None) if name in _ENVELOPE else None for name in declared}


def _object_in(text: str) -> object:
    return found if "{" in text[:_MOST_INDENT] and isinstance(found := as_json(text), dict) else None


def _is_response(value: object) -> bool:
    return "Response" in type(value).__name__


def _status(value: object) -> int | None:
    field = reader(value)
    for key in _STATUS:
        if isinstance(status := field(key, None), int) and 100 <= status < 600:
            return int(status)
    return None


def _failing_status(value: object) -> int | None:
    return status if (status := _status(value) or 0) >= HTTPStatus.BAD_REQUEST else None


def status_of_error(error: BaseException) -> int | None:
    """The HTTP status that a client's exception carries."""
    response = reader(error)("response", None)
    if isinstance(response, dict) and isinstance(about := response.get("ResponseMetadata"), dict):
        response = {"status": about.get("HTTPStatusCode")}  # botocore
    return _failing_status(error) or _failing_status(response)


def without_json(text: str) -> str:
    """What a failure says, if `text` is the JSON that reports it."""
    return failure_text(_object_in(text)) or text


def failure_text(value: object, depth: int = 3) -> str:
    """What a failed result or an exception says went wrong."""
    if isinstance(value, str | bytes):
        return edges(value)
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {edges(error_text(value))}"
    if not depth or type(value) in PLAIN:
        return ""
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return _lines(*(failure_text(part, depth - 1) for part in value[:_PARTS_READ]))
    field = reader(_fields(value) if _is_response(value) else value)
    said = _lines(*(failure_text(field(name, None), depth - 1) for name in _TEXTS))
    labelled = ": ".join(filter(None, [*_labels(field("error", None)), said]))
    return _lines(labelled, _status_line(_failing_status(_fields(value))))


def _labels(error: object) -> list[str]:
    found = map(error.get, _LABELS) if isinstance(error, dict) else (error,) if type(error) is int else ()
    return [
        label[:100] if isinstance(label, str) else _status_line(label)
        for label in found
        if isinstance(label, str) or type(label) is int
    ]


def _status_line(status: int | None) -> str:
    return f"HTTP {status} {_PHRASES.get(status, '')}".rstrip() if status and 400 <= status < 600 else ""


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def error_text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
