"""The optional classifier for captured text: a linear head on a multilingual sentence encoder."""
