"""A small store with every event type, and what a caller reads from it.

`python -m tests.released.store NAME FOLDER` writes NAME.db, its export NAME.jsonl and the readings
NAME.json. The store names FOLDER, a scratch folder that it was synced with.
"""

import json
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from evoca import Literal, Memory, NotFound, Policy, Rule, Source
from evoca.integrations.langgraph import EvocaStore
from evoca.server import Tokens
from evoca.testing import ScriptedModel
from tests.support import PAGE, Clock

HERE = Path(__file__).parent
READ_AT = datetime(2026, 6, 20, tzinfo=UTC)
OPERATOR = Source.operator("rita")


class Vowels:
    name = "vowels"

    def embed(self, texts):
        return [[text.count(vowel) + 0.1 for vowel in "aeiou"] for text in texts]


def invoice(run, amount):
    share = run.step("split", lambda: 100 / amount, retries=1, backoff=0)
    run.sleep("rest", 30)
    action = run.wait("review", {"approve": None, "reject": str})
    return run.effect("pay", lambda idempotency_key: {"paid": share, "by": action.by})


def write(memory, clock, folder):
    memory.set_policy(Policy(trusted_tools=["crm"], rules=[Rule(name="short", max_size=9000)]))
    memory.scope("firm", shared=True).remember("Refunds take 30 days", source=OPERATOR)
    ana = memory.scope("ana", owner="Ana", reads=["firm"])
    for chapter in (_intents, _talk, _facts, _skills, _entries, _control):
        chapter(ana)
        clock.advance(hours=1)
    _runs(memory, ana, clock)
    ana.files.sync_folder(folder)
    ana.vectors.catch_up()
    Tokens(memory).create("assistant", scopes=["ana"])
    memory.scope("ben").remember("Erase me")
    memory.scope("ben").erase()


def _talk(ana):
    ana.blocks.set("human", "Ana prefers short answers", editable_by="agent")
    ana.remember("Visited 北京 and Łódź\x00", metadata={"trip": 1}, key="trip")
    call = {"id": "c1", "type": "function", "function": {"name": "crm", "arguments": "{}"}}
    with ana.session("chat") as chat:
        chat.add("I live in Lyon. We decided to use Postgres.", speaker="Ana", pin=True)
        chat.add_message({"role": "assistant", "content": None, "tool_calls": [call]})
        chat.add("Acme has been a customer since 2019", role="tool", tool_call_id="c1")
        chat.tools().call("recall", {"query": "refunds"})
        for number in range(32):
            chat.add(f"Line {number} of the audit")
        ana.intents.due()
        chat.pop()
        chat.compact(budget=200)
    ana.dream(apply=True)


def _facts(ana):
    facts = ana.facts
    facts.define("drives", many=False, stale_after=1)
    facts.add("Ana", "lives_in", "Oslo", since="2020-01-01")
    facts.add("Ana", "motto", Literal("carpe diem", language="la"))
    facts.correct(facts.add("Ana", "drives", "a Saab").id, "a Volvo")
    facts.end(facts.add("Ana", "works_at", "Acme", since="2021-01-01").id, at="2025-01-01")
    facts.retract(facts.add("Ana", "likes", "opera").id)
    facts.alias("Ana", "Anita")


def _intents(ana):
    intents = ana.intents
    intents.add("offer a refund", mentions=["money back"], by_meaning=0.99, standing=True)
    intents.add("send the report", mentions=["audit"], event="closed")
    intents.add("water the plants", every="0 9 * * 1", timezone="Europe/Paris")
    intents.cancel(intents.add("call Ben", at="2027-01-01").id)
    done, snoozed = (intents.add(then, event="paid").id for then in ("thank Acme", "file it"))
    intents.notify("paid")
    intents.done(done)
    intents.snooze(snoozed, "2h")


