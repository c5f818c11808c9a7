"""Copies of the context that a session's model was sent, kept so that it is sent the same again.

A copy is an answer of Evoca's own and no turn, so nothing indexes it or learns from it. It derives
from what it shows, and so has that trust and is erased or revoked with it. A compaction ends all.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TypeVar

from evoca.base.trust import Source
from evoca.core.gate.kind import select_records
from evoca.core.gate.records import Write
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import to_column
from evoca.kinds.bookkeeping import TOOL_ANSWERED
from evoca.kinds.episodes import Turn
from evoca.sessions.messages.exchanges import Exchange

STANDING = "standing"
"""The place of the standing part, which comes before the conversation."""

_SOURCE = Source.operator("context")

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Copy:
    """Text that was sent at one place in a conversation."""

    place: str
    text: str
    as_of: int
    """The scope's last `seq` when it was made."""

    items: Mapping[str, str] = field(default_factory=dict)
    """The short id of each record that it shows, by its id."""

    ended: Sequence[str] = ()
    """The ids of earlier items of which it says that they no longer hold."""

    def write(self, session: str, inputs: Iterable[str]) -> Write:
        """The write that keeps it for as long as the records `inputs`."""
        data = {"tool": _SOURCE.name, "copy": asdict(self)}
        derived_from = tuple(dict.fromkeys(inputs))
        return Write(
            TOOL_ANSWERED, data, _SOURCE, session=session, derived_from=derived_from, extracted=True
        )


def copies_of(snapshot: Snapshot, session: str) -> list[Copy]:
    """The session's copies since its last compaction, oldest first."""
    found = select_records(
        snapshot,
        """SELECT seq FROM records WHERE scope = ? AND session = ? AND seq > (
            SELECT coalesce(max(seq), 0) FROM compactions WHERE scope = ? AND session = ?)
        AND origin = ? AND origin_name = ? ORDER BY seq""",
        *(to_column(session), snapshot.scope, to_column(session), _SOURCE.kind, _SOURCE.name),
    )
    return [Copy(**r.data["copy"]) for r in found if r.live and r.type == TOOL_ANSWERED]


def standing_of(copies: Iterable[Copy]) -> Copy | None:
    """The standing part. If two processes made one at once, the first holds."""
    return next((copy for copy in copies if copy.place == STANDING), None)


def beside(message: T, copies: Sequence[T], *, is_prompt: bool) -> list[T]:
    """Copies go before a prompt, so that the user has the last word, and after a tool's result."""
    return [*copies, message] if is_prompt else [message, *copies]


def with_copies(exchanges: Sequence[Exchange], copies: Sequence[Copy]) -> list[Exchange]:
    """A window's exchanges with the copies among them. An exchange's place is its `seq`."""
    texts: dict[str, list[str]] = {}
    for copy in copies:
        texts.setdefault(copy.place, []).append(copy.text)
    standing, latest = standing_of(copies), 0
    woven: list[Exchange] = []
    for exchange in exchanges:
        if standing and standing.text and exchange.turn.role != "system":
            # Thinking is signed after this `seq`, and so is left out behind another standing part.
            woven.append(Exchange(Turn("user", standing.text), -standing.as_of))
            standing = None
        latest = max([latest, *exchange.seqs])
        own = [Exchange(Turn("user", text), latest) for text in texts.get(str(exchange.seq), ())]
        woven += beside(exchange, own, is_prompt=not exchange.results)
    return woven
