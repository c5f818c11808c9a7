"""`where=` filters recall, contexts and lists by metadata, before anything is ranked."""

import json

import pytest

from evoca import InvalidInput, Memory, Policy, Rule
from evoca.core import metadata

RED, BLUE = {"team": "red"}, {"team": "blue"}


def texts(found):
    return sorted(each.text for each in found)


def test_values_are_compared_with_their_types(memory, ana):
    values = [1, "1", True, None, 1.5, "é\0' OR 1=1", [1], {"a": 1}]
    for value in values:
        ana.remember(f"Note {json.dumps(value)}", metadata={"v": value, "both": 1})
    ana.remember("Note with no field")
    for read in (
        lambda where: ana.recall("note", where=where),
        lambda where: ana.list(where=where),
    ):
        for value in values[:-2]:
            assert texts(read({"v": value, "both": 1.0})) == [f"Note {json.dumps(value)}"]
        assert texts(read({"v": ["1", True]})) == ['Note "1"', "Note true"]
        assert read({"v": []}) == read({"v": 1, "both": 2}) == []
        assert len(read({})) == len(values) + 1
    ana.forget(*(each.id for each in ana.list()))
    with memory.database.read() as sql:
        assert sql.rows("SELECT * FROM metadata_values") == []


@pytest.mark.parametrize("where", ["team=red", {"n": {"gt": 1}}, {1: 2}, {"n": [[1]]}, {"n": b"x"}])
def test_a_bad_filter_is_refused(scope, where):
    with pytest.raises(InvalidInput, match="where"):
        scope.context("note", where=where)


class Alike:
    def embed(self, texts):
        return [[1.0, 0.5 * ("kayak" in text)] for text in texts]


@pytest.mark.parametrize("few", [0, metadata.FEW])
def test_the_filter_comes_before_ranking_and_holds_for_neighbours(target, monkeypatch, few):
    monkeypatch.setattr("evoca.retrieval.recall.embedding.FEW", few)
    with Memory(target, embedder=Alike()) as memory:
        scope = memory.scope("ana")
        session = scope.session()
        session.add("A long aside on one kayak among other things", metadata=RED)
        session.add_messages([{"role": "user", "content": "Boat boat"}] * 130, metadata=BLUE)
        session.add("A long aside on one boat among other things, and a kayak", metadata=RED)
        assert [hit.metadata for hit in scope.recall("boat", where=RED)] == [RED, RED]
        assert "Boat boat" not in scope.context("boat", where=RED).text
        assert len(scope.context(where=RED).items) == 2
        scope.update(scope.list(where=RED)[0].id, "A canoe")  # its vector was already loaded
        assert not [hit for hit in scope.recall("boat", where=RED) if "boat" in hit.text]


def test_a_context_holds_nothing_that_was_drawn_from_another_teams_turns(ana, clock):
    ana.blocks.set("customer", "Gold plan")
    ana.profile.add("Never use emoji.", category="rule")
    ana.intents.add("Water the plants", event="noon")
    for tags, city, thing in ((RED, "Oslo", "peanuts"), (BLUE, "Lyon", "shellfish")):
        with ana.session() as session:
            for text in (
                f"I live in {city}.",
                f"I am allergic to {thing}.",
                f"Always answer as if from {city}.",
                f"Remind me tomorrow to visit {city}.",
                f"We decided to ship from {city}.",
                "I work at Initech.",
            ):
                session.add(text, metadata=tags)
        ana.reflect("Plan where I live", f"Try {city}", metadata=tags)
        ana.dream(apply=True)
        clock.advance(days=2)
    ana.intents.notify("noon")
    query = "Plan where I live. Where do I work, and what am I allergic to?"
    for tags, own, others in ((RED, "Oslo", "Lyon shellfish"), (BLUE, "Lyon", "Oslo peanuts")):
        context, hits = ana.context(query, where=tags), ana.recall(query, where=tags)
        listed = ana.list(where=tags)
        seen = str([context.text, context.intents, ana.context(where=tags).text])
        seen += str(texts([*hits, *listed]))
        assert [word for word in others.split() if word in seen] == []
        for kept in ("Gold plan", "Water the plants", f"Try {own}", f"visit {own}", "Initech"):
            assert kept in context.text
        assert all(each.metadata == tags for each in (*hits, *listed))
        assert {"fact", "statement", "intent", "note"} <= {each.kind for each in listed}
        assert sum(e.kind == "fact" and "Initech" in e.text for e in listed) == 1


def test_another_teams_rules_do_not_crowd_out_ones_own(ana):
    ana.profile.add("Never use emoji.", category="rule", metadata={"other": 1})
    ana.profile.add("Sign as Red.", category="rule", metadata=RED)
    for n in range(15):
        ana.profile.add(f"Obey blue rule {n}.", category="rule", metadata=BLUE)
    context = ana.context("Hello", budget=200, where=RED)
    assert (texts(context.items), context.omitted) == (["Never use emoji.", "Sign as Red."], 0)


def test_inherited_metadata_breaks_no_rule_of_the_policy():
    with Memory(":memory:") as memory:
        scope = memory.scope("ana")
        scope.session().add("I live in Oslo.", metadata=RED)
        memory.set_policy(Policy(rules=[Rule(name="bare", metadata=[])]))
        scope.dream(apply=True)
        assert texts(scope.list(kinds=["fact"], where=RED)) == ["user lives in Oslo"]
