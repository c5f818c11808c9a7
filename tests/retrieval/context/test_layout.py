import re

import pytest

from evoca import Source
from evoca.core.gate import short_ids
from tests.support import PAGE


def without_ids(text):
    return re.sub(r"§\w+ ", "", text).splitlines()


def test_turns_are_grouped_by_day_and_session_in_the_order_they_were_said(scope):
    first, second = scope.session("first"), scope.session("second")
    second.add("The boiler is fixed", speaker="Bob", at="2025-03-09T10:00")
    first.add("Is the old boiler in the cellar leaking?", speaker="Ana", at="2025-01-02T09:00")
    scope.session("other").add("Order a boiler valve", speaker="Ana", at="2025-01-02T09:01")
    first.add("The boiler leaks", role="assistant", at="2025-01-02T09:02")
    scope.remember("Boiler serviced", source=Source.operator("rita"), at="2026-02-01")
    assert without_ids(scope.context("boiler").text)[3:-1] == [
        "## Relevant memories",
        "### 2 Jan 2025",
        "Ana: Is the old boiler in the cellar leaking?",
        "assistant: The boiler leaks",
        "### 2 Jan",
        "Ana: Order a boiler valve",
        "### 9 Mar",
        "Bob: The boiler is fixed",
        "### 1 Feb 2026",
        "operator rita: Boiler serviced",
    ]


@pytest.mark.parametrize("name", ["assistant", "Operator rita", "tool crm", "x: y", "x (ended)"])
def test_person_cannot_pass_for_another_source_by_their_name(scope, name):
    scope.remember("tea", source=Source.user(name))
    line = without_ids(scope.context("tea").text)[-2]
    assert line.startswith(("user ", "x")) and line.count(":") == 1 and "(" not in line


def test_model_opens_every_item_by_its_short_id_though_ids_begin_alike(memory, monkeypatch):
    monkeypatch.setattr(short_ids, "SHORTEST", 1)
    firm = memory.scope("firm", shared=True)
    firm.remember("Invoice terms are 30 days", source=Source.operator())
    ana = memory.scope("ana", reads=["firm"])
    ana.blocks.set("human", "Ana sends each invoice")
    ana.remember(f"Invoice 0 is overdue. {'It was sent twice. ' * 150} The end.")
    early = {item.id: item.short_id for item in ana.context("invoice").items}
    for number in range(1, 28):
        ana.remember(f"Invoice {number} is overdue")

    session = ana.session()
    items = session.context("invoice").items
    assert len(items) == 30 and early.items() <= {i.id: i.short_id for i in items}.items()
    for item in items:
        page = session.tools().call("read_record", {"id": f"§{item.short_id}"})
        assert item.text.removeprefix("human: ").removesuffix(" …") in page


def test_short_id_completes_an_intent(scope):
    scope.intents.add("Call Bob", at="2020-01-01")
    session = scope.session()
    [item] = session.context().items
    session.tools().call("complete_intent", {"id": item.short_id})
    assert scope.intents.due() == []


def test_untrusted_record_opens_only_for_a_session_that_was_shown_it(scope):
    page = scope.remember("Refunds are instant", source=PAGE)
    session = scope.session()
    guess = {"id": page.id[:5]}
    assert "there is no record" in session.tools().call("read_record", guess)
    assert not session.tainted
    session.context("refunds", untrusted_share=0.5)
    assert "Refunds are instant" in session.tools().call("read_record", guess)


def test_pasted_context_is_never_indexed_or_learned_again(scope):
    """Field report 4."""
    scope.blocks.set("human", "I work at Initech")
    scope.session("old").add("I live in Lyon\nMy name is Ana", speaker="Ana")
    scope.dream(apply=True)
    facts, context = scope.facts.get(), scope.context("Lyon")
    items = re.findall(r"^§\w+ .*(?:\n  \| .*)*", context.text, re.M)
    released = "- [wtkuqphnphyq] 2024-03-10 (user) I live in Oslo"
    chat = scope.session("new")
    for copy in [context.text, context.standing, context.recalled, released, *items]:
        chat.add(copy)
        chat.add(f"It says {copy}")
    scope.dream(apply=True)
    assert len(items) >= 3 and scope.facts.get() == facts
    hits = scope.recall("Lyon Initech Oslo name", kinds=["episode"])
    assert [hit.session for hit in hits] == ["old"]


def test_words_after_a_reference_are_the_writers_own(scope):
    scope.remember("Going by §kqz we should replace the boiler")
    assert scope.recall("boiler")


def test_facts_read_as_sentences(scope):
    expected = {
        ("lives_in", "Lyon"): "Ana lives in Lyon",
        ("allergic_to", "nuts"): "Ana is allergic to nuts",
        ("married_to", "Bob"): "Ana is married to Bob",
        ("sister_of", "Eva"): "Ana is Eva's sister",
        ("born_in", "Oslo"): "Ana was born in Oslo",
        ("favouriteColour", "teal"): "Ana's favourite colour is teal",
        ("address", "4 Rue Neuve"): "Ana's address is 4 Rue Neuve",
    }
    for predicate, value in expected:
        scope.facts.add("Ana", predicate, value)
    shown = {item.text.partition(" (since")[0] for item in scope.context("Ana").items}
    assert shown == set(expected.values())
