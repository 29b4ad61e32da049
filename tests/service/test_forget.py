"""`netlift forget`."""

import json
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace

import httpx
import pyarrow as pa
import pytest

from netlift_estimator._readers.users import pseudonym
from netlift_estimator._service import Service, lifecycle
from netlift_estimator._service.forgetting import Subject, forget
from netlift_estimator._store.folder import opened_ledger
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._store.stopped import read_folder
from netlift_estimator._tuning.counts import Counts
from tests.readers.traces import captured
from tests.service.test_damage import scribble, served
from tests.service.test_ledger import Shelf, beside, command, feedback
from tests.service.traffic import encoded, get, post, said, session_ids, settings_for, turn
from tests.store.released import FORMAT_1_SESSIONS, unpack_format_1
from tests.support.command import netlift
from tests.support.service import serving
from tests.support.shop import Shop

PAGES = (
    "/",
    "/metrics",
    *(f"/api/v1/{name}" for name in ("estimates", "sessions", "rows", "failures/tasks")),
)


def conversation(id, user, hours_ago=3, agent="shop"):
    """Only its turn names the user, and its vote comes from another service."""
    asked = said(turn(id, hours_ago, agent), f"words in {id}")
    asked.attributes["user.id"] = user
    request = replace(beside(asked, -1, {}, name="POST /chat", service="gateway"), attributes={"path": id})
    request.attributes["enduser.id"] = f"account of {user}"
    return [asked, command(asked, 127), feedback(asked, service="web"), request]


def everything_in(folder):
    """Each file, and what is compressed in the ledger and in every part of the store, old ones too."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    found = [file.read_bytes() for file in files]
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db:
        found += [zlib.decompress(body) for (body,) in db.execute("SELECT body FROM sessions")]
    return b"".join([*found, *(unpacked(file.read_bytes()) for file in files if file.suffix == ".bin")])


def unpacked(data):
    """ClickHouse's blocks: a checksum, the method, the sizes and the bytes."""
    blocks, at = [], 0
    while at < len(data):
        size, whole = (int.from_bytes(data[at + n : at + n + 4], "little") for n in (17, 21))
        if codec := {0x90: "zstd", 0x82: "lz4_raw"}.get(data[at + 16]):
            blocks.append(pa.decompress(data[at + 25 : at + 16 + size], whole, codec).to_pybytes())
        at += 16 + size
    return b"".join(blocks)


@pytest.mark.parametrize("running", [True, False])
def test_a_user_is_in_no_answer_and_no_file_and_does_not_come_back(tmp_path, running):
    theirs = [conversation(f"private-{n}", "user-gone", hours) for n, hours in enumerate([3, 50, 24 * 90])]
    unread, others = conversation("private-unread", "user-gone"), conversation("stays", "user-stays")
    spans = [span for each in (*theirs, unread) for span in each]
    marks = [b"user-gone", b"private-", *(span.trace_id.encode() for span in spans)]

    def forgotten(place):
        assert all(mark in everything_in(tmp_path) for mark in marks)
        asked = netlift("forget", place, "--user", "user-gone", input="")
        assert "4 session(s) and 16 span(s)" in asked.stdout
        assert (asked.returncode, "Add --yes" in asked.stderr) == (2, True)
        assert b"user-gone" in everything_in(tmp_path)
        assert netlift("forget", place, "--user", "user-gone", "--yes").returncode == 0
        assert [mark for mark in marks if mark in everything_in(tmp_path)] == []

    with serving(tmp_path, "--interval", "1h") as service:
        for each in (*theirs, others):
            post(service, encoded(*each))
        assert session_ids(service) == ["private-0", "private-1", "stays"]
        post(service, encoded(*unread))
        if running:
            forgotten(service.url)
            answers = b"".join(get(service, path).content for path in PAGES)
            assert [mark for mark in marks if mark in answers] == []
            assert b"words in stays" in answers
    if not running:
        forgotten(tmp_path)
    with serving(tmp_path) as service:
        for span in [*spans, *conversation("private-0", "user-gone")[:3]]:
            assert post(service, encoded(span)).status_code == 200
        post(service, encoded(*conversation("private-never-seen", "user-gone")))
        assert session_ids(service) == ["stays"]
        assert "netlift_spans_forgotten_total 23" in get(service, "/metrics").text
    assert b"user-gone" not in everything_in(tmp_path)
    assert {span.span_id for span in others} <= {span.span_id for span in read_folder(tmp_path)}


