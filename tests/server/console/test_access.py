"""Who may see and do what, on every page of the console."""

import pytest

from evoca import Memory, Source
from evoca.server.auth.tokens import Tokens
from evoca.server.console.app import PAGES, sign_in_path
from tests.server.console.office import furnish
from tests.server.console.visitor import Visitor, words

NEEDS = {
    "review": {
        *("review", "review/everywhere", "review/approve", "review/reject", "review/ticked"),
        *("review/undo", "forgotten/undo", "sessions/approve"),
    },
    "write": {
        *("dreams/new", "dreams/apply", "dreams/undo", "intents/change"),
        *("skills/rollback", "skills/retire", "runs/act", "runs/retry", "runs/cancel"),
        *("dreams/page", "intents/add", "skills/restore", "changes/undo", "forgotten/erase"),
        *("profile/add", "record/edit", "record/correct", "record/end", "record/retract"),
        *("record/settle", "forget"),
    },
}


@pytest.fixture
def visitor(memory):
    """Not yet signed in."""
    return Visitor(memory)


def ask(visitor, page, scope="ana"):
    return (visitor.look if page.method == "GET" else visitor.submit)(page.path, scope=scope)


@pytest.mark.slow
def test_every_page_needs_a_sign_in_and_its_own_scope(memory, visitor):
    memory.scope("ana").remember("A secret")
    assert {ask(visitor, page).status_code for page in PAGES} == {401}

    memory.scope("team/ben").remember("Hello")
    memory.scope("team/eve").remember("Hello")
    assert words(visitor.sign_in("admin", scopes=["team/*"])).endswith("team/ben team/eve")
    for page in PAGES:
        there, absent = ask(visitor, page), ask(visitor, page, "nobody")
        assert there.status_code == 403
        assert there.text == absent.text.replace("nobody", "ana")


@pytest.mark.slow
@pytest.mark.parametrize("rights", [["read"], ["read", "write"], ["review"], ["admin"]], ids=str)
def test_every_page_needs_its_right(visitor, rights):
    visitor.sign_in(*rights)
    refused = {page.path for page in PAGES if ask(visitor, page).status_code == 403}
    lacking = [paths for right, paths in NEEDS.items() if right not in visitor.token.rights]
    assert refused == set().union(*lacking)


def test_token_that_cannot_read_cannot_sign_in(visitor):
    assert "needs the right 'read'" in words(visitor.sign_in("write"))
    assert visitor.look("overview").status_code == 401


@pytest.mark.slow
def test_reader_is_offered_no_change(memory, visitor):
    furnish(memory)
    visitor.sign_in("read")
    pages = visitor.everywhere("/console/").values()
    assert len(pages) > 30
    for path in NEEDS["review"] | NEEDS["write"]:
        assert [page.url for page in pages if f'action="/console/{path}?' in page.text] == []


def test_change_beyond_the_tokens_trust_waits_for_review(memory, visitor):
    ana = furnish(memory)
    visitor.sign_in("read", "write", trust="agent")
    assert "waits for review" in words(visitor.submit("skills/retire", skill="match-invoice"))
    assert ana.skills.get("match-invoice").version == 2
    assert ana.review.pending()[-1].source == Source.agent("Rita")


def test_shared_scope_is_seen_only_by_a_token_bound_to_it(memory, visitor):
    id = (
        memory.scope("handbook", shared=True)
        .remember("Tea is at four", source=Source.operator())
        .id
    )
    memory.scope("ana", reads=["handbook"])
    visitor.sign_in("read", scopes=["ana"])
    for page in (visitor.look("search", q="tea"), visitor.look("context", message="tea")):
        assert "at four" not in page.text
    assert visitor.look("record", id=id).status_code == 404

    visitor.sign_in("read", scopes=["ana", "handbook"])
    assert "at four" in visitor.look("search", q="tea").text
    assert "at four" in visitor.look("record", id=id).text


