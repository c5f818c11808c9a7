"""Answer a question that names a period and no subject: "What did we talk about yesterday?"."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import zip_longest

from evoca.base.clock import to_micros
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import integers, marks
from evoca.language.questions import SMALL_TALK
from evoca.language.schedules import Period
from evoca.language.times import find_period

_DAY = 86_400_000_000
_FULL_TURN = 30
"""From this many different terms up, a longer turn is taken to tell no more."""


def during(wanted: index.Filter, period: Period) -> index.Filter:
    """`wanted`, narrowed to what was said in `period`."""
    since = max(period.start, wanted.since or period.start)
    return replace(wanted, since=since, until=min(period.end, wanted.until or period.end))


def reported_in(period: Period | None) -> range:
    """The microseconds in which a turn may be about `period`: it, and the day after."""
    return range(to_micros(period.start), to_micros(period.end) + _DAY) if period else range(0)


def overview(
    snapshot: Snapshot,
    wanted: index.Filter,
    period: Period,
    speakers: Collection[str],
    matches: Sequence[int],
    limit: int,
) -> list[int]:
    """What was said in `period`, by turns with those of `matches` that speak of it."""
    about = [
        record.seq
        for record in records.load(snapshot, matches)
        if (named := find_period(record.data.get("text", "")[:2000], record.at))
        and period.start <= named.start < period.end
    ]
    said = _said(snapshot, during(wanted, period), speakers, limit)
    in_turn = (seq for pair in zip_longest(said, about) for seq in pair if seq)
    return list(dict.fromkeys(in_turn))[:limit]


def _said(
    snapshot: Snapshot, wanted: index.Filter, speakers: Collection[str], limit: int
) -> list[int]:
    """The most informative record of each session, then the second of each, and so on.

    Records outside a session count as one for each day. Small talk is left out.
    """
    notes = index.partitions(["note"], Trust.UNTRUSTED)
    named = f"WHEN t.speaker IN ({marks(speakers)}) THEN 8" if speakers else ""
    worth = f"""(CASE WHEN d.terms < {_FULL_TURN} THEN d.terms ELSE {_FULL_TURN} END)
        * CASE WHEN d.shelf IN ({integers(notes)}) THEN 16 {named}
            WHEN t.role = 'tool' THEN 0 WHEN t.role = 'assistant' THEN 1 ELSE 3 END"""
    return snapshot.sql.column(
        f"""SELECT seq FROM (
            SELECT seq, worth,
                row_number() OVER (PARTITION BY part ORDER BY worth DESC, seq) AS place
            FROM (
                SELECT d.seq, {worth} AS worth,
                    coalesce(t.session, CAST(d.at / {_DAY} AS TEXT)) AS part
                FROM documents d LEFT JOIN turns t ON t.scope = d.scope AND t.seq = d.seq
                WHERE d.scope = ? AND {wanted.condition("d", dated=True)}
                    AND (t.seq IS NULL OR (d.terms > 1 AND d.traits & {SMALL_TALK} = 0))
            ) AS said
        ) AS placed ORDER BY worth = 0, place, worth DESC, seq DESC LIMIT ?""",
        *speakers,
        snapshot.scope,
        limit,
    )
