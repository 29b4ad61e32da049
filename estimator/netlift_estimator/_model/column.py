"""A column of few distinct values, kept as a code for each row."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
U = TypeVar("U")
H = TypeVar("H", bound=Hashable)
Selector = NDArray[np.intp] | NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Coded(Generic[T]):
    """Row i holds `values[codes[i]]`. Every value is in use."""

    codes: NDArray[np.intp]
    values: Sequence[T]

    @staticmethod
    def of(rows: Iterable[U], key: Callable[[U], Hashable] = lambda value: value) -> "Coded[U]":
        """Codes count up in order of appearance. Values with the same `key` are one."""
        seen: dict[Hashable, tuple[int, U]] = {}
        codes = [seen.setdefault(key(value), (len(seen), value))[0] for value in rows]
        return Coded(np.array(codes, dtype=np.intp), [value for _, value in seen.values()])

    def __getitem__(self, row: int) -> T:
        return self.values[int(self.codes[row])]

    def take(self, rows: Selector) -> "Coded[T]":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Coded(codes, [self.values[at] for at in used.tolist()])

    def map(self, function: Callable[[T], U]) -> "Coded[U]":
        """Values that become equal keep their own codes."""
        return Coded(self.codes, [function(value) for value in self.values])

    def where(self, holds: Callable[[T], object]) -> NDArray[np.bool_]:
        return np.array([bool(holds(value)) for value in self.values], dtype=bool)[self.codes]

    def numbers(self, number: Callable[[T], int]) -> NDArray[np.intp]:
        return np.array([number(value) for value in self.values], dtype=np.intp)[self.codes]

    def counts(self: "Coded[H]") -> Counter[H]:
        found: Counter[H] = Counter()
        for value, count in zip(self.values, np.bincount(self.codes).tolist(), strict=True):
            found[value] += count
        return found

    def tolist(self) -> list[T]:
        return [self.values[code] for code in self.codes.tolist()]


def commonest_first(counts: Mapping[str, int]) -> list[str]:
    """Ties go by name, so that the order of the rows makes no difference."""
    return sorted(counts, key=lambda name: (-counts[name], name))
