"""One caller's way into one scope: who its writes count as, and what its reads expose it to."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Protocol, TypeVar, overload

from evoca.base.clock import NO_ZONE, Time, to_time
from evoca.base.text import TokenCounter
from evoca.base.trust import Source, Trust
from evoca.base.zones import local, placed
from evoca.core.gate import taint
from evoca.core.gate.gate import Gate
from evoca.core.gate.records import Receipt, Write
from evoca.core.gate.sharing import shared_with
from evoca.core.ledger.ledger import Ledger, find_head
from evoca.core.ledger.transaction import Head, Snapshot, Transaction
from evoca.core.models.embedder import Embedder
from evoca.core.models.language import LanguageModel

T = TypeVar("T")


@dataclass(eq=False, repr=False)
class Store:
    """The ledger, the gate, and the parts that higher layers keep for as long as it is open."""

    ledger: Ledger
    gate: Gate
    count_tokens: TokenCounter
    embedder: Embedder | None
    model: LanguageModel | None
    _parts: dict[object, Any] = field(default_factory=dict, init=False)

    def part(self, make: Callable[[], T]) -> T:
        """This store's one instance of a class, such as a cache. It is made on first use."""
        if make not in self._parts:
            # A fork could leave a lock held for ever, so threads race, and a spare is closed.
            made = make()
            if self._parts.setdefault(make, made) is not made and hasattr(made, "close"):
                made.close()
        part: T = self._parts[make]
        return part

    def close(self) -> None:
        """Close each part that has a `close`, and then the database."""
        for part in list(self._parts.values()):
            if hasattr(part, "close"):
                part.close()
        self.ledger.database.close()


class Shown(Protocol):
    """Anything read from memory and handed to the caller."""

    @property
    def id(self) -> str: ...

    @property
    def trust(self) -> Trust: ...


class Access:
    """The host's access to a scope. A write with no source counts as the user's."""

    session: str | None = None
    has_reviewer = True
    """Whether the caller could put a held finding before a person."""

    def __init__(self, store: Store, scope: str) -> None:
        self.store = store
        self.scope = scope

    def read(self) -> AbstractContextManager[Snapshot]:
        """A snapshot of the scope. Do not write while it is open."""
        return self.store.ledger.read(self.scope)

    def transaction(self) -> AbstractContextManager[Transaction]:
        """The scope, locked, for work that must read and then write."""
        return self.store.ledger.write(self.scope)

    def now(self) -> datetime:
        """The clock's time in the scope's zone. Where a snapshot is open, use its `now`."""
        with self.read() as snapshot:
            return local(self.store.ledger.now(), snapshot.zone)

    @overload
    def time(self, value: Time) -> datetime: ...
    @overload
    def time(self, value: None) -> None: ...
    def time(self, value: Time | None) -> datetime | None:
        """A time that a caller reads by. One with no zone is in the scope's."""
        time = None if value is None else to_time(value)
        if time is None or time.tzinfo is not NO_ZONE:
            return time
        with self.read() as snapshot:
            return placed(time, snapshot.zone)

    def shared(self) -> list["Access"]:
        """An access to each shared scope that this one reads."""
        with self.read() as snapshot:
            return [AccessFor(self, self.store, name) for name in shared_with(snapshot)]

    def open_session(self, id: str | None) -> "AgentAccess":
        """The access of the session with this id, or of a new one, bound by this one's rules."""
        id = id or f"{self.store.ledger.now().date()}-{os.urandom(5).hex()}"
        return AgentAccess(self.store, self.scope, id)

    def submit(self, write: Write) -> Receipt:
        """Pass one write through the gate."""
        return self.submit_all([write])[0]

    def submit_all(self, writes: Sequence[Write]) -> list[Receipt]:
        """Pass several writes through the gate: all of them, or none if one is refused."""
        with self.transaction() as tx:
            return self.submit_in(tx, writes)

    def submit_in(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        """As `submit_all`, inside a transaction that the caller holds."""
        return self.store.gate.submit(tx, [self.stamp(write) for write in writes])

    def stamp(self, write: Write) -> Write:
        """The write, as this caller's."""
        return write if write.source else replace(write, source=Source.user())

    def record_exposure(self, items: Iterable[Shown]) -> None:
        """Note that the caller was given `items`. Every read calls this, once its snapshot ends."""


class AccessFor(Access):
    """A shared scope or a past copy, read for another caller, who is the one exposed to it."""

    def __init__(self, reader: Access, store: Store, scope: str) -> None:
        super().__init__(store, scope)
        self._reader = reader

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        """A snapshot whose days are the reader's."""
        with super().read() as snapshot:
            if self.scope != self._reader.scope:
                head = find_head(snapshot.sql, self._reader.scope)
                snapshot.zone = self.store.ledger.zone_for(head or Head())
                snapshot.now = local(snapshot.now.astimezone(UTC), snapshot.zone)
            yield snapshot

    def record_exposure(self, items: Iterable[Shown]) -> None:
        self._reader.record_exposure(items)


class AgentAccess(Access):
    """The agent's access from inside a session: never above agent trust, and subject to taint."""

    session: str

    def __init__(self, store: Store, scope: str, session: str) -> None:
        super().__init__(store, scope)
        self.session = session
        self._recalled: dict[str, None] = {}
        self.untrusted_seen: set[str] = set()
        """The ids of the untrusted records that a read through this access has given."""

    def submit_all(self, writes: Sequence[Write]) -> list[Receipt]:
        return self.submit_turns([self.stamp(write) for write in writes])

    def submit_turns(self, writes: Sequence[Write]) -> list[Receipt]:
        """Submit writes under their own sources. An agent's write lists what it has recalled."""
        recalled = tuple(self._recalled)
        by_agent = [write.source is not None and write.source.kind == "agent" for write in writes]
        writes = [
            replace(write, saw=(*write.saw, *recalled)) if own else write
            for write, own in zip(writes, by_agent, strict=True)
        ]
        with self.transaction() as tx:
            receipts = self.store.gate.submit(tx, writes)
        # The agent's later records lead back to these, and need not name them again.
        if any(own and r.status != "duplicate" for own, r in zip(by_agent, receipts, strict=True)):
            for id in recalled:
                self._recalled.pop(id, None)
        return receipts

    def stamp(self, write: Write) -> Write:
        return replace(
            write,
            source=write.source or Source.agent(),
            session=self.session,
            ceiling=min(write.ceiling, Trust.AGENT),
        )

    def record_exposure(self, items: Iterable[Shown]) -> None:
        shown = list(items)
        # Each such read is recorded at once, so that a revocation finds it from any process.
        if untrusted := [item.id for item in shown if item.trust == Trust.UNTRUSTED]:
            with self.transaction() as tx:
                taint.taint(tx, self.session, untrusted)
            self.untrusted_seen.update(untrusted)
        self._recalled.update(dict.fromkeys(item.id for item in shown))
