"""The record types of facts: build the writes that change them, and read their payloads."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from evoca.base.clock import NO_ZONE, Time, optional_time, to_micros, to_time
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content, check_text
from evoca.base.trust import Source
from evoca.core.gate.kind import guard_of
from evoca.core.gate.records import Record, Write
from evoca.core.storage.database import to_json
from evoca.kinds.facts import values
from evoca.kinds.facts.timeline import FOREVER, Claim, Ending, Predicate
from evoca.kinds.facts.values import Stored, Value, encode, entity_key, predicate_key

ADDED = "fact.added"
CORRECTED = "fact.corrected"
ENDED = "fact.ended"
RETRACTED = "fact.retracted"
DEFINED = "predicate.defined"
MERGED = "entity.merged"

STATING = (ADDED, CORRECTED)
"""The types of record that make a claim."""

WITHDRAWING = (CORRECTED, RETRACTED)
"""The types of record that take back the claims in their `ids`."""

MAX_STALE_AFTER = timedelta(days=365_000)


def fact_write(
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


def end_write(
    id: str, at: Time | None = None, *, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that ends the fact which the record `id` supports."""
    return Write(ENDED, {"ids": [check_text(id, "id")]} | _times(until=at), source, key)


def correction_write(
    id: str, object: Value, *, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that puts `object` in the place of a value that never was true."""
    return Write(CORRECTED, {"ids": [check_text(id, "id")], "object": encode(object)}, source, key)


def fact_retraction_write(
    id: str, *, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that retracts a whole fact. `retraction_write` takes out one record of it."""
    return Write(RETRACTED, {"ids": [check_text(id, "id")]}, source, key)


def definition_write(
    predicate: str, many: bool, stale_after: object, source: Source | None, key: str | None
) -> Write:
    """The write that defines a predicate. A number for `stale_after` counts days."""
    if not isinstance(many, bool):
        raise InvalidInput(f"many must be True or False, not {brief(many)}")
    data: dict[str, object] = {"predicate": check_label(predicate, "the predicate"), "many": many}
    if stale_after is not None:
        data["stale_after"] = _seconds(stale_after)
    return Write(DEFINED, data, source, key)


def merge_write(
    name: str, into: str, *, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that makes `name` another name of the entity `into`."""
    data = {"name": check_label(name, "the name"), "into": check_label(into, "the entity")}
    if entity_key(data["name"]) == entity_key(data["into"]):
        raise InvalidInput(f"{brief(name)} and {brief(into)} are already the same name")
    return Write(MERGED, data, source, key)


def check_label(value: object, what: str) -> str:
    """Return `value`, trimmed, if it can name an entity or a predicate."""
    return check_content(value, what, limit=values.MAX_VALUE).strip()


def object_key(object: Stored) -> str:
    """The key of an object in its stored form."""
    return entity_key(object) if isinstance(object, str) else values.literal_key(to_json(object))


def label_key(predicate: str) -> str:
    """Where the spelling of the predicate with this key is kept, apart from any entity's."""
    return f"/{predicate}"


def claim_in(data: Mapping[str, Any], seq: int, id: str, said: datetime, trust: int) -> Claim:
    """The claim that `data` makes."""
    return Claim(
        seq,
        id,
        entity_key(data["subject"]),
        predicate_key(data["predicate"]),
        object_key(data["object"]),
        _micros(data["since"]) if "since" in data else to_micros(said),
        data.get("place", 0 if "since" in data else seq),
        _micros(data["until"]) if "until" in data else FOREVER,
        to_micros(said),
        trust=int(trust),
        guard=int(trust),
    )


def claim_of(record: Record) -> Claim:
    """The claim of a record whose type is in `STATING`."""
    claim = claim_in(record.data, record.seq, record.id, record.at, record.trust)
    return claim._replace(guard=int(guard_of(record)))


def endings_of(record: Record) -> list[Ending]:
    """A record's change to each claim that it names."""
    until = record.data.get("until")
    moment = (_micros(until), 0) if until else (to_micros(record.at), record.seq)
    return [Ending(id, *moment, int(record.trust)) for id in record.data.get("ids", ())]


def predicate_of(record: Record) -> Predicate:
    """What a definition says, under its predicate's key."""
    seconds = record.data.get("stale_after")
    stale_after = timedelta(seconds=seconds) if seconds else None
    return Predicate(predicate_key(record.data["predicate"]), record.data["many"], stale_after)


def pair_of(record: Record) -> tuple[str, str]:
    """The keys of a merge's name and of the entity that it joins."""
    return entity_key(record.data["name"]), entity_key(record.data["into"])


def labels_of(record: Record) -> dict[str, str]:
    """How a claim or a merge spells each of its keys. A literal is spelt as JSON."""
    data = record.data
    if record.type == MERGED:
        return {entity_key(name): name for name in (data["name"], data["into"])}
    object = data["object"]
    return {
        object_key(object): object if isinstance(object, str) else to_json(object),
        entity_key(data["subject"]): data["subject"],
        label_key(predicate_key(data["predicate"])): data["predicate"],
    }


def sentence(data: Mapping[str, Any]) -> str:
    """A claim in words, without its dates."""
    object = data["object"]
    shown = object if isinstance(object, str) else object["text"]
    return f"{data['subject']} {values.predicate_words(data['predicate'])} {shown}"


def _times(**given: Time | None) -> dict[str, str]:
    """A time with no zone stays so until the gate, which knows the scope's."""
    return {
        name: (time.replace(tzinfo=None) if time.tzinfo is NO_ZONE else time).isoformat()
        for name, value in given.items()
        if (time := optional_time(value))
    }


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


def _micros(iso: str) -> int:
    return to_micros(to_time(datetime.fromisoformat(iso)))
