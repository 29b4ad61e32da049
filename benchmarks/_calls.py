"""The bare span and the tool that netlift and its peers are all measured with. Needs only the SDK."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks._sink import Sink

CALLS = 500
"""Per round: about one batch. Short rounds keep each case close in time to its baseline."""
ROUNDS = 31

Case = Callable[[], None]


def forget_settings() -> None:
    """The shell's own settings could send spans elsewhere, or turn them off."""
    for name in list(os.environ):
        if name.startswith(("OTEL_", "NETLIFT_", "TRACELOOP_", "LANGFUSE_", "PHOENIX_", "OPENINFERENCE_")):
            del os.environ[name]
    os.environ["no_proxy"] = "127.0.0.1"


def search(query: str, limit: int) -> str:
    return f"Found {limit} pages about {query}."


def searches(tool: Callable[[str, int], str]) -> Callable[[int], object]:
    return lambda number: tool(f"the refund policy, part {number}", 5)


def delivered(
    call: Callable[[int], object],
    flush: Callable[[], object],
    sink: Sink,
    within: Callable[[], AbstractContextManager[object]] = nullcontext,
    in_calls: list[float] | None = None,
) -> Case:
    """One round of calls, until the last span has been encoded, sent and acknowledged.

    `in_calls` gets the CPU seconds of the calling thread alone, which does not encode or export during them.
    """

    def case() -> None:
        with sink.expecting(CALLS):
            with within():
                start = time.thread_time()
                for number in range(CALLS):
                    call(number)
                if in_calls is not None:
                    in_calls.append(time.thread_time() - start)
            flush()

    return case


def bare_span(sink: Sink, in_calls: list[float] | None = None) -> Case:
    """`search` inside the span that one would write by hand."""
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{sink.url}/v1/traces")))
    tracer = provider.get_tracer("bare")

    def by_hand(query: str, limit: int) -> str:
        described: dict[str, str | int] = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "search",
            "gen_ai.tool.type": "function",
            "gen_ai.conversation.id": "conversation-1",
            "session.id": "conversation-1",
            "gen_ai.request.model": "small",
            "search.query": query,
            "search.limit": limit,
        }
        with tracer.start_as_current_span("execute_tool search", attributes=described):
            return search(query, limit)

    return delivered(searches(by_hand), provider.force_flush, sink, in_calls=in_calls)
