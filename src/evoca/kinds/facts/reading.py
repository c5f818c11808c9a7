"""Read facts inside a snapshot. No read here goes through history that it does not return."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from evoca.clock import to_micros
from evoca.gate import records
from evoca.kinds.facts import labels, spans
from evoca.kinds.facts.model import (
    Dispute,
    Entity,
    Fact,
    in_order,
    is_disputed,
    keys_of,
    to_fact,
)
from evoca.kinds.facts.names import entity_key, is_literal, predicate_key
from evoca.kinds.facts.payloads import object_key
from evoca.kinds.facts.timeline import Span
from evoca.kinds.facts.values import Value, encode
from evoca.kinds.facts.vocabulary import vocabulary_of
from evoca.kinds.owner import owner_of
from evoca.ledger.snapshot import Snapshot

DEFAULT_SELF = "user"
"""The subject of the facts about "I", in a scope that has no owner."""


def self_name(snapshot: Snapshot) -> str:
    """The scope's one self entity."""
    return owner_of(snapshot) or DEFAULT_SELF


def self_or(snapshot: Snapshot, name: str) -> str:
    """`name`, or the self entity if it is how a model speaks of the user."""
    is_self = entity_key(name).removeprefix("the_").removeprefix("el_") in (DEFAULT_SELF, "usuario")
    return self_name(snapshot) if is_self else name


def holding(
    snapshot: Snapshot,
    subject: str | None = None,
    predicate: str | None = None,
    object: Value | None = None,
    *,
    at: datetime | None = None,
) -> list[Span]:
    """The spans that hold now, or `at`, and match the names given."""
    time = to_micros(at or snapshot.now)
    # Adding 0 keeps the planner from walking the index of starts when a name is given.
    return _matching(
        snapshot, subject, predicate, object, "since + 0 <= ? AND until > ?", time, time
    )


def history(snapshot: Snapshot, subject: str, predicate: str) -> list[Fact]:
    """Every value that the subject has had or will have, oldest first."""
    return facts_of(snapshot, _matching(snapshot, subject, predicate, None, "1 = 1"), None)


def about(snapshot: Snapshot, name: str) -> list[Span]:
    """The spans, of any time, that have this entity as their subject or their object."""
    said_of = _matching(snapshot, name, None, None, "1 = 1")
    return said_of + _matching(snapshot, None, None, name, "subject <> object")


def entity_name(snapshot: Snapshot, name: str) -> str | None:
    """The entity that `name` stands for, as first written; `None` if the scope has no such."""
    key = vocabulary_of(snapshot).entity(entity_key(name))
    return labels.find(snapshot, [key]).get(key)


def entities(snapshot: Snapshot) -> list[Entity]:
    """Every entity that a fact mentions, the most mentioned first."""
    counts = Counter(
        key
        for span in spans.select(snapshot, "outranked = 0")
        for key in {span.subject, span.object}
        if not is_literal(key)
    )
    aliases = defaultdict(list)
    for name, entity in snapshot.sql.rows(
        "SELECT name, entity FROM fact_aliases WHERE scope = ? ORDER BY name", snapshot.scope
    ):
        aliases[entity].append(name)
    names = labels.find(snapshot, [*counts, *(key for keys in aliases.values() for key in keys)])
    return [
        Entity(names[key], tuple(names[alias] for alias in aliases[key]), counts[key])
        for key in sorted(counts, key=lambda key: (-counts[key], key))
    ]


def conflicts(snapshot: Snapshot) -> list[Dispute]:
    """The conflicts that have not ended, which someone should settle."""
    contested = spans.select(snapshot, "contested = 1 AND until > ?", to_micros(snapshot.now))
    disputes = []
    for group in vocabulary_of(snapshot).by_slot(in_order(contested)).values():
        rivals = [
            span
            for span in group
            if any(o is not span and o.since < span.until and span.since < o.until for o in group)
        ]
        held = facts_of(snapshot, [span for span in rivals if not span.outranked], None)
        lower = facts_of(snapshot, [span for span in rivals if span.outranked], None)
        if held:
            disputes.append(Dispute(tuple(held), tuple(lower)))
    return disputes


def stale_facts(snapshot: Snapshot) -> list[Fact]:
    """The facts that hold, but have had no evidence for their predicate's `stale_after`."""
    now = to_micros(snapshot.now)
    found = [
        span
        for key, rule in vocabulary_of(snapshot).predicates.items()
        if rule.stale_after
        for span in spans.select(
            snapshot,
            "predicate = ? AND until > ? AND confirmed < ? AND outranked = 0",
            key,
            now,
            now - rule.stale_after // timedelta(microseconds=1),
        )
        if span.covers(now)
    ]
    return facts_of(snapshot, in_order(found), snapshot.now)


def facts_of(snapshot: Snapshot, found: Sequence[Span], at: datetime | None) -> list[Fact]:
    """The fact that each span is, with its conflicts as they stand `at` that time, or ever."""
    if not found:
        return []
    vocabulary = vocabulary_of(snapshot)
    names = labels.find(snapshot, keys_of(found))
    seqs = spans.evidence(snapshot, found)
    loaded = {r.seq: r for r in records.load(snapshot, [s for each in seqs.values() for s in each])}
    time = None if at is None else to_micros(at)
    return [
        to_fact(
            span,
            [loaded[seq] for seq in seqs[span.seq]],
            names,
            vocabulary,
            now=snapshot.now,
            conflict=bool(span.contested)
            and is_disputed(
                span, spans.in_slot(snapshot, vocabulary.slot_of(span), span.since), time
            ),
        )
        for span in found
    ]


def _matching(
    snapshot: Snapshot,
    subject: str | None,
    predicate: str | None,
    object: Value | None,
    condition: str,
    *values: int,
) -> list[Span]:
    entity = vocabulary_of(snapshot).entity
    keys = {
        "subject": subject and entity(entity_key(subject)),
        "predicate": predicate and predicate_key(predicate),
        "object": None if object is None else entity(object_key(encode(object))),
    }
    given = {column: key for column, key in keys.items() if key}
    parts = [*(f"{column} = ?" for column in given), "outranked = 0", condition]
    return in_order(spans.select(snapshot, " AND ".join(parts), *given.values(), *values))
