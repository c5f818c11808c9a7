"""Pass a dream's proposals through the gate, and take them back again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evoca.dreaming.proposals import Proposal
from evoca.errors import Conflict, InvalidInput, NotFound, PolicyError
from evoca.gate import records
from evoca.gate.access import Access
from evoca.gate.records import Record
from evoca.gate.register import retraction
from evoca.kinds.dreams import DREAMER, applications, batch_written
from evoca.ledger.snapshot import Snapshot
from evoca.storage.database import batches

_BATCH = 100
_REFUSALS = (Conflict, InvalidInput, NotFound, PolicyError)


def apply_proposals(access: Access, dream: str, chosen: Sequence[Proposal]) -> Iterator[Proposal]:
    """Each proposal with its fate. One that the gate refuses does not stop the others."""
    for batch in batches(chosen, _BATCH):
        try:
            yield from _commit(access, dream, batch)
        except _REFUSALS:
            for proposal in batch:
                try:
                    yield from _commit(access, dream, [proposal])
                except _REFUSALS as error:
                    yield replace(proposal, status="failed", reason=str(error))


def undo(access: Access, dream: str) -> bool:
    """Retract every record that the dream wrote. Returns whether it had been applied at all."""
    with access.read() as snapshot:
        if not applications(snapshot, dream):
            return False
    with access.transaction() as tx:
        standing = [record for record in written_by(tx, dream) if not record.retractions]
        writes = [retraction(record.id, source=DREAMER) for record in reversed(standing)]
        access.store.gate.submit(tx, writes)
    return True


def written_by(snapshot: Snapshot, dream: str) -> list[Record]:
    """The records that a dream wrote, and that have not been erased."""
    ids = [id for record in applications(snapshot, dream) for id in record.data["ids"]]
    return records.find(snapshot, ids)


def status_of(proposal: Proposal, written: Sequence[Record]) -> Proposal:
    """The proposal, with the standing that its records have now."""
    standing = [r for r in written if not r.retractions and r.status in ("stored", "held")]
    if any(record.live for record in standing):
        return replace(proposal, status="stored", reason=None)
    if standing:
        return replace(proposal, status="quarantined", reason=standing[0].held_because)
    return replace(proposal, status="undone", reason=None)


def _commit(access: Access, dream: str, batch: Sequence[Proposal]) -> list[Proposal]:
    gate = access.store.gate
    with access.transaction() as tx:
        receipts = [gate.submit(tx, proposal._writes) for proposal in batch]
        if new := [r.id for each in receipts for r in each if r.status != "duplicate"]:
            gate.submit(tx, [batch_written(dream, new)])
        return [
            status_of(proposal, records.find(tx, [receipt.id for receipt in each]))
            for proposal, each in zip(batch, receipts, strict=True)
        ]
