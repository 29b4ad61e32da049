"""Columns beyond plain arrays, and how to choose from and join any of them."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import chain
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
U = TypeVar("U")
H = TypeVar("H", bound=Hashable)
C = TypeVar("C")
"""A column: an array, a `Coded`, a `Lists`, a mapping to arrays of floats, or a dataclass of columns."""
Selector = NDArray[np.intp] | NDArray[np.bool_]

_COUNTED_AT_ONCE = 1 << 20
_SECOND = 10**9
_LATEST = 2**63 - 1
_SHORTEST_RUNS = 64
"""On average, for slices to be quicker than an index."""


@dataclass(frozen=True, slots=True)
class Coded(Generic[T]):
    """Row i holds `values[codes[i]]`. Every value is in use."""

    codes: NDArray[np.intp]
    """Smaller integers in a `narrow`, `merged` or `joined` column. `wide` makes them fit for arithmetic."""
    values: Sequence[T]

    @staticmethod
    def of(rows: Iterable[U]) -> "Coded[U]":
        """Codes count up in order of appearance."""
        seen: dict[U, int] = {}
        codes = [seen.setdefault(value, len(seen)) for value in rows]
        return Coded(np.array(codes, dtype=np.intp), list(seen))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> T:
        return self.values[int(self.codes[row])]

    def narrow(self) -> "Coded[T]":
        return Coded(self.codes.astype(np.min_scalar_type(len(self.values))), self.values)

    def wide(self) -> "Coded[T]":
        """As `of` would give it."""
        order = np.argsort(self.firsts())
        return Coded(np.argsort(order)[self.codes], [self.values[at] for at in order.tolist()])

    def firsts(self) -> NDArray[np.intp]:
        """Each value's first row."""
        found = np.full(len(self.values), len(self))
        np.minimum.at(found, self.codes, np.arange(len(self)))
        return found

    def take(self, rows: Selector) -> "Coded[T]":
        return Coded(self.codes[rows], self.values).in_use()

    def in_use(self) -> "Coded[T]":
        """Without the values that no row holds."""
        codes, values = self.codes, self.values
        if len(values) > 4 * len(codes):
            kept, places = np.unique(codes, return_inverse=True)
            return Coded(places.astype(codes.dtype), [values[at] for at in kept.tolist()])
        used = np.zeros(len(values), bool)
        used[codes] = True
        if used.all():
            return self
        places = (used.cumsum() - 1).astype(codes.dtype)
        return Coded(places[codes], [values[at] for at in np.flatnonzero(used).tolist()])

    def map(self, function: Callable[[T], U]) -> "Coded[U]":
        """Values that become equal keep their own codes."""
        return Coded(self.codes, [function(value) for value in self.values])

    def merged(self, function: Callable[[T], U]) -> "Coded[U]":
        """Values that become equal get one code."""
        found = coded(map(function, self.values))
        return Coded(found.codes[self.codes], found.values)

    def paired(self, other: "Coded[U]") -> "Coded[tuple[T, U]]":
        width = len(other.values)
        pairs, codes = ranked(self.codes.astype(np.intp) * width + other.codes, len(self.values) * width)
        return Coded(codes, [(self.values[at // width], other.values[at % width]) for at in pairs.tolist()])

    def where(self, holds: Callable[[T], object]) -> NDArray[np.bool_]:
        return np.array([bool(holds(value)) for value in self.values], dtype=bool)[self.codes]

    def numbers(self, number: Callable[[T], int]) -> NDArray[np.intp]:
        return np.array([number(value) for value in self.values], dtype=np.intp)[self.codes]

    def counts(self: "Coded[H]", weights: NDArray[Any] | None = None) -> Counter[H]:
        found: Counter[H] = Counter()
        totals = np.zeros(len(self.values))
        # In steps, as NumPy widens the codes first.
        for at in range(0, len(self), _COUNTED_AT_ONCE):
            some = slice(at, at + _COUNTED_AT_ONCE)
            totals += np.bincount(self.codes[some], None if weights is None else weights[some], len(totals))
        for value, count in zip(self.values, totals.tolist(), strict=True):
            found[value] += int(count)
        return found

    def groups(self) -> list[tuple[T, NDArray[np.intp]]]:
        """Each value with its rows, in their order."""
        order = np.argsort(self.codes, kind="stable")
        return list(zip(self.values, np.split(order, np.bincount(self.codes).cumsum()), strict=False))

    def tolist(self) -> list[T]:
        return [self.values[code] for code in self.codes.tolist()]


@dataclass(frozen=True, slots=True)
class Lists(Generic[C]):
    """Each row has any number of items. Those of row i begin at `offsets[i]`."""

    offsets: NDArray[np.intp]
    items: C

    @staticmethod
    def of(rows: Sequence[Sequence[T]], column: Callable[[list[T]], C]) -> "Lists[C]":
        sizes = np.fromiter(map(len, rows), np.intp, len(rows))
        return Lists(_offsets(sizes), column(list(chain.from_iterable(rows))))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.diff(self.offsets)

    def owners(self, items: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
        """The row of each of `items`, or of all."""
        if items is None:
            return np.repeat(np.arange(len(self)), self.sizes)
        return np.repeat(np.arange(len(self)), np.diff(np.searchsorted(items, self.offsets)))

    def any(self, holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which rows have an item that `holds`."""
        return np.diff(np.searchsorted(np.flatnonzero(holds), self.offsets)) > 0

    def at(self, row: int) -> slice:
        return slice(int(self.offsets[row]), int(self.offsets[row + 1]))


class OnDemand(Mapping[str, T]):
    """Columns that are made anew whenever they are read, and so take no memory meanwhile."""

    def __init__(self, names: Iterable[str], make: Callable[[str], T]) -> None:
        self._names, self._make = dict.fromkeys(names), make

    def __getitem__(self, name: str) -> T:
        if name not in self._names:
            raise KeyError(name)
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def coded(rows: Iterable[T]) -> Coded[T]:
    """In the least memory."""
    return Coded.of(rows).narrow()


def floats(rows: Sequence[float | None]) -> NDArray[np.float64]:
    return np.array(rows, np.float64)


def objects(rows: Sequence[str]) -> NDArray[np.object_]:
    return np.fromiter(rows, object, len(rows))


def counts(rows: Sequence[int]) -> NDArray[np.int32]:
    return np.array(rows, np.int32)


def moments(rows: Sequence[int]) -> NDArray[np.int64]:
    """Unix nanoseconds, which end in the year 2262."""
    return np.array([min(each, _LATEST) for each in rows], np.int64)


def are_dated(times: NDArray[np.int64]) -> NDArray[np.bool_]:
    """`is_dated` for each."""
    return (times <= 0) | (times >= _SECOND)


def ranked(numbers: NDArray[np.intp], limit: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The distinct `numbers`, which lie from 0 to below `limit`, and the place of each among those."""
    if limit > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    used = np.zeros(limit, bool)
    used[numbers] = True
    return np.flatnonzero(used), (used.cumsum() - 1)[numbers]


@dataclass(frozen=True, slots=True)
class Runs:
    """Rows, as stretches of neighbours. A single stretch is taken without a copy."""

    starts: NDArray[np.intp]
    stops: NDArray[np.intp]

    @staticmethod
    def of(rows: Selector) -> "Runs":
        places = np.flatnonzero(rows) if rows.dtype == bool else cast(NDArray[np.intp], rows)
        breaks = np.diff(places, prepend=-2) != 1
        return Runs(places[breaks], places[np.roll(breaks, -1)] + 1)

    def rows(self) -> NDArray[np.intp]:
        sizes = self.stops - self.starts
        return np.asarray(np.repeat(self.stops - sizes.cumsum(), sizes) + np.arange(sizes.sum()))

    def picker(self) -> Callable[[NDArray[Any]], NDArray[Any]]:
        sizes = self.stops - self.starts
        if len(sizes) == 1:
            return lambda array: _read_only(array[self.starts[0] : self.stops[0]])
        if 0 < _SHORTEST_RUNS * len(sizes) <= sizes.sum():
            ends = list(zip(self.starts.tolist(), self.stops.tolist(), strict=True))
            return lambda array: np.concatenate([array[start:stop] for start, stop in ends])
        index = self.rows()
        return lambda array: array[index]


def taken(column: C, rows: Selector | Runs) -> C:
    """It may share memory with `column`."""
    return joined([column], rows)


def joined(parts: Sequence[C], rows: Selector | Runs | None = None) -> C:
    """The rows of one part after another, or those of them that `rows` chooses. There is at least one."""
    if rows is None:
        return cast(C, _joined(parts, None, lambda array: array))
    runs = rows if isinstance(rows, Runs) else Runs.of(rows)
    return cast(C, _joined(parts, runs, runs.picker()))


def _joined(parts: Sequence[Any], runs: Runs | None, pick: Callable[[NDArray[Any]], NDArray[Any]]) -> Any:
    """Column by column, so that little more than the result is in memory."""
    first = parts[0]
    if hasattr(first, "__array__"):
        return pick(np.concatenate(parts) if len(parts) > 1 else np.asarray(first))
    if isinstance(first, Coded):
        whole = _one_coding(parts) if len(parts) > 1 else first
        return Coded(pick(whole.codes), whole.values).in_use() if runs else whole
    if isinstance(first, Lists):
        sizes = np.concatenate([each.sizes for each in parts])
        offsets = _offsets(sizes)
        items = joined(
            [each.items for each in parts], runs and Runs(offsets[runs.starts], offsets[runs.stops])
        )
        return Lists(_offsets(pick(sizes)), items)
    if isinstance(first, Mapping):
        lengths = [len(next(iter(each.values()), ())) for each in parts]
        return {
            name: _joined(
                [
                    each[name] if name in each else np.full(length, math.nan, np.float16)
                    for each, length in zip(parts, lengths, strict=True)
                ],
                runs,
                pick,
            )
            for name in sorted(set[str]().union(*parts))
        }
    return type(first)(
        *(_joined([getattr(each, f.name) for each in parts], runs, pick) for f in fields(first))
    )


def alike(one: Any, other: Any) -> bool:
    """Whether two columns, or dataclasses that hold some, have the same rows."""
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other, equal_nan=one.dtype.kind == "f")
    if isinstance(one, Coded):
        one, other = one.merged(lambda each: each).wide(), other.merged(lambda each: each).wide()
        return bool(one.values == other.values) and np.array_equal(one.codes, other.codes)
    if isinstance(one, Mapping):
        return one.keys() == other.keys() and all(alike(one[name], other[name]) for name in one)
    if is_dataclass(one):
        return all(alike(getattr(one, each.name), getattr(other, each.name)) for each in fields(one))
    return bool(one == other)


def _one_coding(parts: Sequence[Coded[T]]) -> Coded[T]:
    values = coded(chain.from_iterable(each.values for each in parts))
    codes = np.split(values.codes, np.cumsum([len(each.values) for each in parts]))
    return Coded(
        np.concatenate([own[each.codes] for own, each in zip(codes, parts, strict=False)]), values.values
    )


def _offsets(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.concatenate([[0], sizes.cumsum()])


def _read_only(view: NDArray[Any]) -> NDArray[Any]:
    view.flags.writeable = False
    return view


def commonest_first(counts: Mapping[str, int]) -> list[str]:
    """Ties go by name, so that the order of the rows makes no difference."""
    return sorted(counts, key=lambda name: (-counts[name], name))
