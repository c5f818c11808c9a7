"""Which turns no longer hold, because a statement or a fact that was drawn from them has ended."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from evoca.base.clock import to_micros
from evoca.core.gate import records
from evoca.core.gate.kind import select_records
from evoca.core.gate.records import Record, drawn_from
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import batches, marks
from evoca.kinds import profile
from evoca.kinds.facts import tables
from evoca.kinds.facts.queries import keys_of, value_of
from evoca.kinds.facts.timeline import Span, vocabulary_of
from evoca.kinds.facts.values import in_words
from evoca.language.questions import QueryWords
from evoca.language.times import find_period


@dataclass(frozen=True, slots=True)
class Supersession:
    """The end of something that a turn said."""

    at: datetime
    by: str | None
    """The id of the turn that told of the change, if one did."""

    words: str = ""
    """The sentences of the turn that have ended, where they are known."""


def supersessions(snapshot: Snapshot, ids: Collection[str]) -> dict[str, Supersession]:
    """For each of these turns that has been superseded in whole or in part, how."""
    found: dict[str, Supersession] = {}
    for batch in batches(list(ids)):
        found.update(_by_facts(snapshot, batch))
        for turn, end in _by_statements(snapshot, batch):
            words = f"{found[turn].words} {end.words}".strip() if turn in found else end.words
            found[turn] = Supersession(end.at, end.by, words)
    return found


def ended_values(snapshot: Snapshot, seqs: Sequence[int]) -> dict[int, tuple[datetime, str]]:
    """For each of these statements, when a fact of the same turn has since ended, and its value."""
    statement = f"""SELECT s.seq, s.at, c.seq FROM statements s
        CROSS JOIN edges e CROSS JOIN fact_claims c
        WHERE e.parent = s.turn AND e.scope = s.scope AND e.derived = 1
        AND c.id = e.child AND c.scope = e.scope AND s.scope = ? AND s.seq {snapshot.sql.among}"""
    rows = snapshot.sql.rows(statement, snapshot.scope, snapshot.sql.packed(seqs)) if seqs else []
    spans = tables.supported_by(snapshot, [claim for _, _, claim in rows])
    ended = {
        seq: span
        for seq, said_at, claim in sorted(rows)
        if (span := spans.get(claim)) and said_at < span.until <= to_micros(snapshot.now)
    }
    labels = tables.find_labels(snapshot, keys_of(ended.values()))
    return {
        seq: (snapshot.time(span.until), in_words(value_of(span.object, labels)))
        for seq, span in ended.items()
    }


def asks_about_the_past(query: str | None, now: datetime) -> bool:
    """Whether what has since changed may be the very thing that `query` wants."""
    text = (query or "")[:2_000]
    period = find_period(text, now)
    return QueryWords(text).says("past") or (period is not None and period.end <= now)


def _by_statements(snapshot: Snapshot, ids: Collection[str]) -> Iterator[tuple[str, Supersession]]:
    statement = f"""SELECT s.turn, s.seq, e.seq, e.at FROM statements s
        JOIN statement_ends e ON e.root = s.root AND e.scope = s.scope
        WHERE s.turn IN ({marks(ids)}) AND s.scope = ? ORDER BY e.at DESC, e.seq DESC"""
    # Of a statement's endings the first counts, so it is put in last.
    rows = {row[1]: row for row in snapshot.sql.rows(statement, *ids, snapshot.scope)}
    for turn, said, ended, at in rows.values():
        saying, ending = records.load(snapshot, [said, ended])
        by = drawn_from(ending) if ending.type == profile.ENDED else None
        yield turn, Supersession(snapshot.time(at), by, saying.data["text"])


def _by_facts(snapshot: Snapshot, ids: Collection[str]) -> Iterator[tuple[str, Supersession]]:
    statement = f"""SELECT e.parent, c.seq FROM edges e
        JOIN fact_claims c ON c.id = e.child AND c.scope = e.scope
        WHERE e.scope = ? AND e.parent IN ({marks(ids)}) AND e.derived = 1 ORDER BY c.seq"""
    claims = snapshot.sql.rows(statement, snapshot.scope, *ids)
    spans = tables.supported_by(snapshot, [seq for _, seq in claims])
    for turn, seq in claims:
        if (span := spans.get(seq)) and span.until <= to_micros(snapshot.now):
            by = next(filter(None, map(drawn_from, _enders(snapshot, span))), None)
            yield turn, Supersession(snapshot.time(span.until), by if by != turn else None)


def _enders(snapshot: Snapshot, span: Span) -> list[Record]:
    """The claim that took a span's place, and the records that ended it."""
    rivals = tables.in_slot(snapshot, vocabulary_of(snapshot).slot_of(span), span.until)
    next_values = [rival.seq for rival in rivals if rival.since == span.until]
    claims = [record.id for record in records.load(snapshot, [span.seq, span.best])]
    endings = f"SELECT seq FROM fact_changes WHERE scope = ? AND target IN ({marks(claims)})"
    return records.load(snapshot, next_values) + select_records(snapshot, endings, *claims)
