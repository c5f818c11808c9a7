"""Withdraw a source: what it wrote, what was drawn from that, and what its readers then wrote."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from evoca.gate import records, sharing
from evoca.gate.access import Access
from evoca.gate.lineage import descendants
from evoca.gate.log import LogEntry, entry_of
from evoca.gate.origins import carried_in, check_origin, written_by
from evoca.gate.register import REVOKED, Register, decide
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.trust import Source


@dataclass(frozen=True, slots=True)
class Revocation:
    """The records that were withdrawn or, in a dry run, that would be, as they stood before."""

    records: list[LogEntry]
    elsewhere: int
    """How many more there are in the scopes that read this one."""

    dry_run: bool
    remains: str | None = None
    """Why a synced folder may still show the text; `None` if none does."""

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return (
            f"Revocation({len(self)} records, elsewhere={self.elsewhere}, dry_run={self.dry_run}, "
            f"remains={self.remains!r})"
        )


def revoke(access: Access, source: Source | str, *, dry_run: bool, by: str | None) -> Revocation:
    """Take the records out of effect. They stay in the ledger, and can still be explained."""
    origin, register = check_origin(source), access.store.gate.register
    ledger = access.store.ledger

    def opened(scope: str) -> AbstractContextManager[Snapshot]:
        return ledger.read(scope) if dry_run else ledger.write(scope)

    with access.read() as snapshot:
        if not snapshot.head.seq:
            return Revocation([], 0, dry_run)
    with opened(access.scope) as here:
        own = records.load(here, written_by(here, origin))
        # A person's words beside a document are their own; the agent's rest on what it carried.
        carriers = records.load(here, carried_in(here, origin))
        spared = {record.id for record in carriers if record.source.kind != "agent"}
        roots = [here.ref(record.id) for record in (*own, *carriers)]
        reached = descendants(here, roots, through_saw=True)
        refs, readers = list(map(here.ref, reached)), sharing.readers(here)
        withdrawn = _withdraw(here, register, reached - (spared - {r.id for r in own}), by)
    access.showed(withdrawn)
    elsewhere = 0
    for reader in readers:
        with opened(reader) as there:
            reached = descendants(there, refs, through_saw=True)
            elsewhere += len(_withdraw(there, register, reached, by))
    return Revocation(withdrawn, elsewhere, dry_run)


def _withdraw(
    snapshot: Snapshot, register: Register, ids: set[str], by: str | None
) -> list[LogEntry]:
    chosen = [
        record
        for record in sorted(records.find(snapshot, list(ids)), key=lambda record: record.seq)
        if record.status in ("stored", "held") and register.kind_of(record.type).revocable
    ]
    events = snapshot.events_by_seq([record.seq for record in chosen])
    if isinstance(snapshot, Transaction):
        decide(snapshot, REVOKED, chosen[::-1], by)
    return [entry_of(register, events[record.seq], record) for record in chosen]
