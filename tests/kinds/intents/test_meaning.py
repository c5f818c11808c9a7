"""Matching by meaning, with an embedder small enough to reason about."""

import pytest

from evoca import Memory, Trust
from tests.support import PAGE

THEMES = [("money", "broke", "debt"), ("travel", "flight"), ("law", "ley")]


class Themes:
    """One dimension for each theme, and a last one for everything else."""

    def __init__(self):
        self.seen, self.broken = [], False

    def embed(self, texts):
        if self.broken:
            raise RuntimeError("the model is down")
        self.seen += [text.encode().decode() for text in texts]  # as strict as a real tokenizer
        counts = [[sum(w in text.lower() for w in theme) for theme in THEMES] for text in texts]
        return [[*row, not any(row)] for row in counts]


@pytest.fixture
def model():
    return Themes()


@pytest.fixture
def ana(target, clock, model):
    with Memory(target, clock=clock, embedder=model) as memory:
        yield memory.scope("ana")
        assert memory.verify(views=True).ok


def due(scope):
    return [intent.then for intent in scope.intents.due()]


def test_topic_fires_on_other_words_for_it(ana, model):
    ana.session().add("I was broke before you asked")
    ana.intents.add("topic", when="when we talk about money")
    ana.intents.add("asked", mentions="money", by_meaning=True)
    ana.intents.add("literal", when="when money is mentioned")
    ana.intents.add("declined", when="when we talk about money", by_meaning=False)
    ana.intents.add("numbered", when="when we talk about law 21")
    ana.intents.add("from Ben", when="when Ben talks about money")
    ana.session().add("My flight is late, under ley 19")
    ana.session().add("Are you in debt?", role="assistant")
    assert model.seen == []
    assert due(ana) == []

    ana.session().add("Nice \ud800 weather. I am broke, though.", role="tool", source=PAGE)
    assert due(ana) == ["topic", "asked"]
    assert ana.context("zebras").trust == Trust.USER


def test_similarity_sets_how_close_a_turn_must_be(ana):
    ana.intents.add("near", mentions="money", by_meaning=0.7)
    ana.intents.add("nearer", mentions="money", by_meaning=0.8)
    ana.session().add("a flight on debt")
    assert due(ana) == ["near"]


def test_model_that_finds_all_texts_alike_fires_only_on_the_topic():
    class Crowded(Themes):
        def embed(self, texts):
            return [[*vector, 2] for vector in super().embed(texts)]  # no cosine is under 0.8

    with Memory(":memory:", embedder=Crowded()) as memory:
        ana = memory.scope("ana")
        ana.intents.add("act", when="when we talk about money")
        ana.session().add("My flight is late")
        assert due(ana) == []
        ana.session().add("I am broke")
        assert due(ana) == ["act"]


def test_failing_embedder_only_delays_a_firing(ana, model, caplog):
    ana.intents.add("meaning", when="when we talk about money")
    ana.intents.add("words", when="when we talk about debt")
    model.broken = True
    ana.session().add("I am in debt")
    assert due(ana) == ["words"]
    assert "the embedder failed" in caplog.text
    model.broken = False
    assert due(ana) == ["meaning", "words"]


def test_turn_fires_a_standing_intent_once(ana, clock):
    id = ana.intents.add("act", when="whenever we talk about money").id
    ana.session().add("I am broke")
    ana.intents.done(id)
    ana.session().add("still broke")
    clock.advance(hours=2)
    assert due(ana) == []
    ana.session().add("broke again")
    assert due(ana) == ["act"]


def test_new_process_goes_on_where_the_last_stopped(ana, model, target, clock):
    ana.intents.add("act", when="when we talk about money")
    session = ana.session()
    for number in range(70):
        session.add(f"turn {number}")
    assert due(ana) == due(ana) == []
    assert sum(text.startswith("turn") for text in model.seen) == 70

    session.add("I am broke")
    fresh = Themes()
    with Memory(target, clock=clock, embedder=fresh) as memory:
        assert due(memory.scope("ana")) == ["act"]
    assert sum(text.startswith("turn") for text in fresh.seen) == 6


def test_receipt_says_when_there_is_no_embedder(scope):
    assert "no embedder" in scope.intents.add("act", mentions="money", by_meaning=True).reason
    scope.session().add("money")
    assert due(scope) == ["act"]
