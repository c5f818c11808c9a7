"""The edges between records, for walking from a record to all that rests on it."""

from collections.abc import Iterable

from evoca.ledger.events import Event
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


def descendants(snapshot: Snapshot, ids: Iterable[str], *, through_saw: bool = False) -> set[str]:
    """`ids`, and the id of everything in the scope that derives from them, at any distance."""
    found = set(ids)
    frontier = list(found)
    while frontier:
        children = {
            child
            for batch in batches(frontier)
            for child in snapshot.sql.column(
                f"""SELECT child FROM edges WHERE scope = ? AND parent IN ({marks(batch)})
                AND parent_scope = ? AND derived >= ?""",
                snapshot.scope,
                *batch,
                snapshot.head.uid,
                0 if through_saw else 1,
            )
        }
        frontier = list(children - found)
        found |= children
    return found
