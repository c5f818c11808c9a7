"""Facts, entities and conflicts as callers get them, and the reads that find them.

No read here goes through a fact's whole history.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from evoca.base.clock import from_micros, to_micros
from evoca.base.limits import brief
from evoca.base.trust import Source, Trust
from evoca.base.zones import as_given, placed, zone_of
from evoca.core.gate import records
from evoca.core.gate.kind import select_records
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import Row, batches, from_column, marks
from evoca.kinds.bookkeeping import owner_of
from evoca.kinds.facts import tables, values
from evoca.kinds.facts.timeline import FOREVER, PREDEFINED, Slot, Span, Vocabulary, vocabulary_of
from evoca.kinds.facts.values import Literal, Value, entity_key, in_words, predicate_key
from evoca.kinds.facts.writes import ADDED, check_label, claim_of, label_key, object_key
from evoca.language.lexicon import listed

DEFAULT_SELF = "user"
"""The subject of the facts about "I", in a scope that has no owner."""

_ORDER = {"subject": str, "predicate": str, "since": int, "until": int, "object": str, "seq": int}
"""The columns that give the order of `sort_spans`."""

# Adding 0 keeps the planner from walking the index of starts when a name is given.
_HOLDS = "since + 0 <= ? AND until > ?"
_NAMES_PER_PREFIX = 25


@dataclass(frozen=True, slots=True)
class Fact:
    """One value, for one stretch of time. Its id, source and trust are its best evidence's."""

    id: str
    subject: str
    predicate: str
    object: Value
    since: datetime
    until: datetime | None
    source: Source
    trust: Trust
    evidence: tuple[str, ...]
    """For each time that it was stated: the turns that it was drawn from, or else that record."""

    records: tuple[str, ...]
    """The id of each record that states it. Any of them ends, corrects or retracts the fact."""

    confirmed_at: datetime
    """When it was last stated."""

    stale: bool
    """Whether that is longer ago than its predicate's `stale_after`."""

    conflict: bool
    """Whether another value is claimed for the same time."""

    def __str__(self) -> str:
        return f"{self.subject} {values.predicate_words(self.predicate)} {in_words(self.object)}"

    def __repr__(self) -> str:
        dates = f"{self.since.date()}..{self.until.date() if self.until else ''}"
        flags = "".join(f", {flag}" for flag in ("stale", "conflict") if getattr(self, flag))
        return f"Fact({self.id}, {brief(str(self))}, {dates}, {self.source}{flags})"


@dataclass(frozen=True, slots=True)
class Dispute:
    """Values that are claimed for the same time, where only one can be true."""

    holding: tuple[Fact, ...]
    """Those that reads return. More than one is a tie."""

    outranked: tuple[Fact, ...]
    """Those with less trust, which no other read returns."""


@dataclass(frozen=True, slots=True)
class Entity:
    """Something that facts speak of."""

    name: str
    aliases: tuple[str, ...]
    facts: int
    """How many facts mention it, past ones included."""


class Belief(NamedTuple):
    """What a slot was last said to hold, by the record `id`."""

    id: str
    predicate: str
    object: str
    said_at: datetime


def self_name(snapshot: Snapshot) -> str:
    """The scope's one self entity."""
    return owner_of(snapshot) or DEFAULT_SELF


def resolve_self(snapshot: Snapshot, name: str) -> str:
    """`name`, or the self entity if it is how a model speaks of the user."""
    is_self = entity_key(name).replace("_", " ") in listed("mentions", "user")
    return self_name(snapshot) if is_self else name


def holding_spans(
    snapshot: Snapshot,
    subject: str | None = None,
    predicate: str | None = None,
    object: Value | None = None,
    *,
    at: datetime | None = None,
) -> list[Span]:
    """The spans that hold now, or `at`, and match the names given."""
    time = to_micros(at or snapshot.now)
    return _matching(snapshot, subject, predicate, object, _HOLDS, time, time)


