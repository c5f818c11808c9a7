"""Mending memory: the profile, facts, conflicts, blocks and forgetting, and what a record says."""

import re
from html import unescape

from evoca import Memory, Source
from evoca.core.gate.register import retraction_write
from tests.server.console.office import RITA, furnish, values
from tests.server.console.visitor import Visitor, field, words
from tests.support import PAGE, everything_stored


def send(visitor, page, path, nth=0, **typed):
    """Send one of a page's own forms, as a browser would."""
    forms = re.findall(rf'action="(/console/{path}\?[^"]*)"(.*?)</form>', page.text, re.S)
    action, body = forms[nth]
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', body)
    return visitor.post(unescape(action), data={k: unescape(v) for k, v in hidden} | typed)


def part(page, id):
    found = re.search(rf'<(\w+)[^>]* id="{id}".*?</\1>', page.text, re.S)
    return found[0] if found else ""


def state(page):
    return re.sub(r"<[^>]*>", "", part(page, "state")).strip()


def texts(statements):
    return [each.text for each in statements]


def test_each_kind_of_change_is_made_and_undone(target, clock):
    with Memory(target, clock=clock) as memory:
        ana, visitor = memory.scope("ana"), Visitor(memory)
        visitor.sign_in("read", "write")
        rule = ana.profile.add("Quote in euros.", category="rule").id
        block = ana.blocks.set("persona", "Be brief.").id
        fact = ana.facts.add("Ana", "age", 41, since="2026-01-01").id
        ana.facts.add("Ana", "lives_in", "Lyon", since="2020-01-01")
        rival = ana.facts.add("Ana", "lives_in", "Oslo", since="2020-01-01").id

        def now():
            facts = {str(each) for each in ana.facts.get()}
            return {*texts(ana.profile.list()), ana.blocks.get("persona").text, *facts}

        before = now()
        for id, action, text, gone, come in [
            (rule, "edit", "Quote in pounds.", "Quote in euros.", "Quote in pounds."),
            (rule, "end", "", "Quote in euros.", None),
            (block, "edit", "Be kind.", "Be brief.", "Be kind."),
            (block, "edit", "", "Be brief.", ""),
            (fact, "correct", "42", "Ana age 41", "Ana age 42"),
            (fact, "end", "2026-03-01", "Ana age 41", None),
            (fact, "retract", "", "Ana age 41", None),
            (rival, "settle", "", "Ana lives in Lyon", None),
        ]:
            done = send(visitor, visitor.look("record", id=id), f"record/{action}", text=text)
            assert (before - now(), now() - before) == ({gone}, {come} - {None}), action
            assert "Undone: “" in words(send(visitor, done, "changes/undo"))
            assert now() == before, action
            assert "Nothing was done" in words(send(visitor, done, "changes/undo"))
        assert memory.verify().ok


def test_profile_lists_each_category_with_sources_and_earlier_wordings(visitor, ana):
    with ana.session("monday") as chat:
        chat.add("I'm allergic to shellfish.", speaker="Ana")
    send(visitor, visitor.look("profile"), "profile/add", text="Quote in euros.", category="rule")
    page = send(visitor, visitor.look("profile"), "record/edit", text="Quote in pounds.")
    assert page.url.path == "/console/profile"
    assert "shellfish" in part(page, "constraint") and "user:Ana" in part(page, "constraint")
    for shown in ("Quote in pounds.", "Until 15 Jun 2026: <bdi>Quote in euros.", "operator:Rita"):
        assert shown in part(page, "rule")
    assert re.findall(r'id="to-(\w+)"', page.text)[0] == "profile"

    send(visitor, page, "record/end", 1)
    assert texts(ana.profile.list()) == ["Quote in pounds."]
    ended = words(visitor.look("profile", category="ended", q="SHELL"))
    assert "shellfish" in ended and "euros" not in ended


def test_refused_statement_stays_in_its_form(visitor, ana):
    page = send(visitor, visitor.look("profile"), "profile/add", text="x" * 2001, category="detail")
    assert page.status_code == 400 and "2,000" in words(page)
    assert "x" * 2001 in part(page, "add") and '"detail" selected' in part(page, "add")
    assert ana.profile.list() == []


