"""The routes that erase and back up."""

from collections.abc import Generator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from netlift_estimator._service.forgetting import Subject, forget
from netlift_estimator._service.posts import answer, posted
from netlift_estimator._service.runs import Runs
from netlift_estimator._store.backup import backup

FORGET = "/api/v1/forget"
BACKUP = "/api/v1/backup"


class _Download(StreamingResponse):
    """Closes its generator when the client leaves, and with it the store's query."""

    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        super().__init__(chunks, media_type="application/zip")
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()


def custody_routes(runs: Runs) -> list[Route]:
    keeper = runs.window.keeper

    async def erase(request: Request) -> Response:
        subject = await posted(request, Subject)

        def work() -> object:
            return keeper.despite_damage(lambda: forget(keeper, runs.tuner.store, subject))

        return await answer(lambda: runs.between_runs(work, erases=subject.erase), 409)

    async def download(_: Request) -> Response:
        return _Download(backup(keeper))

    return [Route(FORGET, erase, methods=["POST"]), Route(BACKUP, download, methods=["POST"])]
