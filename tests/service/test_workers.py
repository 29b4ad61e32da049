"""Worker processes give what one process does."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from netlift_estimator import _workers
from netlift_estimator._backends.clickhouse import batching, reading
from netlift_estimator._backends.clickhouse.embedded import EmbeddedStore
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._backends.clickhouse.server import ClickHouseServer
from netlift_estimator._labels.choice import labeller_named
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._service import Settings
from netlift_estimator._service.window import Window
from netlift_estimator._store.folder import opened_ledger
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._workers import Workers
from tests.readers.traces import captured
from tests.support import clickhouse
from tests.support.many_sessions import results, varied
from tests.support.ports import free_port
from tests.support.prometheus import eventually


class Part(int):
    def portable(self):
        return int(self) or None


@contextmanager
def window_on(backend, folder, classifier=None, **settings):
    folder.mkdir(exist_ok=True)
    with opened_ledger(folder) as ledger:
        yield Window(backend, Keeper(folder, ledger, None), Settings(**settings), labeller_named(classifier))


@pytest.fixture
def sent(monkeypatch, same_key):
    """The parts that left this process."""
    parts, real = [], reading.Part.portable
    monkeypatch.setattr(batching, "BATCH_SPANS", 40)
    monkeypatch.setattr(reading.Part, "portable", lambda part: parts.append(part) or real(part))
    return parts


def test_two_workers_store_and_score_what_one_process_does(tmp_path, sent):
    spans = varied(60)
    phrases = tmp_path / "team.toml"
    phrases.write_text('[phrases]\ncomplaint = ["use tabs"]\n')
    with closing(EmbeddedStore(tmp_path / "store", tmp_path / "damaged")) as store:
        store.insert([rows_from_spans(spans)])
        with (
            window_on(store, tmp_path / "one", str(phrases), workers=1) as one,
            window_on(store, tmp_path / "two", str(phrases), workers=2) as two,
        ):
            expected = results(one)
            assert not sent
            assert results(two) == expected
            assert len(sent) >= 5
            assert all(row.outcomes["complaint_tasks"] for row in expected[1])
            # The first turns expire, and the votes must still find their sessions in the ledger.
            store.erase([(span.trace_id, span.span_id) for span in spans])
            store.insert(
                [rows_from_spans([each for each in varied(300) if each.service == "web" or each.start % 2])]
            )
            sent.clear()
            assert results(two) == results(one) != expected
            assert len(sent) >= 5
            assert list(one.ledger.sessions()) == list(two.ledger.sessions())


def test_a_report_on_shards_is_the_same_on_two_workers(tmp_path, sent, command):
    with clickhouse.serving(tmp_path, sharded=True) as server:
        server.add([*varied(60), *captured.spans(captured.NAMES[0])])
        one, two = (
            command("report", server.url, "--since", "2020-01-01", "--format", "json", "--workers", count)
            for count in (1, 2)
        )
    assert (one.code, len(sent) >= 5) == (0, True)
    assert two.out == one.out


def test_results_keep_their_order_and_a_part_that_cannot_leave_is_done_here():
    found = list(Workers(2).map(lambda part: (part, os.getpid()), map(Part, [3, 0, 5, 1, 2, 4])))
    assert [(part, own, pid == os.getpid()) for part, (own, pid) in found] == [
        (part, part, not part) for part in [3, 0, 5, 1, 2, 4]
    ]
    assert not any(psutil.pid_exists(pid) for _, (part, pid) in found if part)


def test_a_few_parts_start_no_process():
    assert {pid for _, pid in Workers(2).map(lambda _: os.getpid(), map(Part, [1, 2, 3]))} == {os.getpid()}


def test_a_worker_that_dies_or_has_other_code_fails_the_run(monkeypatch):
    with pytest.raises(InputError, match="A worker process ended"):
        list(Workers(2).map(lambda _: os.kill(os.getpid(), signal.SIGKILL), map(Part, range(1, 7))))
    monkeypatch.setattr(_workers, "code_digest", lambda: "another")
    with pytest.raises(InputError, match="another build of netlift"):
        list(Workers(2).map(abs, map(Part, range(1, 7))))


def test_workers_end_with_a_killed_service_and_do_not_run_its_script_again(tmp_path):
    (script := tmp_path / "script.py").write_text(f"""
import os, time, pathlib
from netlift_estimator._workers import Workers
print("begun", flush=True)
class Part(int):
    def portable(self):
        return 1
def work(_):
    pathlib.Path({str(tmp_path)!r}, f"{{os.getpid()}}.pid").touch()
    time.sleep(60)
list(Workers(2).map(work, map(Part, range(9))))
""")
    with subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as service:
        eventually(lambda: len(list(tmp_path.glob("*.pid"))) == 2, "two workers", 60)
        service.kill()
        began = time.monotonic()
        # They hold the pipe open for as long as they live.
        assert service.stdout.read() == b"begun\n"
        assert time.monotonic() - began < 50


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--cluster", "scheduler"], "such as tcp://scheduler:8786"),
        (["--cluster", "tcp://127.0.0.1:1", "--workers", "2"], "Give one of the two"),
        (["--cluster", "tcp://127.0.0.1:1"], "one clickhouse:// backend or one data folder"),
        (["--workers", "0"], "--workers"),
    ],
)
def test_options_that_cannot_work_are_refused(command, arguments, reason):
    done = command("report", Path(__file__).parent, *arguments)
    assert done.code != 0
    assert reason in done.err


def test_a_part_is_unpickled_without_the_files_that_its_address_names(tmp_path):
    (secret := tmp_path / "secret").write_text(clickhouse.PASSWORD)
    with clickhouse.serving(tmp_path) as server:
        server.add(varied(2))
        url = f"clickhouse://reader@127.0.0.1:{server.server_port}?password_file={secret}"
        [part] = ClickHouseServer(url).changes(0, None, Notes()).batches
        sent, expected = pickle.dumps(part.portable()), len(list(part))
        secret.rename(tmp_path / "away")
        received = pickle.loads(sent)
        (tmp_path / "away").rename(secret)
        assert len(list(received)) == expected > 0


def test_a_stop_does_not_wait_for_a_scheduler_that_is_down(monkeypatch):
    monkeypatch.setattr(_workers, "_CONNECT_SECONDS", 0.1)
    checks = iter(range(2))
    with pytest.raises(LookupError):
        list(Workers(None, f"tcp://127.0.0.1:{free_port()}").map(abs, [Part(1)], lambda: [0][next(checks)]))
