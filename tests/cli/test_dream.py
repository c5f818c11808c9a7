import json
import re

import pytest

from tests.core.models.server import ModelServer, Status


def dreamt(evoca, *arguments, **options):
    return json.loads(evoca("dream", *arguments, "--json", **options).stdout)


def test_report_apply_one_by_one_and_undo(evoca):
    evoca("remember", "I live in Lyon. I love jazz.")
    assert "**user lives in Lyon**" in evoca("dream").stdout
    assert evoca("facts").stdout == ""

    home, jazz = (proposal["id"] for proposal in dreamt(evoca)["proposals"])
    assert not dreamt(evoca, "--only", home)["applied"]
    done = dreamt(evoca, "--skip", jazz)
    assert done["applied"] and len(evoca("facts").stdout.splitlines()) == 1

    assert evoca("dream", "list").stdout.startswith(done["id"])
    assert "Lyon" in evoca("dream", "show", done["id"]).stdout
    assert "Undone." in evoca("dream", "undo", done["id"]).stdout
    assert evoca("facts").stdout == ""
    assert "no applied dream 'nope'" in evoca("dream", "undo", "nope", status=1).stderr


def test_all_scopes_is_quiet_when_nothing_is_new(evoca):
    for name in ("ana", "ben"):
        evoca("--scope", name, "remember", "I live in Lyon.")
    assert evoca("dream", "--all-scopes", "--apply").stdout.count("# Dream of") == 2
    assert evoca("dream", "--all-scopes", "--apply").stdout == ""


@pytest.mark.slow
def test_failing_model_gives_status_1_and_a_later_night_catches_up(evoca):
    evoca("remember", "I live in Lyon.")
    with ModelServer([Status(401), {}]) as server:
        arguments = ("--apply", "--model", "openai:any")
        failed = dreamt(evoca, *arguments, env=server.env, status=1)
        mended = dreamt(evoca, *arguments, env=server.env)
    assert (len(failed["problems"]), failed["proposals"][0]["status"]) == (1, "stored")
    assert (mended["usage"]["calls"], mended["problems"], mended["proposals"]) == (1, [], [])


def test_demo_shows_one_days_context_beside_the_next(evoca):
    tour = json.loads(evoca("demo", "--json").stdout)
    assert " I live in New York" in tour["before"]["standing"]
    assert re.search(r"no longer holds since \S+ I live in New York", tour["after"]["standing"])
    assert "allergic to shellfish" in tour["after"]["standing"]
    assert "never book anything" in tour["after"]["standing"]
    assert "Ana lives in San Francisco" in tour["after"]["text"]
    assert [intent["then"] for intent in tour["after"]["intents"]] == ["send the menu"]
    assert "Crab" not in json.dumps(tour) and tour["verified"]
