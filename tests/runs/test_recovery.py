"""Real worker processes that crash, are killed or are paused. Nobody steps in for them."""

import itertools
import random
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest

from evoca import Conflict
from tests.runs.helpers import eventually
from tests.runs.shop import CRASHED

pytestmark = pytest.mark.slow

can_pause = pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs POSIX signals")


def check_order(shop, scope, id):
    """The run finished; its memories and turns were written once; it was charged once."""
    view = scope.runs.get(id)
    assert view.status == "completed", view
    quotes = [hit.text for hit in scope.recall(id, limit=100) if f" {id} " in hit.text]
    assert quotes == [f"quoted {id} {view.result}"]
    assert [turn["content"] for turn in scope.session(id).window()] == ["buy it", "paid"]
    assert shop.charged()[id] == 1
    assert [event.type for event in scope.runs.timeline(id)] == [
        *("started", "stepped", "waited", "woke", "waited", "acted", "stepped"),
        *("returned", "ended"),
    ]


def calls_after_their_commit(shop, scope_of):
    committed = {}
    for call in shop.calls():
        if call["run"] not in committed:
            timeline = scope_of(call["run"]).runs.timeline(call["run"])
            committed[call["run"]] = {e.step: e.at for e in timeline if e.type == "stepped"}
        if call["at"] > committed[call["run"]][call["step"]].timestamp():
            yield call


def test_crash_at_every_boundary_loses_nothing_and_repeats_nothing(open_shop, target):
    shop = open_shop(target)
    scope, crashes = shop.memory.scope("ana"), Counter()

    def work_until(status, id):
        def arrived():
            shop.memory.work(until_idle=True)
            view = scope.runs.get(id)
            return view.status == status and not view.wakes_at

        eventually(arrived)

    for phase in ("before", "after"):
        for boundary in itertools.count(1):
            id = f"{phase}{boundary}"
            scope.runs.start("order", id=id)
            if phase == "after":
                work_until("waiting", id)
                scope.runs.act(id, "approve")
            worker = shop.worker(
                "--until-idle", "--lease", 0.1, forked=True, SHOP_CRASH_AT=str(boundary)
            )
            assert worker.wait(60) in (0, CRASHED)
            if phase == "before":
                work_until("waiting", id)
                scope.runs.act(id, "approve")
            work_until("completed", id)
            check_order(shop, scope, id)
            if worker.returncode == 0:
                break
            crashes[phase] += 1

    assert crashes["before"] >= 15 and crashes["after"] >= 8
    assert list(calls_after_their_commit(shop, lambda id: scope)) == []
    assert max(shop.server.requests.values()) == 2, "some crash fell between paying and committing"
    assert shop.memory.verify(views=True).ok


@can_pause
def test_four_workers_killed_and_paused_at_random_finish_100_runs(open_shop, target):
    shop, chance = open_shop(target), random.Random(6)
    scopes = {f"order{n}": shop.memory.scope(f"customer{n % 10}") for n in range(100)}
    for id, scope in scopes.items():
        scope.runs.start("order", id=id)

    def hire():
        return shop.worker("--lease", 0.4, forked=True, SHOP_DELAY="0.1")

    workers, pauses, kills = [hire() for _ in range(4)], [], 0
    deadline, unfinished = time.monotonic() + 120, dict(scopes)
    while unfinished:
        assert time.monotonic() < deadline, sorted(unfinished)
        time.sleep(chance.uniform(0.1, 0.4))
        # Only one that has begun to work, or most kills would fall on a process still starting.
        working = {call["pid"] for call in shop.calls()}
        if victims := [worker for worker in workers if worker.pid in working]:
            victim = chance.choice(victims)
            if kills <= len(pauses):
                victim.kill()
                workers[workers.index(victim)] = hire()
                kills += 1
            else:
                victim.send_signal(signal.SIGSTOP)
                time.sleep(chance.uniform(0.5, 0.8))
                pauses.append((victim.pid, time.time()))
                victim.send_signal(signal.SIGCONT)
        for id, scope in list(unfinished.items()):
            view = scope.runs.get(id)
            if view.valid_actions:
                with suppress(Conflict):
                    scope.runs.act(id, "approve")
            elif view.status in ("completed", "failed"):
                del unfinished[id]

    assert kills >= 3 and len(pauses) >= 3
    assert len(shop.calls()) > 200, "some steps were cut short, and done again"
    for id, scope in scopes.items():
        check_order(shop, scope, id)
    # A worker can be paused between checking its lease and the first line of a step.
    for call in calls_after_their_commit(shop, scopes.get):
        assert any(pid == call["pid"] and 0 < call["at"] - woke < 0.2 for pid, woke in pauses)
    assert shop.memory.verify(views=True).ok


def holding(shop, count=1):
    """Wait until the step "hold" has been entered `count` times."""
    eventually(lambda: sum(call["step"] == "hold" for call in shop.calls()) >= count)


@can_pause
def test_paused_worker_that_wakes_is_fenced(open_shop, target):
    shop = open_shop(target)
    scope = shop.memory.scope("ana")
    scope.runs.start("slow", id="r")
    paused = shop.worker("--until-idle", "--lease", 1)
    holding(shop)
    with shop.memory._ledger.write("ana"):  # so that it is not paused holding SQLite's one lock
        paused.send_signal(signal.SIGSTOP)
    successor = shop.worker("--until-idle", "--lease", 60)
    holding(shop, 2)

    # The old holder gets to its commit first, while the journal is still as it left it.
    with shop.memory._ledger.write("ana"):
        successor.send_signal(signal.SIGSTOP)
    (shop.folder / "go").touch()
    paused.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    assert [event.step for event in scope.runs.timeline("r")] == [None, "first"]
    successor.send_signal(signal.SIGCONT)

    assert (successor.wait(60), paused.wait(60)) == (0, 0)
    assert scope.runs.get("r").result == successor.pid
    assert [hit.text for hit in scope.recall("held")] == [f"held by {successor.pid}"]


def test_long_step_keeps_its_lease_even_across_a_rebuild(open_shop, target):
    shop = open_shop(target)
    scope = shop.memory.scope("ana")
    scope.runs.start("slow", id="r")
    worker = shop.worker("--until-idle", "--lease", 1)
    holding(shop)
    shop.memory.rebuild()
    assert shop.memory.verify(views=True).ok
    rival = shop.worker("--lease", 1)
    time.sleep(2.5)
    assert scope.runs.get("r").status == "running"
    (shop.folder / "go").touch()
    assert (worker.wait(60), rival.poll()) == (0, None)
    assert [call["pid"] for call in shop.calls()] == [worker.pid] * 3


@can_pause
def test_sigterm_finishes_the_step_and_hands_the_run_back(open_shop, target):
    shop = open_shop(target)
    scope = shop.memory.scope("ana")
    scope.runs.start("slow", id="r")
    worker = shop.worker("--lease", 600)
    holding(shop)
    worker.terminate()
    time.sleep(0.3)
    (shop.folder / "go").touch()
    assert worker.wait(60) == 0
    assert [call["step"] for call in shop.calls()] == ["first", "hold"]

    shop.memory.work(until_idle=True)
    assert scope.runs.get("r").result == worker.pid
