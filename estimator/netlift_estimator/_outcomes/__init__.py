"""Cuts sessions into tasks, and measures them."""
