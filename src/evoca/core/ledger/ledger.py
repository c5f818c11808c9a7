"""Open a store, hand out snapshots and transactions, and keep each scope's time in order.

`Snapshot` hides a small difference, by taking the time of the scope's last event. This module
handles a large one, and asks the database's clock which side is wrong.

If the scope's last event is up to `SKEW` ahead, or is not in the future by the database's clock,
its time is taken as the present; only a program's own `clock=` may back-date past it. If both
clocks put it in the future, the next write re-dates it with an event of its own, so no envelope
changes, and until then its facts have not begun.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta

from evoca.base.clock import Clock, from_micros, system_clock, to_micros
from evoca.base.errors import EvocaError, InvalidInput, StorageError
from evoca.base.limits import brief
from evoca.base.zones import local
from evoca.core.ledger import transaction, verify
from evoca.core.ledger.events import GENESIS, SCOPE_CREATED, Event
from evoca.core.ledger.transaction import HEAD_COLUMNS, SKEW, Head, Snapshot, Transaction, View
from evoca.core.ledger.verify import BAD_ROW_ERRORS, first_problem, stored_heads
from evoca.core.storage.database import Database, Sql, from_column, to_column
from evoca.core.storage.migrations import migrate

REDATED = "events.redated"

_MOST_REDATED = timedelta(days=1)
"""When more history than this lies in the future, it is the machine's clock that is wrong."""


