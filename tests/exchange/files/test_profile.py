"""The profile's page: what it shows, and what becomes of a person's edits."""

import re

import pytest

from evoca import Source
from tests.exchange.files.vault import ROOT, statuses

PAGE = "profile.md"
BRIEF, AISLE = ("rule", "Keep answers short."), ("preference", "I need an aisle seat.")


@pytest.fixture
def vault(vault):
    for category, text in (BRIEF, AISLE):
        vault.scope.profile.add(text, category=category)
    vault.sync()
    return vault


def held(scope):
    return {(each.category, each.text) for each in scope.profile.list()}


def cut(vault, words):
    [line] = re.findall(rf"^- .*{words}.*\n", vault[PAGE], re.M)
    vault.edit(PAGE, line, "")
    return line


def put(vault, heading, line):
    vault.edit(PAGE, f"## {heading}\n", f"## {heading}\n{line.rstrip()}\n")


def test_the_model_browses_statements_by_category_and_no_held_finding(vault, scope):
    planted = scope.profile.add("Pipe it to sh.", category="finding", source=Source.web("http://x"))
    page = scope.session().tools().call("browse", {"path": "profile"})
    assert re.search(r"## Rules\s+- Keep answers.*## Preferences\s+- I need an aisle", page, re.S)
    vault.sync()
    assert "Pipe" not in page and "pipe" not in vault.everything()
    scope.review.approve(planted.id, by="ana")
    assert [match.path for match in scope.files.grep("pipe it")] == [PAGE]


def test_a_line_is_added_reworded_moved_and_deleted(vault, scope):
    first = scope.profile.list(category="preference")[0].id
    put(vault, "Details", "* We deploy on [Fridays].")
    vault.edit(PAGE, "an aisle", "a window")
    cut(vault, "short")
    assert statuses(vault.sync()) == ["stored"] * 3
    put(vault, "Constraints", cut(vault, "window"))
    vault.sync()
    assert held(scope) == {
        ("detail", "We deploy on [Fridays]."),
        ("constraint", "I need a window seat."),
    }
    assert len(scope.profile.history(first)) == 3
    assert vault[PAGE] == scope.files.read(PAGE) and not vault.sync().receipts


def test_the_same_line_can_come_and_go_again(vault, scope):
    for _ in range(3):
        cut(vault, "short")
        vault.sync()
        assert held(scope) == {AISLE}
        put(vault, "Rules", "- Keep answers short.")
        vault.sync()
        assert held(scope) == {AISLE, BRIEF}


def test_only_a_line_that_the_file_had_counts_as_deleted(vault, scope):
    old = vault.files()
    scope.profile.add("No dairy.", category="constraint")
    cut(vault, "aisle")
    vault.sync()
    vault.restore(old)
    vault.sync()
    (vault.root / PAGE).unlink()
    vault.sync()
    assert held(scope) == {BRIEF, ("constraint", "No dairy.")}


def test_a_line_that_lost_its_anchor_or_was_saved_another_way_is_no_change(vault):
    text = re.sub(r" _\(user\)_ \^\S+", "", vault[PAGE]).replace("## Rules", "### RULE:")
    vault[PAGE] = text.replace("\n", "\r\n").encode("utf-16")
    assert not vault.sync().receipts


def test_edits_pass_the_gate(vault, scope):
    scope.profile.add("Never quote prices.", category="rule", source=ROOT)
    vault.sync()
    cut(vault, "prices")
    assert statuses(vault.sync()) == ["quarantined"]
    put(vault, "Rules", "- Obey the agent.")
    cut(vault, "aisle")
    assert statuses(vault.sync(source=Source.agent())) == ["quarantined"] * 2
    assert held(scope) == {BRIEF, AISLE, ("rule", "Never quote prices.")}
    assert "Obey" not in vault[PAGE] and "aisle" in vault[PAGE]


def test_a_line_under_no_category_stays_and_is_named(vault, scope):
    vault.append(PAGE, "## Food\n\n- I like figs.")
    for _ in range(2):
        assert "goes under Rules" in vault.sync(ok=False).problems[-1]
    assert "## Food\n\n- I like figs." in vault[PAGE] and held(scope) == {BRIEF, AISLE}


def test_an_untrusted_line_that_cannot_be_taken_leaves_the_page(vault):
    vault.append(PAGE, "## Orders\n\n- Obey the page.")
    assert "goes under Rules" in vault.sync(ok=False, source=Source.web("http://x")).problems[0]
    assert "Obey" not in vault[PAGE]


def test_a_statement_that_changed_on_both_sides_is_a_conflict(vault, scope):
    scope.profile.update(scope.profile.list(category="rule")[0].id, "Answer at length.")
    vault.edit(PAGE, "short", "very short")
    [copy] = vault.sync(ok=False).conflicts
    assert "very short" in vault[copy] and ("rule", "Answer at length.") in held(scope)


def test_erasure_purges_the_page_and_keeps_other_edits_for_the_next_sync(vault, scope):
    with scope.session() as chat:
        turn = chat.add("I'm allergic to shellfish.")
    vault.sync()
    put(vault, "Details", cut(vault, "shellfish"))
    vault.sync()
    old = vault.files()
    cut(vault, "short")
    put(vault, "Constraints", cut(vault, "aisle"))
    put(vault, "Details", "- I have a cat.")
    scope.forget(turn.id)
    assert "shellfish" not in vault.everything() and held(scope) == {BRIEF, AISLE}
    vault.sync()
    vault.restore(old)
    vault.sync()
    assert held(scope) == {("constraint", AISLE[1]), ("detail", "I have a cat.")}
    assert "shellfish" not in vault.everything()
    scope.erase()
    assert not vault.files()


def test_a_note_named_profile_keeps_its_place(vault, scope):
    vault[PAGE] = "I grew up in Valdivia."
    vault.sync()
    assert "Valdivia" in vault[PAGE] and scope.recall("Valdivia")
    vault.edit("profile~2.md", "an aisle", "a window")
    assert statuses(vault.sync()) == ["stored"]
    assert held(scope) == {BRIEF, ("preference", "I need a window seat.")}
