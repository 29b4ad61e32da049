"""OTLP over gRPC."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import ReadableSpan

from netlift._export import variables
from netlift._export.encoding import encode
from netlift._export.sending import Answer, partial_success

_METHOD = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_RETRYABLE = frozenset(
    {"CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"}
)
_COMPRESSIONS = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}
# In the shared pool, a new channel would inherit the pause of the one before it.
_OPTIONS = (("grpc.use_local_subchannel_pool", 1), ("grpc.primary_user_agent", "netlift"))


class GrpcSender:
    def __init__(self, endpoint: str) -> None:
        address = urlsplit(endpoint)
        self._target = address.netloc or endpoint
        self._headers, self._timeout = tuple(variables.headers().items()), variables.timeout()
        self._compression = _COMPRESSIONS.get(variables.setting("COMPRESSION").lower())
        insecure = variables.setting("INSECURE").lower() or str(address.scheme == "http").lower()
        self._credentials = _credentials() if address.scheme == "https" or insecure != "true" else None
        self._channel: grpc.Channel | None = None

    def prepare(self, spans: Sequence[ReadableSpan]) -> Callable[[], Answer]:
        return partial(self._call, encode(spans))

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            channel.close()

    def _connect(self) -> grpc.Channel:
        if self._credentials is None:
            return grpc.insecure_channel(self._target, _OPTIONS, self._compression)
        return grpc.secure_channel(self._target, self._credentials, _OPTIONS, self._compression)

    def _call(self, body: bytes) -> Answer:
        self._channel = self._channel or self._connect()
        export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(_METHOD)
        try:
            reply = export(body, timeout=self._timeout, metadata=self._headers)
        except grpc.RpcError as error:
            # A channel that failed waits up to two minutes before it connects again.
            self.close()
            return _failure(error)
        taken = ExportTraceServiceResponse.FromString(reply).partial_success
        return partial_success(taken.rejected_spans, taken.error_message)


def _credentials() -> grpc.ChannelCredentials:
    files = map(variables.setting, ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE"))
    authority, key, certificate = (Path(name).read_bytes() if name else None for name in files)
    return variables.provided_credentials("GRPC") or grpc.ssl_channel_credentials(authority, key, certificate)


def _failure(error: grpc.RpcError) -> Answer:
    code, delay = error.code().name, _retry_delay(error)
    cause, detail = f"the call over gRPC ended with {code}", error.details() or ""
    # Without a delay, exhaustion means a request that will never fit.
    if code in _RETRYABLE or (code == "RESOURCE_EXHAUSTED" and delay is not None):
        return Answer(cause, detail, retry_after=delay or 0)
    return Answer(cause, detail, rejected=None)


def _retry_delay(error: grpc.RpcError) -> float | None:
    """The specification puts it in the status. Python's exporter looks in a field of its own."""
    trailers: Any = error.trailing_metadata()
    for key, value in trailers or ():
        with suppress(DecodeError):
            found = [value] if key == "google.rpc.retryinfo-bin" else []
            if key == "grpc-status-details-bin":
                found = [
                    one.value for one in Status.FromString(value).details if one.Is(RetryInfo.DESCRIPTOR)
                ]
            if found:
                return float(RetryInfo.FromString(found[0]).retry_delay.ToNanoseconds()) / 1e9
    return None
