"""Every kind of memory, written from a run."""

import pytest

from evoca import Trust
from tests.runs.helpers import finish
from tests.support import PAGE


@pytest.mark.parametrize("place", ["step", "body"])
@pytest.mark.parametrize("source", [None, PAGE])
def test_each_kind_is_written_once_and_takes_the_taint(memory, ana, place, source):
    def learn(scope):
        scope.facts.add("Ana", "lives_in", "Oslo")
        scope.intents.add("ask about tea", mentions=["tea"])
        scope.blocks.set("persona", "Be brief")
        scope.skills.add("brew-tea", "How to brew tea", "Boil water")
        scope.reflect("brew tea", "warm the pot")
        return scope.session("chat").tools().call("remember", {"text": "likes oolong"})

    def flow(run):
        run.step("fetch", str, source=source)
        run.step("learn", learn, run.scope) if place == "step" else learn(run.scope)
        run.sleep("pause", 0)
        with run.scope.session("chat", budget=500) as session:
            session.add("We decided to buy tea")
            run.step("context", lambda: session.context("tea", projections=["runs"]).tokens)
        run.sleep("pause", 0)

    view = finish(memory, flow)
    assert (view.status, view.error) == ("completed", None)
    found = [ana.facts.get(), ana.intents.list(), ana.reflections("brew tea"), ana.recall("oolong")]
    assert [len(each) for each in found] == [0 if source else 1] * 4
    assert len(ana.review.pending()) >= 4 if source else len(ana.review.pending()) == 1
    assert view.trust == (Trust.UNTRUSTED if source else Trust.AGENT)
    assert memory.verify(views=True).ok


def test_wrong_tool_call_in_a_step_is_answered_and_fails_nothing(memory):
    def flow(run):
        tools = run.scope.session("chat").tools()
        (name,) = [t["name"] for t in tools.anthropic() if "complete" in t["name"]]
        return run.step("tool", tools.call, name, {"id": "nosuchintent"})

    view = finish(memory, flow)
    assert view.status == "completed" and "nosuchintent" in view.result
