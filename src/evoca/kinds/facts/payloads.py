"""Read what a fact record's payload says: its claim, its endings and its spellings."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from evoca.clock import to_micros
from evoca.gate.records import Record
from evoca.kinds.facts.names import entity_key, literal_key, predicate_key, predicate_words
from evoca.kinds.facts.timeline import FOREVER, Claim, Ending
from evoca.kinds.facts.values import Stored
from evoca.kinds.facts.writes import ADDED, CORRECTED, MERGED, RETRACTED
from evoca.storage.columns import to_json

STATING = (ADDED, CORRECTED)
"""The types of record that make a claim."""

WITHDRAWING = (CORRECTED, RETRACTED)
"""The types of record that take back the claims in their `ids`."""


def object_key(object: Stored) -> str:
    """The key of an object in its stored form."""
    return entity_key(object) if isinstance(object, str) else literal_key(to_json(object))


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
        int(trust),
    )


def claim_of(record: Record) -> Claim:
    """The claim of a record whose type is in `STATING`."""
    return claim_in(record.data, record.seq, record.id, record.at, record.trust)


def endings_of(record: Record) -> list[Ending]:
    """A record's change to each claim that it names."""
    until = record.data.get("until")
    moment = (_micros(until), 0) if until else (to_micros(record.at), record.seq)
    return [Ending(id, *moment, int(record.trust)) for id in record.data.get("ids", ())]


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
    return f"{data['subject']} {predicate_words(data['predicate'])} {shown}"


def _micros(iso: str) -> int:
    return to_micros(datetime.fromisoformat(iso))
