"""A real OpenTelemetry Collector on the files of collector_config/, with loopback ports of its own."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.ports import free_port
from tests.support.prometheus import eventually

CONFIGS = Path(__file__).parents[2] / "collector_config"


@dataclass
class Running:
    grpc_url: str
    http_url: str
    process: subprocess.Popen
    log: Path


def config_flags(*destinations):
    return [f"--config={CONFIGS / name}.yaml" for name in ("base", *destinations)]


@contextmanager
def collecting(executable, queue_folder, destination, *flags, **variables):
    ports = set()
    while len(ports) < 3:
        ports.add(free_port())
    grpc, http, metrics = ports
    environment = variables | {
        "COLLECTOR_GRPC_ADDRESS": f"127.0.0.1:{grpc}",
        "COLLECTOR_HTTP_ADDRESS": f"127.0.0.1:{http}",
        "COLLECTOR_METRICS_PORT": str(metrics),
        "COLLECTOR_QUEUE_DIR": str(queue_folder),
    }
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(
            [executable, *config_flags(destination), *flags], env=environment, stderr=log
        )

        def listening():
            assert process.poll() is None, Path(log.name).read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", http)) == 0

        try:
            eventually(listening, "the Collector to start")
            yield Running(f"http://127.0.0.1:{grpc}", f"http://127.0.0.1:{http}", process, Path(log.name))
        finally:
            process.kill()
            process.wait()
            print(Path(log.name).read_text())