def test_work_that_a_user_begins_later_counts(tmp_path):
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(*conversation("old", "u")))
        netlift("forget", tmp_path, "--user", "u", "--yes")
        post(service, encoded(*conversation("new", "u", -0.01)))
        assert session_ids(service) == ["new"]


def test_one_session_goes_and_its_namesakes_and_neighbours_stay(tmp_path):
    gone, neighbour = conversation("1", "u"), conversation("2", "u")
    namesake = conversation("1", "other", agent="bank")[:2]
    for span in neighbour:
        span.trace_id = gone[0].trace_id
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(*gone[:2], *neighbour[:2], *namesake))
        service.refresh()
        assert netlift("forget", service.url, "--user", "nobody", "--session", "1", "--yes").returncode == 2
        assert netlift("forget", service.url, "--user", "u", "--session", "1", "--yes").returncode == 0
        post(service, encoded(*gone[:2], *conversation("1", "other", 2.5, "bank")[:2]))
        sessions = map(json.loads, get(service, "/api/v1/sessions?fresh=true").text.splitlines())
        calls = {(each["agent"], each["id"]): [len(t["tools"]) for t in each["turns"]] for each in sessions}
    assert calls == {("shop", "2"): [1], ("bank", "1"): [1, 1]}


def erased(service, **subject):
    url = f"{service.url}/api/v1/forget"
    return httpx.post(url, json={**subject, "erase": True}, timeout=120, trust_env=False, verify=False)


@pytest.mark.parametrize("id", ["chat-1", "default"])
@pytest.mark.parametrize("user", ["first", "second"])
def test_of_a_session_that_users_share_only_the_one_users_turns_go(tmp_path, id, user):
    both = {"first": conversation(id, "first", 4)[:2], "second": conversation(id, "second", 3)[:2]}
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(*both["first"], *both["second"]))
        service.refresh()
        assert erased(service, user=user).json()["mixed"] == 1
        post(service, encoded(*both.pop(user), anonymous := turn(id, 2)))
        [(other, (asked, _))] = both.items()
        session = get(service, "/api/v1/sessions?fresh=true").json()
    assert session["user"] == other
    turns = [(each["id"], len(each["tools"])) for each in session["turns"]]
    assert turns == [(asked.span_id, 1), (anonymous.span_id, 0)]


def test_past_work_whose_user_is_named_last_and_a_late_vote_do_not_stay(tmp_path):
    known, unseen = conversation("private-known", "gone"), conversation("private-unseen", "gone")
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(*known[:2]))
        erased(service, user="gone")
        post(service, encoded(feedback(known[0], service="app"), unseen[1]))
        assert session_ids(service) == ["private-unseen"]
        post(service, encoded(unseen[0]))
        assert session_ids(service) == []
        assert b"private" not in everything_in(tmp_path)


def test_without_room_on_the_disk_it_says_so_and_the_service_goes_on(small_disk):
    with serving(small_disk.path / "data", under=small_disk.under) as service:
        post(service, encoded(*conversation("private", "gone"), *conversation("stays", "other")))
        assert session_ids(service) == ["private", "stays"]
        small_disk.fill(120 << 10)
        refused = erased(service, user="gone")
        assert (refused.status_code, "no room" in refused.text) == (409, True)
        assert get(service, "/").status_code == 200
        small_disk.free()
        assert erased(service, user="gone").json()["spans"] == 4
        assert session_ids(service) == ["stays"]


