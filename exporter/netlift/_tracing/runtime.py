"""What `init` set up."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from opentelemetry.context import Context
from opentelemetry.trace import Span, TraceFlags, get_tracer_provider

from netlift._shared.log import report_failure, warn_once
from netlift._shared.privacy import redact
from netlift._shared.signals.classifier import Classifier
from netlift._tracing.hash_key import hash_key
from netlift._tracing.state import Attributes, Frame


class Tracer(Protocol):
    """As much of OpenTelemetry's tracer as netlift uses."""

    def start_span(
        self,
        name: str,
        context: Context | None = None,
        *,
        attributes: Attributes,
        start_time: int | None = None,
    ) -> Span: ...


@dataclass(slots=True)
class Runtime:
    tracer: Tracer
    capture_content: bool
    redactor: Callable[[str], str] | None
    max_value_bytes: int
    sample_rate: float
    stamp: Callable[[object], None]
    remote: Callable[[Context | None], Frame | None] | None
    """Reads a calling service's session. None unless propagation is on."""
    classifier: Classifier
    global_provider: object = None
    hash_key: bytes = field(default_factory=hash_key)
    unsampled: int = 0
    """Spans that the application's own sampler dropped."""

    def content(self, text: str, limit: int | None = None) -> str:
        return redact(text, limit or self.max_value_bytes, self.redactor)

    def locate(self, here: Frame, context: Context | None = None) -> Frame:
        if here.session is None and here.turn is None and self.remote is not None:
            return self.remote(context) or here
        return here

    def follow_global_provider(self) -> None:
        """The application may set its provider after `init`."""
        try:
            if (provider := get_tracer_provider()) is not self.global_provider:
                self.global_provider = provider
                self.stamp(provider)
        except Exception as error:
            report_failure("find the application's tracer provider", error)

    def check_sampled(self, span: Span) -> None:
        if not span.get_span_context().trace_flags & TraceFlags.SAMPLED:
            self.unsampled += 1
            warn_once(
                "the tracer provider's sampler is dropping netlift's spans, which biases estimates. Call "
                "netlift.init() without tracer_provider, and use its sample_rate, which keeps sessions whole."
            )
