"""`session.prompt`: the window with the context in it, for a loop that is written by hand."""

import json
from itertools import pairwise

import pytest

from evoca import Memory, Policy
from tests.sessions.messages.providers import check, signed

THOUGHT = {"type": "thinking", "thinking": "Let me see."}
PROMPTS = ["Who serviced the boiler?", "thanks", "Who mended the roof?"]


@pytest.mark.parametrize("format", ["openai", "responses", "anthropic"])
def test_each_request_is_valid_and_begins_with_the_one_before(format):
    def answer(block):
        requests.append(messages := ana.session("chat").prompt(format).messages)
        check(messages, format)
        thinking = signed(messages, [THOUGHT])["content"] if format == "anthropic" else []
        ana.session("chat").add_message({"role": "assistant", "content": [*thinking, block]})

    with Memory(":memory:", policy=Policy(trusted_tools=["crm"])) as memory:
        ana, requests = memory.scope("ana"), []
        ana.profile.add("Always answer in French.", category="rule")
        ana.remember("The boiler was serviced by Zorblat")
        ana.remember("The roof was mended by Quuxly")
        for number, prompt in enumerate(PROMPTS):
            ana.session("chat").add(prompt)
            answer({"type": "tool_use", "id": f"c{number}", "name": "crm", "input": {}})
            ana.profile.add(f"Never use emoji {number}.", category="rule")
            ana.session("chat").add("Nothing", role="tool", tool_call_id=f"c{number}")
            answer({"type": "text", "text": "Voilà."})

    assert all(after[: len(before)] == before for before, after in pairwise(requests))
    last = json.dumps(requests[-1])
    assert [last.count(word) for word in ("French", "Zorblat", "Quuxly", "emoji")] == [1, 1, 1, 3]
    assert last.count("Let me see.") == (5 if format == "anthropic" else 0)


def test_the_context_in_a_prompt_is_no_turn_and_goes_when_it_is_forgotten(scope):
    secret, chat = scope.remember("The boiler code is Quuxly"), scope.session()
    assert chat.prompt().messages == []
    chat.add("What is the boiler code?")
    prompt = chat.prompt()
    assert [item.id for item in prompt.context.items] == [secret.id]
    assert "Quuxly" in str(prompt.messages) and "Quuxly" not in str(chat.window())
    scope.forget(secret.id)
    assert chat.prompt().messages == chat.window()
