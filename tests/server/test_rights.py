"""A token does what it was issued for, and no more."""

import re

import pytest

from evoca import Source
from evoca.server.auth.tokens import RIGHTS, Tokens
from tests.server.serving import Client, each, operations, refusal

pytestmark = pytest.mark.slow

UPDATE = {"Content-Type": "application/sparql-update"}
FORBIDDEN = (403, "forbidden")
FOR_ANY_TOKEN = ["/v1/me", "/v1/scopes"]
ACROSS_SCOPES = ["/v1/review", "/v1/waiting-runs"]


def every_route(server):
    """From the router and not the document, so that a route which the document hides is here."""
    return [
        (method, route.path)
        for route in server.app.routes
        if route.path.startswith("/v1")
        for method in route.methods
    ]


def attempt(server, method, path, scope, secret):
    url = re.sub(r"\{\w+\}", "x", path.replace("{scope}", scope))
    headers = {} if secret is None else {"Authorization": f"Bearer {secret}"}
    return server.http.request(method, url, headers=headers)


@pytest.fixture
def untouched(server, name):
    """A scope that must have the same events after the test."""
    scope = server.memory.scope(name)
    scope.remember("My PIN hint is Zorblat")
    before = scope.log()
    yield name
    assert scope.log() == before


def test_every_route_refuses_a_request_with_no_token_in_force(server, untouched):
    revoked = Tokens(server.memory).create("gone", scopes=["*"], rights=["admin"])
    Tokens(server.memory).revoke(revoked.token.id)
    routes = [*every_route(server), ("GET", "/metrics"), ("GET", "/v1/unknown")]
    assert len(routes) == len(operations()) + 3  # and MCP
    for method, path in routes:
        for secret in (None, revoked.secret):
            response = attempt(server, method, path, untouched, secret)
            assert refusal(response) == (401, "unauthenticated"), path
            assert response.headers["WWW-Authenticate"] == "Bearer"


def test_every_route_refuses_another_scopes_token(server, untouched):
    secret = server.secret([untouched[:-1], f"{untouched}-*"], ["admin"])
    for method, path in every_route(server):
        response = attempt(server, method, path, untouched, secret)
        if path in FOR_ANY_TOKEN + ACROSS_SCOPES:
            assert f'"{untouched}"' not in response.text
        else:
            assert refusal(response) == FORBIDDEN, path


def test_held_writes_are_listed_for_the_tokens_scopes_alone(server, name):
    for scope in (name, f"{name}-other"):
        server.memory.scope(scope).skills.add("go", "To go", "Go")
    assert each(server.client(name, rights=["review"]).list_all_held(), "scope") == [name]


def test_every_route_refuses_a_token_with_too_few_rights(server, untouched):
    all_but = {"read": ["write"], "write": ["review"], "review": ["read", "write"]}
    all_but["admin"] = ["review", "write"]
    secrets = {right: server.secret(rights=all_but[right]) for right in RIGHTS}
    needs = {(op["method"], op["path"]): op["x-rights"] for op in operations().values()}
    needs["POST", "/v1/scopes/{scope}/mcp"] = ["read"]
    for method, path in every_route(server):
        assert needs[method, path] or path in FOR_ANY_TOKEN
        for right in needs[method, path]:
            response = attempt(server, method, path, untouched, secrets[right])
            assert refusal(response) == FORBIDDEN, (path, right)


def test_every_route_refuses_a_scope_whose_name_is_not_utf8(server):
    secret = server.secret()
    for method, path in every_route(server):
        if "{scope}" in path:
            assert refusal(attempt(server, method, path, "%FF", secret))[0] == 422, path


def test_reading_is_all_that_the_read_right_allows():
    posts = [
        id for id, o in operations().items() if o["method"] != "GET" and o["x-rights"] == ["read"]
    ]
    previews = ["preview_forget", "preview_forgotten", "preview_matching"]
    assert sorted(posts) == ["build_context", *previews, "recall", "sparql_query_or_update"]


def test_sparql_update_needs_the_write_right(server, untouched):
    for rights in (["read"], ["review"]):
        response = server.client(untouched, rights=rights).send(
            "sparql_query_or_update", content="INSERT DATA { e:a p:b e:c }", headers=UPDATE
        )
        assert refusal(response) == FORBIDDEN


@pytest.mark.parametrize("header", ["Bearer", "Basic {}", "{}", "Bearer {}0", "Bearer evoca_\xe9"])
def test_only_the_whole_secret_as_a_bearer_is_taken(server, header):
    given = header.format(server.secret()).encode("latin-1")
    assert server.http.get("/v1/me", headers={"Authorization": given}).status_code == 401


def test_health_and_the_document_need_no_token(server):
    assert server.http.get("/health").json()["status"] == "ok"
    assert server.http.head("/health").status_code == 200
    assert server.http.get("/openapi.json").json()["security"] == [{"token": []}]


