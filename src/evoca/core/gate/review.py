"""A reviewer's decisions: approve or reject a held write, or withdraw all that a source wrote."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from evoca.base.errors import Conflict, InvalidInput, NotFound
from evoca.base.limits import MAX_NAME, brief, check_content, check_name
from evoca.base.trust import Source, Trust
from evoca.core.gate import records, sharing
from evoca.core.gate.access import Access
from evoca.core.gate.audit import LogEntry, entry_of, require_seen
from evoca.core.gate.kind import kind_of_type, select_records
from evoca.core.gate.lineage import carried_in, check_origin, children, descendants, written_by
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.gate.register import APPROVED, REJECTED, REVOKED, Register, decide
from evoca.core.gate.taint import tainted_by
from evoca.core.gate.undoing import undo_approval
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import Row, from_column, to_column

IS_WAITING = "status = 'held' AND retractions = 0"

_WITHHELD = "it is untrusted, and so withheld"
_TAKEN_BACK = "it rests on an approval that was taken back"


@dataclass(frozen=True, slots=True)
class Held:
    """A write that waits for review."""

    id: str
    kind: str
    text: str
    source: Source
    trust: Trust
    reason: str
    change: str
    """What approving it would alter in memory as it is now. Empty if it would only add."""

    at: datetime
    session: str | None
    tainted_by: tuple[Source, ...] = ()
    """The untrusted sources that its session had read, in order."""

    def __repr__(self) -> str:
        return f"Held({self.id}, {self.kind}, {self.source}, {self.trust}, {brief(self.text)})"


class Review:
    """For the host and its people. No model-facing tool reaches this.

    Besides held writes, a reviewer may decide on any untrusted episode. A call that takes an id
    raises `NotFound` for an unknown one, and `Conflict` if there is nothing to decide.
    """

    def __init__(self, access: Access, finish: Callable[[list[str]], object] = list) -> None:
        """`finish` is given the ids of approved records, once the approval has committed."""
        self._access, self._finish = access, finish
        self._register = access.store.gate.register

    def pending(self, source: Source | str | None = None) -> list[Held]:
        """Every held write, or those from one source, oldest first."""
        with self._access.read() as snapshot:
            found = held_listing(snapshot, self._register, source).all()
        self._access.record_exposure(found)
        return found

    def get(self, id: str) -> Held:
        """One write that can be decided on."""
        with self._access.read() as snapshot:
            found = held_of(snapshot, self._register, _undecided(snapshot, id))
        self._access.record_exposure([found])
        return found

    def approve(self, id: str, *, by: str, text: str | None = None) -> Receipt:
        """Put a write in effect, with operator trust and its own source.

        `text` rewords it first: a fact's value, an intent's action, a skill's body, or the text of
        an episode, a block or a lesson. The receipt is then that of a new record, derived from it.
        Its reason says so if the write changes nothing, as when a later version is in use.
        """
        with self._access.transaction() as tx:
            record = _undecided(tx, id)
            if text is not None:
                replaced = _with_quotations(tx, [record])
                edited = self._access.store.gate.submit(tx, [self._reworded(record, text)])[0]
                _decide(tx, REJECTED, replaced, by)
                record = records.require(tx, edited.id)
            [receipt] = self._approve(tx, [record], by)
        self._finish([receipt.id])
        return receipt

    def reject(self, id: str, *, by: str) -> None:
        """Keep a write out for good."""
        with self._access.transaction() as tx:
            _decide(tx, REJECTED, _with_quotations(tx, [_undecided(tx, id)]), by)

    def undo(self, id: str, *, by: str) -> list[str]:
        """Take back an approval, and return the ids of the record and of all that goes with it.

        It is held or withheld again, with its earlier trust, and so is what has been drawn from it.
        If that makes it untrusted, the sessions that wrote after reading it become tainted.
        """
        return undo_approval(self._access, self._register, id, _reviewer(by))

    def approve_source(
        self,
        source: Source | str,
        *,
        by: str,
        dry_run: bool = False,
        seen: Iterable[str] | None = None,
    ) -> list[Receipt]:
        """Approve what `pending(source)` lists. A name that ends in `*` is a prefix.

        A dry run changes nothing: each receipt is `pending`, and its reason gives the write's text.
        Give its ids as `seen`, and any other write raises `Conflict`, with nothing approved.
        """
        return self._approve_all(lambda snapshot: _waiting(snapshot, source), by, dry_run, seen)

    def reject_source(self, source: Source | str, *, by: str) -> list[str]:
        """Reject what `pending(source)` lists, and return its ids."""
        with self._access.transaction() as tx:
            waiting = _waiting(tx, source)
            _decide(tx, REJECTED, _with_quotations(tx, waiting), by)
        return [record.id for record in waiting]

    def approve_session(
        self, id: str, *, by: str, dry_run: bool = False, seen: Iterable[str] | None = None
    ) -> list[Receipt]:
        """Approve all that the agent wrote in a tainted session, but not what it read there.

        `dry_run` and `seen` are as for `approve_source`. Raises `NotFound` for an unknown session.
        """
        return self._approve_all(lambda snapshot: undecided_in(snapshot, id), by, dry_run, seen)

    def _approve_all(
        self,
        choose: Callable[[Snapshot], list[Record]],
        by: str,
        dry_run: bool,
        seen: Iterable[str] | None,
    ) -> list[Receipt]:
        if not dry_run:
            with self._access.transaction() as tx:
                require_seen(chosen := choose(tx), seen, "approved")
                receipts = self._approve(tx, chosen, by)
            self._finish([receipt.id for receipt in receipts])
            return receipts
        with self._access.read() as snapshot:
            chosen = choose(snapshot)
        self._access.record_exposure(chosen)
        describe = self._register.describe
        return [Receipt(r.id, "pending", r.trust, f"would approve: {describe(r)}") for r in chosen]

    def _approve(self, tx: Transaction, chosen: Sequence[Record], by: str) -> list[Receipt]:
        _decide(tx, APPROVED, chosen, by)
        caveats = [self._register.kind_of(record.type).caveat(tx, record) for record in chosen]
        return [
            Receipt(
                record.id, "stored", Trust.OPERATOR, f"approved by {by}{but and f', but {but}'}"
            )
            for record, but in zip(chosen, caveats, strict=True)
        ]

    def _reworded(self, record: Record, text: str) -> Write:
        kind = self._register.kind_of(record.type)
        field = kind.editable.get(record.type)
        if field is None:
            raise InvalidInput(f"a {record.type} record has no text to edit; approve or reject it")
        return Write(
            record.type,
            {**record.data, field: kind.reworded(record, check_content(text))},
            record.source,
            at=record.at,
            metadata=record.metadata,
            derived_from=(record.id,),
            replaces=record.replaces,
            retires=tuple(record.retires),
        )


def held_listing(
    snapshot: Snapshot, register: Register, source: Source | str | None = None
) -> Listing[Held]:
    """Every held write, or those from one source, oldest first."""

    def load(keys: list[Row]) -> list[Held]:
        return [
            held_of(snapshot, register, r) for r in records.load(snapshot, [k for (k,) in keys])
        ]

    waits, values = IS_WAITING, []
    if source is not None:
        waits += f" AND seq {snapshot.sql.among}"
        values = [snapshot.sql.packed(written_by(snapshot, check_origin(source)))]
    return Listing(snapshot, "records", waits, values, {"seq": int}, load)


def held_origins(snapshot: Snapshot) -> list[tuple[int, str, tuple[Source, ...]]]:
    """The `seq`, kind and sources of each held write, oldest first.

    For the agent's write in a tainted session, the sources are those of the taint.
    """
    rows = snapshot.sql.rows(
        f"""SELECT seq, (SELECT type FROM events e WHERE e.scope = r.scope AND e.seq = r.seq),
        origin, origin_name FROM records r WHERE scope = ? AND {IS_WAITING} ORDER BY seq""",
        snapshot.scope,
    )
    by_agent = records.load(snapshot, [seq for seq, _, origin, _ in rows if origin == "agent"])
    read = {record.seq: tainted_by(snapshot, record) for record in by_agent}
    return [
        (seq, _kind(type), read.get(seq) or (Source(origin, from_column(name)),))
        for seq, type, origin, name in rows
    ]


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
    """Take what `source` wrote, and all that rests on it, out of effect, and list those records.

    They stay in the ledger, and can still be explained.
    """
    origin, register = check_origin(source), access.store.gate.register
    opened = access.store.ledger.read if dry_run else access.store.ledger.write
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
    access.record_exposure(withdrawn)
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
        for record in records.find_oldest_first(snapshot, ids)
        if record.status in ("stored", "held") and register.kind_of(record.type).revocable
    ]
    events = snapshot.events_by_seq([record.seq for record in chosen])
    if isinstance(snapshot, Transaction):  # a dry run has only a snapshot
        decide(snapshot, REVOKED, chosen[::-1], by)
    return [entry_of(register, events[record.seq], record) for record in chosen]


def _kind(type: str) -> str:
    return kind_of_type(type) or type.partition(".")[0]


def _waiting(snapshot: Snapshot, source: Source | str) -> list[Record]:
    held = snapshot.sql.column(
        f"SELECT seq FROM records WHERE scope = ? AND {IS_WAITING}", snapshot.scope
    )
    return records.load(snapshot, sorted({*held} & {*written_by(snapshot, check_origin(source))}))


def undecided_in(snapshot: Snapshot, session: str) -> list[Record]:
    """What the agent wrote in a session that waits for approval. Raises `NotFound`."""
    statement = "SELECT seq FROM records WHERE scope = ? AND session = ? ORDER BY seq"
    found = select_records(snapshot, statement, to_column(check_name(session, "a session's id")))
    if not found:
        raise NotFound(f"this scope has no session {brief(session)}")
    return [record for record in found if record.source.kind == "agent" and _is_undecided(record)]


def held_of(snapshot: Snapshot, register: Register, record: Record) -> Held:
    """A record that waits for review, as its reviewer is shown it."""
    effects = [register.kind_of(record.type).effect(snapshot, record)]
    named = [record.replaces, record.data.get("id")]
    named += [] if effects[0] else record.data.get("ids", ())[:1]
    targets = records.find(snapshot, [id for id in named if id])
    effects += [f"It acts on: {register.describe(target)}" for target in targets]
    return Held(
        record.id,
        _kind(record.type),
        register.describe(record),
        record.source,
        record.trust,
        record.held_because or (_TAKEN_BACK if record.status == "held" else _WITHHELD),
        "\n".join(filter(None, effects)),
        record.at,
        record.session,
        tainted_by(snapshot, record),
    )


def _is_undecided(record: Record) -> bool:
    withheld = record.live and record.trust == Trust.UNTRUSTED and kind_of_type(record.type)
    return bool(record.status == "held" or withheld) and not record.retractions


def _undecided(snapshot: Snapshot, id: str) -> Record:
    record = records.require(snapshot, id)
    if not _is_undecided(record):
        raise Conflict(f"{id} is not waiting for review: it is {record.standing}")
    return record


def rewording_of(snapshot: Snapshot, record: Record) -> Record | None:
    """The record that a reviewer approved in this one's place, if there is one."""
    if record.status != "rejected":
        return None
    later = records.find_oldest_first(snapshot, children(snapshot, record.id))
    same = (record.type, record.source, [record.id])
    for each in later:
        if (each.type, each.source, [ref.id for ref in each.lineage.derived_from]) == same:
            return rewording_of(snapshot, each) or each
    return None


def _with_quotations(snapshot: Snapshot, chosen: Sequence[Record]) -> list[Record]:
    """These records, and the undecided ones that would bring their text back if approved."""
    reached = descendants(snapshot, [snapshot.ref(record.id) for record in chosen])
    return list(filter(_is_undecided, records.find_oldest_first(snapshot, reached)))


def _decide(tx: Transaction, decision: str, chosen: Sequence[Record], by: str) -> None:
    decide(tx, decision, chosen, _reviewer(by))


def _reviewer(name: str) -> str:
    return check_content(name, "the reviewer's name", limit=MAX_NAME)
