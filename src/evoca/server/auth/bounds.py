"""The holder of a token, and the store as that token may use it.

The bounds sit in the gate, the register and the ledger, which every path to a change goes through.
So sessions, imports, SPARQL, dreams and runs are held to them without knowing of tokens.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from evoca.api.listings import Page
from evoca.api.memory import Memory
from evoca.api.scope import Scope
from evoca.api.waiting import HeldInScope
from evoca.base.errors import Forbidden, StorageError, Unauthenticated
from evoca.base.limits import brief
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.access import Store
from evoca.core.gate.erasure import Erasure
from evoca.core.gate.gate import Gate
from evoca.core.gate.kind import guard_of
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.gate.register import APPROVED, REJECTED, RETRACTED, REVOKED, Register
from evoca.core.gate.sharing import is_shared
from evoca.core.ledger.events import SCOPE_ERASED, Event
from evoca.core.ledger.ledger import Ledger
from evoca.core.ledger.transaction import Snapshot, Transaction, View
from evoca.kinds import bookkeeping
from evoca.kinds.bookkeeping import FOLDER_ADDED
from evoca.kinds.episodes import NOTE_WRITTEN
from evoca.kinds.intents.writes import COMPARED, FIRED, PRIMED
from evoca.server.auth.tokens import EVERY_SCOPE, Right, Token, Tokens
from evoca.sessions import window

_TRUST_OF_SOURCE = {"operator": Trust.OPERATOR, "user": Trust.USER, "agent": Trust.AGENT}

_WRITTEN_BY_READS = {FIRED, PRIMED, COMPARED}
_BOOKKEEPING = {
    *_WRITTEN_BY_READS,
    bookkeeping.TURN_READ,
    window.COMPACTED,
    bookkeeping.DREAM_APPLIED,
}
"""Evoca's own records. They hold no word of the caller's, so they keep the trust that they have."""

_QUOTATIONS = {NOTE_WRITTEN, bookkeeping.TOOL_ANSWERED}
"""When Evoca extracts one from other records, it has their trust, whoever asked for it."""

_RIGHT_FOR: dict[str, Right] = {
    APPROVED: "review",
    REJECTED: "review",
    REVOKED: "review",
    SCOPE_ERASED: "admin",
}


UNAVAILABLE = "the database is unavailable; send the same request again shortly"
"""What a token's holder is told of a `StorageError`, whose own message says where the store is."""


def require(token: Token, right: Right) -> None:
    """Raise `Forbidden` unless the token has `right`."""
    if right not in token.rights:
        raise Forbidden(f"this needs the right '{right}'; the token has {', '.join(token.rights)}")


class BoundedStore(Store):
    """A store that is held to a token's limits. It shares the database and caches of `store`."""

    def __init__(self, store: Store, token: Token) -> None:
        vars(self).update(vars(store))
        self.ledger = _Ledger(store.ledger, token)
        self.gate = _Gate(store.gate, token)


class _Ledger(Ledger):
    def __init__(self, ledger: Ledger, token: Token) -> None:
        vars(self).update(vars(ledger))
        self.views = [_DecisionGuard(token), *ledger.views]
        self._token = token

    @contextmanager
    def read(self, scope: str) -> Iterator[Snapshot]:
        with _hiding_location(), super().read(scope) as snapshot:
            snapshot.reaches = self._token.covers
            yield snapshot

    @contextmanager
    def write(self, scope: str) -> Iterator[Transaction]:
        with _hiding_location(), super().write(scope) as tx:
            yield tx


@contextmanager
def _hiding_location() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise StorageError(UNAVAILABLE) from error


class _DecisionGuard(View):
    """Requires a right for the events that bypass the gate: decisions, and a scope's erasure."""

    def __init__(self, token: Token) -> None:
        self._token = token

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.type in _RIGHT_FOR:
            require(self._token, _RIGHT_FOR[event.type])


class _Register(Register):
    """Only erasure drops a record through the caller's own register."""

    def __init__(self, register: Register, token: Token) -> None:
        vars(self).update(vars(register))
        self._token = token

    def describe(self, record: Record) -> str:
        if record.type == FOLDER_ADDED and "admin" not in self._token.rights:
            return "synced with a folder"
        return super().describe(record)

    def drop(self, tx: Transaction, record: Record) -> None:
        require(self._token, "write")
        follows = record.lineage.derived_from and record.type in _BOOKKEEPING
        if not follows:
            _require_trust_of(tx, self._token, record)
        super().drop(tx, record)


