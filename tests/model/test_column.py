import math
from dataclasses import dataclass

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from netlift_estimator._model.column import Coded, Lists, alike, coded, floats, joined, taken
from netlift_estimator._model.squeezed import squeezed

ROWS = st.lists(st.tuples(st.sampled_from("abc"), st.lists(st.integers(0, 400), max_size=3)), max_size=8)


@dataclass
class Table:
    name: Coded
    items: Lists
    numbers: dict

    @staticmethod
    def of(rows):
        numbers = {
            key: floats([len(own) if name == key else math.nan for name, own in rows]) for key in "abc"
        }
        return Table(coded(name for name, _ in rows), Lists.of([own for _, own in rows], coded), numbers)


@given(st.lists(ROWS, min_size=1, max_size=3), st.sampled_from([1, 70]), st.data())
def test_joining_and_choosing_columns_equals_doing_so_with_rows(parts, times, data):
    parts = [part * times for part in parts]
    rows = [row for part in parts for row in part]
    ends = st.tuples(st.integers(0, len(rows)), st.integers(0, len(rows)))
    places = np.array([at for pair in data.draw(st.lists(ends, max_size=3)) for at in range(*pair)], np.intp)
    tables = [squeezed(Table.of(part)) if data.draw(st.booleans()) else Table.of(part) for part in parts]
    found = joined(tables, places)
    assert alike(found, Table.of([rows[at] for at in places]))
    assert set(found.items.items.values) == {item for at in places for item in rows[at][1]}


def test_squeezed_numbers_come_back_bit_for_bit():
    few = np.tile([0.0, -0.0, math.nan, math.inf, 0.1], 60)
    columns = {"few": few, "half": few.astype(np.float16), "one": np.ones(300), "many": np.arange(300) / 7}
    back = joined([squeezed(columns)])
    for name, column in columns.items():
        assert back[name].astype(float).tobytes() == column.astype(float).tobytes()
    times = Lists.of([[2**62 + n] * (n % 3) for n in range(300)], np.array)
    assert alike(taken(squeezed(times), np.arange(5, 200)), taken(times, np.arange(5, 200)))


def test_codes_grow_wider_as_parts_bring_more_values():
    whole = joined([coded(range(200)), coded(range(200, 400))])
    assert whole.tolist() == list(range(400))
    assert whole.paired(whole.merged(lambda each: each % 250)).tolist() == [(n, n % 250) for n in range(400)]


def test_columns_that_differ_in_one_row_are_not_alike():
    table = Table.of([("a", [1]), ("b", [2, 3])])
    for other in ([("a", [1]), ("c", [2, 3])], [("a", [1]), ("b", [2, 4])], [("a", [1, 2]), ("b", [3])]):
        assert not alike(table, Table.of(other))


def test_neighbouring_rows_are_taken_without_a_copy_and_cannot_be_written():
    numbers = np.arange(10.0)
    view = taken(numbers, numbers > 2)
    assert np.shares_memory(view, numbers)
    assert not view.flags.writeable
