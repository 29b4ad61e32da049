"""Reads the time and the tokens of a record, and whether it reports a failed model call."""

import re

from netlift_estimator._model.usage import Usage
from netlift_estimator._readers.lines import Record
from netlift_estimator._readers.logs.fields import iso_time

# Early releases do not flag their notices.
_ERROR_NOTICE = re.compile(
    r"API Error|Prompt is too long|Request timed out|Invalid API key|Credit balance is too low"
    r"|You've hit your|[^\n]{0,40}limit reached"
)


def is_error_notice(record: Record, text: str) -> bool:
    """For what Claude Code itself wrote in the model's role."""
    return bool(record.get("isApiErrorMessage") or record.get("error") or _ERROR_NOTICE.match(text))


def time_of(record: Record) -> int:
    return iso_time(record["timestamp"])


def usage_of(message: Record) -> Usage | None:
    usage = message.get("usage")
    if not usage:
        return None
    read = int(usage.get("cache_read_input_tokens") or 0)
    written = int(usage.get("cache_creation_input_tokens") or 0)
    for_an_hour = int((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0)
    return Usage.of(
        # The log counts cached input apart.
        int(usage.get("input_tokens") or 0) + read + written,
        int(usage.get("output_tokens") or 0),
        cache_read=read,
        cache_write=written,
        cache_write_1h=min(written, for_an_hour),
    )
