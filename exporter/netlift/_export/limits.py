"""The SDK's limits on netlift's own spans. Imported late, with the SDK."""

from opentelemetry.sdk.trace import SpanLimits

# All are given, or OTEL_*_LIMIT would cut ids until two are one, and push arms off a turn.
# netlift bounds its values itself.
LIMITS = SpanLimits(
    max_attributes=128,
    max_events=128,
    max_links=128,
    max_span_attributes=SpanLimits.UNSET,
    max_event_attributes=128,
    max_link_attributes=128,
    max_attribute_length=SpanLimits.UNSET,
    max_span_attribute_length=SpanLimits.UNSET,
)
