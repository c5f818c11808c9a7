"""Remove text for good, and find the records that still hold the same words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from evoca.base.errors import StorageError
from evoca.core.gate import records, sharing
from evoca.core.gate.access import Access
from evoca.core.gate.audit import LogEntry, entry_of, require_seen
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.lineage import descendants
from evoca.core.gate.records import Record
from evoca.core.gate.register import Register
from evoca.core.gate.versions import versions
from evoca.core.gate.wording import Wording
from evoca.core.ledger.events import Ref
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_column

_HOLDERS_NAMED = 10


@dataclass(frozen=True, slots=True)
class Holder:
    """A record that holds the words."""

    scope: str
    id: str
    type: str
    """As in the log, such as `block.set` or `run.stepped`."""


@dataclass(frozen=True, slots=True)
class Erasure:
    """What was erased or, in a dry run, what would be."""

    records: int
    remains: str | None
    """Why the disk may still hold the text; `None` if it does not."""

    holders: tuple[Holder, ...] = ()
    """The other records that hold some of the same words. `remains` names the first few."""

    leftovers: tuple[str, ...] = ()
    """The reasons in `remains` other than the holders, such as a folder that was out of reach."""

    sources: tuple[str, ...] = ()
    """The ids of the turns that a fact or a statement among them was drawn from, which remain."""

    preview: tuple[LogEntry, ...] = ()
    """In a dry run, the records of this scope that would go, oldest first."""

    dry_run: bool = False

    def with_remains(self, reasons: Iterable[str | None]) -> "Erasure":
        """Internal: this erasure, with more leftovers, and `remains` in step with its fields."""
        leftovers = (*filter(None, reasons), *self.leftovers)
        others = [_sources_in_words(self.sources), holders_in_words(self.holders)]
        remains = "; ".join(filter(None, [*leftovers, *others]))
        return replace(self, remains=remains or None, leftovers=leftovers)


def forget(
    access: Access, ids: Sequence[str], *, dry_run: bool = False, seen: Iterable[str] | None = None
) -> Erasure:
    """Erase these records and their descendants, or none on `NotFound` or `Conflict`."""
    register = access.store.gate.register
    with access.transaction() as tx:
        erased = {id for id, event in tx.events_by_id(ids).items() if event.payload is None}
        named = [records.require(tx, id) for id in ids if id not in erased]
        same = same_as(tx, register, named)
        reached = descendants(tx, map(tx.ref, [*ids, *same]))
        worded, going = records.find(tx, same), records.find_oldest_first(tx, reached)
        require_seen(going, None if dry_run else seen, "erased")
        wording, gone = Wording(worded, going), list(map(tx.ref, reached))
        sources = tuple(r.id for r in sources_of(tx, worded) if r.id not in reached)
        events = tx.events_by_seq([record.seq for record in going if dry_run])
        preview = tuple(entry_of(register, events[r.seq], r) for r in going if dry_run)
        own, readers = _erase_from(tx, register, gone, dry_run), sharing.readers(tx)
    access.record_exposure(preview)
    copies = _erase_copies(access, readers, gone, dry_run)
    result = Erasure(len(own) + len(copies), None, (), (), sources, preview, dry_run)
    remains = None if dry_run else _scrub(access)
    holders: list[Holder] = []
    try:
        for scope in (access.scope, *readers):
            with access.store.ledger.read(scope) as snapshot:
                found = wording.holders_in(snapshot)
            holders += [Holder(scope, e.id, e.type) for e in found if e.id not in copies]
    except StorageError as error:  # the erasure itself has committed
        return result.with_remains([f"the search for other copies failed: {error}", remains])
    return replace(result, holders=tuple(holders)).with_remains([remains])


def same_as(tx: Transaction, register: Register, named: Iterable[Record]) -> list[str]:
    """The ids of these records, of their other versions, and of those that say the same."""
    worded = [version for record in named for version in versions(tx, record)]
    same = (id for r in worded for id in (r.id, *register.kind_of(r.type).erased_with(tx, r)))
    return list(dict.fromkeys(same))


def sources_of(snapshot: Snapshot, drawn: Iterable[Record]) -> list[Record]:
    """The episodes that the facts and statements among these records were drawn from."""
    quoting = (record for record in drawn if kind_of_type(record.type) in ("fact", "statement"))
    cited = {ref.id for record in quoting for ref in record.lineage.derived_from}
    found = records.find_oldest_first(snapshot, cited)
    return [record for record in found if kind_of_type(record.type) == "episode"]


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
    count = len(_erase_copies(access, readers, gone, dry_run=False))
    if exists:
        with access.transaction() as tx:
            count += tx.sql.value("SELECT count(*) FROM records WHERE scope = ?", tx.scope)
            tx.erase_scope()
    return Erasure(count, None).with_remains([_scrub(access)])


def holders_in_words(holders: Sequence[Holder]) -> str | None:
    """The sentence that ends an erasure's `remains`, when other records hold the words."""
    if not holders:
        return None
    shown = ", ".join(f"{holder.id} ({holder.type})" for holder in holders[:_HOLDERS_NAMED])
    more = f" and {len(holders) - _HOLDERS_NAMED:,} more" if len(holders) > _HOLDERS_NAMED else ""
    return f"some of the same words are in {shown}{more}"


def _sources_in_words(ids: Sequence[str]) -> str | None:
    if len(ids) > 1:
        return f"the turns that it was drawn from remain: {', '.join(ids[:_HOLDERS_NAMED])}"
    return f"the turn that it was drawn from remains: {ids[0]}" if ids else None


def _erase_copies(
    access: Access, readers: Iterable[str], gone: Sequence[Ref], dry_run: bool
) -> set[str]:
    """Erase what the scopes that read this one have derived from its records, and give the ids."""
    ids: set[str] = set()
    for reader in readers:
        with access.store.ledger.write(reader) as tx:
            ids.update(_erase_from(tx, access.store.gate.register, gone, dry_run))
    return ids


def _erase_from(
    tx: Transaction, register: Register, roots: Sequence[Ref], dry_run: bool
) -> list[str]:
    found = records.find_oldest_first(tx, descendants(tx, roots))
    if found and not dry_run:
        for record in reversed(found):
            # One at a time: dropping a retraction alters the standing of its target.
            register.drop(tx, records.load(tx, [record.seq])[0])
        tx.erase_payloads([record.seq for record in found])
    return [record.id for record in found]


def _scrub(access: Access) -> str | None:
    try:
        return access.store.ledger.database.scrub()
    except StorageError as error:  # the erasure itself has committed
        return str(error)
