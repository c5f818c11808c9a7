from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import permutations

import pytest

from evoca import Conflict, InvalidInput, NotFound, Source, Trust
from evoca.core.gate.register import retraction_write
from evoca.kinds.facts import writes
from evoca.kinds.facts.values import Literal, retyped
from tests.support import PAGE, everything_stored

AGENT = Source.agent()


def values(facts):
    return [fact.object for fact in facts]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_same_fact_twice_is_one_fact_with_two_pieces_of_evidence(ana):
    first, second = (ana.facts.add(name, "likes", "jazz") for name in ("Ana", "ANA"))
    [fact] = ana.facts.get()
    assert (fact.id, fact.subject, fact.evidence) == (first.id, "Ana", (first.id, second.id))


def test_facts_with_different_predicates_are_both_current(ana):
    ana.facts.add("Mia", "works_at", "Acme")
    ana.facts.add("Mia", "lives_in", "Lyon")
    assert values(ana.facts.get("Mia")) == ["Lyon", "Acme"]


def test_late_fact_does_not_displace_newer_one(ana):
    ana.facts.add("Ana", "lives_in", "Oslo", since="2026-06-01")
    ana.facts.add("Ana", "lives_in", "Rome", since="2026-01-01")
    assert values(ana.facts.get()) == ["Oslo"]
    assert values(ana.facts.get(at="2026-03-01")) == ["Rome"]
    assert values(ana.facts.get(at="2026-06-01")) == ["Oslo"]
    assert ana.facts.get(at="2025-12-31") == []


def test_there_and_back_again_in_any_order(scope):
    stays = [("A", utc(2026, 1, 1)), ("B", utc(2026, 2, 1)), ("A", utc(2026, 3, 1))]
    for number, order in enumerate(permutations(stays)):
        for city, since in order:
            scope.facts.add(f"p{number}", "lives_in", city, since=since)
        history = scope.facts.history(f"p{number}", "lives_in")
        assert [(fact.object, fact.since) for fact in history] == stays
        assert [fact.until for fact in history] == [utc(2026, 2, 1), utc(2026, 3, 1), None]


def test_what_is_said_later_in_one_tick_of_the_clock_is_a_change(scope):
    scope.facts.add("Ana", "lives_in", "New York")
    moved = scope.facts.add("Ana", "lives_in", "San Fransisco")
    fixed = scope.facts.correct(moved.id, "San Francisco")
    assert values(scope.facts.get()) == ["San Francisco"]
    scope.facts.end(fixed.id)
    assert scope.facts.get() == []


def test_tie_is_a_conflict_until_it_is_settled(ana):
    for city in ("Rome", "Oslo"):
        ana.facts.add("Ana", "lives_in", city, since="2026-01-01")
    assert [(f.object, f.conflict) for f in ana.facts.get()] == [("Oslo", True), ("Rome", True)]
    assert [values(dispute.holding) for dispute in ana.facts.conflicts()] == [["Oslo", "Rome"]]

    ana.facts.add("Ana", "lives_in", "Rome")
    assert [(f.object, f.conflict) for f in ana.facts.get()] == [("Rome", False)]
    assert ana.facts.conflicts() == []


def test_likes_and_dislikes_end_each_other(scope, clock):
    scope.facts.add("Ana", "likes", "jazz")
    scope.facts.add("Ana", "likes", "tea")
    clock.advance(days=1)
    scope.facts.add("Ana", "dislikes", "Jazz")
    assert list(map(str, scope.facts.get())) == ["Ana dislikes jazz", "Ana likes tea"]
    assert scope.facts.history("Ana", "likes")[0].until == clock.now


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    ("change", "now", "history"),
    [
        (lambda facts, id: facts.end(id, "2026-02-01"), [], ["Oslo"]),
        (lambda facts, id: facts.correct(id, "Rome"), ["Rome"], ["Rome"]),
        (lambda facts, id: facts.retract(id), [], []),
    ],
)
def test_change_by_any_id_acts_on_the_whole_fact(ana, clock, which, change, now, history):
    ids = [ana.facts.add("Ana", "lives_in", "Oslo", since=s).id for s in ("2026-01-01", None)]
    before = clock.now
    clock.advance(days=1)
    change(ana.facts, ids[which])
    assert values(ana.facts.get()) == now
    assert values(ana.facts.history("Ana", "lives_in")) == history
    assert values(ana.facts.get(known_at=before)) == ["Oslo"]


