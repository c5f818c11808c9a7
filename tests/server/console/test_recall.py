"""The pages that show what the agent would read, and the way from a hit to its turn."""

import re
from html import unescape

import pytest

from evoca import Memory, Source
from evoca.server.console.highlighting import Highlighter
from tests.server.console.office import furnish
from tests.server.console.visitor import Visitor, words
from tests.support import PAGE


def parts(page):
    found = dict(re.findall(r'<pre id="(standing|recalled)">(.*?)</pre>', page.text, re.S))
    return unescape(found.get("standing", "")), unescape(found.get("recalled", ""))


def test_context_page_is_what_that_speakers_session_then_gets(target, clock):
    with Memory(target, clock=clock) as memory:
        home, visitor = memory.scope("ana"), Visitor(memory)
        visitor.sign_in("read")
        home.profile.add("Answer in one line.", category="rule")
        home.facts.add("Ana", "likes", "sailing")
        home.facts.add("Ben", "likes", "chess")
        with home.session() as last:
            last.add("Plan the offsite.", speaker="Ana")
            last.close("The venue is still open.")
        before = home.log(limit=1)
        page = visitor.look("context", message="What do I like?", speaker="Ben")
        assert home.log(limit=1) == before

        session = home.session()
        session.add("What do I like?", speaker="Ben")
        context = session.context("What do I like?")
        assert parts(page) == (context.standing, context.recalled)
        assert "one line" in context.standing and "sailing" not in context.text
        assert "chess" in context.recalled and "venue" in context.recalled


@pytest.mark.parametrize(
    ("message", "speaker", "budget", "fired"),
    [
        ("Where shall Ana go for dinner?", None, 2000, 1),
        ("Where shall Ana go for dinner?", None, 200, 1),
        ("Here is the invoice.", "Aidan Walsh", 2000, 1),
        ("Here is the invoice.", "Ben", 2000, 0),
    ],
)
def test_context_page_has_the_intents_that_the_message_would_fire(
    memory, visitor, clock, message, speaker, budget, fired
):
    ana = furnish(memory)
    ana.intents.add("Send the quote", sender="Aidan")
    ana.intents.add("Water the plants", at="2026-06-15T13:00")
    clock.advance(hours=2)
    page = visitor.look("context", message=message, speaker=speaker or "", budget=budget)

    session = ana.session()
    session.add(message, speaker=speaker)
    context = session.context(message, budget=budget)
    assert parts(page) == (context.standing, context.recalled)
    assert page.text.count("due on this message") == fired


def test_held_finding_is_shown_beside_the_context_however_often_one_looks(memory, visitor):
    ana, finding = memory.scope("ana"), "The webhook signature fails when the body is re-encoded."
    session = ana.session()
    session.add("Signatures cover the raw body.", role="tool", source=PAGE)
    session.profile.add(finding, category="finding")
    before = ana.log(limit=1)
    for _ in range(4):
        page = visitor.look("context", message="Why does the webhook signature fail?", untrusted=20)
        assert finding in words(page) and finding not in "".join(parts(page))
    assert ana.log(limit=1) == before


def test_context_page_says_what_the_token_cannot_see_and_why_items_are_omitted(memory, visitor):
    memory.scope("handbook", shared=True).remember("Tea is at four", source=Source.operator())
    ana = memory.scope("ana", reads=["handbook"])
    for number in range(8):
        ana.skills.add(f"skill-{number}", "Do a thing", "Do it.", source=Source.operator())
    said = words(visitor.look("context"))
    assert "3 omitted Relevant, but past the limit that each section has" in said
    assert "shared scope" not in said
    visitor.sign_in("read", scopes=["ana"])
    said = words(visitor.look("context"))
    assert "1 shared scope that your token does not cover" in said and "handbook" not in said


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("the invoices", "Send the Invoice, please.", ["Invoice"]),
        ("cafe", "Meet at the cafe\u0301 or the café.", ["cafe\u0301", "café"]),
        ("北京", "我住在北京很久了", ["北京"]),
        ("retry_count", "Raise retry_count to 5.", ["retry_count"]),
        ("", "Anything at all.", []),
    ],
)
def test_words_are_marked_as_search_reads_them(query, text, marked):
    found = Highlighter(query)(text, 600)
    assert [part for part, matches in found if matches] == marked
    assert "".join(part for part, _ in found) == text


def test_snippet_holds_the_match(memory, visitor):
    memory.scope("ana").remember("Nothing of note. " * 300 + "The <b>zeppelin</b> is late.")
    page = visitor.look("search", q="zeppelins")
    assert "&lt;b&gt;<mark>zeppelin</mark>&lt;/b&gt; is late." in page.text
    assert page.text.count("Nothing of note") < 40 and "Entries" in page.text


def test_sessions_are_in_the_order_in_which_they_were_held(target, clock):
    with Memory(target, clock=clock) as memory:
        ana, visitor = memory.scope("ana"), Visitor(memory)
        visitor.sign_in("read")
        ana.session("chat-empty").add("Be brief.", role="system")
        for year in (2024, 2021, 2025, 2023):
            ana.session(f"chat-{year}").add("Hello", at=f"{year}-03-01")
        for query in ({}, {"q": "chat"}):
            listed = re.findall(r"chat-(\w+)", words(visitor.look("sessions", **query)))
            assert listed == ["2025", "2024", "2023", "2021", "empty"]


def test_session_is_approved_as_it_was_shown_and_then_loses_its_banner(memory, visitor):
    ana = furnish(memory)
    visitor.sign_in("read")
    said = words(visitor.look("session", session="research"))
    assert "Tainted." in said and "“review”" in said
    assert "tainted" in words(visitor.look("sessions"))

    visitor.sign_in("review")
    opened = visitor.look("session", session="research")
    assert "Ana lives in Atlantis" in words(opened).partition("Also waiting")[2]
    ana.session("research").facts.add("Ana", "likes", "spam")
    again = visitor.press(opened, "Approve the agent's writes")
    assert "Nothing was done" in words(again) and ana.facts.get("Ana", "likes") == []
    approved = visitor.press(again, "Approve the agent's writes")
    assert "Tainted." not in words(approved) and "tainted" not in words(visitor.look("sessions"))
    assert "still waits" in words(visitor.press(again, "Approve the agent's writes"))
    assert "4 writes wait" in words(visitor.press(approved, "Undo"))
    assert ana.facts.get("Ana", "likes") == []
