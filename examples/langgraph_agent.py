"""A LangGraph agent. Each line of standard input is one message."""

import sys

import workspace
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

import netlift

netlift.init(agent="langgraph-agent")


# The framework's decorator goes on top, so that it registers the traced function.
@tool
@netlift.tool(kind="shell")
def shell(command: str) -> str:
    """Run cat, head, ls or wc in the user's folder."""
    # The pause is an exception, but no failure.
    if workspace.PRIVATE in command and interrupt(f"May I run `{command}`?") != "yes":
        return "The user said no."
    return workspace.run(command)


def call_model(state: MessagesState, config: RunnableConfig) -> dict:
    model = ChatOpenAI(model=config["configurable"]["model"]).bind_tools([shell])
    return {"messages": [model.invoke([("system", workspace.INSTRUCTIONS), *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node("model", call_model)
builder.add_node("tools", ToolNode([shell]))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")
graph = builder.compile(checkpointer=InMemorySaver())


@netlift.turn
def answer(message: str, thread_id: str, model: str) -> str:
    config = {"configurable": {"thread_id": thread_id, "model": model}, "recursion_limit": 20}
    paused = graph.get_state(config).interrupts
    state = graph.invoke(Command(resume=message) if paused else {"messages": [("user", message)]}, config)
    return state["__interrupt__"][0].value if "__interrupt__" in state else state["messages"][-1].text


if __name__ == "__main__":
    with netlift.session() as chat:
        model = netlift.assign("model", ["gpt-4.1", "gpt-4.1-mini"])
        for line in sys.stdin:
            print(answer(line.strip(), chat.id, model))
