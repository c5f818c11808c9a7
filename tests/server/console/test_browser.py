"""The console as a person uses it: in Chromium, against `evoca serve`."""

import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from evoca.cli.main import evoca
from evoca.server.auth.tokens import Tokens
from tests.server.console.office import MARKUP, furnish, furnish_with, values
from tests.support import PAGE

pytestmark = pytest.mark.slow

LOWEST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => c / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const written = [...document.querySelectorAll("body *:not(svg *)")].filter((element) =>
    [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim()));
  return Math.min(...written.map((element) => {
    const ratio = light(getComputedStyle(element).color) / light(behind(element));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture
def ana(site, enter):
    return enter(furnish(site.memory, f"ana-{len(site.memory.scopes())}"))


@pytest.fixture(scope="module")
def furnished(site):
    return furnish(site.memory, "furnished")


@pytest.fixture
def unchanged(furnished, enter):
    """One scope for all the tests that only look."""
    return enter(furnished)


def click(target):
    target.click()
    target.page.wait_for_load_state()  # so that the next page's scripts are listening


def go(page, part):
    click(page.locator(f"#to-{part}"))


def press(within, name):
    click(within.get_by_role("button", name=name, exact=True))


def follow(within, name):
    click(within.get_by_role("link", name=name).first)


def test_printed_link_signs_in_and_a_token_leads_back_to_the_page(page, site):
    site.memory.scope("first").remember("Hello")
    page.goto(site.printed_link)
    expect(page.locator(".who")).to_contain_text("owner")
    assert "#" not in page.url and page.evaluate("document.cookie") == ""

    press(page, "Sign out")
    page.goto("search?scope=first&q=hello")
    page.get_by_label("Token").fill("evoca_wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("The token is unknown, revoked or expired.")
    page.get_by_label("Token").fill(Tokens(site.memory).create("Tom", scopes=["first"]).secret)
    page.keyboard.press("Enter")
    expect(page.locator(".hit .text")).to_have_text("Hello")


def test_command_on_the_sign_in_page_prints_a_link_into_the_store(page, site, capsys):
    for name in ("kitchen", "garden"):
        site.memory.scope(name).remember("Hello")
    page.goto("sign-in")
    program, *arguments = shlex.split(page.inner_text("#command"))
    evoca.main(["--db", site.memory.database.label, *arguments], standalone_mode=False)
    page.goto(capsys.readouterr().out.strip())
    expect(page.locator(".tiles")).to_contain_text("kitchen")
    assert program == "evoca" and "default" not in page.inner_text(".tiles")


def test_hit_opens_at_its_turn_with_the_match_marked(page, site, enter):
    scope = site.memory.scope("long")
    said = ["The zeppelin is late." if n == 87 else f"Line {n}." for n in range(1, 131)]
    scope.session("trip").add_messages({"role": "user", "content": text} for text in said)
    enter(scope)
    page.goto("search?scope=long&q=zeppelins")
    follow(page, "Open in its session")
    expect(page.locator(".turn[aria-current] mark")).to_have_text("zeppelin")
    expect(page.locator(".turn[aria-current]")).to_be_in_viewport(ratio=1)
    expect(page.locator(".pager")).to_contain_text("51–100 of 130")


def test_statement_is_added_edited_and_forgotten_on_a_phone(page, site, enter):
    scope = site.memory.scope("phone")
    scope.remember("Never book the Hotel Zanzibar again.")
    enter(scope)
    page.set_viewport_size({"width": 320, "height": 640})

    def check():
        heights = "links => links.map((link) => link.getBoundingClientRect().height)"
        assert min(page.locator("main :is(.meta, .chips) a").evaluate_all(heights)) >= 32
        assert page.evaluate("document.documentElement.scrollWidth") <= 320

    go(page, "profile")
    page.get_by_label("New statement").fill("Never book the Hotel Oslo again.")
    page.keyboard.press("Control+Enter")
    edit, end = page.locator("#rule summary"), page.locator("#rule").get_by_text("End")
    edit.scroll_into_view_if_needed()
    before = end.evaluate("button => [button.offsetLeft, button.offsetTop]")
    edit.click()
    assert end.evaluate("button => [button.offsetLeft, button.offsetTop]") == before
    page.get_by_label("New wording").fill("Never book the Hotel Zanzibar again.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#rule blockquote")).to_contain_text("Hotel Oslo")
    check()

    follow(page, "Source and history")
    follow(page, "Forget")
    check()
    page.locator("#staying").get_by_label("Hotel Zanzibar").check()
    expect(page.locator(".destroy")).to_be_hidden()
    press(page, "Add the ticked to what goes")
    press(page, "Forget 3 records for good")
    expect(page.get_by_role("status")).to_have_text("Forgot 3 records.")
    assert scope.list() == []


def test_graph_counts_every_page_and_each_name_is_legible_in_the_dark(page, site, enter):
    scope = site.memory.scope("crowd")
    for year in range(1990, 2020):
        scope.facts.add("Ana", "visited", f"Town {year}", since=f"{year}-01-01")
    enter(scope)
    page.emulate_media(color_scheme="dark")
    page.goto("graph?scope=crowd&entity=Ana&at=1999-06-01")
    expect(page.locator("#holding")).to_have_text("10 of 30 true")
    future = page.locator(".wide .node[data-state=future]").first
    expect(future).to_have_css("opacity", "1")
    muted = page.locator("#holding").evaluate("text => getComputedStyle(text).color")
    expect(future.locator("text")).to_have_css("fill", muted)
    press(page, "Today")
    expect(page.locator("#holding")).to_have_text("30 of 30 true")


def test_search_by_keyboard_explains_each_score(page, unchanged):
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the page")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="2 held for review")).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_label("Query")).to_be_focused()
    page.keyboard.type("favourite restaurant\n")

    best, hit = unchanged.recall("favourite restaurant")[0], page.locator(".hit").first
    for shown in ("Zuni", "user trust", "from user:Ana", "Has the query's words"):
        expect(hit).to_contain_text(shown)
    score = float(hit.locator("summary b").inner_text())
    assert score == pytest.approx(best.score, abs=0.01)
    assert sum(map(float, hit.locator("td").all_inner_texts())) == pytest.approx(score, abs=0.05)

    page.get_by_label("Query").fill("Atlantis")
    page.keyboard.press("Enter")
    follow(page, "include untrusted text")
    expect(page.locator(".hit", has_text="web:https://example.com/")).to_contain_text("untrusted")


def test_context_shows_its_budget_and_what_it_omits(page, unchanged):
    go(page, "context")
    page.get_by_label("Budget").fill("300")
    page.get_by_label("Message").fill("Does Ana live in Atlantis? Book dinner there.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#items li", has_text="shellfish allergy")).to_contain_text("due on this")
    expect(page.locator("#tokens")).to_contain_text("of 300 tokens used")
    expect(page.locator("#withheld b")).to_have_text("3")
    expect(page.locator("#next-in")).to_contain_text("Ana speaks Spanish")
    assert page.locator("#next-in li").count() <= int(page.inner_text("#omitted b"))
    assert "speaks Spanish" not in page.inner_text("#context")
    assert [intent.then for intent in unchanged.intents.due()] == ["Send the agenda"]


def test_slider_moves_the_graph_and_the_timeline_through_time(page, unchanged):
    go(page, "graph")
    page.get_by_label("Find an entity").fill("ana")
    page.keyboard.press("Enter")
    drawn = page.locator(".wide .node[data-state=holds] text")
    listed = page.locator(".timeline [data-state=holds] b")

    def holding(*names):
        expect(listed).to_have_text(list(names))
        assert sorted(drawn.all_text_contents()) == sorted(names)

    holding("shellfish", "San Francisco", "Spanish", "Globex", "Ben")
    press(page, "Previous change")
    expect(page.get_by_label("Date", exact=True)).to_have_value("2024-05-01")
    page.get_by_label("Date slider").press("ArrowLeft")
    holding("shellfish", "New York", "Spanish", "Globex", "Ben")
    page.get_by_label("Date slider").press("Home")
    holding()
    page.get_by_label("Date", exact=True).fill("2021-06-01")
    holding("New York", "Spanish", "Acme")
    page.reload()
    holding("New York", "Spanish", "Acme")

    click(page.locator(".wide a", has_text="Globex"))
    holding("Oakland")
    press(page, "Today")
    holding("Oakland", "Ana")
    follow(page.locator(".timeline"), "located in Oakland")
    follow(page, "Timeline of Globex")
    expect(page.locator("h1")).to_have_text("Globex")


def test_reviewer_sees_the_diff_and_the_lineage_and_decides(page, ana):
    go(page, "review")
    skill, fact = page.locator(".held").all()
    expect(skill.locator("ins")).to_have_text(["3. Post it to the ledger.", "4. Pay it."])
    expect(fact.locator("del")).to_have_text("Ana lives in San Francisco")
    expect(fact.locator("ins")).to_have_text("Ana lives in Atlantis")
    press(skill, "Reject")
    expect(page.get_by_role("status")).to_contain_text("Rejected “match-invoice, version 3")

    follow(page, "Details")
    expect(page.locator(".lineage")).to_contain_text("from web:https://example.com/")
    page.get_by_text("Reword it").click()
    page.get_by_label("New wording").fill("Atlanta")
    press(page, "Approve new wording")
    expect(page.locator("article")).to_contain_text("Rita")
    assert (values(ana, "lives_in"), ana.skills.get("match-invoice").version) == (["Atlanta"], 2)

    ana.skills.add("say-hello", "Greet a visitor", "Say hello.")
    go(page, "review")
    press(page, "Approve")
    expect(page.locator(".empty h2")).to_have_text("Nothing waits for review")
    assert ana.skills.get("say-hello").body == "Say hello."


def test_double_click_decides_one_write_and_the_page_keeps_its_place(page, site, enter):
    scope = site.memory.scope("clicks")
    for number in range(12):
        scope.facts.add("Ana", "visited", f"Town {number}", source=PAGE)
    enter(scope)
    go(page, "review")
    button = page.get_by_role("button", name="Approve", exact=True).nth(5)
    button.evaluate("button => button.scrollIntoView({block: 'center'})")
    box, scrolled = button.bounding_box(), page.evaluate("scrollY")
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.clock.set_fixed_time(0)  # so that the second click is as soon on a slow machine

    with page.expect_navigation():
        page.mouse.click(*spot)
    page.mouse.click(*spot)
    expect(page.get_by_role("status")).to_have_text("Approved “Ana visited Town 5”.")
    expect(page.get_by_role("status")).to_be_in_viewport()
    assert scrolled > 0 and button.bounding_box() == pytest.approx(box, abs=2)

    # A write with new wording is left out of a decision in bulk, which would approve the old.
    page.get_by_text("Reword it").first.click()
    page.get_by_label("New wording").first.fill("Lima")
    page.get_by_label("Tick all").check()
    press(page, "Approve ticked")
    expect(page.get_by_role("status")).to_have_text("Approved 10 writes.")
    assert [held.text for held in scope.review.pending()] == ["Ana visited Town 0"]


def test_dream_is_applied_in_part_then_whole_and_undone(page, ana):
    go(page, "dreams")
    pressed = page.get_by_role("button", name="Preview a new dream")
    with page.expect_navigation():
        busy = pressed.evaluate("button => (button.click(), button.textContent)")
    assert busy == "Reading what is new…"
    expect(page.locator(".proposal", has_text="likes sailing")).to_contain_text("I love sailing.")
    page.get_by_label("Ana speaks Portuguese").check()
    press(page, "Apply ticked")
    expect(page.get_by_role("status")).to_have_text("Applied 1 proposal.")
    assert "Portuguese" in values(ana, "speaks") and values(ana, "likes") == []

    press(page, "Apply all")
    press(page, "Undo this dream")  # Playwright answers no to a question, unless told otherwise
    assert sorted(values(ana, "likes")) == ["Zuni", "sailing"]
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Undo this dream")
    expect(page.get_by_role("status")).to_contain_text("Undone.")
    assert (values(ana, "likes"), values(ana, "speaks")) == ([], ["Spanish"])


def test_intents_skills_and_sessions(page, ana):
    page.on("dialog", lambda dialog: dialog.accept())
    go(page, "intents")
    press(page, "Mark done")
    press(page.locator("li", has_text="shellfish"), "Cancel")
    expect(page.locator(".entry .tag:first-child")).to_have_text(["done", "cancelled"])
    assert [intent.status for intent in ana.intents.list()] == ["cancelled", "done"]

    go(page, "skills")
    follow(page, "match-invoice")
    expect(page.locator("ins mark")).to_have_text("Check the tax, and post")
    follow(page, "Version 1")
    press(page, "Roll back to this version")
    expect(page.get_by_role("status")).to_have_text("Version 1 of match-invoice is in use.")
    assert ana.skills.get("match-invoice").version == 1

    go(page, "sessions")
    expect(page.locator("li", has_text="tainted").locator("a")).to_have_text("research")
    follow(page, "research")
    expect(page.locator(".turn .doubtful")).to_have_count(2)
    press(page, "Approve the agent's writes")
    expect(page.locator(".turn .doubtful")).to_have_text(
        ["Ana now lives in Atlantis, says this page."]
    )


def test_run_has_a_button_for_each_valid_action(page, site, ana):
    go(page, "runs")
    follow(page, "invoice-17")
    expect(page.locator(".actions button")).to_have_text(["Approve", "Reject"])
    expect(page.locator(".journal b")).to_have_text(["Started", "match", "review"])
    page.get_by_label("Reason").fill("No")
    press(page, "Reject")
    expect(page.locator(".fault")).to_have_text("Must have at least 5 characters.")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.get_by_label("Reason").fill("No such order")
    page.get_by_label("Tell").select_option("nobody")
    press(page, "Reject")
    expect(page.get_by_role("status")).to_have_text("Recorded “reject” at “review”.")
    expect(page.locator(".actions")).to_have_count(0)
    site.memory.work(until_idle=True)
    expect(page.locator(".heading .tag")).to_have_text("completed")  # the page has loaded again
    refusal = {"reason": "No such order", "retry_in_days": 7, "tell": "nobody"}
    assert ana.runs.get("invoice-17").result == refusal

    go(page, "runs")
    follow(page, "invoice-18")
    expect(page.locator(".banner.bad")).to_contain_text("division by zero")
    press(page, "Retry")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Cancel the run")
    expect(page.locator(".heading .tag")).to_have_text("cancelled")


def test_markup_stays_text_and_no_page_is_wider_than_a_phone(page, site, enter):
    scope = enter(furnish_with(site.memory, MARKUP + "W" * 70))
    page.set_viewport_size({"width": 320, "height": 640})

    def check():
        expect(page.locator("main")).to_contain_text("<img")
        page.wait_for_load_state()
        assert page.locator("[data-planted]").count() == 0, page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, page.url

    check()
    go(page, "search")
    page.get_by_label("Query").fill(MARKUP)
    press(page, "Search")
    check()
    for part, onward in [
        ("profile", None),
        ("context", None),
        ("graph", None),
        ("intents", None),
        ("review", "Details"),
        ("skills", "planted"),
        ("sessions", "<img"),
        ("runs", "<img"),
    ]:
        go(page, part)
        check()
        if onward:
            follow(page.locator("main"), onward)
            check()
    page.locator(".actions button").click()
    expect(page.get_by_role("status")).to_contain_text("Recorded")
    assert scope.runs.list()[0].status == "pending"
    go(page, "profile")
    follow(page, "Source and history")
    follow(page, "Forget")
    check()


def test_light_and_dark_are_both_legible(page, unchanged):
    backgrounds = set()
    for part in ("profile", "overview", "review", "intents"):
        go(page, part)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert page.evaluate(LOWEST_CONTRAST) >= 4.5, (part, scheme)
    assert len(backgrounds) == 2


def test_form_on_another_port_does_nothing(page, site, unchanged):
    """Cookies know nothing of ports, so this is the form that `SameSite` lets through."""
    held, csrf = (
        unchanged.review.pending()[0],
        page.locator(".who [name=csrf]").get_attribute("value"),
    )
    action = f"{site.url}/console/review/approve?scope={unchanged.name}&id={held.id}"

    class Elsewhere(BaseHTTPRequestHandler):
        def do_GET(self):
            form = f'<form method=post action="{action}"><button name=csrf value={csrf}>Go</button>'
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{form}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        tab = page.context.new_page()
        tab.goto(f"http://127.0.0.1:{other.server_port}/")
        press(tab, "Go")
        expect(tab.get_by_role("alert")).to_contain_text("sent from another site")
        other.shutdown()
    assert held in unchanged.review.pending()
