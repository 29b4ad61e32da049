"""Keeps the log small where a peer decides how often something happens."""

import logging
import time

_QUIET_SECONDS = 600


class Sparing(logging.Filter):
    """Lets each kind of warning through once in ten minutes."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        return record.levelno != logging.WARNING or self.is_due(str(record.msg))

    def is_due(self, kind: str) -> bool:
        now = time.monotonic()
        if now < self._quiet_until.get(kind, now):
            return False
        self._quiet_until[kind] = now + _QUIET_SECONDS
        return True
