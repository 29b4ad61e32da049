"""Damaged files cost what they held, which is told, and the rest goes on."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from netlift_estimator._service import Service
from netlift_estimator._store.folder import opened_ledger, opened_store
from tests.service.traffic import encoded, get, post, session_ids, settings_for, turn
from tests.support.command import netlift

OLD = [f"old {n}" for n in range(300)]


def served(folder, *, read):
    """A folder with the sessions `OLD` in a part of their own, and one of another day."""
    with Service(settings_for(folder)) as service:
        service.refresh()
        post(service, encoded(*(turn(name, 72) for name in OLD)))
        post(service, encoded(turn("other day")))
        if read:
            service.refresh()
    return max(folder.rglob("data.bin"), key=lambda file: file.stat().st_size)


def scribble(file, *shares):
    with file.open("r+b") as opened:
        for share in shares:
            opened.seek(int(file.stat().st_size * share))
            opened.write(b"\xff" * 16)


HARMS = {
    "cut": lambda file: os.truncate(file, 100),
    "scribbled": lambda file: scribble(file, 0.02, 0.5),
    "missing": lambda file: file.unlink(),
    "index": lambda file: scribble(file.with_name("data.cmrk4"), 0.3),
}


@pytest.mark.parametrize(("harm", "read"), [*((harm, False) for harm in HARMS), ("scribbled", True)])
def test_a_broken_part_is_set_aside_counted_logged_and_reported(tmp_path, caplog, harm, read):
    HARMS[harm](served(tmp_path, read=read))
    for _ in range(2):
        with Service(settings_for(tmp_path)) as service:
            assert post(service, encoded(turn("new"))).status_code == 200
            assert session_ids(service) == sorted(["new", "other day", *(OLD if read else ())])
            [warning] = [each for each in service.refresh().warnings if each.startswith("Lost")]
            assert warning.startswith("Lost 300 stored span(s)")
            assert 'netlift_lost{what="spans"} 300' in get(service, "/metrics").text
    assert warning in caplog.text
    assert len(list((tmp_path / "damaged").iterdir())) == 1


def test_a_report_on_a_stopped_folder_names_the_loss_too(tmp_path):
    scribble(served(tmp_path, read=False), 0.02, 0.5)
    done = netlift("sessions", tmp_path)
    assert "other day" in done.stdout
    assert "Lost 300 stored span(s)" in done.stderr


@pytest.mark.parametrize(
    ("name", "size"), [("otel.sql", 0), ("otel_traces.sql", 0), ("otel_traces.sql", 400)]
)
def test_a_store_whose_definition_was_cut_opens_whole(tmp_path, name, size):
    served(tmp_path, read=False)
    os.truncate(next(tmp_path.rglob(name)), size)
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(turn("new")))
        assert session_ids(service) == sorted([*OLD, "new", "other day"])


def without_spans(folder):
    with opened_store(folder) as store:
        store.erase([(span.trace_id, span.span_id) for span in store.spans()])


def test_a_session_that_cannot_be_decoded_costs_only_itself(tmp_path):
    served(tmp_path, read=True)
    without_spans(tmp_path)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db, db:
        db.execute("UPDATE sessions SET body = x'00ff' WHERE id = 'old 0'")
    assert "run `netlift serve`" in netlift("sessions", tmp_path).stderr
    with Service(settings_for(tmp_path)) as service:
        assert session_ids(service) == sorted([*OLD[1:], "other day"])
        assert any(each.startswith("Lost 1 session(s)") for each in service.refresh().warnings)
        assert 'netlift_lost{what="sessions"} 1' in get(service, "/metrics").text


def test_whichever_page_of_the_ledger_is_damaged_the_spans_make_it_whole(tmp_path):
    served(tmp_path, read=True)
    ledger, dice = tmp_path / "ledger.sqlite", random.Random(0)
    whole = ledger.read_bytes()
    for page in [0, 1, 2, 3, 4, 5, 6, 8, 10, *dice.sample(range(11, len(whole) // 4096), 3)]:
        ledger.write_bytes(whole[: page * 4096] + dice.randbytes(4096) + whole[(page + 1) * 4096 :])
        with Service(settings_for(tmp_path)) as service:
            post(service, encoded(turn(OLD[0], 71)))
            assert session_ids(service) == sorted([*OLD, "other day"]), page


def test_a_damaged_page_costs_few_of_the_sessions_that_only_the_ledger_has(tmp_path):
    served(tmp_path, read=True)
    without_spans(tmp_path)
    with opened_ledger(tmp_path) as ledger:
        [(body,)] = ledger._db.execute("SELECT body FROM sessions WHERE id = 'old 150'")
    whole = (file := tmp_path / "ledger.sqlite").read_bytes()
    page = whole.index(body) // 4096 * 4096
    file.write_bytes(whole[:page] + b"\xff" * 4096 + whole[page + 4096 :])
    with Service(settings_for(tmp_path)) as service:
        lost = 301 - len(session_ids(service))
        assert 0 < lost < 20
        assert any(each.startswith(f"Lost {lost} session(s)") for each in service.refresh().warnings)
