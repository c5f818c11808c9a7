"""What goes into the gate and what comes out: a write, its receipt, and its record."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import Any, Literal, Self, TypeAlias

from evoca.base.errors import NotFound
from evoca.base.limits import brief, check_content, check_text
from evoca.base.trust import Source, Trust, check_source
from evoca.base.zones import as_given, local, zone_of
from evoca.core.ledger.events import Event, Lineage
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_column

MAX_KEY = 8_000


@dataclass(frozen=True, slots=True)
class Write:
    """A proposed record. It can wait in a buffer until its transaction."""

    type: str
    data: Mapping[str, Any]
    source: Source | None = None
    """Left out, it is the default of the scope, session or run that submits the write."""

    key: str | None = None
    at: datetime | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    session: str | None = None

    ceiling: Trust = Trust.OPERATOR
    """The record gets no more trust than this, whatever its source."""

    derived_from: tuple[str, ...] = ()
    """Ids of the records that its content came from. It takes the lowest trust among them."""

    extracted: bool = False
    """It rests on `derived_from` alone, so neither its source nor a session's taint lowers it."""

    saw: tuple[str, ...] = ()
    """Ids of records that its writer had read. The gate adds those of the session's window."""

    changes: tuple[str, ...] = ()
    """Ids of the records that it ends, alters or withdraws. It needs their trust, or is held."""

    carries: tuple[Source, ...] = ()
    """Origins of what is attached, such as a document. An untrusted one taints the session."""

    hold: str | None = None
    """A reason to hold it for review even if the gate would store it."""

    replaces: str | None = None
    """The id of the record that it is a new version of."""

    retires: tuple[str, ...] = ()
    """Ids of records that are retracted once it is stored. It needs their trust, or is held."""

    asked_in: str | None = None
    """The id of the user's turn that asked the agent for it. Unless tainted, it has that trust."""

    complete: Callable[[Snapshot], Mapping[str, Any]] | None = None
    """Gives more fields of `data`, which depend on the writes before it in its transaction."""

    def __post_init__(self) -> None:
        check_source(self.source)
        if self.key is not None:
            check_content(self.key, "key", limit=MAX_KEY)


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of a write."""

    id: str
    status: Literal["stored", "quarantined", "duplicate", "pending"]
    trust: Trust
    reason: str | None = None
    """Why it was held, lowered or altered, or how it was understood."""

    redacted: bool = False
    """Whether a credential or private text was taken out of it."""

    def __repr__(self) -> str:
        reason = f", {self.reason!r}" if self.reason else ""
        return f"Receipt({self.id}, {self.status}, trust={self.trust}{reason})"


Status: TypeAlias = Literal["stored", "held", "rejected", "revoked"]


_source = lru_cache(maxsize=1024)(Source)


@dataclass(slots=True)  # not frozen, for speed, as `Event` is not
class Record:
    """What every kind of memory has in common, never altered. `data` is the kind's own."""

    seq: int
    id: str
    type: str
    data: Mapping[str, Any]
    source: Source
    trust: Trust
    """As it is now: an approval raises it."""

    at: datetime
    """When it was said, in the scope's zone unless it was given in another."""

    recorded_at: datetime
    session: str | None
    metadata: Mapping[str, Any]
    lineage: Lineage
    status: Status
    held_because: str | None
    retractions: int = 0
    replaces: str | None = None
    retires: Sequence[str] = ()
    overrides: bool = False
    """It was held as a change to an operator's own record."""
    _written: tuple[str | None, int] = (None, 0)

    @property
    def filed_at(self) -> datetime:
        """`at` as it was seen when it was written. No later zone changes it, so views use this."""
        given, minutes = self._written
        time = datetime.fromisoformat(given) if given else self.recorded_at.astimezone(UTC)
        if not minutes:
            return time
        return (as_given if given else local)(time, f"{timezone(timedelta(minutes=minutes))}")

    @property
    def live(self) -> bool:
        """Whether it is in effect, and so in its kind's tables."""
        return self.status == "stored" and not self.retractions

    @property
    def standing(self) -> str:
        """Its status as a person is told it, which may also be `retracted`."""
        return "retracted" if self.retractions else self.status

    @classmethod
    def of(cls, event: Event, standing: tuple[Status, int, int] | None = None) -> Self:
        """The record that `event` wrote: as the gate left it, or with a later `standing`."""
        payload = event.payload
        assert payload is not None, "an erased event has no record"
        first_status: Status = "held" if "held" in payload else "stored"
        status, trust, retractions = standing or (first_status, event.trust, 0)
        at = event.recorded_at
        if "at" in payload:
            at = as_given(datetime.fromisoformat(payload["at"]), zone_of(at))
        return cls(
            event.seq,
            event.id,
            event.type,
            payload["data"],
            _source(*payload["source"]),
            event.trust if trust == event.trust else Trust(trust),
            at,
            event.recorded_at,
            payload.get("session"),
            payload.get("metadata", {}),
            event.lineage,
            status,
            payload.get("held"),
            retractions,
            payload.get("replaces"),
            payload.get("retires", ()),
            payload.get("overrides", False),
            (payload.get("at"), payload.get("utc_offset", 0)),
        )


