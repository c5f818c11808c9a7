"""A query's candidates: its best matches, the turns around them, and the replies to them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

from evoca.core import index
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import integers
from evoca.kinds.episodes import neighbouring_turns

SHORT_TURN = 40
"""The terms at which a turn leans half as much on its neighbours."""


@dataclass(slots=True, eq=False)
class PoolEntry:
    """A visible document, as ranking sees it. Only a turn has a session, a role and neighbours."""

    seq: int
    partition: int
    at: int
    length: int
    traits: int
    wanted: bool
    """Whether it may be returned. One that may not still speaks for its neighbours."""

    session: str | None
    role: str | None
    speaker: str | None
    shortness: float = field(init=False)
    """Near 1 for a line of chat, and near 0 for an essay."""

    points: dict[str, float] = field(default_factory=dict)
    """Its BM25 score for each of the query's words that it holds."""

    before: "PoolEntry | None" = None
    after: "PoolEntry | None" = None
    opens: bool = False
    """Whether it is known to be the first of its session."""

    reply: "PoolEntry | None" = None
    """For a request that took several turns of work, the assistant's last word on it."""

    request: "PoolEntry | None" = None
    """The entry whose `reply` it is."""

    def __post_init__(self) -> None:
        self.shortness = 1 / (1 + (self.length / SHORT_TURN) ** 2)


def gather(
    snapshot: Snapshot,
    search: index.Search,
    wanted: index.Filter,
    seeds: Collection[int],
    others: Collection[int],
) -> list[PoolEntry]:
    """The documents at `seeds` with their neighbours and replies, and `others`, oldest first.

    A turn's neighbours are two turns on either side, or four where one speaker goes on.
    """
    entries: dict[int, PoolEntry] = {}
    wanted = replace(wanted, partitions=search.partitions)
    _add(snapshot, wanted, entries, seeds, others)
    found = [entries[seq] for seq in seeds]
    replies = _replies(snapshot, wanted, found)
    _add(snapshot, wanted, entries, _burst_edges(found), replies.values())
    for request, seq in replies.items():
        request.reply, entries[seq].request = entries[seq], request

    k, b = index.K1 * (1 - index.B), index.K1 * index.B / search.mean_length
    for seq, stem, count in search.frequencies(entries):
        entry = entries[seq]
        entry.points[search.words[stem]] = (
            search.weights[stem] * count / (count + k + b * entry.length)
        )
    return [entries[seq] for seq in sorted(entries)]


def _add(
    snapshot: Snapshot,
    wanted: index.Filter,
    entries: dict[int, PoolEntry],
    centres: Collection[int],
    others: Iterable[int],
) -> None:
    """Add `others`, and `centres` with two turns on either side of each."""
    runs = neighbouring_turns(snapshot, centres, wanted.partitions) if centres else []
    if new := {*centres, *others}.union(*runs).difference(entries, [None]):
        for row in snapshot.sql.rows(
            f"""SELECT d.seq, d.shelf, d.at, d.length, d.traits,
                {wanted.condition("d", dated=True)}, t.session, t.role, t.speaker
            FROM documents d LEFT JOIN turns t ON t.scope = d.scope AND t.seq = d.seq
            WHERE d.scope = ? AND d.seq {snapshot.sql.among} ORDER BY d.seq""",
            snapshot.scope,
            snapshot.sql.packed(new),
        ):
            entries[row[0]] = PoolEntry(*row)
    for run in runs:
        for earlier, later in pairwise(map(entries.get, run)):
            if earlier and later:
                earlier.after, later.before = later, earlier
            elif later:
                later.opens = True


def _burst_edges(seeds: Iterable[PoolEntry]) -> set[int]:
    """The outer neighbours of seeds that are among short messages in a row from one speaker."""
    edges = set()
    for seed in seeds:
        before, after = seed.before, seed.after
        for near, far in ((before, before and before.before), (after, after and after.after)):
            if near and far and (same_voice(seed, near) or same_voice(near, far)):
                edges.add(far.seq)
    return edges


def same_voice(one: PoolEntry, other: PoolEntry) -> bool:
    """Whether two turns have one speaker."""
    return one.speaker == other.speaker and one.role == other.role


def _replies(
    snapshot: Snapshot, wanted: index.Filter, seeds: Iterable[PoolEntry]
) -> dict[PoolEntry, int]:
    """For each request that work follows, the assistant's last turn before the user's next."""
    working: dict[PoolEntry, int] = {}
    for seed in seeds:
        if seed.role == "user":
            turn = seed.after
            if turn and turn.role == "user":  # a request may take two messages
                turn = turn.after
            if turn and turn.role != "user" and not (turn.after and turn.after.role == "user"):
                working[seed] = turn.seq
    if not working:
        return {}
    later = f"""FROM turns n WHERE n.scope = t.scope AND n.session = t.session
        AND n.shelf IN ({integers(wanted.partitions)})"""
    rows = snapshot.sql.rows(
        f"""SELECT t.seq, (SELECT n.seq {later} AND n.role = 'assistant' AND n.seq > t.seq
            AND n.seq < coalesce((SELECT n.seq {later} AND n.role = 'user' AND n.seq > t.seq
                ORDER BY n.session, n.seq LIMIT 1), {snapshot.head.seq + 1})
            ORDER BY n.session DESC, n.seq DESC LIMIT 1)
        FROM turns t WHERE t.scope = ? AND t.seq {snapshot.sql.among} ORDER BY t.seq""",
        snapshot.scope,
        snapshot.sql.packed(working.values()),
    )
    last: dict[int, int] = dict(rows)
    return {request: last[seq] for request, seq in working.items() if last[seq]}
