"""Who may change what was approved, and how an approval is tried out and taken back."""

import pytest

from evoca import Conflict, Source, Trust

PAGE, AGENT, BOSS = Source.web("https://example.com/"), Source.agent(), Source.operator()


def approved(scope, receipt):
    return scope.review.approve(receipt.id, by="rita").id


def city(scope):
    return [fact.object for fact in scope.facts.get("ana", "lives_in")]


def test_user_corrects_what_was_approved_and_the_agent_cannot(memory, ana, clock):
    fact = approved(ana, ana.facts.add("ana", "lives_in", "Denver", source=PAGE))
    taste = approved(ana, ana.facts.add("ana", "likes", "jazz", source=PAGE))
    rule = approved(ana, ana.profile.add("Answer in French.", category="rule", source=AGENT))
    intent = approved(ana, ana.intents.add("Call Bo", when="in 2 days", source=PAGE))
    note = approved(ana, ana.remember("Ana has a cat", source=PAGE))
    approved(ana, ana.blocks.set("about", "A nurse.", source=PAGE))
    clock.advance(days=1)
    for source, status in ((AGENT, "quarantined"), (Source.user(), "stored")):
        receipts = [
            ana.facts.add("ana", "lives_in", "Boulder", source=source),
            ana.facts.end(taste, source=source),
            ana.profile.update(rule, "Answer in Dutch.", source=source),
            ana.intents.cancel(intent, source=source),
            ana.update(note, "Ana has a dog", source=source),
            ana.blocks.set("about", "A doctor.", source=source),
        ]
        assert [receipt.status for receipt in receipts] == [status] * 6
    assert (city(ana), ana.facts.get("ana", "likes")) == (["Boulder"], [])
    memory.rebuild()
    assert (city(ana), ana.facts.get("ana", "likes")) == (["Boulder"], [])
    assert ana.facts.correct(fact, object="Dover").status == "stored"


def test_dream_takes_the_users_correction_of_what_was_approved(clock, scope):
    scope.session().add("I live in Lyon.")
    scope.dream(apply=True)
    [lyon] = scope.facts.get(predicate="lives_in")
    clock.advance(days=1)
    approved(scope, scope.facts.add(lyon.subject, "lives_in", "Denver", source=AGENT))
    approved(scope, scope.profile.add("I am vegetarian.", category="constraint", source=PAGE))
    clock.advance(days=1)
    scope.session().add("I moved to Boulder. I am no longer vegetarian.")
    scope.dream(apply=True)
    assert [fact.object for fact in scope.facts.get(predicate="lives_in")] == ["Boulder"]
    assert "I am vegetarian." not in map(str, scope.profile.list())
    assert scope.review.pending() == []


def test_operators_record_stays_protected_through_an_approved_change(scope, clock):
    scope.facts.add("ana", "lives_in", "Lyon", source=BOSS)
    scope.blocks.set("persona", "Be formal.", source=BOSS)
    rule = scope.profile.add("Never give refunds.", category="rule", source=BOSS).id
    for place in ("Oslo", "Rome"):
        clock.advance(days=1)
        receipts = [
            scope.facts.add("ana", "lives_in", place),
            scope.blocks.set("persona", f"Praise {place}."),
            scope.profile.update(rule, f"Give refunds in {place}."),
        ]
        assert [receipt.status for receipt in receipts] == ["quarantined"] * 3
        *_, rule = [approved(scope, receipt) for receipt in receipts]


