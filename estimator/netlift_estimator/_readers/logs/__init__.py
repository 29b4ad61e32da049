"""Logs that agents keep on disk, read as events."""
