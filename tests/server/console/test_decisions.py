"""A decision is on what its page showed, and the page then says what came of it."""

import re
from datetime import datetime
from decimal import Decimal
from functools import partial

import pytest
from pydantic import BaseModel, Field, field_validator

from evoca import Memory, Policy, Rule, Source
from tests.server.console.office import RITA, furnish, pay_in_turn, values
from tests.server.console.visitor import Visitor, field, notice, words
from tests.support import PAGE


def versions(scope, count, source=RITA):
    return [scope.skills.add("greet", "Greet", f"Wave {n}.", source=source) for n in range(count)]


def test_stale_pages_decide_nothing_that_they_did_not_show(target, clock):
    with Memory(target, clock=clock) as memory:
        ana, visitor = memory.scope("ana"), Visitor(memory)
        visitor.sign_in("admin")
        paid = pay_in_turn(memory, ana)
        first, second = (visitor.look("run", run="payments") for _ in range(2))
        assert notice(visitor.press(first, "Approve")) == "Recorded “approve” at “review”."
        memory.work(until_idle=True)
        assert notice(visitor.press(first, "Approve")) == "Recorded “approve” at “review”."
        moved = visitor.press(second, "Approve")
        assert "has moved on" in notice(moved) and "90000" in words(moved)
        memory.work(until_idle=True)
        assert paid == [40]

        id = ana.intents.add("Stretch", every="1h").id
        clock.advance(hours=1)
        page = visitor.look("intents")
        ana.intents.done(id)
        clock.advance(hours=1)
        for button in ("Mark done", "Snooze"):
            assert "has fallen due again" in notice(visitor.press(page, button))
        assert ana.intents.get(id).status == "due"

        versions(ana, 2)
        pages = [visitor.look("skill", skill="greet", version=n) for n in (1, 2)]
        versions(ana, 1)
        for page, button in zip(pages, ("Roll back to this version", "Retire"), strict=True):
            assert "version 3 is in use" in notice(visitor.press(page, button))
        assert ana.skills.get("greet").version == 3 and memory.verify().ok


def test_form_that_is_sent_twice_decides_once_and_is_no_error(visitor, ana):
    for city in ("Lima", "Oslo"):
        ana.facts.add("Ana", "visited", city, source=PAGE)
        ana.intents.add(f"Book {city}", event="paid")
    ana.intents.notify("paid")
    for path, button in (("review", "Approve"), ("intents", "Mark done")):
        page = visitor.look(path)
        assert all("notice good" in visitor.press(page, button).text for _ in range(2))
    assert (len(ana.review.pending()), len(ana.intents.due())) == (1, 1)


@pytest.mark.parametrize("button", ["Apply all", "Apply ticked", "Apply ticked, drop the rest"])
def test_dream_that_is_sent_twice_is_applied_once_and_is_no_error(visitor, ana, button):
    ana.session().add("I love sailing. I speak Portuguese.", speaker="Ana")
    page = visitor.submit("dreams/new")
    send = partial(visitor.press, page, button, proposal=field(page, "proposal"))
    assert notice(send()).startswith("Applied")
    last, again = ana.log(limit=1), send()
    assert (again.status_code, notice(again)) == (200, "That was applied already.")
    assert ana.log(limit=1) == last


def test_approval_names_its_write_keeps_the_place_and_can_be_undone(visitor, ana):
    versions(ana, 1, PAGE)
    for city in ("Lima", "Oslo"):
        ana.facts.add("Ana", "visited", city, source=PAGE)
    after = visitor.press(visitor.look("review", kind="fact"), "Approve")
    assert (notice(after), after.url.params["kind"]) == ("Approved “Ana visited Lima”.", "fact")
    assert "Lima" not in str(after.url)
    assert notice(visitor.press(after, "Undo")) == "Undone. Back in review: “Ana visited Lima”."
    assert (values(ana, "visited"), len(ana.review.pending())) == ([], 3)

    other = Visitor(visitor.memory)
    other.sign_in("admin")
    assert notice(other.get(after.url)) == ""


