"""The sender that the standard OTEL_* variables ask for. Imported late: gRPC is heavy.

OpenTelemetry's OTLP exporters do not fit. They tell only success or failure, take a redirect and a
partial success for success, and retry inside the call, by rules that differ from release to release.
"""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import entry_points

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from netlift._export.sending import Answer, Sender
from netlift._export.variables import setting
from netlift._shared.log import warn_once

_GRPC_PORT = re.compile(r":4317(?:/|$)")
_PATH = "/v1/traces"


class _Installed:
    """Another package's exporter, which has done whatever retries its protocol allows."""

    def __init__(self, new_exporter: Callable[[], SpanExporter]) -> None:
        self._exporter = new_exporter()

    def prepare(self, spans: Sequence[ReadableSpan]) -> Callable[[], Answer]:
        failed = Answer(f"{type(self._exporter).__name__} failed", rejected=None)
        return lambda: Answer() if self._exporter.export(spans) is SpanExportResult.SUCCESS else failed

    def close(self) -> None:
        self._exporter.shutdown()


def sender_factory(endpoint: str | None) -> Callable[[], Sender] | None:
    """A factory, since connections must not cross a fork. None if export is turned off."""
    names = [name.strip() for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").lower().split(",")]
    if endpoint is not None or "otlp" in names:
        return _otlp_factory(endpoint)
    if names[0] == "none":
        return None
    for entry in entry_points(group="opentelemetry_traces_exporter", name=names[0]):
        return partial(_Installed, entry.load())
    warn_once(f"OTEL_TRACES_EXPORTER names {names[0]!r}, which is not installed. Nothing is exported.")
    return None


def _otlp_factory(endpoint: str | None) -> Callable[[], Sender]:
    address = endpoint or setting("ENDPOINT")
    protocol = setting("PROTOCOL") or ("grpc" if _GRPC_PORT.search(address) else "http/protobuf")
    if protocol == "grpc":
        from netlift._export.otlp_grpc import GrpcSender

        return partial(GrpcSender, address or "http://localhost:4317")

    from netlift._export.otlp_http import HttpSender

    if protocol != "http/protobuf":
        warn_once(f"the OTLP protocol {protocol!r} is not grpc or http/protobuf. Using http/protobuf.")
    # The variable for traces alone gives the whole URL.
    if endpoint or not os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        address = (address or "http://localhost:4318").rstrip("/").removesuffix(_PATH) + _PATH
    return partial(HttpSender, address)
