"""Chat transcripts in the form of OpenAI's API: lists of messages with roles."""

from netlift_estimator._readers.logs.chat.transcripts import FORMAT

__all__ = ["FORMAT"]
