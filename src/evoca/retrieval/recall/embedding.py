"""A store's use of its embedder: the calls, their failures, and the vectors kept in memory."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evoca.base.clock import to_micros
from evoca.base.credentials import redact
from evoca.base.errors import StorageError
from evoca.base.text import one_line, printable
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.ledger.events import PAYLOADS_ERASED
from evoca.core.ledger.transaction import Snapshot
from evoca.core.metadata import FEW
from evoca.core.models.embedder import Embedder, name_of
from evoca.core.storage.database import Row, batches, integers
from evoca.kinds.bookkeeping import EMBEDDED_KINDS, VectorModel, save_vectors, stored_model

MAX_CHARACTERS = 2_000
"""How much of a text the embedder is given."""

HELD_VECTORS = 250_000
"""Past this many in memory, the scopes that were read longest ago are dropped."""

UNRELATED = 0.2
"""Up to this cosine, meaning alone does not make a record a candidate."""

_BATCH = 64
_FAILURES_IN_A_ROW = 3
_SLOW_FAILURE = 1.0
_STORED = "<f2"  # two bytes a dimension
_PAGE = 5_000
_BY_THE_AGENT = """AND EXISTS (SELECT 1 FROM records r
    WHERE r.scope = d.scope AND r.seq = d.seq AND r.origin = 'agent')"""
_log = logging.getLogger("evoca")


@dataclass(frozen=True, slots=True)
class _Block:
    keys: NDArray[np.int64]
    """A row for each vector: its `seq`, partition and time."""

    vectors: NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Matrix:
    """Some partitions' vectors, as of one event. It never changes, so threads may share it."""

    partitions: Sequence[int]
    model: VectorModel | None = None
    seq: int = 0
    blocks: tuple[_Block, ...] = ()
    pending: tuple[int, ...] = ()
    """The `seq` of each document that has no vector."""

    def __len__(self) -> int:
        return sum(len(block.keys) for block in self.blocks)

    def as_of(self, snapshot: Snapshot, model: VectorModel | None) -> Self:
        """This matrix, brought up to `snapshot`, whose vectors are `model`'s."""
        if self.seq and not self._only_grew(snapshot, model):
            return type(self)(self.partitions).as_of(snapshot, model)
        blocks, pending = list(self.blocks), list[int]()
        # Of what is held, only the agent's own findings are ever searched by meaning.
        only = _BY_THE_AGENT if index.HELD in self.partitions else ""

        def take(condition: str, *values: object) -> list[Row]:
            rows = snapshot.sql.rows(
                f"""SELECT d.seq, d.shelf, d.at, v.vector FROM documents d
                LEFT JOIN vectors v ON v.scope = d.scope AND v.seq = d.seq
                WHERE d.scope = ? AND {condition} AND d.shelf IN ({integers(self.partitions)})
                {only} ORDER BY d.seq""",
                snapshot.scope,
                *values,
            )
            pending.extend(row[0] for row in rows if row[3] is None)
            return [row for row in rows if row[3] is not None]

        for page in batches(self.pending, _PAGE):
            _append(blocks, take(f"d.seq {snapshot.sql.among}", snapshot.sql.packed(page)))
        for start in range(self.seq, snapshot.head.seq, _PAGE):
            _append(blocks, take(f"d.seq > {start} AND d.seq <= {start + _PAGE}"))
        seq = snapshot.head.seq
        return replace(self, model=model, seq=seq, blocks=tuple(blocks), pending=tuple(pending))

    def _only_grew(self, snapshot: Snapshot, model: VectorModel | None) -> bool:
        reindexed = self.model is not None and (not model or model.edition != self.model.edition)
        if reindexed or snapshot.head.seq < self.seq:
            return False
        return snapshot.head.seq == self.seq or not snapshot.sql.value(
            """SELECT 1 FROM events WHERE scope = ? AND seq > ? AND (type LIKE ? OR type = ?)
            LIMIT 1""",
            snapshot.scope,
            self.seq,
            "record.%",  # a decision or a retraction, which moves documents between partitions
            PAYLOADS_ERASED,
        )


