"""The tables of facts: claims, the spans that they make, and how each name was first written."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields

from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import batches, from_column, marks, to_column
from evoca.kinds.facts import timeline
from evoca.kinds.facts.timeline import FOREVER, Claim, Ending, Slot, Span, Vocabulary, vocabulary_of
from evoca.kinds.facts.values import is_literal
from evoca.kinds.facts.writes import labels_of

SCHEMA = (
    """CREATE TABLE fact_claims (
        scope INTEGER NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL, subject TEXT NOT NULL,
        predicate TEXT NOT NULL, object TEXT NOT NULL, since BIGINT NOT NULL,
        place BIGINT NOT NULL, until BIGINT NOT NULL, said BIGINT NOT NULL,
        trust SMALLINT NOT NULL, guard SMALLINT NOT NULL, PRIMARY KEY (id, scope))""",
    "CREATE INDEX fact_claims_by_subject ON fact_claims (subject, scope, predicate, since)",
    """CREATE INDEX fact_claims_by_object
        ON fact_claims (object, scope, subject, predicate, since)""",
    "CREATE INDEX fact_claims_by_scope ON fact_claims (scope)",
    """CREATE TABLE fact_changes (
        scope INTEGER NOT NULL, seq BIGINT NOT NULL, withdraws SMALLINT NOT NULL,
        target TEXT NOT NULL, at BIGINT NOT NULL, place BIGINT NOT NULL,
        trust SMALLINT NOT NULL, PRIMARY KEY (scope, target, seq))""",
    """CREATE TABLE fact_spans (
        scope INTEGER NOT NULL, seq BIGINT NOT NULL, subject TEXT NOT NULL,
        predicate TEXT NOT NULL, object TEXT NOT NULL, since BIGINT NOT NULL,
        until BIGINT NOT NULL, trust SMALLINT NOT NULL, best BIGINT NOT NULL,
        confirmed BIGINT NOT NULL, outranked SMALLINT NOT NULL, contested SMALLINT NOT NULL,
        guard SMALLINT NOT NULL, PRIMARY KEY (scope, seq))""",
    "CREATE INDEX fact_spans_by_subject ON fact_spans (subject, scope, predicate, until)",
    "CREATE INDEX fact_spans_by_object ON fact_spans (object, scope, subject, predicate, until)",
    # With no statistics, PostgreSQL may take any index on the predicate to look up one subject. So
    # each has the subject too or, by a condition that is always true, serves only queries on age.
    "CREATE INDEX fact_spans_by_predicate ON fact_spans (predicate, scope, subject, until)",
    """CREATE INDEX fact_spans_by_age
        ON fact_spans (predicate, scope, confirmed) WHERE confirmed IS NOT NULL""",
    """CREATE INDEX fact_spans_listed
        ON fact_spans (scope, subject, predicate, since, until, object, seq) WHERE outranked = 0""",
    """CREATE INDEX fact_spans_listed_by_predicate
        ON fact_spans (predicate, scope, subject, since, until, object, seq) WHERE outranked = 0""",
    "CREATE INDEX fact_spans_by_start ON fact_spans (scope, since)",
    f"CREATE INDEX fact_spans_by_end ON fact_spans (scope, until) WHERE until < {FOREVER}",
    "CREATE INDEX fact_spans_contested ON fact_spans (scope, until) WHERE contested = 1",
    """CREATE TABLE fact_evidence (
        scope INTEGER NOT NULL, span BIGINT NOT NULL, seq BIGINT NOT NULL,
        PRIMARY KEY (scope, span, seq)) WITHOUT ROWID""",
    "CREATE INDEX fact_evidence_by_claim ON fact_evidence (seq, scope)",
    # `place` is minus the number of facts that mention the entity, so one index gives their order.
    """CREATE TABLE fact_entities (
        scope INTEGER NOT NULL, name TEXT NOT NULL, place BIGINT NOT NULL,
        PRIMARY KEY (scope, name)) WITHOUT ROWID""",
    "CREATE INDEX fact_entities_listed ON fact_entities (scope, place, name)",
    """CREATE TABLE fact_labels (
        scope INTEGER NOT NULL, name TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
        label TEXT NOT NULL, PRIMARY KEY (scope, name, seq)) WITHOUT ROWID""",
)

_SPAN_FIELDS = [field.name for field in fields(Span) if field.name != "claims"]
_CLAIM_COLUMNS = ", ".join(Claim._fields)
_NO_ALIASES = Vocabulary({}, {})
"""Spans are stored under their entities' own names, and claims under the names that they used."""


def select_spans(snapshot: Snapshot, condition: str, *values: object) -> list[Span]:
    """The spans that meet an SQL condition, without their claims."""
    statement = f"SELECT {', '.join(_SPAN_FIELDS)} FROM fact_spans WHERE scope = ? AND {condition}"
    return [Span(*row) for row in snapshot.sql.rows(statement, snapshot.scope, *values)]


