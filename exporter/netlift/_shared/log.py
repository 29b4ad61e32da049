"""How tracing reports its own trouble: in the log, once, and never as an exception."""

import logging

logger = logging.getLogger("netlift")

_MOST_REMEMBERED = 1000
_said: set[str] = set()


def warn_once(message: str) -> None:
    if message not in _said and len(_said) < _MOST_REMEMBERED:
        _said.add(message)
        logger.warning("netlift: %s", message)


def report_failure(doing: str, error: Exception) -> None:
    # Only the type: the message may quote the user's data.
    warn_once(f"could not {doing} ({type(error).__name__}). The agent is not affected.")
