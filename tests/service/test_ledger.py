import json
import random
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from netlift import attributes
from netlift_estimator._backends.backend import Changes
from netlift_estimator._cli.rows import Selection
from netlift_estimator._labels.choice import labeller_named
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._pipeline import scoring
from netlift_estimator._pipeline.remote import fetch_sessions
from netlift_estimator._service import Service, Settings, lifecycle
from netlift_estimator._service.window import Window
from netlift_estimator._store.folder import opened_ledger, opened_store
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._store.stopped import read_folder
from tests.service.traffic import FREE_PORTS, HOUR, encoded, post, turn
from tests.support.hand_made import read

DAY = 24 * HOUR


class Shelf:
    """A backend that gives the batches put on it since the cursor."""

    name = "shelf"

    def __init__(self, *batches):
        self.batches, self.cursors = list(batches), []

    def changes(self, _since, cursor, _notes):
        self.cursors.append(cursor)
        return Changes(iter(self.batches[int(cursor or 0) :]), str(len(self.batches)))

    def close(self):
        pass


@pytest.fixture
def ledger(tmp_path):
    with opened_ledger(tmp_path) as ledger:
        yield ledger


def kept(ledger):
    return Keeper(ledger._path.parent, ledger, None)


def after(ledger, *batches):
    """The rows after a run for each batch."""
    shelf = Shelf()
    window = Window(shelf, kept(ledger), Settings())
    for batch in batches:
        shelf.batches.append(batch)
        rows = window.refreshed(time.time_ns())
    return rows


def beside(span, seconds, attributes, **changes):
    start = span.start + int(seconds * SECOND)
    named = {key: value for key, value in span.attributes.items() if key == "session.id"}
    own = random.randbytes(8).hex()
    return replace(span, span_id=own, start=start, end=start + 1, attributes=named | attributes, **changes)


def command(span, exit_code=0, seconds=0.5):
    ending = {} if exit_code is None else {"process.exit.code": exit_code}
    kind = {"gen_ai.operation.name": "execute_tool", "netlift.tool.kind": "shell"}
    return beside(span, seconds, kind | ending, name="execute_tool bash")


def feedback(span, signal="complaint", **changes):
    said = {attributes.FEEDBACK_SIGNAL: signal, attributes.FEEDBACK_TURN: span.span_id}
    return beside(span, 9000, said, name="feedback", trace_id=random.randbytes(16).hex(), **changes)


def with_text(span, text):
    message = json.dumps([{"role": "user", "parts": [{"type": "text", "content": text}]}])
    return replace(span, attributes=span.attributes | {attributes.INPUT_MESSAGES: message})


def without(span, *keys):
    return replace(span, attributes={key: value for key, value in span.attributes.items() if key not in keys})


def values(rows):
    return replace(rows, tables=[]), rows.settled, rows.young


def at_once(spans):
    notes = Notes()
    sessions = read(spans, notes)
    return scoring.session_rows(
        sessions, notes, horizon=timedelta(hours=2), now=time.time_ns(), families=Families()
    )


@pytest.mark.parametrize("seed", range(5))
def test_runs_over_late_and_repeated_spans_equal_one_reading(ledger, seed):
    rng = random.Random(seed)
    spans = [feedback(turn("never seen"))]
    for number in range(8):
        for hours in (9, 8.5, 8):
            said = turn(f"s{number}", hours - number, f"agent{number % 3}", rng.choice([[], ["praise"]]))
            said = without(said, attributes.SIGNALS, attributes.CLASSIFIER) if rng.random() < 0.2 else said
            spans += [said, command(said, rng.choice([0, 1, None]) if number % 3 else None)]
        spans.append(feedback(said))
    rng.shuffle(spans)
    batches = []
    for count in range(6, len(spans) + 6, 6):
        changed = {span.attributes["session.id"] for span in spans[count - 6 : count]}
        batches.append([span for span in spans[:count] if span.attributes["session.id"] in changed] * 2)
    expected = at_once(spans)
    assert len(expected.warnings) >= 3
    assert values(after(ledger, *batches, [])) == values(expected)
    assert list(ledger.sessions()) == read(spans, Notes())


