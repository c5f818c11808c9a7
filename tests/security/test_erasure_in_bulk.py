"""Hundreds of secrets, in every place that holds text, and what is left once they are erased."""

import json
import random

import pytest

from evoca import Memory, Source
from evoca.core.gate.erasure import holders_in_words
from evoca.language.terms import fold
from evoca.testing import ScriptedModel
from tests.support import PAGE, everything_stored

pytestmark = pytest.mark.slow

ROOT = Source.operator("root")
ROUNDS = 3

# Each planter hides one secret, and returns the ids that a host would forget to be rid of it.


def episode(scope, secret):
    return [scope.remember(f"The code is {secret}").id]


def metadata(scope, secret):
    return [scope.remember("A tagged note", metadata={secret: [secret]}, key=secret).id]


def source(scope, secret):
    return [scope.remember("A page", source=Source.web(f"https://example.com/{secret}")).id]


def speaker(scope, secret):
    return [scope.session().add("I speak French.", speaker=secret).id]


def tool_call(scope, secret):
    call = {"id": secret, "name": secret, "arguments": {"account": secret}}
    return [scope.session().add("", role="assistant", tool_calls=[call]).id]


def tool_result(scope, secret):
    result = {"type": "tool_result", "tool_use_id": "c1", "content": f"Found {secret}"}
    return [scope.session().add_message({"role": "user", "content": [result]}).id]


def own_tools_results(scope, secret):
    kept, session = scope.remember(f"The safe opens with {secret}"), scope.session()
    for call in (("recall", {"query": secret}), ("read_record", {"id": kept.id})):
        result = session.tools().call(*call)
        assert secret in result
        session.add(result, role="tool")
    return [kept.id]


def fact(scope, secret):
    first = scope.facts.add(secret, f"{secret}_of", secret + " Ltd")
    scope.facts.add(secret, f"{secret}_of", secret + " Ltd")
    return [first.id]


def ended_fact(scope, secret):
    stated = scope.facts.add("Eva", "owns", secret, since="2020-01-01")
    scope.facts.end(stated.id)
    return [stated.id]


def corrected_fact(scope, secret):
    stated = scope.facts.add("Eva", "sails", secret)
    scope.facts.correct(stated.id, "a ship")
    return [stated.id]


def correction(scope, secret):
    return [scope.facts.correct(scope.facts.add("Eva", "rows", "a boat").id, secret).id]


def held_fact(scope, secret):
    return [scope.facts.add("Eva", "likes", secret, source=PAGE).id]


def predicate(scope, secret):
    return [scope.facts.define(secret, many=False).id]


def alias(scope, secret):
    scope.facts.add("Marta", "likes", "tea")
    return [scope.facts.alias("Marta", secret).id]


def edited_block(scope, secret):
    first = scope.blocks.set(secret, f"Call {secret}")
    scope.blocks.edit(secret, "", "and then rest")
    return [first.id]


def block_edit(scope, secret):
    name = f"block {len(scope.blocks.list())}"
    scope.blocks.set(name, "A plan")
    added = scope.blocks.edit(name, "", secret)
    scope.blocks.edit(name, "A plan", "The plan")
    return [added.id]


def intent(scope, secret):
    added = scope.intents.add(f"Ring {secret}", mentions=[secret, "gong"])
    scope.session().add("The gong sounded")
    scope.intents.done(added.id)
    return [added.id]


def event(scope, secret):
    return [scope.intents.add("Pay", event=secret).id, scope.intents.notify(secret).id]


def skill(scope, secret):
    name = fold(secret)
    first = scope.skills.add(name, f"For {secret}", f"Ask {secret}", source=ROOT)
    scope.session().outcome("Ask around", success=True, skill=name)
    scope.skills.retire(name, source=ROOT)
    scope.skills.restore(name, 1, source=ROOT)
    return [first.id]


def lesson(scope, secret):
    return [scope.reflect(f"Visit {secret}", f"Avoid {secret}").id]


def outcome(scope, secret):
    return [scope.session().outcome(f"Visit {secret}", success=False).id]


def notes_and_compaction(scope, secret):
    session = scope.session()
    said = session.add(f"We decided to hire {secret}.")
    session.close()
    for day in range(6):
        session.add(f"Day {day} was uneventful, and nothing at all came of it in the end.")
    assert session.compact(budget=100).evicted
    session.close()
    return [said.id]


def own_note(scope, secret):
    return [note.id for note in scope.session().close(f"Ask {secret}")]


def dreamt_fact(scope, secret):
    return [scope.session().add(f"I am allergic to {secret}.").id]


