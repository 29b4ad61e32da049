"""Logs that agents keep on disk, turned into the spans that the decorators would have written."""