@pytest.mark.parametrize("lost", range(1, 8))
def test_a_reading_without_the_beginning_only_adds(ledger, lost):
    turns = [turn("s", 9), turn("s", 8.9, signals=["correction"]), turn("s", 8.8, signals=["praise"])]
    spans = [span for one in turns for span in (one, command(one, 1))] + [feedback(turns[0])]
    spans.append(feedback(turns[1], "praise"))
    rows = after(ledger, spans[: max(lost, 4)], spans[lost:], spans[lost:])
    assert values(rows) == values(at_once(spans))


def test_late_feedback_from_another_service_finds_the_expired_turn(ledger):
    said = turn("s")
    rows = after(ledger, [said], [feedback(said, service="web")])
    assert ([row.outcomes["score"] for row in rows.settled], rows.warnings) == ([0], [])


def test_a_late_vote_finds_its_session_by_the_id_alone_and_can_be_withdrawn(ledger):
    said = turn("s")
    down = without(feedback(said, service="web"), attributes.FEEDBACK_TURN)
    undone = beside(down, 1, {attributes.FEEDBACK_SIGNAL: attributes.WITHDRAWN})
    shelf = Shelf()
    window, scores = Window(shelf, kept(ledger), Settings()), []
    for batch in ([said], [down], [undone]):
        shelf.batches.append(batch)
        scores += [row.outcomes["score"] for row in window.refreshed(time.time_ns()).settled]
    assert scores == [scores[0], 0, scores[0]] != [0, 0, 0]


def test_a_complaint_after_the_horizon_judges_the_work_before_it(ledger):
    asked, complained = turn("s", 9), turn("s", 6, signals=["complaint"])
    (row,) = after(ledger, [asked], [asked, complained]).settled
    (whole,) = read([asked, complained], Notes())
    assert row.outcomes == score_session(whole).outcomes
    assert row.outcomes["complaint_tasks"] == 1


@pytest.mark.parametrize("read_again", [True, False])
def test_a_retry_that_arrives_in_a_later_run_is_still_one_turn(ledger, read_again):
    first = turn("s")
    first = replace(first, attributes=first.attributes | {"netlift.message.length": 4.0})
    failed = replace(first, attributes=first.attributes | {"netlift.status": "error"}, error=True)
    again = replace(first, span_id="2" * 16, trace_id="3" * 32, start=first.end + 1, end=first.end + SECOND)
    rows = after(ledger, [failed], [failed] * read_again + [again], [again])
    assert values(rows) == values(at_once([failed, again]))
    assert [(each.status, each.retries) for each in next(ledger.sessions()).turns] == [("ok", ("2" * 16,))]


def test_a_late_span_that_names_a_trace_leaves_one_session(ledger):
    said = turn("named")
    unnamed = without(said, "session.id")
    assert after(ledger, [unnamed]).settled[0].id == f"trace:{said.trace_id}"
    rows = after(ledger, [], [unnamed, command(said)])
    assert [row.id for row in rows.settled] == [session.id for session in ledger.sessions()] == ["named"]


def test_a_read_that_breaks_off_changes_nothing(ledger):
    def broken():
        yield turn("half")
        raise InputError("gone")

    shelf = Shelf([turn("first")])
    window = Window(shelf, kept(ledger), Settings())
    window.refreshed(time.time_ns())
    shelf.batches += [[turn("second")], broken()]
    with pytest.raises(InputError, match="gone"):
        window.refreshed(time.time_ns())
    assert [session.id for session in ledger.sessions()] == ["first"]
    shelf.batches.pop()
    assert [row.id for row in window.refreshed(time.time_ns()).settled] == ["first", "second"]


def test_a_full_disk_is_not_taken_for_damage_and_the_next_run_goes_on(ledger):
    window = Window(Shelf([turn(f"s{number}") for number in range(50)]), kept(ledger), Settings())
    # SQLite gives the same error at this limit as on a full disk.
    ledger._db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(InputError, match=r"disk is full\. Check that its disk has room"):
        window.refreshed(time.time_ns())
    ledger._db.execute("PRAGMA max_page_count = 1000000")
    assert len(window.refreshed(time.time_ns()).settled) == 50


def test_a_request_without_a_telling_word_counts_as_coding_once_most_of_the_agents_do(ledger):
    def typed(name, task_type):
        span = turn(name)
        return replace(span, attributes=span.attributes | {"netlift.task.type": task_type})

    shelf = Shelf([typed("vague", "chat")])
    window = Window(shelf, kept(ledger), Settings(horizon=timedelta(0)))

    def scores():
        return {row.id: row.outcomes["score"] for row in window.refreshed(time.time_ns()).settled}

    alone = scores()["vague"]
    shelf.batches.append([typed("plain", "coding")])
    assert scores() == pytest.approx({"vague": 2 * alone, "plain": 2 * alone})
    assert all(session.of_coding_agent for session in window.sessions(*window.period))


