"""`scope.vectors`: see how far a scope is embedded, and embed it again.

NumPy is imported only once a store has an embedder.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evoca.base.errors import Conflict, InvalidInput
from evoca.base.limits import check_function
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate.access import Access, Store
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.bookkeeping import EMBEDDED_KINDS, drop_vectors, stored_model

if TYPE_CHECKING:
    from evoca.retrieval.recall.embedding import Embedding, Nearness


@dataclass(frozen=True, slots=True)
class VectorStatus:
    """The state of a scope's vectors. The counts are of records that default reads may see."""

    model: str | None
    """The name of the embedder that made them."""

    dimensions: int | None
    embedded: int
    pending: int
    needs_reindex: bool
    """The store is open with another embedder, so recall uses keywords alone."""

    error: str | None
    """Why the embedder failed, if it fails now or has left records pending."""


class Vectors:
    """A scope's vectors. Reads and imports keep them up to date; no other write waits for them."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def status(self) -> VectorStatus:
        """What is embedded and what is pending. It tries the embedder on one word."""
        store = self._access.store
        current = _embedding(store).probe(store.embedder) if store.embedder is not None else None
        visible = index.Filter(index.partitions(EMBEDDED_KINDS, Trust.AGENT))
        with self._access.read() as snapshot:
            stored, uid = stored_model(snapshot), snapshot.head.uid
            [(total, embedded)] = snapshot.sql.rows(
                f"""SELECT count(*), count(v.seq) FROM documents d
                LEFT JOIN vectors v ON v.scope = d.scope AND v.seq = d.seq
                WHERE d.scope = ? AND {visible.condition("d")}""",
                snapshot.scope,
            )
        is_failing = store.embedder is not None and (
            current is None or (embedded < total and _embedding(store).has_failed_in(uid))
        )
        return VectorStatus(
            stored.name if stored else None,
            stored.dimensions if stored else None,
            embedded,
            total - embedded,
            bool(stored and current and stored != current),
            _embedding(store).error if is_failing else None,
        )

    def catch_up(
        self,
        *,
        min_trust: Trust | str = Trust.AGENT,
        progress: Callable[[int, int], object] | None = None,
    ) -> int:
        """Embed what is pending now, as a read does first, and return how many records that was.

        `progress` is given the records done and the total. With no embedder it does nothing. What
        the embedder fails on stays pending.
        """
        check_function(progress, "progress")
        store = self._access.store
        if store.embedder is None:
            return 0
        done, lowest = 0, Trust.of(min_trust)
        for saved, total in _embedding(store).catch_up(store.embedder, self._access, lowest):
            done += saved
            if progress:
                progress(done, total)
        return done

    def reindex(self, *, progress: Callable[[int, int], object] | None = None) -> VectorStatus:
        """Replace the scope's vectors with the present embedder's. Reads finish a cut-off run.

        `progress` is given the records done and the total. Raises `InvalidInput` with no embedder,
        and `Conflict`, with the old vectors kept, if it does not work.
        """
        check_function(progress, "progress")
        store = self._access.store
        if store.embedder is None:
            raise InvalidInput("reindexing needs an embedder, such as embedder='default'")
        embedding = _embedding(store)
        if embedding.probe(store.embedder) is None:
            raise Conflict(f"the embedder failed, so nothing was changed: {embedding.error}")
        if self.status().model is not None:
            with self._access.transaction() as tx:
                drop_vectors(tx)
        self.catch_up(progress=progress)
        return self.status()


def embed_held_findings(access: Access) -> None:
    """Embed the held findings that have no vector yet, if the store has an embedder."""
    if (embedder := access.store.embedder) is not None:
        list(_embedding(access.store).catch_up(embedder, access, None))


def nearness(
    store: Store, snapshot: Snapshot, query: str, wanted: index.Filter
) -> "Nearness | None":
    """How close each embedded record is to `query`; `None` where keywords must do alone."""
    if store.embedder is None or not wanted.partitions or not query.strip():
        return None
    return _embedding(store).nearness(store.embedder, snapshot, query, wanted)


def _embedding(store: Store) -> "Embedding":
    from evoca.retrieval.recall.embedding import Embedding

    return store.part(Embedding)
