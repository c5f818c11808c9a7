"""Remove text for good: one record with all that derives from it, or a whole scope."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evoca.errors import StorageError
from evoca.gate import records, sharing
from evoca.gate.access import Access
from evoca.gate.lineage import descendants
from evoca.gate.register import Register
from evoca.ledger.events import Ref
from evoca.ledger.transaction import Transaction
from evoca.storage.columns import to_column


@dataclass(frozen=True, slots=True)
class Erasure:
    """What was erased."""

    records: int
    remains: str | None
    """Why the disk may still hold the text, which no read returns; `None` if it does not."""

    def but(self, reasons: Iterable[str]) -> "Erasure":
        """Internal: this erasure, with more reasons why text remains."""
        return Erasure(self.records, "; ".join(filter(None, [self.remains, *reasons])) or None)


def forget(access: Access, id: str) -> Erasure:
    """Erase the record `id` and its descendants. Raises `NotFound` if the scope never held it."""
    register = access.store.gate.register
    with access.transaction() as tx:
        event = tx.event(id) if isinstance(id, str) else None
        ids = [id]
        if event is None or event.payload is not None:
            named = records.require(tx, id)
            ids += register.kind_of(named.type).erased_with(tx, named)
        gone = list(map(tx.ref, descendants(tx, map(tx.ref, ids))))
        count, readers = _erase_from(tx, register, gone), sharing.readers(tx)
    return Erasure(count + _erase_copies(access, readers, gone), _scrub(access))


def erase(access: Access) -> Erasure:
    """Erase every record of the scope, and its name."""
    with access.read() as snapshot:
        # A token may name a scope that was never written to.
        exists = snapshot.head.seq > 0 or snapshot.sql.value(
            "SELECT 1 FROM token_scopes WHERE name = ? LIMIT 1", to_column(access.scope)
        )
        readers = sharing.readers(snapshot)
        gone = [snapshot.ref(event.id) for event in snapshot.events()] if readers else []
    # The copies go first: once the name has gone, an interrupted call could not be repeated.
    count = _erase_copies(access, readers, gone)
    if exists:
        with access.transaction() as tx:
            count += tx.sql.value("SELECT count(*) FROM records WHERE scope = ?", tx.scope)
            tx.erase_scope()
    return Erasure(count, _scrub(access))


def _erase_copies(access: Access, readers: Iterable[str], gone: Sequence[Ref]) -> int:
    """Erase what the scopes that read this one have derived from its records."""
    count = 0
    for reader in readers:
        with access.store.ledger.write(reader) as tx:
            count += _erase_from(tx, access.store.gate.register, gone)
    return count


def _erase_from(tx: Transaction, register: Register, roots: Sequence[Ref]) -> int:
    doomed = sorted(record.seq for record in records.find(tx, list(descendants(tx, roots))))
    for seq in reversed(doomed):
        # One at a time: dropping a retraction alters the standing of its target.
        register.drop(tx, records.load(tx, [seq])[0])
    if doomed:
        tx.erase_payloads(doomed)
    return len(doomed)


def _scrub(access: Access) -> str | None:
    try:
        return access.store.ledger.database.scrub()
    except StorageError as error:  # the erasure itself has committed
        return str(error)
