"""An import's way into a scope, and its rehearsal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from evoca.gate import taint
from evoca.gate.access import Access
from evoca.gate.policy import policy_in
from evoca.gate.writes import Receipt, Write
from evoca.kinds.turns import UNNAMED_TOOL
from evoca.ledger.transaction import Transaction
from evoca.trust import Source, Trust


class ImportAccess(Access):
    """A tool result taints its session even if it was stored before, under another session."""

    def submit_in(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        receipts: list[Receipt] = []
        for end, write in enumerate(writes, 1):
            is_outside = write.carries or write.data.get("role") == "tool"
            if is_outside and write.session and not taint.is_tainted(tx, write.session):
                receipts += self._pass(tx, writes[len(receipts) : end])
                trusts = (receipts[-1].trust, *map(policy_in(tx).trust_of, write.carries))
                if Trust.UNTRUSTED in trusts and not taint.is_tainted(tx, write.session):
                    taint.taint(tx, write.session, [receipts[-1].id])
        return receipts + self._pass(tx, writes[len(receipts) :])

    def _pass(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        return super().submit_in(tx, writes)


class Rehearsal(ImportAccess):
    """Passes each batch through the real gate, and rolls it back.

    One long transaction would shut other writers out, so what a batch needs from the ones before it
    is kept here: their keys, their taint and the tools that they called.
    """

    def __init__(self, access: Access) -> None:
        super().__init__(access.store, access.scope)
        self._trusts: dict[int, Trust] = {}
        self._tainted: set[str] = set()
        self._tools: dict[tuple[str | None, str], str] = {}

    def submit_all(self, writes: Sequence[Write]) -> list[Receipt]:
        sessions = {write.session for write in writes if write.session}
        with suppress(_RollBack), self.transaction() as tx:
            for session in sessions & self._tainted:
                taint.taint(tx, session, [])
            receipts = self.submit_in(tx, [self._named(write) for write in writes])
            self._tainted |= {session for session in sessions if taint.is_tainted(tx, session)}
            raise _RollBack
        for write, receipt in zip(writes, receipts, strict=True):
            self._trusts.setdefault(hash((write.type, write.key)), receipt.trust)
        return receipts

    def _pass(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        earlier = [self._trusts.get(hash((write.type, write.key))) for write in writes]
        new = [write for write, trust in zip(writes, earlier, strict=True) if trust is None]
        receipts = iter(super()._pass(tx, new))
        return [next(receipts) if t is None else Receipt("", "duplicate", t) for t in earlier]

    def _named(self, write: Write) -> Write:
        for call in write.data.get("calls", ()):
            self._tools[write.session, call["id"]] = call["name"]
        tool = self._tools.get((write.session, write.data.get("answers", "")))
        is_unnamed = write.source == UNNAMED_TOOL
        return replace(write, source=Source.tool(tool)) if tool and is_unnamed else write


class _RollBack(Exception):
    """Ends a transaction without committing it."""