@pytest.mark.parametrize(
    ("held", "typed", "stored"),
    [
        ("Atlantis", "Atlanta", "Atlanta"),
        ("Atlantis", "ana has Atlanta.", "Atlanta"),
        (41, "42", 42),
        (41, "4.5", Decimal("4.5")),
        (True, "false", False),
    ],
)
def test_approve_takes_the_wording_that_was_typed(visitor, ana, held, typed, stored):
    ana.facts.add("Ana", "has", held, source=PAGE)
    after = visitor.press(visitor.look("review"), "Approve", text=typed)
    assert [(type(value), value) for value in values(ana, "has")] == [(type(stored), stored)]
    assert (
        notice(after)
        == f"Approved “Ana has {str(stored).lower().replace('at', 'At', 1)}” as you reworded it."
    )


def test_blank_wording_approves_nothing_and_untouched_wording_is_no_rewording(visitor, ana):
    id = ana.facts.add("Ana", "has", "a\u202eb\nc", source=PAGE).id
    page = visitor.look("review")
    assert "wording is empty" in notice(visitor.press(page, "Approve", text=" "))
    visitor.press(page, "Approve")
    assert [fact.id for fact in ana.facts.get("Ana", "has")] == [id]


def test_approval_that_changes_nothing_says_so_before_and_after(memory, visitor, ana, clock):
    versions(ana, 2)
    ana.skills.rollback("greet", source=Source.agent())
    versions(ana, 1, Source.agent())
    versions(ana, 1)
    ana.intents.add("Call Ben", event="back", expires="1h", source=PAGE)
    pay_in_turn(memory, ana, amounts=[40])
    ana.runs.cancel("payments", source=Source.agent())
    assert "It ends the run payments of pay, which is waiting" in words(visitor.look("review"))
    ana.runs.act("payments", "approve")
    memory.work(until_idle=True)
    clock.advance(hours=2)

    assert words(visitor.look("review")).count("Nothing changes") == 4
    said = [notice(visitor.press(visitor.look("review"), "Approve")) for _ in range(4)]
    assert [each.partition(", but ")[2] for each in said] == [
        "version 4 of greet stays in use.",
        "version 4 is later, and stays in use.",
        "it has expired, and will never fall due.",
        "the run had completed, and stays so.",
    ]


def test_action_on_what_has_ended_says_that_nothing_was_done(memory, visitor, ana, clock):
    pay_in_turn(memory, ana, amounts=[40])
    ana.intents.add("Call Ben", event="back", expires="1h")
    run, intents = visitor.look("run", run="payments"), visitor.look("intents")
    ana.runs.act("payments", "approve")
    memory.work(until_idle=True)
    clock.advance(hours=2)
    for page, button, cause in (
        (run, "Cancel the run", "completed"),
        (intents, "Cancel", "expired"),
    ):
        said = notice(visitor.press(page, button))
        assert said.startswith("Nothing was done") and said.endswith(f"is {cause}.")
    assert visitor.submit("changes/undo", ids=" ").status_code == 400


def test_approved_fact_that_a_later_one_has_ended_is_not_called_current(visitor, ana, clock):
    ana.facts.add("Ana", "lives_in", "Lima", source=PAGE)
    clock.advance(hours=1)
    ana.facts.add("Ana", "lives_in", "Oslo")
    assert "does not hold now" in notice(visitor.press(visitor.look("review"), "Approve"))


