"""Published logs of every format, against what a model counted in them."""

import csv
import json

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions


@pytest.fixture
def corpus(public_data):
    if not (public_data / "corpus").is_dir():
        pytest.skip(f"{public_data} has no corpus/ of logs")
    return public_data / "corpus"


def read(corpus, rows):
    notes = Notes()
    spans = read_files([corpus / row["file"] for row in rows], notes, content=False)
    return read_sessions(spans, notes), notes.messages()


def test_logs_give_a_session_or_a_reason(corpus):
    with (corpus / "index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["format"] not in ("claude", "codex")]
    sessions, warnings = read(corpus, rows)
    # Three logs are sub-agents', and one holds only a hook's warning.
    assert (len(rows), len(sessions)) == (210, 206)
    assert any(
        warning.startswith("1 file(s) gave no session: 1 with no user message") for warning in warnings
    )
    assert not any("Skipped" in warning for warning in warnings)


@pytest.mark.accuracy
@pytest.mark.parametrize(("format", "step"), [("claude", 8), ("codex", 3), ("specstory", 1)])
def test_nine_sessions_in_ten_have_the_labelled_turns(corpus, format, step):
    with (corpus / "sessions.model-labelled.jsonl").open() as file:
        labelled = [one for one in map(json.loads, file) if one["format"] == format][::step]
    # The labels count the turns that the user rewound.
    found = [sum(len(turn.ids) for turn in read(corpus, [one])[0][0].turns) for one in labelled]
    same = sum(count == len(one["turns"]) for count, one in zip(found, labelled, strict=True))
    assert same >= 0.9 * len(labelled) > 0