def latest_holding(snapshot: Snapshot) -> list[Span]:
    """The span that was opened last, of those that hold now, if any does."""
    now = to_micros(snapshot.now)
    latest = f"{_where({}, _HOLDS)} ORDER BY seq DESC LIMIT 1"
    return tables.select_spans(snapshot, latest, now, now)


def checked_names(subject: str | None, predicate: str | None) -> tuple[str | None, str | None]:
    """The names that a caller asks by, where `None` is any. Raises `InvalidInput`."""
    subject = None if subject is None else check_label(subject, "the subject")
    return subject, None if predicate is None else check_label(predicate, "the predicate")


def current_facts(
    snapshot: Snapshot, subject: str | None, predicate: str | None, at: datetime | None
) -> Listing[Fact]:
    """The facts that hold now, or `at`, and match the names given."""
    at = placed(at, snapshot.zone) if at else snapshot.now
    given = _keys(snapshot, subject, predicate, None)
    return _listing(snapshot, given, at, _HOLDS, to_micros(at), to_micros(at))


def history(snapshot: Snapshot, subject: str, predicate: str) -> Listing[Fact]:
    """Every value that the subject has had or will have, oldest first."""
    names = check_label(subject, "the subject"), check_label(predicate, "the predicate")
    return _listing(snapshot, _keys(snapshot, *names, None), None, "1 = 1")


def about(snapshot: Snapshot, name: str) -> list[Span]:
    """The spans, of any time, that have this entity as their subject or their object."""
    said_of = _matching(snapshot, name, None, None, "1 = 1")
    return said_of + _matching(snapshot, None, None, name, "subject <> object")


def entity_name(snapshot: Snapshot, name: str) -> str | None:
    """The entity that `name` stands for, as first written; `None` if the scope has no such."""
    key = vocabulary_of(snapshot).entity(entity_key(name))
    return tables.find_labels(snapshot, [key]).get(key)


def entities(snapshot: Snapshot, only: Collection[str] | None = None) -> Listing[Entity]:
    """Every entity that a fact mentions, or `only` a few by name, the most mentioned first."""

    def load(rows: list[Row]) -> list[Entity]:
        keys, aliases = [key for _, key in rows], defaultdict(list)
        for batch in batches(keys):
            for name, entity in snapshot.sql.rows(
                f"""SELECT name, entity FROM fact_aliases
                WHERE scope = ? AND entity IN ({marks(batch)}) ORDER BY entity, name""",
                snapshot.scope,
                *batch,
            ):
                aliases[entity].append(name)
        names = tables.find_labels(snapshot, chain(keys, *aliases.values()))
        return [
            Entity(names[key], tuple(names[alias] for alias in aliases[key]), -place)
            for place, key in rows
        ]

    wanted = [vocabulary_of(snapshot).entity(entity_key(name)) for name in only or ()]
    among = "1 = 1" if only is None else f"name IN ({marks(wanted) or 'NULL'})"
    return Listing(snapshot, "fact_entities", among, wanted, {"place": int, "name": str}, load)


def conflicting_spans(snapshot: Snapshot) -> list[list[Span]]:
    """The spans of each conflict that has not ended."""
    now = to_micros(snapshot.now)
    contested = tables.select_spans(snapshot, "contested = 1 AND until > ?", now)
    slots = vocabulary_of(snapshot).by_slot(sort_spans(contested)).values()
    groups = ([span for span in slot if any(map(span.overlaps, slot))] for slot in slots)
    return [rivals for rivals in groups if not all(span.outranked for span in rivals)]


def with_rivals(snapshot: Snapshot, record: Record) -> list[Fact]:
    """The fact that `record` states, and then the values that are claimed for the same time.

    It is empty if the record is no evidence for any fact, as when it was retracted.
    """
    for own in tables.supported_by(snapshot, [record.seq]).values():
        slot = tables.in_slot(snapshot, vocabulary_of(snapshot).slot_of(own), own.since)
        value = (own.predicate, own.object)
        rivals = [s for s in slot if (s.predicate, s.object) != value and own.overlaps(s)]
        return facts_of(snapshot, [own, *sort_spans(rivals)], None)
    return []


