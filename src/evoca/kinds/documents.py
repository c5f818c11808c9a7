"""The folders and files that a scope's documents were synced from, and their passages.

A passage is a remembered text. Its metadata names its `collection`, which is one synced folder or
file and keeps its id when that moves.
"""

import posixpath
from collections.abc import Collection
from dataclasses import asdict, dataclass

from evoca.base.trust import EVOCA, Trust
from evoca.core.gate.kind import Kind, select_records
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.metadata import having_value
from evoca.core.storage.database import to_column
from evoca.kinds.episodes import is_passage

DOCUMENTS_SYNCED = "documents.synced"


@dataclass(frozen=True, slots=True)
class DocumentCollection:
    """A folder or a file, as its latest sync left it."""

    id: str
    path: str
    is_file: bool
    was_sent: bool
    """Whether its path is on a client's machine."""

    settled: Collection[str] = ()
    """For each file that needs no more work, a keyed hash of its text and its passages' ids."""

    @property
    def folder(self) -> str:
        """The folder that its files are named from."""
        return posixpath.dirname(self.path) if self.is_file else self.path

    def write(self) -> Write:
        """The write that records it."""
        data = asdict(self) | {"settled": sorted(self.settled)}
        return Write(DOCUMENTS_SYNCED, data, EVOCA)


class DocumentCollections(Kind):
    """The latest record of a collection stands for it."""

    name = "document_collections"
    types = (DOCUMENTS_SYNCED,)
    policy_class = None
    least_trust = Trust.UNTRUSTED
    revocable = False
    schema = (
        """CREATE TABLE document_collections (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
            PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
    )

    def add(self, tx: Transaction, record: Record) -> None:
        tx.sql.insert("document_collections", (tx.scope, record.seq, to_column(record.data["id"])))

    def describe(self, record: Record) -> str:
        return f"synced the documents of {posixpath.basename(record.data['path'])}"


def collections_of(snapshot: Snapshot) -> list[DocumentCollection]:
    """Every collection, the one that was synced last first."""
    statement = """SELECT max(seq) FROM document_collections WHERE scope = ?
        GROUP BY id ORDER BY 1 DESC"""
    return [DocumentCollection(**record.data) for record in select_records(snapshot, statement)]


def standing_passages(snapshot: Snapshot, collection: str) -> list[Record]:
    """A collection's passages that are in effect, withheld or waiting for review, oldest first."""
    statement = f"""SELECT seq FROM records WHERE scope = ? AND retractions = 0
        AND status IN ('stored', 'held')
        AND seq IN ({having_value(snapshot, "collection", collection)}) ORDER BY seq"""
    return list(filter(is_passage, select_records(snapshot, statement)))