def test_block_that_changed_meanwhile_is_shown_beside_what_was_typed(visitor, ana):
    ana.blocks.set("persona", "Be brief.")
    opened = visitor.look("overview")
    ana.blocks.set("persona", "Be brief. Sign as Max.")
    refused = send(visitor, opened, "record/edit", text="Be <kind>.")
    assert refused.status_code == 409 and "changed since you opened" in words(refused)
    assert "Sign as Max." in words(refused) and "\nBe &lt;kind&gt;.</textarea>" in refused.text
    assert ana.blocks.get("persona").text == "Be brief. Sign as Max."

    assert send(visitor, refused, "record/edit", text="Be kind.").url.path == "/console/overview"
    assert ana.blocks.get("persona").text == "Be kind."


def test_typed_text_outlives_a_record_that_has_ended_or_is_forgotten(visitor, ana):
    id = ana.profile.add("Quote in euros.", category="rule").id
    opened = visitor.look("profile")
    for change in (ana.profile.end, ana.forget):
        change(id)
        refused = send(visitor, opened, "record/edit", text="Quote in yen.")
        assert refused.status_code == 409 and "What you typed Quote in yen." in words(refused)
    assert ana.profile.list() == []


def test_value_or_day_that_cannot_be_is_refused_and_kept(visitor, ana):
    page = visitor.look("record", id=ana.facts.add("Ana", "age", 41, since="2026-01-01").id)
    for action, typed, cause in [
        ("correct", "forty", "must be written like 41"),
        ("correct", "nan", "finite number"),
        ("end", "2020-01-01", "retract it"),
    ]:
        refused = send(visitor, page, f"record/{action}", text=typed)
        assert refused.status_code == 400 and cause in words(refused)
        assert f'value="{typed}"' in refused.text
    assert values(ana, "age") == [41]


def test_conflict_is_settled_only_among_the_values_that_were_shown(visitor, ana):
    for city in ("Lyon", "Oslo"):
        ana.facts.add("Ana", "lives_in", city, since="2020-01-01")
    opened = visitor.look("overview")
    ana.facts.add("Ana", "lives_in", "Rome", since="2020-01-01")
    again = send(visitor, opened, "record/settle")
    assert "Nothing was done" in words(again) and len(values(ana, "lives_in")) == 3
    assert "Kept “Ana lives in Oslo”" in words(send(visitor, again, "record/settle", 1))
    assert (values(ana, "lives_in"), ana.facts.conflicts()) == (["Oslo"], [])


def test_change_beyond_the_tokens_trust_waits_and_offers_no_undo(visitor, ana):
    ana.profile.add("Quote in euros.", category="rule", source=RITA)
    visitor.sign_in("read", "write")
    page = send(visitor, visitor.look("profile"), "record/end")
    assert "waits for review" in words(page) and "changes/undo" not in page.text
    assert texts(ana.profile.list()) == ["Quote in euros."]


def test_record_says_whether_it_holds_and_links_to_what_changed_it(visitor, ana):
    facts, expected = ana.facts, []

    def fact(predicate, value, **given):
        return facts.add("Ana", predicate, value, **{"since": "2020-01-01"} | given).id

    id = fact("lives_in", "Lyon")
    expected += [(id, "ended", later := fact("lives_in", "Oslo", since="2024-01-01"))]
    expected += [
        (later, "holds", None),
        (fact("likes", "golf", since="2030-01-01"), "not yet true", None),
    ]
    expected += [(id := fact("likes", "tea"), "ended", facts.end(id, "2021-01-01").id)]
    expected += [(id := fact("likes", "jaz"), "corrected", facts.correct(id, "jazz").id)]
    expected += [(id := fact("likes", "gin"), "retracted", facts.retract(id).id)]
    expected += [
        (fact("works_at", "Acme", since="2024-01-01", source=Source.agent()), "outranked", None)
    ]
    fact("works_at", "Globex")
    id = ana.profile.add("Quote in euros.", category="rule").id
    expected += [(id, "replaced", later := ana.profile.update(id, "Quote in yen.").id)]
    expected += [(later, "ended", ana.profile.end(later).id)]
    expected += [(ana.blocks.set("a", "One").id, "replaced", ana.blocks.set("a", "Two").id)]
    expected += [(id := ana.remember("Tea at 4").id, "replaced", ana.update(id, "Tea at 5").id)]
    id = ana.remember("A slip").id
    expected += [(id, "retracted", ana._access.submit(retraction_write(id)).id)]
    id = ana.intents.add("Call Ben", mentions=["Ben"]).id
    expected += [(id, "cancelled", ana.intents.cancel(id).id)]

    for id, word, cause in expected:
        page = visitor.look("record", id=id)
        linked = re.findall(r"record\?scope=ana&amp;id=(\w+)", part(page, "changed-by"))
        assert (state(page), linked) == (word, [cause] if cause else [])
        if cause:  # a change quotes what it changed, and does not name it by its id
            assert id not in words(visitor.look("record", id=cause))
    said = words(visitor.look("overview"))
    assert "cancel intent “Call Ben" in said and not any(id in said for id, _, _ in expected)