def test_held_change_says_what_it_affects_in_words(visitor, ana):
    versions(ana, 3)
    ana.skills.retire("greet", source=Source.agent())
    ana.skills.rollback("greet", to=1, source=Source.agent())
    intent = ana.intents.add("Call Ben", event="back").id
    ana.intents.cancel(intent, source=Source.agent())
    fact = ana.facts.add("Ana", "lives_in", "Lima").id
    ana.facts.retract(fact, source=Source.agent())
    shown = words(visitor.look("review"))
    for sentence in (
        "Version 3 of greet goes out of use, and none takes its place.",
        "Version 3 of greet goes out of use, and version 1 takes its place.",
        "cancel intent “Call Ben",
        "retract “Ana lives in Lima”",
    ):
        assert sentence in shown
    assert [entry.id for entry in ana.log(limit=50) if entry.id in shown] == []


def test_bulk_decision_by_source_takes_only_what_was_shown(visitor, ana):
    lima, oslo, rome = (
        ana.facts.add("Ana", "visited", city, source=PAGE).id for city in ("Lima", "Oslo", "Rome")
    )
    ana.facts.add("Ana", "visited", "Mars", source=Source.tool("search"))
    page = visitor.look("review", source=str(PAGE))
    shown = re.findall(r'name="id" value="(\w+)"', page.text)
    assert shown == [lima, oslo, rome]
    assert "tick a write" in notice(visitor.press(page, "Approve ticked"))

    ana.facts.add("Ana", "visited", "Atlantis", source=PAGE)
    ana.review.reject(rome, by="Tom")
    after = visitor.press(page, "Approve ticked", id=shown)
    assert notice(after) == "Approved 2 writes. 1 had already been rejected."
    assert sorted(values(ana, "visited")) == ["Lima", "Oslo"]
    visitor.press(after, "Undo")
    assert notice(visitor.press(page, "Reject ticked", id=[lima])) == "Rejected 1 write."
    assert (values(ana, "visited"), len(ana.review.pending())) == ([], 3)


def test_tainted_writes_are_found_by_what_their_session_had_read(visitor, ana):
    shop = Source.web("https://shop.example/")
    for city, pages in (("Lima", [PAGE]), ("Oslo", [shop]), ("Rome", [shop, PAGE])):
        chat = ana.session()
        for page in pages:
            chat.add("She has been everywhere.", role="tool", source=page)
        chat.facts.add("Ana", "visited", city)
    ana.facts.add("Ana", "visited", "Bern", source=shop)
    versions(ana, 1, Source.agent())
    assert f"Any source {shop} 3 {PAGE} 2 agent 1" in words(visitor.look("review"))
    shown = visitor.look("review", source=str(shop)).text
    assert re.findall(r"Tick: Ana visited (\w+)", shown) == ["Oslo", "Rome", "Bern"]


def test_ledger_says_who_decided_on_what(visitor, ana):
    id = ana.facts.add("Ana", "visited", "Lima", source=PAGE).id
    ana.review.approve(id, by="Tom")
    assert ana.log()[-1].text == f"approved by Tom: {id}"
    assert "approved by Tom: “Ana visited Lima”" in words(visitor.look("overview"))
    ana.forget(id)
    assert ana.log()[-1].text == "erased 1 record"
    assert "Lima" not in visitor.look("overview").text


def test_token_for_one_scope_learns_nothing_of_another_in_review(memory, visitor, ana):
    ana.facts.add("Ana", "visited", "Lima", source=PAGE)
    visitor.sign_in("review", scopes=["ana"])
    alone, other = words(visitor.look("review/everywhere")), memory.scope("abe")
    for city in ("Oslo", "Rome"):
        id = other.facts.add("Abe", "visited", city, source=PAGE).id
    assert words(visitor.look("review/everywhere")) == alone
    among_theirs = memory.held_writes(["abe"], limit=1).next
    assert "Abe" not in visitor.look("review/everywhere", cursor=among_theirs).text
    assert visitor.submit("review/approve", id=id).status_code == 404
    assert visitor.submit("review/approve", scope="abe", id=id).status_code == 403
    assert len(other.review.pending()) == 2


