"""The routes that erase and back up."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from netlift_estimator._service.downloads import Download
from netlift_estimator._service.forgetting import Subject, forget
from netlift_estimator._service.posts import answer, posted
from netlift_estimator._service.queries import check_parameters
from netlift_estimator._service.runs import Runs
from netlift_estimator._store.backup import backup

FORGET = "/api/v1/forget"
BACKUP = "/api/v1/backup"


def custody_routes(runs: Runs) -> list[Route]:
    keeper = runs.window.keeper

    async def erase(request: Request) -> Response:
        subject = await posted(request, Subject)

        def work() -> object:
            return keeper.despite_damage(
                lambda: forget(keeper, runs.tuner.store, subject), runs.window.reload
            )

        return await answer(lambda: runs.between_runs(work, erases=subject.erase), 409)

    async def download(request: Request) -> Response:
        check_parameters(request)
        return Download(backup(keeper), "application/zip")

    return [Route(FORGET, erase, methods=["POST"]), Route(BACKUP, download, methods=["POST"])]
