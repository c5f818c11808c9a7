"""A scope's events, as a person reads them."""

from dataclasses import dataclass
from datetime import datetime

from evoca.gate import records
from evoca.gate.access import Access
from evoca.gate.records import Record
from evoca.gate.register import Register
from evoca.ledger.events import Event, Ref
from evoca.limits import brief, check_count
from evoca.trust import Source, Trust


@dataclass(frozen=True, slots=True)
class LogEntry:
    """One event. `source` and `session` are set for records."""

    seq: int
    id: str
    type: str
    recorded_at: datetime
    trust: Trust
    status: str | None
    """For a record: stored, held, rejected, revoked or retracted. For any event: erased."""

    source: Source | None
    session: str | None
    text: str
    derived_from: tuple[Ref, ...]
    saw: tuple[Ref, ...]

    def __repr__(self) -> str:
        status = "" if self.status in (None, "stored") else f", {self.status}"
        return f"LogEntry({self.seq}, {self.id}, {self.type}{status}, {brief(self.text)})"


def read_log(access: Access, limit: int, before: int | None) -> list[LogEntry]:
    """The last `limit` events ahead of the sequence number `before`, oldest first."""
    check_count(limit, "limit")
    if before is not None:
        check_count(before, "before")
    with access.read() as snapshot:
        events = snapshot.latest_events(limit, before)[::-1]
        found = {r.seq: r for r in records.load(snapshot, [event.seq for event in events])}
    access.showed(found.values())
    return [entry_of(access.store.gate.register, event, found.get(event.seq)) for event in events]


def entry_of(register: Register, event: Event, record: Record | None) -> LogEntry:
    """The entry for an event and, if it wrote one that is still there, its record."""
    status: str | None
    if record:
        status, text = (
            "retracted" if record.retractions else record.status,
            register.describe(record),
        )
    else:
        status = None if event.payload else "erased"
        fields = (event.payload or {}).items()
        text = ", ".join(f"{k}: {v}" for k, v in fields if k not in ("salt", "secret"))
    return LogEntry(
        event.seq,
        event.id,
        event.type,
        event.recorded_at,
        record.trust if record else event.trust,
        status,
        record.source if record else None,
        record.session if record else None,
        text,
        event.lineage.derived_from,
        event.lineage.saw,
    )
