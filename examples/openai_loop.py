"""A tool loop on the plain OpenAI client. Each line of standard input is one message."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import workspace
from openai import OpenAI, RateLimitError

import netlift

netlift.init(agent="openai-loop")
client = OpenAI(max_retries=0)
pool = ThreadPoolExecutor(4)


@netlift.tool(kind="shell")
def shell(command: str) -> str:
    """Run cat, head, ls or wc in the user's folder."""
    return workspace.run(command)


@netlift.turn
def answer(message: str, history: list, model: str) -> str:
    # Stored only at the end, so that the turn can be tried again.
    messages = [*history, {"role": "user", "content": message}]
    for _ in range(10):
        response = client.chat.completions.create(model=model, messages=messages, tools=workspace.TOOLS)
        reply = response.choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            history[:] = messages
            return reply.content or ""
        # The session follows the calls into the pool.
        results = pool.map(lambda call: shell(**json.loads(call.function.arguments)), reply.tool_calls)
        for call, result in zip(reply.tool_calls, results, strict=True):
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("no answer after 10 steps")


if __name__ == "__main__":
    with netlift.session():
        model = netlift.assign("model", ["gpt-4.1", "gpt-4.1-mini"])
        history = [{"role": "system", "content": workspace.INSTRUCTIONS}]
        for line in sys.stdin:
            try:
                print(answer(line.strip(), history, model))
            except RateLimitError:
                # Both attempts count as one turn.
                print(answer(line.strip(), history, model))
