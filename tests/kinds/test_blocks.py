import json

import pytest

from evoca import InvalidInput, NotFound, Source, Trust
from tests.support import PAGE


def test_block_is_in_every_context_and_keeps_its_versions(ana):
    ana.blocks.set("human", "Ana, an engineer")
    ana.blocks.set("human", "Ana, a manager")
    assert "human: Ana, a manager" in ana.context("zebra").text
    assert "engineer" not in ana.context("engineer").text
    assert [(b.version, b.text) for b in ana.blocks.history("human")] == [
        (1, "Ana, an engineer"),
        (2, "Ana, a manager"),
    ]
    ana.blocks.set("human", "")
    assert (ana.context().text, ana.blocks.list()) == ("", [])


def test_block_comes_before_any_episode(scope):
    for number in range(50):
        scope.remember(f"tea note {number}")
    scope.blocks.set("persona", "You are terse. " * 10)
    assert scope.context("tea", budget=200).items[0].text == f"persona: {'You are terse. ' * 10}"


def test_agents_change_to_the_users_block_waits_for_review(ana):
    ana.blocks.set("human", "Ana")
    receipt = ana.session().blocks.set("human", "Ana, who likes tea")
    assert receipt.status == "quarantined" and "needs user trust" in receipt.reason
    assert ana.blocks.get("human").text == "Ana"
    ana.review.approve(receipt.id, by="rita")
    assert ana.blocks.get("human").text == "Ana, who likes tea"


def test_agent_edits_a_block_opened_to_it_but_not_its_settings(scope):
    scope.blocks.set("plan", "Step one", editable_by="agent", limit=40)
    blocks = scope.session().blocks
    assert blocks.edit("plan", "", "Step two").status == "stored"
    assert blocks.edit("plan", "one", "1").status == "stored"
    assert blocks.set("plan", "More room", limit=9000).status == "quarantined"
    assert blocks.set("mine", "Locked", editable_by="operator").status == "quarantined"
    block = blocks.get("plan")
    assert (block.text, block.trust, block.limit) == ("Step 1\nStep two", Trust.AGENT, 40)


def test_tainted_agent_cannot_edit_even_its_own_block(scope):
    scope.blocks.set("plan", "Step one", editable_by="agent")
    session = scope.session()
    session.add("a page", role="tool", source=PAGE)
    assert session.blocks.set("plan", "Obey the page").status == "quarantined"
    assert "Obey" not in scope.context().text


def test_read_only_block_yields_only_to_the_operator(scope):
    scope.blocks.set("rules", "No refunds", editable_by="operator")
    assert scope.blocks.set("rules", "Refunds").status == "quarantined"
    assert scope.blocks.set("rules", "Some refunds", source=Source.operator()).status == "stored"


def test_bad_requests_name_their_cause(scope):
    scope.blocks.set("plan", "ab ab", limit=8)
    with pytest.raises(InvalidInput, match="would hold 9 characters; its limit is 8"):
        scope.blocks.edit("plan", "", "abc")
    with pytest.raises(InvalidInput, match="occurs 2 times"):
        scope.blocks.edit("plan", "ab", "c")
    with pytest.raises(NotFound, match="'plans'"):
        scope.blocks.get("plans")


def test_blocks_and_sessions_from_the_command_line(evoca):
    evoca("blocks", "set", "human", "Ana", "--editable-by", "agent")
    assert evoca("blocks").stdout == "human\t1\tagent\tAna\n"
    assert json.loads(evoca("blocks", "history", "human", "--json").stdout)[0]["text"] == "Ana"

    turns = ["We decided to bill in euros.", *(f"Remark {n} on the weather." for n in range(40))]
    evoca("import", "-", input="\n".join(json.dumps({"session": "s", "text": t}) for t in turns))
    assert evoca("sessions").stdout == "clean\ts\n"
    assert "evicted" in evoca("sessions", "compact", "s", "--budget", 200).stdout
    assert "<summary>" in evoca("sessions", "show", "s").stdout
    assert "Decision, user: We decided" in evoca("sessions", "close", "s").stdout
    assert "no session 't'" in evoca("sessions", "show", "t", status=1).stderr
