import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas
import pyarrow
import pyarrow.parquet
import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._tables.sessions import Columns, is_table, read_frame, read_table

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
    "offset from GMT": with_times("Sat Mar 01 2025 02:00:00 GMT-0800", "2025-03-14 05:30 UTC+5:30"),
    "a browser's time": with_times("Sat Mar 01 2025 02:00 GMT-0800 (Pacific Time)", "14/3/2025 1:00 GMT+1"),
    "digits to the minute": with_times("202503011000", "202503140000"),
    "digits to the second and day": with_times("20250301100000", "20250314"),
    "total and mean in German": CLEAN + ",Summe:,-1.25,1200,,,,\n,Mittelwert,-0.625,1200,,,,\n",
    "quoted, with a spare delimiter": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-2] + ',""',
    "a comma in a name": CLEAN.replace(",", ";").replace("\n", ";cost, net\n"),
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
        (with_times("202503011000", "202513140000"), ["line 3", "not a time"]),
        (with_times("2.02503E+11", "2.02503E+11"), ["line 2", "not a time"]),
        (CLEAN.replace("pro", '"two\nlines"').replace("-2", "good"), ["line 4", "'good'"]),
        (CLEAN.replace("pro", '"pro').replace("free", '27" free'), ["line 2", "next 1 line"]),
        (bytes(range(256)), ["not text"]),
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
        "table": "March\n" + CLEAN,
        "log": '{"a": 1, "b": 2}\n' * 3,
        "prose": "Hello, you.\nGoodbye.\n",
        "void": "",
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    assert [name for name in [*contents, "absent", "."] if is_table(tmp_path / name)] == ["table"]


