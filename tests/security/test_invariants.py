"""What holds of trust however a store is used: seeded random operations over every kind."""

import random
import re
from contextlib import suppress
from datetime import timedelta

import pytest

from evoca import Conflict, InvalidInput, Memory, NotFound, Source, Trust
from tests.operations import (
    WORDS,
    World,
    control,
    dreams,
    episodes,
    facts,
    intents,
    skills,
    working,
)
from tests.support import PAGE, Clock

pytestmark = pytest.mark.slow

EXTRACTS = ("note.written", "statement.added", "tool.answered", "turn.added")
"""Evoca's own copies of stored text, which have the trust of what they copy."""


@pytest.fixture(scope="module", params=range(3))
def ledgers(request):
    """Each scope's events, with the trust that its records have at the end."""
    clock = Clock()
    with Memory(":memory:", clock=clock) as memory:
        world = World(memory, clock, request.param)
        world.live(400)
        found = []
        for scope in world.scopes:
            with scope._access.read() as snapshot:
                events = list(snapshot.events())
            found.append((events, {e.id: e.trust for e in scope.log(limit=10_000) if e.source}))
        return found


def test_no_record_outranks_its_least_trusted_input_without_approval(ledgers):
    derived = 0
    for events, standing in ledgers:
        trust = {}
        for event in events:
            if event.type == "record.approved":
                trust |= {ref.id: Trust.OPERATOR for ref in event.lineage.saw}
            for ref in event.lineage.derived_from:
                assert event.trust <= trust[ref.id], event
                derived += 1
            trust[event.id] = event.trust
        assert standing == {id: trust[id] for id in standing}
    assert derived > 20


def test_nothing_that_the_agent_writes_after_taint_is_trusted(ledgers):
    checked = 0
    for events, _ in ledgers:
        exposed = set()
        for event in (event for event in events if event.payload):
            session, origin = event.payload.get("session"), event.payload.get("source", [None])[0]
            if session in exposed and origin in ("agent", "tool") and not _is_extract(event):
                assert event.trust == Trust.UNTRUSTED, event
                checked += 1
            if session and event.trust == Trust.UNTRUSTED:
                exposed.add(session)
    assert checked > 10


def _is_extract(event):
    if event.type == "session.compacted":  # places in turns, and no text
        return True
    return event.type in EXTRACTS and bool(event.lineage.derived_from)


def promise(world):
    return world.session().add(f"Remind me to buy {world.random.choice(WORDS)} tomorrow at 9.")


AUDITING = (facts.undo, dreams.undo, skills.restore, episodes.read_through_a_session)
"""These see withheld records on purpose: in the log, among dreams and versions, or by asking."""

ORDINARY = [
    *(
        operation
        for kind in (dreams, episodes, facts, intents, skills, working)
        for operation in kind.OPERATIONS
        if operation not in AUDITING
    ),
    control.forget,
    promise,
]


def write_withheld(world, chance):
    """One write that is untrusted or held, aimed at what the scope holds."""
    scope, pick = world.scope, chance.choice
    text = " ".join(chance.choices(WORDS, k=3))
    tainted = scope.session(pick(["noise", "more noise"]))
    # An untrusted turn may make an intent fall due, so this one mentions nothing.
    tainted.add("page", role="tool", source=PAGE)
    by, source = pick([(tainted, None), (scope, PAGE), (scope, Source.tool("fetch"))])
    fact = pick([each.id for each in scope.facts.get()] or ["none"])
    intent = pick([each.id for each in scope.intents.list()] or ["none"])
    name, other = chance.sample(facts.NAMES, 2)
    predicate, skill, task = pick(facts.PREDICATES), pick(skills.NAMES), pick(skills.TASKS)
    writes = [
        lambda: by.remember(text, source=source),
        lambda: by.remember(pick(dreams.SENTENCES), source=source),
        lambda: tainted.add(f"We decided on {text}.", role="assistant"),
        lambda: tainted.close(pick([None, text])),
        lambda: tainted.compact(budget=60),
        lambda: tainted.outcome(task, success=False, lesson=text, source=Source.agent()),
        lambda: by.facts.add(name, predicate, other, source=source),
        lambda: by.facts.end(fact, source=source),
        lambda: by.facts.correct(fact, other, source=source),
        lambda: by.facts.retract(fact, source=source),
        lambda: by.facts.merge(name, other, source=source),
        lambda: by.facts.define(predicate, many=pick([True, False]), source=source),
        lambda: by.intents.add(f"buy {text}", when="tomorrow at 9", source=source),
        lambda: by.intents.snooze(intent, timedelta(days=9), source=source),
        lambda: by.intents.cancel(intent, source=source),
        lambda: by.blocks.set(pick(["human", "plan", "new"]), text, source=source),
        lambda: by.blocks.edit("plan", "", text, source=source),
        lambda: by.reflect(task, text, source=source),
        lambda: by.skills.add(skill, text, text, source=source),
        lambda: scope.skills.add(skill, text, text, source=Source.user("ana")),
        lambda: by.skills.retire(skill, source=source),
    ]
    with suppress(NotFound, Conflict, InvalidInput):
        pick(writes)()


