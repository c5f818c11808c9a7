"""A scope's days are those of its time zone."""

import asyncio
import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from evoca import InvalidInput, Memory, Source
from evoca.aio import AsyncMemory

AUCKLAND, MADRID, LA = "Pacific/Auckland", "Europe/Madrid", "America/Los_Angeles"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def texts(found):
    return [each.text for each in found]


@pytest.fixture
def store(clock):
    with Memory(":memory:", clock=clock) as memory:
        yield memory


def test_yesterday_is_the_local_day_even_if_the_zone_is_set_later(memory, clock):
    ana = memory.scope("ana")
    for at, text in (
        ("2026-06-14T20:00", "We chose the blue tiles for the kitchen"),  # the 15th in Auckland
        ("2026-06-15T13:00", "We booked the ferry to the island"),  # the 16th
    ):
        clock.now = utc(at)
        ana.session(at).add(text)
    clock.now, asked = utc("2026-06-16T01:00"), "What did we talk about yesterday?"
    assert ana.timezone is None
    assert "ferry" in ana.recall(asked)[0].text

    assert memory.scope("ana", timezone=AUCKLAND).timezone == ana.timezone == AUCKLAND
    [hit] = ana.recall(asked)
    assert ("tiles" in hit.text, hit.at.isoformat()) == (True, "2026-06-15T08:00:00+12:00")
    shown = ana.context(asked).text
    assert ("2026-06-15" in shown, "2026-06-14" in shown) == (True, False)
    assert texts(ana.list(since="2026-06-15", until=date(2026, 6, 16))) == [hit.text]
    assert texts(ana.recall("tiles ferry", since="2026-06-15", until="2026-06-16")) == [hit.text]
    with ana.as_of("2026-06-15 09:00") as past:
        assert [each.at.isoformat() for each in past.list()] == [hit.at.isoformat()]
    assert memory.verify(views=True).problems == []


def test_a_time_with_no_zone_is_local_and_one_with_an_offset_keeps_its_day(store):
    ana = store.scope("ana", timezone=LA)
    for given, seen in (
        ("2026-03-02", "2026-03-02T00:00:00-08:00"),
        (datetime(2026, 4, 2, 23), "2026-04-02T23:00:00-07:00"),
        ("2026-03-02T03:00:00Z", "2026-03-01T19:00:00-08:00"),
        ("2026-03-02T03:00:00+09:00", "2026-03-02T03:00:00+09:00"),
        ("0001-01-01T03:00:00Z", "0001-01-01T03:00:00+00:00"),
    ):
        assert ana.get(ana.remember("A note", at=given).id).at.isoformat() == seen
        ana.facts.add(seen, "lives_in", "Oslo", since=given)
        assert ana.facts.get(seen)[0].since.isoformat() == seen

    ana.facts.add("Ana", "lives_in", "Lyon", since="2026-05-01", until="2026-06-01")
    assert not ana.facts.get("Ana", at="2026-05-01T06:00:00Z")
    assert ana.facts.get("Ana", at="2026-05-01")[0].until == utc("2026-06-01T07:00")


def test_a_dream_counts_days_and_reminders_locally(store, clock):
    ana = store.scope("ana", timezone=AUCKLAND)
    clock.now = utc("2026-06-16T20:00")  # Wednesday the 17th there, and Tuesday in UTC
    with ana.session() as session:
        session.add("I moved to Porto last Tuesday.")
        session.add("Remind me to call the bank tomorrow at 9.")
    report = ana.dream(apply=True).report
    assert "2026-06-17" in report.splitlines()[0]
    assert ana.facts.get()[0].since.isoformat() == "2026-06-16T00:00:00+12:00"
    [intent] = ana.intents.list()
    assert (intent.due_at, intent.trigger.timezone) == (utc("2026-06-17T21:00"), AUCKLAND)
    clock.now += timedelta(days=2)
    assert f"due since 2026-06-18 09:00 {AUCKLAND}" in ana.context("hello").text


def test_reminders_keep_their_hour_across_daylight_saving(store, clock):
    ana, clock.now = store.scope("ana", timezone=MADRID), utc("2026-03-27T12:00")

    def due(**conditions):
        return ana.intents.get(ana.intents.add("Stretch", **conditions).id).due_at

    assert due(when="tomorrow at 9") == due(at="2026-03-28 09:00") == utc("2026-03-28T08:00")
    assert due(when="every weekday at 9") == utc("2026-03-30T07:00")
    assert due(at=timedelta(days=3)) == utc("2026-03-30T12:00")
    assert due(when="tomorrow at 9", timezone="UTC") == utc("2026-03-28T09:00")
    assert due(when="tomorrow at 9", timezone=LA) == utc("2026-03-28T16:00")
    ana.session().tools().call("set_intent", {"then": "Ring", "when": "tomorrow at 10"})
    assert utc("2026-03-28T09:00") in [e.due_at for e in ana.intents.list() if e.then == "Ring"]

    daily = ana.intents.add("Water", at="2026-03-28T08:00:00Z", every="daily").id
    clock.now = utc("2026-03-28T08:30")
    ana.intents.done(daily)
    assert ana.intents.get(daily).due_at == utc("2026-03-29T07:00")
    ana.intents.snooze(daily, "tomorrow at 11")
    assert ana.intents.get(daily).snoozed_until == utc("2026-03-29T09:00")


