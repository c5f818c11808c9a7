"""How much of a chat's requests a provider could cache: `python -m benchmarks.caching`.

Each way of using Evoca holds the same chat of 20 prompts with a scripted model. Every fourth prompt
leads to a tool call, and each recalls other memories than the one before. What is cacheable of a
request is the start that it shares with the last: its instructions, and then its messages. Run it
with an older `evoca` to compare.
"""

import asyncio
import json
from collections.abc import Callable
from itertools import pairwise
from os.path import commonprefix

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic_ai import messages as ai
from pydantic_ai.models.function import FunctionModel

from evoca import Memory, Policy, Session
from evoca.integrations.openai_agents import EvocaSession
from evoca.integrations.pydantic_ai import EvocaCapability

SUBJECTS = ["boiler", "passport", "garden", "mortgage", "bicycle", "piano", "roof", "dentist"]
REPLY = "Here is what I would do next, and why it seems the best of the choices. " * 4
OWN = "You are a brief assistant."


def crm() -> str:
    return "Nothing is overdue."


class Chat:
    """`ask` runs one prompt, after a tool call if given its id, and adds to `requests`."""

    def __init__(self) -> None:
        self.requests: list[str] = []

    def note(self, instructions: str | None, messages: list) -> None:
        self.requests.append("\n".join(map(json.dumps, [instructions, *messages])))


class OpenAIAgents(Chat):
    def ask(self, chat: Session, prompt: str, call: str = "", **options) -> None:
        steps = [[function_call("crm", {}, call_id=call)]] if call else []
        reply = assistant_message(REPLY, item_id=f"msg{len(self.requests)}")
        model, session = ScriptedModel([*steps, [reply]]), EvocaSession(chat)
        agent = agents.Agent("a", instructions=OWN, model=model, tools=[agents.function_tool(crm)])
        config = agents.RunConfig(tracing_disabled=True)
        agent = session.equip(agent, **options)
        asyncio.run(agents.Runner.run(agent, prompt, session=session, run_config=config))
        for each in model.calls:
            self.note(each.system_instructions, each.input)


class PydanticAI(Chat):
    history = b"[]"

    def ask(self, chat: Session, prompt: str, call: str = "", **options) -> None:
        steps = [[ai.ToolCallPart("crm", {}, call)]] if call else []

        def model(messages, info):
            parts = [part for message in messages for part in message.parts]
            sent = [(p.part_kind, getattr(p, "content", None) or p.tool_call_id) for p in parts]
            self.note(info.instructions, sent)
            return ai.ModelResponse(steps.pop() if steps else [ai.TextPart(REPLY)])

        memory = EvocaCapability(chat, **options)
        agent = pydantic_ai.Agent(
            FunctionModel(model), instructions=OWN, tools=[crm], capabilities=[memory]
        )
        history = ai.ModelMessagesTypeAdapter.validate_json(self.history)
        self.history = agent.run_sync(prompt, message_history=history).all_messages_json()


class PlainLoop(Chat):
    def ask(self, chat: Session, prompt: str, call: str = "") -> None:
        chat.add(prompt)
        if call:
            self.send(chat, prompt)
            calls = [{"id": call, "name": "crm", "arguments": "{}"}]
            chat.add("", role="assistant", tool_calls=calls)
            chat.add(crm(), role="tool", tool_call_id=call)
        self.send(chat, prompt)
        chat.add(REPLY, role="assistant")

    def send(self, chat: Session, prompt: str) -> None:
        self.note(OWN, chat.prompt().messages)


class ContextInInstructions(PlainLoop):
    def send(self, chat: Session, prompt: str) -> None:
        self.note(f"{OWN}\n\n{chat.context(prompt).text}", chat.window())


def measure(way: Callable[[], Chat], budget: int | None) -> str:
    with Memory(":memory:", policy=Policy(trusted_tools=["crm"])) as memory:
        ana, chat = memory.scope("ana"), way()
        ana.blocks.set("user", "Ana is a nurse in Lyon, and likes short answers.")
        for number in range(48):
            subject = SUBJECTS[number % len(SUBJECTS)]
            ana.remember(f"On day {number} I paid {number * 7 + 20} euros for the {subject}.")
        for number in range(20):
            prompt = f"Tell me about the {SUBJECTS[number % len(SUBJECTS)]}."
            chat.ask(ana.session("chat", budget=budget), prompt, f"c{number}" * (number % 4 == 3))
    pairs, total = list(pairwise(chat.requests)), sum(map(len, chat.requests))
    shared = sum(len(commonprefix(pair)) for pair in pairs)  # noqa: RUF071
    whole = sum(after.startswith(before) for before, after in pairs)
    return (
        f"{shared / total:.1%} cacheable, {total - shared:,} of {total:,} characters not; "
        f"{whole} of {len(pairs)} requests begin with the one before"
    )


if __name__ == "__main__":
    loops = [PlainLoop] if hasattr(Session, "prompt") else []
    for budget in (None, 2000):
        for way in (OpenAIAgents, PydanticAI, *loops, ContextInInstructions):
            print(f"{way.__name__}, window budget {budget}: {measure(way, budget)}")
