"""A call that names the wait, firing or version that it saw acts on that one, or on none."""

import json
from functools import partial

import pytest

from evoca import Client, Conflict, Memory, Source
from tests.server.console.office import pay_in_turn
from tests.server.serving import refusal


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
    api.act_on_run(id="payments", action="approve", wait=api.get_run(id="payments")["wait"])

    with Client(server.url, token=server.secret()) as client:
        intents = client.scope(name).intents
        with pytest.raises(Conflict, match="has fallen due again"):
            intents.snooze(id, firing=firing)
        intents.done(id, firing=intents.get(id).firing)
    assert scope.intents.due() == []


def test_commands_name_them_too(evoca, tmp_path):
    with Memory(tmp_path / "evoca.db") as memory:
        scope = memory.scope("default")
        wait, (id, firing) = move_on(memory, scope), fire_twice(scope)
        three_versions(scope)
        present = scope.runs.get("payments").wait
    for stale, cause in (
        (("runs", "act", "payments", "approve", "--wait", wait), "has moved on"),
        (("intents", "done", id, "--firing", firing), "has fallen due again"),
        (("skills", "rollback", "greet", "--current", 2), "version 3 is in use"),
    ):
        assert cause in evoca(*stale, status=1).stderr
    assert f"wait: {present}" in evoca("runs", "show", "payments").stdout
    evoca("runs", "act", "payments", "approve", "--wait", present)
    shown = json.loads(evoca("intents", "show", id, "--json").stdout)
    evoca("intents", "done", id, "--firing", shown["firing"])
