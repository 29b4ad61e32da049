"""Sets tracing up, and delivers spans."""
