import queue
import threading
from datetime import timedelta
from types import SimpleNamespace

import pyarrow as pa
import pytest

from netlift_estimator._backends.backend import Changes
from netlift_estimator._service import Settings
from netlift_estimator._service.commits import Committer, Unavailable
from netlift_estimator._service.runs import Runs, Stopping
from netlift_estimator._service.window import Window
from netlift_estimator._store.folder import opened_ledger
from netlift_estimator._store.keeping import Keeper
from tests.service.traffic import turn
from tests.support.shop import tuner_in

PATIENCE = 60


class Gate:
    """A call that reports its argument and then waits to be given its result."""

    def __init__(self):
        self.calls = queue.Queue()
        self.results = queue.Queue()

    def __call__(self, argument):
        self.calls.put(argument)
        return self.results.get(timeout=PATIENCE)

    def entered(self):
        return self.calls.get(timeout=PATIENCE)


@pytest.fixture
def running(tmp_path):
    """Runs over a backend whose one batch is whatever `read` gives."""

    def start(read, settings):
        def changes(since, _cursor, _notes):
            return Changes(iter([read(since)]), "")

        return Runs(
            Window(SimpleNamespace(name="test", changes=changes), Keeper(tmp_path, ledger, None), settings),
            settings,
            tuner_in(tmp_path),
        )

    with opened_ledger(tmp_path) as ledger:
        yield start


def test_a_requested_run_starts_after_the_one_under_way_and_is_shared(running):
    read = Gate()
    with running(read, Settings(interval=timedelta(hours=1))) as runs:
        read.entered()
        first, second = runs.request(), runs.request()
        read.results.put([])
        read.entered()
        assert runs.state.snapshot.rows.settled == []
        assert not first.done()
        read.results.put([turn("late")])
        assert first.result(PATIENCE) is second.result(PATIENCE)
        assert [row.id for row in runs.state.snapshot.rows.settled] == ["late"]
    with pytest.raises(Stopping):
        runs.request()


def test_runs_repeat_unasked_even_after_a_failure(running):
    calls = threading.Semaphore(0)

    def read(_since):
        calls.release()
        raise OSError("backend down")

    with running(read, Settings(interval=timedelta(milliseconds=20))) as runs:
        assert all(calls.acquire(timeout=PATIENCE) for _ in range(4))
    assert runs.state.runs_failed >= 3
    assert runs.state.snapshot is None


def test_stopping_abandons_a_long_read(running):
    reading = threading.Event()

    def endless(_since):
        span = turn("again")
        while True:
            reading.set()
            yield span

    with running(endless, Settings()) as runs:
        assert reading.wait(PATIENCE)
        waiting = runs.request()
    assert isinstance(waiting.exception(PATIENCE), Stopping)
    assert runs.state.runs_failed == 0


def rows(number):
    return pa.record_batch({"number": [number]})


def test_requests_that_wait_share_a_commit_and_none_is_answered_before_it():
    insert = Gate()
    with Committer(insert, max_waiting_bytes=2 * rows(0).nbytes) as committer:
        first = committer.submit(rows(1))
        assert insert.entered() == [rows(1)]
        later = [committer.submit(rows(2)), committer.submit(rows(3))]
        with pytest.raises(Unavailable, match="faster"):
            committer.submit(rows(4))
        assert not first.done()
        insert.results.put(None)
        assert insert.entered() == [rows(2), rows(3)]
        assert [each.done() for each in (first, *later)] == [True, False, False]
        insert.results.put(None)
    assert [each.exception(0) for each in later] == [None, None]
    with pytest.raises(Unavailable, match="stopping"):
        committer.submit(rows(5))


def test_a_commit_waits_for_a_request_that_is_being_decoded(monkeypatch):
    monkeypatch.setattr("netlift_estimator._service.commits._LINGER_SECONDS", PATIENCE)
    groups = []
    with Committer(groups.append) as committer, committer.expecting():
        first = committer.submit(rows(1))
        with pytest.raises(TimeoutError):
            first.result(0.05)
        committer.submit(rows(2))
    assert groups == [[rows(1), rows(2)]]
