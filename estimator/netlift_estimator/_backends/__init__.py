"""Fetches spans from ClickHouse, Tempo and Jaeger."""
