"""The queue of held writes, and a reviewer's decisions on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from evoca.errors import Conflict, NotFound
from evoca.gate import records
from evoca.gate.access import Access
from evoca.gate.records import Record
from evoca.gate.register import APPROVED, REJECTED
from evoca.gate.writes import Receipt
from evoca.ledger.transaction import Transaction
from evoca.limits import MAX_NAME, brief, check_content, check_name
from evoca.storage.columns import to_column
from evoca.trust import Source, Trust


@dataclass(frozen=True, slots=True)
class Held:
    """A write that waits for review."""

    id: str
    kind: str
    text: str
    source: Source
    trust: Trust
    reason: str
    at: datetime
    session: str | None


class Review:
    """For the host and its people. No model-facing tool reaches this."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def pending(self) -> list[Held]:
        """Every held write, oldest first."""
        register = self._access.store.gate.register
        with self._access.read() as snapshot:
            seqs = snapshot.sql.column(
                """SELECT seq FROM records WHERE scope = ? AND status = 'held' AND retractions = 0
                ORDER BY seq""",
                snapshot.scope,
            )
            held = records.load(snapshot, seqs)
        return [
            Held(
                record.id,
                record.type.partition(".")[0],
                register.describe(record),
                record.source,
                record.trust,
                record.held_because or "",
                record.at,
                record.session,
            )
            for record in held
        ]

    def approve(self, id: str, *, by: str) -> Receipt:
        """Put a held write or an untrusted episode in effect, with operator trust.

        It keeps its source. Raises `NotFound` for an unknown id, and `Conflict` if there is
        nothing to decide.
        """
        with self._access.transaction() as tx:
            return _approve(tx, [_undecided(tx, id)], by)[0]

    def reject(self, id: str, *, by: str) -> None:
        """Keep a held write or an untrusted episode out for good. Raises as `approve` does."""
        with self._access.transaction() as tx:
            _decide(tx, REJECTED, [_undecided(tx, id)], by)

    def approve_session(self, id: str, *, by: str) -> list[Receipt]:
        """Approve all that the agent wrote in a tainted session, but not what it read there.

        Raises `NotFound` if the scope has no such session.
        """
        with self._access.transaction() as tx:
            seqs = tx.sql.column(
                "SELECT seq FROM records WHERE scope = ? AND session = ? ORDER BY seq",
                tx.scope,
                to_column(check_name(id, "a session's id")),
            )
            if not seqs:
                raise NotFound(f"this scope has no session {brief(id)}")
            written = [r for r in records.load(tx, seqs) if r.source.kind == "agent"]
            return _approve(tx, [record for record in written if _is_undecided(record)], by)


def _is_undecided(record: Record) -> bool:
    waiting = record.status == "held" or (record.live and record.trust == Trust.UNTRUSTED)
    return waiting and not record.retractions


def _undecided(tx: Transaction, id: str) -> Record:
    record = records.require(tx, id)
    if not _is_undecided(record):
        standing = "retracted" if record.retractions else record.status
        raise Conflict(f"{id} is not waiting for review: it is {standing}")
    return record


def _approve(tx: Transaction, chosen: Sequence[Record], by: str) -> list[Receipt]:
    _decide(tx, APPROVED, chosen, by)
    return [Receipt(record.id, "stored", Trust.OPERATOR, f"approved by {by}") for record in chosen]


def _decide(tx: Transaction, decision: str, chosen: Sequence[Record], by: str) -> None:
    check_content(by, "the reviewer's name", limit=MAX_NAME)
    if chosen:
        tx.append(decision, {"seqs": [record.seq for record in chosen], "by": by})
