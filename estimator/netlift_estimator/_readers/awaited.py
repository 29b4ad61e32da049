"""Tool calls that wait for their results."""

from collections import defaultdict
from heapq import heappop
from itertools import count
from typing import Generic, TypeVar

T = TypeVar("T")


class Awaited(Generic[T]):
    """A result answers the earliest call with its id or, where either has no id, with its name.

    Each call stands in a queue for every way to ask for it, so that calls without a result slow nothing.
    The queues are heaps, which a rising number joins at the end.
    """

    def __init__(self) -> None:
        self._numbers = count()
        self._calls: dict[int, T] = {}
        self._by_id: dict[str | None, list[int]] = defaultdict(list)
        self._by_name: dict[str | None, list[int]] = defaultdict(list)
        self._without_id: dict[str | None, list[int]] = defaultdict(list)

    def add(self, call: T, id: str | None, name: str) -> None:
        self._calls[number := next(self._numbers)] = call
        self._by_id[id].append(number)
        for asked in (name, None):
            self._by_name[asked].append(number)
            if not id:
                self._without_id[asked].append(number)

    def take(self, id: str | None, name: str | None) -> T | None:
        """A result without a name fits any."""
        return (
            self._first(self._by_id[id], self._without_id[name]) if id else self._first(self._by_name[name])
        )

    def take_without_id(self) -> T | None:
        return self._first(self._without_id[None])

    def drop(self, id: str | None) -> list[T]:
        return [self._calls.pop(number) for number in self._by_id.pop(id, ()) if number in self._calls]

    def last(self) -> T | None:
        return next(reversed(self._calls.values()), None)

    def _first(self, *queues: list[int]) -> T | None:
        for queue in queues:
            while queue and queue[0] not in self._calls:
                heappop(queue)
        heads = [queue[0] for queue in queues if queue]
        return self._calls.pop(min(heads)) if heads else None
