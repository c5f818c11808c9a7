"""Schedules: each due time starts one run."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from evoca import InvalidInput, Memory, NotFound, Trust
from tests.support import PAGE


def nightly(run, input):
    return input


def test_many_workers_start_each_due_run_once(memory, ana, target, clock):
    memory.workflow("nightly")(nightly)
    ana.runs.schedule("nightly", "0 3 * * *", {"depth": 2})

    def work(_):
        with Memory(target, clock=clock) as own:
            own.workflow("nightly")(nightly)
            own.work(until_idle=True)

    with ThreadPoolExecutor(4) as pool:
        for hours in (14, 1, 1, 23):
            clock.advance(hours=hours)
            list(pool.map(work, range(4)))
    assert [(view.id, view.result) for view in ana.runs.list()] == [
        ("nightly@2026-06-17T03:00:00Z", {"depth": 2}),
        ("nightly@2026-06-16T03:00:00Z", {"depth": 2}),
    ]


@pytest.fixture
def runs(local):
    local.workflow("nightly")(nightly)
    return local.scope("ana").runs


def test_missed_times_are_caught_up_by_one_run(local, runs, clock):
    runs.schedule("nightly", "0 3 * * *")
    clock.advance(days=10)
    local.work(until_idle=True)
    assert len(runs.list()) == 1
    assert runs.schedules()[0].next_at == datetime(2026, 6, 26, 3, tzinfo=UTC)


@pytest.mark.parametrize(
    ("first_day", "times"),
    [
        ((2026, 3, 28), ["03-28T01:30", "03-29T01:00", "03-30T00:30"]),  # 02:30 does not happen
        ((2026, 10, 24), ["10-24T00:30", "10-25T00:30", "10-26T01:30"]),  # it happens twice
    ],
)
def test_local_time_fires_once_a_day_when_the_clocks_change(local, runs, clock, first_day, times):
    clock.now = datetime(*first_day, tzinfo=UTC)
    runs.schedule("nightly", "30 2 * * *", timezone="Europe/Madrid")
    for _ in range(3 * 48 - 1):
        clock.advance(minutes=30)
        local.work(until_idle=True)
    assert [view.id[13:24] for view in reversed(runs.list())] == times


def test_schedule_is_replaced_by_name_and_removed(local, runs, clock):
    runs.schedule("nightly", "0 3 * * *")
    assert runs.schedule("nightly", "0 3 * * *").status == "duplicate"
    runs.schedule("nightly", "0 4 * * *")
    runs.schedule("nightly", "0 5 * * *", name="extra")
    runs.unschedule("extra")
    with pytest.raises(NotFound):
        runs.unschedule("extra")
    clock.advance(days=1)
    local.work(until_idle=True)
    assert [view.id for view in runs.list()] == ["nightly@2026-06-16T04:00:00Z"]


def test_forgotten_run_is_not_started_again_and_an_erased_scope_stays_so(local, runs, clock):
    runs.schedule("nightly", "0 3 * * *")
    clock.advance(days=1)
    local.work(until_idle=True)
    local.scope("ana").forget(runs.list()[0].record)
    local.work(until_idle=True)
    assert runs.list() == []
    local.scope("ana").erase()
    clock.advance(days=1)
    local.work(until_idle=True)
    assert local.scopes() == []


def test_untrusted_schedule_starts_nothing_until_it_is_approved(local, runs, clock):
    held = runs.schedule("nightly", "0 3 * * *", source=PAGE)
    clock.advance(days=1)
    local.work(until_idle=True)
    assert runs.list() == runs.schedules() == []
    local.scope("ana").review.approve(held.id, by="rita")
    local.work(until_idle=True)
    assert [(view.status, view.trust) for view in runs.list()] == [("completed", Trust.AGENT)]


@pytest.mark.parametrize(
    ("cron", "timezone", "cause"),
    [
        ("nightly", "UTC", "not a cron expression"),
        ("0 25 * * *", "UTC", "bad hour"),
        ("0 0 30 2 *", "UTC", "not a cron expression"),
        ("0 3 * * *", "Mars/Olympus", "not a time zone"),
        ("0 3 * * *", "../etc", "not a time zone"),
        ("0 3 * * *", "Europe", "not a time zone"),
    ],
)
def test_bad_schedule_is_refused(runs, cron, timezone, cause):
    with pytest.raises(InvalidInput, match=cause):
        runs.schedule("nightly", cron, timezone=timezone)
