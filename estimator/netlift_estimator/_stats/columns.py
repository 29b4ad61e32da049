"""Matrices that are read a part at a time, as those of many sessions would not fit in memory whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CHUNK = 8192
"""Rows. So many stay in the processor's cache."""

Rows = slice | NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Columns:
    """Each column is made when it is read. One that holds only 0 and 1 may be a mask."""

    shape: tuple[int, int]
    column: Callable[[int], NDArray[Any]]

    def __getitem__(self, place: tuple[Rows, int]) -> NDArray[Any]:
        return self.column(place[1])[place[0]]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[np.float64]:
        whole = np.empty(self.shape)
        for at in range(self.shape[1]):
            whole[:, at] = self.column(at)
        return whole


Matrix = NDArray[np.float64] | Columns


class Standardised:
    """Weighted mean 0 and deviation 1. A constant column becomes exactly 0, so columns keep their places."""

    def __init__(self, matrix: Matrix, importance: NDArray[np.float64]) -> None:
        self.width = matrix.shape[1]
        self._raw = [matrix[:, at] for at in range(self.width)]
        self._mean, self._deviation = np.zeros(self.width), np.full(self.width, np.inf)
        share = importance / importance.sum()
        for at, raw in enumerate(self._raw):
            if raw.min() < raw.max():
                values = raw.astype(np.float64)
                self._mean[at] = share @ values
                values -= self._mean[at]
                self._deviation[at] = np.sqrt(share @ np.square(values, out=values)) or np.inf

    @property
    def varies(self) -> NDArray[np.bool_]:
        return self._deviation < np.inf

    def column(self, at: int, rows: Rows = slice(None)) -> NDArray[np.float64]:
        return np.asarray((self._raw[at][rows] - self._mean[at]) / self._deviation[at])

    def at(self, rows: NDArray[np.intp], out: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """(rows, columns)."""
        out = np.empty((len(rows), self.width), order="F") if out is None else out
        for at, raw in enumerate(self._raw):
            column = np.subtract(raw.take(rows), self._mean[at], out=out[:, at])
            column /= self._deviation[at]
        return out


def chunks(count: int, size: int = CHUNK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def as_slice(rows: NDArray[np.intp]) -> Rows:
    """Of ascending `rows`, if they are neighbours. A slice selects without a copy."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and rows[-1] - rows[0] == len(rows) - 1 else rows
