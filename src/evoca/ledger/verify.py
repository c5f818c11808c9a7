"""Check that no event was altered, removed or reordered, and that the views match the events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from evoca.ledger.events import GENESIS, PAYLOADS_ERASED, SCOPE_ERASED, body_hash, envelope_hash
from evoca.ledger.ledger import Ledger, all_heads
from evoca.ledger.snapshot import Head
from evoca.ledger.transaction import Transaction
from evoca.limits import brief
from evoca.storage.database import Sql

MAX_PROBLEMS = 100
"""For each scope."""


@dataclass(frozen=True, slots=True)
class Verification:
    """What `verify` checked, and a sentence for each problem that it found."""

    scopes: int
    events: int
    problems: list[str]

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


class StoredEvent(NamedTuple):
    """An event's columns as they are, with nothing decoded or assumed."""

    seq: int
    id: str
    type: str
    recorded_at: int
    trust: int
    lineage: str
    payload_hash: bytes
    hash: bytes
    body: str | None


def stored_events(sql: Sql, head: Head) -> Iterator[StoredEvent]:
    """A scope's events, oldest first."""
    after = 0
    while rows := sql.rows(
        """SELECT e.seq, e.id, e.type, e.recorded_at, e.trust, e.lineage, e.payload_hash, e.hash,
            p.body
        FROM events e LEFT JOIN payloads p ON p.scope = e.scope AND p.seq = e.seq
        WHERE e.scope = ? AND e.seq > ? ORDER BY e.seq LIMIT 500""",
        head.id,
        after,
    ):
        yield from map(StoredEvent._make, rows)
        after = rows[-1][0]


def verify(ledger: Ledger, *, views: bool = False) -> Verification:
    """Check every chain and, with `views`, compare each derived table with a replay."""
    with ledger.database.read() as sql:
        heads = all_heads(sql)
        problems = [problem for name, head in heads for problem in check_chain(sql, name, head)]
        strays = sql.value("SELECT count(*) FROM events WHERE scope NOT IN (SELECT id FROM scopes)")
    if strays:
        problems.append(f"{strays} events belong to a scope that has been removed")
    if views and not problems:
        for name, _ in heads:
            if name is not None:
                problems += _check_views(ledger, name)
    scopes = sum(1 for name, _ in heads if name)
    return Verification(scopes, sum(head.seq for _, head in heads), problems)


def check_chain(sql: Sql, name: str | None, head: Head) -> list[str]:
    """What is wrong with one scope's chain."""
    label = f"erased scope {head.uid}" if name is None else f"scope {brief(name)}"
    return [f"{label}: {problem}" for problem in islice(_problems(sql, name, head), MAX_PROBLEMS)]


def _problems(sql: Sql, name: str | None, head: Head) -> Iterator[str]:
    previous, last = GENESIS, 0
    without_payload: dict[int, str] = {}
    for event in stored_events(sql, head):
        place = f"event {event.seq} ({event.id})"
        if event.seq != last + 1:
            yield f"event {last + 1} is missing, before {place}"
        elif not _is_sound(event, head, previous):
            yield f"{place} has an altered envelope"
        if event.body is None:
            without_payload[event.seq] = place
        elif not isinstance(event.body, str) or body_hash(event.body) != event.payload_hash:
            yield f"{place} has an altered payload"
        elif event.type == PAYLOADS_ERASED:
            for seq in json.loads(event.body)["seqs"]:
                if without_payload.pop(seq, None) is None:
                    yield f"event {seq} was erased, but has a payload again"
        elif event.seq == 1:
            created = json.loads(event.body)
            if (created.get("name"), created.get("secret")) != (name, head.secret):
                yield f"its name or key differs from what {place} recorded"
        if event.type == SCOPE_ERASED:
            without_payload.clear()
        previous, last = event.hash, event.seq
    for place in without_payload.values():
        yield f"{place} has lost its payload, and no erasure accounts for it"
    if last != head.seq:
        yield f"the chain ends at event {last}, but should end at event {head.seq}"
    elif previous != head.hash:
        yield f"the hash of event {last} is not the one that the scope recorded"


def _is_sound(event: StoredEvent, head: Head, previous: bytes) -> bool:
    if not (isinstance(previous, bytes) and isinstance(event.payload_hash, bytes)):
        return False
    fields = (head.uid, event.seq, event.id, event.type, event.recorded_at, event.trust)
    return event.hash == envelope_hash(
        previous, *fields, event.lineage, payload_hash=event.payload_hash
    )


class _RollBack(Exception):
    """Undoes the trial replay."""


def _check_views(ledger: Ledger, name: str) -> list[str]:
    tables = [table for view in ledger.views for table in view.tables]
    try:
        with ledger.write(name) as tx:
            live = [_fingerprint(tx, table) for table in tables]
            tx.replay()
            replayed = [_fingerprint(tx, table) for table in tables]
            raise _RollBack
    except _RollBack:
        return [
            f"scope {brief(name)}: the table {table} differs from the events; run `evoca rebuild`"
            for table, before, after in zip(tables, live, replayed, strict=True)
            if before != after
        ]


def _fingerprint(tx: Transaction, table: str) -> int:
    """The same for the same rows in any order."""
    rows = tx.sql.rows(f"SELECT * FROM {table} WHERE scope = ?", tx.scope)
    return sum(hash(repr(row)) for row in rows)