class Redatings(View):
    """The times that reads give to events in place of those in their envelopes."""

    name = "redatings"
    schema = (
        """CREATE TABLE redatings (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, at BIGINT NOT NULL,
            PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
    )

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.type == REDATED and event.payload:
            for seq in range(event.payload["after"] + 1, event.seq):
                self.move(tx, seq, to_micros(event.recorded_at))

    def move(self, tx: Transaction, seq: int, at: int) -> None:
        """Give one event another time."""
        tx.sql.run("DELETE FROM redatings WHERE scope = ? AND seq = ?", tx.scope, seq)
        tx.sql.insert("redatings", (tx.scope, seq, at))


def _redate_the_future(tx: Transaction) -> None:
    """Bring the scope's last events back to now, if a clock that was far ahead dated them."""
    last = tx.head.time
    if last is None or last <= tx.now:
        return
    horizon = max(tx.now, _database_time(tx)) + SKEW
    after, before = tx.head.seq, tx.now
    while after:
        [event] = tx.latest_events(1, after + 1)
        if event.recorded_at <= horizon:
            before = event.recorded_at
            break
        if last - event.recorded_at > _MOST_REDATED:
            return
        after -= 1
    if after < tx.head.seq:
        now, tx.now = tx.now, max(tx.now, before)
        tx.append(REDATED, {"after": after})
        tx.now = tx.head.not_before(now)


def _database_time(snapshot: Snapshot) -> datetime:
    return from_micros(snapshot.sql.value(f"SELECT {snapshot.sql.now_micros}"))


STORE_SCOPE = ""
"""Holds what belongs to the whole store, such as its policy. No caller's scope has this name."""

before_upgrade: ContextVar[Callable[[], None]] = ContextVar("before_upgrade", default=lambda: None)
"""Called when opening a store is about to rebuild its tables, which is slow for a large one."""


class Ledger:
    """A database in the current format, with `views` up to date."""

    def __init__(self, database: Database, views: Sequence[View], clock: Clock) -> None:
        self.database = database
        self.views = views
        self._clock = clock
        self.choose_zone: Callable[[str | None], str | None] = lambda stored: stored
        """Gives the zone that a scope is seen in, from the one that it has stored."""

        self._unusable: str | None = None
        try:
            migrate(database)
            self._upgrade_views()
        except BAD_ROW_ERRORS:
            raise StorageError(f"the format's own tables in {database.label} are damaged") from None

    def now(self) -> datetime:
        """The clock's time, in UTC."""
        time = self._clock()
        if not isinstance(time, datetime):
            raise InvalidInput(f"the clock must return a datetime, not {brief(time)}")
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)

    def zone_for(self, head: Head) -> str | None:
        """The zone of this scope's times, or `None` for UTC."""
        zone = self.choose_zone(head.timezone)
        return None if zone == "UTC" else zone

    @contextmanager
    def read(self, scope: str) -> Iterator[Snapshot]:
        """A snapshot of `scope`. One that was never written to is empty, and is not created."""
        with self._reporting_damage(scope), self.database.read() as sql:
            head = find_head(sql, scope) or Head()
            snapshot = Snapshot(sql, head, local(self.now(), self.zone_for(head)))
            self._adopt_last_time(snapshot)
            yield snapshot

    @contextmanager
    def write(self, scope: str) -> Iterator[Transaction]:
        """A transaction on `scope`, which is created on first use."""
        with self._reporting_damage(scope), self.database.write() as sql:
            while (head := find_head(sql, scope, lock=True)) is None:
                sql.run(
                    """INSERT INTO scopes (uid, name, secret, head, hash) VALUES (?, ?, ?, 0, ?)
                    ON CONFLICT (name) DO NOTHING""",
                    os.urandom(8).hex(),
                    to_column(scope),
                    os.urandom(16).hex(),
                    GENESIS,
                )
            tx = self.transaction(sql, head)
            if head.seq == 0:
                tx.append(SCOPE_CREATED, {"name": scope, "secret": head.secret})
            yield tx
            tx.finish()

    def transaction(self, sql: Sql, head: Head) -> Transaction:
        """A transaction on a scope whose lock the caller holds. The caller must `finish` it."""
        if head.seq and head.recorded_at is None:
            # On PostgreSQL, a statement that waited for the lock cannot see its holder's events.
            statement = "SELECT recorded_at FROM events WHERE scope = ? AND seq = ?"
            head.recorded_at = sql.value(statement, head.id, head.seq)
        tx = Transaction(sql, head, local(self.now(), self.zone_for(head)), self.views)
        self._adopt_last_time(tx)
        _redate_the_future(tx)
        return tx

    def scopes(self) -> list[str]:
        """The names of the callers' scopes, sorted."""
        with self._reporting_damage(None), self.database.read() as sql:
            names = sql.column("SELECT name FROM scopes WHERE name <> '' ORDER BY name")
            return [from_column(name) for name in names]

    def rebuild(self) -> None:
        """Build every derived table again. Raises `StorageError` if the events were altered."""
        verify.require_sound_events(self.database)
        with self._reporting_damage(None), self.database.write(alone=True) as sql:
            self._rebuild(sql)

    def _adopt_last_time(self, snapshot: Snapshot) -> None:
        """Take the time of the scope's last event, if that is later and is not in the future."""
        # A program's own clock may be back-dating on purpose.
        last = snapshot.head.time if self._clock is system_clock else None
        if last and snapshot.now < last <= _database_time(snapshot) + SKEW:
            snapshot.now = local(last, snapshot.zone)

    def _upgrade_views(self) -> None:
        with self.database.read() as sql:
            if self._views_are_current(sql):
                return
        before_upgrade.get()()
        try:
            with self.database.write(alone=True) as sql:
                if not self._views_are_current(sql):
                    self._rebuild(sql)
        except (StorageError, *BAD_ROW_ERRORS):
            # A damaged store must still open, or what is sound in it could not be exported.
            if (problem := first_problem(self.database, self.views, None, replay=False)) is None:
                raise
            self._unusable = f"the store is damaged ({problem}); export it, and salvage the export"

    def _views_are_current(self, sql: Sql) -> bool:
        """Whether the stored tables are our views'. Raises `StorageError` if they are newer."""
        ours = {view.name: view.version for view in self.views}
        stored: dict[str, int] = dict(sql.rows("SELECT name, version FROM evoca_views"))
        if newer := [name for name, version in stored.items() if version > ours.get(name, 0)]:
            raise StorageError(
                f"{self.database.label} was last opened by a newer Evoca (its '{newer[0]}' tables "
                "are newer than this version knows). Upgrade Evoca to open it"
            )
        return stored == ours

    def _rebuild(self, sql: Sql) -> None:
        transaction.recreate_views(sql, self.views)
        for name, head in stored_heads(sql):
            if name is not None:
                tx = Transaction(sql, head, self.now(), self.views)
                tx.checks_payloads = False  # one altered letter must not stop an upgrade
                tx.replay()
                sql.flush()

    @contextmanager
    def _reporting_damage(self, scope: str | None) -> Iterator[None]:
        """Turn an unexpected error into a `StorageError`, if the scope proves to be damaged."""
        if self._unusable:
            raise StorageError(self._unusable)
        try:
            yield
        except BAD_ROW_ERRORS as error:
            is_meant = isinstance(error, EvocaError)
            if is_meant or (problem := first_problem(self.database, self.views, scope)) is None:
                raise
            raise StorageError.detailed("the store is damaged", problem) from None


def find_head(sql: Sql, scope: str, *, lock: bool = False) -> Head | None:
    """The head of the scope with this name, if it exists."""
    statement = f"SELECT {HEAD_COLUMNS} FROM scopes WHERE name = ?{sql.for_update if lock else ''}"
    row = sql.row(statement, to_column(scope))
    return None if row is None else Head(*row)