def test_ending_an_earlier_stay_leaves_a_later_one(scope):
    first = scope.facts.add("Ana", "lives_in", "A", since="2026-01-01")
    scope.facts.add("Ana", "lives_in", "B", since="2026-02-01")
    scope.facts.add("Ana", "lives_in", "A", since="2026-03-01")
    scope.facts.end(first.id)
    assert values(scope.facts.get()) == ["A"]


def test_retraction_brings_back_the_displaced_value_but_not_a_corrected_one(scope):
    scope.facts.add("Ana", "lives_in", "Rome", since="2026-01-01")
    wrong = scope.facts.add("Ana", "lives_in", "Olso", since="2026-02-01")
    scope.facts.retract(scope.facts.correct(wrong.id, "Oslo").id)
    assert values(scope.facts.get()) == ["Rome"]


def test_correction_can_change_only_a_spelling(scope):
    scope.facts.correct(scope.facts.add("Ana", "lives_in", "sao paulo").id, "São Paulo")
    assert values(scope.facts.get()) == ["São Paulo"]


def test_agent_cannot_change_the_users_fact(ana):
    fact = ana.facts.add("Ana", "lives_in", "Oslo", since="2026-01-01")
    ana.facts.add("Ana", "likes", "jazz")
    ana.facts.add("Ben", "lives_in", "Rome")
    before, facts = ana.facts.get(), ana.session().facts
    receipts = [
        facts.add("Ana", "lives_in", "Rome"),
        facts.add("Ana", "dislikes", "jazz"),
        facts.end(fact.id),
        facts.correct(fact.id, "Rome"),
        facts.retract(fact.id),
        facts.define("likes", many=False),
        facts.merge("Ben", "Ana"),
        facts.alias("Ana", "Carl"),
    ]
    assert {receipt.status for receipt in receipts} == {"quarantined"}
    assert fact.id in receipts[0].reason
    assert ana.facts.get() == before


def test_agents_repeat_neither_shortens_a_fact_nor_gives_it_a_way_to_end_it(scope, clock):
    scope.facts.add("Ana", "lives_in", "Oslo")
    repeat = scope.facts.add("Ana", "lives_in", "Oslo", until="2026-06-16", source=AGENT)
    assert scope.facts.retract(repeat.id, source=AGENT).status == "quarantined"
    clock.advance(days=9)
    assert [(f.trust, len(f.evidence)) for f in scope.facts.get()] == [(Trust.USER, 2)]


def test_user_cannot_displace_an_operators_fact_by_merge_or_definition(scope):
    scope.facts.add("Acme", "ceo", "Kim", source=Source.operator())
    scope.facts.add("Acme Inc", "ceo", "Lee")
    assert scope.facts.merge("Acme Inc", "Acme").status == "quarantined"
    assert scope.facts.define("ceo", many=False).status == "quarantined"
    assert scope.facts.alias("Acme", "ACME Corp").status == "stored"


def test_higher_value_that_arrives_later_holds_and_the_lower_is_a_conflict(ana):
    lower = ana.facts.add("Ana", "lives_in", "Oslo", since="2026-05-01", source=AGENT)
    ana.facts.add("Ana", "lives_in", "Rome", since="2026-01-01")
    assert [(f.object, f.conflict) for f in ana.facts.get()] == [("Rome", True)]
    [dispute] = ana.facts.conflicts()
    assert (values(dispute.holding), values(dispute.outranked)) == (["Rome"], ["Oslo"])
    ana.facts.retract(lower.id)
    assert ana.facts.conflicts() == []


def test_held_fact_counts_only_from_its_approval(ana, clock):
    held = ana.facts.add("Ana", "lives_in", "Oslo", source=PAGE)
    written = clock.now
    assert (ana.facts.get(), ana.facts.entities()) == ([], [])
    assert [item.text for item in ana.review.pending()] == ["Ana lives in Oslo"]
    clock.advance(days=1)
    ana.review.approve(held.id, by="rita")
    assert [(f.source, f.trust) for f in ana.facts.get()] == [(PAGE, Trust.OPERATOR)]
    assert ana.facts.get(known_at=written) == []


