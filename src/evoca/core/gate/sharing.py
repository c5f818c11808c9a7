"""Shared scopes: which scopes are shared, and which of them each scope reads.

Only a scope that was declared shared can be read from another, and from then on it holds every
write but an operator's for review. So nothing of one user's reaches another without approval.
"""

from collections.abc import Sequence
from dataclasses import replace

from evoca.base.errors import Conflict, NotFound
from evoca.base.limits import brief
from evoca.base.trust import Source, Trust
from evoca.core.gate.kind import Kind, kind_of_type
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.ledger import find_head
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import from_column

SHARED = "scope.shared"
READS = "scope.reads"


class Sharing(Kind):
    """Scopes are named by their opaque ids, so erasing one leaves its name nowhere."""

    name = "sharing"
    types = (SHARED, READS)
    policy_class = None
    least_trust = Trust.OPERATOR
    revocable = False
    schema = (
        # Place -1 marks the scope itself as shared. Place 0 heads each list of those it reads.
        """CREATE TABLE shares (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, place INTEGER NOT NULL, uid TEXT NOT NULL,
            PRIMARY KEY (scope, seq, place)) WITHOUT ROWID""",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        if write.type == READS:
            uids = [_shared_uid(tx, name) for name in write.data["scopes"]]
            return replace(write, data={"scopes": uids})
        unreviewed = tx.sql.column(
            """SELECT DISTINCT e.type FROM records r
            JOIN events e ON e.scope = r.scope AND e.seq = r.seq
            WHERE r.scope = ? AND r.status = 'stored' AND r.trust < ?""",
            tx.scope,
            Trust.OPERATOR,
        )
        if any(map(kind_of_type, unreviewed)):
            raise Conflict("this scope holds memories that no operator approved; share a new one")
        return write

    def add(self, tx: Transaction, record: Record) -> None:
        places = [(-1, "")] if record.type == SHARED else enumerate(["", *record.data["scopes"]])
        tx.sql.insert("shares", *[(tx.scope, record.seq, *place) for place in places])
        tx.memo.pop(Sharing, None)

    def remove(self, tx: Transaction, record: Record) -> None:
        super().remove(tx, record)
        tx.memo.pop(Sharing, None)

    def describe(self, record: Record) -> str:
        if record.type == SHARED:
            return "this scope is shared"
        return f"this scope reads {len(record.data['scopes'])} shared scopes"


def shared_write() -> Write:
    """The write that makes a scope shared, for good."""
    return Write(SHARED, {}, Source.operator())


def reads_write(names: Sequence[str]) -> Write:
    """The write after which a scope reads these shared scopes, and no others."""
    return Write(READS, {"scopes": list(names)}, Source.operator())


def is_shared(snapshot: Snapshot) -> bool:
    """Whether other scopes may read this one."""
    return any(place < 0 for _, place, _ in _rows(snapshot))


def shared_with(snapshot: Snapshot) -> dict[str, Snapshot]:
    """Each shared scope that this one reads, by name, in the same transaction."""
    found = filter(None, (by_uid(snapshot, uid) for uid in _uids_read(snapshot)))
    return {name: other for name, other in found if is_shared(other)}


def count_out_of_reach(snapshot: Snapshot) -> int:
    """How many of the shared scopes that this one reads are closed to the caller."""
    statement = "SELECT name FROM scopes WHERE uid = ?"
    names = [snapshot.sql.value(statement, uid) for uid in _uids_read(snapshot)]
    return sum(not snapshot.reaches(from_column(name)) for name in names if name is not None)


def by_uid(snapshot: Snapshot, uid: str) -> tuple[str, Snapshot] | None:
    """The name of the scope with this opaque id, and a snapshot of it; `None` if out of reach."""
    name = snapshot.sql.value("SELECT name FROM scopes WHERE uid = ?", uid)
    if name is None or not snapshot.reaches(from_column(name)):
        return None
    head = find_head(snapshot.sql, from_column(name))
    return (from_column(name), Snapshot(snapshot.sql, head, snapshot.now)) if head else None


def readers(snapshot: Snapshot) -> list[str]:
    """The scopes that read this one, or once did."""
    if not is_shared(snapshot):
        return []
    names = snapshot.sql.column(
        """SELECT DISTINCT s.name FROM shares h JOIN scopes s ON s.id = h.scope
        WHERE h.uid = ? ORDER BY s.name""",
        snapshot.head.uid,
    )
    return [from_column(name) for name in names]


def owning_scopes(snapshot: Snapshot, ids: Sequence[str]) -> dict[str, str]:
    """Of `ids`, those of records in the shared scopes that this one reads, with that scope's id."""
    others = shared_with(snapshot).values() if ids else ()
    return {id: other.head.uid for other in others for id in other.events_by_id(ids)}


def _uids_read(snapshot: Snapshot) -> list[str]:
    rows = [row for row in _rows(snapshot) if row[1] >= 0]
    return [uid for seq, _, uid in rows if uid and seq == rows[-1][0]]


def _rows(snapshot: Snapshot) -> list[tuple[int, int, str]]:
    if Sharing not in snapshot.memo:
        statement = "SELECT seq, place, uid FROM shares WHERE scope = ? ORDER BY seq, place"
        snapshot.memo[Sharing] = snapshot.sql.rows(statement, snapshot.scope)
    return list(snapshot.memo[Sharing])


def _shared_uid(tx: Transaction, name: str) -> str:
    head = find_head(tx.sql, name)
    if head is None or head.id == tx.scope or not is_shared(Snapshot(tx.sql, head, tx.now)):
        raise NotFound(f"no other scope named {brief(name)} is shared; open it with shared=True")
    return head.uid
