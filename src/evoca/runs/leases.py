"""Leases: which worker may advance a run, and the fence that every write of that run passes.

A lease runs on the database's clock, which all workers share.

A worker that is paused between checking its lease and entering a step may, on waking, call a
function whose result another worker has journalled meanwhile. Nothing of that call commits.
"""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from evoca.base.clock import to_micros
from evoca.base.trust import Trust
from evoca.core.gate.access import Store
from evoca.core.gate.kind import Kind
from evoca.core.gate.policy import Policy, policy_in
from evoca.core.gate.records import Receipt
from evoca.core.ledger.events import SCOPE_ERASED, Event
from evoca.core.ledger.ledger import STORE_SCOPE, Ledger
from evoca.core.ledger.transaction import HEAD_COLUMNS, Head, Snapshot, Transaction
from evoca.core.storage.database import Sql, from_column, marks, to_column
from evoca.runs.journal import READY

QUEUED = "queued"
"""The token of a run that was handed to Temporal, and that no worker has leased yet."""

RUNS_AND_LEASES = "runs r LEFT JOIN run_leases l ON l.scope = r.scope AND l.run = r.run"

_OF_LEASE = "WHERE scope = ? AND run = ? AND token = ?"
_POLICY_VERSION = f"(SELECT head FROM scopes WHERE name = '{STORE_SCOPE}')"


class Halt(BaseException):
    """Unwinds a workflow that must not go on here. `except Exception` does not catch it."""


class Address(NamedTuple):
    """Where a run is, as opaque ids that reveal nothing of it."""

    scope: str
    """The scope's opaque id, which a new scope of the same name does not share."""

    run: str


class LeaseKey(NamedTuple):
    """What identifies one lease in the table."""

    scope: int
    run: str
    token: str

    def delete(self, sql: Sql) -> None:
        """Give the lease up, unless another worker has taken it."""
        sql.run(f"DELETE FROM run_leases {_OF_LEASE}", *self)


class Lease:
    """A worker's right to advance one run, with the entry at which it knows the journal to end."""

    def __init__(self, store: Store, scope: str, tx: Transaction, run: str, seconds: float) -> None:
        self.store, self.scope, self.run, self.seconds = store, scope, run, seconds
        self.address = Address(tx.head.uid, run)
        self._policy_version = tx.sql.value(f"SELECT {_POLICY_VERSION}")
        self.policy = policy_in(tx)
        """As it was when the lease was taken. It only predicts receipts; the gate decides."""

        self.new_id = tx.new_id
        self.held = True
        self._renewed = time.monotonic()
        self.key = _take(tx, run, seconds, token=os.urandom(12).hex())
        self.entry = self._latest_entry(tx)
        self._entry_trust: Trust | None = None
        self._fenced_at: int | None = tx.head.seq

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """The scope, locked. Raises `Halt` if the run was taken over, cancelled or erased."""
        ledger = self.store.ledger
        with ledger.database.write() as sql:
            # Round trips are most of a step's cost, so one statement locks the scope, checks the
            # lease, and shows whether anything else has happened since the last step.
            row = sql.row(
                f"""SELECT {_POLICY_VERSION}, {HEAD_COLUMNS}
                FROM scopes s JOIN run_leases l ON l.scope = s.id
                WHERE s.id = ? AND l.run = ? AND l.token = ?{sql.for_update}""",
                *self.key,
            )
            if row is None:
                raise Halt
            tx = ledger.transaction(sql, Head(*row[1:]))
            if row[0] == self._policy_version:
                tx.memo[Policy] = self.policy
            if tx.head.seq != self._fenced_at:
                self.fence(tx)
            elif self._entry_trust is not None:
                tx.memo[Trust, self.entry] = self._entry_trust
            yield tx
            tx.finish()

    def appended(self, entry: Receipt, head: int | None) -> None:
        """Note the journal's new end, and the scope's `head` if the run is known to stand there."""
        self.entry, self._entry_trust, self._fenced_at = entry.id, entry.trust, head

    def fence(self, snapshot: Snapshot) -> None:
        """Raise `Halt` unless the lease is ours and nobody else has written to the journal."""
        if self._latest_entry(snapshot) != self.entry:
            raise Halt

    def confirm(self) -> None:
        """Raise `Halt` unless the lease is still ours. It asks only after a pause or an outage."""
        if self.held and time.monotonic() - self._renewed > self.seconds / 2:
            self.renew()
        if not self.held:
            raise Halt

    def renew(self) -> None:
        """Extend the lease, or learn that it was lost."""
        asked = time.monotonic()
        with self.store.ledger.database.write() as sql:
            statement = f"UPDATE run_leases SET expires = {sql.now_micros} + ? {_OF_LEASE}"
            renewed = sql.run(statement, int(self.seconds * 1e6), *self.key)
        if renewed:
            self._renewed = asked
        else:
            self.held = False

    def release(self) -> None:
        """Let any worker have the run at once."""
        if self.held:
            self.held = False
            with self.store.ledger.database.write() as sql:
                self.key.delete(sql)

    def _latest_entry(self, snapshot: Snapshot) -> str | None:
        """The id of the run's latest entry; `None` if the lease is lost, or the run has ended."""
        entry: str | None = snapshot.sql.value(
            f"""SELECT (SELECT e.entry FROM run_entries e WHERE e.scope = r.scope AND e.run = r.run
                ORDER BY e.seq DESC LIMIT 1)
            FROM {RUNS_AND_LEASES}
            WHERE r.scope = ? AND r.run = ? AND l.token = ? AND r.due_at IS NOT NULL""",
            *self.key,
        )
        return entry


