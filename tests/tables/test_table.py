import gzip
from datetime import UTC, datetime

import pyarrow
import pyarrow.parquet
import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._tables.sessions import Columns, is_table, read_table

COLUMNS = Columns("model", "score", ("size", "plan"), "user", "session_id", "started", "chance")
CLEAN = """session_id,model,score,size,plan,user,started,chance
s1,large,0.75,1200,pro,zoë,2025-03-01T10:00:00Z,0.25
s2,small,-2,,free,,2025-03-14T00:00:00Z,
"""
FIRST, SECOND = datetime(2025, 3, 1, 10, tzinfo=UTC), datetime(2025, 3, 14, tzinfo=UTC)
EXPECTED = [
    SessionRow(
        "week",
        "s1",
        {"model": Assignment("large", {"large": 0.25})},
        {"score": 0.75},
        {"size": 1200, "plan": "pro"},
        FIRST.timestamp(),
        "zoë",
    ),
    SessionRow(
        "week", "s2", {"model": Assignment("small")}, {"score": -2}, {"plan": "free"}, SECOND.timestamp()
    ),
]


def with_times(first, second):
    return CLEAN.replace("2025-03-01T10:00:00Z", first).replace("2025-03-14T00:00:00Z", second)


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "grouped thousands": CLEAN.replace("1200", '"1,200"'),
    "full-width digits": CLEAN.replace("0.75", "０．７５"),
    "full-width letters and a full stop": CLEAN.replace("pro", "ｐｒｏ").replace("free", "free."),
    "percent": CLEAN.replace("0.25", "25%"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title and blank rows": "Sessions by model, March\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "another case": CLEAN.replace("session_id,model", "Session ID, MODEL ").replace("pro", "PRO"),
    "total row": CLEAN + ",Total,-1.25,1200,,,,\n",
    "joined twice": CLEAN + CLEAN,
    "milliseconds": with_times("1740823200000", "1741910400000"),
    "day first": with_times("01/03/2025 10:00", "14/03/2025"),
    "month first": with_times("3/1/2025 10:00 AM", "3/14/25"),
    "time zone": with_times("2025-03-01 12:00+02:00", "14 March 2025"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, columns=COLUMNS, notes=None):
        path = tmp_path / "week.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, columns, notes or Notes())

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_rows(read, form):
    assert read(FORMS[form]) == EXPECTED


def test_parquet_gives_the_same_rows(tmp_path):
    values = [["s1", "s2"], ["large", "small"], [0.75, -2], [1200, None], ["pro", "free"], ["zoë", None]]
    table = pyarrow.table([*values, [FIRST, SECOND], [0.25, None]], names=CLEAN.splitlines()[0].split(","))
    pyarrow.parquet.write_table(table, tmp_path / "week")
    assert is_table(tmp_path / "week")
    assert read_table(tmp_path / "week", COLUMNS, Notes()) == EXPECTED


def test_truth_values_are_outcomes_and_rows_without_one_are_reported(read):
    notes = Notes()
    rows = read("arm,ok\na,TRUE\na,no\nA,Yes\nb,NA\n,false\n", Columns("arm", "ok"), notes)
    assert [(row.assignments["model"].arm, row.outcomes["score"]) for row in rows] == [
        ("a", 1),
        ("a", 0),
        ("a", 1),
    ]
    said = " ".join(notes.messages())
    assert all(words in said for words in ("line 5", "line 6", "'A' into 'a'"))


@pytest.mark.parametrize(
    ("typed", "arm", "words"),
    [("large.", "large", "merged"), ("ｌａｒｇｅ", "large", "merged"), ("lrage", "lrage", "single row")],
)
def test_a_mistyped_arm_never_passes_in_silence(read, typed, arm, words):
    notes = Notes()
    rows = read(f"arm,ok\n{typed},Yes.\n" + "large,1\nsmall,0\n" * 20, Columns("arm", "ok"), notes)
    assert (rows[0].assignments["model"].arm, rows[0].outcomes["score"]) == (arm, 1)
    (said,) = notes.messages()
    assert words in said
    assert typed in said


def test_rows_without_ids_get_distinct_ones_whatever_their_order(read):
    lines = ["a,1\n", "a,1\n", "b,0\n"]
    forwards, backwards = (
        {row.id: row for row in read("arm,ok\n" + "".join(order), Columns("arm", "ok"))}
        for order in (lines, lines[::-1])
    )
    assert len(forwards) == 3
    assert forwards == backwards


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("-2", "good"), ["line 3", "'good'", "'score'", "yes/no"]),
        (CLEAN.replace("-2", "inf"), ["line 3", "'inf'"]),
        (CLEAN.replace("-2", "1e999"), ["line 3", "too large"]),
        (CLEAN.replace("0.25", "25"), ["line 2", "'25'", "at most 1"]),
        (CLEAN.replace("score", "scores"), ["line 1", "Did you mean 'scores'"]),
        (CLEAN.replace("size", "score"), ["line 1", "Rename"]),
        (CLEAN.replace("s2", "s1"), ["line 3", "line 2", "--user"]),
        (CLEAN.replace("0.75", "0,75"), ["line 2", "9 cells", "quotes"]),
        (CLEAN.replace("pro", '"pro'), ["line 2", "never closed"]),
        (with_times("01/03/2025", "02/03/2025"), ["line 2", "YYYY-MM-DD"]),
        (with_times("2025-03-01", "today"), ["line 3", "not a time"]),
        (CLEAN.splitlines()[0].replace(",", ";") + "\ns1;a;1,234;;;;;", ["line 2", "1.234 or 1234"]),
        (CLEAN.splitlines()[0], ["no row"]),
        ("\n", ["empty"]),
        (b"PK\x03\x04", ["as CSV"]),
        (b"PAR1 cut short", ["Export it again"]),
    ],
)
def test_bad_input_names_the_file_the_place_and_the_cure(read, content, words):
    with pytest.raises(InputError) as error:
        read(content)
    assert [each for each in ["week.csv", *words] if each not in str(error.value)] == []


def test_a_missing_file_and_an_outcome_used_as_a_covariate_are_bad_input(read, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv", COLUMNS, Notes())
    with pytest.raises(InputError, match="cannot be a covariate"):
        read(CLEAN, Columns("model", "score", ("Score",)))


def test_tables_are_told_from_logs_by_content(tmp_path):
    contents = {
        "table": CLEAN,
        "log": '{"a": 1, "b": 2}\n' * 3,
        "prose": "Hello, you.\nGoodbye.\n",
        "void": "",
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    assert [name for name in [*contents, "absent", "."] if is_table(tmp_path / name)] == ["table"]