def test_forgetting_takes_the_spelling_and_the_belief(ana, target, clock):
    first = ana.facts.add("ZOË", "lives_in", "Xanadu")
    ana.facts.add("Zoe", "likes", "tea")
    ana.facts.end(first.id)
    ana.forget(first.id)
    assert list(map(str, ana.facts.get(known_at=clock.now))) == ["Zoe likes tea"]
    assert list(map(str, ana.facts.get())) == ["Zoe likes tea"]
    assert b"xanadu" not in everything_stored(target)


@pytest.mark.parametrize("retracted", [False, True])
def test_forgetting_a_fact_erases_all_its_evidence(ana, target, retracted):
    ids = [ana.facts.add("Ana", "lives_in", "Xanadu", source=s).id for s in (AGENT, None, None)]
    if retracted:
        ana.facts.retract(ids[0])
    ana.forget(ids[1])
    assert ana.facts.get() == []
    assert b"xanadu" not in everything_stored(target)


def test_fact_drawn_from_turns_cites_them_and_outlives_one(ana):
    turns = [ana.session().add("I live in Oslo", at=at) for at in ("2026-01-01", "2026-02-01")]
    stated = writes.fact_write("user", "lives_in", "Oslo", source=AGENT)
    drawn = [
        ana._access.submit(
            replace(stated, derived_from=(turn.id,), extracted=True, at=utc(2026, n, 1))
        )
        for n, turn in enumerate(turns, 1)
    ]
    [fact] = ana.facts.get()
    assert fact.evidence == tuple(turn.id for turn in turns)
    assert (fact.since, fact.trust) == (utc(2026, 1, 1), Trust.USER)

    ana.forget(turns[0].id)
    assert [fact.object for fact in ana.facts.get("USER", "lives in")] == ["Oslo"]
    ana._access.submit(retraction_write(drawn[1].id))
    assert ana.facts.get() == []


def test_merge_joins_timelines_and_can_be_undone(ana):
    ana.facts.add("Ana", "lives_in", "Rome", since="2026-01-01")
    ana.facts.add("Annie", "lives_in", "Oslo", since="2026-02-01")
    ana.facts.add("Ben", "knows", "Annie")
    before = ana.facts.get()
    merged = ana.facts.merge("Annie", "Ana")
    assert list(map(str, ana.facts.get())) == ["Ana lives in Oslo", "Ben knows Ana"]
    assert values(ana.facts.get("annie")) == ["Oslo"]
    assert ana.facts.entities()[0].aliases == ("Annie",)
    ana.facts.unmerge(merged.id)
    assert ana.facts.get() == before


