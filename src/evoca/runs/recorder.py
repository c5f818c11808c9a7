"""Commit what a run does: its journal entries and, with them, its reads and writes of memory.

A write in a step that the gate would refuse raises at once. If it is refused only at the commit,
because the scope has changed, the step fails and none is stored. A write in the workflow's body
commits at once, and is a duplicate on replay.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Any, NoReturn

from evoca.base.errors import EvocaError, StorageError
from evoca.base.trust import Source, Trust
from evoca.core.gate import records, taint
from evoca.core.gate.access import Access, AgentAccess, Shown
from evoca.core.gate.policy import policy_in
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_json
from evoca.kinds.episodes import TURN_ADDED
from evoca.runs.journal import RAISED, RETURNED, WAITED, ending_write
from evoca.runs.leases import Halt, Lease

_ENDINGS = {RETURNED: "completed", RAISED: "failed"}
_TAINTED = "the run is tainted: it has read untrusted text"
_QUOTE_LENGTH = 40
"""An entry that holds this many opening characters of a record is taken to quote it."""


class _Rollback(Exception):
    """Rolls back a dry run, or work that an earlier process has already done."""


class Recorder:
    """Writes a run's journal under one lease, and tracks what the run has read."""

    def __init__(self, lease: Lease, links: Sequence[Record], journalled: int) -> None:
        self.lease = lease
        self.tainted = any(record.trust == Trust.UNTRUSTED for record in links)
        self.place = 0
        """How many operations the workflow has called."""

        self.halted: BaseException | None = None
        """Why the workflow is being unwound. Whatever it tries on the way out raises this again."""

        self.sessions: set[str] = set()
        self._journalled = journalled
        self._last = links[-1].id
        self._shown: dict[str, str] = {}
        self._buffer: list[Write] | None = None
        self._step_source: Source | None = None
        self._serials: Counter[str] = Counter()
        self._lock = threading.RLock()

    @property
    def in_step(self) -> bool:
        """Whether a step's function is running."""
        return self._buffer is not None

    @property
    def replaying(self) -> bool:
        """Whether the workflow's body is at a point that an earlier process has gone past."""
        return not self.in_step and self.place < self._journalled

    def halt(self, cause: BaseException | None = None) -> NoReturn:
        """Unwind the workflow."""
        self.halted = self.halted or cause or Halt()
        raise Halt

    def next_operation(self) -> None:
        """Count an operation, so that the writes after it get keys of their own."""
        self.place += 1
        self._serials.clear()

    def unique_key(self, type: str) -> str:
        """A key that this point of the workflow gets on every replay, and no other point does."""
        part = "step" if self.in_step else "body"
        with self._lock:
            self._serials[type] += 1
            return f"run:{self.lease.run}:{self.place}:{part}:{self._serials[type]}"

    @contextmanager
    def step(self, source: Source | None) -> Iterator[list[Write]]:
        """Buffer the writes that are submitted inside the block."""
        self._buffer, self._step_source = [], source
        self._serials.clear()
        if source and self.lease.policy.trust_of(source) == Trust.UNTRUSTED:
            self.tainted = True
        try:
            yield self._buffer
        finally:
            self._buffer = self._step_source = None
            self._serials.clear()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Halt the workflow, rather than fail it, if the lease is lost or the store fails."""
        if self.halted:
            raise Halt
        try:
            yield
        except (Halt, StorageError) as cause:
            self.halt(cause)

    @contextmanager
    def transaction(self, session: str | None = None) -> Iterator[Transaction]:
        """The scope, locked and fenced, for work that cannot wait for a step's commit."""
        with self.guarded():
            exposed = session and self._buffer and not self.tainted and self._dry_run(self._buffer)
        with self.guarded(), suppress(_Rollback), self.lease.transaction() as tx:
            self._notice_taint(tx, self._step_source)
            # This work skips the buffer, so its session must first take the taint of what is there.
            if (self.tainted or exposed) and session is not None:
                taint.taint(tx, session, [self._last])
            yield tx
            if self.replaying:
                raise _Rollback

    def record_exposure(self, items: Iterable[Shown]) -> None:
        """Note what the workflow has read. The next entry names it."""
        for item in items:
            self.tainted |= item.trust == Trust.UNTRUSTED
            if not self.replaying:
                text = str(getattr(item, "text", None) or getattr(item, "object", ""))
                self._shown[item.id] = text.strip().partition("\n")[0][:_QUOTE_LENGTH]

    def mark(self, write: Write, entry: str | None = None) -> Write:
        """The write, with the run's lineage and taint, unless it does not rest on the run."""
        by_a_person = write.source is not None and write.source.kind in ("user", "operator")
        if write.extracted or (write.type == TURN_ADDED and by_a_person):
            return write
        return replace(
            write,
            saw=(*write.saw, entry or self._last, *self._shown),
            ceiling=Trust.UNTRUSTED if self.tainted else write.ceiling,
        )

    def submit(self, writes: Sequence[Write]) -> list[Receipt]:
        """Buffer a step's writes. Those of the workflow's body commit now, and never again."""
        with self.guarded(), self._lock:
            keyed = [replace(w, key=w.key or self.unique_key(w.type)) for w in writes]
            if self._buffer is not None:
                self._check_writes(self._buffer, keyed)
                self._buffer += keyed
                return [self._predicted_receipt(write, pending=True) for write in keyed]
            if self.replaying:
                return [self._predicted_receipt(write, pending=False) for write in keyed]
            with self.transaction() as tx:
                return [self._admit(tx, write) for write in keyed]

    def append(
        self,
        type: str,
        data: Mapping[str, Any],
        source: Source | None = None,
        writes: Sequence[Write] = (),
    ) -> Mapping[str, Any]:
        """Commit an entry with `writes`, and return its data as stored.

        If the gate refuses one of them, its error is raised and nothing is written.
        """
        with self.guarded():
            deadline = time.monotonic() + self.lease.seconds
            while True:
                try:
                    return self._append(type, {"run": self.lease.run, **data}, source, writes)
                except StorageError:
                    # The result may have been paid for, so wait out a short outage. If the commit
                    # did go through, the fence stops it from being made twice.
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(min(self.lease.seconds / 10, 0.5))

    def _append(
        self, type: str, data: Mapping[str, Any], source: Source | None, writes: Sequence[Write]
    ) -> Mapping[str, Any]:
        lease, gate = self.lease, self.lease.store.gate
        # The writes go first, since one of them may taint the entry; its key lets them name it.
        key = self._last if writes else None
        ends_lease = type in (WAITED, *_ENDINGS) or "until" in data
        with lease.transaction() as tx:
            self._notice_taint(tx, source)
            quoted = self._quoted(tx, data)
            for write in writes:
                self._admit(tx, write, tx.new_id(type, key))
            entry = Write(
                type,
                data,
                source or Source.agent(),
                key,
                ceiling=Trust.UNTRUSTED if self.tainted else Trust.OPERATOR,
                derived_from=(self._last, *quoted),
                saw=tuple(id for id in self._shown if id not in quoted),
            )
            (receipt,) = gate.submit(tx, [entry])
            if receipt.redacted:
                data = records.require(tx, receipt.id).data
            if type in _ENDINGS:
                gate.submit(tx, [ending_write(lease.run, _ENDINGS[type])])
            if ends_lease:
                lease.key.delete(tx.sql)
        self._last = receipt.id
        lease.appended(receipt, None if writes else tx.head.seq)  # one may have cancelled it
        self.tainted |= receipt.trust == Trust.UNTRUSTED
        self._shown.clear()
        self.sessions.clear()
        if ends_lease:
            lease.held = False
        return data

    def _admit(self, tx: Transaction, write: Write, entry: str | None = None) -> Receipt:
        marked = self.mark(write, entry)
        (receipt,) = self.lease.store.gate.submit(tx, [marked])
        self.tainted |= _taints(tx, write, receipt)
        if marked.ceiling < write.ceiling and receipt.status != "duplicate":
            return replace(receipt, reason="; ".join(filter(None, (receipt.reason, _TAINTED))))
        return receipt

    def _check_writes(self, earlier: Sequence[Write], writes: Sequence[Write]) -> None:
        """Raise what the gate will at the commit, while the step can still tell its model."""
        try:
            with suppress(StorageError):
                self._dry_run(writes)
        except EvocaError:
            if not earlier:
                raise
            with suppress(StorageError):
                self._dry_run([*earlier, *writes])  # they may rest on an earlier write of this step

    def _dry_run(self, writes: Sequence[Write]) -> bool:
        """Submit the writes and roll them back. Returns whether they would taint the run."""
        with suppress(_Rollback), self.lease.transaction() as tx:
            receipts = self.lease.store.gate.submit(tx, [self.mark(write) for write in writes])
            taints = any(_taints(tx, w, r) for w, r in zip(writes, receipts, strict=True))
            raise _Rollback
        return taints

    def _predicted_receipt(self, write: Write, *, pending: bool) -> Receipt:
        id = self.lease.new_id(write.type, write.key)
        own = self.lease.policy.trust_of(write.source or Source.agent())
        trust = min(own, self.mark(write).ceiling)
        if pending:
            return Receipt(id, "pending", trust, "it passes the gate when the step commits")
        return Receipt(id, "duplicate", trust, "the run wrote this before it was replayed")

    def _notice_taint(self, tx: Transaction, source: Source | None) -> None:
        self.tainted = (
            self.tainted
            or (source is not None and policy_in(tx).trust_of(source) == Trust.UNTRUSTED)
            or any(taint.is_tainted(tx, session) for session in tuple(self.sessions))
        )

    def _quoted(self, tx: Transaction, data: Mapping[str, Any]) -> list[str]:
        """The records that were read and that `data` repeats, so that forgetting reaches it."""
        if not self._shown:
            return []
        text = to_json([data.get(field) for field in ("result", "details", "message")])
        found = [id for id, quote in self._shown.items() if quote and to_json(quote)[1:-1] in text]
        events = tx.events_by_id(found)
        if any(event.payload is None for event in events.values()):
            raise Halt  # forgotten since it was read: do the step again, without it
        return [record.id for record in records.find(tx, found)]


