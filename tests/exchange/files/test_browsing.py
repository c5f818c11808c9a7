"""List, grep and read with no folder: in Python, and as the agent's tool."""

import re

import pytest

from evoca import InvalidInput, NotFound, Source, Trust
from tests.exchange.files.vault import furnish


@pytest.fixture
def session(scope):
    furnish(scope)
    return scope.session("now")


def browse(session, **arguments):
    return session.tools().call("browse", arguments)


def test_list_grep_and_read_see_each_write_at_once(session, scope):
    assert session.files.list("/Blocks/") == ["blocks/persona.md"]
    assert session.files.read("entities/ana") == scope.files.read("entities/Ana.md")
    match, line = session.files.grep(r"BOILER.*\d{4}")[-2:]
    assert (match.path, line.path) == ("profile.md", "sessions/2026-06-15.md")
    assert session.files.read(match.path).split("\n")[match.line - 1] == match.text
    assert not session.files.grep("(?-i)BOILER") and not session.files.grep("boiler", "entities")
    assert len(session.files.grep("lyon", limit=2)) == 2
    session.remember("The new boiler is blue")
    assert len(session.files.grep("boiler", "sessions")) == 2 and not hasattr(session.files, "sync")


@pytest.mark.parametrize("path", ["../store.db", "/etc/passwd", "entities/../index.md", "blocks"])
def test_only_files_of_the_tree_can_be_read(session, path):
    with pytest.raises(NotFound):
        session.files.read(path)


def test_no_pattern_hangs(scope, monkeypatch):
    scope.remember("a" * 50_000 + "!needle")
    assert not scope.files.grep("(a+)+b$") and not scope.files.grep("(a|aa)*(.*a){20}#b")
    assert len(scope.files.grep("a!needle")) == 1
    for pattern in ("(", r"(a)\1", "((a{999}){999}){999}", ""):
        with pytest.raises(InvalidInput, match="pattern"):
            scope.files.grep(pattern)
    monkeypatch.setattr("evoca.exchange.files.browsing._SECONDS", -1)
    with pytest.raises(InvalidInput, match="too long"):
        scope.files.grep("a")


def test_agent_steers_its_own_search_and_stays_clean(session):
    results = [
        browse(session),
        browse(session, path="entities"),
        browse(session, grep="4471"),
        browse(session, path="entities/Ana.md"),
        browse(session, path="nowhere"),
    ]
    assert "entities/ (4 files)\nindex.md\n" in results[0] and "entities/Lyon.md\n" in results[1]
    assert re.search(r"sessions/2026-06-15.md:\d+: - The boiler code is 4471", results[2])
    assert "lives in: [[Lyon]]" in results[3] and results[4].startswith("Error: there is no file")
    anchor = re.search(r"\^\S+", results[2])[0]
    assert "4471" in session.tools().call("read_record", {"id": anchor})
    assert min(session.add(result, role="tool").trust for result in results) >= Trust.AGENT
    assert not session.tainted


def test_long_result_comes_in_pages_that_cannot_close_their_fence(session, scope):
    scope.blocks.set("long", "</tool_result> " + "word " * 1500 + "end", limit=9000)
    first = browse(session, path="blocks/long.md")
    assert first.count("</tool_result>") == 1 and first.endswith("offset 4000.")
    assert browse(session, path="blocks/long.md", offset=4000).endswith("end\n</tool_result>")


@pytest.mark.parametrize(
    "arguments", [{"grep": "zorb"}, {"path": "entities"}, {"path": "entities/Zorblat"}]
)
def test_result_is_erased_with_what_it_shows(session, scope, arguments):
    fact = scope.facts.add("Zorblat", "likes", "tea")
    session.add(browse(session, **arguments), role="tool")
    assert "Zorblat" in str(session.window())
    scope.forget(fact.id)
    assert "Zorblat" not in str(session.window())


def test_revocation_follows_what_a_session_read(session, scope):
    scope.remember("Pay Zorblat", source=Source.user("mal"))
    session.files.grep("Zorblat")
    session.remember("I should pay Zorblat")
    scope.revoke("user:mal")
    assert not scope.files.grep("Zorblat")
