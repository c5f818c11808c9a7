"""A call that names the wait, firing, version or records that it saw acts on no other."""

import json
from functools import partial
from operator import methodcaller

import pytest

from evoca import Client, Conflict, Memory, Source
from tests.server.console.office import pay_in_turn
from tests.server.serving import refusal
from tests.support import PAGE


def fire_twice(scope):
    """A standing intent that is due for the second time, and the number of its first firing."""
    id = scope.intents.add("Send the agenda", event="booked", standing=True).id
    assert scope.intents.get(id).firing is None
    scope.intents.notify("booked")
    first = scope.intents.get(id).firing
    scope.intents.done(id, firing=first)
    scope.intents.notify("booked")
    return id, first


def move_on(memory, scope):
    """Leave the run `payments` at its second wait, and give the first."""
    pay_in_turn(memory, scope)
    first = scope.runs.get("payments").wait
    scope.runs.act("payments", "approve", wait=first)
    memory.work(until_idle=True)
    return first


def three_versions(scope):
    for number in range(3):
        scope.skills.add("greet", "Greet", f"Wave {number}.", source=Source.operator())


def check_bound_to_previews(scope):
    """Each call that has a dry run refuses what came after it, and takes what it listed."""
    chat, said = scope.session("chat"), scope.remember("My interview is on Friday.").id
    asking = scope.session("asking")
    asking.add("Forget my interview.")
    asking.tools().call("forget", {"ids": [said]})
    turn = scope.session("home").add("I live in Lima.", speaker="Ana").id
    chat.add("Buy now.", role="tool", source=PAGE)
    chat.facts.add("Ana", "likes", "tea")
    scope.facts.add("Ana", "visited", "Oslo", source=PAGE)
    for act, meanwhile in (
        (partial(scope.forget, turn), partial(scope.dream, apply=True)),
        (
            partial(scope.forgotten.erase, scope.forgotten.list()[0].id),
            partial(asking.add, "I have forgotten it.", role="assistant"),
        ),
        (
            partial(scope.review.approve_session, "chat", by="Rita"),
            partial(chat.facts.add, "Ana", "likes", "spam"),
        ),
        (
            partial(scope.review.approve_source, PAGE, by="Rita"),
            partial(scope.facts.add, "Ana", "visited", "Mars", source=PAGE),
        ),
    ):
        early = listed(act)
        meanwhile()
        last = scope.log(limit=1)
        with pytest.raises(Conflict, match="that the preview did not list"):
            act(seen=early)
        assert scope.log(limit=1) == last
        act(seen=listed(act))
        assert listed(act) == []


def listed(act):
    found = act(dry_run=True)
    return [each.id for each in getattr(found, "preview", found)]


def test_library_erases_and_approves_no_more_than_a_preview_listed(ana):
    check_bound_to_previews(ana)


def test_library_refuses_what_is_stale_and_takes_what_is_present(memory, ana):
    wait, (id, firing) = move_on(memory, ana), fire_twice(ana)
    three_versions(ana)
    last = ana.log(limit=1)
    for stale in (
        partial(ana.runs.act, "payments", "approve", wait=wait),
        partial(ana.intents.done, id, firing=firing),
        partial(ana.intents.snooze, id, firing=firing),
        partial(ana.skills.rollback, "greet", current=2),
        partial(ana.skills.retire, "greet", current=2),
        partial(ana.skills.restore, "greet", 1, current=0),
    ):
        with pytest.raises(Conflict):
            stale()
    assert ana.log(limit=1) == last

    ana.runs.act("payments", "approve", wait=ana.runs.get("payments").wait)
    ana.intents.done(id, firing=ana.intents.get(id).firing)
    ana.skills.rollback("greet", current=3, source=Source.operator())
    assert (ana.runs.get("payments").wait, ana.intents.due()) == (None, [])
    assert ana.skills.get("greet").version == 2


@pytest.mark.slow
def test_routes_and_the_client_name_them_too(server, name):
    scope, api = server.memory.scope(name), server.admin(name)
    wait, (id, firing) = move_on(server.memory, scope), fire_twice(scope)
    three_versions(scope)
    for stale in (
        api.send("act_on_run", id="payments", action="approve", wait=wait),
        api.send("complete_intent", id=id, firing=firing),
        api.send("rollback_skill", name="greet", current=2),
        api.send("retire_skill", name="greet", current=2),
        api.send("restore_skill", name="greet", version=1, current=2),
    ):
        assert refusal(stale) == (409, "conflict")

    with Client(server.url, token=server.secret()) as client:
        check_bound_to_previews(client.scope(f"{name}/previews"))
        with pytest.raises(Conflict, match="version 3 is in use"):
            client.scope(name).skills.rollback("greet", current=2)
        runs, intents = client.scope(name).runs, client.scope(name).intents
        with pytest.raises(Conflict, match="has moved on"):
            runs.act("payments", "approve", wait=wait)
        for read in (
            methodcaller("list"),
            methodcaller("active"),
            methodcaller("timeline", "payments"),
        ):
            assert read(runs) == read(scope.runs) != []
        assert runs.list(before="payments") == []
        runs.act("payments", "approve", by="Ana", wait=runs.get("payments").wait)
        assert scope.runs.timeline("payments")[-1].data["by"] == "Ana via rita"
        with pytest.raises(Conflict):
            runs.retry("payments")
        runs.cancel("payments")
        assert scope.runs.get("payments").status == "cancelled"
        with pytest.raises(Conflict, match="has fallen due again"):
            intents.snooze(id, firing=firing)
        intents.done(id, firing=intents.get(id).firing)
    assert scope.intents.due() == []


def test_commands_name_them_too(evoca, tmp_path):
    with Memory(tmp_path / "evoca.db") as memory:
        scope = memory.scope("default")
        wait, (id, firing) = move_on(memory, scope), fire_twice(scope)
        three_versions(scope)
        held = scope.facts.add("Ana", "visited", "Oslo", source=PAGE).id
        present = scope.runs.get("payments").wait
    for stale, cause in (
        (("runs", "act", "payments", "approve", "--wait", wait), "has moved on"),
        (("intents", "done", id, "--firing", firing), "has fallen due again"),
        (("skills", "rollback", "greet", "--current", 2), "version 3 is in use"),
        (("forget", held, "--seen", id, "--yes"), "did not list"),
        (("review", "approve", "--source", PAGE, "--seen", id), "did not list"),
    ):
        assert cause in evoca(*stale, status=1).stderr
    assert f"wait: {present}" in evoca("runs", "show", "payments").stdout
    evoca("runs", "act", "payments", "approve", "--wait", present)
    shown = json.loads(evoca("intents", "show", id, "--json").stdout)
    evoca("intents", "done", id, "--firing", shown["firing"])
    evoca("review", "approve", "--source", PAGE, "--seen", held, "--by", "Rita")
    assert f"approved by Rita: {held}" in evoca("log").stdout