class Nearness:
    """How close each document on the filter's partitions is to one query."""

    def __init__(
        self, matrix: Matrix, query: NDArray[np.float32], wanted: index.Filter, snapshot: Snapshot
    ) -> None:
        keys = np.concatenate([block.keys for block in matrix.blocks])
        # Unlike BLAS, einsum gives a row the same result wherever in a block it lies.
        cosines = np.concatenate([np.einsum("ij,j->i", b.vectors, query) for b in matrix.blocks])
        visible = np.isin(keys[:, 1], list(wanted.partitions))
        self._seqs, self._times = keys[visible, 0], keys[visible, 2]
        self._cosines = cosines[visible].astype(np.float64)
        self._wanted, self._snapshot = wanted, snapshot

    def best(self, limit: int) -> list[int]:
        """The `seq` of the nearest documents that pass the filter."""
        where = self._wanted.where
        if where and (few := where.few(self._snapshot, FEW)) is not None:
            return self._nearest(limit, few)
        return where.first(self._snapshot, self._nearest, limit) if where else self._nearest(limit)

    def _nearest(self, limit: int, among: list[int] | None = None) -> list[int]:
        wanted = self._wanted
        passes = (self._cosines > UNRELATED) & ~np.isin(self._seqs, list(wanted.exclude))
        if among is not None:
            passes &= np.isin(self._seqs, among)
        if wanted.since:
            passes &= self._times >= to_micros(wanted.since)
        if wanted.until:
            passes &= self._times < to_micros(wanted.until)
        seqs, cosines = self._seqs[passes], self._cosines[passes]
        if len(seqs) > limit:
            close = cosines >= np.partition(cosines, -limit)[-limit]
            seqs, cosines = seqs[close], cosines[close]
        nearest: list[int] = seqs[np.lexsort((-seqs, -cosines))[:limit]].tolist()
        return nearest

    def cosines(self) -> dict[int, float]:
        """By `seq`, each document's cosine with the query."""
        return dict(zip(self._seqs.tolist(), self._cosines.tolist(), strict=True))

    def relevance(self, seqs: Sequence[int]) -> dict[int, float]:
        """By `seq`: 1 for the query's very meaning, down to 0 for the scope's average cosine.

        The nearest document is left out of the average, so that a scope of one can be relevant.
        """
        if not len(self._seqs):
            return {}
        floor = round(float(self._cosines.sum() - self._cosines.max()) / len(self._seqs), 6)
        return self._scaled(seqs, floor, 1.0)

    def of(self, seqs: Sequence[int]) -> dict[int, float]:
        """By `seq`: 1 for the scope's nearest document, down to 0 for its average one.

        Models differ widely in the cosines that they give, and this scale serves them all.
        """
        if not len(self._seqs):
            return {}
        mean = round(float(self._cosines.mean()), 6)
        return self._scaled(seqs, mean, float(self._cosines.max()))

    def _scaled(self, seqs: Sequence[int], low: float, high: float) -> dict[int, float]:
        asked = np.isin(self._seqs, seqs)
        shares = ((self._cosines[asked] - low) / max(high - low, 0.01)).clip(0, 1)
        return dict(zip(self._seqs[asked].tolist(), shares.tolist(), strict=True))


class _Failed(Exception):
    """No vectors came of an attempt. The cause has been logged, if it is a fault."""


