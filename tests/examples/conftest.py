import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.collector import http_collector


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def model_url(examples):
    command = [sys.executable, examples / "scripted_model.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip().removeprefix("OPENAI_BASE_URL=")
        finally:
            server.terminate()


@pytest.fixture
def collector():
    with http_collector() as collector:
        yield collector


@pytest.fixture
def settings(examples, model_url, collector):
    return {
        "OPENAI_BASE_URL": model_url,
        "OPENAI_API_KEY": "none",
        "LANGSMITH_TRACING_V2": "false",
        "PYTHONPATH": str(examples),
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_LOGS_EXPORTER": "none",
    }
