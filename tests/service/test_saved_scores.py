"""A run scores only what changed, and gives what a cold one does."""

import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from netlift_estimator._model.column import alike, joined
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._pipeline import scorer
from netlift_estimator._pipeline.saved import packed, unpacked
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._pipeline.scores import Scores, shrunk
from netlift_estimator._pipeline.scoring import Rows
from netlift_estimator._readers.files import read_files
from netlift_estimator._service import Service, Settings
from netlift_estimator._service.window import Window
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._store.folder import opened_ledger
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._workers import Workers
from tests.readers.traces import captured
from tests.service.test_ledger import DAY, Shelf
from tests.service.traffic import encoded, post, said, settings_for, turn
from tests.support.many_sessions import results, varied


@pytest.fixture
def scored(monkeypatch):
    """How often each session was."""
    calls, real = Counter(), Scored.of

    def counted(session, *arguments):
        calls[session.id] += 1
        return real(session, *arguments)

    monkeypatch.setattr(Scored, "of", counted)
    return calls


@pytest.fixture
def started(tmp_path):
    """Gives a new service's window on the same folder each time."""
    with opened_ledger(tmp_path) as ledger:

        def start(shelf, families=None, **settings):
            return Window(shelf, Keeper(tmp_path, ledger, None), Settings(**settings), families=families)

        yield start


def test_a_run_and_a_restart_score_only_what_changed(started, scored):
    spans = varied(60)
    window = started(shelf := Shelf(spans))
    results(window)
    scored.clear()
    results(window)
    assert not scored
    shelf.batches.append(varied(2, "new"))
    after = results(window)
    assert scored == {"new0": 1, "new1": 1}
    assert results(started(shelf)) == after
    assert scored == {"new0": 1, "new1": 1}


@pytest.mark.parametrize("window", [timedelta(days=28), timedelta(hours=15)])
def test_runs_over_sessions_that_grow_give_what_one_reading_does(started, tmp_path, window):
    spans, shelf = varied(40), Shelf()
    running = started(shelf, window=window)
    starts = [span for span in spans if span.attributes.get("netlift.signals") == []]
    for batch in (starts[:30], starts, spans):
        shelf.batches.append(batch)
        found = results(running)
    (tmp_path / "cold").mkdir()
    with opened_ledger(tmp_path / "cold") as ledger:
        cold = Window(Shelf(spans), Keeper(tmp_path / "cold", ledger, None), Settings(window=window))
        assert found == results(cold) == results(started(shelf, window=window))
    assert bool(found[3]) == (window < timedelta(days=1))


def test_other_settings_or_another_build_score_all_again(started, scored, monkeypatch):
    shelf = Shelf(varied(10))
    results(started(shelf))
    for again in (
        lambda: started(shelf, horizon=timedelta(seconds=1)),
        lambda: started(shelf, Families({"large": "big"})),
        lambda: started(shelf, where=["plan!=gold"]),
        lambda: started(shelf),
        lambda: monkeypatch.setattr(scorer, "code_digest", lambda: "newer") or started(shelf),
    ):
        scored.clear()
        results(again())
        assert len(scored) == 10


@pytest.mark.parametrize("body", [b"", b"not what was saved", packed(Scores.of(()))[:-3]])
def test_damaged_scores_are_made_again(started, tmp_path, scored, body):
    expected = results(started(shelf := Shelf(varied(10))))
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db, db:
        assert db.execute("UPDATE scores SET body = ?", (body,)).rowcount
    assert results(started(shelf)) == expected
    scored.clear()
    assert (results(started(shelf)), scored) == (expected, {})


def test_scores_lose_their_text_with_their_sessions(started):
    window = started(shelf := Shelf([said(turn("s"), "Hello")]))
    assert window.refreshed(time.time_ns()).sessions.has_text.tolist() == [True]
    with window.ledger.transaction():
        now = time.time_ns()
        window.ledger.expire(sessions_before=0, text_before=now + DAY, settled=now, latest=now)
    for each in (window, started(shelf)):
        assert each.refreshed(time.time_ns()).sessions.has_text.tolist() == [False]


def test_an_erased_session_takes_the_scores_of_its_hour_with_it(started, tmp_path):
    window = started(shelf := Shelf([turn("gone", 5), turn("stays", 5), turn("apart", 9)]))
    results(window)
    with window.ledger.transaction():
        window.ledger.erase([("shop", "gone")], [], read_afresh=False)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db:
        left = {id for (body,) in db.execute("SELECT body FROM scores") for id in unpacked(body).id}
    assert "apart" in left
    assert "gone" not in left
    assert [row.id for row in results(started(shelf))[1]] == ["apart", "stays"]


def test_a_run_fits_again_only_when_a_table_has_changed(tmp_path, monkeypatch):
    fits, real = [], Rows.estimated
    monkeypatch.setattr(Rows, "estimated", lambda rows: fits.append(1) or real(rows))
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(*varied(10)))
        first = service.refresh()
        fits.clear()
        assert (replace(service.refresh(), stability=[]), fits) == (replace(first, stability=[]), [])
        post(service, encoded(turn("s0", 2.5, "agent0", ["complaint"])))
        assert service.refresh().estimates != first.estimates
        assert fits == [1]


def round_trip(sessions):
    scores = Scores.of(Scored.of(each, timedelta(0)) for each in sessions)
    assert len(scores) == len(sessions) > 0
    assert alike(unpacked(packed(scores)), scores)
    assert alike(joined([shrunk(scores)]), scores)


def test_the_scores_of_every_instrumentation_come_back_as_they_were_saved():
    round_trip([one for name in captured.NAMES for one in read_sessions(captured.spans(name), Notes())])


def test_the_scores_of_real_logs_come_back_as_they_were_saved(public_data):
    round_trip(read_sessions(read_files([public_data / "sessions"], Notes(), content=True), Notes()))


def test_a_batch_that_looks_like_a_coding_agent_s_does_not_decide_its_scores(started):
    def typed(kind, count):
        spans = [turn(f"{kind}{number}") for number in range(count)]
        return [replace(each, attributes=each.attributes | {"netlift.task.type": kind}) for each in spans]

    shelf = Shelf(typed("coding", 3) + typed("unknown", 2), typed("chat", 9))
    for window in (started(shelf), started(shelf)):
        scores = {row.id: row.outcomes["score"] for row in results(window)[1]}
        assert scores["unknown0"] == scores["chat0"] < scores["coding0"]


def test_retention_goes_on_while_scores_cannot_be_made(started, monkeypatch):
    results(started(shelf := Shelf([turn("s", 0)])))
    window, expired = started(shelf), []

    def down(*_):
        raise InputError("The cluster has no worker.")

    monkeypatch.setattr(Workers, "map", down)
    monkeypatch.setattr(window.keeper, "expire", lambda *arguments: expired.append(arguments))
    with pytest.raises(InputError, match="no worker"):
        results(window)
    assert expired
