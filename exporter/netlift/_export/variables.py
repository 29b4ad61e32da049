"""OpenTelemetry's variables for OTLP. One for traces outranks the one for all signals."""

import os
from contextlib import suppress
from importlib.metadata import entry_points
from typing import Any

from opentelemetry.util.re import parse_env_headers

_TIMEOUT_SECONDS = 10.0
_LONGEST_TIMEOUT_SECONDS = 86_400.0


def setting(name: str, prefix: str = "OTEL_EXPORTER_OTLP") -> str:
    return (os.environ.get(f"{prefix}_TRACES_{name}") or os.environ.get(f"{prefix}_{name}") or "").strip()


def headers() -> dict[str, str]:
    return dict(parse_env_headers(setting("HEADERS"), liberal=True))


def timeout() -> float:
    """In seconds, as Python's exporters read it, though the specification says milliseconds."""
    with suppress(ValueError):
        if (seconds := float(setting("TIMEOUT"))) > 0:
            return min(seconds, _LONGEST_TIMEOUT_SECONDS)
    return _TIMEOUT_SECONDS


def provided_credentials(protocol: str) -> Any:
    """The HTTP session or the gRPC credentials of a cloud's plug-in, if one is named."""
    if name := setting("CREDENTIAL_PROVIDER", f"OTEL_PYTHON_EXPORTER_OTLP_{protocol}"):
        return entry_points(group="opentelemetry_otlp_credential_provider")[name].load()()
    return None
