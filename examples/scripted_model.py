"""A local server that speaks OpenAI's chat completions API and follows a script. It needs no key."""

import argparse
import json
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The steps to take when the user's message holds a phrase. The commands of one step are asked for at once,
# and the typo gives the traces a failed call. A step that is a text is a brief for the tool `ask_helper`.
SCRIPT = {
    "notes.txt": [["wc -l notes.txt"]],
    "todo.txt": [["wc -l todos.txt"], ["wc -l todo.txt"]],
    "diary.txt": [["wc -l diary.txt"]],
    "both files": [["wc -l notes.txt", "wc -l todo.txt"]],
    "helper": ["That count is wrong. Count notes.txt again."],
}
BUSY = "at noon"
"""A message with this phrase is turned away once."""
BROKEN = "long story"
"""A streamed answer to a message with this phrase breaks off."""
USAGE = {"prompt_tokens": 40, "completion_tokens": 10, "total_tokens": 50}


def question_in(messages: list[dict]) -> tuple[str, list[dict]]:
    """The user's last message, and what came after it."""
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    return str(messages[asked]["content"]), messages[asked + 1 :]


def call_of(name: str, **arguments: str) -> dict:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}


def next_message(model: str, messages: list[dict]) -> dict:
    question, since = question_in(messages)
    steps = next((steps for phrase, steps in SCRIPT.items() if phrase in question), [])
    taken = sum(message["role"] == "assistant" for message in since)
    if taken < len(steps):
        if isinstance(step := steps[taken], str):
            calls = [call_of("ask_helper", brief=step)]
        else:
            calls = [call_of("shell", command=command) for command in step]
        return {"role": "assistant", "content": None, "tool_calls": calls}
    answer = f"I counted {since[-1]['content'].splitlines()[-1].strip()}" if since else "Glad to help"
    return {"role": "assistant", "content": f"{answer} (scripted {model})"}


def deltas(message: dict) -> Iterator[dict]:
    """Text and arguments come in pieces, as from a real server."""
    yield {"role": "assistant"}
    for word in re.findall(r"\S+\s*", message["content"] or ""):
        yield {"content": word}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in re.findall(r".{1,8}", call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


turned_away: set[str] = set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path != "/v1/chat/completions":
            self.send_error(404, "Only /v1/chat/completions is scripted")
            return
        try:
            request = json.loads(body)
            message = next_message(request["model"], request["messages"])
        except (ValueError, LookupError, TypeError):
            self.send_error(400, "Send JSON with a model and at least one message from the user")
            return
        question, _ = question_in(request["messages"])
        if BUSY in question and question not in turned_away:
            turned_away.add(question)
            self.send_error(429)
            return
        reply = {"id": uuid.uuid4().hex, "created": int(time.time()), "model": request["model"]}
        ending = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if not request.get("stream"):
            reply |= {"object": "chat.completion", "choices": [ending | {"message": message}], "usage": USAGE}
            self.send("application/json", json.dumps(reply))
            return
        reply["object"] = "chat.completion.chunk"
        chunks = [reply | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas(message)]
        chunks.append(reply | {"choices": [ending | {"delta": {}}], "usage": USAGE})
        events = [*map(json.dumps, chunks), "[DONE]"]
        if BROKEN in question:
            events[2:] = [json.dumps({"error": {"message": "The server is overloaded"}})]
        self.send("text/event-stream", *(f"data: {event}\n\n" for event in events))

    def send(self, content_type: str, *pieces: str) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece.encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8400, help="0 picks a free one")
    address = ("127.0.0.1", parser.parse_args().port)
    with ThreadingHTTPServer(address, Handler) as server, suppress(KeyboardInterrupt):
        print(f"OPENAI_BASE_URL=http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()