def in_slot(snapshot: Snapshot, slot: Slot, reaching: int = -FOREVER) -> list[Span]:
    """The spans of a slot that end no earlier than `reaching`."""
    condition, values = _slot_condition(slot, _NO_ALIASES)
    return select_spans(snapshot, f"{condition} AND until >= ?", *values, reaching)


def rivals_of(snapshot: Snapshot, claim: Claim) -> list[Span]:
    """The spans of other values in a claim's slot that end no earlier than it begins."""
    vocabulary = vocabulary_of(snapshot)
    value = (claim.predicate, vocabulary.entity(claim.object))
    spans = in_slot(snapshot, vocabulary.slot_of(claim), claim.since)
    return [span for span in spans if (span.predicate, span.object) != value]


def predecessor(snapshot: Snapshot, span: Span) -> Span | None:
    """The other value that ended just as `span` began, if one did."""
    slot = vocabulary_of(snapshot).slot_of(span)
    if slot.object is not None and len(slot.predicates) == 1:
        return None
    condition, values = _slot_condition(slot, _NO_ALIASES)
    ended = select_spans(
        snapshot, f"{condition} AND until = ? AND outranked = 0", *values, span.since
    )
    others = [
        other
        for other in ended
        if (other.predicate, other.object) != (span.predicate, span.object)
        and (other.since, other.seq) < (span.since, span.seq)
    ]
    return max(others, key=lambda other: (other.since, other.seq), default=None)


def successors(snapshot: Snapshot, span: Span) -> list[Span]:
    """The values that began just as `span` ended."""
    later = in_slot(snapshot, vocabulary_of(snapshot).slot_of(span), span.until)
    return [s for s in later if s.since == span.until and s.seq != span.seq and not s.outranked]


def supported_by(snapshot: Snapshot, seqs: Sequence[int]) -> dict[int, Span]:
    """The span that each of the claims at `seqs` is evidence for. One taken back has none."""
    sql = snapshot.sql
    statement = f"SELECT seq, span FROM fact_evidence WHERE scope = ? AND seq {sql.among}"
    links = sql.rows(statement, snapshot.scope, sql.packed(seqs)) if seqs else []
    spans = spans_by_seq(snapshot, [span for _, span in links])
    return {seq: spans[span] for seq, span in links}


def spans_by_seq(snapshot: Snapshot, seqs: Sequence[int]) -> dict[int, Span]:
    """The spans that have these `seq`s."""
    sql = snapshot.sql
    spans = select_spans(snapshot, f"seq {sql.among}", sql.packed(seqs)) if seqs else []
    return {span.seq: span for span in spans}


def evidence(snapshot: Snapshot, spans: Sequence[Span]) -> dict[int, list[int]]:
    """The `seq` of each span's claims, in the order of their arrival."""
    found: dict[int, list[int]] = {span.seq: [] for span in spans}
    # Not `among`, which hides a list's length: PostgreSQL may then read this whole index for one.
    for batch in batches(list(found)):
        for span, seq in snapshot.sql.rows(
            f"""SELECT span, seq FROM fact_evidence WHERE scope = ? AND span IN ({marks(batch)})
            ORDER BY span, seq""",
            snapshot.scope,
            *batch,
        ):
            found[span].append(seq)
    return found


def claims_where(snapshot: Snapshot, condition: str, *values: object) -> list[Claim]:
    """The claims that meet an SQL condition, under the names that they were written with."""
    statement = f"SELECT {_CLAIM_COLUMNS} FROM fact_claims WHERE scope = ? AND {condition}"
    return [Claim(*row) for row in snapshot.sql.rows(statement, snapshot.scope, *values)]


def compute_spans(snapshot: Snapshot, slot: Slot, *more: Claim) -> list[Span]:
    """A slot's spans, from its stored claims and any `more`."""
    vocabulary = vocabulary_of(snapshot)
    condition, values = _slot_condition(slot, vocabulary)
    claims = {claim.id: claim for claim in claims_where(snapshot, condition, *values)}
    endings = []
    for batch in batches(list(claims)):
        for withdraws, *ending in snapshot.sql.rows(
            f"""SELECT withdraws, target, at, place, trust FROM fact_changes
            WHERE scope = ? AND target IN ({marks(batch)})""",
            snapshot.scope,
            *batch,
        ):
            if withdraws:
                claims.pop(ending[0], None)
            else:
                endings.append(Ending(*ending))
    return timeline.spans_of(map(vocabulary.resolved, [*claims.values(), *more]), endings)


def refresh_slots(tx: Transaction, claims: Iterable[Claim], stale: Iterable[Span] = ()) -> None:
    """Work out again the slots of `claims`. `stale` are spans filed under an older vocabulary."""
    slots = list(vocabulary_of(tx).by_slot(claims))
    old = {span.seq: span for slot in slots for span in in_slot(tx, slot)}
    old |= {span.seq: span for span in stale}
    if old:
        _delete(tx, "fact_spans", "seq", old)
        _delete(tx, "fact_evidence", "span", old)
    _insert(tx, [span for slot in slots for span in compute_spans(tx, slot)], old.values())


