"""Take back an approval, with the trust that other records have had from it since."""

from collections.abc import Iterator
from dataclasses import replace

from evoca.base.errors import Conflict
from evoca.base.trust import Trust
from evoca.core.gate import records, sharing, taint
from evoca.core.gate.access import Access
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.lineage import children
from evoca.core.gate.records import Record
from evoca.core.gate.register import (
    APPROVED,
    DECISIONS,
    RETRACTED,
    REVOKED,
    Register,
    decide,
    decided,
)
from evoca.core.ledger.events import Event
from evoca.core.ledger.transaction import Snapshot, Transaction


def undo_approval(access: Access, register: Register, id: str, by: str) -> list[str]:
    """Return the record `id` to review, with what rests on it, and list those of its own scope."""
    with access.transaction() as tx:
        record = records.require(tx, id)
        decisions = _decisions(tx, id)
        if not decisions or decisions[-1].type != APPROVED:
            raise Conflict(f"{id} has no approval to take back: it is {record.standing}")
        before = Record.of(tx.events_by_seq([record.seq])[record.seq])
        for decision in decisions[:-1]:
            before = decided(before, decision)
        if before.trust > Trust.UNTRUSTED:  # a rewording may never have been held itself
            before = replace(before, status="held")
        later = list(_resting_on(tx, [id], decisions[-1].seq, before.trust))
        # What it replaced comes back. A second approval retracts that again.
        retired = [r for r in later if r.type == RETRACTED]
        if record.type != RETRACTED:  # a forgetting also takes what is written after it
            retired = [r for r in retired if r.data["id"] in record.retires]
        else:
            retired = [r for r in retired if r.lineage.saw == (tx.ref(id),)]
        decide(tx, REVOKED, [before], by, back=True)
        decide(tx, REVOKED, [r for r in retired if r.status == "stored"], by)
        lowered = _lower(tx, register, [r for r in later if r not in retired], before.trust, by)
        ids, readers = [id, *lowered], sharing.readers(tx)
    for reader in readers:
        with access.store.ledger.write(reader) as tx:
            _lower(tx, register, list(_resting_on(tx, ids, 0, before.trust)), before.trust, by)
    return ids


def _decisions(snapshot: Snapshot, id: str) -> list[Event]:
    later = snapshot.events_by_id(children(snapshot, id)).values()
    return sorted((e for e in later if e.type in DECISIONS and e.payload), key=lambda e: e.seq)


def _resting_on(snapshot: Snapshot, ids: list[str], after: int, trust: Trust) -> Iterator[Record]:
    """The records since `after` that would have had at most `trust`, had these had no more.

    Only untrusted text lowers what its reader goes on to write. A record that a reviewer approved
    for itself keeps its trust, and so does what rests on that.
    """
    seen, queue = set(ids), list(ids)
    for id in queue:
        for event in snapshot.events_by_id(children(snapshot, id)).values():
            is_drawn = any(ref.id == id for ref in event.lineage.derived_from)
            follows = is_drawn or trust == Trust.UNTRUSTED or event.type == RETRACTED
            if event.seq <= after or event.id in seen or not follows:
                continue
            seen.add(event.id)
            if [each.type for each in _decisions(snapshot, event.id)[-1:]] != [APPROVED]:
                queue.append(event.id)
                yield from records.load(snapshot, [event.seq])


def _lower(
    tx: Transaction, register: Register, found: list[Record], trust: Trust, by: str
) -> list[str]:
    lowered, readers = [], {}
    for record in sorted(found, key=lambda record: record.seq):
        kind = register.kind_of(record.type)
        if record.session and record.source.kind == "agent" and trust == Trust.UNTRUSTED:
            readers[record.session] = record.id
        # Evoca's own retractions, as of a note's older version, owe nothing to the approval.
        is_memory = kind_of_type(record.type) or (
            record.type == RETRACTED and record.source.kind != "operator"
        )
        if is_memory and kind.revocable and record.trust > trust:
            waits = record.status == "stored" and kind.least_trust > Trust.UNTRUSTED
            lowered.append(replace(record, trust=trust, status="held" if waits else record.status))
    decide(tx, REVOKED, lowered[::-1], by, back=True)
    for session, id in readers.items():
        if not taint.is_tainted(tx, session):
            taint.taint(tx, session, [id])
    return [record.id for record in lowered]
