"""A small scope with something on every page of the console."""

from typing import Literal

from pydantic import BaseModel, Field

from evoca import Source
from tests.support import PAGE

RITA = Source.operator("Rita")
MARKUP = """"'></textarea></title></svg><img data-planted src=x onerror=alert(1)>{{7*7}}%41&a/"""
STEPS = "1. Open the invoice.\n2. Find its order in the CRM.\n3. Post it to the ledger.\n"


class Refusal(BaseModel):
    reason: str = Field(min_length=5, description="The vendor will read this.")
    retry_in_days: int = Field(7, ge=1)
    tell: Literal["vendor", "nobody"] = "vendor"


def values(scope, predicate):
    return [fact.object for fact in scope.facts.get("Ana", predicate)]


def register(memory):
    @memory.workflow("reconcile")
    def reconcile(run, invoice):
        match = run.step("match", lambda: {"order": "PO-17", "total": 1240 / invoice["parts"]})
        action = run.wait("review", actions={"approve": None, "reject": Refusal}, details=match)
        return action.name if action.data is None else action.data.model_dump()


def pay_in_turn(memory, scope, amounts=(40, 90_000)):
    """Start a run that waits at the same step for each amount, and give the list of those paid."""
    paid = []

    @memory.workflow("pay")
    def pay(run, amounts):
        for amount in amounts:
            run.wait("review", ["approve"], details={"amount": amount})
            run.step("pay", paid.append, amount)

    scope.runs.start("pay", list(amounts), id="payments")
    memory.work(until_idle=True)
    return paid


def furnish(memory, name="ana"):
    scope = memory.scope(name)
    for predicate, value, since in [
        ("lives_in", "New York", "2021-03-01"),
        ("lives_in", "San Francisco", "2024-05-01"),
        ("works_at", "Acme", "2020-01-15"),
        ("works_at", "Globex", "2023-02-01"),
        ("speaks", "Spanish", "2020-01-15"),
        ("allergic_to", "shellfish", "2022-08-10"),
    ]:
        scope.facts.add("Ana", predicate, value, since=since)
    scope.facts.add("Ben", "reports_to", "Ana", since="2023-09-01")
    scope.facts.add("Globex", "located_in", "Oakland", since="2020-01-15")
    scope.blocks.set("persona", "Be brief, and answer in the speaker's language.", source=RITA)

    for body in (STEPS, STEPS.replace("Post it", "Check the tax, and post it")):
        scope.skills.add("match-invoice", "Match an invoice with its order", body, source=RITA)
    scope.skills.add("match-invoice", "Match an invoice with its order", f"{STEPS}4. Pay it.\n")

    scope.intents.add("Mention the shellfish allergy", mentions=["dinner"])
    scope.intents.add("Send the agenda", event="meeting booked")
    scope.intents.notify("meeting booked")

    with scope.session("research") as session:
        session.add("What does the web say about me?", speaker="Ana")
        session.add("Ana now lives in Atlantis, says this page.", role="tool", source=PAGE)
        session.facts.add("Ana", "lives_in", "Atlantis")
        session.add("It says that you live in Atlantis.", role="assistant")
    with scope.session("monday") as session:
        session.add("My favourite restaurant is Zuni, on Market Street.", speaker="Ana")
        session.add("Noted.", role="assistant")
        session.add("I love sailing. I speak Portuguese.", speaker="Ana")

    register(memory)
    scope.runs.start("reconcile", {"parts": 1}, id="invoice-17")
    scope.runs.start("reconcile", {"parts": 0}, id="invoice-18")
    memory.work(until_idle=True)
    return scope


def furnish_with(memory, text):
    """A scope in which every name and text that can be is `text`."""
    scope, source = memory.scope(text), Source.user(text)
    scope.blocks.set("planted", text, source=source)
    scope.facts.add(text, text, f"{text} too", source=source)
    scope.facts.add(text, "likes", text, source=Source.web(text))
    for value in (f"{text} this", f"{text} that"):
        scope.facts.add(text, "lives_in", value, since="2020-01-01", source=source)
    scope.profile.update(scope.profile.add(f"Once {text}", category="rule").id, text, source=source)
    with scope.session("asking") as session:
        said = session.add(f"Forget that I wrote {text}")
        session.tools().call("forget", {"ids": [said.id]})
    scope.intents.add(text, mentions=[text], source=source)
    for body in (text, f"{text} again"):
        scope.skills.add("planted", text, body, source=RITA)
    with scope.session(text) as session:
        session.add(f"I live in Lima. {text}", speaker=text)
        session.add(text, role="tool", source=Source.web(f"{text} page"))
        session.profile.add(f"Always {text}", category="rule")
    scope.dream(apply=True)

    @memory.workflow(text)
    def planted(run, given):
        run.wait(text, actions={text: None}, details=given)

    scope.runs.start(text, {text: text}, id=text)
    memory.work(until_idle=True)
    return scope