def test_review_across_scopes_holds_the_tokens_own_and_no_other(memory, visitor):
    for name in ("team/ana", "team/ben", "other"):
        memory.scope(name).facts.add(name, "visited", "Lima", source=PAGE)
    assert "Review in all scopes" in words(visitor.sign_in("review", scopes=["team/*"]))
    page = visitor.look("review/everywhere", scope="team/ben")
    assert re.findall(r"(\S+) visited Lima", words(page)) == ["team/ana", "team/ben"]
    after = visitor.press(page, "Approve")
    assert after.url.path.endswith("everywhere") and not memory.scope("team/ana").review.pending()
    visitor.press(after, "Undo")
    assert len(memory.held_writes().items) == 3


def test_held_finding_and_request_to_forget_read_as_what_they_are(visitor, ana):
    secret = ana.remember("My interview is on Friday.").id
    with ana.session() as chat:
        chat.add("Why do the tests fail?")
        chat.add("port 5432 refused", role="tool", source=Source.tool("bash"))
        chat.add("The root cause was that the tests need Postgres on port 5433.", role="assistant")
        chat.tools().call("forget", {"ids": [secret]})
    page = visitor.look("review")
    titles = re.findall(r"<h2>([^<]*)</h2>", page.text)
    assert sorted(titles) == ["Finding", "Request to forget"]
    assert "forget “My interview is on Friday.”" in words(page) and secret not in words(page)
    assert "Written after reading tool:bash" in words(page)


def test_what_the_model_forgot_is_brought_back_or_erased(visitor, ana):
    secret = ana.remember("My interview is on Friday.").id

    def asked():
        chat = ana.session()
        chat.add("Forget my interview.")
        chat.tools().call("forget", {"ids": [secret]})
        return chat, visitor.look("review")

    assert notice(visitor.press(asked()[1], "Bring back")).startswith("Brought back")
    assert ana.get(secret).status == "current"
    chat, page = asked()
    assert "My interview is on Friday." in words(page)
    assert "1 request to forget waits" in words(visitor.look("overview"))
    chat.add("I have forgotten it.", role="assistant")
    later = visitor.press(page, "Erase for good")
    assert "more has been forgotten" in notice(later)
    assert "Nothing waits for review" in words(visitor.press(later, "Erase for good"))
    assert ana.explain(secret).status == "erased"


def test_dream_says_what_was_held_and_its_undo_reaches_a_rewording(memory, visitor, ana):
    rule = Rule(name="careful", sources=["user"], kinds=["episode"], otherwise="hold")
    memory.set_policy(Policy(rules=[rule]))
    ana.session().add("I speak Portuguese.", speaker="Ana")
    applied = visitor.press(visitor.submit("dreams/new"), "Apply all")
    assert notice(applied).startswith("Held for review, and not yet in effect:")
    visitor.press(visitor.look("review", kind="fact"), "Approve", text="Galician")
    assert values(ana, "speaks") == ["Galician"]
    assert "Ana speaks Galician" in words(visitor.press(applied, "Undo this dream"))
    assert values(ana, "speaks") == []
    assert not [entry for entry in ana.log(limit=50) if "wrote 0" in entry.text]


@pytest.mark.slow
def test_ticks_come_along_to_the_next_page_and_none_ticked_drops_nothing(visitor, ana):
    for number in range(55):
        ana.session().add("I speak Portuguese.", speaker=f"Ana{number}")
    first = visitor.submit("dreams/new")
    offered = len(ana.dream().proposals)
    for button in ("Apply ticked", "Apply ticked, drop the rest"):
        assert "tick a proposal" in words(visitor.press(first, button))
    assert len(ana.dream().proposals) == offered

    ticked = re.findall(r'name="proposal" value="(\w+)"', first.text)[:2]
    second = visitor.press(first, "Next", proposal=ticked)
    assert visitor.press(second, "Previous").text.count(" checked") == 2
    assert notice(visitor.press(second, "Apply ticked")) == "Applied 2 proposals."
    assert not set(ticked) & {proposal.id for proposal in ana.dream().proposals}


