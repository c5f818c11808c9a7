"""What the pages show, and that looking at them changes nothing."""

import random
import re

import pytest

from evoca import Memory
from evoca.cli.main import evoca
from evoca.retrieval.recall.signals import Signals
from evoca.server.console.app import PAGES
from evoca.server.console.pages.recall import SIGNALS
from tests.server.console.office import MARKUP, furnish, furnish_with
from tests.server.console.visitor import Visitor, field, words
from tests.support import PAGE, Clock


@pytest.mark.slow
def test_every_link_leads_somewhere_and_looking_writes_nothing(target, clock):
    with Memory(target, clock=clock) as memory:
        ana = furnish(memory)
        ana.dream(apply=True)
        ana.forget(ana.recall("sailing", kinds=["episode"])[0].id)
        ana.intents.add("Water the plants", at="2026-06-15T13:00")
        ana.session().add("I moved to Lima.", speaker="Ana")
        clock.advance(hours=2)
        visitor, last = Visitor(memory), ana.log(limit=1)
        visitor.sign_in("admin")

        asked = ("context?message=dinner&untrusted=20&", "search?q=Ana&", "overview?")
        pages = visitor.everywhere(*(f"/console/{start}scope=ana" for start in asked))
        assert "Ana lives in Lima" in words(visitor.submit("dreams/new"))

        assert [address for address, page in pages.items() if page.status_code != 200] == []
        reached = {page.url.path.removeprefix("/console/") for page in pages.values()}
        assert {page.path for page in PAGES if page.method == "GET"} - reached == {"dreams/new"}
        assert "Water the plants" in pages["/console/intents?scope=ana&status=due"].text
        assert (ana.log(limit=1), memory.scopes()) == (last, ["ana"])


@pytest.mark.slow
@pytest.mark.parametrize("text", [MARKUP, "a\u202eb\x00c\nd 北京 \ud800?#"], ids=["markup", "odd"])
def test_any_name_makes_a_working_link_and_stays_text(memory, visitor, text):
    furnish_with(memory, text)
    pages = visitor.everywhere("/console/").values()
    assert {page.status_code for page in pages} == {200}
    assert {"/console/run", "/console/session", "/console/dream"} <= {p.url.path for p in pages}
    for raw in ("<img data-planted", "\u202e", "\x00"):
        assert [page.url for page in pages if raw in page.text] == []


def test_empty_pages_say_what_to_do_with_commands_that_exist(memory, visitor):
    parts = ("overview", "search", "context", "graph", "review", "dreams", "intents", "skills")
    pages = [visitor.look(part) for part in (*parts, "profile", "sessions", "runs", "scopes")]
    assert all(page.status_code == 200 and 'class="empty"' in page.text for page in pages)
    assert memory.scopes() == []
    commands = {c for page in pages for c in re.findall(r"<code>evoca ([a-z ]*[a-z])", page.text)}
    assert len(commands) > 5
    for command in commands:
        assert evoca.main([*command.split(), "--help"], standalone_mode=False) == 0


def test_every_signal_of_the_ranking_is_explained():
    assert set(SIGNALS) == {*Signals._fields, "rare_word", "request", "period", "fact"}


def test_held_fact_is_shown_as_a_diff_against_what_it_displaces(memory, visitor):
    ana = memory.scope("ana")
    ana.facts.add("Ana", "lives_in", "Lyon")
    ana.facts.add("Ana", "lives_in", "Atlantis", source=PAGE)
    found = re.findall(r"<(del|ins) [^>]*>(.*)</\1>", visitor.look("review").text)
    assert found == [
        ("del", "Ana lives in <mark>Lyon</mark>"),
        ("ins", "Ana lives in <mark>Atlantis</mark>"),
    ]


def test_graph_opens_on_the_owner_or_the_latest_subject_and_is_paged(memory, visitor):
    ana = memory.scope("ana")
    for number in range(30):
        ana.facts.add(f"Person {number}", "speaks", "English")
    assert "<h1><bdi>Person 29</bdi></h1>" in visitor.look("graph").text
    memory.scope("ana", owner="Person 7")
    assert "<h1><bdi>Person 7</bdi></h1>" in visitor.look("graph").text

    pages = [visitor.look("graph", entity="english", page=page).text for page in (1, 2)]
    listed = [name for page in pages for name in re.findall(r"<b><bdi>Person (\d+)", page)]
    assert sorted(map(int, listed)) == list(range(30))


