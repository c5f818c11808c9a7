"""What has changed since a reader last looked, so that a copy of the facts can catch up."""

from evoca.gate import records, register
from evoca.gate.records import Record
from evoca.kinds.facts import spans
from evoca.kinds.facts.beliefs import DECISIONS, EVENT_TYPES
from evoca.kinds.facts.payloads import STATING, claim_of
from evoca.kinds.facts.timeline import FOREVER, Claim, Span
from evoca.kinds.facts.writes import CORRECTED, DEFINED, ENDED, MERGED, RETRACTED
from evoca.ledger.events import PAYLOADS_ERASED
from evoca.ledger.snapshot import Snapshot
from evoca.storage.database import marks

MAX_CHANGES = 2000
"""Past this, reading everything again is as quick."""


def claims_touched(snapshot: Snapshot, after: int) -> list[Claim] | None:
    """The claims whose standing the events past `after` could alter; `None` if any could be."""
    types = (*EVENT_TYPES, PAYLOADS_ERASED)
    rows = snapshot.sql.rows(
        f"""SELECT seq, type FROM events WHERE scope = ? AND seq > ? AND type IN ({marks(types)})
        LIMIT {MAX_CHANGES}""",
        snapshot.scope,
        after,
        *types,
    )
    if len(rows) == MAX_CHANGES or any(type == PAYLOADS_ERASED for _, type in rows):
        return None
    decisions = snapshot.events_by_seq([seq for seq, type in rows if type in DECISIONS])
    decided = [seq for event in decisions.values() for seq in (event.payload or {})["seqs"]]
    frontier = records.load(snapshot, [*(seq for seq, _ in rows), *decided])
    seen: dict[str, Record] = {}
    while frontier:
        if any(record.type in (DEFINED, MERGED) for record in frontier):
            return None
        seen |= {record.id: record for record in frontier}
        named = {id for record in frontier for id in _targets(record)}
        frontier = records.find(snapshot, list(named - seen.keys()))
    return [claim_of(record) for record in seen.values() if record.type in STATING]


def spans_crossed(snapshot: Snapshot, one: int, other: int) -> list[Span] | None:
    """The spans that begin or end between two times; `None` if they are too many."""
    found = [
        span
        for column, more in (("since", ""), ("until", f"AND until < {FOREVER}"))
        for span in spans.select(
            snapshot,
            f"{column} > ? AND {column} <= ? {more} LIMIT {MAX_CHANGES}",
            *sorted((one, other)),
        )
    ]
    return found if len(found) < MAX_CHANGES else None


def _targets(record: Record) -> list[str]:
    if record.type == register.RETRACTED:
        return [record.data["id"]]
    return list(record.data["ids"]) if record.type in (CORRECTED, ENDED, RETRACTED) else []
