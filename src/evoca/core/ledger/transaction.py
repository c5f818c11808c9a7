"""One scope inside a database transaction: read it, append to it, and keep its views in step."""

import hmac
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, ClassVar

from evoca.base.clock import from_micros, to_micros
from evoca.base.errors import InvalidInput, StorageError
from evoca.base.limits import MAX_PAYLOAD
from evoca.base.trust import Trust
from evoca.base.zones import as_given, local, zone_of
from evoca.core.ledger import events
from evoca.core.ledger.events import GENESIS, Event, Lineage, Payload, Ref, body_hash
from evoca.core.storage.database import Row, Sql, batches, marks, to_json

ID_LENGTH = 12
SKEW = timedelta(minutes=5)
"""How far two clocks may differ while both count as right."""

# The inner names keep the outer `id` and `head` in reach, whatever the caller calls its table.
HEAD_COLUMNS = """id, uid, secret, head, hash, (
    SELECT dated FROM (SELECT scope AS owner, seq AS place, recorded_at AS dated FROM events) e
    WHERE owner = id AND place = head),
    (SELECT timezone FROM timezones z WHERE z.scope = id ORDER BY z.seq DESC LIMIT 1)"""

_MINUTE = timedelta(minutes=1)
_PAGE = 500
_EVENTS = """
    SELECT e.seq, e.id, e.type, coalesce(r.at, e.recorded_at), e.trust, e.lineage,
        e.payload_hash, p.body
    FROM events e LEFT JOIN payloads p ON p.scope = e.scope AND p.seq = e.seq
    LEFT JOIN redatings r ON r.scope = e.scope AND r.seq = e.seq
    WHERE e.scope = ?"""
_SCOPE_NAME = "(SELECT name FROM scopes WHERE id = ?)"
_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))


@dataclass(slots=True)
class Head:
    """A scope's row: its keys and the end of its chain. The default is a scope never written to."""

    id: int = -1
    uid: str = ""
    secret: str | None = None
    seq: int = 0
    hash: bytes = GENESIS
    recorded_at: int | None = None
    timezone: str | None = None

    @property
    def time(self) -> datetime | None:
        """When the last event was recorded."""
        return None if self.recorded_at is None else from_micros(self.recorded_at)

    def not_before(self, now: datetime) -> datetime:
        """`now`, or the time of the last event if that is a little later."""
        last = self.time
        return local(last, zone_of(now)) if last and timedelta() < last - now <= SKEW else now


