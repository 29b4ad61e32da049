"""Each backend as a `Rig`. To add one, write its fixture and list it in `rig`."""

from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest
from clickhouse_connect.driver.exceptions import OperationalError

from netlift_estimator._backends import query_api
from netlift_estimator._backends.backend import Backend
from netlift_estimator._backends.clickhouse.embedded import EmbeddedStore
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._backends.clickhouse.server import ClickHouseServer
from netlift_estimator._backends.urls import open_backend
from tests.support import clickhouse
from tests.support.jaeger import fake_jaeger
from tests.support.tempo import fake_tempo


@dataclass
class Rig:
    backend: Backend
    add: Callable
    """Stores a list of spans."""
    outage: Callable
    """A context manager, within which the backend's storage does not answer."""
    logs: bool = True
    """Whether it keeps log records."""


@pytest.fixture(params=["embedded", "clickhouse_server", "clickhouse_shards", "tempo_api", "jaeger_api"])
def rig(request):
    return request.getfixturevalue(request.param)


@contextmanager
def patched(target, name, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(target, name, value)
        yield


@pytest.fixture
def embedded(tmp_path):
    def broken(settings):
        raise OperationalError("Input/output error")

    with closing(EmbeddedStore(tmp_path / "store", tmp_path / "damaged")) as store:
        yield Rig(
            store,
            lambda spans: store.insert([rows_from_spans(spans)]),
            lambda: patched(store._engine, "_connect", broken),
        )


def _clickhouse(folder, sharded):
    with clickhouse.serving(folder, sharded) as server:
        yield Rig(ClickHouseServer(server.url), server.add, lambda: patched(server, "down", True))


@pytest.fixture
def clickhouse_server(tmp_path):
    yield from _clickhouse(tmp_path, sharded=False)


@pytest.fixture
def clickhouse_shards(tmp_path):
    yield from _clickhouse(tmp_path, sharded=True)


def _searched(serving, monkeypatch):
    monkeypatch.setattr(query_api, "POLICY", replace(query_api.POLICY, backoff=0))
    with serving as server, closing(open_backend(f"{server.url}?limit=20", timedelta(hours=1))) as backend:
        yield Rig(backend, server.add, lambda: patched(server, "down", True), logs=False)


@pytest.fixture
def tempo_api(monkeypatch):
    with_long_values = fake_tempo(value_bytes=None)
    yield from _searched(with_long_values, monkeypatch)


@pytest.fixture
def jaeger_api(monkeypatch):
    yield from _searched(fake_jaeger(), monkeypatch)
