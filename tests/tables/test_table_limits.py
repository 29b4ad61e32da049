import gzip
import tracemalloc

import pandas
import pyarrow
import pyarrow.parquet
import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._tables import cells, limits
from netlift_estimator._tables.sessions import Columns, read_frame, read_table

COLUMNS = Columns("model", "y")


def read(path, columns=COLUMNS):
    return read_table(path, columns, Notes())


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "t.csv").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(InputError, match="over 1 GiB"):
        read(path)


def test_the_limit_holds_for_what_is_unpacked(tmp_path, monkeypatch):
    text = b"model,y\n" + b"a,1\n" * 1000
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(text))
    monkeypatch.setattr(limits, "MOST_BYTES", len(text))
    assert len(read(path)) == 1000
    monkeypatch.setattr(limits, "MOST_BYTES", len(text) - 1)
    with pytest.raises(InputError, match="the limit for a table"):
        read(path)


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize(("limit", "value"), [("MOST_ROWS", 10), ("MOST_CELLS", 20)])
def test_rows_are_read_up_to_the_limit_and_refused_past_it(tmp_path, monkeypatch, form, limit, value):
    def read_rows(count):
        frame = pandas.DataFrame({"model": ["a"] * count, "y": 1, "unread": 0})
        if form == "frame":
            return read_frame(frame, COLUMNS, Notes())
        getattr(frame, f"to_{form}")(tmp_path / "t")
        return read(tmp_path / "t")

    monkeypatch.setattr(limits, limit, value)
    assert len(read_rows(10)) == 10
    with pytest.raises(InputError, match="over 10 rows"):
        read_rows(11)


def test_columns_covariates_and_lines_have_limits(tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_text("model,y" + ",x" * 19_998 + "\na,1\n")
    assert len(read(path)) == 1
    with pytest.raises(InputError, match="100 covariates"):
        read(path, Columns("model", "y", tuple(map(str, range(101)))))
    path.write_text("model,y" + ",x" * 19_999 + "\na,1\n")
    with pytest.raises(InputError, match="over 20,000 columns"):
        read(path)
    monkeypatch.setattr(cells, "LONGEST_LINE", 10)
    path.write_text("model,y\naaaaaaaa,1\naaaaaaaaa,1\n")
    with pytest.raises(InputError, match="line 3: over"):
        read(path)


def test_a_long_cell_in_a_column_that_is_not_read_costs_little(tmp_path):
    (path := tmp_path / "t.csv").write_text("model,y,text\na,1,x\n")
    read(path)
    path.write_text("model,y,text\n" + f'a,1,"{"words, " * 20_000}"\n' * 20)
    tracemalloc.start()
    try:
        assert len(read(path)) == 20
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * path.stat().st_size


def test_a_text_that_repeats_in_parquet_is_held_once(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"model": ["long " * 999 + "prompt"] * 50}), tmp_path / "t")
    assert len(set(map(id, cells.read_cells(tmp_path / "t", ["model"], Notes()).text("model")))) == 1


def test_a_file_that_is_cut_inside_a_letter_says_where(tmp_path):
    text = ("model,y\n" + "é,1\n" * 9000).encode()
    (path := tmp_path / "t.csv").write_bytes(text + "é".encode()[:1])
    with pytest.raises(InputError, match=f"damaged at byte {len(text)}"):
        read(path)
