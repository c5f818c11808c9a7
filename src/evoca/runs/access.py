"""The ways into a scope from inside a run: every read and write goes by its recorder."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from evoca.gate.access import Access, AgentAccess, Shown
from evoca.gate.writes import Receipt, Write
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.limits import check_name
from evoca.runs.recorder import Recorder
from evoca.trust import Source


class Enclosing(Access, ABC):
    """An access that the sessions opened through it must not get around."""

    @abstractmethod
    def open_session(self, id: str | None) -> AgentAccess:
        """The access of the session with this id, or of a new one."""


class _Recorded(Access):
    recorder: Recorder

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

    def showed(self, items: Iterable[Shown]) -> None:
        shown = list(items)
        self.recorder.showed(shown)
        super().showed(shown)


class RunAccess(_Recorded, Enclosing):
    """A run's access to its scope. A write with no source counts as the agent's."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.claim.store, recorder.claim.scope)
        self.recorder = recorder

    def submit_all(self, writes: Sequence[Write]) -> list[Receipt]:
        return self.recorder.submit([self.stamp(write) for write in writes])

    def stamp(self, write: Write) -> Write:
        return write if write.source else replace(write, source=Source.agent())

    def open_session(self, id: str | None) -> AgentAccess:
        if id is None:  # a replay must get the same one
            id = f"run-{self.recorder.claim.new_id('session', self.recorder.unique_key('session'))}"
        return _RunSession(self.recorder, id)


class _RunSession(_Recorded, AgentAccess):
    session: str

    def __init__(self, recorder: Recorder, session: str) -> None:
        super().__init__(recorder.claim.store, recorder.claim.scope, session)
        self.recorder = recorder

    def submit_turns(self, writes: Sequence[Write]) -> list[Receipt]:
        return self.recorder.submit(writes)


def session_access(access: Access, id: str | None) -> AgentAccess:
    """The access of a session opened through `access`: the one with this id, or a new one."""
    if id is not None:
        check_name(id, "a session's id")
    if isinstance(access, Enclosing):
        return access.open_session(id)
    id = id or f"{access.store.ledger.now().date()}-{secrets.token_hex(5)}"
    return AgentAccess(access.store, access.scope, id)
