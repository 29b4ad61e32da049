"""What the receiver remembers between requests, in memory alone."""

import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

_LONGEST_SECONDS = 86_400
_OVERHEAD = 500


class Recent(Generic[T]):
    """Values that weigh `room` in all, for a day at most. The one that was put longest ago goes first."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._held: OrderedDict[Hashable, tuple[T, int, float]] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        return held[0] if (held := self._held.get(hash(key))) else None

    def put(self, key: Hashable, value: T, weight: int) -> None:
        # A sender chooses the key's length, so only its hash is held.
        if old := self._held.pop(hash(key), None):
            self._room += old[1]
        self._held[hash(key)] = value, weight + _OVERHEAD, time.monotonic()
        self._room -= weight + _OVERHEAD
        self.trim()

    def trim(self) -> None:
        oldest = time.monotonic() - _LONGEST_SECONDS
        while self._held and (self._room < 0 or next(iter(self._held.values()))[2] < oldest):
            self._room += self._held.popitem(last=False)[1][1]
