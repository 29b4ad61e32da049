"""Reports as gauges, for Prometheus and OTLP."""