class Embedding:
    """One for each open store. A failure is logged and kept in `error`; reads go on by keyword."""

    def __init__(self) -> None:
        self.error: str | None = None
        self._dimensions: int | None = None
        self._matrices: dict[tuple[str, Trust | None], Matrix] = {}
        self._held = 0
        self._failures: Counter[tuple[str, int]] = Counter()
        self._warned: set[str] = set()
        self._paused_until = 0.0
        self._locks: dict[int, threading.Lock] = {}

    def probe(self, embedder: Embedder) -> VectorModel | None:
        """The embedder's model, if it works now."""
        self._paused_until = 0.0
        try:
            [vector] = self._call(lambda: embedder.embed(["hello"]), 1)
        except _Failed:
            return None
        return VectorModel(name_of(embedder), len(vector))

    def matrix(self, snapshot: Snapshot, lowest: Trust | None = Trust.AGENT) -> Matrix:
        """The scope's vectors from a trust up or, with none, those of held findings.

        Untrusted and held ones are kept apart, and cannot touch default reads.
        """
        lowest = None if lowest is None else min(lowest, Trust.AGENT)
        partitions = [index.HELD] if lowest is None else index.partitions(EMBEDDED_KINDS, lowest)
        key = (snapshot.head.uid, lowest)
        known = self._matrices.get(key, Matrix(partitions))
        matrix = known.as_of(snapshot, stored_model(snapshot))
        # Each process has its own lock, since a fork copies one as it stood.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            self._held += len(matrix) - len(self._matrices.pop(key, ()))
            while self._matrices and self._held > HELD_VECTORS:
                self._held -= len(self._matrices.pop(next(iter(self._matrices))))
            self._matrices[key] = matrix
        return matrix

    def nearness(
        self, embedder: Embedder, snapshot: Snapshot, query: str, wanted: index.Filter
    ) -> Nearness | None:
        """How close the scope's records are to `query`, if the embedder can say."""
        trusts = [Trust(each % len(Trust)) for each in wanted.partitions if each != index.HELD]
        lowest = min(trusts, default=None)
        matrix = self._is_same_model(embedder, snapshot) and self.matrix(snapshot, lowest)
        if not matrix:
            return None
        text, ask = printable(query[:MAX_CHARACTERS]), getattr(embedder, "embed_query", None)
        # Several sections of one context ask, and its query is embedded once.
        asked = snapshot.memo.setdefault(Nearness, {})
        if text not in asked:
            asked[text] = None
            with suppress(_Failed):
                [asked[text]] = self._call(
                    lambda: [ask(text)] if ask else embedder.embed([text]), 1
                )
        if asked[text] is None or not self._is_same_model(embedder, snapshot):
            return None
        return Nearness(matrix, asked[text], wanted, snapshot)

    def catch_up(
        self, embedder: Embedder, access: Access, lowest: Trust | None
    ) -> Iterator[tuple[int, int]]:
        """Embed and store what is pending, yielding each batch's size and that of the whole."""
        with access.read() as snapshot:
            if not self._is_same_model(embedder, snapshot):
                return
            uid, pending = snapshot.head.uid, self.matrix(snapshot, lowest).pending
        # A text that always fails must not stand in the way of the rest.
        for seqs in batches(sorted(pending, key=lambda seq: self._failures[uid, seq]), _BATCH):
            vectors = self._embed(embedder, uid, _texts(access, seqs))
            if not vectors:
                return
            model = VectorModel(name_of(embedder), len(next(iter(vectors.values()))))
            fit = {
                seq: vector.astype(_STORED).tobytes()
                for seq, vector in vectors.items()
                if len(vector) == model.dimensions
            }
            try:
                with access.transaction() as tx:
                    # If the scope was erased meanwhile, a commit would bring its name back.
                    if tx.head.uid != uid or not self._is_same_model(embedder, tx):
                        raise _Failed
                    saved = save_vectors(tx, model, fit)
            except _Failed:
                return
            except StorageError as error:  # a full disk must not stop a read
                self._fail(error)
                self._failures.update((uid, seq) for seq in fit)
                return
            for seq in fit:
                del self._failures[uid, seq]
            yield saved, len(pending)

    def has_failed_in(self, scope_uid: str) -> bool:
        """Whether a record of this scope still waits after a failure."""
        return any(uid == scope_uid for uid, _ in list(self._failures))

    def _embed(
        self, embedder: Embedder, uid: str, texts: Mapping[int, str]
    ) -> dict[int, NDArray[np.float32]]:
        """Vectors for all the texts at once or, failing that, for those that work alone."""

        def embed(seqs: Sequence[int]) -> dict[int, NDArray[np.float32]]:
            vectors = self._call(lambda: embedder.embed([texts[seq] for seq in seqs]), len(seqs))
            return dict(zip(seqs, vectors, strict=True))

        if len(texts) > 1:
            with suppress(_Failed):
                return embed(list(texts))
        vectors, in_a_row = {}, 0
        for seq in texts:
            try:
                vectors.update(embed([seq]))
                in_a_row = 0
            except _Failed:
                self._failures[uid, seq] += 1
                if (in_a_row := in_a_row + 1) == _FAILURES_IN_A_ROW:
                    break
        return vectors

    def _call(
        self, request: Callable[[], Sequence[Sequence[float]]], count: int
    ) -> NDArray[np.float32]:
        started = time.monotonic()
        if started < self._paused_until:
            raise _Failed
        try:
            vectors = _unit_vectors(request(), count)
        except Exception as error:  # noqa: BLE001 (an embedder is anyone's code)
            self._fail(error)
            # One that fails slowly, as on a dead network, must not hold up every read.
            if (waited := time.monotonic() - started) > _SLOW_FAILURE:
                self._paused_until = started + waited + min(10 * waited, 300)
            raise _Failed from None
        self._dimensions = vectors.shape[1]
        return vectors

    def _fail(self, error: Exception) -> None:
        self.error = one_line(str(redact(f"{type(error).__name__}: {error}", set())), 300)
        _log.warning("embedding failed, and will be tried again: %s", self.error)

    def _is_same_model(self, embedder: Embedder, snapshot: Snapshot) -> bool:
        """Whether the scope's vectors are this embedder's, as far as is known yet."""
        stored = stored_model(snapshot)
        name = name_of(embedder)
        if not stored or stored == VectorModel(name, self._dimensions or stored.dimensions):
            return True
        if snapshot.head.uid not in self._warned:
            self._warned.add(snapshot.head.uid)
            _log.warning(
                "this scope's vectors were made by another embedder, %s, so recall uses keywords "
                "alone; run `evoca reindex` or scope.vectors.reindex() to replace them",
                stored,
            )
        return False