def tickets(delimiter, last):
    messages = {10: '"Permission denied when I log in', 390: last}
    rows = [("ab"[at % 2], messages.get(at, "ticket"), str(at // 2 % 2)) for at in range(400)]
    return "".join(delimiter.join(row) + "\n" for row in [("arm", "message", "ok"), *rows])


def pairs(rows):
    return [(row.assignments["model"].arm, row.outcomes["score"]) for row in rows]


@pytest.mark.parametrize("last", ['my 27" monitor is blank', 'it measures 27"', "ticket"])
def test_a_stray_quote_in_a_tsv_costs_no_row(read, last):
    rows = read(tickets("\t", last), Columns("arm", "ok"), notes := Notes())
    assert pairs(rows) == [("a", 0), ("b", 0), ("a", 1), ("b", 1)] * 100
    assert notes.messages()[0].endswith("line 12)")


def test_rows_between_stray_quotes_in_a_csv_never_vanish_in_silence(read):
    with pytest.raises(InputError, match=r"line 12: .* next 380 line"):
        read(tickets(",", 'my 27" monitor is blank'), Columns("arm", "ok"))
    # This one is valid CSV, so it may mean what it says.
    read(tickets(",", 'it measures 27"'), Columns("arm", "ok"), notes := Notes())
    (said,) = notes.messages()
    assert said.startswith("380 line(s) look like rows")
    assert said.endswith("line 12)")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_quoted_value_may_hold_lines_quotes_and_delimiters(read, delimiter):
    content = 'arm,message,ok\na,"one, two\n\n27"" wide",1\nb,"x",0\n'.replace(",", delimiter)
    assert pairs(read(content, Columns("arm", "ok"), notes := Notes())) == [("a", 1), ("b", 0)]
    assert notes.messages() == []


def test_a_row_that_ends_early_is_reported(read):
    rows = read("arm,ok,plan\na,1\nb,0,\n", Columns("arm", "ok", ("plan",)), notes := Notes())
    assert pairs(rows) == [("a", 1), ("b", 0)]
    (said,) = notes.messages()
    assert said.startswith("1 rows of the table end early")
    assert said.endswith("line 2)")


@pytest.mark.parametrize(("yes", "no"), [("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("ИСТИНА", "ЛОЖЬ")])
def test_truth_values_in_a_spreadsheets_language(read, yes, no):
    assert pairs(read(f"arm;ok\na;{yes}\nb;{no}\n", Columns("arm", "ok"))) == [("a", 1), ("b", 0)]


@pytest.mark.parametrize("total", ["Summe", "Total général", "Yhteensä", "all models"])
def test_a_closing_total_is_no_arm(read, total):
    rows = read("arm;ok\n" + "a;1\nb;0\n" * 20 + f"{total};20\n", Columns("arm", "ok"), notes := Notes())
    assert pairs(rows) == [("a", 1), ("b", 0)] * 20
    (said,) = notes.messages()
    assert "summary" in said
    assert "line 42" in said


def test_a_last_row_that_is_a_session_stays(read):
    assert pairs(read("arm,ok\n" + "a,0\n" * 30 + "a,1\nb,1\n", Columns("arm", "ok")))[-1] == ("b", 1)
    assert pairs(read("arm,ok\nmean,0\nmean,1\n", Columns("arm", "ok"))) == [("mean", 0), ("mean", 1)]


def test_na_is_a_region_among_labels_and_missing_among_numbers(read):
    content = "arm,ok,region,size\na,1,NA,NA\nb,0,EU,3\na,0,,4\n"
    expected = [{"region": "na"}, {"region": "eu", "size": 3}, {"size": 4}]
    columns = Columns("arm", "ok", ("region", "size"))
    assert [row.features for row in read(content, columns)] == expected
    frame = pandas.DataFrame(
        {"arm": list("aba"), "ok": [1, 0, 0], "region": ["NA", "EU", None], "size": [None, 3, 4]}
    )
    assert [row.features for row in read_frame(frame, columns, Notes())] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
def test_a_name_far_down_the_file_keeps_its_spelling(read, encoding):
    content = "arm,ok,note\n" + f"a,1,{'x' * 5000}\n" * 60 + "l’été €,0,\n"
    assert pairs(read(content.encode(encoding), Columns("arm", "ok")))[-1] == ("l’été €", 0)


def test_another_code_page_opens_with_a_warning_and_keeps_names_apart(read):
    rows = read("arm,ok\nЃорѓи,1\nИван,0\n".encode("cp1251"), Columns("arm", "ok"), notes := Notes())
    assert len({arm for arm, _ in pairs(rows)}) == 2
    assert "may be misspelt" in notes.messages()[0]


@pytest.mark.parametrize(
    "times",
    [
        pandas.to_datetime(["2026-12-20 10:05", None]),
        pandas.to_datetime(["2026-12-20 02:05", None]).tz_localize("America/Los_Angeles"),
        pandas.array([datetime(2026, 12, 20, 10, 5), None], dtype="timestamp[us][pyarrow]"),
        pandas.array([202612201005, None], dtype="Int64"),
        [202612201005, None],
        [1797761100000, None],
    ],
)
def test_a_frame_keeps_its_types(times):
    frame = pandas.DataFrame(
        {
            "arm": [1, 2],
            "ok": pandas.array([True, False], dtype="boolean"),
            "tier": pandas.Categorical([1, 2]),
            "cost": [Decimal("1.234"), None],
            "at": times,
        },
        index=[7, 7],
    )
    rows = read_frame(frame, Columns("arm", "ok", ("tier", "cost"), time="at"), Notes())
    assert pairs(rows) == [("1", 1), ("2", 0)]
    assert [row.features for row in rows] == [{"cost": 1.234, "tier": "1"}, {"tier": "2"}]
    assert [row.start for row in rows] == [datetime(2026, 12, 20, 10, 5, tzinfo=UTC).timestamp(), None]


def test_parquet_keeps_long_ids_and_dates(tmp_path):
    columns = {
        "arm": ["a", "b"],
        "ok": [True, False],
        "user": [2**60 + 1, None],
        "on": [date(2025, 3, 14), None],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "week")
    rows = read_table(tmp_path / "week", Columns("arm", "ok", user="user", time="on"), Notes())
    assert [(row.user, row.start) for row in rows] == [(str(2**60 + 1), SECOND.timestamp()), (None, None)]


def test_an_infinite_number_in_a_frame_names_its_row():
    frame = pandas.DataFrame({"arm": ["a", "b"], "ok": [1, float("inf")]})
    with pytest.raises(InputError, match="row 1: 'inf'"):
        read_frame(frame, Columns("arm", "ok"), Notes())