def appended(tx: Transaction, event: Event) -> Record:
    """The record of the event that is being appended, made once for all the views that ask."""
    record: Record | None = tx.memo.get(Record)
    if record is None or record.seq != event.seq:
        record = tx.memo[Record] = Record.of(event)
    return record


def load(snapshot: Snapshot, seqs: Sequence[int]) -> list[Record]:
    """The records at `seqs`, in that order. A place that holds no record is left out."""
    return _with_standing(snapshot, snapshot.events_by_seq(seqs), seqs)


def find(snapshot: Snapshot, ids: Sequence[str]) -> list[Record]:
    """The records that have these ids, in that order. An unknown or erased id is left out."""
    events = snapshot.events_by_id(ids)
    seqs = [events[id].seq for id in ids if id in events]
    return _with_standing(snapshot, {event.seq: event for event in events.values()}, seqs)


def find_oldest_first(snapshot: Snapshot, ids: Iterable[str]) -> list[Record]:
    """As `find`, in the order in which they were written."""
    return sorted(find(snapshot, list(ids)), key=lambda record: record.seq)


def require(snapshot: Snapshot, id: str) -> Record:
    """The record with this id, whatever its standing. Raises `NotFound`."""
    found = find(snapshot, [check_text(id, "id")])
    if not found:
        raise NotFound(f"this scope has no record with the id {brief(id)}")
    return found[0]


def trust_of(tx: Transaction, id: str) -> Trust:
    """The trust that a record has now, without loading it. Raises `NotFound`.

    A writer that knows it already can put it in the transaction's memo, under `(Trust, id)`.
    """
    if (Trust, id) in tx.memo:
        return Trust(tx.memo[Trust, id])
    statement = """SELECT trust FROM records
        WHERE scope = ? AND seq = (SELECT seq FROM events WHERE scope = ? AND id = ?)"""
    trust = tx.sql.value(statement, tx.scope, tx.scope, to_column(id))
    return require(tx, id).trust if trust is None else Trust(trust)


def _with_standing(
    snapshot: Snapshot, events: Mapping[int, Event], seqs: Sequence[int]
) -> list[Record]:
    if not events:
        return []
    sql = snapshot.sql
    rows = sql.rows(
        f"SELECT seq, status, trust, retractions FROM records WHERE scope = ? AND seq {sql.among}",
        snapshot.scope,
        sql.packed(events),
    )
    standings = {row[0]: row[1:] for row in rows}
    return [
        Record.of(events[seq], standings[seq])
        for seq in seqs
        if seq in standings and events[seq].payload is not None
    ]


def drawn_from(record: Record) -> str | None:
    """The id of the last record that this one derives from, such as the turn that it quotes."""
    return record.lineage.derived_from[-1].id if record.lineage.derived_from else None