def _texts(access: Access, seqs: Sequence[int]) -> dict[int, str]:
    with access.read() as snapshot:
        found = records.load(snapshot, seqs)
    kind_of = access.store.gate.register.kind_of
    entries = {record.seq: kind_of(record.type).indexed_as(record) for record in found}
    return {seq: printable(entry[1][:MAX_CHARACTERS]) for seq, entry in entries.items() if entry}


def _append(blocks: list[_Block], rows: list[Row]) -> None:
    """Add a block. Small ones are joined as they double, so that no write copies every vector."""
    if rows:
        vectors = np.frombuffer(b"".join(row[3] for row in rows), _STORED).reshape(len(rows), -1)
        keys = np.array([row[:3] for row in rows], np.int64)
        blocks.append(_Block(keys, vectors.astype(np.float32)))
    while blocks[1:] and len(blocks[-2].keys) <= min(len(blocks[-1].keys), _PAGE):
        a, b = blocks[-2:]
        blocks[-2:] = [_Block(np.vstack([a.keys, b.keys]), np.vstack([a.vectors, b.vectors]))]


def _unit_vectors(vectors: Sequence[Sequence[float]], count: int) -> NDArray[np.float32]:
    """An embedder's answer for `count` texts, at length 1. Raises `ValueError` if it is unfit."""
    array = np.asarray(vectors, np.float64)
    if array.ndim != 2 or len(array) != count or not array.size or not np.isfinite(array).all():
        raise ValueError(f"it did not give {count} vectors of finite numbers")
    lengths = np.linalg.norm(array, axis=1, keepdims=True)
    units: NDArray[np.float32] = (array / np.where(lengths, lengths, 1)).astype(np.float32)
    return units
