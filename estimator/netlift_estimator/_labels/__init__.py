"""Reads users' messages for signals."""
