"""When a session began, which decides the period whose variants it gets."""

import math
import time
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from netlift._shared.log import warn_once
from netlift._tracing.state import SessionState

_MOST_SECONDS = 1e11
"""The year 5138. A larger number is in milliseconds, microseconds or nanoseconds."""


def start_of(session: SessionState | None) -> float:
    """In Unix seconds."""
    if session is None:
        return time.time()
    if session.started_at is None:
        return session.made_at
    try:
        # A start in the future would get variants that not every worker has heard of.
        return min(_seconds(session.started_at), session.made_at)
    except (TypeError, ValueError, OverflowError, OSError):
        warn_once(
            "a session's started_at is not a datetime, a date, ISO 8601 text or a Unix time, "
            "so it gets the prompt of a session that starts now."
        )
        return session.made_at


def _seconds(given: Any) -> float:
    if isinstance(given, datetime):
        return given.timestamp()
    if isinstance(given, date):
        # The day's end, or a session that began after the morning's promotion would get the old prompt.
        return datetime.combine(given, datetime.max.time()).timestamp()
    text = (given.decode() if isinstance(given, bytes) else str(given)).strip()
    # In this order, as some Unix times also read as ISO 8601 without its dashes.
    for read in (_day, _unix_time, datetime.fromisoformat):
        with suppress(ValueError):
            found = read(text)
            return found if isinstance(found, float) else _seconds(found)
    # Imported here, as it is slow to load and seldom needed.
    from email.utils import parsedate_to_datetime

    return parsedate_to_datetime(text).timestamp()


def _day(text: str) -> date:
    if text.isdigit() and len(text) != len("YYYYMMDD"):
        raise ValueError(text)
    return date.fromisoformat(text)


def _unix_time(text: str) -> float:
    if not math.isfinite(seconds := float(text)):
        raise ValueError(text)
    while seconds >= _MOST_SECONDS:
        seconds /= 1000
    return seconds
