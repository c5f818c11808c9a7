"""Facts in record time: what was believed at an earlier moment, and what has changed since one."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from evoca.base.clock import to_micros
from evoca.core.gate import records, register
from evoca.core.gate.records import Record
from evoca.core.gate.register import DECISIONS
from evoca.core.ledger.events import PAYLOADS_ERASED, Event
from evoca.core.ledger.ledger import REDATED
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import batches, marks, to_column
from evoca.kinds.facts import tables, timeline, writes
from evoca.kinds.facts.queries import Fact, is_disputed, keys_of, sort_spans, to_fact
from evoca.kinds.facts.timeline import FOREVER, Claim, Ending, Span, Vocabulary
from evoca.kinds.facts.values import entity_key, predicate_key
from evoca.kinds.facts.writes import DEFINED, ENDED, MERGED, RETRACTED, STATING, WITHDRAWING

EVENT_TYPES = (*STATING, ENDED, RETRACTED, DEFINED, MERGED, register.RETRACTED, *DECISIONS)

MAX_CHANGES = 2000
"""With more changes than this, reading everything again is as quick."""

# The other tables hold what is in effect now. This one finds all that ever was, by its topics.
SCHEMA = (
    """CREATE TABLE fact_events (
        scope INTEGER NOT NULL, topic TEXT NOT NULL, seq BIGINT NOT NULL,
        recorded_at BIGINT NOT NULL, PRIMARY KEY (scope, topic, seq)) WITHOUT ROWID""",
)


def index_event(tx: Transaction, event: Event) -> None:
    """File an event under the topics that it bears on, whether or not it ever takes effect."""
    if event.payload and event.type == PAYLOADS_ERASED:
        statement = f"DELETE FROM fact_events WHERE scope = ? AND seq {tx.sql.among}"
        tx.sql.run(statement, tx.scope, tx.sql.packed(event.payload["seqs"]))
    elif event.payload and event.type == REDATED:
        statement = "UPDATE fact_events SET recorded_at = ? WHERE scope = ? AND seq > ?"
        tx.sql.run(statement, to_micros(event.recorded_at), tx.scope, event.payload["after"])
    elif event.payload and event.type in EVENT_TYPES:
        place = (event.seq, to_micros(event.recorded_at))
        tx.sql.insert("fact_events", *[(tx.scope, topic, *place) for topic in _topics(event)])


def believed_facts(
    snapshot: Snapshot,
    subject: str | None,
    predicate: str | None,
    at: datetime,
    known_at: datetime,
) -> list[Fact]:
    """The facts that were held, at `known_at`, to be true `at`. What was forgotten is not there."""
    past = _Past(snapshot, known_at)
    rules = past.live(past.filed_under(["vocabulary"]))
    defined = sorted((r for r in rules if r.type == DEFINED), key=lambda record: record.trust)
    vocabulary = Vocabulary(
        {rule.name: rule for rule in map(writes.predicate_of, defined)},
        timeline.aliases_from(writes.pair_of(record) for record in rules if record.type == MERGED),
    )
    about = subject and vocabulary.entity(entity_key(subject))
    topics = [f"subject {name}" for name in vocabulary.names(about)] if about else None
    live = past.live(past.filed_under(topics))
    stating = {record.seq: record for record in _not_withdrawn(live) if record.type in STATING}
    endings: dict[str, list[Ending]] = defaultdict(list)
    for ending in (each for r in live if r.type == ENDED for each in writes.endings_of(r)):
        endings[ending.target].append(ending)

    claims = (vocabulary.resolved(writes.claim_of(record)) for record in stating.values())
    slots = vocabulary.by_slot(claim for claim in claims if about in (None, claim.subject))
    timelines = {
        slot: timeline.spans_of(rivals, [each for claim in rivals for each in endings[claim.id]])
        for slot, rivals in slots.items()
    }
    time, wanted = to_micros(at), predicate and predicate_key(predicate)
    held = [
        span
        for span in sort_spans(span for spans in timelines.values() for span in spans)
        if span.covers(time) and not span.outranked and wanted in (None, span.predicate)
    ]
    names = past.spellings(keys_of(held)) if about else _first_spellings(live)
    facts = []
    for span in held:
        evidence = [stating[claim.seq] for claim in sorted(span.claims)]
        conflict = is_disputed(span, timelines[vocabulary.slot_of(span)], time)
        facts.append(to_fact(span, evidence, names, vocabulary, known_at, conflict=conflict))
    return facts


def claims_touched(snapshot: Snapshot, after: int) -> list[Claim] | None:
    """The claims whose standing the events past `after` could alter; `None` if any could be."""
    types = (*EVENT_TYPES, PAYLOADS_ERASED)
    rows = snapshot.sql.rows(
        f"""SELECT seq, type FROM events WHERE scope = ? AND seq > ? AND type IN ({marks(types)})
        LIMIT {MAX_CHANGES}""",
        snapshot.scope,
        after,
        *types,
    )
    if len(rows) == MAX_CHANGES or any(type == PAYLOADS_ERASED for _, type in rows):
        return None
    decisions = snapshot.events_by_seq([seq for seq, type in rows if type in DECISIONS])
    decided = [seq for event in decisions.values() for seq in (event.payload or {})["seqs"]]
    frontier = records.load(snapshot, [*(seq for seq, _ in rows), *decided])
    seen: dict[str, Record] = {}
    while frontier:
        if any(record.type in (DEFINED, MERGED) for record in frontier):
            return None
        seen |= {record.id: record for record in frontier}
        named = {id for record in frontier for id in _targets(record)}
        frontier = records.find(snapshot, list(named - seen.keys()))
    return [writes.claim_of(record) for record in seen.values() if record.type in STATING]


def spans_crossed(snapshot: Snapshot, one: int, other: int) -> list[Span] | None:
    """The spans that begin or end between two times; `None` if they are too many."""
    found = [
        span
        for column, more in (("since", ""), ("until", f"AND until < {FOREVER}"))
        for span in tables.select_spans(
            snapshot,
            f"{column} > ? AND {column} <= ? {more} LIMIT {MAX_CHANGES}",
            *sorted((one, other)),
        )
    ]
    return found if len(found) < MAX_CHANGES else None


def _topics(event: Event) -> set[str]:
    if event.type in DECISIONS:
        return {f"changes {ref.id}" for ref in event.lineage.saw}
    record = Record.of(event)
    topics = {f"changes {to_column(id)}" for id in _targets(record)}
    if event.type in (*STATING, MERGED):
        topics |= {f"spells {key}" for key in writes.labels_of(record)}
    if event.type in STATING:
        topics.add(f"subject {entity_key(record.data['subject'])}")
    if event.type in (DEFINED, MERGED):
        topics.add("vocabulary")
    return topics


class _Past:
    """The events that bear on facts, as far as they were recorded by `known_at`."""

    def __init__(self, snapshot: Snapshot, known_at: datetime) -> None:
        self._snapshot, self._known = snapshot, to_micros(known_at)

    def filed_under(self, topics: list[str] | None) -> set[int]:
        """The `seq` of each event of these topics; with `None`, of any topic."""
        if topics is None:
            return set(self._seqs(""))
        found = (self._seqs(f"AND topic IN ({marks(some)})", *some) for some in batches(topics))
        return {seq for seqs in found for seq in seqs}

    def live(self, seqs: Collection[int]) -> list[Record]:
        """Those that were in effect, of the records at `seqs` and of all that changed them."""
        events: dict[int, Event] = {}
        while seqs:
            found = self._snapshot.events_by_seq(sorted(seqs))
            events |= found
            seqs = self.filed_under([f"changes {e.id}" for e in found.values()]) - events.keys()
        return _in_effect(events[seq] for seq in sorted(events))

    def spellings(self, keys: set[str]) -> dict[str, str]:
        """How each key was first written, by any subject's facts."""
        names: dict[str, str] = {}
        limit = 1
        while keys:  # the first record to use a key has seldom been taken back
            first = "AND topic = ? ORDER BY seq LIMIT ?"
            seqs = {key: self._seqs(first, f"spells {key}", limit) for key in keys}
            kept = {r.seq: r for r in _not_withdrawn(self.live(set().union(*seqs.values())))}
            for key in keys:
                if seq := next((seq for seq in seqs[key] if seq in kept), None):
                    names[key] = writes.labels_of(kept[seq])[key]
            keys = {key for key in keys if key not in names and len(seqs[key]) == limit}
            limit *= 8
        return names

    def _seqs(self, rest: str, *values: object) -> list[int]:
        statement = f"SELECT seq FROM fact_events WHERE scope = ? AND recorded_at <= ? {rest}"
        return self._snapshot.sql.column(statement, self._snapshot.scope, self._known, *values)


