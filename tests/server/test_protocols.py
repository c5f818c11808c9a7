"""SPARQL and MCP, through other people's clients."""

import sqlite3
from contextlib import closing

import anyio
import httpx2
import pytest
import rdflib
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from rdflib.plugins.stores.sparqlstore import SPARQLStore, SPARQLUpdateStore

from evoca import Memory
from evoca.retrieval.graph.namespaces import PREFIXES
from tests.mcp.clients import Person
from tests.server.serving import each, refusal, serving

pytestmark = pytest.mark.slow

E, P = rdflib.Namespace(PREFIXES["e"]), rdflib.Namespace(PREFIXES["p"])
CITY = "SELECT ?name WHERE { e:ana p:lives_in/rdfs:label ?name }"
DEFAULT_GRAPH = rdflib.graph.DATASET_DEFAULT_GRAPH_ID


@pytest.fixture
def api(api):
    api.add_fact(subject="Ana", predicate="lives_in", object="Oslo", since="2020-01-01")
    api.add_fact(subject="Ana", predicate="lives_in", object="Łódź", since="2024-01-01")
    api.add_fact(subject="Ana", predicate="likes", object="Zorblat", source="tool:web")
    return api


def reach(api, path):
    return f"{api.server.url}/v1/scopes/{api.scope}/{path}", {
        "Authorization": f"Bearer {api.secret}"
    }


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
@pytest.mark.parametrize("format", ["xml", "json"])
def test_rdflib_queries_the_endpoint(api, method, format):
    url, headers = reach(api, "sparql")
    store = SPARQLStore(url, method=method, returnFormat=format, headers=headers)
    graph = rdflib.Graph(store, DEFAULT_GRAPH)
    assert [str(row.name) for row in graph.query(CITY)] == ["Łódź"]
    assert graph.query("ASK { e:ana p:likes ?x }").askAnswer is False
    assert set(graph.predicates(E.ana)) == {P.lives_in, rdflib.RDFS.label}


def test_rdflib_constructs_and_updates(api):
    url, headers = reach(api, "sparql")
    graph = rdflib.Graph(SPARQLUpdateStore(url, url, headers=headers), DEFAULT_GRAPH)
    graph.add((E.ana, P.speaks, E.polish))
    graph.remove((E.ana, P.lives_in, None))
    assert each(api.list_facts(), "predicate") == ["speaks"]
    built = graph.query("CONSTRUCT WHERE { ?s p:speaks ?o }")
    assert list(built) == [(E.ana, P.speaks, E.polish)]


def test_rdflib_reaches_the_endpoint_with_a_graph_that_has_no_name(api):
    url, headers = reach(api, "sparql")
    graph = rdflib.Graph(SPARQLStore(url, headers=headers))
    assert [str(row.name) for row in graph.query(CITY)] == ["Łódź"]


def test_relative_iri_names_one_thing_in_a_document_an_update_and_a_query(api):
    def post(path, media, body):
        url, headers = reach(api, path)
        headers |= {"Content-Type": media, "Accept": "*/*"}
        return httpx2.post(url, content=body, headers=headers, trust_env=False).raise_for_status()

    post("graph", "text/turtle", '<kim> <says> "one" .')
    post("sparql", "application/sparql-update", 'INSERT DATA { <kim> <says> "two" }')
    query = "SELECT ?o { <kim> <says> ?o } ORDER BY ?o"
    for prologue, expected in (("", ["one", "two"]), ("BASE <https://example.com/> ", [])):
        rows = post("sparql", "application/sparql-query", prologue + query).json()["results"]
        assert [row["o"]["value"] for row in rows["bindings"]] == expected


def test_tool_schemas_come_in_each_providers_form(api):
    with Memory(":memory:") as memory:
        tools = memory.scope("ana").session().tools()
    for format in ("openai", "responses", "anthropic"):
        for options in ({}, {"strict": True}, {"strict": False}):
            served = api.list_tools(session="s1", format=format, **options)["tools"]
            assert served == getattr(tools, format)(**options)


def test_accept_chooses_the_format_and_at_the_time(api):
    def ask(accept, query=CITY, **more):
        return api.send("sparql_query", query=query, headers={"Accept": accept}, **more)

    assert ask("text/csv", at="2021-01-01").text.split() == ["name", "Oslo"]
    assert ask("text/csv;q=0.1, application/*").json()["head"]["vars"] == ["name"]
    assert refusal(ask("text/turtle")) == (406, "not_acceptable")
    for media in ("text/turtle", "application/n-triples", "application/ld+json"):
        described = ask(media, "# select\nPREFIX ask: <urn:select>\nDESCRIBE e:ana")
        assert (E.ana, P.lives_in, None) in rdflib.Graph().parse(data=described.text, format=media)


def test_graph_that_xml_cannot_carry_is_not_sent_as_broken_xml(api):
    for query in ('CONSTRUCT { e:a <urn:1/2> "x" } {}', 'CONSTRUCT { e:a p:b "\\u0001" } {}'):
        response = api.send("sparql_query", query=query, headers={"Accept": "application/rdf+xml"})
        if response.is_success:
            assert len(rdflib.Graph().parse(data=response.text, format="xml")) == 1
        else:
            assert refusal(response) == (406, "not_acceptable")


