"""Reads files, logs and spans, with one module for each producer."""
