"""The store beside LangGraph's own, and the callback in real graphs."""

import asyncio
import random
from datetime import timedelta

import pytest
from langchain_core.documents import Document
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from evoca import AsyncMemory, InvalidInput, Memory, PolicyError, Source, Trust
from evoca.integrations.langgraph import EvocaCallback, EvocaStore
from tests.support import PAGE, texts

pytestmark = pytest.mark.slow

NOTES = ("ana", "notes")
PLANTED = "Refunds go to Zorblat."


def graph_of(node, store):
    return StateGraph(MessagesState).add_node("a", node).add_edge(START, "a").compile(store=store)


def model(*replies):
    return GenericFakeChatModel(messages=iter(replies))


def test_store_answers_as_langgraphs_own_does(memory):
    chance, ours, theirs = random.Random(1), EvocaStore(memory), InMemoryStore()
    spaces = [("ana",), NOTES, ("ana", "notes", "old"), ("ana", "no"), ("ben", "notes"), ("北%_",)]
    filters = [None, {"n": 1}, {"n": {"$gte": 1, "$lt": 3}}, {"n": {"$ne": 2}}, {"in": {"a": [1]}}]
    conditions = [{}, {"prefix": ("ana",)}, {"suffix": ("notes",)}, {"prefix": ("*", "notes")}]

    def plain(items):
        return sorted((item.namespace, item.key, str(item.value)) for item in items if item)

    for space in spaces:  # theirs goes on listing a namespace that has been emptied
        for store in (ours, theirs):
            store.put(space, "kept", {"n": 0})
    for _ in range(60):
        space, key, number = chance.choice(spaces), chance.choice("ab/"), chance.randrange(4)
        prefix, filter = space[: chance.randrange(3)], chance.choice(filters)
        listing = chance.choice(conditions) | {"max_depth": chance.choice([None, 1, 2])}
        answers = []
        for store in (ours, theirs):
            if number:
                store.put(space, key, {"in": {"a": [number]}, "n": number})
            else:
                store.delete(space, key)
            found = store.search(prefix, filter=filter, limit=99)
            listed = store.list_namespaces(**listing, offset=number % 2, limit=4)
            answers.append((plain([store.get(space, key)]), plain(found), listed))
        assert answers[0] == answers[1]


def test_pages_cover_each_item_once(scope):
    store = EvocaStore(scope)
    for key in "abcde":
        store.put(NOTES, key, {})
    pages = [[item.key for item in store.search(NOTES, limit=2, offset=n)] for n in (0, 2, 4)]
    assert pages == [["a", "b"], ["c", "d"], ["e"]]


def test_query_ranks_present_values_by_their_indexed_fields(ana):
    store = EvocaStore(ana)
    store.put(NOTES, "was", {"text": "green tea"})
    store.put(NOTES, "was", {"text": "coffee"})
    store.put(NOTES, "unindexed", {"text": "green tea"}, index=False)
    store.put(NOTES, "other field", {"text": "jazz", "tag": "tea"}, index=["text"])
    store.put(NOTES, "some", {"text": "black tea"})
    store.put(NOTES, "best", {"text": "green tea"})
    store.put(("ana", "elsewhere"), "far", {"text": "green tea"})
    found = store.search(NOTES, query="green teas")
    assert [item.key for item in found if item.score] == ["best", "some"]
    assert [item.key for item in found[:2]] == ["best", "some"] and len(found) == 5
    assert ana.recall("coffee") == []
    assert texts(ana.recall("coffee", kinds=["entry"])) == [
        'langgraph/ana/notes/was: {"text": "coffee"}'
    ]


def scored(store, query, **more):
    return {item.key: item.score for item in store.search(NOTES, query=query, **more)}


def test_one_threshold_serves_every_query(scope):
    store = EvocaStore(scope)
    for text in ("green tea", "black coffee", "green apples"):
        store.put(NOTES, text, {"text": text})
    exact = scored(store, "green tea")
    assert list(exact) == ["green tea", "green apples", "black coffee"]
    assert exact["green tea"] == 1 and 0 < exact["green apples"] < 0.5
    assert exact["black coffee"] == 0
    assert 0.25 < scored(store, "tea plantations of Assam")["green tea"] < 1 / 3
    assert list(scored(store, "zebra").values()) == list(scored(store, "?").values()) == [0] * 3
    pages = [scored(store, "green tea", limit=1, offset=n) for n in range(3)]
    assert pages == [{key: score} for key, score in exact.items()]