def test_a_restart_reads_afresh_only_for_another_backend_classifier_or_longer_window(ledger):
    shelf = Shelf([turn("s", 9), with_text(turn("s", 6), "That is wrong, you broke it.")])

    def restarted(classifier=None, **settings):
        window = Window(shelf, kept(ledger), Settings(**settings), labeller=labeller_named(classifier))
        (row,) = window.refreshed(time.time_ns()).settled
        return shelf.cursors[-1], row.active_at_horizon, row.outcomes["complaint_tasks"]

    assert restarted() == (None, True, 0)
    assert restarted(horizon=timedelta(hours=4)) == ("1", False, 0)
    assert restarted(classifier="builtin", horizon=timedelta(hours=4)) == (None, False, 1)
    assert [restarted()[0], restarted()[0], restarted(window=timedelta(days=29))[0]] == [None, "1", None]
    shelf.name, shelf.batches = "another", []
    assert restarted() == (None, True, 0)


@pytest.mark.parametrize("name", ["a\0b", "'; --", '"\\', "\N{GRINNING FACE}", "007"])
def test_any_id_finds_its_stored_session(ledger, name):
    spans = [turn(name, 9), turn(name, 8)]
    assert values(after(ledger, spans[:1], spans[1:])) == values(at_once(spans))


@pytest.mark.parametrize("value", [1e300, -(2**63), "nan", float("inf")])
def test_extreme_numbers_come_back_from_the_ledger(ledger, value):
    said = turn("s")
    said.attributes |= {attributes.INPUT_TOKENS: value, f"{attributes.FEATURE}size": value}
    spans = [said, command(said, value)]
    after(ledger, spans)
    assert list(ledger.sessions()) == read(spans, Notes())


def test_a_period_gives_the_sessions_that_started_in_it(ledger):
    spans = [turn(name, hours) for name, hours in [("a", 5), ("b", 4), ("c", 3)]]
    after(ledger, spans)
    assert [session.id for session in ledger.sessions(spans[1].start, spans[2].start)] == ["b"]


def test_a_newer_or_damaged_ledger_is_refused_untouched(tmp_path):
    file = tmp_path / "ledger.sqlite"
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    for content, reason in [(file.read_bytes(), "Upgrade netlift"), (b"not a database" * 99, "damaged")]:
        file.write_bytes(content)
        with pytest.raises(InputError, match=reason):
            opened_ledger(tmp_path)
        assert file.read_bytes() == content


def test_a_stopped_folder_has_expired_sessions_and_spans_that_no_run_saw(tmp_path):
    old, unread = turn("old", 40 * 24), turn("unread")
    with Service(Settings(data=tmp_path, interval=timedelta(hours=1), **FREE_PORTS)) as service:
        post(service, encoded(old))
        service.refresh()
    with opened_store(tmp_path) as store:
        store.erase([(old.trace_id, old.span_id)])
    with Service(service.settings) as service:
        service.refresh()
        post(service, encoded(unread))
    assert [span.span_id for span in read_folder(tmp_path)] == [unread.span_id]
    assert [row.id for row in Selection(sources=[str(tmp_path)]).rows().settled] == ["unread"]
    rows = Selection(sources=[str(tmp_path)], since="50d").rows()
    assert [row.id for row in rows.settled] == ["old", "unread"]


def test_a_service_on_a_backend_receives_nothing_and_its_folder_gives_its_figures(tmp_path, monkeypatch):
    shelf = Shelf([turn("a"), turn("b", 1), feedback(turn("never seen"))])
    monkeypatch.setattr(lifecycle, "open_backend", lambda *_: shelf)
    with Service(Settings(data=tmp_path, backend="tempo+http://127.0.0.1", **FREE_PORTS)) as service:
        report = service.refresh()
        assert [session["id"] for session in fetch_sessions(service.url)] == ["a", "b"]
    assert not (tmp_path / "clickhouse").exists()
    assert Selection(sources=[str(tmp_path)]).rows().report() == replace(report, stability=[])
