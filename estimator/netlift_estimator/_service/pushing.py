"""Pushes the gauges over OTLP/HTTP from a thread of its own, so that no run waits for the receiver."""

import gzip
import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Self

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from netlift_estimator._gauges.otlp import Series, metrics_request, series_values
from netlift_estimator._gauges.samples import samples
from netlift_estimator._gauges.status import Status
from netlift_estimator._http import Client, Policy, RequestError, cause, ending_in, without_secrets
from netlift_estimator._model.errors import InputError

logger = logging.getLogger(__name__)

_PROTOBUF = "application/x-protobuf"
# Prometheus forgets a series after five minutes without a sample, and runs may be further apart.
_REPEAT_SECONDS = 60.0
_GRACE_SECONDS = 1.0


class Pusher:
    """Each push is of the latest status. Nothing queues: a failed push is made good by the next."""

    def __init__(
        self, endpoint: str, headers: Mapping[str, str], instance: str, status: Callable[[], Status]
    ) -> None:
        self._url = ending_in(endpoint, "/v1/metrics")
        self._shown = without_secrets(self._url)
        self._client = Client(
            Policy(read=20), {**headers, "content-type": _PROTOBUF, "content-encoding": "gzip"}
        )
        self._instance = instance
        self._status = status
        self._started = time.time_ns()
        self._live: set[Series] = set()
        self._due = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="netlift-push", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._due.set()
        self._thread.join(_GRACE_SECONDS)

    def push_soon(self) -> None:
        self._due.set()

    def _work(self) -> None:
        told = None
        with self._client:
            while not self._stopping:
                try:
                    problem = self._push()
                except (RequestError, InputError) as error:
                    problem = str(error).rstrip(".")
                except Exception as error:
                    problem = cause(error)
                if problem and problem != told:
                    logger.warning("Gauges did not reach %s: %s. Pushing goes on.", self._shown, problem)
                elif told and not problem:
                    logger.warning("Gauges reach %s again.", self._shown)
                told = problem
                self._due.wait(_REPEAT_SECONDS)
                self._due.clear()

    def _push(self) -> str | None:
        """What went wrong, if anything."""
        values = series_values(samples(self._status()))
        request = metrics_request(
            {**dict.fromkeys(self._live), **values}, self._instance, self._started, time.time_ns()
        )
        body = gzip.compress(request.SerializeToString(), compresslevel=1)
        response = self._client.request("POST", self._url, body)
        if not 200 <= response.status < 300:
            setting = "push_headers" if response.status in (401, 403) else "push_endpoint"
            return f"HTTP {response.status} (check {setting})"
        self._live = set(values)
        if response.data and not response.headers.get("content-type", "").startswith(_PROTOBUF):
            return "the answer is not OTLP (check push_endpoint)"
        try:
            receipt = ExportMetricsServiceResponse.FromString(response.data)
        except DecodeError:
            return "the answer is damaged"
        return "some were rejected (see its log)" if receipt.partial_success.rejected_data_points else None