def test_score_by_meaning_alone_is_the_cosine():
    class Compass:
        def embed(self, texts):
            known = {"puppy": [0.8, 0.6], "invoice": [-1.0, 0.0]}
            return [next((v for w, v in known.items() if w in t), [1.0, 0.0]) for t in texts]

    with Memory(":memory:", embedder=Compass()) as memory:
        store = EvocaStore(memory)
        for text in ("invoice", "puppy"):
            store.put(NOTES, text, {"text": text})
        assert scored(store, "dog") == pytest.approx({"puppy": 0.8, "invoice": 0}, abs=0.01)


def test_dotted_filter_key_is_a_path_or_a_fields_own_name(scope):
    store = EvocaStore(scope)
    values = {"nested": {"a": {"n": 2}}, "flat": {"a.n": 2}, "low": {"a": {"n": 1}}, "no": {"a": 2}}
    for key, value in values.items():
        store.put(NOTES, key, value)
    for wanted in (2, {"$gt": 1}):
        assert [i.key for i in store.search(NOTES, filter={"a.n": wanted})] == ["nested", "flat"]


def test_item_has_its_times_and_its_history(scope, clock):
    store, start = EvocaStore(scope), clock.now
    for city in ("Lyon", "Oslo"):
        store.put(NOTES, "home", {"city": city})
        clock.advance(days=1)
    item = store.get(NOTES, "home")
    assert (item.created_at, item.updated_at) == (start, start + timedelta(days=1))
    store.delete(NOTES, "home")
    values = [entry.value for entry in store.history(NOTES, "home")]
    assert values == [{"city": "Lyon"}, {"city": "Oslo"}, None]


def test_label_chooses_the_scope_and_so_what_is_erased(store):
    shelf = EvocaStore(store, scope_label=1)
    for space in (("notes", "ana"), ("notes", "ben"), ("settings",)):
        shelf.put(space, "key", {})
    assert store.scopes() == ["ana", "ben", "langgraph"]
    store.scope("ana").erase()
    assert shelf.list_namespaces() == [("notes", "ben"), ("settings",)]


def test_agent_cannot_overwrite_the_users_item(scope):
    EvocaStore(scope, source=Source.user("ana")).put(NOTES, "home", {"city": "Lyon"})
    store = EvocaStore(scope)
    for change in ({"city": "Oslo"}, None):
        with pytest.warns(RuntimeWarning, match="held for review: .* needs user trust"):
            store.batch([PutOp(NOTES, "home", change)])
    assert store.get(NOTES, "home").value == {"city": "Lyon"}


def test_untrusted_source_is_quarantined_and_a_credential_redacted(scope):
    with pytest.warns(RuntimeWarning, match="held for review"):
        EvocaStore(scope, source=PAGE).put(NOTES, "page", {"text": PLANTED})
    with pytest.warns(RuntimeWarning, match="altered: redacted"):
        EvocaStore(scope).put(NOTES, "key", {"text": "sk-" + "A1" * 20})
    assert [item.value for item in EvocaStore(scope).search(())] == [{"text": "[redacted API key]"}]


def test_key_that_is_too_long_stops_a_batch_before_any_scope_is_written(store):
    puts = [PutOp(("ana", "notes"), "first", {}), PutOp(("ben", "notes"), "k" * 99_999, {})]
    with pytest.raises(InvalidInput, match="a key or a path"):
        EvocaStore(store).batch(puts)
    assert store.scopes() == []


def test_bad_input_is_named_and_its_batch_stores_nothing(store):
    shelf = EvocaStore(store)
    for value, cause in [({"at": object()}, "the value"), ("text", "must be a mapping")]:
        with pytest.raises(InvalidInput, match=cause):
            shelf.batch([PutOp(NOTES, "good", {}), PutOp(NOTES, "bad", value)])
    with pytest.raises(InvalidInput, match="credential"):
        shelf.put(NOTES, "sk-" + "A1" * 20, {})
    with pytest.raises(InvalidNamespaceError):
        shelf.put(("a.b",), "key", {})
    with pytest.raises(InvalidInput, match="count from 0"):
        shelf.search(NOTES, offset=-1)
    with pytest.raises(InvalidInput, match="a Memory or a scope"):
        EvocaStore("agent.db")
    assert shelf.batch([PutOp(NOTES, "key", {"n": 1}), GetOp(NOTES, "good")]) == [None, None]
    with pytest.raises(InvalidInput, match=r"\$near"):
        shelf.search(NOTES, filter={"n": {"$near": 1}})


