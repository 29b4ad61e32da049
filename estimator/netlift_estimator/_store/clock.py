"""The time, for a service that must not trust one reading of it. Times are Unix nanoseconds."""

import logging
import threading
import time
from collections.abc import Callable

from netlift_estimator._model.span import DAY, SECOND

logger = logging.getLogger(__name__)

PACE = 12
"""How many times as fast as real time deletion catches up with the clock."""
_DOUBT = 3600 * SECOND

# Both count the time that a laptop sleeps, on Linux and on macOS.
_UNSETTABLE = "CLOCK_BOOTTIME" if hasattr(time, "CLOCK_BOOTTIME") else "CLOCK_MONOTONIC"


def _elapsed() -> int:
    return time.clock_gettime_ns(getattr(time, _UNSETTABLE))


class Clock:
    """`settled` is the folder's own time, which follows the machine's at a bounded pace."""

    def __init__(
        self,
        settled: int | None = None,
        wall: Callable[[], int] = time.time_ns,
        elapsed: Callable[[], int] = _elapsed,
    ) -> None:
        self._wall, self._elapsed = wall, elapsed
        self._lock = threading.Lock()
        self._followed_at = elapsed()
        self._offset = wall() - self._followed_at
        self._doubted_from: int | None = None
        self.settled = wall() if settled is None else settled

    def warn_of_gap(self) -> None:
        if abs(gap := self._wall() - self.settled) > 7 * DAY:
            logger.warning(
                "The clock is %d days %s the folder's last run. If that is wrong, correct it. "
                "Deletion follows the clock only gradually.",
                abs(gap) // DAY,
                "ahead of" if gap > 0 else "behind",
            )

    def now(self) -> int:
        """The machine's time. A step of over a day, away from `settled`, is believed after an hour."""
        with self._lock:
            elapsed, wall = self._elapsed(), self._wall()
            expected = elapsed + self._offset
            if abs(wall - expected) > DAY and abs(wall - self.settled) > abs(expected - self.settled):
                if self._doubted_from is None:
                    self._doubted_from = elapsed
                    logger.warning(
                        "The clock has stepped by %+d days. netlift keeps its own time for an hour.",
                        round((wall - expected) / DAY),
                    )
                if elapsed - self._doubted_from < _DOUBT:
                    return expected
            self._offset, self._doubted_from = wall - elapsed, None
            return wall

    def stamp(self) -> int:
        """The time of an arrival. Of the two times, the later keeps data longer."""
        return max(self.now(), self.settled)

    def follow(self, now: int, extent: tuple[int, int] | None) -> int:
        """Moves `settled` towards `now`, and gives the time by which to delete.

        `extent` is from the oldest data to the newest. Up to the oldest it moves at once, as nothing expires
        before that. It goes back at once if there is no data, or the newest bears the clock out.
        """
        elapsed = self._elapsed()
        reach, self._followed_at = PACE * (elapsed - self._followed_at), elapsed
        oldest, newest = extent or (0, now)
        near = min(max(now, self.settled - reach), self.settled + reach)
        self.settled = max(min(near, now) if abs(newest - now) <= DAY else near, min(now, oldest))
        return min(now, self.settled)