def test_the_hour_that_repeats_in_autumn_keeps_its_order(store, clock):
    ana = store.scope("ana", timezone=MADRID)
    times = [utc("2026-10-25T00:45"), utc("2026-10-25T01:15")]  # 02:45, and then 02:15
    for clock.now in times:
        ana.remember("A note")
    later, earlier = (each.at for each in ana.list())
    assert ([earlier, later], later - earlier) == (times, timedelta(minutes=30))


def test_a_shared_scope_is_read_in_its_readers_days(store, clock):
    clock.now = utc("2026-06-14T20:00")
    store.scope("team", shared=True).remember("The office has moved", source=Source.operator())
    ana = store.scope("ana", reads=["team"], timezone=AUCKLAND)
    assert ana.recall("office")[0].at.date() == date(2026, 6, 15)


def test_changing_the_zone_moves_no_fact_reminder_or_day_file(store, clock, tmp_path):
    ana, clock.now = store.scope("ana"), utc("2026-06-14T20:00")
    ana.remember("Written in UTC")
    ana.facts.add("Ana", "lives_in", "Oslo", since="2026-03-01")
    ana.intents.add("Stretch", when="every day at 9")
    store.scope("ana", timezone=AUCKLAND).remember("Written in Auckland")
    ana.facts.add("Ana", "works_at", "Acme", since="2026-04-01")
    ana.facts.end(ana.facts.get("Ana", "works_at")[0].id, source=Source.web("https://a.example"))
    ana.files.sync_folder(tmp_path)

    def kept():
        days = {path.name: path.read_text() for path in (tmp_path / "sessions").iterdir()}
        facts = [(fact.since, str(fact.since.date())) for fact in ana.facts.get()]
        return days, facts, [each.trigger for each in ana.intents.list()]

    before = kept()
    assert "in UTC" in before[0]["2026-06-14.md"]
    assert "in Auckland" in before[0]["2026-06-15.md"]
    store.scope("ana", timezone=LA)
    last = ana.log()[-1]
    ana.files.sync_folder(tmp_path)
    assert (kept(), ana.log()[-1]) == (before, last)
    assert store.verify(views=True).problems == []
    store.rebuild()
    ana.files.sync_folder(tmp_path)
    assert (kept(), ana.timezone) == (before, LA)


def test_a_zone_is_checked_and_stored_once(store):
    for wrong in ("Europe/Madird", "madrid"):
        with pytest.raises(InvalidInput, match="did you mean Europe/Madrid"):
            store.scope("ana", timezone=wrong)
    for wrong in ("", 3, "../etc/passwd", "localtime"):
        with pytest.raises(InvalidInput, match="such as Europe/Madrid"):
            store.scope("ana", timezone=wrong)
    assert store.scopes() == []
    log = store.scope("ana", timezone="europe/madrid").log()
    assert store.scope("ana", timezone=ZoneInfo(MADRID)).log() == log

    async def zone():
        return await (await AsyncMemory(store).scope("ben", timezone="-03:00")).timezone

    assert asyncio.run(zone()) == "-03:00"


def test_commands_use_the_machines_zone_and_store_it_only_when_they_add(evoca, tmp_path):
    def stored():
        return json.loads(evoca("timezone", "--json").stdout)["timezone"]

    evoca("remember", "Tiles", "--at", "2026-06-14T20:00:00Z")
    assert "2026-06-15" in evoca("list", env={"TZ": AUCKLAND}).stdout
    assert "2026-06-15" in evoca("list", env={"EVOCA_TIMEZONE": AUCKLAND, "TZ": LA}).stdout
    assert "2026-06-15" in evoca("list", "--timezone", AUCKLAND).stdout
    assert "EVOCA_TIMEZONE" in evoca("list", env={"EVOCA_TIMEZONE": "Mars"}, status=1).stderr
    assert stored() is None

    prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Which tiles?"}
    assert "2026-06-15" in evoca("hook", input=json.dumps(prompt), env={"TZ": AUCKLAND}).stdout
    evoca("remember", "Ferry", env={"TZ": LA, "EVOCA_TIMEZONE": LA})
    assert stored() == AUCKLAND
    evoca("remember", "Boiler", "--timezone", MADRID)
    assert stored() == MADRID
    assert evoca("timezone", LA).stdout.strip() == stored() == LA


@pytest.mark.slow
@pytest.mark.parametrize(("zone", "hours"), [("Etc/GMT-12", 12), ("<-12>12", -12)])
def test_yesterday_on_a_machine_twelve_hours_from_utc(evoca_process, tmp_path, zone, hours):
    shift = timedelta(hours=hours)
    there = datetime.now(UTC) + shift
    if (there + timedelta(minutes=2)).date() != there.date():
        pytest.skip("it is about to be another day there")
    midnight = there.replace(hour=0, minute=0, second=0) - shift
    with Memory(tmp_path / "evoca.db") as memory:
        for text, back in (("Too early", 25), ("At dawn", 23), ("At night", 1), ("Too late", 0)):
            memory.scope("default").remember(text, at=midnight - timedelta(hours=back))
    found = evoca_process("recall", "What did we discuss yesterday?", "--json", env={"TZ": zone})
    assert {hit["text"] for hit in json.loads(found.stdout)} == {"At dawn", "At night"}
