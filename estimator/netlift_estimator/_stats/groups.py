"""Groups of rows with the same small whole number, found by counting, which is quicker than sorting."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.column import ranked
from netlift_estimator._stats.study import Ints, Mask

_RADIX_SORTED = 2**16
"""NumPy sorts smaller numbers in linear time."""


def renumbered(codes: Ints) -> Ints:
    """From 0 up without gaps, in the same order. No code is negative."""
    return ranked(codes, int(codes.max(initial=0)) + 1)[1]


def first_rows(codes: Ints) -> Ints:
    """For each row, the first with its code."""
    codes = renumbered(codes)
    first = np.full(codes.max(initial=0) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first[codes]


def run_starts(values: NDArray[Any]) -> Ints:
    """For each row, where its run of equal `values` begins. If they ascend, that is how many are lower."""
    place = np.arange(len(values))
    place[1:] *= values[1:] != values[:-1]
    return np.maximum.accumulate(place)


def in_order_of(codes: Ints) -> Ints:
    """The rows by their codes. Those of one code ascend."""
    if (highest := int(codes.max(initial=0))) < _RADIX_SORTED:
        return np.argsort(codes.astype(np.min_scalar_type(highest)), kind="stable")
    bits = len(codes).bit_length()
    return np.sort(codes.astype(np.intp) << bits | np.arange(len(codes))) & (1 << bits) - 1


def grouped(codes: Ints, count: int) -> tuple[Ints, list[slice]]:
    """The rows by their codes, which lie below `count`, and where each code's are among those."""
    ends = np.bincount(codes, minlength=count).cumsum().tolist()
    return in_order_of(codes), [slice(start, stop) for start, stop in pairwise([0, *ends])]


def members(codes: Ints, count: int) -> list[Ints]:
    """The rows of each code below `count`, ascending."""
    order, parts = grouped(codes, count)
    return [order[part] for part in parts]


def patterns(flags: Mask) -> Ints:
    """A code for each distinct row of `flags`, in their lexical order."""
    codes = np.zeros(len(flags), dtype=np.intp)
    for column in flags.T:
        if column.any() and not column.all():
            codes = renumbered(2 * codes + column)
    return codes