def test_page_that_is_out_of_date_decides_nothing(memory, visitor):
    ana = furnish(memory)
    seen = field(visitor.submit("dreams/new"), "seen")
    ana.session().add("I moved to Lima.", speaker="Ana")
    ana.runs.act("invoice-17", "approve")
    held = ana.review.pending()[0]
    ana.review.reject(held.id, by="Tom")
    last = ana.log(limit=1)

    assert visitor.submit("dreams/apply", {"extent": "all", "seen": seen}).status_code == 409
    assert (
        visitor.submit("runs/act", run="invoice-17", step="review", action="reject").status_code
        == 409
    )
    assert visitor.submit("review/approve", id=held.id).status_code == 409
    assert ana.log(limit=1) == last


def test_proposals_that_are_dropped_do_not_return(memory, visitor):
    ana = furnish(memory)
    page = visitor.submit("dreams/new")
    form = {
        "extent": "ticked-only",
        "seen": field(page, "seen"),
        "proposal": field(page, "proposal"),
    }
    assert "It wrote 1 record" in words(visitor.submit("dreams/apply", form))
    assert not ana.dream().proposals


@pytest.mark.slow
def test_no_address_or_form_makes_a_page_fail():
    odd = ["", " ", "0", "-1", "9" * 30, "²", "%ff", "%00", "%ed%a0%80", "\n", "x" * 3000, "☃"]
    fair = {
        "at": ["0001-01-01", "9999-12-31", "2026-02-30"],
        "action": ["reject"],
        "against": ["1", "3", "9"],
        "before": ["1", "999999"],
        "budget": ["1", "200000"],
        "change": ["snooze"],
        "entity": ["Ana", "Acme"],
        "extent": ["ticked"],
        "field-1": ["1e999"],
        "kind": ["skill"],
        "message": ["dinner"],
        "page": ["2", "9999"],
        "predicate": ["works_at", "hates"],
        "proposal": ["none"],
        "q": ["Ana"],
        "run": ["invoice-17", "invoice-18"],
        "session": ["monday"],
        "skill": ["match-invoice"],
        "speaker": ["Ana"],
        "status": ["due", "failed"],
        "step": ["review"],
        "text": ["Lima"],
        "to": ["2", "3"],
        "untrusted": ["100"],
        "version": ["1", "3"],
    }
    with Memory(":memory:", clock=Clock()) as memory:
        ana, visitor = furnish(memory), Visitor(memory)
        visitor.sign_in("admin")
        fair["id"] = fair["ids"] = fair["seen"] = fair["dream"] = [
            event.id for event in ana.log(limit=100)
        ]
        pick, statuses = random.Random(1), set()
        for page in PAGES * 4:
            query = {
                key: pick.choice(pick.choice([good] * 5 + [odd])) for key, good in fair.items()
            }
            if page.method == "GET":
                status = visitor.look(page.path, **query).status_code
            else:
                status = visitor.submit(page.path, query, **query).status_code
            assert status < 500, (page.path, query)
            statuses.add(status)
        assert {200, 400, 404, 409} <= statuses and memory.verify().ok


def test_sessions_come_newest_first_a_page_at_a_time(memory, visitor):
    ana = memory.scope("ana")
    for number in (*range(30), 0):  # the oldest is resumed, and keeps its place
        ana.session(f"Chat-{number}").add("Hello")

    def listed(**query):
        return [int(n) for n in re.findall(r"Chat-(\d+)", words(visitor.look("sessions", **query)))]

    assert listed() == list(range(29, 4, -1))
    assert (listed(page=2), listed(page=9)) == ([4, 3, 2, 1, 0], [])
    assert ["Older" in words(visitor.look("sessions", page=n)) for n in (1, 2)] == [True, False]
    assert listed(q="chat-2") == [*range(29, 19, -1), 2]


def test_times_are_in_the_scopes_zone(visitor, memory, clock):
    ana = memory.scope("ana", timezone="Pacific/Auckland")  # where it is midnight, on the 16th
    ana.session("monday").add("Hello")
    ana.facts.add("Ana", "lives_in", "Oslo", since="2026-03-01")
    ana.intents.add("Stretch", when="today at 9am")
    clock.advance(hours=10)
    assert "Due since 16 Jun 2026, 09:00 Pacific/Auckland" in words(visitor.look("intents"))
    assert "16 Jun 2026, 00:00" in words(visitor.look("sessions"))
    assert "since 1 Mar 2026" in words(visitor.look("graph", entity="Ana"))


def test_search_offers_each_kind_in_the_plural(ana, visitor):
    ana.remember("I like tea")
    page = visitor.look("search").text
    assert ">Entries</option>" in page and ">Episodes</option>" in page and "Entrys" not in page
