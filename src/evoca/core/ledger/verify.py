"""Find damage in a store: in its file, its chains of events, and the tables derived from them.

Nothing here assumes that a row is as it was written, and no problem quotes stored text.

One scope at a time is replayed in memory, so a check takes about as long as a rebuild, and memory
in proportion to the largest scope.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from evoca.base.clock import system_clock
from evoca.base.errors import DamagedStore, EvocaError, StorageError
from evoca.base.limits import brief
from evoca.core.ledger import events
from evoca.core.ledger.events import body_hash, envelope_hash
from evoca.core.ledger.transaction import Head, Transaction, View, is_id, recreate_views
from evoca.core.storage import open_database
from evoca.core.storage.database import Database, Row, Sql, from_column
from evoca.core.storage.migrations import migrate

BAD_ROW_ERRORS = (
    LookupError, ValueError, TypeError, AttributeError, ArithmeticError, AssertionError,
    StopIteration, RuntimeError,
)  # fmt: skip
"""What code raises when a row is not as it was written."""

_PROBLEMS_PER_SCOPE = 100
_PAGE = 500
_ENVELOPE = "e.seq, e.id, e.type, e.recorded_at, e.trust, e.lineage, e.payload_hash, e.hash"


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

    @property
    def has_sound_body(self) -> bool:
        """Whether the event has a payload, and it is the one that was written."""
        return isinstance(self.body, str) and body_hash(self.body) == self.payload_hash


def verify(database: Database, views: Sequence[View], *, whole_index: bool) -> Verification:
    """Check one snapshot of the store. With `whole_index`, the search index must lack no row."""
    scopes = count = 0
    problems: list[str] = []
    try:
        with _replica(views) as replica, database.read() as sql:
            heads = stored_heads(sql)
            scopes, count = sum(1 for name, _ in heads if name), sum(h.seq for _, h in heads)
            for name, head in heads:
                broken = check_chain(stored_events(sql, head), name, head)
                problems += broken or replica.check_views(sql, name, head, whole_index)
            problems += _orphaned_events(sql)
            problems += replica.check_schema(sql)
            problems += sql.file_problems()
    except DamagedStore as error:  # being closed, locked or out of reach is not damage
        problems.append(str(error))
    return Verification(scopes, count, problems)


def first_problem(
    database: Database, views: Sequence[View], scope: str | None, *, replay: bool = True
) -> str | None:
    """The first problem in `scope` and the shared scopes that it may read; given `None`, in any.

    Without `replay`, the derived tables are not checked.
    """
    with _replica(views) as replica, database.read() as sql:
        shared = sql.rows_if_sound("SELECT scope FROM events WHERE type = 'scope.shared'") or ()
        for name, head in stored_heads(sql):
            if scope in (None, name) or (head.id,) in shared or not head.hash:
                problems = check_chain(stored_events(sql, head), name, head)
                if replay and not problems:
                    problems = replica.check_views(sql, name, head, whole_index=True)
                if problems:
                    return problems[0]
        return next(iter(sql.file_problems()), None)


def require_sound_events(database: Database) -> None:
    """Raise `StorageError` unless every chain is whole, as it must be for a rebuild."""
    with database.read() as sql:
        problems = _orphaned_events(sql)
        for name, head in stored_heads(sql):
            problems += check_chain(stored_events(sql, head), name, head)
    if problems:
        raise StorageError(f"the ledger does not verify, so it was not replayed: {problems[0]}")


def check_chain(chain: Iterable[StoredEvent], name: str | None, head: Head) -> list[str]:
    """What is wrong with one scope's chain. It stops reading `chain` once it has found enough."""
    found = islice(_chain_problems(chain, name, head), _PROBLEMS_PER_SCOPE)
    return [f"{_label(name, head)}: {problem}" for problem in found]


def stored_heads(sql: Sql) -> list[tuple[str | None, Head]]:
    """Each scope's name and head, oldest first. An erased scope has no name.

    A scope whose row is damaged is found through the index of ids, with no name and no hash.
    """
    statement = "SELECT name, id, uid, secret, head, hash FROM scopes"
    rows = sql.rows_if_sound(f"{statement} ORDER BY id")
    if rows is None or not all(map(_is_scope_row, rows)):
        rows = []
        for id, uid in sorted(sql.rows("SELECT id, uid FROM scopes ORDER BY uid")):
            found = sql.rows_if_sound(f"{statement} WHERE id = ?", id) or ()
            last = sql.value("SELECT max(seq) FROM events WHERE scope = ?", id)
            rows += list(filter(_is_scope_row, found)) or [(None, id, uid, None, last or 0, b"")]
    return [(None if name is None else from_column(name), Head(*head)) for name, *head in rows]


def stored_events(sql: Sql, head: Head) -> Iterator[StoredEvent]:
    """Those of a scope's events that can be read, oldest first."""
    after = 0
    while True:
        rows = sql.rows_if_sound(
            f"""SELECT {_ENVELOPE}, p.body
            FROM events e LEFT JOIN payloads p ON p.scope = e.scope AND p.seq = e.seq
            WHERE e.scope = ? AND e.seq > ? ORDER BY e.seq LIMIT {_PAGE}""",
            head.id,
            after,
        )
        page = range(after + 1, after + 1 + _PAGE)
        if rows is not None and [row[0] for row in rows] == list(page[: len(rows)]):
            yield from map(StoredEvent._make, rows)
            if len(rows) < _PAGE:
                return
        else:
            yield from filter(None, (_stored_event(sql, head, seq) for seq in page))
            if page[-1] >= head.seq:
                return
        after = page[-1]


