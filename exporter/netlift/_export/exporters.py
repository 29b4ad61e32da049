"""The exporter that the standard OTEL_* variables ask for. Imported late: gRPC is heavy."""

import os
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from urllib.parse import urlsplit

from opentelemetry.sdk.trace.export import SpanExporter

from netlift._shared.log import warn_once

_GRPC_PORT = ":4317"


def exporter_factory(endpoint: str | None) -> Callable[[], SpanExporter] | None:
    """A factory, since connections must not cross a fork. None if export is turned off."""
    names = [name.strip() for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").lower().split(",")]
    if endpoint is not None or "otlp" in names:
        return _otlp_factory(endpoint)
    if names[0] == "none":
        return None
    for entry in entry_points(group="opentelemetry_traces_exporter", name=names[0]):
        factory: Callable[[], SpanExporter] = entry.load()
        return factory
    warn_once(f"OTEL_TRACES_EXPORTER names {names[0]!r}, which is not installed. Nothing is exported.")
    return None


def _otlp_factory(endpoint: str | None) -> Callable[[], SpanExporter]:
    address = urlsplit(endpoint or _setting("ENDPOINT") or "")
    protocol = _setting("PROTOCOL") or ("grpc" if address.netloc.endswith(_GRPC_PORT) else "http/protobuf")
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return partial(over_grpc.OTLPSpanExporter, endpoint=endpoint)

    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    if protocol != "http/protobuf":
        warn_once(f"the OTLP protocol {protocol!r} is not grpc or http/protobuf. Using http/protobuf.")
    if endpoint is not None:
        endpoint = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces"
    return partial(over_http.OTLPSpanExporter, endpoint=endpoint)


def _setting(name: str) -> str | None:
    value = os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{name}"
    )
    return value.strip() if value else None
