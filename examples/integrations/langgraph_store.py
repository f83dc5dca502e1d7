"""A LangGraph graph whose long-term store is a git branch. Each run adds a fact, and prints all that it knows.

pip install 'agentkeep[langgraph]'
python langgraph_store.py "We release on Tuesdays."
"""

import sys
import uuid
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

import agentkeep
from agentkeep.integrations.langgraph import AgentkeepStore

FACTS = ("team", "facts")


class State(TypedDict, total=False):
    fact: str
    known: list[str]


def remember(state: State, runtime: Runtime) -> State:
    runtime.store.put(FACTS, uuid.uuid4().hex, {"text": state["fact"]})
    return {"known": [item.value["text"] for item in runtime.store.search(FACTS)]}


with agentkeep.connect() as keep:
    agent = keep.agent("assistant")
    agent.ensure()
    graph = (
        StateGraph(State).add_node(remember).add_edge(START, "remember").compile(store=AgentkeepStore(agent.memory()))
    )
    print(*graph.invoke({"fact": sys.argv[1]})["known"], sep="\n")
