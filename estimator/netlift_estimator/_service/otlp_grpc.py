"""The OTLP/gRPC receiver."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from netlift_estimator._otlp import MalformedRequest, TooLarge
from netlift_estimator._service.commits import Unavailable
from netlift_estimator._service.intake import SIGNALS, Intake, Signal
from netlift_estimator._service.network import Address, authority, listen, open_file_limit, port_in_use

# gRPC would print a line for every failed TLS handshake. It reads this at its first use.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")

_FLAG = "--otlp-grpc-port"

# A message is read only once a thread takes its call, so this bounds the memory they hold.
_THREADS = 32
_UPLOAD_SECONDS = 60.0
# Only half of the threads may wait longer than this for a message, so the others stay free.
_SLOW_SECONDS = 1.0

# A sender that is told to go away connects again by itself, and loses no call.
_TIME_LIMITS_MS = {
    "grpc.server_handshake_timeout_ms": 5_000,
    "grpc.max_connection_idle_ms": 30_000,
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.ping_timeout_ms": 20_000,
    # Ends what the others cannot see: a peer that answers pings, but never takes a call's answer.
    "grpc.max_connection_age_ms": 300_000,
    "grpc.max_connection_age_grace_ms": 90_000,
}


def check_grpc_port(address: Address, port: int) -> None:
    """gRPC prints its own failure to bind, and raises without the cause, so the port is tried first."""
    listen(address, port, _FLAG).close()


class GrpcReceiver:
    def __init__(
        self,
        intake: Intake,
        address: Address,
        port: int,
        max_request_bytes: int,
        guard: grpc.ServerInterceptor,
        tls: grpc.ServerCredentials | None,
    ) -> None:
        self._intake = intake
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="netlift-grpc")
        self._server = grpc.server(
            self._threads,
            handlers=[self._handler(signal) for signal in SIGNALS],
            interceptors=[guard],
            options=[
                # By default a second server would share the port, and silently take half of the spans.
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", max_request_bytes),
                ("grpc.max_allowed_incoming_connections", open_file_limit() // 4),
                ("grpc.max_concurrent_streams", _THREADS),
                *_TIME_LIMITS_MS.items(),
            ],
        )
        try:
            where = authority(address, port)
            self.port = (
                self._server.add_secure_port(where, tls) if tls else self._server.add_insecure_port(where)
            )
        except RuntimeError:
            raise port_in_use(address, port, _FLAG) from None
        self._uploads = _Uploads()
        self._server.start()

    def stop(self, grace_seconds: float) -> None:
        self._server.stop(grace_seconds).wait()
        self._threads.shutdown()
        self._uploads.stop()

    def _handler(self, signal: Signal) -> grpc.GenericRpcHandler:
        # With no deserialiser the handler gets bytes, so bad protobuf is our error to word.
        # A streaming one is the same on the wire, but is called before the message is taken in.
        export: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_unary_rpc_method_handler(
            partial(self._export, signal)
        )
        return grpc.method_handlers_generic_handler(signal.grpc_service, {"Export": export})

    def _export(self, signal: Signal, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        try:
            body = self._uploads.first(messages, context)
            return self._intake.export(signal, lambda: body, "protobuf").SerializeToString()
        except MalformedRequest as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except TooLarge as error:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{error}: send less at once")
        except Unavailable as error:
            context.abort(grpc.StatusCode.UNAVAILABLE, str(error))


class _Uploads:
    """gRPC leaves a call's deadline to its sender. OTLP has senders retry a call that is cancelled."""

    def __init__(self) -> None:
        self._began: dict[grpc.ServicerContext, float] = {}
        self._stopped = threading.Event()
        threading.Thread(target=self._watch, name="netlift-grpc-uploads", daemon=True).start()

    def first(self, messages: Iterator[bytes], call: grpc.ServicerContext) -> bytes:
        self._began[call] = time.monotonic()
        try:
            return next(messages)
        except StopIteration:
            raise MalformedRequest("the call has no message") from None
        finally:
            del self._began[call]

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        while not self._stopped.wait(_SLOW_SECONDS / 4):
            # The oldest keep their places, so that many slow senders at once cannot all keep failing.
            for place, (call, began) in enumerate(self._began.copy().items()):
                if time.monotonic() - began > (_UPLOAD_SECONDS if place < _THREADS // 2 else _SLOW_SECONDS):
                    call.cancel()
