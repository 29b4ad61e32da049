"""Columns that lie compressed in memory. Only `joined` and `taken` may read them, and give plain ones."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.column import C, Coded, Lists
from netlift_estimator._model.zstd import zstd

_LEAST_BYTES = 1024


@dataclass(frozen=True, slots=True)
class _Array:
    kind: np.dtype[Any]
    length: int
    body: bytes

    def __len__(self) -> int:
        return self.length

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        return np.frombuffer(zstd.decompress(self.body), self.kind)


@dataclass(frozen=True, slots=True)
class _Few:
    """Far quicker to read than a compressed array."""

    values: NDArray[np.float64]
    codes: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self.codes)

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[np.float64]:
        return self.values.take(self.codes) if len(self.values) > 1 else self.values.repeat(len(self))


def squeezed(column: C) -> C:
    return cast(C, _squeezed(column))


def _squeezed(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        if column.nbytes < _LEAST_BYTES or column.dtype == object:
            return column
        return _Array(column.dtype, len(column), zstd.compress(column.tobytes(), 1))
    if isinstance(column, Coded):
        # Codes stay as they are, as they take a byte or two and are read most.
        return column.map(partial(_shared, {}))
    if isinstance(column, Lists):
        return Lists(column.offsets.astype(np.int32), _squeezed(column.items))
    if isinstance(column, Mapping):
        return {name: _few(each) for name, each in column.items()}
    return type(column)(*(_squeezed(getattr(column, each.name)) for each in fields(column)))


def _shared(known: dict[tuple[type, object], Any], value: Any) -> Any:
    """With one object for all equal names and tuples within it. Decoding makes one for each."""
    kind = type(value)
    if kind is not str and not isinstance(value, tuple):
        return value
    if (kind, value) not in known:
        if kind is not str:
            value = tuple.__new__(kind, [_shared(known, each) for each in value])
        known[kind, value] = value
    return known[kind, value]


def _few(numbers: NDArray[Any]) -> _Few | NDArray[Any]:
    bits, codes = np.unique(numbers.view(f"u{numbers.itemsize}"), return_inverse=True)
    if not 0 < len(bits) <= 256:
        return numbers
    values = bits.view(numbers.dtype).astype(np.float64)
    return _Few(values, codes.astype(np.uint8) if len(bits) > 1 else np.broadcast_to(np.uint8(0), len(codes)))
