"""Codex's rollouts, as kept under ~/.codex/sessions."""

from netlift_estimator._readers.logs.codex.logs import FORMAT

__all__ = ["FORMAT"]