class Payment(BaseModel):
    amount: Decimal = Field(gt=0)
    on: datetime

    @field_validator("amount")
    @classmethod
    def not_thirteen(cls, amount):
        if amount == 13:
            raise ValueError("is unlucky")
        return amount


def test_form_is_checked_before_anything_is_recorded_and_keeps_what_was_typed(memory, visitor, ana):
    memory.workflow("pay")(lambda run: run.wait("review", {"pay": Payment}).name)
    ana.runs.start("pay", id="one")
    memory.work(until_idle=True)
    page, last = visitor.look("run", run="one"), ana.log(limit=1)

    def send(amount, on):
        return visitor.press(page, "Pay", **{"field-0": amount, "field-1": on})

    for amount, fault in (("abc", "Must be a number."), ("-5", "Must be greater than 0.")):
        refused = send(amount, "tomorrow 3pm").text
        assert re.findall(r'class="fault"[^>]*>([^<]*)', refused) == [
            fault,
            "Must be a date and time, such as 2026-07-01 15:00.",
        ]
        assert f'value="{amount}"' in refused and 'value="tomorrow 3pm"' in refused
    assert ana.log(limit=1) == last

    send("13", "2026-07-01 15:00")
    memory.work(until_idle=True)
    page = visitor.look("run", run="one")
    assert "is unlucky" in page.text and 'value="2026-07-01 15:00"' in page.text
    send("12.50", "2026-07-01 15:00")
    memory.work(until_idle=True)
    assert ana.runs.get("one").result == "pay"


def test_reminder_is_added_as_understood_snoozed_as_chosen_and_undone(visitor, ana, clock):
    page = visitor.look("intents")
    refused = visitor.press(page, "Add", then="Call Ben", when="blue")
    assert refused.status_code == 400 and 'value="Call Ben"' in refused.text
    added = visitor.press(refused, "Add", when="tomorrow at 9am")
    [intent] = ana.intents.list()
    assert notice(added) == f"Added “Call Ben”. It falls due {intent.when}."

    clock.advance(hours=22)
    visitor.sign_in("admin")
    choices = re.findall(r'<option value="([^"]*)"', visitor.look("intents").text)
    ends = set()
    for until in choices:
        snoozed = visitor.press(visitor.look("intents"), "Snooze", until=until)
        ends.add(ana.intents.get(intent.id).snoozed_until)
        assert "is snoozed until" in notice(snoozed)
        visitor.press(snoozed, "Undo")
    assert len(ends) == len(choices) > 3
    for button in ("Mark done", "Cancel"):
        visitor.press(visitor.press(visitor.look("intents"), button), "Undo")
        assert ana.intents.get(intent.id).status == "due"
    again = visitor.press(visitor.look("intents"), "Add", then="Wave", when="when Ben replies")
    visitor.press(again, "Undo")
    assert [each.then for each in ana.intents.list()] == ["Call Ben"]


def test_retired_skill_is_restored(visitor, ana):
    versions(ana, 1)
    retired = visitor.press(visitor.look("skill", skill="greet"), "Retire")
    restored = visitor.press(retired, "Restore this version")
    assert notice(restored) == "Version 2 of greet is in use, with the text of version 1."
    assert ana.skills.get("greet").body == "Wave 0."
    for undone in (restored, retired):
        assert notice(visitor.press(undone, "Undo")).startswith("Undone")
    assert ana.skills.get("greet").version == 1


def test_reader_is_told_which_right_is_missing(memory, visitor):
    ana = furnish(memory)
    dream = ana.dream(apply=True)
    visitor.sign_in("read")
    for page in (
        visitor.look("intents"),
        visitor.look("skill", skill="match-invoice"),
        visitor.look("dream", id=dream.id),
        visitor.look("run", run="invoice-18"),
    ):
        assert "lacks the right “write”" in words(page), page.url
    assert "lacks the right “review”" in words(
        visitor.look("record", id=ana.review.pending()[0].id)
    )