class _Gate(Gate):
    def __init__(self, gate: Gate, token: Token) -> None:
        self.register, self.views = _Register(gate.register, token), gate.views
        self._gate, self._token = gate, token

    def submit(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        bounded = [self._bounded(tx, write) for write in writes]
        remark = f"the token's highest trust is {self._token.trust}"
        return [
            replace(receipt, reason="; ".join(filter(None, (receipt.reason, remark))))
            if write.source != given.source and receipt.status != "duplicate"
            else receipt
            for given, write, receipt in zip(
                writes, bounded, self._gate.submit(tx, bounded), strict=True
            )
        ]

    def _bounded(self, tx: Transaction, write: Write) -> Write:
        token = self._token
        if write.type in _WRITTEN_BY_READS:
            return write
        if write.type != bookkeeping.TOOL_ANSWERED and "review" not in token.rights:
            require(token, "write")
        if write.type == bookkeeping.DREAM_APPLIED and token.trust < Trust.USER:
            # It would use up the user's turns, and leave facts of less trust than they earned.
            raise Forbidden(f"applying a dream needs user trust; the token has {token.trust}")
        if token.trust == Trust.OPERATOR or write.type in _BOOKKEEPING:
            return write
        ceiling = min(write.ceiling, token.trust)
        if write.extracted and write.derived_from:
            return write if write.type in _QUOTATIONS else replace(write, ceiling=ceiling)
        if write.type == RETRACTED and write.source and write.source.kind == "operator":
            # Evoca's own, of a popped turn, an undone dream or an older note. Its caller reports
            # it as done, so it is refused where it would be held.
            target = records.require(tx, write.data["id"])
            if target.type == NOTE_WRITTEN and target.lineage.derived_from:
                return write
            _require_trust_of(tx, token, target)
        return replace(write, source=self._source(write.source), ceiling=ceiling)

    def _source(self, claimed: Source | None) -> Source | None:
        """A source above the token's trust would mislead a reviewer, and dodge a policy's rules."""
        token = self._token
        if claimed is None or _TRUST_OF_SOURCE.get(claimed.kind, Trust.UNTRUSTED) <= token.trust:
            return claimed
        make = {Trust.USER: Source.user, Trust.AGENT: Source.agent}.get(token.trust, Source.tool)
        return make(token.name)


def _require_trust_of(tx: Transaction, token: Token, record: Record) -> None:
    if token.trust < (record.trust if is_shared(tx) else guard_of(record)):
        raise Forbidden(
            f"the token's {token.trust} trust cannot change {record.id}, which has "
            f"{record.trust} trust"
        )


class TokenHolder:
    """What a token may reach. Keep it for one request: it does not notice a revocation."""

    def __init__(self, memory: Memory, token: Token) -> None:
        self._memory = memory
        self.token = token
        self.name = token.name
        self.rights = token.rights

    def scopes(self) -> list[str]:
        """The scopes that it names, and those in the store that its patterns match, sorted."""
        named = {name for name in self.token.scopes if not name.endswith("*")}
        if len(named) < len(self.token.scopes):
            named.update(filter(self.token.covers, self._memory.scopes()))
        return sorted(named)

    def scope(self, name: str, right: Right) -> Scope:
        """The scope, held to the token's trust and rights. Raises `Forbidden`.

        The answer is the same whether or not the scope exists.
        """
        if not self.token.covers(name):
            raise Forbidden(f"the token is not bound to the scope {brief(name)}")
        require(self.token, right)
        return self._memory.restricted_scope(name, partial(BoundedStore, token=self.token))

    def held_writes(self, limit: int, cursor: str | None) -> Page[HeldInScope]:
        """A page of what waits for review in its scopes. Raises `Forbidden`."""
        require(self.token, "review")
        return self._memory.held_writes(self.token.scopes, limit=limit, cursor=cursor)

    def memory(self, right: Right) -> Memory:
        """The whole store, with no bounds, for a token of every scope. Raises `Forbidden`."""
        if EVERY_SCOPE not in self.token.scopes:
            raise Forbidden(f"this needs a token that is bound to every scope ({EVERY_SCOPE})")
        require(self.token, right)
        return self._memory

    def disclosed(self, detail: str | None, outline: str) -> str | None:
        """`detail`, which may name a place on the server, for an administrator; else `outline`."""
        if detail is None or "admin" in self.rights:
            return detail
        return f"{outline}; a token with the right 'admin' is told more"

    def disclosed_erasure(self, erased: Erasure) -> Erasure:
        """An erasure that names no place on the server, and no record that it cannot read."""
        outline = "the database's own files, or a synced folder, may still hold the text"
        # Otherwise a token could test a guess at any text, by writing it and forgetting it.
        reads = "read" in self.rights
        holders = tuple(each for each in erased.holders if reads and self.token.covers(each.scope))
        leftovers = self.disclosed("; ".join(erased.leftovers) or None, outline)
        sources = erased.sources if reads else ()
        shown = replace(erased, holders=holders, leftovers=(), sources=sources)
        return shown.with_remains([leftovers])

    def __repr__(self) -> str:
        return f"TokenHolder({self.name!r})"


def authenticate(memory: Memory, secret: str) -> TokenHolder:
    """The holder of `secret`. Raises `Unauthenticated`."""
    token = Tokens(memory).find(secret)
    if token is None:
        raise Unauthenticated("the token is unknown, revoked or expired")
    return TokenHolder(memory, token)
