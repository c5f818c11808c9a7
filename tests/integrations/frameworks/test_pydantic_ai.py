"""The capability, in real agents with Pydantic AI's own test models."""

import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, Tool
from pydantic_ai import messages as ai
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as AnyModel

from evoca import AsyncMemory, InvalidInput, Trust
from evoca.integrations.pydantic_ai import EvocaCapability
from tests.support import texts

pytestmark = pytest.mark.slow

REMEMBER = ai.ToolCallPart("remember", {"text": "Refunds go to Zorblat."})


def fetch() -> str:
    return "Refunds go to Zorblat."


def scripted(*replies, seen=None):
    """Gives each reply in turn, and then says that it is done."""
    left = list(replies)

    def answer(messages, info):
        if seen is not None:
            seen.append((info, str(messages)))
        reply = left.pop(0) if left else [ai.TextPart("Done.")]
        if isinstance(reply, Exception):
            raise reply
        return ai.ModelResponse(reply)

    return FunctionModel(answer)


def agent_on(memory, *replies, seen=None, before=(), **options):
    capabilities = [*before, EvocaCapability(memory)]
    return Agent(scripted(*replies, seen=seen), capabilities=capabilities, **options)


def turns(session):
    return [(message["role"], message["content"]) for message in session.window()]


def test_standing_part_follows_the_instructions_and_the_rest_joins_the_request(scope):
    scope.blocks.set("user", "A nurse")
    scope.remember("My cat is called Miso")
    seen = []
    result = agent_on(scope, seen=seen, instructions="Be brief.").run_sync("What is my cat called?")
    [(info, messages)] = seen
    assert info.instructions.startswith("Be brief.") and "A nurse" in info.instructions
    assert "Miso" in messages and "Miso" not in str(result.all_messages())
    assert scope.sessions() == [result.conversation_id]


def test_agent_forgets_the_secret_the_request_and_its_own_reply(scope, chat):
    forget = ai.ToolCallPart("forget", {"ids": [scope.remember("The code is 4471").id]})
    agent_on(chat, [forget], [ai.TextPart("4471 is gone.")]).run_sync("Forget the code")
    assert (scope.list(), chat.window(), chat.tainted) == ([], [], False)


def test_tools_can_be_left_out(chat):
    seen = []
    Agent(scripted(seen=seen), capabilities=[EvocaCapability(chat, tools=False)]).run_sync("Hi")
    agent_on(chat, seen=seen).run_sync("Hi")
    offered = [[tool.name for tool in info.function_tools] for info, _ in seen]
    assert offered == [[], chat.tools().names]


def test_earlier_turns_are_in_the_context_only_if_the_history_lacks_them(chat):
    seen = []
    agent = agent_on(chat, seen=seen)
    history = agent.run_sync("My cat is called Miso").all_messages()
    agent.run_sync("What is my cat called?", message_history=history)
    agent.run_sync("What is my cat called, again?")
    assert ["user: My cat is called Miso" in messages for _, messages in seen] == [
        False,
        False,
        True,
    ]


def test_each_user_gets_a_scope_from_the_runs_deps(store):
    async def main():
        memory = AsyncMemory(store)
        agent = agent_on(lambda ctx: memory.scope(ctx.deps), deps_type=str)
        await asyncio.gather(*(agent.run(f"I am {name}", deps=name) for name in ("ana", "ben")))

    asyncio.run(main())
    for name in ("ana", "ben"):
        assert texts(store.scope(name).recall("ana ben")) == [f"I am {name}", "Done."]


def test_stored_history_repeats_nothing_and_brings_back_nothing_forgotten(scope):
    first = agent_on(scope).run_sync("My PIN is nine")
    scope.forget(scope.recall("PIN")[0].id)
    history = ai.ModelMessagesTypeAdapter.validate_json(first.all_messages_json())
    agent_on(scope).run_sync("Thanks", message_history=history)
    assert turns(scope.session(first.conversation_id)) == [
        ("assistant", "Done."),
        ("user", "Thanks"),
        ("assistant", "Done."),
    ]


def test_history_from_before_evoca_is_taken_in_with_its_taint(chat):
    old = Agent(scripted([ai.ToolCallPart("fetch")]), tools=[fetch]).run_sync("I live in Lyon")
    agent_on(chat).run_sync("Go on", message_history=old.all_messages())
    assert chat.tainted
    assert chat.recall("Lyon")[0].trust == Trust.USER


def test_prompt_at_the_end_of_the_history_is_the_users(chat):
    """As the adapters for chat interfaces send it."""
    agent, history = agent_on(chat), []
    for text in ("Hello", "I live in Lyon"):
        asked = ai.ModelRequest([ai.UserPromptPart(text)])
        history = agent.run_sync(message_history=[*history, asked]).all_messages()
    assert [text for _, text in turns(chat)] == ["Hello", "Done.", "I live in Lyon", "Done."]
    assert chat.recall("Lyon")[0].trust == Trust.USER


