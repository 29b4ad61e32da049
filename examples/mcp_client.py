"""A loop whose tools are an MCP server's. Each line of standard input is one message."""

import asyncio
import json
import sys

import workspace
from mcp import Client
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from openai import AsyncOpenAI

import netlift

netlift.init(agent="mcp-client")
client = AsyncOpenAI()
server = MCPServer("files")  # In this process, to keep the example in one file.


@server.tool()
def shell(command: str) -> str:
    """Run cat, head, ls or wc in the user's folder."""
    output = workspace.run(command)
    if "No such file" in output:
        raise ToolError(output)
    return output


async def call_tool(files: Client, name: str, arguments: dict) -> str:
    # MCP does not raise when a tool fails. netlift reads the result's flag.
    with netlift.tool(name, kind="function", arguments=arguments) as call:
        result = await files.call_tool(name, arguments)
        call.set_result(result)
    return result.content[0].text


@netlift.turn
async def answer(message: str, history: list, model: str, files: Client) -> str:
    history.append({"role": "user", "content": message})
    for _ in range(10):
        response = await client.chat.completions.create(model=model, messages=history, tools=workspace.TOOLS)
        reply = response.choices[0].message
        history.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return reply.content or ""
        for call in reply.tool_calls:
            result = await call_tool(files, call.function.name, json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("no answer after 10 steps")


async def main() -> None:
    async with Client(server) as files, netlift.session():
        model = netlift.assign("model", ["gpt-4.1", "gpt-4.1-mini"])
        history = [{"role": "system", "content": workspace.INSTRUCTIONS}]
        for line in sys.stdin:
            print(await answer(line.strip(), history, model, files))


if __name__ == "__main__":
    asyncio.run(main())
