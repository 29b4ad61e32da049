"""What is under a limit is read, and work grows no faster than the input."""

import json
import random
import sys

import pytest

from benchmarks import _shapes as shapes
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._readers import files, lines
from netlift_estimator._readers.awaited import Awaited
from netlift_estimator._readers.json_text import json_text
from netlift_estimator._sessions.reading import read_sessions
from tests.readers.test_chat import CHAT


def read(path, notes):
    return read_sessions(files.read_files([path], notes, content=False), notes)


@pytest.mark.parametrize("depth", [300, 1000])
def test_deep_nesting_costs_no_transcript_call_or_result(tmp_path, depth):
    calls = [{"id": name, "function": {"name": "look", "arguments": {name: "DEEP"}}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": {"found": "DEEP"}} for name in "ab"]
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": calls}, *results]
    text = json.dumps({"messages": messages, "created": 1_790_000_000, "extra": "DEEP"})
    (path := tmp_path / "chat.json").write_text(text.replace('"DEEP"', "[" * depth + "]" * depth))
    [session] = read(path, notes := Notes())
    first, second = session.turns[0].tools
    assert (first.status, second.status, notes.messages()) == ("ok", "ok", [])
    assert first.call_hash != second.call_hash


def test_deep_values_are_written_like_shallow_ones():
    value = {"b": [1, 2.5, None, {}], "a": ['é"', [], True]}
    for _ in range(150):
        value = {"z": [value], "y": 0}
    for sort in (True, False):
        expected = json.dumps(value, sort_keys=sort, separators=(",", ":"), ensure_ascii=False)
        assert json_text(value, sort=sort).decode() == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_a_line_of_exactly_the_limit_is_read(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", len('{"a": 1}'))
    (path := tmp_path / "log").write_text('{"a": 10}\n{"a": 1}' + ending)
    assert list(lines.read_records(path, Notes())) == [(2, {"a": 1})]


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_WORK"])
def test_the_files_of_one_command_have_limits(tmp_path, monkeypatch, limit):
    (path := tmp_path / "chat.json").write_text(json.dumps(CHAT))
    # Two messages and three calls.
    size = path.stat().st_size if limit == "MOST_BYTES" else 5
    monkeypatch.setattr(files, limit, size)
    assert len(read(path, Notes())) == 1
    monkeypatch.setattr(files, limit, size - 1)
    with pytest.raises(InputError, match="the limit for one command"):
        read(path, Notes())


def test_a_result_answers_the_earliest_call_that_fits():
    rng, awaited, listed = random.Random(0), Awaited(), []
    for number in range(3000):
        id, name = rng.choice([None, *"abcdef"]), rng.choice([None, *"xy"])
        if name and rng.random() < 0.7:
            listed.append((number, id, name))
            awaited.add(listed[-1], id, name)
            continue
        fits = (one for one in listed if (one[1] == id if one[1] and id else name in (None, one[2])))
        first = next(fits, None)
        assert awaited.take(id, name) == first
        listed = [one for one in listed if one is not first]


def lines_run(spans):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        [session] = read_sessions(spans, Notes())
        score_session(session)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("shape", shapes.ONE_SESSION)
def test_four_times_a_sessions_spans_run_four_times_the_lines(shape):
    lines_run(shape(200))
    assert lines_run(shape(800)) < 4.2 * lines_run(shape(200))
