import csv
import json
from collections import Counter

import pytest

from netlift_estimator._audit.accuracy import score_sheet
from netlift_estimator._audit.draw import draw_sample, write_sheet
from netlift_estimator._audit.labels import audited_sessions
from netlift_estimator._audit.rows import SIGNALS
from netlift_estimator._audit.sheet import read_sheet
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Assignment, Session, ToolCall, Turn
from netlift_estimator._views.documents import session_document
from tests.support.claude_log import Log
from tests.support.command import netlift

TALK = [("Add a cart", ""), ("No, blue", "correction"), ("Go on", "complaint"), ("Ta, now tax", "new_task")]
LABELS = [
    {},
    {"correction": "x", "complaint": "Yes"},
    {"none": "1", "succeeded": "TRUE"},
    {"new_task": "1,0", "praise": "X", "confirm": "no", "succeeded": "0"},
]


def session(name="007", talk=TALK, arm="large"):
    turns = [Turn(f"{at}e10", at, at, frozenset(said.split()), text) for at, (text, said) in enumerate(talk)]
    return session_document(Session("shop", name, turns, {"model": Assignment(arm)}, user="0042"))


def load(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def drawn(path, sessions, notes=None):
    write_sheet(draw_sample(sessions, 100, 1), path, notes or Notes())
    return load(path)


def save(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return read_sheet(path, Notes())


def scored(sheet, sessions):
    return score_sheet(sheet, audited_sessions(sheet, sessions, Notes()), 0.1, Notes())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sheet.csv"


@pytest.fixture
def rows(path):
    return [row | label for row, label in zip(drawn(path, [session()]), LABELS, strict=True)]


def test_every_session_is_as_likely_to_be_drawn_and_to_come_first():
    sessions = [session(str(n), TALK[: 1 + n % 4]) for n in range(10)]
    draws = [[one["id"] for one in draw_sample(sessions, 3, seed).sessions] for seed in range(2000)]
    chosen, first = Counter(name for draw in draws for name in draw), Counter(draw[0] for draw in draws)
    assert [chosen[str(n)] / 2000 for n in range(10)] == pytest.approx([0.3] * 10, abs=0.035)
    assert [first[str(n)] / 2000 for n in range(10)] == pytest.approx([0.1] * 10, abs=0.025)
    assert [one["id"] for one in draw_sample(sessions, 6, 0).sessions][:3] == draws[0]


def test_the_sheet_is_the_same_whatever_the_arms_the_judgements_and_the_order(tmp_path):
    other = [(text, said if said == "new_task" else "praise") for text, said in TALK]
    assert drawn(tmp_path / "a", [session(str(n)) for n in range(9)]) == drawn(
        tmp_path / "b", [session(str(n), other, "small") for n in reversed(range(9))]
    )


def test_ids_and_text_survive_a_spreadsheet(path):
    first, long, lost = drawn(path, [session(talk=[("=1+1\n好", ""), ("\x00" * 10**5, ""), (None, "")])])
    assert (first["session_id"], first["turn_id"], first["message"]) == ("id:007", "id:0e10", "'=1+1\\n好")
    assert len(long["message"]) < 32767
    assert (lost["message"], lost["user"], lost["succeeded"], long["succeeded"]) == ("", "id:0042", "", "n/a")


def test_ids_that_give_the_arm_away_are_pointed_out(path):
    drawn(path, [session("large-1"), session("enlarged")], notes := Notes())
    assert "ids of 1 drawn sessions name their arm" in notes.messages()[0]


def test_a_sheet_is_never_overwritten(path):
    path.write_text("labels")
    with pytest.raises(InputError, match="exists"):
        drawn(path, [session()])
    assert path.read_text() == "labels"


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8", ","), ("cp1252", ";"), ("utf-16", "\t")])
def test_reordered_rows_give_the_counts_worked_out_on_paper(path, rows, encoding, delimiter):
    audit = scored(save(path, rows[:0:-1], encoding, delimiter), [session()])
    assert {
        name: (found.precision.hits, found.precision.cases, found.recall.cases)
        for name, found in (audit.signals | audit.polarity).items()
    } == {
        "confirm": (0, 0, 0),
        "accept": (0, 0, 0),
        "praise": (0, 0, 1),
        "complaint": (0, 1, 1),
        "correction": (1, 1, 1),
        "new_task": (1, 1, 1),
        "positive": (0, 0, 1),
        "negative": (1, 2, 1),
        "none": (0, 1, 1),
    }


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ({"none": ""}, None),
        ({"none": "x"}, frozenset()),
        ({"none": "", "praise": "0"}, None),
        (dict.fromkeys(SIGNALS, "0") | {"none": ""}, frozenset()),
        (dict.fromkeys((*SIGNALS, "none"), "FALSE"), None),
    ],
)
def test_no_signal_is_told_from_no_label(path, rows, marks, expected):
    (label,) = save(path, [rows[2] | marks]).labels.values()
    assert label.signals == expected


