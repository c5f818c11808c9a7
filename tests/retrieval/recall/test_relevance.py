"""A hit's relevance says whether the scope holds anything on the subject."""

import json

import pytest

from evoca import Memory

CHORES = [
    "Buy a new filter for the kettle",
    "Take the bins out early on Monday",
    "The plumber is called Marek",
    "My dog is Rex",
    "The spare key is under the blue pot",
]
HAIKU = "Write a new haiku about early autumn rain"


def best(scope, query):
    return max(hit.relevance for hit in scope.recall(query))


@pytest.mark.parametrize("as_turns", [False, True])
def test_stray_words_are_not_relevant_and_a_question_is(scope, as_turns):
    for chore in CHORES:
        (scope.session("s").add if as_turns else scope.remember)(chore)
    assert 0 < best(scope, HAIKU) < 0.35
    assert best(scope, "What is my dog's name?") > 0.35
    assert best(scope, "Where is the spare key?") == 1


def test_only_record_is_relevant_to_a_question_with_a_word_that_it_lacks(scope):
    scope.remember("My dog is Rex")
    assert best(scope, "What is my dog's name?") > 0.35


def test_reply_is_as_relevant_as_its_question(scope):
    for line in ("How long have you been married?", "Five years already!"):
        scope.session("s").add(line)
    assert [hit.relevance for hit in scope.recall("married")] == [1, 1]


def test_fact_that_shares_a_stray_word_is_not_relevant(scope):
    scope.facts.add("Ana", "lives_in", "New York")
    assert 0 < best(scope, HAIKU) < 0.35
    assert best(scope, "Where does Ana live?") > 0.9


class Pets:
    """Knows one subject, and keeps the queries that it is given."""

    def __init__(self):
        self.queries = []

    def embed(self, texts):
        return [[1, 0] if "dog" in text or "puppy" in text else [0, 1] for text in texts]

    def embed_query(self, text):
        self.queries.append(text)
        return self.embed([text])[0]


def test_meaning_makes_relevant_and_a_context_embeds_its_query_once():
    with Memory(":memory:", embedder=(pets := Pets())) as memory:
        scope = memory.scope("ana")
        for chore in CHORES:
            scope.remember(chore)
        assert "Rex" in scope.context("puppy", untrusted_share=0.2).text
        assert pets.queries == ["puppy"]
        assert best(scope, "puppy") == 1


def test_command_gives_relevance(evoca):
    evoca("remember", "the zebra escaped")
    assert json.loads(evoca("recall", "zebra", "--json").stdout)[0]["relevance"] == 1