@pytest.mark.parametrize(
    "name", ["openinference-langgraph", "otel-openai-v2", "vercel-ai", "langfuse-observe"]
)
def test_another_instrumentations_spans_all_go_with_their_user(tmp_path, name):
    spans = captured.spans(name)
    for span in spans:
        span.attributes["user.id"] = pseudonym("someone")
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(*spans, turn("stays")))
    assert netlift("forget", tmp_path, "--user", "someone", "--yes").returncode == 0
    assert [span.attributes["session.id"] for span in read_folder(tmp_path)] == ["stays"]


def test_a_folder_of_format_1_forgets(tmp_path):
    folder = unpack_format_1(tmp_path)
    assert netlift("forget", folder, "--user", "u1", "--session", "expired", "--yes").returncode == 0
    listed = netlift("sessions", folder, "--format", "json").stdout.splitlines()
    assert [json.loads(line)["id"] for line in listed] == FORMAT_1_SESSIONS[1:]
    assert b"Add up the sales" in everything_in(folder)
    assert "3 session(s)" in netlift("forget", folder, "--user", "u1", "--yes").stdout
    assert [
        mark
        for mark in (b"Add up the sales", b"unread", b'"second"', b"user:u1")
        if mark in everything_in(folder)
    ] == []
    with Service(settings_for(folder)) as service:
        assert session_ids(service) == []


def test_damaged_files_go_too(tmp_path):
    scribble(served(tmp_path, read=True), 0.02, 0.5)
    assert "damaged/" in netlift("forget", tmp_path, "--session", "old 1", "--yes").stdout
    assert not (tmp_path / "damaged").exists()
    assert "Lost 300 stored span(s)" in netlift("sessions", tmp_path).stderr


def test_with_an_outside_backend_it_says_what_to_delete_there(tmp_path, monkeypatch):
    theirs = conversation("private", "user-gone")
    shelf = Shelf([*theirs, *conversation("stays", "other")])
    monkeypatch.setattr(lifecycle, "open_backend", lambda *_: shelf)
    with Service(settings_for(tmp_path, backend="tempo+http://127.0.0.1")) as service:
        service.refresh()
        told = netlift("forget", service.url, "--user", "user-gone", "--yes").stdout
        shelf.batches.append(theirs)
        assert session_ids(service) == ["stays"]
    assert "netlift only reads shelf" in told
    assert set(told.splitlines()[-2:]) == {theirs[0].trace_id, theirs[2].trace_id}
    assert b"private" not in everything_in(tmp_path)


def test_an_experiment_no_longer_counts_the_user(tmp_path):
    shop = Shop(tmp_path / "prompts", lambda *_: ((), ()))
    shop.start()
    shop.play(400)
    shop.run()

    def counted():
        trial = shop.tuner.store.read().prompts[0].running
        return len(Counts(trial, trial.counts))

    before, user = counted(), shop.sessions[220].row.user
    with opened_ledger(tmp_path) as ledger:
        forget(Keeper(tmp_path, ledger, None), shop.tuner.store, Subject(user, erase=True))
    assert 0 < before - counted() < 4


@pytest.mark.parametrize("arguments", [(), ("--user", ""), ("--user", "u", "--session", "")])
def test_it_needs_an_id(tmp_path, arguments):
    done = netlift("forget", unpack_format_1(tmp_path), *arguments, "--yes")
    assert (done.returncode, "Say whom to forget" in done.stderr) == (2, True)


@pytest.mark.parametrize("route", ["forget", "backup"])
def test_erasing_and_backing_up_need_the_tune_token_once_any_token_is_set(tmp_path, route):
    def status(service, **headers):
        url = f"{service.url}/api/v1/{route}"
        return httpx.post(url, json={"user": "u"}, headers=headers, trust_env=False, verify=False).status_code

    with Service(settings_for(tmp_path)) as service:
        assert [status(service), status(service, origin="https://example.com")] == [200, 401]
        assert status(service, host="example.com") == 403
    tokens = {f"{name}_token": name * 6 for name in ("read", "write", "tune")}
    for given in ({"write_token": tokens["write_token"]}, tokens):
        with Service(settings_for(tmp_path, **given)) as service:
            found = [status(service, authorization=f"Bearer {token}") for token in tokens.values()]
            assert found == [401, 401, 200 if "tune_token" in given else 401]
