"""What the queue asks of a backend, and what a backend can answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from opentelemetry.sdk.trace import ReadableSpan

_LONGEST_DETAIL = 200


class Answer(NamedTuple):
    """How one request went. By default, every span was taken."""

    cause: str = ""
    """What went wrong, in words that are the same each time."""
    detail: str = ""
    """The backend's own words."""
    rejected: int | None = 0
    """How many spans are lost for good. None for all of them."""
    retry_after: float | None = None
    """Where the same request may be sent again: the seconds that must pass first."""

    @property
    def explanation(self) -> str:
        detail = " ".join(self.detail[:_LONGEST_DETAIL].split())
        return f"{self.cause} ({detail})" if detail else self.cause


class Sender(Protocol):
    """One connection. It never retries: that is for the queue, which knows who is waiting."""

    def prepare(self, spans: Sequence[ReadableSpan]) -> Callable[[], Answer]:
        """Encode a request. Each call of the result sends it once."""

    def close(self) -> None: ...


def partial_success(rejected: int, message: str) -> Answer:
    """OTLP forbids sending rejected spans again. A message without any is the backend's advice."""
    if rejected > 0:
        return Answer("the backend rejected them", message, rejected)
    return Answer("the backend took the spans with a warning", message) if message else Answer()
