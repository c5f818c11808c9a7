"""Read, search and change the entries in which a framework keeps its own data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, cast

from evoca.base.trust import Source, Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.access import Access, Store
from evoca.core.gate.records import Receipt, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.kinds import entries
from evoca.kinds.entries import Entry, LivePath, Path
from evoca.retrieval.recall.vectors import Vectors, nearness


@dataclass(frozen=True, slots=True)
class Change:
    """A JSON value to put at `path`, or `None` to delete what is there."""

    path: Path
    value: object = None
    text: str | None = None
    """If given, it is all that search reads."""

    edits: Path | None = None
    """The entry that the value was made from. If that is at another path, it moves from there."""


class StoredValue(NamedTuple):
    """The value at a path, when the path was first written, and when last."""

    path: Path
    value: Any
    created_at: datetime
    updated_at: datetime


class Relevance(NamedTuple):
    """How well an item matches a query."""

    relevance: float
    """From 0 to 1, whatever the other items score, so that one threshold serves every query."""

    keywords: float
    """Its BM25 score, which orders items of equal relevance."""


class EntryStore:
    """One caller's view of a scope's entries."""

    def __init__(self, access: Access) -> None:
        self.scope = access.scope
        self.location = access.store, access.scope
        """It is equal for two callers who see the same entries."""
        self._access = access

    def get(self, path: Path) -> StoredValue | None:
        """The value at `path`, if it holds one."""
        with self._access.read() as snapshot:
            head = entries.live_path(snapshot, path)
        return self.load(head) if head else None

    def load(self, head: LivePath) -> StoredValue | None:
        """The value that `search` found, unless it has been forgotten since."""
        with self._access.read() as snapshot:
            versions = records.load(snapshot, [head.first, head.last])
        if len(versions) < 2:
            return None
        first, last = versions
        self._access.record_exposure([last])
        return StoredValue(head.path, last.data["value"], first.recorded_at, last.recorded_at)

    def search(
        self, prefix: Path, query: str = "", keep: Callable[[Any], bool] | None = None
    ) -> dict[LivePath, Relevance | None]:
        """Each path under `prefix` whose value `keep` accepts, with a score if there is a query."""
        if query:
            Vectors(self._access).catch_up(min_trust=Trust.AGENT)
        with self._access.read() as snapshot:
            heads = entries.paths_under(snapshot, prefix)
            if keep:
                latest = records.load(snapshot, [head.last for head in heads])
                kept = {record.seq for record in latest if keep(record.data["value"])}
                heads = [head for head in heads if head.last in kept]
            scores = _scores(self._access.store, snapshot, query, heads) if query and heads else {}
        return {head: scores.get(head.last) for head in heads}

    def history(self, path: Path) -> list[Entry]:
        """Each version of what is or last was at `path`, oldest first."""
        with self._access.read() as snapshot:
            return [Entry.of(record) for record in entries.history(snapshot, path)]

    def apply(self, changes: Sequence[Change], source: Source) -> list[Receipt]:
        """Make all the changes, or none. To delete what is not there is no change."""
        with self._access.read() as snapshot:
            needed = [
                c for c in changes if c.value is not None or entries.live_path(snapshot, c.path)
            ]
            writes = [replace(_change_write(snapshot, each), source=source) for each in needed]
        return self._access.submit_all(writes) if writes else []

    @contextmanager
    def open(self, *, lock: bool) -> Iterator["OpenEntries"]:
        """The entries at one moment. With `lock`, none changes unless the caller changes it."""
        with self._access.transaction() if lock else self._access.read() as snapshot:
            yield OpenEntries(self._access, snapshot)


class OpenEntries:
    """A scope's entries, for several reads that must agree and the changes made from them."""

    def __init__(self, access: Access, snapshot: Snapshot) -> None:
        self._access, self._snapshot = access, snapshot

    def get(self, path: Path) -> Entry | None:
        """The entry at `path`, if there is one."""
        record = entries.current(self._snapshot, path)
        return Entry.of(record) if record else None

    def under(self, prefix: Path) -> list[Entry]:
        """Each entry whose path is longer than `prefix` and begins with it, oldest first."""
        seqs = [head.last for head in entries.paths_under(self._snapshot, prefix)]
        return [Entry.of(record) for record in records.load(self._snapshot, seqs)]

    def apply(self, changes: Sequence[Change]) -> list[Receipt]:
        """Make all the changes, or none. The entries must have been opened with `lock`."""
        tx = cast(Transaction, self._snapshot)
        return self._access.submit_in(tx, [_change_write(tx, change) for change in changes])


def _change_write(snapshot: Snapshot, change: Change) -> Write:
    if change.value is None:
        return entries.delete_write(change.path)
    edited = entries.current(snapshot, change.edits) if change.edits else None
    return entries.put_write(change.path, change.value, text=change.text, edits=edited)


def _scores(
    store: Store, snapshot: Snapshot, query: str, heads: Sequence[LivePath]
) -> dict[int, Relevance]:
    """Each item's score, by the `seq` of its latest version.

    Relevance is the share of the query's words that the item holds, a rare word counting for more.
    With an embedder, the item's cosine with the query makes up that share of the rest.
    """
    partitions = index.partitions(["entry"], Trust.AGENT)
    wanted = index.Filter(partitions, exclude=entries.other_versions(snapshot, heads))
    search = index.Search(snapshot, query, wanted)
    keywords = {match.seq: match.score for match in search.best(len(heads))}
    shares = search.held_shares(keywords)
    near = nearness(store, snapshot, query, wanted)
    cosines = near.cosines() if near else {}

    def score(seq: int) -> Relevance:
        share = shares.get(seq, 0.0)
        relevance = share + (1 - share) * max(cosines.get(seq, 0.0), 0)
        return Relevance(min(round(relevance, 6), 1.0), keywords.get(seq, 0.0))

    return {head.last: score(head.last) for head in heads}
