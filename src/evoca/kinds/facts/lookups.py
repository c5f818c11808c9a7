"""Small reads for a dream, whose cost does not grow with a fact's evidence or the scope's size."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from evoca.clock import from_micros, to_micros
from evoca.gate import records
from evoca.gate.records import Record
from evoca.kinds.facts import labels, spans
from evoca.kinds.facts.model import value_of
from evoca.kinds.facts.names import entity_key, predicate_key
from evoca.kinds.facts.values import in_words
from evoca.kinds.facts.vocabulary import Slot
from evoca.ledger.snapshot import Snapshot
from evoca.storage.columns import from_column

_MOST_NAMES = 25


class Belief(NamedTuple):
    """What a slot was last said to hold, by the record `id`."""

    id: str
    predicate: str
    object: str
    said_at: datetime


def belief(snapshot: Snapshot, slot: Slot, at: datetime) -> Belief | None:
    """The value that a slot holds `at` that time."""
    time = to_micros(at)
    for span in spans.in_slot(snapshot, slot, time):
        if span.covers(time) and not span.outranked:
            value = value_of(span.object, labels.find(snapshot, [span.object]))
            id = snapshot.events_by_seq([span.best])[span.best].id
            return Belief(id, span.predicate, in_words(value), from_micros(span.confirmed))
    return None


def stated_in(snapshot: Snapshot, subject: str, predicate: str, object: str) -> list[Record]:
    """The turns from which this fact was last drawn, whether or not it still holds."""
    seqs = snapshot.sql.column(
        """SELECT seq FROM fact_claims WHERE object = ? AND scope = ? AND subject = ?
        AND predicate = ? ORDER BY since DESC LIMIT 3""",
        entity_key(object),
        snapshot.scope,
        entity_key(subject),
        predicate_key(predicate),
    )
    claims = records.load(snapshot, seqs)
    return records.find(snapshot, [ref.id for r in claims for ref in r.lineage.derived_from])


def entities_beginning(snapshot: Snapshot, prefixes: Iterable[str]) -> list[str]:
    """The names of the first few entities whose keys begin with each prefix."""
    names = []
    for prefix in prefixes:
        least = prefix
        for _ in range(_MOST_NAMES):
            row = snapshot.sql.row(
                """SELECT name, label FROM fact_labels WHERE scope = ? AND name >= ? AND name < ?
                ORDER BY name, seq LIMIT 1""",
                snapshot.scope,
                least,
                f"{prefix}\U0010ffff",
            )
            if row is None:
                break
            least = f"{row[0]} "  # the next key: none holds a space
            names.append(from_column(row[1]))
    return names