class _Replica:
    """An empty store in memory, into which each scope is replayed. The real one is not locked."""

    def __init__(self, scratch: Sql, views: Sequence[View]) -> None:
        self._scratch, self._views = scratch, views
        self._columns = {
            table: ", ".join(scratch.column("SELECT name FROM pragma_table_info(?)", table))
            for table in sorted(scratch.tables())
        }

    def check_schema(self, sql: Sql) -> Iterator[str]:
        """Which of the tables that a store should have cannot be read."""
        for table, columns in self._columns.items():
            # The rows of the ledger and its views have been read, scope by scope.
            limit = "LIMIT 0" if "scope," in columns and table != "replies" else ""
            if sql.rows_if_sound(f"SELECT {columns} FROM {table} {limit}") is None:
                yield f"the table {table} cannot be read"
        owned = {(view.name, json.dumps(view.tables)) for view in self._views}
        if set(sql.rows_if_sound("SELECT name, owns FROM evoca_views") or ()) != owned:
            yield "the list of derived tables is damaged"

    def check_views(self, sql: Sql, name: str | None, head: Head, whole_index: bool) -> list[str]:
        """Which derived tables differ from a replay of a sound chain.

        Unless `whole_index`, postings may be missing: that costs a search hits, but fails no read.
        """
        if name is None:
            return []
        derived = [table for view in self._views for table in view.tables]
        self._scratch.flush()
        self._scratch.run("SAVEPOINT trial")
        try:
            for event in stored_events(sql, head):
                self._scratch.insert("events", (head.id, *event[:-1]))
                if event.body is not None:
                    self._scratch.insert("payloads", (head.id, event.seq, event.body))
            Transaction(self._scratch, replace(head), system_clock(), self._views).replay()
            wrong = [table for table in derived if self._differs(sql, table, head, whole_index)]
        except (EvocaError, *BAD_ROW_ERRORS) as error:
            return [f"{_label(name, head)}: its events do not replay ({type(error).__name__})"]
        finally:
            self._scratch.flush()
            self._scratch.run("ROLLBACK TO trial")
            self._scratch.run("RELEASE trial")
        advice = "differs from the events; run `evoca rebuild`"
        return [f"{_label(name, head)}: the table {table} {advice}" for table in wrong]

    def _differs(self, sql: Sql, table: str, head: Head, whole_index: bool) -> bool:
        statement = f"SELECT {self._columns[table]} FROM {table} WHERE scope = ?"
        live = sql.rows_if_sound(statement, head.id)
        replayed = self._scratch.rows(statement, head.id)
        if live is None or not set(replayed).issuperset(live):
            return True
        return len(live) != len(replayed) and (whole_index or table != "postings")


@contextmanager
def _replica(views: Sequence[View]) -> Iterator[_Replica]:
    with closing(open_database(":memory:")) as database:
        migrate(database)
        with database.write() as scratch:
            recreate_views(scratch, views)
            yield _Replica(scratch, views)


def _chain_problems(chain: Iterable[StoredEvent], name: str | None, head: Head) -> Iterator[str]:
    previous, last = events.GENESIS, 0
    without_payload: dict[int, str] = {}
    for event in chain:
        place = f"event {event.seq}{f' ({event.id})' if is_id(event.id) else ''}"
        if event.seq != last + 1:
            yield f"event {last + 1} is missing, before {place}"
        elif not _has_sound_envelope(event, head, previous):
            yield f"{place} has an altered envelope"
        if event.body is None:
            without_payload[event.seq] = place
        elif not event.has_sound_body:
            yield f"{place} has an altered payload"
        elif event.type == events.PAYLOADS_ERASED:
            for seq in json.loads(event.body).get("seqs", ()):
                if without_payload.pop(seq, None) is None:
                    yield f"event {seq} was erased, but has a payload again"
        elif event.seq == 1:
            created = json.loads(event.body)
            if (created.get("name"), created.get("secret")) != (name, head.secret):
                yield f"its name or key differs from what {place} recorded"
        if event.type == events.SCOPE_ERASED:
            without_payload.clear()
        previous, last = event.hash, event.seq
    for place in without_payload.values():
        yield f"{place} has lost its payload, and no erasure accounts for it"
    if last != head.seq:
        yield f"the chain ends at event {last}, but should end at event {head.seq}"
    elif previous != head.hash:
        yield f"the hash of event {last} is not the one that the scope recorded"


def _has_sound_envelope(event: StoredEvent, head: Head, previous: bytes) -> bool:
    hashes = (previous, event.payload_hash)
    are_bytes = all(isinstance(each, bytes) for each in hashes)
    return are_bytes and event.hash == envelope_hash(*hashes, head.uid, *event[:6])


def _is_scope_row(row: Row) -> bool:
    return all(map(isinstance, row, (str | None, int, str, str | None, int, bytes)))


def _stored_event(sql: Sql, head: Head, seq: int) -> StoredEvent | None:
    where = "WHERE scope = ? AND seq = ?"
    envelope = sql.rows_if_sound(f"SELECT {_ENVELOPE} FROM events e {where}", head.id, seq)
    if not envelope or envelope[0][0] != seq:
        return None
    body = sql.rows_if_sound(f"SELECT body FROM payloads {where}", head.id, seq)
    if body is None:
        raw = sql.rows_if_sound(f"SELECT CAST(body AS BLOB) FROM payloads {where}", head.id, seq)
        body = [(raw[0][0].decode(errors="replace") if raw and raw[0][0] else "",)]
    return StoredEvent._make((*envelope[0], body[0][0] if body else None))


def _orphaned_events(sql: Sql) -> list[str]:
    count = sql.value("SELECT count(*) FROM events WHERE scope NOT IN (SELECT id FROM scopes)")
    return [f"{count} events belong to a scope that has been removed"] if count else []


def _label(name: str | None, head: Head) -> str:
    return f"erased scope {head.uid}" if name is None else f"scope {brief(name)}"