def dreamt_intent(scope, secret):
    return [scope.session().add(f"Remind me to ring {secret} tomorrow at 9.").id]


def model_reading(scope, secret):
    return [scope.session().add(f"Our flour comes from {secret}").id]


def run_input(scope, secret):
    return [scope.runs.start("echo", {"word": secret}, id=secret).id]


def run_result(scope, secret):
    kept = scope.remember(f"The vault is {secret}")
    scope.runs.start("look up", kept.id)
    return [kept.id]


def schedule(scope, secret):
    return [scope.runs.schedule("echo", "0 3 * * *", {"word": secret}, name=secret).id]


def reviewed_text(scope, secret):
    held = scope.facts.add("Eva", "uses", secret, source=PAGE)
    scope.review.approve(held.id, by="rita", text=f"{secret} 2")
    return [held.id]


def reviewers_edit(scope, secret):
    held = scope.reflect("Check rumours", "Believe them", source=PAGE)
    return [scope.review.approve(held.id, by="rita", text=f"It is {secret}").id]


def revoked(scope, secret):
    kept = scope.remember(secret, source=Source.user("eva"))
    scope.revoke("user:eva")
    return [kept.id]


PLANTERS = [
    episode, metadata, source, speaker, tool_call, tool_result, own_tools_results, fact, ended_fact,
    corrected_fact, correction, held_fact, predicate, alias, edited_block, block_edit, intent,
    event, skill, lesson, outcome, notes_and_compaction, own_note, dreamt_fact, dreamt_intent,
    model_reading, run_input, run_result, schedule, reviewed_text, reviewers_edit, revoked,
]  # fmt: skip


def reads_flour(prompt):
    texts = [json.loads(line).get("text", "") for line in prompt.splitlines()]
    found = [{"quote": text, "object": text.split()[-1]} for text in texts if "flour" in text]
    return {"facts": [{"subject": "I", "predicate": "buys_from", **each} for each in found]}


@pytest.fixture
def store(target, clock):
    with Memory(target, clock=clock, model=ScriptedModel(reads_flour)) as memory:

        @memory.workflow("echo")
        def echo(run, input):
            return run.step("echo", lambda: input["word"])

        @memory.workflow("look up")
        def look_up(run, id):
            def find():
                return [hit.text for hit in run.scope.recall("vault", limit=50) if hit.id == id]

            return run.step("find", find)

        yield memory


def cores():
    """Each is the middle of a secret, so that a stem, a slug or a folded key holds it too."""
    chance = random.Random(7)
    while True:
        yield "".join(chance.choice("bdfgkmptvz") + chance.choice("aiou") for _ in range(5)) + "k"


def test_forgotten_and_erased_secrets_leave_no_trace_and_the_others_stay(store, target):
    core = cores()
    name = next(core)
    ana, doomed = store.scope("ana", owner="Ana"), store.scope(name, owner=name)
    kept, forgotten, erased, ids = {}, {}, {name: "the scope's name"}, []
    for _ in range(ROUNDS):
        for planter in PLANTERS:
            for scope, fate in ((ana, kept), (ana, forgotten), (doomed, erased)):
                fate[middle := next(core)] = planter.__name__
                planted = planter(scope, f"É{middle}ings")
                ids += planted if fate is forgotten else []
    store.work(until_idle=True)
    for scope in (ana, doomed):
        assert {p.kind for p in scope.dream(apply=True).proposals} >= {"fact", "intent"}
        assert len(scope.facts.get(predicate="buys_from")) >= ROUNDS
        assert {run.status for run in scope.runs.list()} == {"completed"}

    def found(secrets):
        stored = everything_stored(target)
        return [place for middle, place in secrets.items() if middle.encode() in stored]

    everything = kept | forgotten | erased
    assert found(everything) == list(everything.values())
    before = [entry for entry in ana.log(limit=10_000) if any(c in entry.text for c in kept)]

    erasures = [*map(ana.forget, ids), doomed.erase()]

    assert found(forgotten | erased) == []
    # The secrets that stay are planted in the same sentences, so some are named as holders.
    named = [holders_in_words(each.holders) for each in erasures]
    assert target.startswith("postgresql") or [each.remains for each in erasures] == named
    assert found(kept) == list(kept.values())
    after = {entry.id: entry for entry in ana.log(limit=10_000)}
    own = [entry for entry in before if not any(c in entry.text for c in forgotten)]
    assert [after[entry.id] for entry in own] == own
    assert store.verify(views=True).problems == []