def acquire(store: Store, address: Address, seconds: float) -> Lease | float | None:
    """A lease on the run; else the seconds until it is free, or `None` if waiting will not help."""
    with existing_scope(store.ledger, address.scope) as (scope, tx):
        wait = _seconds_until_free(tx, address.run)
        if wait == 0:
            return Lease(store, scope, tx, address.run, seconds)
        LeaseKey(tx.scope, address.run, QUEUED).delete(tx.sql)
        return wait


def mark_queued(ledger: Ledger, address: Address, seconds: float) -> bool:
    """If the run is due and free, keep it from being handed to Temporal again for `seconds`."""
    with existing_scope(ledger, address.scope) as (_, tx):
        if free := _seconds_until_free(tx, address.run) == 0:
            _take(tx, address.run, seconds, QUEUED)
        return free


@contextmanager
def existing_scope(ledger: Ledger, uid: str) -> Iterator[tuple[str, Transaction]]:
    """The name of the scope with this opaque id, and its lock. An erased scope is empty."""
    with ledger.database.write() as sql:
        row = sql.row(f"SELECT name, {HEAD_COLUMNS} FROM scopes WHERE uid = ?{sql.for_update}", uid)
        name, head = (row[0], Head(*row[1:])) if row and row[0] else ("", Head())
        tx = ledger.transaction(sql, head)
        yield from_column(name), tx
        tx.finish()


def due_runs(sql: Sql, workflows: Collection[str], now: int, limit: int) -> dict[Address, str]:
    """Runs that are due and that nobody holds, with their workflows: timers first, then by age."""
    names = [to_column(name) for name in workflows]
    return {
        Address(uid, run): from_column(workflow)
        for span in ((READY + 1, now), (READY, READY))
        for uid, run, workflow in sql.rows(
            f"""SELECT (SELECT uid FROM scopes WHERE id = r.scope), r.run, r.workflow
            FROM {RUNS_AND_LEASES} WHERE r.due_at BETWEEN ? AND ? AND r.workflow IN ({marks(names)})
            AND (l.token IS NULL OR l.expires <= {sql.now_micros})
            ORDER BY r.due_at, r.started_at, r.start LIMIT ?""",
            *span,
            *names,
            limit,
        )
    }


def held_runs(sql: Sql, workflows: Collection[str]) -> dict[LeaseKey, int]:
    """The leases on unfinished runs of these workflows, each with its expiry."""
    names = [to_column(name) for name in workflows]
    rows = sql.rows(
        f"""SELECT scope, run, token, expires FROM run_leases l
        WHERE (SELECT workflow FROM runs r WHERE r.scope = l.scope AND r.run = l.run
            AND r.due_at IS NOT NULL) IN ({marks(names)})""",
        *names,
    )
    return {LeaseKey(*key): expires for *key, expires in rows}


class Leases(Kind):
    """Leases follow from no event, so a replay neither compares nor drops them.

    A rebuild therefore interrupts no step. Tokens are random, so none is ever valid twice.
    """

    name = "leases"
    policy_class = None
    schema = (
        """CREATE TABLE IF NOT EXISTS run_leases (
            scope INTEGER NOT NULL, run TEXT NOT NULL, token TEXT NOT NULL,
            expires BIGINT NOT NULL, PRIMARY KEY (scope, run)) WITHOUT ROWID""",
    )

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.type == SCOPE_ERASED:
            tx.sql.run("DELETE FROM run_leases WHERE scope = ?", tx.scope)


def _seconds_until_free(snapshot: Snapshot, run: str) -> float | None:
    """How long until the run is due and nobody holds it; `None` if time alone will not do that."""
    row = snapshot.sql.row(
        f"""SELECT r.due_at, l.token, l.expires - {snapshot.sql.now_micros} FROM {RUNS_AND_LEASES}
        WHERE r.scope = ? AND r.run = ? AND r.due_at IS NOT NULL""",
        snapshot.scope,
        run,
    )
    if row is None:
        return None
    due_at, token, remaining = row
    until_due = 0 if due_at == READY else due_at - to_micros(snapshot.now)
    until_free = 0 if token in (None, QUEUED) else remaining
    return float(max(0, until_due, until_free)) / 1e6


def _take(tx: Transaction, run: str, seconds: float, token: str) -> LeaseKey:
    """Replace any lease on the run. The scope's lock orders this with the last holder's commits."""
    key = LeaseKey(tx.scope, run, token)
    tx.sql.run(
        f"""INSERT INTO run_leases VALUES (?, ?, ?, {tx.sql.now_micros} + ?)
        ON CONFLICT (scope, run) DO UPDATE
        SET token = excluded.token, expires = excluded.expires""",
        *key,
        int(seconds * 1e6),
    )
    return key