class Snapshot:
    """One scope inside one database transaction. Its events' times are in the zone of `now`."""

    checks_payloads = True
    """Whether reading an altered payload raises `StorageError`."""

    def __init__(self, sql: Sql, head: Head, now: datetime) -> None:
        self.sql = sql
        self.head = head
        self.now = head.not_before(now)
        self.zone = zone_of(now)
        self.scope = head.id
        """The value of the `scope` column in every table."""

        self.reaches: Callable[[str], bool] = lambda scope: True
        """Whether its reader may be shown the shared scope with this name."""

        self.memo: dict[object, Any] = {}
        """What a view has read or worked out, kept until the transaction ends."""

    def time(self, micros: int) -> datetime:
        """A time that a table holds, which a caller may have given, as this scope sees it."""
        return as_given(from_micros(micros), self.zone)

    def ref(self, id: str) -> Ref:
        """How lineage names this scope's record `id`."""
        return Ref(self.head.uid, id)

    def new_id(self, type: str, key: str | None) -> str:
        """A random id or, given a key, its keyed hash, which outlives erasure as a tombstone."""
        if key is None:
            noise = os.urandom(ID_LENGTH)
        else:
            message = f"{type}\n{key}".encode("utf-8", "surrogatepass")
            noise = hmac.digest((self.head.secret or "").encode(), message, "sha256")
        return noise[:ID_LENGTH].translate(_LETTERS).decode()

    def event(self, id: str) -> Event | None:
        """The event with this id, if the scope has one."""
        return self.events_by_id([id]).get(id)

    def events_by_id(self, ids: Sequence[str]) -> dict[str, Event]:
        """The events that have these ids. Unknown ids are left out."""
        return {
            event.id: event
            for batch in batches(list(filter(is_id, ids)))
            # Without the ORDER BY, SQLite scans the whole scope for a long list of ids.
            for event in self._events_where(f"e.id IN ({marks(batch)}) ORDER BY e.id", *batch)
        }

    def events_by_seq(self, seqs: Sequence[int]) -> dict[int, Event]:
        """The events at these places in the sequence."""
        if not seqs:
            return {}
        found = self._events_where(f"e.seq {self.sql.among} ORDER BY e.seq", self.sql.packed(seqs))
        return {event.seq: event for event in found}

    def events(self, after: int = 0) -> Iterator[Event]:
        """Every event past `after`, oldest first."""
        while page := self._events_where(f"e.seq > ? ORDER BY e.seq LIMIT {_PAGE}", after):
            yield from page
            after = page[-1].seq

    def latest_events(self, limit: int, before: int | None = None) -> list[Event]:
        """The last `limit` events ahead of `before`, newest first."""
        end = self.head.seq + 1 if before is None else before
        return self._events_where("e.seq < ? ORDER BY e.seq DESC LIMIT ?", end, limit)

    def _events_where(self, condition: str, *values: object) -> list[Event]:
        rows = self.sql.rows(f"{_EVENTS} AND {condition}", self.scope, *values)
        return [self._decode(row) for row in rows]

    def _decode(self, row: Row) -> Event:
        seq, id, type, recorded_at, trust, lineage, payload_hash, body = row
        try:
            # A copy of the past is stored without hashes.
            checked = self.checks_payloads and body is not None and payload_hash != GENESIS
            if checked and body_hash(body) != payload_hash:
                raise ValueError
            envelope = (seq, id, type, local(from_micros(recorded_at), self.zone), Trust(trust))
            payload = None if body is None else json.loads(body)
            return Event(self.head.uid, *envelope, Lineage.decode(lineage), payload)
        except (ValueError, TypeError, AttributeError, OverflowError):
            named = f"event {seq} ({id})" if isinstance(seq, int) and is_id(id) else "an event"
            raise StorageError(f"{named} is damaged; run `evoca verify`") from None


