"""Sessions with known effects, for validation and benchmarks."""
