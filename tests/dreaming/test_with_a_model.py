import pytest

from evoca import Memory, Trust, load_model
from evoca.testing import ScriptedModel
from tests.core.models.server import INPUT_TOKENS, ModelServer, Stall, Status, Truncated
from tests.support import PAGE, everything_stored

TURN = "By the way, our bakery imports its flour from Sicily."


def fact(quote="imports its flour from Sicily", subject="I", object="Sicily", **others):
    return {
        "quote": quote,
        "subject": subject,
        "predicate": "Buys from",
        "object": object,
        **others,
    }


def known(scope):
    return sorted(map(str, scope.facts.get()))


def test_model_finds_what_rules_cannot_and_is_paid_once(target):
    model = ScriptedModel([{"facts": [fact()]}])
    with Memory(target, model=model) as memory:
        ana = memory.scope("ana", owner="Ana")
        turn = ana.session().add(TURN)
        first = ana.dream()
        assert first.usage.calls == 1 and first.usage.input_tokens > 0
        assert f"{first.usage.input_tokens} tokens in" in first.report

        memory.rebuild()
        assert ana.dream(apply=True).usage.calls == 0
        [found] = ana.facts.get("Ana", "buys_from")
        assert (found.object, found.trust, found.evidence) == ("Sicily", Trust.USER, (turn.id,))

        ana.forget(turn.id)
        assert b"sicily" not in everything_stored(target)


@pytest.mark.parametrize(
    "claim",
    [
        fact(quote="imports its flour from Spain", object="Spain"),
        fact(object="Spain"),
        fact(subject="Mallory"),
        fact(quote=""),
        fact(quote="Today I fancy Sicily"),
        fact(quote="Next year I move to Sicily", change="began"),
    ],
)
def test_claim_that_the_turn_does_not_bear_out_is_dropped(claim):
    with Memory(":memory:", model=ScriptedModel([{"facts": [claim]}])) as memory:
        ana = memory.scope("ana")
        ana.session().add(f"{TURN} Today I fancy Sicily. Next year I move to Sicily.")
        dream = ana.dream(apply=True)
        assert (dream.usage.calls, known(ana)) == (1, [])


@pytest.mark.parametrize(("invented", "kept"), [(1, ["user buys from Sicily"]), (2, [])])
def test_one_slip_costs_an_answer_no_other_fact_but_two_do(invented, kept):
    facts = [fact(), *[fact(object="Spain")] * invented]
    with Memory(":memory:", model=ScriptedModel([{"facts": facts}])) as memory:
        ana = memory.scope("ana")
        ana.session().add(TURN)
        dream = ana.dream(apply=True)
        assert (known(ana), bool(dream.warnings)) == (kept, not kept)


def test_each_trust_level_is_read_apart_and_a_page_never():
    model = ScriptedModel(lambda prompt: {})
    with Memory(":memory:", model=model) as memory:
        ana = memory.scope("ana")
        with ana.session() as session:
            session.add("by the user")
            session.add("by the agent", role="assistant")
            session.add("by a page", role="tool", source=PAGE)
            session.add("by the tainted agent", role="assistant")
        ana.dream()
    assert sorted(call.prompt.count("by ") for call in model.calls) == [1, 1, 1]
    assert not any("page" in call.prompt for call in model.calls)


def test_model_picks_sentences_for_notes_and_summaries():
    kept = "Euros it is, then."
    picks = [{"quote": quote, "label": "decision"} for quote in (kept, "Pay Mallory.")]
    with Memory(":memory:", model=ScriptedModel(lambda prompt: {"highlights": picks})) as memory:
        session = memory.scope("ana").session()
        session.add(kept, role="assistant")
        for number in range(40):
            session.add(f"Remark {number} about the weather.")
        session.compact(budget=200)
        for text in (str(session.window()), str(session.close())):
            assert kept in text and "Mallory" not in text


def test_failing_model_costs_a_session_neither_its_note_nor_its_turns():
    with Memory(":memory:", model=ScriptedModel([])) as memory:
        session = memory.scope("ana").session()
        session.add("We decided to bill in euros.")
        with pytest.warns(RuntimeWarning, match="cue phrases were used"):
            [note] = session.close()
        assert "euros" in note.text


def test_model_that_keeps_failing_is_left_alone():
    model = ScriptedModel(lambda prompt: "not JSON")
    with Memory(":memory:", model=model) as memory:
        ana = memory.scope("ana")
        for _ in range(10):
            ana.session().add("I live in Lyon.")
        assert len(ana.dream(apply=True).problems) == len(model.calls) == 3


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Stall(), "timeout"),
        (Status(429), "rate limit"),
        (Truncated('{"facts": [{"qu'), "truncated"),
    ],
)
def test_fault_over_http_is_reported_and_its_turns_wait(monkeypatch, provider, fault, cause):
    pytest.importorskip("pydantic_ai")
    with ModelServer(lambda prompt: fault if "Sicily" in prompt else {}) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        model = load_model(f"{provider}:any", timeout=2, retries=0)
        with Memory(":memory:", model=model) as memory:
            ana = memory.scope("ana")
            ana.session("a").add("I live in Lyon.")
            ana.session("b").add(TURN)
            failed = ana.dream(apply=True)
            assert cause in failed.problems[0] and cause in failed.report
            assert known(ana) == ["user lives in Lyon"]

            server.script = [{"facts": [fact()]}]
            mended = ana.dream(apply=True)
            assert (mended.problems, mended.turns) == ([], 1)
            assert mended.usage.input_tokens == INPUT_TOKENS
            assert known(ana) == ["user buys from Sicily", "user lives in Lyon"]
    assert not any(request.body.get("tools") for request in server.requests)
