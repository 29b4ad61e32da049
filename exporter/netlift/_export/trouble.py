"""What the log says when spans do not get through."""

import math
import time

from netlift._export.sending import Answer
from netlift._shared.log import logger

_SECONDS_BETWEEN_WARNINGS = 60


class TroubleLog:
    """Says each cause once, and again only if it comes back after spans got through for a while."""

    def __init__(self) -> None:
        self.latest = Answer()
        self._said: set[str] = set()
        self._said_at = self._overflow_at = -math.inf
        self._overflow = 0

    def waiting(self, answer: Answer) -> None:
        self._say("spans are waiting, as ", answer)

    def outcome(self, answer: Answer, lost: int) -> None:
        if answer.cause:
            self._say("spans are dropped, as " if lost else "", answer)
        elif time.monotonic() > self._said_at + _SECONDS_BETWEEN_WARNINGS:
            self._said.clear()

    def overflow(self, count: int) -> None:
        if count > self._overflow and time.monotonic() > self._overflow_at + _SECONDS_BETWEEN_WARNINGS:
            self._overflow, self._overflow_at = count, time.monotonic()
            logger.warning("netlift: the queue is full. %d span(s) found no room so far.", count)

    def unsaid(self) -> str | None:
        return None if self.latest.cause in self._said else self.latest.explanation

    def _say(self, opening: str, answer: Answer) -> None:
        self._said_at = time.monotonic()
        if answer.cause not in self._said:
            self._said.add(answer.cause)
            logger.warning("netlift: %s%s.", opening, answer.explanation)
