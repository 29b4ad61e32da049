"""Answers that are streamed from the ledger or the store."""

from collections.abc import Generator

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send


class Download(StreamingResponse):
    """Closes its generators when the client leaves. Their open query would hold up an erasure."""

    def __init__(
        self, chunks: Generator[bytes, None, None], media_type: str, *sources: Generator[object, None, None]
    ) -> None:
        super().__init__(chunks, media_type=media_type)
        self._generators = (chunks, *sources)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            for generator in self._generators:
                generator.close()