def test_definition_applies_to_earlier_facts_and_flags_stale_ones(ana, clock):
    ana.facts.add("Ana", "phone model", "A1", since="2026-01-01")
    ana.facts.add("Ana", "phoneModel", "B2", since="2026-02-01")
    assert values(ana.facts.get("Ana", "phone_model")) == ["A1", "B2"]
    ana.facts.define("Phone-Model", many=False, stale_after=timedelta(days=30))
    assert ana.facts.stale() == []
    clock.advance(days=31)
    assert [(f.object, f.stale) for f in ana.facts.get()] == [("B2", True)]
    assert ana.facts.stale() == ana.facts.get()
    ana.facts.add("Ana", "phone model", "B2")
    assert ana.facts.stale() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "value",
    [
        *(0, 7, -2.5, False, True, Decimal("1.50"), date(1990, 2, 3), utc(2026, 1, 2, 3)),
        *("7", "C++", "北京", "a\x00b\ud800", '"quoted" <b>', "_", "long " * 2000 + "end", "²ﬁ"),
        *("https://Example.com/A?b#c", "http://[bad", Literal("hola", language="es")),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_object_comes_back_as_it_went_in(ana, value):
    ana.facts.add("Ana", "has", value)
    [fact] = ana.facts.get()
    assert (fact.object, type(fact.object)) == (value, type(value))
    assert len(ana.graph.query("SELECT * { e:ana p:has ?o }")) == 1
    ana.graph.update("DELETE WHERE { e:ana p:has ?o }")
    assert ana.facts.get() == []


def test_names_match_without_case_or_accents_but_keep_their_symbols(scope):
    for language in ("C", "C++", "C#", "c++"):
        scope.facts.add("Tomás  Núñez", "uses", language)
    assert sorted(values(scope.facts.get("tomas nunez"))) == ["C", "C#", "C++"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.add(" ", "likes", "x"), "the subject is empty"),
        (lambda f: f.add("a", 7, "x"), "the predicate must be a string"),
        (lambda f: f.add("a", "likes", None), "an object is a string"),
        (lambda f: f.add("a", "likes", float("nan")), "finite number"),
        (lambda f: f.add("a", "b", "c", since="2026-02-01", until="2026-01-01"), "must be after"),
        (lambda f: f.add("a", "b", "c", until="2020-01-01"), "needs a since"),
        (lambda f: f.end(f.add("a", "b", "c").id, "2020-01-01"), "retract it"),
        (lambda f: f.get(at="soon"), "not a date"),
        (lambda f: f.define("a", many="no"), "True or False"),
        (lambda f: f.define("a", many=True, stale_after=-1), "above 0"),
        (lambda f: f.merge("Ána", "ana"), "already the same"),
    ],
)
def test_bad_argument_is_named(scope, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(scope.facts)


def test_change_needs_a_fact_that_is_in_effect(scope):
    for id in ("nosuchrecord", scope.remember("tea").id):
        with pytest.raises(NotFound):
            scope.facts.end(id)
    fact = scope.facts.add("Ana", "likes", "tea")
    with pytest.raises(NotFound, match="not a merge"):
        scope.facts.unmerge(fact.id)
    scope.facts.retract(fact.id, key="once")
    assert scope.facts.retract(fact.id, key="once").status == "duplicate"
    with pytest.raises(Conflict, match="retracted"):
        scope.facts.correct(fact.id, "coffee")


def test_reviewer_is_told_that_a_merge_or_a_definition_can_end_facts(scope):
    agent = scope.session().facts
    agent.merge("Ann", "Ana")
    agent.define("speaks", many=False)
    agent.define("lives_in", many=True)
    merge, single, many = (held.change for held in scope.review.pending())
    assert "end each other" in merge and "end its earlier" in single and "hold again" in many


@pytest.mark.parametrize(
    ("kept", "history"), [("Lyon", ["Paris", "Lyon"]), ("Paris", ["Paris"])], ids=["new", "old"]
)
def test_settling_ends_an_older_rival_and_retracts_a_newer_one(ana, kept, history):
    ids = {
        "Lyon": ana.facts.add("Ana", "lives_in", "Lyon", since="2024-01-01", source=AGENT).id,
        "Paris": ana.facts.add("Ana", "lives_in", "Paris", since="2020-01-01").id,
    }
    assert len(ana.facts.conflicts()) == 1
    with pytest.raises(Conflict, match="have changed"):
        ana.facts.settle(ids[kept], over=[])
    [receipt] = ana.facts.settle(ids[kept], over=[id for id in ids.values() if id != ids[kept]])
    assert (receipt.status, values(ana.facts.get()), ana.facts.conflicts()) == (
        "stored",
        [kept],
        [],
    )
    assert values(ana.facts.history("Ana", "lives_in")) == history
    with pytest.raises(Conflict, match="not in a conflict"):
        ana.facts.settle(ids[kept])


def test_settling_needs_the_trust_of_the_rivals(ana):
    lyon = ana.facts.add("Ana", "lives_in", "Lyon", since="2024-01-01", source=AGENT)
    ana.facts.add("Ana", "lives_in", "Paris", since="2020-01-01")
    assert [each.status for each in ana.session().facts.settle(lyon.id)] == ["quarantined"]
    assert values(ana.facts.get()) == ["Paris"]


@pytest.mark.parametrize(
    ("old", "typed", "new"),
    [
        ("Lyon", " 42 ", "42"),
        (41, "42", 42),
        (41, "41.5", 41.5),
        (Decimal("1.10"), "1.20", Decimal("1.20")),
        (True, "False", False),
        (date(2020, 1, 1), "2021-02-03", date(2021, 2, 3)),
        (Literal("té", "es"), "café", Literal("café", "es")),
    ],
)
def test_typed_value_takes_the_type_of_the_old_one(old, typed, new):
    assert (type(retyped(typed, old)), retyped(typed, old)) == (type(new), new)
