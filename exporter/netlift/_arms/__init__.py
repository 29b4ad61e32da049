"""Assigns arms and prompt variants."""
