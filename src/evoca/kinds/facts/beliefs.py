"""What was believed at an earlier moment: the same timeline, from the records live by then."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from evoca.clock import to_micros
from evoca.gate import register
from evoca.gate.records import Record, Status
from evoca.kinds.facts.model import Fact, in_order, is_disputed, to_fact
from evoca.kinds.facts.names import entity_key, predicate_key
from evoca.kinds.facts.payloads import STATING, WITHDRAWING, claim_of, endings_of, labels_of
from evoca.kinds.facts.rules import pair_of, predicate_of
from evoca.kinds.facts.timeline import Ending, timeline
from evoca.kinds.facts.vocabulary import Vocabulary, aliases_from
from evoca.kinds.facts.writes import DEFINED, ENDED, MERGED, RETRACTED
from evoca.ledger.events import Event
from evoca.ledger.snapshot import Snapshot
from evoca.storage.database import marks
from evoca.trust import Trust

DECISIONS: dict[str, Status] = {
    register.APPROVED: "stored",
    register.REJECTED: "rejected",
    register.REVOKED: "revoked",
}
EVENT_TYPES = (*STATING, ENDED, RETRACTED, DEFINED, MERGED, register.RETRACTED, *DECISIONS)


def believed(
    snapshot: Snapshot,
    subject: str | None,
    predicate: str | None,
    at: datetime,
    known_at: datetime,
) -> list[Fact]:
    """The facts that were held, at `known_at`, to be true `at`. What was forgotten is not there."""
    live = _live(_events(snapshot, known_at))
    by_type = defaultdict(list)
    for record in live:
        by_type[record.type].append(record)
    rules = map(predicate_of, sorted(by_type[DEFINED], key=lambda record: record.trust))
    vocabulary = Vocabulary(
        {rule.name: rule for rule in rules}, aliases_from(map(pair_of, by_type[MERGED]))
    )
    withdrawn = {id for type in WITHDRAWING for r in by_type[type] for id in r.data["ids"]}
    spoken = [r for r in live if r.type in (*STATING, MERGED) and r.id not in withdrawn]
    stating = {record.seq: record for record in spoken if record.type in STATING}
    names = {key: label for r in reversed(spoken) for key, label in labels_of(r).items()}
    endings: dict[str, list[Ending]] = defaultdict(list)
    for record in by_type[ENDED]:
        for ending in endings_of(record):
            endings[ending.target].append(ending)

    about = subject and vocabulary.entity(entity_key(subject))
    claims = (vocabulary.resolved(claim_of(record)) for record in stating.values())
    timelines = {
        slot: timeline(rivals, [ending for claim in rivals for ending in endings[claim.id]])
        for slot, rivals in vocabulary.by_slot(
            c for c in claims if about in (None, c.subject)
        ).items()
    }
    time, wanted = to_micros(at), predicate and predicate_key(predicate)
    return [
        to_fact(
            span,
            [stating[claim.seq] for claim in sorted(span.claims)],
            names,
            vocabulary,
            now=known_at,
            conflict=is_disputed(span, timelines[vocabulary.slot_of(span)], time),
        )
        for span in in_order(span for spans in timelines.values() for span in spans)
        if span.covers(time) and not span.outranked and wanted in (None, span.predicate)
    ]


def _events(snapshot: Snapshot, known_at: datetime) -> list[Event]:
    seqs = snapshot.sql.column(
        f"""SELECT seq FROM events WHERE scope = ? AND recorded_at <= ?
        AND type IN ({marks(EVENT_TYPES)}) ORDER BY seq""",
        snapshot.scope,
        to_micros(known_at),
        *EVENT_TYPES,
    )
    events = snapshot.events_by_seq(seqs)
    return [events[seq] for seq in seqs]


def _live(events: Iterable[Event]) -> list[Record]:
    """The records that are in effect after `events`, with the trust that they had then."""
    found: dict[int, Record] = {}
    for event in events:
        if event.payload is None:
            continue
        if event.type not in DECISIONS:
            found[event.seq] = Record.of(event)
            continue
        for seq in found.keys() & event.payload["seqs"]:
            trust = Trust.OPERATOR if event.type == register.APPROVED else found[seq].trust
            found[seq] = replace(found[seq], status=DECISIONS[event.type], trust=trust)

    # A retraction comes after its target, so from the end each one's own fate is known in time.
    live, retracted = [], set()
    for record in reversed(found.values()):
        if record.status == "stored" and record.id not in retracted:
            live.append(record)
            if record.type == register.RETRACTED:
                retracted.add(record.data["id"])
    return live[::-1]