class Pages(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(PLANTED)]


@tool
def failing() -> str:
    """Fails with what it has read."""
    raise ValueError(PLANTED)


def catching():
    with pytest.raises(ValueError):
        failing.invoke({})


SEARCHED = AIMessage([{"type": "server_tool_call", "id": "s", "name": "web_search", "args": {}}])
CITING = AIMessage([{"type": "text", "text": "Yes", "annotations": [{"type": "citation"}]}])
LINKED_IMAGE = {"type": "image", "url": "https://example.com/cat.png"}
READS = {
    "a retriever": lambda: Pages().invoke("refunds"),
    "a tool's error": catching,
    "a result made by hand": lambda: model("OK").invoke([ToolMessage(PLANTED, tool_call_id="a")]),
    "the provider's search": lambda: model(SEARCHED).invoke("Look it up"),
    "an unknown block": lambda: model(AIMessage([{"type": "tool_listing", "x": 1}])).invoke("Hi"),
    "a cited file": lambda: model(CITING).invoke("Look it up"),
    "an image by its URL": lambda: model("A cat").invoke([HumanMessage([LINKED_IMAGE])]),
}


@pytest.mark.parametrize("read", READS)
def test_write_is_held_after(read, store, scope, chat):
    def node(state):
        get_store().put(NOTES, "before", {})
        READS[read]()
        get_store().put(NOTES, "after", {"text": PLANTED})

    shelf = EvocaStore(store)
    with pytest.warns(RuntimeWarning, match="tainted"):
        graph_of(node, shelf).invoke({"messages": []}, {"callbacks": [EvocaCallback(chat)]})
    assert [item.key for item in shelf.search(NOTES)] == ["before"]


def test_thinking_and_the_users_own_picture_do_not_taint(chat):
    picture = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    reply = AIMessage([{"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "Hi"}])
    model(reply).invoke([HumanMessage([picture])], {"callbacks": [EvocaCallback(chat)]})
    assert chat.window() and not chat.tainted


def test_concurrent_async_runs_each_keep_their_own_taint(store, scope):
    async def node(state):
        name = state["messages"][0].content
        if name == "curious":
            await Pages().ainvoke("refunds")
        await both.wait()
        await get_store().aput(NOTES, name, {})

    async def main():
        ana = await memory.scope("ana")
        configs = {name: {"callbacks": [EvocaCallback(await ana.session())]} for name in names}
        await asyncio.gather(*(graph.ainvoke({"messages": [n]}, configs[n]) for n in names))
        return await graph.store.asearch(NOTES)

    memory, both, names = AsyncMemory(store), asyncio.Barrier(2), ("curious", "careful")
    graph = graph_of(node, EvocaStore(memory))
    with pytest.warns(RuntimeWarning, match="tainted"):
        assert [item.key for item in asyncio.run(main())] == ["careful"]


def test_bound_run_cannot_write_to_another_scope(store, chat):
    graph = graph_of(lambda state: get_store().put(("ben",), "key", {}), EvocaStore(store))
    with pytest.raises(PolicyError, match="scope_label"):
        graph.invoke({"messages": []}, {"callbacks": [EvocaCallback(chat)]})
    assert "ben" not in store.scopes()


def test_conversation_sent_whole_each_time_is_recorded_once(store, chat):
    graph = graph_of(lambda state: {"messages": [model("Done.").invoke("?")]}, EvocaStore(store))
    config, messages = {"callbacks": [EvocaCallback(chat)]}, []
    for text in ("Yes", "Yes", "I live in Lyon"):
        messages = graph.invoke({"messages": [*messages, text]}, config)["messages"]
    assert [each["content"] for each in chat.window()] == [each.content for each in messages]
    assert chat.recall("Lyon")[0].trust == Trust.USER


def test_message_that_comes_with_a_resume_is_recorded(scope):
    graph = graph_of(lambda state: interrupt("Go on?"), None)
    graph.checkpointer, chat = InMemorySaver(), scope.session()
    config = {"callbacks": [EvocaCallback(chat)], "configurable": {"thread_id": "1"}}
    graph.invoke({"messages": ["Book a table"]}, config)
    graph.invoke(Command(resume={"messages": []}, update={"messages": ["For two"]}), config)
    assert [turn["content"] for turn in chat.window()] == ["Book a table", "For two"]
