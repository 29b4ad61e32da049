import gc
import os
import shutil
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import netlift.testing

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


def pytest_collection_finish():
    """Or looking for cycles would scan every module and test, again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path_factory, request):
    """The developer's own OTEL_* variables must not send test spans anywhere."""
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    own = f"ratings-{zlib.crc32(request.node.nodeid.encode(errors='replace'))}.sqlite"
    monkeypatch.setenv("NETLIFT_RATINGS", str(tmp_path_factory.getbasetemp() / own))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keys and copies of variants stay out of the developer's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("NETLIFT_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public test data is absent: set NETLIFT_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds an outside program. Without it the test skips, or fails under .ci/run."""

    def find(name, cure="put it on PATH or in .tools"):
        path = shutil.which(name) or shutil.which(name, path=ROOT / ".tools")
        if path is None:
            give_up = pytest.fail if os.environ.get("NETLIFT_REQUIRE_PROGRAMS") else pytest.skip
            give_up(f"{name} is not installed: {cure}")
        return path

    return find


@pytest.fixture(scope="session")
def node(program):
    """With Grafana's packages."""
    program(ROOT / "grafana/checks/node_modules/.bin/tsc", "run `make grafana-checks`")
    return program("node")


@pytest.fixture
def recording():
    with netlift.testing.record() as recording:
        yield recording


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `netlift` in this process, which is far quicker than starting one."""
    # Imported here, as the agent's tests also run where the estimator is not installed.
    from netlift_estimator._cli.app import run

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["netlift", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            run()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code, out=out, err=err)

    return call
