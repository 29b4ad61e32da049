"""A status in Prometheus's text format."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from netlift_estimator._gauges.definitions import Gauge
from netlift_estimator._gauges.samples import samples
from netlift_estimator._gauges.status import Status

# Spelled out, as the library's "latest" moves on to versions that older servers do not ask for.
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_FAMILIES = {"gauge": GaugeMetricFamily, "counter": CounterMetricFamily}


def exposition(status: Status) -> bytes:
    """The body of `/metrics`. Nothing is kept between calls, so no series outlives its snapshot."""
    registry = CollectorRegistry()
    registry.register(_Snapshot(status))
    return generate_latest(registry)


class _Snapshot(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        families: dict[Gauge, Metric] = {}
        for sample in samples(self._status):
            gauge = sample.gauge
            if gauge not in families:
                families[gauge] = _FAMILIES[gauge.kind](gauge.name, gauge.help)
            families[gauge].add_sample(gauge.name, sample.labels, sample.value)
        return iter(families.values())
