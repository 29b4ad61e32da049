"""Spans in ClickHouse, in the table that the OpenTelemetry Collector's exporter writes."""