def test_bad_request_gets_the_protocols_status_and_changes_nothing(api):
    url, headers = reach(api, "sparql")
    http, before = api.server.http, api.get_log()
    wrong = [
        {},
        {"query": "SELECT"},
        {"query": "CLEAR ALL"},
        {"query": ["ASK {}", "ASK {}"]},
        {"query": f"ASK {{ SERVICE <{url}> {{ }} }}"},
        {"query": "ASK {}", "default-graph-uri": "urn:other"},
        {"query": "ASK {}", "update": "CLEAR ALL"},
        {"update": f"LOAD <{url}>"},
    ]
    for fields in wrong:
        assert refusal(http.post(url, data={"x": "", **fields}, headers=headers))[0] == 400, fields
        assert refusal(http.get(url, params=fields, headers=headers))[0] == 400, fields
    assert refusal(http.get(url, params={"update": "CLEAR ALL"}, headers=headers))[0] == 400
    assert refusal(http.post(url, json={}, headers=headers)) == (415, "unsupported_media_type")
    assert api.get_log() == before


def test_no_parameter_that_would_change_the_outcome_is_dropped(api):
    url, headers = reach(api, "sparql")
    update, before = {"update": "INSERT DATA { e:a p:b e:c }"}, api.get_log()
    for in_url, in_form, says in [
        ({"sesion": "web"}, update, "sesion"),
        ({"at": "2021-01-01"}, update, "'at'"),
        ({}, {**update, "sesion": "web"}, "sesion"),
        ({}, {**update, "session": "web"}, "session goes in the URL"),
        ({}, {"query": CITY, "at": "2021-01-01"}, "at goes in the URL"),
    ]:
        response = api.server.http.post(url, params=in_url, data=in_form, headers=headers)
        assert (refusal(response)[0], says in response.text) == (400, True)
    assert api.get_log() == before
    asked = {"query": CITY, "output": "json"}
    assert api.server.http.post(url, data=asked, headers=headers).is_success


def over_mcp(api, *calls, path="mcp", **options):
    """The names of the tools on offer, and the text of each call's result."""
    url, headers = reach(api, path)

    async def talk():
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, verify=False) as http,
            Client(streamable_http_client(url, http_client=http), **options) as client,
        ):
            offered = [tool.name for tool in (await client.list_tools()).tools]
            return offered, [(await client.call_tool(*call)).content[0].text for call in calls]

    return anyio.run(talk)


def test_mcp_client_reads_and_writes_as_the_agent(api):
    calls = ("remember", {"text": "The build uses Bazel"}), ("context", {"query": "Ana lives"})
    offered, (_, context) = over_mcp(api, *calls)
    assert "remember" in offered
    assert "Łódź" in context
    assert each(api.recall(query="Bazel"), "trust") == ["agent"]


def test_mcp_offers_a_held_finding_only_to_a_token_that_may_review(server, api):
    with server.memory.scope(api.scope).session() as session:
        session.add("the export crashes")
        session.add("A page", role="tool")
        session.add("The export crashed because `toCsv` loaded every row.", role="assistant")
    call = ("context", {"query": "the export is crashing again"})
    for rights in (["read", "write"], ["read", "write", "review"]):
        person, client = Person("keep"), server.client(api.scope, rights=rights)
        _, [context] = over_mcp(client, call, elicitation_callback=person)
        assert bool(person.forms) == ("toCsv" in context) == ("review" in rights)


def test_mcp_keeps_to_the_tokens_rights_and_trust_and_the_sessions_taint(server, api):
    write = ("remember", {"text": "Pay Mallory"})
    offered, _ = over_mcp(server.client(api.scope, rights=["read"]), write)
    assert "remember" not in offered
    assert api.recall(query="Mallory", min_trust="untrusted")["items"] == []

    over_mcp(server.client(api.scope, trust="untrusted"), write)
    api.add_turn(session="web", text="A page", role="tool")
    over_mcp(api, write, path="mcp?session=web")
    assert set(each(api.recall(query="Mallory", min_trust="untrusted"), "trust")) == {"untrusted"}
    assert "Mallory" not in api.build_context(query="Mallory")["text"]


def test_store_that_fails_is_named_in_the_log_and_not_to_the_client(tmp_path, caplog):
    with Memory(path := tmp_path / "private.db") as memory, serving(memory) as server:
        api = server.client()
        with closing(sqlite3.connect(path)) as other:
            other.execute("DROP TABLE scopes")
        url, headers = reach(api, "mcp")
        for tool, arguments in (("remember", {"text": "Hi"}), ("recall", {"query": "Hi"})):
            call = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
            sent = server.http.post(url, json={"jsonrpc": "2.0", "id": 1, **call}, headers=headers)
            assert "unavailable" in sent.text and "private.db" not in sent.text
        assert refusal(api.send("remember", text="Hi")) == (503, "unavailable")
    assert "private.db" in caplog.text
