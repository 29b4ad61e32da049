"""The FastAPI example under uvicorn."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from tests.support.ports import free_port


@contextmanager
def serving(settings, launcher):
    port = free_port()
    command = [*launcher, sys.executable, "-m", "uvicorn", "fastapi_stream:app", "--port", str(port)]
    with (
        subprocess.Popen(command, env=os.environ | settings) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as client,
    ):
        try:
            deadline = time.monotonic() + 90
            while not is_up(client):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield client
        finally:
            server.terminate()


def is_up(client):
    try:
        return client.get("/docs").is_success
    except httpx.ConnectError:
        return False
