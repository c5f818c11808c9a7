"""The edges between records, for walking from a record to all that rests on it."""

from collections.abc import Iterable

from evoca.ledger.events import Event, Ref
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.ledger.views import View
from evoca.storage.database import batches, marks


class Edges(View):
    """Built from envelopes alone, so a path still leads through a record that was erased."""

    name = "lineage"
    schema = (
        """CREATE TABLE edges (
            scope INTEGER NOT NULL, parent TEXT NOT NULL, parent_scope TEXT NOT NULL,
            derived SMALLINT NOT NULL, child TEXT NOT NULL,
            PRIMARY KEY (scope, parent, parent_scope, derived, child)) WITHOUT ROWID""",
    )

    def apply(self, tx: Transaction, event: Event) -> None:
        for derived, refs in ((1, event.lineage.derived_from), (0, event.lineage.saw)):
            if refs:
                rows = [(tx.scope, ref.id, ref.scope, derived, event.id) for ref in refs]
                tx.sql.insert("edges", *rows)


def descendants(snapshot: Snapshot, roots: Iterable[Ref], *, through_saw: bool = False) -> set[str]:
    """The ids of the roots that are in this scope, and of all in it that rests on any root."""
    frontier = set(roots)
    found = {ref.id for ref in frontier if ref.scope == snapshot.head.uid}
    while frontier:
        below = {
            child
            for batch in batches([ref.id for ref in frontier])
            for scope, parent, child in snapshot.sql.rows(
                f"""SELECT parent_scope, parent, child FROM edges
                WHERE scope = ? AND parent IN ({marks(batch)}) AND derived >= ?""",
                snapshot.scope,
                *batch,
                0 if through_saw else 1,
            )
            if (scope, parent) in frontier
        }
        frontier = set(map(snapshot.ref, below - found))
        found |= below
    return found


def children(snapshot: Snapshot, id: str) -> list[str]:
    """The ids of the events that name the record `id` in their lineage."""
    statement = "SELECT DISTINCT child FROM edges WHERE scope = ? AND parent = ?"
    return snapshot.sql.column(statement, snapshot.scope, id)
