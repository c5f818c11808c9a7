"""The record types of intents, and the writes that callers submit."""

from datetime import datetime
from typing import Unpack

from evoca.clock import Time, to_time
from evoca.gate.writes import Write
from evoca.kinds.intents.arguments import Conditions, build_trigger
from evoca.limits import MAX_NAME, check_content, check_text
from evoca.trust import Source

ADDED = "intent.added"
FIRED = "intent.fired"
PRIMED = "intent.primed"
DONE = "intent.done"
SNOOZED = "intent.snoozed"
CANCELLED = "intent.cancelled"
NOTIFIED = "intent.notified"
COMPARED = "intent.compared"

MAX_THEN = 20_000


def intention(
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


def completion(id: str, source: Source | None = None, key: str | None = None) -> Write:
    """The write that completes an intent."""
    return Write(DONE, {"id": check_text(id, "id")}, source, key)


def cancellation(id: str, source: Source | None = None, key: str | None = None) -> Write:
    """The write that ends an intent for good."""
    return Write(CANCELLED, {"id": check_text(id, "id")}, source, key, changes=(id,))


def snoozing(
    id: str, until: datetime, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that keeps an intent out of contexts until a time."""
    data = {"id": check_text(id, "id"), "until": until.isoformat()}
    return Write(SNOOZED, data, source, key, changes=(id,))


def notification(event: str, source: Source | None = None, key: str | None = None) -> Write:
    """The write that says that an event has happened."""
    return Write(NOTIFIED, {"event": check_content(event, "event", limit=MAX_NAME)}, source, key)
