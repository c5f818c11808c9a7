"""Build the writes that change facts, without submitting them. Each raises `InvalidInput`."""

from datetime import timedelta

from evoca.clock import Time, optional_time
from evoca.errors import InvalidInput
from evoca.gate.writes import Write
from evoca.kinds.facts.names import entity_key
from evoca.kinds.facts.values import MAX_VALUE, Value, encode
from evoca.limits import brief, check_content, check_text
from evoca.trust import Source

ADDED = "fact.added"
CORRECTED = "fact.corrected"
ENDED = "fact.ended"
RETRACTED = "fact.retracted"
DEFINED = "predicate.defined"
MERGED = "entity.merged"

MAX_STALE_AFTER = timedelta(days=365_000)


def assertion(
    subject: str,
    predicate: str,
    object: Value,
    *,
    since: Time | None = None,
    until: Time | None = None,
    source: Source | None = None,
    key: str | None = None,
) -> Write:
    """The write that states a fact. With no `since`, it holds from the write's `at`."""
    data = {
        "subject": check_label(subject, "the subject"),
        "predicate": check_label(predicate, "the predicate"),
        "object": encode(object),
    }
    return Write(ADDED, data | _times(since=since, until=until), source, key)


def ending(
    id: str, at: Time | None = None, *, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that ends the fact which the record `id` supports."""
    return Write(ENDED, {"ids": [check_text(id, "id")]} | _times(until=at), source, key)


def correction(
    id: str, object: Value, *, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that puts `object` in the place of a value that never was true."""
    return Write(CORRECTED, {"ids": [check_text(id, "id")], "object": encode(object)}, source, key)


def withdrawal(id: str, *, source: Source | None = None, key: str | None = None) -> Write:
    """The write that retracts a whole fact. `register.retraction` takes out one record of it."""
    return Write(RETRACTED, {"ids": [check_text(id, "id")]}, source, key)


def definition(
    predicate: str,
    *,
    many: bool,
    stale_after: timedelta | float | None = None,
    source: Source | None = None,
    key: str | None = None,
) -> Write:
    """The write that defines a predicate. A number for `stale_after` counts days."""
    if not isinstance(many, bool):
        raise InvalidInput(f"many must be True or False, not {brief(many)}")
    data: dict[str, object] = {"predicate": check_label(predicate, "the predicate"), "many": many}
    if stale_after is not None:
        data["stale_after"] = _seconds(stale_after)
    return Write(DEFINED, data, source, key)


def merger(name: str, into: str, *, source: Source | None = None, key: str | None = None) -> Write:
    """The write that makes `name` another name of the entity `into`."""
    data = {"name": check_label(name, "the name"), "into": check_label(into, "the entity")}
    if entity_key(data["name"]) == entity_key(data["into"]):
        raise InvalidInput(f"{brief(name)} and {brief(into)} are already the same name")
    return Write(MERGED, data, source, key)


def check_label(value: object, what: str) -> str:
    """Return `value`, trimmed, if it can name an entity or a predicate."""
    return check_content(value, what, limit=MAX_VALUE).strip()


def _times(**given: Time | None) -> dict[str, str]:
    return {name: time.isoformat() for name, v in given.items() if (time := optional_time(v))}


def _seconds(span: object) -> float:
    day = timedelta(days=1)
    days = span / day if isinstance(span, timedelta) else span
    if isinstance(days, bool) or not isinstance(days, int | float):
        raise InvalidInput(f"stale_after is a timedelta or a number of days, not {brief(span)}")
    if not 0 < days <= MAX_STALE_AFTER.days:
        raise InvalidInput(
            f"stale_after must be above 0 and at most {MAX_STALE_AFTER.days:,} days, not {days}"
        )
    return round(days * day.total_seconds(), 6)
