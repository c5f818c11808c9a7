"""What waits for a person across scopes: held writes, and runs. Only scopes with some are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from evoca.api.listings import Page, Paging, cursor_at
from evoca.base.limits import check_count, check_text
from evoca.base.zones import local
from evoca.core.gate.access import Store
from evoca.core.gate.policy import check_names
from evoca.core.gate.review import IS_WAITING, Held, held_listing
from evoca.core.ledger.ledger import find_head
from evoca.core.ledger.transaction import Head, Snapshot
from evoca.core.storage.database import from_column, marks, to_column
from evoca.runs.views import RunView, load_runs

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class HeldInScope:
    """A write that waits for review, with the name of its scope."""

    scope: str
    held: Held


@dataclass(frozen=True, slots=True)
class RunInScope:
    """A run that waits, with the name of its scope."""

    scope: str
    run: RunView


def held_writes(
    store: Store, scopes: Sequence[str] | None, limit: int, cursor: str | None
) -> Page[HeldInScope]:
    """A page of the held writes, scope by scope, the oldest first."""

    def load(name: str, snapshot: Snapshot, seq: int) -> list[HeldInScope]:
        found = held_listing(snapshot, store.gate.register).load([(seq,)])
        return [HeldInScope(name, held) for held in found]

    rows = f"SELECT scope, seq AS place, seq AS item FROM records WHERE {IS_WAITING}"
    return _page(store, rows, load, scopes, limit, cursor)


def waiting_runs(
    store: Store, scopes: Sequence[str] | None, limit: int, cursor: str | None
) -> Page[RunInScope]:
    """A page of the runs that wait, scope by scope, the oldest first."""

    def load(name: str, snapshot: Snapshot, run: str) -> list[RunInScope]:
        found = load_runs(snapshot, 1, run=run, statuses=["waiting"])
        return [RunInScope(name, each.view) for each in found]

    rows = "SELECT scope, start AS place, run AS item FROM runs WHERE status = 'waiting'"
    return _page(store, rows, load, scopes, limit, cursor)


def _page(
    store: Store,
    rows: str,
    load: Callable[..., list[T]],
    scopes: Sequence[str] | None,
    limit: int,
    cursor: str | None,
) -> Page[T]:
    """`rows` selects each item's `scope`, its `place` in it, and the `item` that `load` takes."""
    paging = Paging(check_count(limit, "limit"), cursor and check_text(cursor, "cursor"))
    names = ["*"] if scopes is None else [to_column(n) for n in check_names(scopes, "scopes")]
    exact = [name for name in names if not name.endswith("*")]
    prefixes = [name[:-1] for name in names if name.endswith("*")]
    tests = [f"s.name IN ({marks(exact) or 'NULL'})"]
    tests += [f"substr(s.name, 1, {len(prefix)}) = ?" for prefix in prefixes]
    with store.ledger.database.read() as sql:
        found = sql.rows(
            f"""SELECT w.scope, w.place, s.name, w.item FROM ({rows}) w CROSS JOIN scopes s
            WHERE s.id = w.scope AND (w.scope, w.place) >= (?, ?) AND ({" OR ".join(tests)})
            ORDER BY w.scope, w.place LIMIT ?""",
            *(paging.key([int, int]) or (0, 0)),
            *exact,
            *prefixes,
            limit + 1,
        )
        snapshots = {
            name: Snapshot(sql, head, local(store.ledger.now(), store.ledger.zone_for(head)))
            for name in {row[2] for row in found[:limit]}
            for head in [find_head(sql, from_column(name)) or Head()]
        }
        items = [
            each
            for _, _, name, item in found[:limit]
            for each in load(from_column(name), snapshots[name], item)
        ]
    return Page(items, cursor_at(found[limit][:2]) if found[limit:] else None)
