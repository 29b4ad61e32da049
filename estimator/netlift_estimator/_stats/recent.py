"""A cache for a few large arrays."""

from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Unlike `lru_cache` on a method, it holds no reference to its owner, which is thus freed at once."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: dict[K, V] = {}

    def get(self, key: K, make: Callable[[K], V]) -> V:
        if key in self._kept:
            self._kept[key] = self._kept.pop(key)
        else:
            if len(self._kept) == self._size:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = make(key)
        return self._kept[key]

    def clear(self) -> None:
        self._kept.clear()
