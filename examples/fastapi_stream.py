"""FastAPI endpoints that stream their answers and take votes. A conversation spans many requests."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Literal

import workspace
from fastapi import Body, FastAPI
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI, AsyncStream

import netlift

MODELS = ["gpt-4.1", "gpt-4.1-mini"]


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    netlift.init(agent="fastapi-stream")
    yield


app = FastAPI(lifespan=lifespan)
client = AsyncOpenAI()
histories: dict[str, list] = {}  # Your database.


@netlift.tool(kind="shell")
def shell(command: str) -> str:
    """Run cat, head, ls or wc in the user's folder."""
    return workspace.run(command)


@netlift.turn
async def answer(message: str, history: list, model: str) -> AsyncIterator[str]:
    # Stored only at the end: a client that hangs up must not leave a tool call without its result.
    messages = [*history, {"role": "user", "content": message}]
    for _ in range(10):
        async with client.chat.completions.stream(
            model=model, messages=messages, tools=workspace.TOOLS
        ) as stream:
            async for event in stream:
                if event.type == "content.delta":
                    yield event.delta
            reply = (await stream.get_final_completion()).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            history[:] = messages
            return
        for call in reply.tool_calls:
            result = await asyncio.to_thread(shell, **json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("no answer after 10 steps")


@app.post("/chats/{chat_id}")
async def chat(chat_id: str, message: Annotated[str, Body(embed=True)]) -> StreamingResponse:
    history = histories.setdefault(chat_id, [{"role": "system", "content": workspace.INSTRUCTIONS}])
    # The same id gives the same arm in every request and worker. The turn lasts until the stream ends.
    with netlift.session(chat_id):
        model = netlift.assign("model", MODELS)
        return StreamingResponse(answer(message, history, model), media_type="text/plain")


@netlift.turn
async def small_talk(message: str, model: str) -> AsyncStream:
    # The turn lasts as long as the client's stream, and fails if that breaks off.
    messages = [{"role": "user", "content": message}]
    return await client.chat.completions.create(model=model, messages=messages, stream=True)


@app.post("/chats/{chat_id}/small-talk")
async def chat_without_tools(chat_id: str, message: Annotated[str, Body(embed=True)]) -> StreamingResponse:
    async def pieces() -> AsyncIterator[str]:
        with netlift.session(chat_id):
            yield "Thinking...\n"
            async for chunk in await small_talk(message, netlift.assign("model", MODELS)):
                yield chunk.choices[0].delta.content or ""

    return StreamingResponse(pieces(), media_type="text/plain")


@app.put("/chats/{chat_id}/vote")
async def vote(chat_id: str, thumb: Annotated[Literal["up", "down"] | None, Body(embed=True)] = None) -> None:
    """On the latest answer. The last vote counts, and null withdraws it."""
    netlift.feedback({"up": "confirm", "down": "complaint", None: None}[thumb], session=chat_id)
