"""The record types of intents, and the writes that add and change them, with checked arguments."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from typing import TypeAlias, TypedDict, TypeVar, Unpack

from evoca.base.clock import Time, Zone, parse_date, to_time, to_zone, zone_name
from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_NAME, brief, check_content, check_text
from evoca.base.trust import Source
from evoca.base.zones import local, on_calendar, zone_of
from evoca.core.gate.records import Write
from evoca.language.conditions import SIMILARITY, parse_when
from evoca.language.schedules import Timing
from evoca.language.terms import words
from evoca.language.times import read_schedule, read_span
from evoca.language.triggers import MAX_ALTERNATIVES, Recurrence, Trigger, check_range

ADDED = "intent.added"
FIRED = "intent.fired"
PRIMED = "intent.primed"
DONE = "intent.done"
SNOOZED = "intent.snoozed"
CANCELLED = "intent.cancelled"
NOTIFIED = "intent.notified"
COMPARED = "intent.compared"

MAX_THEN = 20_000

Duration: TypeAlias = timedelta | str
T = TypeVar("T")

MENTION_COOLDOWN = timedelta(hours=1)
"""A conversation stays on a topic for a while, and should not fire its intent at each turn."""

_LONGEST_SPAN = timedelta(days=36_500)
_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Conditions(TypedDict, total=False):
    """The arguments of `Intents.add` that say when."""

    when: str | None
    mentions: str | Iterable[str] | None
    sender: str | Iterable[str] | None
    event: str | None
    at: Time | timedelta | None
    every: Duration | None
    expires: Time | timedelta | None
    timezone: Zone | None
    standing: bool | None
    cooldown: Duration | None
    by_meaning: bool | float | None


def intent_write(
    then: str,
    now: Time,
    *,
    source: Source | None = None,
    key: str | None = None,
    **conditions: Unpack[Conditions],
) -> Write:
    """The write that adds an intent. It takes the arguments of `Intents.add`.

    Times in words are counted from `now`, in its zone. Raises `InvalidInput`.
    """
    check_content(then, "then", limit=MAX_THEN)
    data = {"then": then, "trigger": build_trigger(to_time(now), **conditions).data()}
    when = conditions.get("when")
    return Write(ADDED, {**data, "when": when} if when else data, source, key)


def done_write(id: str, source: Source | None = None, key: str | None = None) -> Write:
    """The write that completes an intent."""
    return Write(DONE, {"id": check_text(id, "id")}, source, key)


def cancel_write(id: str, source: Source | None = None, key: str | None = None) -> Write:
    """The write that ends an intent for good."""
    return Write(CANCELLED, {"id": check_text(id, "id")}, source, key, changes=(id,))


def build_trigger(now: datetime, **given: Unpack[Conditions]) -> Trigger:
    """The trigger that `given` describes, as of `now`. Raises `InvalidInput`."""
    when, at, zone = given.get("when"), given.get("at"), given.get("timezone")
    home = zone_of(now)
    now = on_calendar(now) if zone is None else now.astimezone(to_zone(zone))
    start = None if at is None else to_moment(at, now, "at")
    if start and zone is None:
        # A bare offset that is UTC's or the scope's names no other place.
        there = local(start, home)
        if isinstance(start.tzinfo, timezone) and start.utcoffset() in (
            timedelta(0),
            there.utcoffset(),
        ):
            start = on_calendar(there)
        now = now.astimezone(start.tzinfo)
    said = Trigger(timezone=zone_name(now)) if when is None else parse_when(when, now)
    now = now.astimezone(to_zone(said.timezone))

    every, event, expires = given.get("every"), given.get("event"), given.get("expires")
    schedule = Timing(None) if every is None else _recurrence(every, start or now)
    if event is not None:
        event = check_content(event, "event", limit=MAX_NAME).strip()
    ends = None if expires is None else to_moment(expires, now, "expires")
    trigger = replace(
        said,
        mentions=_mentions(said, given.get("mentions")),
        senders=_given_once("sender", said.senders, _names(given.get("sender"), "sender")),
        event=_given_once("event", said.event, event),
        at=_given_once("at", said.at, schedule.at or start),
        every=_given_once("every", said.every, schedule.every),
        expires=_given_once("expires", said.expires, ends),
        timezone=zone_name(schedule.at) if schedule.at else said.timezone,
    )
    if trigger.on_time and not (trigger.at or trigger.every):
        raise InvalidInput("an intent needs a trigger: when, mentions, sender, event, at or every")
    trigger = _with_repetition(
        _with_start(trigger, now), given.get("standing"), given.get("cooldown")
    )
    if trigger.at and trigger.expires and trigger.expires.astimezone(UTC) <= trigger.at:
        raise InvalidInput(f"this intent would expire before it could fall due: {trigger}")
    return replace(trigger, similarity=_similarity(trigger, given.get("by_meaning")))


def to_moment(value: Time | timedelta, now: datetime, what: str) -> datetime:
    """A time, a span from `now`, or words for either. With no zone it is in that of `now`."""
    if isinstance(value, timedelta):
        return (now.astimezone(UTC) + _duration(value, what)).astimezone(now.tzinfo)
    if isinstance(value, str):
        value = _parse_time(value, now, what)
    if not isinstance(value, date):
        raise InvalidInput(f"{what} must be a time or a timedelta, not {brief(value)}")
    time = check_range(to_time(value), what)
    return time if getattr(value, "tzinfo", None) else time.replace(tzinfo=now.tzinfo)


def _parse_time(text: str, now: datetime, what: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    schedule = read_schedule(text, now)
    if schedule and schedule.every:
        raise InvalidInput(f"{what} must be one time, but {brief(text)} repeats")
    return schedule.at if schedule and schedule.at else parse_date(text)


def _duration(value: object, what: str) -> timedelta:
    span = read_span(value) if isinstance(value, str) else value
    if not isinstance(span, timedelta) or not timedelta(0) <= span <= _LONGEST_SPAN:
        raise InvalidInput(
            f"{what} must be a timedelta or a length of time such as '30m', from zero to 100 "
            f"years, not {brief(value)}"
        )
    return span


def _recurrence(value: object, now: datetime) -> Timing:
    if isinstance(value, timedelta):
        return Timing(None, Recurrence.of_span(_duration(value, "every")))
    if isinstance(value, str) and len(value) <= MAX_NAME:
        line = _CRON_NAMES.get(value.strip().lower(), value)
        fields = line.split()
        if len(fields) == 6 and fields[-1][0].isalpha() and "/" in fields[-1]:
            local = now.astimezone(to_zone(fields.pop()))
            every = Recurrence.of_cron(" ".join(fields))
            return Timing(every.after(local, local), every)
        if len(fields) in (5, 6) and not any(sign.isalpha() for sign in "".join(fields[:2])):
            return Timing(None, Recurrence.of_cron(line))
        if schedule := read_schedule(value, now, repeats=True):
            return schedule
    raise InvalidInput(
        "every must be a timedelta, a cron line, or words such as 'daily', '2h' or "
        f"'monday 09:00', not {brief(value)}"
    )


def _names(value: object, what: str) -> tuple[str, ...]:
    if value is None:
        return ()
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not 0 < len(names) <= MAX_ALTERNATIVES:
        raise InvalidInput(f"{what} must have 1 to {MAX_ALTERNATIVES} entries, not {len(names):,}")
    return tuple(dict.fromkeys(check_content(name, what, limit=MAX_NAME).strip() for name in names))


def _mentions(said: Trigger, value: object) -> tuple[tuple[str, ...], ...]:
    phrases = _names(value, "mentions")
    for phrase in phrases:
        if not words(phrase):
            raise InvalidInput(f"mentions has {brief(phrase)}, in which there is no word to find")
    both = tuple((*others, phrase) for others in said.mentions or [()] for phrase in phrases)
    if len(both) > MAX_ALTERNATIVES:
        raise InvalidInput(f"when and mentions combine in more than {MAX_ALTERNATIVES} ways")
    return both or said.mentions


def _given_once(name: str, said: T, given: T) -> T:
    if said and given and said != given:
        raise InvalidInput(f"the when sentence already sets {name}; give it only once")
    return said or given


def _with_start(trigger: Trigger, now: datetime) -> Trigger:
    """A recurrence with its first time, from which the others are counted."""
    every, start = trigger.every, trigger.at
    if every is None or (start and not every.cron):
        return trigger
    if not (every.cron or trigger.on_time):
        return replace(trigger, at=now)
    since = start - timedelta(microseconds=1) if start else now
    first = every.after(since, (start or now).astimezone(to_zone(trigger.timezone)))
    if first is None:
        raise InvalidInput(f"this recurrence never comes: {every}")
    return replace(trigger, at=first)


def _with_repetition(trigger: Trigger, standing: object, cooldown: object) -> Trigger:
    if not isinstance(standing, bool | None):
        raise InvalidInput(f"standing must be True or False, not {brief(standing)}")
    repeats = trigger.every is not None or cooldown is not None
    if standing is False and repeats:
        raise InvalidInput("an intent with a recurrence or a cooldown is a standing one")
    stands = (repeats or trigger.standing) if standing is None else standing
    if stands and trigger.on_time and not trigger.every:
        raise InvalidInput("a time comes only once; give every= to repeat it")
    if cooldown is None:
        cooldown = MENTION_COOLDOWN * bool(stands and trigger.mentions and not trigger.every)
    return replace(trigger, standing=stands, cooldown=_duration(cooldown, "cooldown"))


def _similarity(trigger: Trigger, value: object) -> float | None:
    if value is None or value is False:
        return trigger.similarity if value is None else None
    if not isinstance(value, int | float) or not 0 < value <= 1:
        raise InvalidInput(
            f"by_meaning must be True, False or a similarity from 0 to 1, not {brief(value)}"
        )
    if not trigger.mentions:
        raise InvalidInput("by_meaning needs a topic: give mentions, or a when sentence with one")
    return SIMILARITY if value is True else float(value)
