"""Small reads for a dream, whose cost does not grow with a fact's evidence or the scope's size."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from evoca.clock import from_micros, to_micros
from evoca.kinds.facts import labels, spans
from evoca.kinds.facts.model import value_of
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
