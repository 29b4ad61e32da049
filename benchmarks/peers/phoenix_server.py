"""The same requests to netlift's service and to Phoenix's server, until their spans can be queried."""

import os
import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.ingest import BATCH, receiving, requests, send
from benchmarks.measure import Figure, cpu_seconds, report

_PYTHON = Path(__file__).parents[2] / ".tools/phoenix/bin/python"
_REQUESTS = 3
_PATIENCE_SECONDS = 600

# Its gRPC receiver can only listen on every address, and nothing here needs it.
_SERVE = """
import phoenix.server.grpc_server as grpc
from phoenix.server.main import main

async def stay_closed(self): pass

grpc.GrpcServer.__aenter__ = stay_closed
main()
"""
_NO_CALLS_OUT = {
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
}


def main() -> None:
    if not _PYTHON.exists():
        print("Phoenix's server is not measured. Install it with: make .tools/phoenix/installed")
    elif not Path("/proc/self/stat").exists():
        print("Phoenix's server is not measured, as its CPU time is read from Linux's /proc.")
    else:
        report("ingest beside Phoenix's server", _figures())


def _figures() -> Iterator[Figure]:
    first, *bodies = requests(1 + _REQUESTS)
    with TemporaryDirectory() as scratch, receiving(Path(scratch)) as ingest:
        ingest([first], 1)
        own = cpu_seconds(partial(ingest, bodies, 1))
    with TemporaryDirectory() as scratch, _Phoenix(Path(scratch)).running() as phoenix:
        phoenix.ingest([first])
        before = phoenix.cpu_seconds()
        phoenix.ingest(bodies)
        theirs = phoenix.cpu_seconds() - before
    yield Figure("netlift, one sender", BATCH * _REQUESTS / own, "spans/s")
    yield Figure("Phoenix on SQLite, one sender", BATCH * _REQUESTS / theirs, "spans/s")
    yield Figure("netlift, against Phoenix", theirs / own, "times")


class _Phoenix:
    def __init__(self, folder: Path) -> None:
        self._folder, self._port = folder, _free_port()
        self._sent = 0

    @contextmanager
    def running(self) -> Iterator["_Phoenix"]:
        environment = _NO_CALLS_OUT | {
            "HOME": str(self._folder),
            "PHOENIX_WORKING_DIR": str(self._folder),
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(self._port),
            "PHOENIX_GRPC_PORT": str(_free_port()),
        }
        with (self._folder / "phoenix.log").open("w") as log:
            self._process = subprocess.Popen(
                [_PYTHON, "-c", _SERVE, "serve"], stdout=log, stderr=log, env=environment, cwd=self._folder
            )
        try:
            self._await(self._is_up, "start")
            yield self
        finally:
            self._process.kill()
            self._process.wait()

    def ingest(self, bodies: list[bytes]) -> None:
        """Phoenix answers at once, and stores the spans afterwards."""
        send(f"http://127.0.0.1:{self._port}", bodies, 1)
        self._sent += BATCH * len(bodies)
        self._await(lambda: self._stored() == self._sent, "store the spans")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = map(int, fields[11:13])
        return (user + system) / os.sysconf("SC_CLK_TCK")

    def _is_up(self) -> bool:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
        return False

    def _stored(self) -> int:
        """From its database, since asking the server would add to its cost."""
        address = f"{(self._folder / 'phoenix.db').as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, timeout=60)) as database:
            return int(database.execute("SELECT count(*) FROM spans").fetchone()[0])

    def _await(self, done: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Phoenix did not {what}:\n{(self._folder / 'phoenix.log').read_text()}")
            time.sleep(0.1)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


if __name__ == "__main__":
    main()
