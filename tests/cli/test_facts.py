import json

import pytest


def data(done):
    return json.loads(done.stdout)


def test_facts_are_added_changed_and_listed(evoca):
    evoca("facts", "add", "Ana", "lives in", "Rome", "--since", "2024-01-01")
    moved = data(
        evoca("facts", "add", "Ana", "lives_in", "Olso", "--since", "2025-01-01", "--json")
    )
    fixed = data(evoca("facts", "correct", moved["id"], "Oslo", "--json"))
    age = data(evoca("facts", "add", "Ana", "age", "34", "--type", "number", "--json"))
    assert [fact["object"] for fact in data(evoca("facts", "--json"))] == [34, "Oslo"]
    assert "Ana lives in Rome" in evoca("facts", "ana", "--at", "2024-06-01").stdout
    evoca("facts", "end", fixed["id"])
    evoca("facts", "retract", age["id"])
    assert evoca("facts").stdout == ""
    assert len(evoca("facts", "history", "Ana", "lives_in").stdout.splitlines()) == 2
    assert (
        "is not a number"
        in evoca("facts", "add", "a", "b", "c", "--type", "number", status=1).stderr
    )


def test_definitions_merges_and_conflicts(evoca):
    evoca("facts", "define", "pet", status=2)
    evoca("facts", "define", "pet", "--single", "--stale-after", "0.00000001")
    for name, pet in (("Ana", "Rex"), ("Annie", "Tom")):
        evoca("facts", "add", name, "pet", pet, "--since", "2024-01-01")
    merged = data(evoca("facts", "merge", "Annie", "Ana", "--json"))
    assert evoca("facts", "--scope", "default", "conflicts").stdout.count("\ttied\t") == 2
    [dispute] = data(evoca("facts", "conflicts", "--json"))
    evoca("facts", "unmerge", merged["id"])
    assert (
        "not in a conflict"
        in evoca("facts", "settle", dispute["holding"][0]["id"], status=1).stderr
    )
    evoca("facts", "alias", "Rex", "Rexy")
    assert "Rex\t1\tRexy" in evoca("facts", "entities").stdout
    assert evoca("facts", "stale").stdout.count("[stale]") == 2
    assert "pet\tsingle" in evoca("facts", "predicates").stdout
    rival = data(evoca("facts", "add", "Ana", "pet", "Bo", "--since", "2024-01-01", "--json"))
    assert evoca("facts", "settle", rival["id"]).stdout.startswith("stored")
    assert [fact["object"] for fact in data(evoca("facts", "Ana", "--json"))] == ["Bo"]


@pytest.mark.slow
def test_graph_is_updated_queried_and_moved(evoca):
    evoca("graph", "update", "-", input="INSERT DATA { e:Ana p:lives_in e:Oslo; p:height 1.70 }")
    assert data(evoca("sparql", "delete data { e:ana p:likes e:tea }", "--json")) == []
    query = "SELECT ?city { e:ana p:lives_in ?city }"
    assert evoca("sparql", query).stdout == "e:oslo\n"
    csv = evoca("sparql", query, "--format", "csv").stdout
    assert csv.splitlines() == ["city", "urn:evoca:entity:oslo"]
    assert data(evoca("sparql", "ASK {}", "--json"))["boolean"] is True
    assert "syntax error at 1:" in evoca("sparql", "SELECT", status=1).stderr
    evoca("graph", "export", "ana.jsonld")
    assert "2 facts stored" in evoca("graph", "import", "ana.jsonld", "--scope", "copy").stdout
    assert [f["object"] for f in data(evoca("facts", "--scope", "copy", "--json"))] == [
        "1.7",
        "Oslo",
    ]


def test_select_all_keeps_the_columns_in_the_order_written(evoca):
    evoca("facts", "add", "Ana", "lives_in", "Lyon")
    assert evoca("sparql", "SELECT * { ?who p:lives_in ?city }").stdout == "e:ana\te:lyon\n"
