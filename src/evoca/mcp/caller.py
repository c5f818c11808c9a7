"""Who an MCP request acts as, and the access that holds it to that."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from evoca.errors import InvalidInput, PolicyError
from evoca.gate.access import AgentAccess
from evoca.gate.enforcing import kind_of_type
from evoca.gate.register import RETRACTED
from evoca.gate.writes import Receipt, Write
from evoca.kinds.answers import TOOL_ANSWERED
from evoca.limits import brief
from evoca.session import Session
from evoca.storage.columns import from_column, to_column


@dataclass(frozen=True, slots=True)
class Caller:
    """The agent behind a request. Its writes never exceed agent trust."""

    session: Session
    _: KW_ONLY
    read_only: bool = False
    """It is offered no tool that writes, and the gate is given none of its writes."""

    hold: bool = False
    """Each of its writes, an episode included, waits for review."""

    def __post_init__(self) -> None:
        if not isinstance(self.session, Session):
            raise InvalidInput(f"a Caller takes a scope.session(), not {brief(self.session)}")


class CallerAccess(AgentAccess):
    """One request's access.

    If a host, such as Claude Code's hook, has recorded the call `call_id` in a session of this
    scope, the request acts as that session: it carries its taint, and its result is known there.
    """

    def __init__(self, caller: Caller, call_id: str | None = None) -> None:
        own = caller.session._access
        maker = _session_that_called(own, call_id) if call_id else None
        super().__init__(own.store, own.scope, maker or own.session)
        self.caller = caller
        self.is_followed = maker is not None
        """A host records this session's turns."""

    def stamp(self, write: Write) -> Write:
        write = super().stamp(write)
        if not kind_of_type(write.type) and write.type != RETRACTED:
            return write  # Evoca's own bookkeeping
        if self.caller.read_only:
            raise PolicyError("this memory is read-only here, so nothing was saved")
        if self.caller.hold:
            return replace(write, hold="writes over MCP wait for review")
        return write

    def submit_turns(self, writes: Sequence[Write]) -> list[Receipt]:
        if self.caller.read_only and not self.is_followed:
            # No host will add these results to the session, and a reader must not grow the ledger.
            writes = [write for write in writes if write.type != TOOL_ANSWERED]
        return super().submit_turns(writes) if writes else []


def _session_that_called(access: AgentAccess, call_id: str) -> str | None:
    with access.read() as snapshot:
        session = snapshot.sql.value(
            "SELECT session FROM tool_calls WHERE scope = ? AND id = ? ORDER BY seq DESC LIMIT 1",
            snapshot.scope,
            to_column(call_id),
        )
    return None if session is None else from_column(session)