def default_results(scope):
    ids = {entry.id for entry in scope.log(limit=10_000)}
    queries = [*WORDS[:5], "tea in Oslo", "refund invoice 892", "Where does Ana live?"]
    contexts = [scope.context(query, budget=4000).text for query in (None, *queries)]
    return {
        "recall": [[(h.text, h.trust, h.score) for h in scope.recall(query)] for query in queries],
        "context": [without_ids(ids, text) for text in contexts],
        "facts and graph": facts.observe(scope),
        "blocks": working.observe(scope)[0],
        "intents": intents.observe(scope),
        "skills": [(s.name, s.body, s.successes, s.failures) for s in scope.skills.list()],
        "lessons": skills.observe(scope)[1],
        "dream": [(p.kind, without_ids(ids, p.text)) for p in scope.dream().proposals],
    }


def without_ids(ids, text):
    text = re.sub(r"§\w+", "§ID", text)
    return re.sub(r"\w+", lambda word: "ID" if word[0] in ids else word[0], text)


def lived(seed, noise):
    clock, chance = Clock(), random.Random(seed)
    with Memory(":memory:", clock=clock, count_tokens=len) as memory:
        world, seen = World(memory, clock, seed), []
        for step in range(1, 161):
            clock.advance(minutes=world.random.choice([0, 1, 600]))
            with suppress(NotFound, Conflict):
                receipt = world.random.choice(ORDINARY)(world)
                if hasattr(receipt, "id"):
                    world.ids["ana"].append(receipt.id)
            # Reading the intents records those whose time has come, so both stores do it.
            world.scope.intents.list()
            for _ in range(noise):
                write_withheld(world, chance)
            if step % 40 == 0:
                seen.append(default_results(world.scope))
        return seen, len(world.scope.review.pending())


@pytest.mark.parametrize("seed", range(3))
def test_withheld_records_never_change_default_results(seed):
    (quiet, few), (noisy, many) = lived(seed, noise=0), lived(seed, noise=1)
    assert many > few + 50
    for expected, found in zip(quiet, noisy, strict=True):
        for read in expected:
            assert found[read] == expected[read], read


@pytest.mark.parametrize("seed", range(3))
def test_pages_between_a_users_turns_change_no_default_result(seed):
    def results(pages):
        clock, chance = Clock(), random.Random(seed)
        with Memory(":memory:", clock=clock, count_tokens=len) as memory:
            world = World(memory, clock, seed)
            for _ in range(40):
                clock.advance(minutes=1)
                session = world.session()
                session.add(world.random.choice([world.text(), *dreams.SENTENCES]))
                for _ in range(pages):
                    session.add(" ".join(chance.choices(WORDS, k=4)), role="tool", source=PAGE)
                    session.add(f"We decided on {chance.choice(WORDS)}.", role="assistant")
            session.close()
            return default_results(world.scope)

    assert results(pages=2) == results(pages=0)
