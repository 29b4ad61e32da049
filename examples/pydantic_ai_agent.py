"""A pydantic-ai agent with a sub-agent. Each line of standard input is one message."""

import sys

import workspace
from pydantic_ai import Agent, AgentRunResult, ApprovalRequired, DeferredToolRequests, RunContext

import netlift

netlift.init(agent="pydantic-ai-agent")
agent = Agent(instructions=workspace.INSTRUCTIONS, output_type=[str, DeferredToolRequests])
helper = Agent("openai-chat:gpt-4.1-nano", instructions=workspace.INSTRUCTIONS)


# The framework's decorator goes on top, so that it registers the traced function.
@agent.tool
@helper.tool
@netlift.tool(kind="shell")
def shell(ctx: RunContext[None], command: str) -> str:
    """Run cat, head, ls or wc in the user's folder."""
    if workspace.PRIVATE in command and not ctx.tool_call_approved:
        raise ApprovalRequired  # A pause, and no failure.
    return workspace.run(command)


# A turn inside a turn is a sub-agent's: the brief is no message from the user, and the model is its own.
@agent.tool_plain
@netlift.turn
async def ask_helper(brief: str) -> str:
    """Hand a small job to a cheaper model."""
    netlift.observe("model", "gpt-4.1-nano")
    return (await helper.run(brief)).output


@netlift.turn
def answer(message: str, last: AgentRunResult | None, model: str) -> AgentRunResult:
    given = {"message_history": last.all_messages() if last else [], "model": f"openai-chat:{model}"}
    if last is None or isinstance(last.output, str):
        return agent.run_sync(message, **given)
    approvals = {call.tool_call_id: message == "yes" for call in last.output.approvals}
    return agent.run_sync(deferred_tool_results=last.output.build_results(approvals=approvals), **given)


if __name__ == "__main__":
    with netlift.session():
        model = netlift.assign("model", ["gpt-4.1", "gpt-4.1-mini"])
        result = None
        for line in sys.stdin:
            result = answer(line.strip(), result, model)
            print(result.output if isinstance(result.output, str) else "May I read your diary?")
