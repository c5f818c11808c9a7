"""How each name was first written. A spelling goes when the record that wrote it does."""

from collections.abc import Iterable

from evoca.gate.records import Record
from evoca.kinds.facts.payloads import labels_of
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.storage.columns import from_column, to_column
from evoca.storage.database import batches, marks

SCHEMA = (
    """CREATE TABLE fact_labels (
        scope INTEGER NOT NULL, name TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
        label TEXT NOT NULL, PRIMARY KEY (scope, name, seq)) WITHOUT ROWID""",
)


def add(tx: Transaction, record: Record) -> None:
    """Keep the spellings of a claim or a merge."""
    for key, label in labels_of(record).items():
        tx.sql.insert("fact_labels", (tx.scope, key, record.seq, record.id, to_column(label)))


def remove(tx: Transaction, record: Record) -> None:
    """Undo `add`."""
    keys = list(labels_of(record))
    tx.sql.run(
        f"DELETE FROM fact_labels WHERE scope = ? AND name IN ({marks(keys)}) AND seq = ?",
        tx.scope,
        *keys,
        record.seq,
    )


def find(snapshot: Snapshot, keys: Iterable[str]) -> dict[str, str]:
    """The first spelling of each key that has one, passing over claims that were taken back."""
    return {
        key: from_column(label)
        for batch in batches(list(set(keys)))
        for key, label in snapshot.sql.rows(
            f"""WITH wanted (name) AS (VALUES {", ".join(["(?)"] * len(batch))})
            SELECT w.name, (
                SELECT l.label FROM fact_labels l
                WHERE l.scope = ? AND l.name = w.name AND NOT EXISTS (
                    SELECT 1 FROM fact_changes c
                    WHERE c.scope = l.scope AND c.target = l.id AND c.withdraws = 1)
                ORDER BY l.seq LIMIT 1)
            FROM wanted w""",
            *batch,
            snapshot.scope,
        )
        if label is not None
    }
