import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import netlift
import netlift.testing
from netlift._tracing.hash_key import hash_key


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    monkeypatch.delenv("NETLIFT_HASH_KEY", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def hash_in_a_new_worker():
    with netlift.testing.record() as recording, netlift.tool("bash", command="foo"):
        pass
    return recording.tools[0].attributes[netlift.attributes.CALL_HASH]


def test_a_hosts_workers_agree_and_another_hosts_do_not(tmp_path, monkeypatch):
    first = hash_in_a_new_worker()
    assert hash_in_a_new_worker() == first
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert hash_in_a_new_worker() != first


def test_workers_that_start_together_agree_on_a_key_that_only_their_user_can_read(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(lambda _: hash_key(), range(8)))
    (kept,) = (tmp_path / "cache/netlift/keys").iterdir()
    assert (kept.read_bytes(), kept.stat().st_mode & 0o777) == (key, 0o600)


def test_workers_agree_where_the_home_cannot_be_written(tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert hash_in_a_new_worker() == hash_in_a_new_worker()


def test_with_no_folder_at_all_tracing_goes_on(tmp_path, monkeypatch, caplog):
    (tmp_path / "cache").write_text("not a folder")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "cache"))
    assert hash_in_a_new_worker() != hash_in_a_new_worker()
    assert "NETLIFT_HASH_KEY" in caplog.text


def test_a_given_key_joins_hosts(tmp_path, monkeypatch):
    monkeypatch.setenv("NETLIFT_HASH_KEY", "shared secret")
    first = hash_in_a_new_worker()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert hash_in_a_new_worker() == first
