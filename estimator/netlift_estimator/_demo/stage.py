"""A throw-away service, and tracing that goes to it alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import netlift
from netlift_estimator._model.errors import InputError
from netlift_estimator._service import Service, Settings


@contextmanager
def staged(port: int, **settings: Any) -> Iterator[tuple[Service, Path]]:
    """The service, and a folder for the agent to work in."""
    with _without_outside_settings(), TemporaryDirectory(prefix="netlift-demo-") as folder:
        ports: dict[str, Any] = {"port": port, "otlp_grpc_port": 0, "otlp_http_port": 0}
        with Service(
            Settings(data=Path(folder, "data"), horizon=timedelta(0), **ports | settings)
        ) as service:
            try:
                yield service, Path(folder, "work")
            finally:
                netlift.shutdown()


def deliver() -> None:
    if not netlift.flush(timeout=120):
        raise InputError(
            "The demo's spans did not reach its service. Check the temporary folder's free space."
        )


@contextmanager
def _without_outside_settings() -> Iterator[None]:
    """Settings meant for the user's own agent and service must not steer the demo, nor a proxy carry it."""
    outside = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        if name.startswith(("OTEL_", "NETLIFT_")) or name.lower().endswith("_proxy")
    }
    try:
        yield
    finally:
        os.environ.update(outside)
