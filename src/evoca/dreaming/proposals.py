"""What a dream proposes, and how its proposals pass the gate and are taken back again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, TypeAlias

from evoca.base.errors import Conflict, InvalidInput, NotFound, PolicyError
from evoca.base.limits import brief
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.records import Record, Write
from evoca.core.gate.register import retraction_write
from evoca.core.gate.review import rewording_of
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import batches
from evoca.kinds.bookkeeping import DREAMER, dream_batch_write, dream_records
from evoca.kinds.intents import firing
from evoca.kinds.intents.writes import ADDED
from evoca.language.triggers import Trigger

_BATCH = 100
_LATER_RECORDS = 2_000
_REFUSALS = (Conflict, InvalidInput, NotFound, PolicyError)


ProposalKind: TypeAlias = Literal[
    "statement", "fact", "merge", "intent", "skill", "conflict", "stale"
]
Status: TypeAlias = Literal[
    "proposed", "to confirm", "stored", "quarantined", "skipped", "failed", "undone"
]


@dataclass(frozen=True, slots=True)
class Evidence:
    """A record, and its words that matter here."""

    id: str
    at: datetime
    quote: str

    def __repr__(self) -> str:
        return f"Evidence({self.id}, {self.at.date()}, {brief(self.quote)})"


@dataclass(frozen=True, slots=True)
class Proposal:
    """One change or, for a conflict or a stale fact, one question. Its id is stable."""

    id: str
    kind: ProposalKind
    text: str
    evidence: tuple[Evidence, ...]
    status: Status = "proposed"
    reason: str | None = None
    """Why it was held, or failed."""

    _writes: tuple[Write, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        return f"Proposal({self.id}, {self.kind}, {brief(self.text)}, {self.status})"


@dataclass(frozen=True, slots=True)
class ProposedWrite:
    """One write that the dream would make. Those of the same `kind` and `text` form a proposal."""

    kind: ProposalKind
    text: str
    write: Write
    evidence: tuple[Evidence, ...]


def extract_write(turn: Record, write: Write, what: str) -> Write:
    """`write` as an extract of `turn`, with its source, trust, time and metadata.

    Its key names the turn and `what` was drawn, so no dream can make the same write again: not one
    that runs at the same time, nor one that follows an undo.
    """
    return replace(
        write,
        source=turn.source,
        key=f"dream/{turn.id}/{what}",
        at=turn.at,
        metadata=turn.metadata,
        derived_from=(turn.id,),
        extracted=True,
    )


def id_of(snapshot: Snapshot, write: Write) -> str:
    """The id that a keyed write has, or will have."""
    return snapshot.new_id(write.type, write.key)


def group_into_proposals(snapshot: Snapshot, proposed: Iterable[ProposedWrite]) -> list[Proposal]:
    """The proposals that `proposed` make, less the writes that have been made before."""
    by_id = {id_of(snapshot, each.write): each for each in proposed}
    made = snapshot.events_by_id(list(by_id))
    groups: dict[tuple[ProposalKind, str], dict[str, ProposedWrite]] = {}
    for id, each in by_id.items():
        if id not in made:
            groups.setdefault((each.kind, each.text.casefold()), {})[id] = each
    return [_proposal(next(iter(group)), list(group.values())) for group in groups.values()]


def apply_proposals(
    access: Access, dream: str | None, chosen: Sequence[Proposal]
) -> list[Proposal]:
    """Each proposal with its new status. One that the gate refuses does not stop the others.

    A session that closes applies proposals too, with no `dream` that could be undone.
    """
    applied = []
    for batch in batches(chosen, _BATCH):
        try:
            applied += _commit(access, dream, batch)
        except _REFUSALS:
            for proposal in batch:
                try:
                    applied += _commit(access, dream, [proposal])
                except _REFUSALS as error:
                    applied.append(replace(proposal, status="failed", reason=str(error)))
    return applied


def undo(access: Access, dream: str) -> bool:
    """Retract every record that the dream wrote. Returns whether it had been applied at all."""
    with access.read() as snapshot:
        if not dream_records(snapshot, dream):
            return False
    with access.transaction() as tx:
        standing = [record for record in written_by(tx, dream) if not record.retractions]
        writes = [retraction_write(record.id, source=DREAMER) for record in reversed(standing)]
        access.store.gate.submit(tx, writes)
    return True


def written_by(snapshot: Snapshot, dream: str) -> list[Record]:
    """The records that a dream wrote, or their rewordings, that have not been erased."""
    ids = [id for record in dream_records(snapshot, dream) for id in record.data["ids"]]
    return [rewording_of(snapshot, record) or record for record in records.find(snapshot, ids)]


def status_of(proposal: Proposal, written: Sequence[Record]) -> Proposal:
    """The proposal, with the status that its records have now."""
    standing = [r for r in written if not r.retractions and r.status in ("stored", "held")]
    if any(record.live for record in standing):
        return replace(proposal, status="stored", reason=None)
    if standing:
        return replace(proposal, status="quarantined", reason=standing[0].held_because)
    return replace(proposal, status="undone", reason=None)


def _proposal(id: str, group: list[ProposedWrite]) -> Proposal:
    evidence = tuple(dict.fromkeys(quote for each in group for quote in each.evidence))
    writes = tuple(each.write for each in group)
    return Proposal(id, group[0].kind, group[0].text, evidence, _writes=writes)


def _commit(access: Access, dream: str | None, batch: Sequence[Proposal]) -> list[Proposal]:
    gate = access.store.gate
    with access.transaction() as tx:
        cited = [id for each in batch for write in each._writes for id in write.derived_from]
        if gone := [record.id for record in records.find(tx, cited) if not record.live]:
            raise Conflict(f"its evidence {gone[0]} has been withdrawn")
        receipts = [gate.submit(tx, proposal._writes) for proposal in batch]
        new = [r.id for each in receipts for r in each if r.status != "duplicate"]
        if new and dream:
            gate.submit(tx, [dream_batch_write(dream, new)])
            for intent in records.find(tx, new):
                if intent.type == ADDED and intent.live:
                    gate.submit(tx, _missed_firing(tx, intent))
        return [
            status_of(proposal, records.find(tx, [receipt.id for receipt in each]))
            for proposal, each in zip(batch, receipts, strict=True)
        ]


def _missed_firing(tx: Transaction, intent: Record) -> list[Write]:
    """Fire a new intent if the message that it waits for came between its request and now."""
    [request] = records.find(tx, [intent.lineage.derived_from[0].id])
    if Trigger.of(intent.data["trigger"]).on_message:
        later = range(request.seq + 1, min(intent.seq, request.seq + _LATER_RECORDS))
        for turn in records.load(tx, later):
            # While a request is being talked over, its own words come up again.
            asker = (turn.session, turn.source) == (request.session, request.source)
            if turn.live and firing.is_incoming(turn) and not asker:
                fired = [w for w in firing.by_turn(tx, turn) if w.data["id"] == intent.id]
                if fired:
                    return fired
    return []