def add_claim(tx: Transaction, claim: Claim) -> None:
    """Store a claim and update its slot. If it is the latest, no earlier claim is read."""
    vocabulary = vocabulary_of(tx)
    slot = vocabulary.slot_of(claim)
    condition, values = _slot_condition(slot, vocabulary)
    out_of_order = tx.sql.value(
        f"""SELECT EXISTS (
            SELECT 1 FROM fact_claims WHERE scope = ? AND {condition}
            AND since >= ? AND (since > ? OR place >= ?))
        OR EXISTS (SELECT 1 FROM fact_changes WHERE scope = ? AND target = ?)""",
        *(tx.scope, *values, claim.since, claim.since, claim.place),
        *(tx.scope, claim.id),
    )
    standing = in_slot(tx, slot, claim.since)
    tx.sql.insert("fact_claims", (tx.scope, *claim))
    if out_of_order or any(span.until != FOREVER for span in standing):
        refresh_slots(tx, [claim])
        return
    if standing:
        _delete(tx, "fact_spans", "seq", [span.seq for span in standing])
    _insert(tx, timeline.spans_of([vocabulary.resolved(claim)], standing=standing), standing)


def add_labels(tx: Transaction, record: Record) -> None:
    """Keep the spellings of a claim or a merge."""
    for key, label in labels_of(record).items():
        tx.sql.insert("fact_labels", (tx.scope, key, record.seq, record.id, to_column(label)))


def remove_labels(tx: Transaction, record: Record) -> None:
    """Undo `add_labels`."""
    keys = list(labels_of(record))
    statement = f"DELETE FROM fact_labels WHERE scope = ? AND name IN ({marks(keys)}) AND seq = ?"
    tx.sql.run(statement, tx.scope, *keys, record.seq)


def find_labels(snapshot: Snapshot, keys: Iterable[str]) -> dict[str, str]:
    """The first spelling of each key that has one, passing over claims that were taken back."""
    return {
        key: from_column(label)
        for batch in batches(list(set(keys)))
        for key, label in snapshot.sql.rows(
            f"""WITH wanted (name) AS (VALUES {", ".join(["(?)"] * len(batch))})
            SELECT w.name, (
                SELECT l.label FROM fact_labels l
                WHERE l.scope = ? AND l.name = w.name AND NOT EXISTS (
                    SELECT 1 FROM fact_changes c
                    WHERE c.scope = l.scope AND c.target = l.id AND c.withdraws = 1)
                ORDER BY l.seq LIMIT 1)
            FROM wanted w""",
            *batch,
            snapshot.scope,
        )
        if label is not None
    }


def _slot_condition(slot: Slot, vocabulary: Vocabulary) -> tuple[str, list[str]]:
    """SQL for the rows of a slot, under any of its entities' names."""
    columns = {"subject": vocabulary.names(slot.subject), "predicate": list(slot.predicates)}
    if slot.object is not None:
        columns["object"] = vocabulary.names(slot.object)
    condition = " AND ".join(f"{column} IN ({marks(keys)})" for column, keys in columns.items())
    return condition, [key for keys in columns.values() for key in keys]


def _insert(tx: Transaction, spans: Sequence[Span], deleted: Iterable[Span]) -> None:
    """Store `spans` in place of those `deleted`, and keep the entities' counts in step."""
    for span in spans:
        tx.sql.insert("fact_spans", (tx.scope, *(getattr(span, name) for name in _SPAN_FIELDS)))
        tx.sql.insert("fact_evidence", *[(tx.scope, span.seq, claim.seq) for claim in span.claims])
    moves = _mentions(deleted)
    moves.subtract(_mentions(spans))
    for batch in batches([(tx.scope, name, move) for name, move in moves.items() if move]):
        tx.sql.run(
            f"""INSERT INTO fact_entities VALUES {", ".join(["(?, ?, ?)"] * len(batch))}
            ON CONFLICT (scope, name) DO UPDATE SET place = fact_entities.place + excluded.place""",
            *(value for row in batch for value in row),
        )
    if any(move > 0 for move in moves.values()):
        tx.sql.run("DELETE FROM fact_entities WHERE scope = ? AND place = 0", tx.scope)


def _mentions(spans: Iterable[Span]) -> Counter[str]:
    holding = (span for span in spans if not span.outranked)
    return Counter(key for s in holding for key in {s.subject, s.object} if not is_literal(key))


def _delete(tx: Transaction, table: str, column: str, seqs: Iterable[int]) -> None:
    statement = f"DELETE FROM {table} WHERE scope = ? AND {column} {tx.sql.among}"
    tx.sql.run(statement, tx.scope, tx.sql.packed(seqs))