@pytest.mark.slow
def test_every_form_needs_the_proof_of_its_own_sign_in(memory, visitor):
    other = Visitor(memory)
    other.sign_in("admin")
    visitor.sign_in("admin")
    for path in [page.path for page in PAGES if page.method == "POST"]:
        assert "not from your present sign-in" in words(visitor.submit(path, {"csrf": other.csrf}))
        sent = visitor.post(
            f"/console/{path}?scope=ana",
            data={"csrf": visitor.csrf},
            headers={"Sec-Fetch-Site": "cross-site"},
        )
        assert "sent from another site" in words(sent)
    for proof in ("", "é"):
        assert visitor.submit("forget", {"csrf": proof}).status_code == 403
    for header in ({"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        sent = visitor.post("/console/sign-in", data={"token": other.secret}, headers=header)
        assert "sent from another site" in words(sent)
        assert visitor.post("/console/sign-out", headers=header).status_code == 403


def test_tab_from_an_earlier_sign_in_can_sign_out(visitor):
    visitor.sign_in("read")
    earlier = visitor.csrf
    visitor.sign_in("read")
    for _ in ("signed in", "signed out already"):
        page = visitor.submit("sign-out", {"csrf": earlier})
        assert (page.status_code, page.url.path) == (200, "/console/sign-in")
        assert visitor.look("overview").status_code == 401


def test_consoles_on_two_ports_keep_their_own_sign_ins(memory):
    first = Visitor(memory, base_url="http://testserver:8420")
    first.sign_in("read")
    with Memory(":memory:") as other:
        second = Visitor(other, base_url="http://testserver:8421", cookies=first.cookies)
        second.sign_in("read")
        first.cookies = second.cookies  # a browser has one jar for the host
        assert [each.look("overview").status_code for each in (first, second)] == [200, 200]


def test_sign_in_serves_any_replica_until_it_expires_or_is_revoked(target, clock):
    with Memory(target, clock=clock) as memory, Memory(target, clock=clock) as second:
        visitor = Visitor(memory)
        visitor.sign_in("read")
        replica = Visitor(second, cookies=visitor.cookies)
        clock.advance(hours=11)
        assert replica.look("overview").status_code == 200
        clock.advance(hours=2)
        assert "expired" in words(replica.look("overview"))

        visitor.sign_in("read")
        Tokens(second).revoke(visitor.token.id)
        assert visitor.look("overview").status_code == 401


def test_link_lasts_an_hour_and_neither_it_nor_the_cookie_is_a_token(memory, visitor, clock):
    visitor.sign_in("read")
    link = sign_in_path(memory, visitor.secret).partition("#")[2]
    cookie = visitor.cookies["evoca_console"]
    for sealed in (link, cookie):
        assert visitor.secret not in sealed
        assert Tokens(memory).find(sealed) is None

    def signs_in(link):
        return visitor.post("/console/sign-in", data={"link": link}).status_code == 200

    assert signs_in(link)
    assert not any(map(signs_in, [cookie, link[:-5], f"{visitor.token.id}.x", "é.\0"]))
    clock.advance(minutes=61)
    assert not signs_in(link)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_sign_in_stays_in_the_console_with_a_guarded_cookie(memory, scheme):
    visitor = Visitor(memory, base_url=f"{scheme}://testserver", follow_redirects=False)
    secret = Tokens(memory).create("Rita", scopes=["*"]).secret
    for after in ("//elsewhere.invalid/", "../v1/scopes", "runs?\r\nSet-Cookie: a=b"):
        sent = visitor.post("/console/sign-in", data={"token": secret, "after": after})
        assert sent.headers["location"] == "/console/"
    flags = set(sent.headers["set-cookie"].split("; "))
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= flags
    assert ("Secure" in flags) == (scheme == "https")


def test_every_response_carries_the_policy(visitor):
    for path in ("", "sign-in", "static/console.js", "static/none.js", "none", "sign-out"):
        policy = visitor.get(f"/console/{path}").headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    assert visitor.get("/console/").headers["cache-control"] == "no-store"


def test_store_that_fails_is_logged_and_not_named(tmp_path, caplog):
    memory = Memory(tmp_path / "private.db")
    visitor = Visitor(memory)
    visitor.sign_in("read")
    memory.close()
    page = visitor.look("overview")
    assert (page.status_code, "private.db" in page.text) == (503, False)
    assert "private.db is closed" in caplog.text


def test_link_command_gives_no_more_than_the_console_needs_and_says_what(evoca):
    evoca("remember", "Hello")
    said = evoca("token", "link").stderr
    assert "read, write, review in every scope" in said and "evoca token revoke" in said
    assert "review in ana," in evoca("--scope", "ana", "token", "link").stderr