def _taints(tx: Transaction, write: Write, receipt: Receipt) -> bool:
    return Trust.UNTRUSTED in (receipt.trust, *map(policy_in(tx).trust_of, write.carries))


class _RecordedAccess(Access):
    """What a run's scope and its sessions share: reads and writes go through the recorder."""

    recorder: Recorder
    has_reviewer = False  # a step's result is journalled, where the text would escape the gate

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        if self.session is not None:
            self.recorder.sessions.add(self.session)
        with self.recorder.guarded(), super().read() as snapshot:
            yield snapshot

    def transaction(self) -> AbstractContextManager[Transaction]:
        return self.recorder.transaction(self.session)

    def submit_in(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        return self.store.gate.submit(tx, [self.recorder.mark(self.stamp(w)) for w in writes])

    def record_exposure(self, items: Iterable[Shown]) -> None:
        shown = list(items)
        self.recorder.record_exposure(shown)
        super().record_exposure(shown)


class RunAccess(_RecordedAccess):
    """A run's access to its scope. A write with no source counts as the agent's."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.lease.store, recorder.lease.scope)
        self.recorder = recorder

    def submit_all(self, writes: Sequence[Write]) -> list[Receipt]:
        return self.recorder.submit([self.stamp(write) for write in writes])

    def stamp(self, write: Write) -> Write:
        return write if write.source else replace(write, source=Source.agent())

    def open_session(self, id: str | None) -> AgentAccess:
        if id is None:  # a replay must get the same one
            id = f"run-{self.recorder.lease.new_id('session', self.recorder.unique_key('session'))}"
        return _RunSession(self.recorder, id)


class _RunSession(_RecordedAccess, AgentAccess):
    session: str

    def __init__(self, recorder: Recorder, session: str) -> None:
        super().__init__(recorder.lease.store, recorder.lease.scope, session)
        self.recorder = recorder

    def submit_turns(self, writes: Sequence[Write]) -> list[Receipt]:
        return self.recorder.submit(writes)