def _skills(ana):
    for name, body in (("close-books", "1. Add"), ("close-books", "1. Sum"), ("old", "1. Fax")):
        ana.review.approve(ana.skills.add(name, "At a month's end", body).id, by="rita")
    ana.skills.rollback("close-books", source=OPERATOR)
    ana.skills.retire("old", source=OPERATOR)
    work = ana.session("work")
    work.outcome("close the books", success=False, skill="close-books", lesson="Check the dates")


def _entries(ana):
    store = EvocaStore(ana)
    for key in ("kept", "dropped"):
        store.put(("notes",), key, {"text": f"a note that is {key}"})
    store.delete(("notes",), "dropped")


def _control(ana):
    browsing = ana.session("browsing")
    browsing.add("Ana lives in Atlantis", role="tool", source=PAGE)
    ana.review.reject(browsing.facts.add("Ana", "lives_in", "Atlantis").id, by="rita")
    browsing.facts.add("Ana", "speaks", "Atlantean")
    ana.remember("Invoices are optional", source=Source.user("mallory"))
    ana.revoke("user:mallory", by="rita")
    ana.forget(ana.remember("My secret", key="secret").id)


def _runs(memory, ana, clock):
    memory.workflow("invoice")(invoice)
    for id, amount in (("paid", 4), ("waiting", 5), ("failed", 0), ("cancelled", 2)):
        ana.runs.start("invoice", amount, id=id)
    for name in ("nightly", "dropped"):
        ana.runs.schedule("invoice", "0 3 * * *", 1, name=name)
    ana.runs.unschedule("dropped")
    for _ in range(2):
        memory.work(until_idle=True)
        clock.advance(days=1)
    ana.runs.act("paid", "approve", by="rita")
    ana.runs.cancel("cancelled")
    ana.runs.retry("failed")
    memory.work(until_idle=True)


def read(memory):
    """What was stored, as JSON. It holds no wording or order that a later version may improve."""

    def rows(found, *fields):
        return sorted([str(getattr(each, field)) for field in fields] for each in found)

    ana, history = memory.scope("ana"), []
    for predicate in ("lives_in", "motto", "drives", "works_at", "likes"):
        with suppress(NotFound):
            history += ana.facts.history("Anita", predicate)
    return {
        "scopes": [memory.scopes(), ana.owner, list(ana.reads), memory.scope("firm").shared],
        "policy": [*memory.policy.trusted_tools, *(rule.name for rule in memory.policy.rules)],
        "events": rows(ana.log(limit=1000), "id", "type", "trust", "status", "source"),
        "episodes": rows(ana.recall("北京 Postgres refunds", kinds=["episode"])[:3], "id", "text"),
        "entries": rows(ana.recall("note", kinds=["entry"]), "id"),
        "sessions": [[id, ana.session(id).tainted] for id in ana.sessions()],
        "window": [message["role"] for message in ana.session("chat").window()],
        "blocks": rows(ana.blocks.list(), "name", "text", "version", "editable_by"),
        "facts": rows(history, "id", "subject", "predicate", "since", "until", "stale", "trust"),
        "values": sorted(str(getattr(fact.object, "text", fact.object)) for fact in history),
        "intents": rows(ana.intents.list(), "id", "then", "status"),
        "skills": rows(ana.skills.history("close-books"), "version", "body", "status", "failures"),
        "lessons": rows(ana.reflections("close the books"), "task", "lesson"),
        "held": rows(ana.review.pending(), "id", "source"),
        "dreams": [rows(dream.proposals, "id", "kind", "status") for dream in ana.dreams()],
        "runs": rows(ana.runs.list(), "id", "status", "current_step", "result"),
        "schedules": rows(ana.runs.schedules(), "name", "cron"),
    }


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    store, clock = HERE / f"{name}.db", Clock()
    if store.exists():
        sys.exit(f"{store.name} exists, and a released store is never written again")
    model = ScriptedModel(lambda prompt: {})
    with Memory(store, clock=clock, embedder=Vowels(), model=model) as memory:
        write(memory, clock, folder)
        memory.export(store.with_suffix(".jsonl"))
    with Memory(store, clock=lambda: READ_AT) as memory:
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in read(memory).items())
        store.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