def test_withheld_or_ended_record_is_not_called_stored(visitor, ana, clock):
    assert state(visitor.look("record", id=ana.remember("Buy now", source=PAGE).id)) == "withheld"
    ana.session().add("I live in Lima.", speaker="Ana")
    dream = ana.dream(apply=True)
    assert "fact holds" in words(visitor.look("dream", id=dream.id))
    clock.advance(hours=1)
    ana.facts.add("Ana", "lives_in", "Oslo")
    assert "fact ended" in words(visitor.look("dream", id=dream.id))


def test_fact_shows_each_time_that_it_was_said_even_once_retracted(visitor, ana, clock):
    said = ["I love sailing.", "As I told you, I love sailing.", "I really love sailing."]
    for text in said:
        ana.session().add(text, speaker="Ana")
        ana.dream(apply=True)
        clock.advance(hours=1)
    [fact] = ana.facts.get("Ana", "likes")
    for _ in ("holding", "retracted"):
        evidence = part(visitor.look("record", id=fact.id), "evidence")
        assert re.findall(r'class="text" dir="auto">([^<]*)', evidence) == said
        if ana.facts.get("Ana", "likes"):
            ana.facts.retract(fact.id)


def test_forgetting_erases_just_what_its_preview_showed(target, clock):
    with Memory(target, clock=clock) as memory:
        ana, visitor = memory.scope("ana"), Visitor(memory)
        visitor.sign_in("read", "write")
        turn = ana.session().add("I live in Zanzibar, by the old harbour.", speaker="Ana").id
        copy = ana.blocks.set("home", "I live in Zanzibar, by the old harbour.").id
        early = visitor.look("forget", id=turn)
        ana.dream(apply=True)
        last = ana.log(limit=1)

        page = send(visitor, early, "forget")
        assert (page.status_code, ana.log(limit=1)) == (409, last)
        assert "Ana lives in Zanzibar" in part(page, "going")
        assert f'name="also" value="{copy}"' in part(page, "staying")

        page = visitor.look("forget", id=turn, also=copy)
        assert "home: I live" in part(page, "going") and not part(page, "staying")
        done = send(visitor, page, "forget")
        assert state(done) == "erased" and "Zanzibar" not in done.text
        assert b"zanzibar" not in everything_stored(target)
        assert "forgotten already" in words(send(visitor, page, "forget"))


def test_forgetting_a_fact_says_that_its_turn_stays(visitor, ana):
    ana.session().add("I live in Zanzibar.", speaker="Ana")
    dream = ana.dream(apply=True)
    assert dream.id not in words(visitor.look("overview"))
    page = visitor.look("forget", id=ana.facts.get("Ana", "lives_in")[0].id)
    assert "It was drawn from this." in part(page, "staying") and field(page, "seen")
    assert "Some of the words remain in" in words(send(visitor, page, "forget"))


def test_reader_is_told_which_right_each_change_needs(memory, visitor):
    ana = furnish(memory)
    ana.facts.add("Ana", "lives_in", "Oslo", since="2024-05-01")
    held = ana.facts.add("Ana", "likes", "spam", since="2019-02-03", source=PAGE).id
    visitor.sign_in("read")
    lacks = "Your token lacks the right “{}”, so it cannot {}".format
    assert lacks("write", "add, edit or end") in words(visitor.look("profile"))
    for what in ("settle a conflict", "edit a block"):
        assert lacks("write", what) in words(visitor.look("overview"))
    said = words(visitor.look("record", id=held))
    assert "likes spam since 2019-02-03" in said
    assert lacks("write", "change or forget") in said and lacks("review", "approve") in said
