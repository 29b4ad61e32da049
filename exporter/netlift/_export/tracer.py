"""The spans that go to netlift's own exporter. Imported late, with the SDK.

A span of the SDK pays for samplers, limits, locks and hooks, of which that path has none. These implement
OpenTelemetry's API on a dictionary, and end as the SDK's `ReadableSpan`. The SDK still checks whatever is
rare: events, links, and values of other types.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.attributes import BoundedAttributes
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.sdk.util import BoundedList
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from netlift._export.ids import PrivateIds
from netlift._export.limits import LIMITS

_SCALARS = frozenset({str, bool, int, float})
_IDS = PrivateIds()
_UNSET = Status()
# Early releases of the SDK do not know W3C's flag for a random trace id.
_RANDOM: int = getattr(TraceFlags, "RANDOM_TRACE_ID", 0)
_FLAGS = {random: TraceFlags(TraceFlags.SAMPLED | random) for random in (0, _RANDOM)}


class PrivateTracer:
    """Samples every span: an upstream sampler that drops single requests would tear sessions apart."""

    def __init__(self, resource: Resource, on_end: Callable[[ReadableSpan], None]) -> None:
        self.resource, self.on_end = resource, on_end
        provider = TracerProvider(
            ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=_IDS, span_limits=LIMITS
        )
        self._sdk = provider.get_tracer("netlift")
        self.scope = self.unsent_span().instrumentation_scope

    def start_span(
        self,
        name: str,
        context: Context | None = None,
        *,
        attributes: Mapping[str, Any],
        start_time: int | None = None,
    ) -> trace.Span:
        """`attributes` are netlift's own, and need no checking."""
        parent = trace.get_current_span(context).get_span_context()
        began = time.time_ns() if start_time is None else start_time
        if not parent.is_valid:
            own = SpanContext(_IDS.generate_trace_id(), _IDS.generate_span_id(), False, _FLAGS[_RANDOM])
            return _Span(self, name, own, None, dict(attributes), began)
        flags = _FLAGS[parent.trace_flags & _RANDOM]
        own = SpanContext(parent.trace_id, _IDS.generate_span_id(), False, flags, parent.trace_state)
        return _Span(self, name, own, parent, dict(attributes), began)

    def unsent_span(self) -> Any:
        """A span of the SDK that is never exported."""
        return self._sdk.start_span("", Context())


class _Span(trace.Span):
    """The agent's code gets it from `get_current_span`, and may use it as it would the SDK's."""

    def __init__(
        self,
        tracer: PrivateTracer,
        name: str,
        context: SpanContext,
        parent: SpanContext | None,
        attributes: dict[str, Any],
        began: int,
    ) -> None:
        self._tracer, self._name, self._context, self._parent = tracer, name, context, parent
        self._attributes, self._status, self._start_time = attributes, _UNSET, began
        self._end_time: int | None = None
        self._holders: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        """What only the SDK's spans have, such as `name` and `attributes`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._readable(), name)

    def get_span_context(self) -> SpanContext:
        return self._context

    def is_recording(self) -> bool:
        return self._end_time is None

    def update_name(self, name: str) -> None:
        self._name = name

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        own = self._attributes
        for key, value in attributes.items():
            plain = type(value) in _SCALARS or (
                type(value) is tuple and _SCALARS.issuperset(map(type, value))
            )
            if plain and type(key) is str and key:
                own[key] = value
            else:
                own.update(BoundedAttributes(attributes={key: value}))

    def set_status(self, status: Status | StatusCode, description: str | None = None) -> None:
        new, old = Status(status, description) if isinstance(status, StatusCode) else status, self._status
        if not isinstance(new, Status) or new.is_unset or old.status_code is StatusCode.OK:
            return
        if new.status_code is not old.status_code or not old.description:
            self._status = new

    def add_event(self, *args: Any, **kwargs: Any) -> None:
        self._holder().add_event(*args, **kwargs)

    def add_link(self, *args: Any, **kwargs: Any) -> None:
        self._holder().add_link(*args, **kwargs)

    def record_exception(self, *args: Any, **kwargs: Any) -> None:
        self._holder().record_exception(*args, **kwargs)

    def end(self, end_time: int | None = None) -> None:
        if self._end_time is None:
            self._end_time = time.time_ns() if end_time is None else end_time
            self._tracer.on_end(self._readable())

    def _holder(self) -> Any:
        """Of the events and links. If two threads each make one, both use the first."""
        if not self._holders:
            self._holders.append(self._tracer.unsent_span())
        return self._holders[0]

    def _readable(self) -> ReadableSpan:
        """A copy, which later changes do not reach."""
        events: Any = ()
        links: Any = ()
        if self._holders:
            holder = self._holders[0]
            events = _bounded(holder.events, holder.dropped_events)
            links = _bounded(holder.links, holder.dropped_links)
        return ReadableSpan(
            self._name,
            self._context,
            self._parent,
            self._tracer.resource,
            self._attributes.copy(),
            events,
            links,
            status=self._status,
            start_time=self._start_time,
            end_time=self._end_time,
            instrumentation_scope=self._tracer.scope,
        )


def _bounded(kept: tuple[Any, ...], dropped: int) -> Any:
    """The only kind of sequence from which a `ReadableSpan` takes the count of what was dropped."""
    items = BoundedList.from_seq(None, kept)
    items.dropped = dropped
    return items
