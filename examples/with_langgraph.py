"""A LangGraph graph whose store lasts from one process to the next. It needs no model.

pip install langgraph
python examples/with_langgraph.py "My cat is called Miso"
python examples/with_langgraph.py "What is my cat called?"
"""

import sys
import uuid

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore

from evoca import Memory
from evoca.integrations.langgraph import EvocaCallback, EvocaStore


def answer(state: MessagesState, *, store: BaseStore) -> dict:
    said = state["messages"][-1].text
    known = [item.value["text"] for item in store.search(("ana", "notes"), query=said, limit=3)]
    store.put(("ana", "notes"), str(uuid.uuid4()), {"text": said})
    return {"messages": [("assistant", f"I know: {known}")]}


builder = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")

with Memory("agent.db") as memory, memory.scope("ana").session() as chat:
    graph = builder.compile(store=EvocaStore(memory))
    state = graph.invoke({"messages": [sys.argv[1]]}, {"callbacks": [EvocaCallback(chat)]})
    print(state["messages"][-1].text)
