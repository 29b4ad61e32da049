"""Other SDKs' tool decorators, and Phoenix's ingest: `python -m benchmarks.peers`."""