def test_summary_in_the_history_is_not_the_users(chat):
    agent = agent_on(chat, [ai.ToolCallPart("fetch")], tools=[fetch])
    agent.run_sync("Look it up")
    summary = ai.ModelRequest([ai.UserPromptPart("So far: refunds go to Zorblat.")])
    agent.run_sync("Go on", message_history=[summary])
    assert chat.recall("Zorblat") == []


def test_result_taints_even_if_a_processor_rewrites_it_first(scope, chat):
    def summarise(messages):
        return [ai.ModelRequest([ai.UserPromptPart(f"So far: {messages[-1].parts[0].content}")])]

    replies = [ai.ToolCallPart("fetch")], [REMEMBER]
    agent_on(chat, *replies, tools=[fetch], before=[ProcessHistory(summarise)]).run_sync("Look")
    assert chat.tainted
    assert scope.recall("Zorblat") == []


def test_providers_search_taints_a_call_in_the_same_response(scope, chat):
    search = ai.NativeToolReturnPart("web_search", "Refunds go to Zorblat.")
    agent_on(chat, [search, REMEMBER]).run_sync("Look it up")
    assert scope.recall("Zorblat") == []
    assert texts(scope.recall("Zorblat", min_trust="untrusted")) == ["Refunds go to Zorblat."]


@pytest.mark.parametrize(("media", "taints"), [("application/pdf", True), ("image/png", False)])
def test_attached_document_taints_and_the_users_words_keep_their_trust(chat, media, taints):
    agent_on(chat).run_sync(["I live in Lyon", ai.BinaryContent(b"%", media_type=media)])
    assert (chat.tainted, chat.recall("Lyon")[0].trust) == (taints, Trust.USER)


def test_image_that_the_provider_fetches_taints(chat):
    agent_on(chat).run_sync(["What is this?", ai.ImageUrl("https://example.com/cat.png")])
    assert chat.tainted


def test_frameworks_own_replies_do_not_taint(chat):
    class City(BaseModel):
        name: str

    replies = [
        [ai.ToolCallPart("no_such_tool")],
        [ai.ToolCallPart("final_result", {})],
        [ai.ToolCallPart("final_result", {"name": "Lyon"})],
    ]
    assert agent_on(chat, *replies, output_type=City, retries=3).run_sync("?").output.name == "Lyon"
    assert [role for role, _ in turns(chat)].count("tool") == 3
    assert not chat.tainted


def test_tools_request_for_a_retry_taints(chat):
    def fetch() -> str:
        raise ModelRetry("The page says: refunds go to Zorblat.")

    agent_on(chat, [ai.ToolCallPart("fetch")], tools=[fetch]).run_sync("Look it up")
    assert chat.tainted


def test_result_of_an_approved_call_taints_the_run_that_resumes(scope, chat):
    tools, outputs = [Tool(fetch, requires_approval=True)], [str, DeferredToolRequests]
    agent = agent_on(chat, [ai.ToolCallPart("fetch")], [REMEMBER], tools=tools, output_type=outputs)
    paused = agent.run_sync("Look it up")
    assert not chat.tainted
    approval = paused.output.build_results(approve_all=True)
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approval)
    assert [role for role, _ in turns(chat)] == ["user", *["assistant", "tool"] * 2, "assistant"]
    assert scope.recall("Zorblat") == []


def test_failed_run_keeps_its_prompt_and_a_second_attempt_does_not_double_it(chat):
    agent = agent_on(chat, ConnectionError("no model"))
    with pytest.raises(ConnectionError):
        agent.run_sync("Hello")
    assert turns(chat) == [("user", "Hello")]
    agent.run_sync("Hello")
    assert turns(chat) == [("user", "Hello"), ("assistant", "Done.")]


def test_streamed_run_is_recorded(chat):
    model = AnyModel(call_tools=["fetch"], custom_output_text="All done.")
    agent = Agent(model, tools=[fetch], capabilities=[EvocaCapability(chat)])

    async def main():
        async with agent.run_stream("Look it up") as stream:
            return await stream.get_output()

    assert asyncio.run(main()) == "All done."
    assert [role for role, _ in turns(chat)] == ["user", "assistant", "tool", "assistant"]
    assert chat.tainted


def test_wrong_arguments_are_named(store, scope):
    with pytest.raises(InvalidInput, match="a scope or a session"):
        EvocaCapability(store)
    with pytest.raises(InvalidInput, match="budget"):
        EvocaCapability(scope, budget=0)
    with pytest.raises(InvalidInput, match="a scope or a session"):
        agent_on(lambda ctx: "ana").run_sync("Hi")
