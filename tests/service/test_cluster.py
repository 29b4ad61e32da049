"""A real Dask scheduler and two workers, each reading `Distributed` tables over local shards."""

import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from distributed import Client

from netlift_estimator import _workers
from netlift_estimator._backends.clickhouse import batching
from netlift_estimator._backends.clickhouse.server import ClickHouseServer
from netlift_estimator._model.errors import InputError
from tests.service.test_workers import window_on
from tests.support import clickhouse
from tests.support.many_sessions import results, varied
from tests.support.ports import free_port

pytestmark = pytest.mark.integration


@pytest.fixture
def cluster(tmp_path, same_key):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def started(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *common]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = started("scheduler", "--port", str(port))
        workers = [started("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


@pytest.fixture
def server(tmp_path, monkeypatch, same_key):
    monkeypatch.setattr(batching, "BATCH_SPANS", 60)
    with clickhouse.serving(tmp_path, sharded=True) as server:
        server.add(varied(200))
        yield server


def alone(server, folder):
    with window_on(ClickHouseServer(server.url), folder / "alone", workers=1) as window:
        return results(window), list(window.ledger.sessions())


def on_fetch(server, act):
    """Calls `act` with the number of each query for spans, before it is answered."""
    asked = []

    def mangle(sql, answer):
        if "AS row FROM" in sql:
            asked.append(sql)
            act(len(asked))
        return answer

    server.mangle = mangle
    return asked


@pytest.mark.parametrize("killed", [False, True])
def test_two_workers_give_the_table_of_one_process(tmp_path, server, cluster, monkeypatch, killed):
    expected = alone(server, tmp_path)
    assert len(expected[1]) == 200
    asked = on_fetch(server, lambda number: killed and number == 9 and cluster.workers[0].kill())
    # Only the workers may fetch spans.
    monkeypatch.setattr("netlift_estimator._backends.clickhouse.reading._rows", None)
    with window_on(ClickHouseServer(server.url), tmp_path / "spread", cluster=cluster.address) as window:
        assert (results(window), list(window.ledger.sessions())) == expected
    assert len(asked) > 20
    assert (cluster.workers[0].poll() is not None) == killed


def test_a_report_is_the_same_on_a_cluster(server, cluster, command):
    one, spread = (
        command("report", server.url, "--format", "json", *more)
        for more in (["--workers", "1"], ["--cluster", cluster.address])
    )
    assert (spread.code, spread.out) == (0, one.out)


@pytest.mark.parametrize(("lost", "reason"), [("workers", "has no worker"), ("scheduler", "was lost")])
def test_a_run_that_loses_its_cluster_fails_and_stores_nothing(
    tmp_path, server, cluster, monkeypatch, lost, reason
):
    victims = cluster.workers if lost == "workers" else [cluster.scheduler]
    on_fetch(server, lambda number: number == 9 and [each.kill() for each in victims])
    monkeypatch.setattr(_workers, "CLUSTER_PATIENCE", 3)
    with window_on(ClickHouseServer(server.url), tmp_path / "spread", cluster=cluster.address) as window:
        with pytest.raises(InputError, match=reason):
            results(window)
        assert not list(window.ledger.sessions())