@pytest.mark.parametrize(
    ("column", "value"), [("praise", "maybe"), ("none", "x"), ("key", "7"), ("key", ""), ("drawn", "2 of 9")]
)
def test_a_bad_cell_is_named_by_line_and_column(path, rows, column, value):
    rows[1][column] = value
    with pytest.raises(InputError, match=f"line 3: '{value}' in column '{column}'"):
        save(path, rows)


def test_a_row_labelled_twice_must_agree(path, rows):
    assert len(save(path, rows + rows).labels) == 4
    with pytest.raises(InputError, match=r"line 6.*other labels at .*line 3"):
        save(path, [*rows, rows[1] | {"praise": "x"}])


def test_marking_only_the_signals_is_refused(path):
    sessions = [session("a"), session("b")]
    rows = [row | {"correction": "x" * (row["turn"] == "2")} for row in drawn(path, sessions)]
    with pytest.raises(InputError, match="column 'none'"):
        scored(save(path, rows), sessions)


def test_tasks_come_with_their_true_success_unless_they_grew(path, rows):
    sheet, notes = save(path, [row | {"drawn": "1 of 4"} for row in rows]), Notes()
    (audited,) = audited_sessions(sheet, [session("other"), session()], notes)
    assert (audited.id, audited.probability) == ("007", 0.25)
    assert [(task.numbers, task.succeeded) for task in audited.tasks] == [((0, 0, 0), True), ((1,), False)]
    (grown,) = audited_sessions(sheet, [session(talk=[*TALK, ("And VAT", "")])], notes)
    assert [task.succeeded for task in grown.tasks] == [True]
    assert "changed since the draw" in notes.messages()[0]
    with pytest.raises(InputError, match="drawn from"):
        audited_sessions(sheet, [session("other")], notes)


@pytest.mark.parametrize("deed", [{"interrupted": True}, {"tools": [ToolCall("Edit", 0, kind="rejected")]}])
def test_what_the_user_did_is_not_taken_for_the_classifier_s_reading(path, deed):
    said = [frozenset(), frozenset(), frozenset({"correction"})]
    turns = [Turn(str(at), at, at, signals, **deed) for at, signals in enumerate(said)]
    sessions = [session_document(Session("shop", "s", turns))]
    sheet = save(path, [row | {"none": "x"} for row in drawn(path, sessions)])
    (audited,) = audited_sessions(sheet, sessions, Notes())
    assert [message.predicted for message in audited.messages] == said[1:]


def test_a_log_is_drawn_labelled_and_scored_from_the_command_line(path, tmp_path):
    log = Log().user("Add a cart").reply("Done.").user("Perfect, thanks!").reply("Glad to help.")
    source = tmp_path / "log.jsonl"
    source.write_text("".join(json.dumps(record) + "\n" for record in log.records))
    assert "probability 1 " in netlift("audit", "draw", source, "--output", path).stdout
    assert "large" not in path.read_text(encoding="utf-8")
    first, second = load(path)
    save(path, [first, second | {"praise": "x", "succeeded": "yes"}])
    audit = json.loads(netlift("audit", "score", path, source, "--format", "json").stdout)
    assert (audit["tasks_labelled"], audit["polarity"]["positive"]["recall"]["value"]) == (1, 1)
    assert "2.5% to 100.0%" in netlift("audit", "score", path, source).stdout