class Transaction(Snapshot):
    """A snapshot that can append. Events and the views' rows commit together or not at all."""

    def __init__(self, sql: Sql, head: Head, now: datetime, views: Sequence["View"]) -> None:
        super().__init__(sql, head, now)
        self._views, self._followers = views, _following_events(*views)
        self._saved_seq = head.seq

    def append(
        self,
        type: str,
        payload: Payload,
        *,
        trust: Trust = Trust.OPERATOR,
        id: str | None = None,
        lineage: Lineage | None = None,
    ) -> Event:
        """Add an event and update every view. Records go through the gate, which calls this."""
        salted: Payload = {"salt": os.urandom(12).hex(), **payload}
        if self.zone and (offset := self.now.utcoffset()):
            salted["utc_offset"] = offset // _MINUTE  # a view may read this, but not the zone
        body = to_json(salted)
        if len(body) > MAX_PAYLOAD:
            raise InvalidInput(
                f"the record takes {len(body):,} characters; the limit is {MAX_PAYLOAD:,}"
            )
        id, lineage = id or self.new_id(type, None), lineage or Lineage()
        event = Event(self.head.uid, self.head.seq + 1, id, type, self.now, trust, lineage, salted)
        self.store(event, body_hash(body), body)
        self._update_views(event)
        return event

    def store(self, event: Event, payload_hash: bytes, body: str | None) -> None:
        """Add an event to the end of the chain, without updating the views."""
        head, envelope = self.head, event.envelope
        head.hash = events.envelope_hash(head.hash, payload_hash, event.scope, *envelope)
        head.seq, head.recorded_at = event.seq, to_micros(event.recorded_at)
        self.sql.insert("events", (self.scope, *envelope, payload_hash, head.hash))
        if body is not None:
            self.sql.insert("payloads", (self.scope, event.seq, body))

    def erase_payloads(self, seqs: Sequence[int]) -> None:
        """Delete payloads that no view holds any more, and record that this was meant."""
        self.append(events.PAYLOADS_ERASED, {"seqs": sorted(seqs)})
        statement = f"DELETE FROM payloads WHERE scope = ? AND seq {self.sql.among}"
        self.sql.run(statement, self.scope, self.sql.packed(seqs))
        self._erase_replies()

    def erase_scope(self) -> None:
        """Delete every payload, every derived row and the scope's name. The envelopes stay."""
        self.append(events.SCOPE_ERASED, {})
        self._clear_views()
        self.sql.run("DELETE FROM payloads WHERE scope = ?", self.scope)
        self._erase_replies()
        # A token for this scope must not open the next one to take its name. A pattern stays.
        statement = f"DELETE FROM token_scopes WHERE name = {_SCOPE_NAME} AND name NOT LIKE '%*'"
        self.sql.run(statement, self.scope)
        self.sql.run("UPDATE scopes SET name = NULL, secret = NULL WHERE id = ?", self.scope)

    def replay(self) -> None:
        """Build the scope's views again from its events."""
        self._clear_views()
        for event in self.events():
            self._update_views(event)
            if event.seq % 2000 == 0:
                self.sql.flush()
                self.memo.clear()

    def finish(self) -> None:
        """Save the end of the chain."""
        if self.head.seq != self._saved_seq:
            statement = "UPDATE scopes SET head = ?, hash = ? WHERE id = ?"
            self.sql.flush_and_run(statement, self.head.seq, self.head.hash, self.scope)

    def _erase_replies(self) -> None:
        """The responses that the server has saved for a retry may quote what is being erased."""
        statement = f"UPDATE replies SET scope = NULL, sealed = NULL WHERE scope = {_SCOPE_NAME}"
        self.sql.run(statement, self.scope)

    def _update_views(self, event: Event) -> None:
        for view in self._followers:
            view.apply(self, event)

    def _clear_views(self) -> None:
        self.memo.clear()
        for view in self._views:
            view.clear(self)


class View:
    """Owns some tables, each with a `scope` column, and keeps them in step with the events.

    A view reads no clock, model or policy, so replaying a scope's events gives the same rows.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the tables, or what goes in them, change. Opening a store then rebuilds."""

    schema: ClassVar[tuple[str, ...]] = ()

    @property
    def tables(self) -> list[str]:
        """The derived tables: those that `schema` creates, unless with IF NOT EXISTS."""
        return re.findall(r"CREATE TABLE (?!IF )(\w+)", " ".join(self.schema))

    def apply(self, tx: Transaction, event: Event) -> None:
        """Take in one event. Every view is given every event, erased ones included."""

    def clear(self, tx: Transaction) -> None:
        """Delete the scope's rows."""
        for table in self.tables:
            tx.sql.run(f"DELETE FROM {table} WHERE scope = ?", tx.scope)


@lru_cache(maxsize=16)
def _following_events(*views: View) -> list[View]:
    """The views that have an `apply`. Most are kinds, which hear only of their own records."""
    return [view for view in views if type(view).apply is not View.apply]


def is_id(text: object) -> bool:
    """Whether `text` has the form of an event's id."""
    return isinstance(text, str) and len(text) == ID_LENGTH and text.isascii() and text.isalpha()


def recreate_views(sql: Sql, views: Sequence[View]) -> None:
    """Drop every derived table, and create those of `views`, empty."""
    for owned in sql.column("SELECT owns FROM evoca_views"):
        for table in json.loads(owned):
            sql.run(f"DROP TABLE IF EXISTS {table}")
    sql.run("DELETE FROM evoca_views")
    for view in views:
        for statement in view.schema:
            sql.define(statement)
        sql.insert("evoca_views", (view.name, view.version, json.dumps(view.tables)))
