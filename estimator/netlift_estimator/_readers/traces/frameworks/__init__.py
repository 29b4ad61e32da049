"""One file for each instrumentation: where it keeps what."""
