"""The first letters of a record's id, which stand for it in what a model reads and writes.

Some letters mean the oldest record whose id begins with them, so what they mean never changes.
They grant nothing: a tool checks the record as it would one that was named in full.
"""

from collections import defaultdict
from collections.abc import Iterable

from evoca.core.gate.sharing import shared_with
from evoca.core.ledger.transaction import ID_LENGTH, Snapshot, is_id
from evoca.core.storage.database import batches

SHORTEST = 3

_SHORTEST_SHARED = 7
"""The reader's own records come first, so a shared one needs letters that none of them will get."""


def short_ids(snapshot: Snapshot, ids: Iterable[str]) -> dict[str, str]:
    """The short form of each of `ids` that is in this scope or in one that it reads."""
    wanted = set(filter(is_id, ids))
    found: dict[str, str] = {}
    older: defaultdict[str, list[str]] = defaultdict(list)
    for scope in (snapshot, *shared_with(snapshot).values()):
        fewest = SHORTEST if scope is snapshot else _SHORTEST_SHARED
        for id in _beginning_with(scope, {id[:fewest] for id in wanted - found.keys()}):
            rivals = older[id[:SHORTEST]]
            if id in wanted:
                end = fewest
                for rival in rivals:
                    while end < ID_LENGTH and rival[:end] == id[:end]:
                        end += 1
                found[id] = id[:end]
            rivals.append(id)
    return found


def full_id(snapshot: Snapshot, cited: str) -> str:
    """The id that a model means by `cited`, with any marks around it. If none, what it wrote."""
    letters = cited.strip("[]()§^ ").partition("-")[0]
    if SHORTEST <= len(letters) < ID_LENGTH and is_id(letters.ljust(ID_LENGTH, "a")):
        shared = shared_with(snapshot).values() if len(letters) >= _SHORTEST_SHARED else ()
        for scope in (snapshot, *shared):
            for id in _beginning_with(scope, {letters}):
                return id
    return letters


def _beginning_with(snapshot: Snapshot, starts: set[str]) -> list[str]:
    """The ids that begin with any of `starts`, oldest first. An erased record keeps its place."""
    # It steps along the index. Given a join on a range, PostgreSQL may scan the scope for each.
    following = "(SELECT e.id FROM events e WHERE e.scope = ? AND e.id {} ORDER BY e.id LIMIT 1)"
    matches = "substr(w.id, 1, length(w.start)) = w.start"
    rows = []
    for batch in batches(sorted(starts)):
        rows += snapshot.sql.rows(
            f"""WITH RECURSIVE starts (start) AS (VALUES {", ".join(["(?)"] * len(batch))}),
            walk (start, id) AS (
                SELECT s.start, {following.format(">= s.start")} FROM starts s UNION ALL
                SELECT w.start, {following.format("> w.id")} FROM walk w WHERE {matches})
            SELECT (SELECT e.seq FROM events e WHERE e.scope = ? AND e.id = w.id), w.id
            FROM walk w WHERE {matches}""",
            *batch,
            *[snapshot.scope] * 3,
        )
    return [id for _, id in sorted(rows)]
