"""Each request begins with the one before it, and a person is asked about held findings."""

from itertools import pairwise

import pytest

from benchmarks.caching import OpenAIAgents, PlainLoop, PydanticAI
from evoca import Memory, Policy, Source
from tests.sessions.test_findings import CAUSE, PROMPT, closed
from tests.support import PAGE, everything_stored, texts

pytestmark = pytest.mark.slow

ADAPTERS = [OpenAIAgents, PydanticAI]
every_way = pytest.mark.parametrize("way", [*ADAPTERS, PlainLoop])


def only_grows(requests):
    return all(after.startswith(before) for before, after in pairwise(requests))


@every_way
def test_requests_only_grow_across_changes_and_restarts_until_a_compaction(way, tmp_path):
    def opened():
        return Memory(tmp_path / "agent.db", policy=Policy(trusted_tools=["crm"]))

    model = way()
    with opened() as memory:
        ana = memory.scope("ana")
        ana.remember("The boiler was serviced by Zorblat")
        old = ana.profile.add("Always answer in French.", category="rule")
        model.ask(ana.session("chat"), "Who serviced the boiler?", "a")
        ana.profile.end(old.id)
        ana.profile.add("Never use emoji.", category="rule")
    with opened() as memory:
        chat = memory.scope("ana").session("chat")
        model.ask(chat, "Remind me who serviced the boiler", "b")
        last = model.requests[-1]
        assert len(model.requests) == 4 and only_grows(model.requests)
        assert [last.count(word) for word in ("Zorblat", "French", "emoji")] == [1, 1, 1]
        assert f"no longer hold: \\u00a7{old.id[:3]}" in last
        assert "Zorblat" not in str(chat.window()) and not chat.tainted
        assert str(texts(chat.recall("Zorblat"))).count("Zorblat") == 1

        assert chat.compact(budget=chat.tokens - 1).evicted == 0
        model.ask(chat, "And when was the boiler serviced?")
        last = model.requests[-1]
        assert "French" not in last and last.index("emoji") < last.index("Who serviced")
        assert last.count("Zorblat") == 1


@every_way
def test_forgetting_and_revoking_reach_what_was_sent(way, target, ana):
    scope, chat = ana, ana.session()
    secret = scope.remember("The boiler code is Quuxly")
    scope.remember("The roof was mended by Zorblat", source=Source.user("ben"))
    model = way()
    model.ask(chat, "What is the boiler code?")
    model.ask(chat, "Who mended the roof?")
    assert "Quuxly" in model.requests[-1] and "Zorblat" in model.requests[-1]
    scope.forget(secret.id)
    scope.revoke(Source.user("ben"))
    model.ask(chat, "Hello")
    assert "Quuxly" not in model.requests[-1] and "Zorblat" not in model.requests[-1]
    assert "quuxly" not in str(everything_stored(target)).lower()


@pytest.mark.parametrize("way", ADAPTERS)
def test_person_decides_on_a_held_finding_and_the_model_sees_only_a_kept_one(way, scope, caplog):
    def ask(session, answer):
        async def on_held(held):
            asked.append(held)
            return answer()

        model.ask(scope.session(session), PROMPT, f"c{len(model.requests)}", on_held=on_held)
        return "toCsv" in model.requests[-2]

    closed(scope)
    model, asked = way(), []
    assert not ask("a", lambda: 1 / 0) and "ZeroDivisionError" in caplog.text
    assert not ask("a", lambda: True) and "'keep', 'drop' or 'later'" in caplog.text
    assert not ask("a", lambda: "later") and not ask("a", lambda: "keep")
    assert len(asked) == 3 and CAUSE in asked[0].text and asked[0].tainted_by == (PAGE,)
    assert ask("b", lambda: "keep") and not scope.session("b").tainted
    assert texts(scope.profile.list(category="finding")) == [CAUSE]


def test_dropped_finding_is_gone(scope, chat):
    closed(scope)
    (model := PydanticAI()).ask(chat, PROMPT, on_held=lambda held: "drop")
    assert scope.review.pending() == [] and "toCsv" not in model.requests[0]
