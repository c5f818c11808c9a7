"""Findings, which are statements of the profile: where they are, and who was offered one."""

from collections.abc import Iterable, Sequence

from evoca.base.trust import EVOCA
from evoca.core.gate import records
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.bookkeeping import TOOL_ANSWERED

MOST_OFFERS = 3
"""A held finding that has been shown this often, and never decided on, is left to review."""


def is_finding(record: Record) -> bool:
    """Whether a record is a statement of the category `finding`."""
    return record.data.get("category") == "finding"


def other_statements(snapshot: Snapshot, *, or_added: bool = False) -> list[int] | None:
    """The `seq` of each statement that is not a finding that holds; `None` if no finding holds.

    With `or_added`, one that was added directly, and so is in no turn, counts as a finding does.
    """
    wanted = "(category = 'finding' OR turn IS NULL)" if or_added else "category = 'finding'"
    rows, holds = "FROM statements WHERE scope = ?", f"{wanted} AND holds = 1"
    if not snapshot.sql.value(f"SELECT 1 {rows} AND {holds} LIMIT 1", snapshot.scope):
        return None
    return snapshot.sql.column(f"SELECT seq {rows} AND NOT ({holds})", snapshot.scope)


def offers_of(snapshot: Snapshot, id: str) -> Sequence[str | None]:
    """The sessions in which a person was shown the held record `id`. An erased one is `None`."""
    ids = [snapshot.new_id(TOOL_ANSWERED, _offer_key(id, n)) for n in range(MOST_OFFERS)]
    found = snapshot.events_by_id(ids).values()
    return [event.payload["data"]["to"] if event.payload else None for event in found]


def may_offer(snapshot: Snapshot, id: str, session: str | None) -> bool:
    """Whether showing the held record `id` in this session would not be nagging."""
    offers = offers_of(snapshot, id)
    return len(offers) < MOST_OFFERS and (session is None or session not in offers)


def record_offers(access: AgentAccess, ids: Iterable[str]) -> None:
    """Note that the session's person was shown these held records. Others are passed over."""
    with access.transaction() as tx:
        for record in records.find(tx, list(dict.fromkeys(ids))):
            if record.status == "held" and may_offer(tx, record.id, access.session):
                # The write is outside the session, which it would taint: the model saw nothing.
                write = Write(
                    TOOL_ANSWERED,
                    {"tool": "review", "to": access.session},
                    EVOCA,
                    _offer_key(record.id, len(offers_of(tx, record.id))),
                    derived_from=(record.id,),
                    extracted=True,
                )
                access.store.gate.submit(tx, [write])


def _offer_key(id: str, number: int) -> str:
    return f"offer/{id}/{number}"
