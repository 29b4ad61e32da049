"""What it costs to receive spans and sync them to disk, against only decoding them."""

import http.client
import multiprocessing
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from benchmarks.measure import Figure, cpu_seconds, side_by_side
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._otlp.protobuf import request_from_spans
from netlift_estimator._service import Service, Settings
from netlift_estimator._store.stopped import read_folder

BATCH = 512
_REQUESTS = 20
_ROUNDS = 5
_SUSTAINED_REQUESTS = 500
_QUIET_SECONDS = 0.2
_SPANS_PER_TURN = 8
# As many as one Collector's queue has consumers by default.
_SENDERS = 10

_WORDS = "the a fix test build file error please run why does this not work again add change line"


def figures() -> Iterator[Figure]:
    bodies = requests(_REQUESTS)
    spans = BATCH * _REQUESTS
    with tempfile.TemporaryDirectory() as scratch:
        with receiving(Path(scratch)) as ingest:
            cases = {
                "decode": partial(_decode, bodies),
                "many": partial(ingest, bodies, _SENDERS),
                "one": partial(ingest, bodies, 1),
            }
            timings = side_by_side(cases, _ROUNDS)
        stored = len({span.span_id for span in read_folder(Path(scratch))})
    if stored != spans:
        raise RuntimeError(f"The store holds {stored} of {spans} spans.")
    yield Figure("only decoding", spans / timings.seconds("decode"), "spans/s")
    for case, name, target in (("many", f"{_SENDERS} senders", 0.6), ("one", "one sender", 0.3)):
        yield Figure(f"durable ingest, {name}", spans / timings.seconds(case), "spans/s")
        yield Figure(
            f"{name}, against only decoding", timings.ratio("decode", case), "times", at_least=target
        )
    yield from _sustained()


def _sustained() -> Iterator[Figure]:
    """The larger merges are too rare to show in a median of rounds."""
    bodies = requests(_SUSTAINED_REQUESTS)
    spans = BATCH * len(bodies)
    for name, senders in ((f"{_SENDERS} senders", _SENDERS), ("one sender", 1)):
        with tempfile.TemporaryDirectory() as scratch, receiving(Path(scratch)) as ingest:
            seconds = cpu_seconds(partial(ingest, bodies, senders))
        yield Figure(f"{spans:,} spans with their merges, {name}", spans / seconds, "spans/s")


@contextmanager
def receiving(folder: Path) -> Iterator[Callable[[list[bytes], int], None]]:
    """A service in this process, and a function that has so many senders in another bring it requests."""
    ports: dict[str, Any] = {"port": 0, "otlp_grpc_port": 0, "otlp_http_port": 0}
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other_process,
        Service(Settings(data=folder, interval=timedelta(days=1), **ports)) as service,
    ):
        service.refresh()

        def ingest(bodies: list[bytes], senders: int) -> None:
            other_process.submit(send, service.otlp_http_url, bodies, senders).result()
            _await_merges()

        yield ingest


def _await_merges() -> None:
    """Or they would count against the next case."""
    while True:
        before = time.process_time()
        time.sleep(_QUIET_SECONDS)
        if time.process_time() - before < _QUIET_SECONDS / 20:
            return


def requests(count: int) -> list[bytes]:
    rng = random.Random(0)
    return [_request(rng) for _ in range(count)]


def _request(rng: random.Random) -> bytes:
    spans = [span for _ in range(BATCH // _SPANS_PER_TURN) for span in _turn(rng)]
    return request_from_spans(spans).SerializeToString()


def _turn(rng: random.Random) -> Iterator[Span]:
    trace, root, session = rng.randbytes(16).hex(), rng.randbytes(8).hex(), rng.randbytes(16).hex()
    start = time.time_ns() - rng.randrange(60 * SECOND)
    resource = {"telemetry.sdk.name": "opentelemetry", "telemetry.sdk.language": "python"}
    span = partial(Span, "shop", trace, start=start, end=start + SECOND, scope="netlift", resource=resource)
    shared = {"session.id": session, "gen_ai.agent.name": "shop", "netlift.arm.model": "large"}
    turn = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.request.model": "large",
        "gen_ai.input.messages": _text(rng, 40),
        "gen_ai.output.messages": _text(rng, 80),
        "gen_ai.usage.input_tokens": rng.randrange(9000),
        "gen_ai.usage.output_tokens": rng.randrange(900),
        "netlift.signals": ["praise"],
    }
    yield span(root, "", "invoke_agent shop", attributes=shared | turn)
    for _ in range(_SPANS_PER_TURN - 1):
        tool = rng.choice(("bash", "read", "edit"))
        call = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": rng.randbytes(8).hex(),
            "gen_ai.tool.call.arguments": _text(rng, 10),
            "gen_ai.tool.call.result": _text(rng, 40),
            "process.exit.code": rng.randrange(2),
        }
        yield span(rng.randbytes(8).hex(), root, f"execute_tool {tool}", attributes=shared | call)


def _text(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_WORDS.split(), k=words))


def send(url: str, bodies: list[bytes], senders: int) -> None:
    def send_share(first: int) -> None:
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
        for body in bodies[first::senders]:
            connection.request("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"})
            response = connection.getresponse()
            if response.read() or response.status != 200:
                raise RuntimeError(f"A request was not accepted in full: status {response.status}.")
        connection.close()

    with ThreadPoolExecutor(senders) as threads:
        list(threads.map(send_share, range(senders)))


def _decode(bodies: list[bytes]) -> None:
    """The baseline shares no code with the receiver, so that tuning one does not move the other."""
    for body in bodies:
        rows = []
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            resource = {pair.key: _value(pair.value) for pair in group.resource.attributes}
            for scoped in group.scope_spans:
                for span in scoped.spans:
                    ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                    times = span.start_time_unix_nano, span.end_time_unix_nano
                    attributes = {pair.key: _value(pair.value) for pair in span.attributes}
                    rows.append((*ids, *times, span.name, span.kind, span.status.code, resource, attributes))


def _value(value: AnyValue) -> Any:
    field = value.WhichOneof("value")
    if field == "array_value":
        return [_value(item) for item in value.array_value.values]
    return field and getattr(value, field)
