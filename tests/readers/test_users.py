import gzip
import json
import signal

import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.files import read_files
from netlift_estimator._readers.logs.workplace import project_in, user_in
from netlift_estimator._sessions.reading import read_sessions
from tests.importer.test_follow import following, wait_for
from tests.readers.test_codex import Rollout
from tests.support import coding_agents as agents
from tests.support.claude_log import Log, short_session
from tests.support.collector import http_collector
from tests.support.command import netlift
from tests.support.imported import imported_spans

# Stored sessions hold such ids, so the hash must never change.
PSEUDONYM = "user-5db4d2c81ed24de4"


def sessions(path, notes=None, **options):
    return read_sessions(read_files([path], notes or Notes(), content=False, **options), Notes())


def zipped(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()))


@pytest.mark.parametrize(
    "home",
    [
        "/home/ann",
        "/var/home/ann",
        "/Users/Ann",
        "C:\\Users\\Ann",
        "c:/users/ann",
        "\\\\?\\C:\\Users\\Ann",
        "/c/Users/Ann",
        "/mnt/c/Users/Ann",
        "\\\\wsl$\\Ubuntu\\home\\ann",
        "\\\\wsl.localhost\\Ubuntu\\home\\ann",
    ],
)
def test_a_home_folder_names_its_owner_and_is_no_project(home):
    assert (user_in(f"{home}/shop"), project_in(f"{home}/shop")) == ("ann", "shop")
    assert (user_in(home), project_in(home)) == ("ann", None)


@pytest.mark.parametrize(
    "folder",
    ["", "/root/shop", "/srv/app/users/list", "/home/user/shop", "/home/runner/work", "/Users/Shared/shop"],
)
def test_other_folders_name_nobody(folder):
    assert user_in(folder) is None


@pytest.mark.parametrize(
    "folder",
    [
        "shop/",
        "shop/.worktrees/2",
        "code/shop/.worktrees/ann/fix-cart/web",
        "shop/.claude/worktrees/agent-1",
        "shop/worktrees/fix",
        "shop.worktrees/fix",
        "shop/.conductor/oslo",
        ".codex/worktrees/1a2b/shop/web",
        ".cursor/worktrees/shop/abc",
        ".claude-worktrees/shop/brave-otter",
        "conductor/workspaces/shop/oslo",
        "worktrees/shop/feat/cart",
        "Projects/wt/shop/trial",
    ],
)
def test_the_project_is_the_repository(folder):
    assert project_in(f"/home/ann/{folder}") == "shop"


@pytest.mark.parametrize("remote", ["git@host:team/shop.git", "https://ann:pw@host/team/shop/", "host:shop"])
def test_codex_names_the_remote_and_the_account(tmp_path, remote):
    log = Rollout(git={"repository_url": remote}, creator_user_id="u-7").turn(2, "Go")
    log.records[0]["payload"]["cwd"] = "/home/ada/second-clone/web"
    (session,) = sessions(log.write(tmp_path / "log"))
    assert (session.user, session.project) == ("u-7", "shop")


def test_a_log_may_begin_without_a_folder_and_in_a_subfolder(tmp_path):
    log = Log().add("progress", data={}, cwd=None).user("Go", cwd="/home/ada/code/shop/web")
    log.reply("Done.", cwd="/home/ada/code/shop").user("More", cwd="/home/ada/code")
    (session,) = sessions(log.write(tmp_path / "log"))
    assert (session.user, session.project) == ("ada", "shop")


@pytest.mark.parametrize(
    ("fields", "user"),
    [
        ({"user": "Ann"}, "Ann"),
        ({"metadata": {"user_id": 0}}, "0"),
        ({"user": {"id": "u7"}}, "u7"),
        ({"user": "anonymous"}, None),
        ({"user": ["Ann"]}, None),
    ],
)
def test_a_transcript_may_name_its_user(tmp_path, fields, user):
    (tmp_path / "chat").write_text(json.dumps(fields | {"messages": [{"role": "user", "content": "Hi"}]}))
    assert sessions(tmp_path)[0].user == user


def test_the_folder_decides_for_every_file_that_lies_deep_enough(tmp_path):
    zipped(tmp_path / "ann/shop/a.jsonl.gz", short_session("a").text())
    zipped(tmp_path / "bob/shop/b.jsonl.gz", json.dumps(agents.codex_logs()))
    zipped(tmp_path / "cy/c.json.gz", json.dumps([{"role": "user", "content": "Hi"}]))
    (tmp_path / "di").mkdir()
    Rollout().turn(2, "Go").write(tmp_path / "di/d.jsonl")
    short_session("loose").write(tmp_path / "loose.jsonl")
    notes = Notes()
    users = {session.user for session in sessions(tmp_path, notes, user_folder=1)}
    assert users == {"ann", "bob", "cy", "di", "ada"}
    assert any("--user-folder" in note and "loose.jsonl" in note for note in notes.messages())
    assert {session.user for session in sessions(tmp_path, user_folder=2)} == {"shop", "ada", None}
    with pytest.raises(InputError, match="no log lies 3 folder"):
        sessions(tmp_path, user_folder=3)


@pytest.mark.parametrize(
    "command", ["report", "compare a b", "sessions", "failures", "doctor", "tune propose", "audit draw"]
)
def test_every_command_passes_the_level_on(tmp_path, command):
    short_session().write(tmp_path / "ann/a.jsonl")
    done = netlift(*command.split(), tmp_path, "--user-folder", 2, cwd=tmp_path)
    assert (done.returncode, "no log lies 2 folder" in done.stderr) == (2, True)


def test_import_sends_one_pseudonym_for_a_person_however_they_were_named(tmp_path):
    zipped(tmp_path / "own/a.jsonl.gz", short_session("a", cwd="C:\\Users\\Zanzibar").text())
    zipped(tmp_path / "pool/zanzibar/shop/b.jsonl.gz", short_session("b").text())
    zipped(tmp_path / "pool/ann@example.com/shop/c.jsonl.gz", short_session("c").text())
    with http_collector() as collector:
        for arguments in ([tmp_path / "own"], [tmp_path / "pool", "--user-folder", 1]):
            assert netlift("import", *arguments, "--endpoint", collector.url).returncode == 0
    assert not any(name in repr(collector.spans).lower() for name in ("zanzibar", "example.com"))
    a, b, c = (session.user for session in read_sessions(collector.spans, Notes()))
    assert a == b == PSEUDONYM != c


def test_following_reads_gzipped_logs_in_folders(tmp_path):
    folder = tmp_path / "logs"
    zipped(folder / "ann/shop/a.jsonl.gz", short_session("a").text())
    with http_collector() as collector, following(folder, collector.url, tmp_path / "errors") as process:
        wait_for(lambda: len(collector.spans) == 3)
        zipped(folder / "bob/shop/b.jsonl.gz", short_session("b", cwd="/home/zanzibar/shop").text())
        wait_for(lambda: len(collector.spans) == 6)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert read_sessions(collector.spans, Notes())[1].user == PSEUDONYM


def test_work_that_no_message_precedes_has_its_user_in_an_import_too(tmp_path):
    Log().call("a", command="ls").result("a").write(tmp_path / "ann" / "log.jsonl")
    spans = imported_spans([tmp_path], Notes(), content=False, user_folder=1)
    assert [each.user for each in (*sessions(tmp_path, user_folder=1), *read_sessions(spans, Notes()))] == [
        "ann"
    ] * 2
