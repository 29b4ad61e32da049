"""Reads the time and the tokens of a record, and whether it reports a failed model call."""

import re

from netlift_estimator._readers.lines import Record
from netlift_estimator._readers.logs.fields import iso_time

# The log counts cached input apart; OpenTelemetry counts it as input.
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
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


def usage_of(message: Record) -> tuple[int, int] | None:
    usage = message.get("usage")
    if not usage:
        return None
    return sum(int(usage.get(name) or 0) for name in _INPUT_TOKENS), int(usage.get("output_tokens") or 0)
