"""Each backend as a `Rig`. To add one, write its fixture and list it in `rig`."""

from collections.abc import Callable, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import pytest
from clickhouse_connect.driver.exceptions import OperationalError

from netlift_estimator._backends import query_api
from netlift_estimator._backends.backend import Backend
from netlift_estimator._backends.clickhouse.embedded import EmbeddedStore
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._backends.clickhouse.server import ClickHouseServer
from netlift_estimator._backends.urls import open_backend
from tests.readers.traces import captured
from tests.support import clickhouse
from tests.support.jaeger import fake_jaeger
from tests.support.langfuse import fake_langfuse
from tests.support.phoenix import fake_phoenix, real_phoenix
from tests.support.tempo import fake_tempo

ROOT = Path(__file__).parents[2]


@dataclass
class Rig:
    backend: Backend
    add: Callable
    """Stores a list of spans."""
    outage: Callable
    """A context manager, within which the backend's storage does not answer."""
    logs: bool = True
    """Whether it keeps log records."""
    tick: int = 1
    """The nanoseconds to which it cuts times."""
    resource: bool = True
    """Whether it keeps a span's resource and scope."""
    captures: Sequence[str] = tuple(captured.NAMES)
    """Those whose spans it keeps as they are, or in terms that say as much."""


@pytest.fixture(
    params=[
        *("embedded", "clickhouse_server", "clickhouse_shards"),
        *("tempo_api", "jaeger_api", "phoenix_api", "langfuse_api"),
        pytest.param("phoenix_server", marks=pytest.mark.integration),
    ]
)
def rig(request):
    return request.getfixturevalue(request.param)


@contextmanager
def patched(target, name, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(target, name, value)
        yield


@pytest.fixture
def embedded(tmp_path):
    def broken():
        raise OperationalError("Input/output error")

    with closing(EmbeddedStore(tmp_path / "store", tmp_path / "damaged")) as store:
        yield Rig(
            store,
            lambda spans: store.insert([rows_from_spans(spans)]),
            lambda: patched(store._engine, "_lent", broken),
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


def _searched(serving, monkeypatch, **storage):
    monkeypatch.setattr(query_api, "POLICY", replace(query_api.POLICY, backoff=0))
    with serving as server, closing(open_backend(f"{server.url}?limit=20", timedelta(hours=1))) as backend:
        yield Rig(backend, server.add, lambda: patched(server, "down", True), logs=False, **storage)


@pytest.fixture
def tempo_api(monkeypatch):
    with_long_values = fake_tempo(value_bytes=None)
    yield from _searched(with_long_values, monkeypatch)


@pytest.fixture
def jaeger_api(monkeypatch):
    yield from _searched(fake_jaeger(), monkeypatch)


@pytest.fixture
def phoenix_api(monkeypatch):
    yield from _searched(fake_phoenix(), monkeypatch, tick=1000, resource=False)


@pytest.fixture
def langfuse_api(monkeypatch):
    own = [name for name in captured.NAMES if name.startswith("langfuse")]
    yield from _searched(fake_langfuse(), monkeypatch, tick=1_000_000, captures=own)


@pytest.fixture
def phoenix(program, tmp_path_factory):
    """The real one."""
    python = program(ROOT / ".tools/phoenix/bin/python", "run `make integration`")
    with real_phoenix(python, tmp_path_factory.mktemp("phoenix")) as server:
        yield server


@pytest.fixture
def phoenix_server(phoenix):
    with closing(open_backend(f"{phoenix.url}?limit=20", timedelta(hours=1))) as backend:
        yield Rig(
            backend,
            phoenix.add,
            phoenix.stopped,
            logs=False,
            tick=1000,
            resource=False,
        )
