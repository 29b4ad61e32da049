"""Claude Code's session logs, as kept under ~/.claude/projects."""

from netlift_estimator._readers.logs.claude_code.logs import FORMAT

__all__ = ["FORMAT"]
