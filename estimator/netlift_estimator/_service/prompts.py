"""The routes of prompt variants and experiments."""

from collections.abc import Awaitable, Callable
from typing import TypeVar, get_args

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from netlift_estimator._model.errors import InputError
from netlift_estimator._tuning.orders import Action
from netlift_estimator._tuning.tuner import Change, Start, Tuner
from netlift_estimator._tuning.views import Statuses, variants_document

_MOST_BYTES = 64 << 10
T = TypeVar("T")


def prompt_routes(
    tuner: Tuner, ready: Callable[[Request], Awaitable[object]], changed: Callable[[], object]
) -> list[Route]:
    """Variants and withdrawals do not wait to be `ready`, so they work while runs fail."""

    async def variants(_: Request) -> Response:
        return await _answer(lambda: variants_document(tuner.store.read()), 503)

    async def statuses(request: Request) -> Response:
        await ready(request)
        return await _answer(lambda: Statuses(tuner.statuses()), 503)

    async def change(request: Request) -> Response:
        action = request.path_params["action"]
        if action == "start":
            start = await _body(request, Start)
            await ready(request)
            response = await _answer(lambda: tuner.start(start), 409)
        elif action in get_args(Action):
            choice = await _body(request, Change)
            response = await _answer(lambda: tuner.act(action, choice), 409)
        else:
            raise HTTPException(404)
        changed()
        return response

    return [
        Route("/api/v1/prompts", variants),
        Route("/api/v1/experiments", statuses),
        Route("/api/v1/experiments/{action}", change, methods=["POST"]),
    ]


async def _body(request: Request, shape: type[T]) -> T:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MOST_BYTES:
            raise HTTPException(413, f"A request may take {_MOST_BYTES:,} bytes.\n")
    try:
        return msgspec.json.decode(body or b"{}", type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f"The request is not valid: {error}.\n") from None


async def _answer(work: Callable[[], object], refusal: int) -> Response:
    try:
        return Response(msgspec.json.encode(await run_in_threadpool(work)), media_type="application/json")
    except InputError as error:
        raise HTTPException(refusal, f"{error}\n") from None
