"""The values of --since and --until."""

import time
from datetime import UTC, datetime

from netlift_estimator._model.durations import parse_duration
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.span import SECOND


def parse_period(since: str | None, until: str | None) -> tuple[int | None, int | None]:
    start, end = parse_moment(since, "--since"), parse_moment(until, "--until")
    if start is not None and end is not None and start >= end:
        raise InputError("--since must be earlier than --until.")
    return start, end


def parse_moment(text: str | None, option: str) -> int | None:
    """Unix nanoseconds, from an ISO date or time (UTC unless it says otherwise) or from a duration ago."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            return time.time_ns() - round(parse_duration(text, option).total_seconds() * SECOND)
        except InputError:
            raise InputError(
                f"{option}: {text!r} is not a time. Write it like 2026-03-01, 2026-03-01T12:00Z or 7d (ago)."
            ) from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000
