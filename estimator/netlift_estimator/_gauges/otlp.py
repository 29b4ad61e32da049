"""Samples as OTLP metrics that Prometheus stores under the names and labels of `/metrics`.

Prometheus appends a metric's unit to its name, and `_ratio` if a gauge's unit is 1. Our names carry
their suffixes already, so no unit is sent. It moves a counter's `total` to the end, where ours has it.
"""

from collections.abc import Iterable, Mapping

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_CUMULATIVE,
    DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK,
    Metric,
)

from netlift_estimator._gauges.definitions import Gauge
from netlift_estimator._gauges.samples import Sample

Series = tuple[Gauge, tuple[tuple[str, str], ...]]


def series_values(samples: Iterable[Sample]) -> dict[Series, float]:
    """To Prometheus an empty label is no label."""
    return {
        (sample.gauge, tuple((name, value) for name, value in sample.labels.items() if value)): sample.value
        for sample in samples
    }


def metrics_request(
    values: Mapping[Series, float | None], instance: str, started: int, now: int
) -> ExportMetricsServiceRequest:
    """None ends a series, which Prometheus would otherwise show for five more minutes."""
    request = ExportMetricsServiceRequest()
    resource = request.resource_metrics.add()
    # These become the labels job and instance.
    resource.resource.attributes.extend(
        _attributes([("service.name", "netlift"), ("service.instance.id", instance)])
    )
    # The scope has no name, which a receiver might add as a label.
    scope = resource.scope_metrics.add()
    metrics: dict[Gauge, Metric] = {}
    for (gauge, labels), value in values.items():
        if gauge not in metrics:
            metrics[gauge] = scope.metrics.add(name=gauge.name, description=gauge.help)
        metric = metrics[gauge]
        if gauge.kind == "counter":
            metric.sum.is_monotonic = True
            metric.sum.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
            point = metric.sum.data_points.add(start_time_unix_nano=started)
        else:
            point = metric.gauge.data_points.add()
        point.time_unix_nano = now
        point.attributes.extend(_attributes(labels))
        if value is None:
            point.flags = DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK
            # A receiver that ignores the flag must not read a zero.
            point.as_double = float("nan")
        else:
            point.as_double = value
    return request


def _attributes(pairs: Iterable[tuple[str, str]]) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=value)) for key, value in pairs]
