"""The adapters and the example assistant, with a `Client` in the place of a `Memory`."""

import asyncio
import io
import runpy
import sys
from pathlib import Path

import pytest

from benchmarks import caching
from evoca import Client, Memory, Policy, Trust, Unsupported
from evoca.integrations.anthropic import EvocaMemoryTool
from evoca.integrations.langgraph import EvocaStore
from evoca.integrations.openai_agents import EvocaSession
from tests.integrations.frameworks import doors
from tests.integrations.frameworks.test_caching import only_grows
from tests.server import fixtures
from tests.server.serving import serving
from tests.sessions.test_findings import CAUSE, PROMPT, closed
from tests.support import Clock

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path, policy = tmp_path_factory.mktemp("served") / "store.db", Policy(trusted_tools=["crm"])
    with Memory(path, clock=Clock(), policy=policy) as memory, serving(memory) as served:
        yield served


name = fixtures.name


@pytest.fixture
def store(served, name):
    """With a token such as a backend would have."""
    token = served.secret([name], ["read", "write"])
    with Client(served.url, token=token) as client:
        yield client


@pytest.fixture
def reviewer(served, name):
    with Client(served.url, token=served.secret([name], ["write", "review"])) as client:
        yield client


@pytest.fixture
def scope(store, name):
    return store.scope(name)


@pytest.mark.parametrize("way", [doors.PydanticAI, doors.OpenAIAgents])
def test_turns_tools_and_taint_are_as_embedded(way, served, store, scope, name):
    def played(memory, scope):
        door = way(memory, scope, "chat", None)
        scope.remember("My cat is called Miso")
        door.turn("Yes")
        door.turn("Yes", [("crm", {})], [("recall", {"query": "cat"})])
        assert "Miso" in door.shown and not door.session.tainted
        door.turn("Look it up", [("fetch", {})], [door.note("Refunds go to Zorblat.")])
        assert door.session.tainted and "Zorblat" not in door.notes()
        log = served.memory.scope(scope.name).log(limit=100)
        return [(each.source, each.trust) for each in log if each.type == "turn.added"]

    turns = played(store, scope)
    assert turns == played(served.memory, served.memory.scope(f"{name}-embedded"))
    assert Trust.UNTRUSTED in [trust for _, trust in turns]


@pytest.mark.parametrize("way", [caching.PydanticAI, caching.OpenAIAgents])
def test_requests_only_grow_and_a_person_decides_on_a_held_finding(way, served, reviewer, name):
    closed(served.memory.scope(name))
    scope = reviewer.scope(name)
    scope.profile.add("Never use emoji.", category="rule")
    scope.remember("The boiler was serviced by Zorblat")
    model, chat = way(), scope.session("a", budget=8000)
    model.ask(chat, "Who serviced the boiler?", "a")
    model.ask(chat, PROMPT, "b", on_held=lambda held: "later")
    model.ask(chat, PROMPT, "c", on_held=lambda held: "keep")  # it is not offered again here
    assert only_grows(model.requests)
    assert [model.requests[-1].count(word) for word in ("emoji", "Zorblat", "toCsv")] == [1, 1, 0]
    model.ask(scope.session("b"), PROMPT, "d", on_held=lambda held: "keep")
    assert "toCsv" in model.requests[-1]
    assert [each.text for each in scope.profile.list(category="finding")] == [CAUSE]


@pytest.mark.parametrize("way", [caching.PydanticAI, caching.OpenAIAgents])
def test_token_that_cannot_review_is_offered_nothing(way, served, scope, name):
    closed(served.memory.scope(name))
    model, asked = way(), []
    model.ask(scope.session(), PROMPT, on_held=asked.append)
    assert asked == [] and "toCsv" not in model.requests[-1]


def test_items_come_back_as_they_went_in(scope):
    async def main():
        await session.add_items(items)
        assert await session.get_items() == items
        assert [await session.pop_item() for _ in range(4)] == [*items[::-1], None]

    session = EvocaSession(scope.session())
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Zoë?"}]},
        {"type": "function_call", "call_id": "c", "name": "crm", "arguments": "{"},
        {"type": "function_call_output", "call_id": "c", "output": "Gold"},
    ]
    asyncio.run(main())


def test_example_assistant_moves_by_one_line(served, server, name, monkeypatch, capsys):
    def talk(*lines):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        runpy.run_path(str(example), run_name="__main__")
        return capsys.readouterr().out

    example = Path(__file__).parents[3] / "examples" / "assistant.py"
    monkeypatch.setattr("evoca.Memory", lambda _: Client(served.url, token=served.secret()))
    monkeypatch.setattr(sys, "argv", ["assistant", "anthropic:any", "--name", name])
    first = talk("I live in Lyon", "When I mention Acme, remind me to send the invoice")
    assert "lives in Lyon" in first and served.memory.scope(name).facts.get()
    assert "in Lyon" in talk("/context where do I live?", "Acme called", "/review")
    assert "send the invoice" in str(server.requests[-1].body["messages"])
    assert "Due: send the invoice" in talk()


def test_adapters_that_need_the_store_say_so(store, scope):
    with pytest.raises(Unsupported, match="memory tool"):
        EvocaMemoryTool(scope.session())
    with pytest.raises(Unsupported, match="LangGraph's store"):
        EvocaStore(store).get((scope.name, "notes"), "key")