def _not_withdrawn(live: list[Record]) -> list[Record]:
    """The claims and merges that had not been taken back."""
    withdrawn = {id for record in live if record.type in WITHDRAWING for id in record.data["ids"]}
    return [r for r in live if r.type in (*STATING, MERGED) and r.id not in withdrawn]


def _first_spellings(live: list[Record]) -> dict[str, str]:
    spellings = map(writes.labels_of, reversed(_not_withdrawn(live)))
    return {key: label for labels in spellings for key, label in labels.items()}


def _in_effect(events: Iterable[Event]) -> list[Record]:
    """The records that are in effect after `events`, with the trust that they had then."""
    found: dict[int, Record] = {}
    for event in events:
        if event.payload is None:
            continue
        if event.type not in DECISIONS:
            found[event.seq] = Record.of(event)
            continue
        for seq in found.keys() & event.payload["seqs"]:
            found[seq] = register.decided(found[seq], event)

    # A retraction comes after its target, so from the end each one's own fate is known in time.
    live, retracted = [], set()
    for record in reversed(found.values()):
        if record.status == "stored" and record.id not in retracted:
            live.append(record)
            if record.type == register.RETRACTED:
                retracted.add(record.data["id"])
    return live[::-1]


def _targets(record: Record) -> list[str]:
    if record.type == register.RETRACTED:
        return [record.data["id"]]
    return list(record.data["ids"]) if record.type in (*WITHDRAWING, ENDED) else []
