import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.command import Forked, started
from tests.support.ports import free_port

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Served:
    url: str
    otlp_http_url: str
    otlp_grpc_url: str
    process: subprocess.Popen | Forked
    log: Path

    def output(self):
        """Everything that the service has printed so far."""
        return self.log.read_text()


@contextmanager
def serving(data_folder, *flags, under=()):
    """Runs `netlift serve` as a user would, on free loopback ports, from its first estimate on.

    `under` is a command that runs it, such as `env`.
    """
    ports = set()
    while len(ports) < 3:
        ports.add(free_port())
    page, http, grpc = ports
    options = ["--data", data_folder, "--port", page, "--otlp-http-port", http, "--otlp-grpc-port", grpc]
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = started(["serve", *options, *flags], log.name, under)
        served = Served(*(f"http://127.0.0.1:{port}" for port in (page, http, grpc)), process, Path(log.name))
        try:
            _wait_until_ready(served)
            yield served
        finally:
            process.terminate()
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                raise


def _wait_until_ready(served):
    deadline = time.monotonic() + 120
    while served.process.poll() is None and time.monotonic() < deadline:
        try:
            with _DIRECT.open(f"{served.url}/readyz", timeout=5):
                return
        except OSError:
            time.sleep(0.03)
    raise AssertionError(f"netlift serve did not become ready:\n{served.output()}")
