"""For your own tests: record what the decorators emit, in memory, with no network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from netlift import attributes
from netlift._export import setup
from netlift._export.limits import LIMITS

__all__ = ["Recording", "record"]


class Recording:
    """The spans that have ended, in the order in which they began."""

    def __init__(self, agent: str) -> None:
        self._exporter = InMemorySpanExporter()
        self.tracer_provider = TracerProvider(
            ALWAYS_ON, Resource({SERVICE_NAME: agent}), shutdown_on_exit=False, span_limits=LIMITS
        )
        """Hand this to other instrumentations to record their spans too."""
        self.tracer_provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    @property
    def spans(self) -> list[ReadableSpan]:
        return sorted(self._exporter.get_finished_spans(), key=lambda span: span.start_time or 0)

    @property
    def turns(self) -> list[ReadableSpan]:
        return self._own(attributes.INVOKE_AGENT)

    @property
    def tools(self) -> list[ReadableSpan]:
        return self._own(attributes.EXECUTE_TOOL)

    def _own(self, operation: str) -> list[ReadableSpan]:
        return [
            span
            for span in self.spans
            if (found := span.attributes or {}).get(attributes.OPERATION) == operation
            and attributes.STATUS in found
        ]


@contextmanager
def record(
    *, agent: str = "test", capture_content: bool = False, redact: Callable[[str], str] | None = None
) -> Iterator[Recording]:
    """Trace into memory for the length of the block, then put the earlier set-up back."""
    recording = Recording(agent)
    with setup.set_aside():
        setup.init(tracer_provider=recording.tracer_provider, capture_content=capture_content, redact=redact)
        yield recording
