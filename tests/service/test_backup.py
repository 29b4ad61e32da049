"""`netlift backup` and `netlift restore`."""

import json
import os
import stat
import threading
import zipfile

import pytest

from netlift_estimator._labels.labeller import DEFAULT_LABELLER
from netlift_estimator._model.notes import Notes
from netlift_estimator._store.backup import restore
from netlift_estimator._store.stopped import read_folder, stored_sessions
from tests.service.test_damage import scribble, served
from tests.service.test_forget import conversation
from tests.service.traffic import encoded, get, post, session_ids, turn
from tests.store.released import unpack_format_1
from tests.store.test_formats import check_whole
from tests.support.command import netlift
from tests.support.prometheus import eventually
from tests.support.service import serving


def answers(service):
    paths = ("sessions?fresh=true", "experiments", "prompts", "rows")
    return [get(service, f"/api/v1/{path}").text for path in paths]


def test_a_restored_folder_gives_the_same_sessions_experiments_and_settings(tmp_path):
    folder, file, restored = unpack_format_1(tmp_path), tmp_path / "backup.zip", tmp_path / "restored"
    (folder / "prompts").rename(tmp_path / "shared")
    with serving(folder, "--prompts", tmp_path / "shared", "--retention", "30000d") as service:
        post(service, encoded(*conversation("private", "gone"), *conversation("stays", "other")))
        netlift("forget", service.url, "--user", "gone", "--yes")
        before = answers(service)
        assert netlift("backup", folder, file).returncode == 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert netlift("restore", file, restored).returncode == 0
    assert sorted(map(repr, read_folder(restored))) == sorted(map(repr, read_folder(folder)))
    # Each entry of a data folder is either restored or made anew.
    assert {each.name for each in folder.iterdir()} <= {each.name for each in restored.iterdir()}
    with serving(restored) as service:
        assert answers(service) == before
        post(service, encoded(*conversation("private", "gone"), turn("later")))
        assert session_ids(service) == ["expired", "first", "later", "second", "stays", "unread"]
    kept = [json.loads((each / "netlift.json").read_text()) for each in (folder, restored)]
    assert kept[1] == kept[0] | {"prompts": None}


def test_a_stopped_folder_of_format_1_is_restored_whole(tmp_path):
    assert netlift("backup", unpack_format_1(tmp_path), tmp_path / "b.zip").returncode == 0
    assert netlift("restore", tmp_path / "b.zip", tmp_path / "new").returncode == 0
    check_whole(tmp_path / "new")


def test_a_backup_under_traffic_has_all_that_was_acknowledged_before_it(tmp_path):
    acknowledged, done = [], threading.Event()

    def send():
        while not done.is_set():
            name = f"s{len(acknowledged)}"
            assert post(service, encoded(turn(name, 3), turn(name, 2))).status_code == 200
            acknowledged.append(name)

    with serving(tmp_path / "data", "--interval", "200ms") as service:
        (sender := threading.Thread(target=send)).start()
        try:
            eventually(lambda: len(acknowledged) > 20, "traffic")
            before = set(acknowledged)
            assert netlift("backup", service.url, tmp_path / "b.zip").returncode == 0
        finally:
            done.set()
            sender.join()
    netlift("restore", tmp_path / "b.zip", tmp_path / "new")
    listed = netlift("sessions", tmp_path / "new", "--format", "json").stdout.splitlines()
    turns = {each["id"]: len(each["turns"]) for each in map(json.loads, listed)}
    assert {turns.get(name) for name in before} == {2}


@pytest.fixture
def file(tmp_path):
    netlift("backup", unpack_format_1(tmp_path), tmp_path / "b.zip")
    return tmp_path / "b.zip"


def test_a_damaged_backup_is_refused_and_leaves_nothing(tmp_path, file):
    with zipfile.ZipFile(file) as archive:
        last = max(each.header_offset for each in archive.infolist() if each.filename.startswith("spans"))
    with file.open("r+b") as opened:
        opened.seek(last + 200)
        opened.write(b"\0" * 16)
    for size in (file.stat().st_size, 1000):
        os.truncate(file, size)
        done = netlift("restore", file, tmp_path / "new")
        assert (done.returncode, "is damaged" in done.stderr) == (2, True)
        assert list((tmp_path / "new").iterdir()) == []


def test_neither_command_overwrites_what_is_not_its_own(tmp_path, file):
    data = tmp_path / "data"
    before = (data / "ledger.sqlite").read_bytes()
    assert "not empty" in netlift("restore", file, data).stderr
    assert "is not a backup" in netlift("backup", data, data / "ledger.sqlite").stderr
    assert (data / "ledger.sqlite").read_bytes() == before
    assert netlift("backup", data, file).returncode == 0


def test_a_damaged_part_is_set_aside_and_the_rest_is_saved(tmp_path):
    scribble(served(tmp_path / "data", read=True), 0.8)
    assert netlift("backup", tmp_path / "data", tmp_path / "b.zip").returncode == 0
    restore(tmp_path / "b.zip", tmp_path / "new")
    assert len(list(read_folder(tmp_path / "new"))) == 1
    assert len(stored_sessions(tmp_path / "new", Notes(), DEFAULT_LABELLER)) == 301
