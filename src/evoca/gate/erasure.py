"""Remove text for good: one record with all that derives from it, or a whole scope."""

from dataclasses import dataclass

from evoca.errors import StorageError
from evoca.gate import records
from evoca.gate.access import Access
from evoca.gate.lineage import descendants


@dataclass(frozen=True, slots=True)
class Erasure:
    """What was erased."""

    records: int
    remains: str | None
    """Why the disk may still hold the text, which no read returns; `None` if it does not."""


def forget(access: Access, id: str) -> Erasure:
    """Erase the record `id` and its descendants. Raises `NotFound` if the scope never held it."""
    register = access.store.gate.register
    with access.transaction() as tx:
        event = tx.event(id) if isinstance(id, str) else None
        ids = [id]
        if event is None or event.payload is not None:
            named = records.require(tx, id)
            ids += register.kind_of(named.type).erased_with(tx, named)
        doomed = sorted(record.seq for record in records.find(tx, list(descendants(tx, ids))))
        for seq in reversed(doomed):
            # One at a time: dropping a retraction alters the standing of its target.
            register.drop(tx, records.load(tx, [seq])[0])
        if doomed:
            tx.erase_payloads(doomed)
    return Erasure(len(doomed), _scrub(access))


def erase(access: Access) -> Erasure:
    """Erase every record of the scope, and its name."""
    with access.read() as snapshot:
        exists = snapshot.head.seq > 0
    count = 0
    if exists:
        with access.transaction() as tx:
            count = tx.sql.value("SELECT count(*) FROM records WHERE scope = ?", tx.scope)
            tx.erase_scope()
    return Erasure(count, _scrub(access))


def _scrub(access: Access) -> str | None:
    try:
        return access.store.ledger.database.scrub()
    except StorageError as error:  # the erasure itself has committed
        return str(error)