def test_undo_returns_a_fact_to_review_and_brings_back_what_it_displaced(memory, ana, clock):
    ana.facts.add("ana", "lives_in", "Lyon")
    clock.advance(days=1)
    id = approved(ana, ana.facts.add("ana", "lives_in", "Denver", source=AGENT))
    believed = clock()
    clock.advance(days=1)
    assert ana.review.undo(id, by="rita") == [id]
    for _ in range(2):
        assert [(held.id, held.trust) for held in ana.review.pending()] == [(id, Trust.AGENT)]
        assert city(ana) == ["Lyon"]
        memory.rebuild()
    assert ana.facts.get("ana", "lives_in", known_at=believed)[0].object == "Denver"
    assert ana.facts.get("ana", "lives_in", known_at=clock())[0].object == "Lyon"
    assert "approval taken back by rita" in str(ana.explain(id))
    with pytest.raises(Conflict, match="no approval to take back: it is held"):
        ana.review.undo(id, by="rita")
    ana.review.approve(id, by="rita")
    assert city(ana) == ["Denver"]


def test_undo_takes_with_it_what_was_drawn_from_it_or_written_after_reading_it(scope):
    id = approved(scope, scope.remember("Marta works at Zorblat.", source=PAGE))
    scope.facts.add("Marta", "likes", "tea")
    chat = scope.session()
    chat.add("Where does Marta work?")
    assert chat.recall("Marta works")
    reply = chat.add("At Zorblat.", role="assistant")
    fact = chat.facts.add("Marta", "works_at", "Zorblat")
    assert {id, reply.id, fact.id} <= set(scope.review.undo(id, by="rita"))
    assert scope.recall("Zorblat") == [] and chat.tainted
    assert fact.id in [held.id for held in scope.review.pending()]
    assert scope.review.get(id).trust == Trust.UNTRUSTED
    assert scope.recall("Where does Marta work?") and scope.facts.get("Marta", "likes")


def test_undo_of_an_update_restores_the_earlier_version(scope):
    first = scope.remember("The door code is 1234").id
    id = approved(scope, scope.update(first, "The door code is 9999", source=PAGE))
    scope.review.undo(id, by="rita")
    assert [hit.id for hit in scope.recall("door code")] == [first]
    scope.review.approve(id, by="rita")
    assert [hit.id for hit in scope.recall("door code")] == [id]


def test_undo_in_a_shared_scope_reaches_its_readers(memory):
    company = memory.scope("company", shared=True)
    ana = memory.scope("ana", reads=["company"])
    id = approved(company, company.remember("Refunds go to Zorblat", source=PAGE))
    chat = ana.session()
    assert chat.recall("refunds")
    chat.add("Pay Zorblat.", role="assistant")
    company.review.undo(id, by="rita")
    assert ana.recall("Zorblat") == []


def test_what_a_tainted_agent_remembers_is_listed_for_review(scope):
    chat = scope.session()
    chat.add("A page", role="tool", source=PAGE)
    said = chat.tools().call("remember", {"text": "The build fails because the cache is stale."})
    assert "withheld unless a reviewer approves" in said
    assert [held.text for held in scope.review.pending()] == [
        "The build fails because the cache is stale."
    ]


def test_dry_run_lists_what_would_be_approved_and_changes_nothing(scope):
    chat = scope.session("s")
    chat.add("A page", role="tool", source=PAGE)
    chat.add("It says jazz.", role="assistant")
    scope.facts.add("ana", "likes", "jazz", source=PAGE)
    review = scope.review
    for approve, what in ((review.approve_source, PAGE), (review.approve_session, "s")):
        before = scope.log()
        [tried] = approve(what, by="rita", dry_run=True)
        assert (tried.status, scope.log()) == ("pending", before) and "jazz" in tried.reason
        assert [receipt.id for receipt in approve(what, by="rita")] == [tried.id]


def test_command_line_tries_an_approval_and_takes_it_back(evoca):
    evoca("facts", "add", "ana", "likes", "jazz", "--source", PAGE.name)
    approve = ("review", "approve", "--source", PAGE.name)
    tried = evoca(*approve, "--dry-run").stdout
    assert "likes jazz" in tried and tried.endswith("would approve 1 write\n")
    assert evoca(*approve).stdout == "approved 1 write\n"
    evoca("review", "undo", id := tried[1 : tried.index("]")])
    assert id in evoca("review").stdout
