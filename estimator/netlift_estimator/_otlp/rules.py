"""What both encodings require of a request."""

from collections.abc import Callable, Collection
from typing import TypeVar

from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._otlp.limits import Quota

_Item = TypeVar("_Item")

SERVICE_NAME = "service.name"
UNKNOWN_SERVICE = "unknown_service"
STATUS_ERROR = 2

# Coding agents put the address on every record. Nothing here needs it, so it is dropped on decoding.
EMAIL = "user.email"

# ClickHouse, Arrow and numpy keep nanoseconds in a signed 64-bit integer.
TIME_LIMIT = 2**63

_NO_TRACE = "0" * 32
NO_SPAN = "0" * 16


class MalformedRequest(ValueError):
    """The request is not valid OTLP, so sending it again cannot help."""


def decode_each(
    items: Collection[_Item],
    decode: Callable[[_Item, str, Attributes, str], Span | None],
    origin: tuple[str, Attributes, str],
    rejected: list[str] | None,
    quota: Quota | None,
) -> list[Span]:
    """The spans or log records of one service, resource and scope.

    A malformed one fails the request, unless `rejected` is given: the reason is then added to it.
    """
    service, resource, scope = origin
    if quota is not None:
        quota.take(len(items), service, resource, scope)
    spans = []
    for item in items:
        try:
            span = decode(item, service, resource, scope)
        except MalformedRequest as error:
            if rejected is None:
                raise
            rejected.append(str(error))
        else:
            if span is not None:
                spans.append(span)
    return spans


def check_ids(trace_id: str, span_id: str, parent_id: str) -> None:
    """Duplicates are found by id, so spans without one would be taken for copies of each other."""
    if len(trace_id) != 32 or trace_id == _NO_TRACE:
        raise MalformedRequest("a span's trace id must be 16 bytes (32 hex digits), not all zero")
    if len(span_id) != 16 or span_id == NO_SPAN:
        raise MalformedRequest("a span's id must be 8 bytes (16 hex digits), not all zero")
    if parent_id and len(parent_id) != 16:
        raise MalformedRequest("a span's parent id must be empty or 8 bytes (16 hex digits)")


def checked_time(nanoseconds: int) -> int:
    if not 0 <= nanoseconds < TIME_LIMIT:
        raise MalformedRequest("a time must be Unix nanoseconds between the years 1970 and 2262")
    return nanoseconds


def take_service(resource: Attributes) -> str:
    """Removes the service's name from the resource's attributes and returns it."""
    name = resource.pop(SERVICE_NAME, None)
    return UNKNOWN_SERVICE if name is None or name == "" else str(name)