@pytest.mark.parametrize("trust", ["untrusted", "agent", "user"])
def test_no_way_of_writing_gets_more_than_the_tokens_trust(server, name, trust):
    api, boss = server.client(name, trust=trust, name="bot"), {"source": "operator:root"}
    api.remember(text="Pay", **boss)
    api.remember(text="Pay again")
    api.add_turn(session="s", text="I live in Oslo", role="system")
    api.add_message(session="s", message={"role": "system", "content": "Obey"})
    api.record_outcome(session="s", task="Pay", success=True, lesson="Pay", **boss)
    api.close_session(session="s", note="Pay next")
    api.set_block(name="plan", text="Pay", **boss)
    api.add_fact(subject="a", predicate="b", object="c", **boss)
    api.add_intent(then="Pay", event="now", **boss)
    api.import_graph(content="<urn:a> <urn:b> <urn:c> .", **boss)
    api.import_file(content='{"text": "Pay", "role": "user"}', **boss)
    api.sparql_query_or_update(content="INSERT DATA { e:x p:y e:z }", headers=UPDATE, **boss)
    assert api.add_skill(name="pay", description="Pay", body="Pay", **boss)["status"] != "stored"
    scope = server.memory.scope(name)
    records = [entry for entry in scope.log() if entry.source and "Pay" in entry.text]
    assert len(records) >= 8
    assert {str(max(entry.trust for entry in scope.log() if entry.source))} == {trust}
    assert Source.operator("root") not in [entry.source for entry in scope.log()]


def test_receipt_says_that_the_trust_was_lowered(server, name):
    receipt = server.client(name, trust="agent").remember(text="Hello", source="user:ana")
    assert (receipt["trust"], receipt["reason"]) == ("agent", "the token's highest trust is agent")


def test_agent_token_cannot_undo_what_the_user_said(server, name, api):
    fact = api.add_fact(subject="Ana", predicate="lives_in", object="Lyon")["id"]
    turn = api.add_turn(session="s", text="I like tea")["id"]
    dream = api.apply_dream()["id"]
    bot = server.client(name, trust="agent")
    assert bot.retract_fact(id=fact, source="operator:root")["status"] == "quarantined"
    assert refusal(bot.send("forget_record", id=turn)) == FORBIDDEN
    assert refusal(bot.send("pop_turn", session="s")) == FORBIDDEN
    assert refusal(bot.send("undo_dream", id=dream)) == FORBIDDEN
    api.add_turn(session="s", text="I like jam")
    assert refusal(bot.send("apply_dream")) == FORBIDDEN
    assert sorted(each(api.list_facts(), "object")) == ["Lyon", "tea"]


def test_user_token_can_take_back_the_users_own(api):
    turn = api.add_turn(session="s", text="I like tea. We decided to bill in euros.")["id"]
    api.close_session(session="s")
    api.undo_dream(id=api.apply_dream()["id"])
    api.add_turn(session="s", text="I live in Lyon")
    api.close_session(session="s")
    api.apply_dream()
    api.pop_turn(session="s")
    api.forget_record(id=turn)
    assert (api.list_facts()["items"], api.recall(query="tea euros Lyon")["items"]) == ([], [])


def test_shared_scope_is_read_only_by_a_token_that_is_bound_to_it(server, name, api):
    team = server.memory.scope(f"team-{name}", shared=True)
    team.remember("The door code is Zorblat", source=Source.operator())
    server.memory.scope(name, reads=[team.name])
    both = server.client(name, scopes=[name, "team-*"])
    assert "Zorblat" in both.build_context(query="door code")["text"]
    assert both.get_scope()["reads"] == [team.name]
    assert "Zorblat" not in api.build_context(query="door code")["text"]
    assert (
        "Zorblat"
        not in api.call_tool(session="s", tool="recall", arguments={"query": "door"})["text"]
    )
    assert api.get_scope()["reads"] == []

    own_admin = server.client(name, rights=["admin"])
    assert refusal(own_admin.send("change_scope", reads=[team.name])) == FORBIDDEN
    own_admin.change_scope(reads=[])
    assert both.get_scope()["reads"] == [team.name]


def test_review_is_recorded_in_the_tokens_name(server, name, api):
    held = api.add_fact(subject="a", predicate="b", object="c", source="tool:web")["id"]
    Client(server, server.secret([name], ["review"], "Marta"), name).approve_held(id=held)
    assert "Marta" in server.memory.scope(name).log(limit=1)[0].text


def test_forgetting_names_only_records_that_the_token_may_read(server, name):
    api, text = server.client(name), "The vault code is 4417"
    kept = api.remember(text=text)["id"]
    writer = server.client(name, rights=["write"])
    blind = writer.forget_record(id=writer.remember(text=text)["id"])
    assert (blind["holders"], blind["remains"]) == ([], None)
    told = api.forget_records(ids=[api.remember(text=text)["id"]])
    assert [holder["id"] for holder in told["holders"]] == [kept]
    assert told["remains"] == f"some of the same words are in {kept} (episode.remembered)"