def dispute_of(snapshot: Snapshot, rivals: Sequence[Span]) -> Dispute:
    """The conflict between these spans."""
    held = facts_of(snapshot, [span for span in rivals if not span.outranked], None)
    lower = facts_of(snapshot, [span for span in rivals if span.outranked], None)
    return Dispute(tuple(held), tuple(lower))


def staleness_limits(snapshot: Snapshot) -> dict[str, int]:
    """The microseconds after which each predicate's facts go stale, if they ever do."""
    rules = vocabulary_of(snapshot).predicates.items()
    return {key: r.stale_after // timedelta(microseconds=1) for key, r in rules if r.stale_after}


def stale_facts(snapshot: Snapshot) -> Listing[Fact]:
    """The facts that hold, but have had no evidence for their predicate's `stale_after`."""
    now, ages = to_micros(snapshot.now), staleness_limits(snapshot)
    too_old = " OR ".join(["predicate = ? AND confirmed + 0 < ?"] * len(ages)) or "1 = 0"
    limits = (value for key, life in ages.items() for value in (key, now - life))
    return _listing(snapshot, {}, snapshot.now, f"{_HOLDS} AND ({too_old})", now, now, *limits)


def facts_of(snapshot: Snapshot, found: Sequence[Span], at: datetime | None) -> list[Fact]:
    """The fact that each span is, with its conflicts as they stand `at` that time, or ever."""
    if not found:
        return []
    vocabulary = vocabulary_of(snapshot)
    names = tables.find_labels(snapshot, keys_of(found))
    seqs = tables.evidence(snapshot, found)
    loaded = {r.seq: r for r in records.load(snapshot, [s for each in seqs.values() for s in each])}
    time = None if at is None else to_micros(at)
    facts = []
    for span in found:
        evidence = [loaded[seq] for seq in seqs[span.seq]]
        conflict = bool(span.contested) and is_disputed(
            span, tables.in_slot(snapshot, vocabulary.slot_of(span), span.since), time
        )
        facts.append(to_fact(span, evidence, names, vocabulary, snapshot.now, conflict=conflict))
    return facts


def displaced_by(snapshot: Snapshot, record: Record) -> list[Fact]:
    """The facts that would stop holding if a held record were approved."""
    if record.type != ADDED:
        return []
    # It ends the value that holds at its start, and outranks the later ones of less than its guard.
    claim = claim_of(replace(record, trust=Trust.OPERATOR))
    ending = [
        span
        for span in tables.rivals_of(snapshot, claim)
        if not span.outranked
        and span.since < claim.until
        and (span.since <= claim.since or span.trust < claim.guard)
    ]
    return facts_of(snapshot, ending, None)


def belief(snapshot: Snapshot, slot: Slot, at: datetime) -> Belief | None:
    """The value that a slot holds `at` that time."""
    time = to_micros(at)
    for span in tables.in_slot(snapshot, slot, time):
        if span.covers(time) and not span.outranked:
            value = value_of(span.object, tables.find_labels(snapshot, [span.object]))
            id = snapshot.events_by_seq([span.best])[span.best].id
            return Belief(id, span.predicate, in_words(value), from_micros(span.confirmed))
    return None


def stated_in(snapshot: Snapshot, subject: str, predicate: str, object: str) -> list[Record]:
    """The turns from which this fact was last drawn, whether or not it still holds."""
    statement = """SELECT seq FROM fact_claims WHERE scope = ? AND object = ? AND subject = ?
        AND predicate = ? ORDER BY since DESC LIMIT 3"""
    keys = (entity_key(object), entity_key(subject), predicate_key(predicate))
    claims = select_records(snapshot, statement, *keys)
    return records.find(snapshot, [ref.id for r in claims for ref in r.lineage.derived_from])


def entities_beginning(snapshot: Snapshot, prefixes: Iterable[str]) -> list[str]:
    """The names of the first few entities whose keys begin with each prefix."""
    names = []
    for prefix in prefixes:
        least = prefix
        for _ in range(_NAMES_PER_PREFIX):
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


def keys_of(spans: Iterable[Span]) -> set[str]:
    """The keys whose labels are needed to show `spans`."""
    return {key for s in spans for key in (s.subject, label_key(s.predicate), s.object)}


def value_of(key: str, labels: Mapping[str, str]) -> Value:
    """The entity's name or the literal's value that `key` stands for."""
    return Literal(**json.loads(labels[key])).native() if values.is_literal(key) else labels[key]


def to_fact(
    span: Span,
    evidence: Sequence[Record],
    labels: Mapping[str, str],
    vocabulary: Vocabulary,
    now: datetime,
    *,
    conflict: bool,
) -> Fact:
    """The fact that `span` is. Staleness is judged at `now`, and only while it holds."""
    best = next(record for record in evidence if record.seq == span.best)
    turns = [[ref.id for ref in r.lineage.derived_from] or [r.id] for r in evidence]
    zone = zone_of(best.recorded_at)
    # The table holds bare moments. The records know on which day each was given.
    given = (
        {to_micros(time): time for each in evidence for time in _times(each, zone)} if zone else {}
    )

    def time(micros: int) -> datetime:
        return given.get(micros) or as_given(from_micros(micros), zone)

    until = None if span.until == FOREVER else time(span.until)
    confirmed = time(span.confirmed)
    life = vocabulary.predicate(span.predicate).stale_after
    return Fact(
        best.id,
        labels[span.subject],
        span.predicate if span.predicate in PREDEFINED else labels[label_key(span.predicate)],
        value_of(span.object, labels),
        time(span.since),
        until,
        best.source,
        Trust(span.trust),
        tuple(dict.fromkeys(id for ids in turns for id in ids)),
        tuple(record.id for record in evidence),
        confirmed,
        life is not None and now - confirmed > life and (until is None or now < until),
        conflict,
    )


def _times(record: Record, zone: str) -> list[datetime]:
    ends = [record.data[name] for name in ("since", "until") if name in record.data]
    return [record.at, *(as_given(datetime.fromisoformat(end), zone) for end in ends)]


def is_disputed(span: Span, rivals: Iterable[Span], at: int | None) -> bool:
    """Whether a rival stands beside `span` at that time or, with no time, ever did."""
    if at is None or not span.covers(at):
        return bool(span.contested)
    return any(rival.seq != span.seq and rival.covers(at) for rival in rivals)


def sort_spans(spans: Iterable[Span]) -> list[Span]:
    """Spans in an order that does not depend on arrival: by name, and then oldest first."""
    return sorted(spans, key=lambda s: (s.subject, s.predicate, s.since, s.until, s.object, s.seq))


def _matching(
    snapshot: Snapshot,
    subject: str | None,
    predicate: str | None,
    object: Value | None,
    condition: str,
    *times: int,
) -> list[Span]:
    given = _keys(snapshot, subject, predicate, object)
    found = tables.select_spans(snapshot, _where(given, condition), *given.values(), *times)
    return sort_spans(found)


def _listing(
    snapshot: Snapshot, given: dict[str, str], at: datetime | None, condition: str, *bounds: object
) -> Listing[Fact]:
    def load(rows: list[Row]) -> list[Fact]:
        found = tables.spans_by_seq(snapshot, [row[-1] for row in rows])
        return facts_of(snapshot, [found[row[-1]] for row in rows], at)

    order = {column: type for column, type in _ORDER.items() if column not in given}
    where = _where(given, condition)
    return Listing(snapshot, "fact_spans", where, (*given.values(), *bounds), order, load)


def _keys(
    snapshot: Snapshot, subject: str | None, predicate: str | None, object: Value | None
) -> dict[str, str]:
    """The key of each name that is given, by its column."""
    entity = vocabulary_of(snapshot).entity
    keys = {
        "subject": subject and entity(entity_key(subject)),
        "predicate": predicate and predicate_key(predicate),
        "object": None if object is None else entity(object_key(values.encode(object))),
    }
    return {column: key for column, key in keys.items() if key}


def _where(given: dict[str, str], condition: str) -> str:
    return " AND ".join([*(f"{column} = ?" for column in given), "outranked = 0", condition])
