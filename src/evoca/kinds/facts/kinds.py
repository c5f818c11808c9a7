"""The kinds that put the records of facts in effect: claims, definitions and merges.

A definition or a merge can make one of the user's facts end another, even one that is stated later.
So an agent's always wait for review, and anyone's need the trust of the facts that they touch.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import Any

from evoca.base.clock import from_micros, to_micros, to_time
from evoca.base.errors import Conflict, InvalidInput, NotFound
from evoca.base.trust import Trust
from evoca.base.zones import placed
from evoca.core.gate import records
from evoca.core.gate.kind import Kind, select_records
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.events import Event
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import batches, marks
from evoca.kinds.facts import past, tables, timeline, writes
from evoca.kinds.facts.queries import displaced_by
from evoca.kinds.facts.timeline import FOREVER, OPPOSITES, Claim, Span, vocabulary_of
from evoca.kinds.facts.values import entity_key, like, predicate_key, predicate_words
from evoca.kinds.facts.writes import ADDED, CORRECTED, DEFINED, ENDED, MERGED, RETRACTED, STATING


class Claims(Kind):
    """The records that add, end, correct and retract facts.

    A repeat names no earlier claim in its lineage: it stands or falls with its own source.
    """

    name = "facts"
    version = 3
    types = (ADDED, CORRECTED, ENDED, RETRACTED)
    policy_class = "fact"
    editable = MappingProxyType({ADDED: "object"})
    schema = (*tables.SCHEMA, *past.SCHEMA)

    def apply(self, tx: Transaction, event: Event) -> None:
        past.index_event(tx, event)

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Turn a change to one record into a change to the whole fact that it supports."""
        for name in write.data.keys() & {"since", "until"}:
            time = placed(to_time(datetime.fromisoformat(write.data[name])), tx.zone)
            write = replace(write, data={**write.data, name: time.isoformat()})
        if write.type == ADDED:
            _check_order(write, write.at or tx.now)
            return write
        span, evidence = _fact_of(tx, write.data["ids"][0])
        ids = [record.id for record in evidence]
        data = {**write.data, "ids": ids}
        if write.type == CORRECTED:
            data |= _inherited_fields(tx, span, next(r for r in evidence if r.seq == span.seq))
        elif write.type == ENDED:
            _check_ending(data, span, write.at or tx.now)
        return replace(write, data=data, changes=(*write.changes, *ids))

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        """Hold a claim that could only hold by ending one with more trust."""
        if write.type != ADDED:
            return None
        claim = writes.claim_in(write.data, tx.head.seq + 1, "", write.at or tx.now, trust)
        vocabulary, rivals = vocabulary_of(tx), tables.rivals_of(tx, claim)
        above = [span for span in rivals if span.guard > trust and span.since <= claim.since]
        if not above or not any(
            span.outranked and span.claims.count(vocabulary.resolved(claim))
            for span in tables.compute_spans(tx, vocabulary.slot_of(claim), claim)
        ):
            return None
        [rival] = records.load(tx, [max(above, key=lambda span: (span.until, span.seq)).best])
        return f"{trust} trust cannot end the fact {rival.id}, which has {rival.trust} trust"

    def add(self, tx: Transaction, record: Record) -> None:
        for ending in writes.endings_of(record):
            withdraws = record.type in writes.WITHDRAWING
            tx.sql.insert("fact_changes", (tx.scope, record.seq, withdraws, *ending))
        if record.type != ADDED:
            tables.refresh_slots(tx, _targets(tx, record))
        if record.type in STATING:
            tables.add_labels(tx, record)
            tables.add_claim(tx, writes.claim_of(record))

    def remove(self, tx: Transaction, record: Record) -> None:
        touched = _targets(tx, record)
        for id in record.data.get("ids", ()):
            statement = "DELETE FROM fact_changes WHERE scope = ? AND target = ? AND seq = ?"
            tx.sql.run(statement, tx.scope, id, record.seq)
        if record.type in STATING:
            tables.remove_labels(tx, record)
            tx.sql.run("DELETE FROM fact_claims WHERE scope = ? AND id = ?", tx.scope, record.id)
            touched.append(writes.claim_of(record))
        tables.refresh_slots(tx, touched)

    def erased_with(self, tx: Transaction, record: Record) -> list[str]:
        """The other records of the fact that `record` supports, or did until it was taken back."""
        if record.type not in STATING:
            return []
        changes = "SELECT seq FROM fact_changes WHERE scope = ? AND target = ?"
        ids = [id for change in select_records(tx, changes, record.id) for id in change.data["ids"]]
        for span in tables.supported_by(tx, [record.seq]).values():
            ids += [other.id for other in _evidence(tx, span)]
        return ids

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        return "\n".join(f"It displaces: {fact}" for fact in displaced_by(snapshot, record))

    def caveat(self, snapshot: Snapshot, record: Record) -> str:
        if record.type != ADDED or "until" in record.data:
            return ""
        spans = tables.supported_by(snapshot, [record.seq]).values()
        has_ended = any(span.outranked or span.until <= to_micros(snapshot.now) for span in spans)
        return "it does not hold now: another value has taken its place" if has_ended else ""

    def wording(self, record: Record) -> tuple[str, str] | None:
        if record.type != ADDED:
            return None
        value = record.data["object"]
        lead = f"{record.data['subject']} {predicate_words(record.data['predicate'])}"
        return lead, value if isinstance(value, str) else value["text"]

    def reworded(self, record: Record, text: str) -> object:
        """The value, without the rest of its sentence, and of the type that it had if it can be."""
        old, lead = record.data["object"], (self.wording(record) or ("",))[0]
        whole = re.fullmatch(rf"\s*{re.escape(lead)}\s+(\S.*?)\.?\s*", text, re.I | re.S)
        return like(old, whole[1] if whole else text)

    def describe(self, record: Record) -> str:
        data = record.data
        dates = "".join(f" {word} {data[word][:10]}" for word in ("since", "until") if word in data)
        if record.type == ADDED:
            return f"{writes.sentence(data)}{dates}"
        if record.type == CORRECTED:
            return f"correct {data['ids'][0]} to: {writes.sentence(data)}{dates}"
        if record.type == ENDED:
            return f"end {data['ids'][0]} on {data.get('until', record.filed_at.isoformat())[:10]}"
        return f"retract {data['ids'][0]}"

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        return ("fact", writes.sentence(record.data)) if record.type in STATING else None


class Definitions(Kind):
    """Definitions of predicates. The most trusted one holds; of equals, the latest."""

    name = "definitions"
    types = (DEFINED,)
    policy_class = "fact"
    least_trust = Trust.USER
    schema = (
        """CREATE TABLE fact_rules (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, predicate TEXT NOT NULL,
            trust SMALLINT NOT NULL, many SMALLINT NOT NULL, stale_after BIGINT,
            PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
    )

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        key = predicate_key(write.data["predicate"])
        if above := _higher_trust(tx, trust, "fact_rules", "predicate", [key]):
            return f"{trust} trust cannot change a definition that has {above} trust"
        same = vocabulary_of(tx).predicate(key).many == write.data["many"]
        if not same and (above := _higher_trust(tx, trust, "fact_spans", "predicate", [key])):
            return f"{trust} trust cannot redefine a predicate whose facts have {above} trust"
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        rule = writes.predicate_of(record)
        was_many = vocabulary_of(tx).predicate(rule.name).many
        stale = rule.stale_after and rule.stale_after // timedelta(microseconds=1)
        row = (record.seq, rule.name, int(record.trust), rule.many, stale or None)
        tx.sql.insert("fact_rules", (tx.scope, *row))
        _redefine(tx, rule.name, was_many)

    def remove(self, tx: Transaction, record: Record) -> None:
        key = writes.predicate_of(record).name
        was_many = vocabulary_of(tx).predicate(key).many
        super().remove(tx, record)
        _redefine(tx, key, was_many)

    def describe(self, record: Record) -> str:
        rule = writes.predicate_of(record)
        holds = "many values" if rule.many else "one value at a time"
        days = rule.stale_after and rule.stale_after / timedelta(days=1)
        stale = f", stale after {days:g} days" if days else ""
        return f"{record.data['predicate']} holds {holds}{stale}"

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        rule = writes.predicate_of(record)
        if vocabulary_of(snapshot).predicate(rule.name).many == rule.many:
            return "It sets when this predicate's facts go stale."
        if rule.many:
            return "Values that a later one had ended will hold again."
        return "Each subject's latest value will end its earlier ones."


class Merges(Kind):
    """Merges of entities. An alias is the merge of a name that has no facts of its own."""

    name = "merges"
    types = (MERGED,)
    policy_class = "fact"
    least_trust = Trust.USER
    schema = (
        """CREATE TABLE fact_merges (
            scope INTEGER NOT NULL, name TEXT NOT NULL, seq BIGINT NOT NULL, target TEXT NOT NULL,
            trust SMALLINT NOT NULL, PRIMARY KEY (scope, name, seq)) WITHOUT ROWID""",
        """CREATE TABLE fact_aliases (
            scope INTEGER NOT NULL, name TEXT NOT NULL, entity TEXT NOT NULL,
            PRIMARY KEY (scope, name))""",
        "CREATE INDEX fact_aliases_by_entity ON fact_aliases (entity, scope)",
    )

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        pair = (entity_key(write.data["name"]), entity_key(write.data["into"]))
        moved, kept = (_names(tx, [key]) for key in pair)
        # A name with no facts moves nothing, so it may join an entity of any trust.
        if not _is_mentioned(tx, moved):
            kept = []
        for table, column in (
            ("fact_claims", "subject"),
            ("fact_claims", "object"),
            ("fact_merges", "name"),
        ):
            if above := _higher_trust(tx, trust, table, column, [*moved, *kept]):
                return f"{trust} trust cannot merge an entity whose records have {above} trust"
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        name, into = writes.pair_of(record)
        tables.add_labels(tx, record)
        tx.sql.insert("fact_merges", (tx.scope, name, record.seq, into, int(record.trust)))
        _refresh_aliases(tx, _names(tx, [name, into]))

    def remove(self, tx: Transaction, record: Record) -> None:
        name, into = writes.pair_of(record)
        tables.remove_labels(tx, record)
        statement = "DELETE FROM fact_merges WHERE scope = ? AND name = ? AND seq = ?"
        tx.sql.run(statement, tx.scope, name, record.seq)
        _refresh_aliases(tx, _names(tx, [name, into]))

    def describe(self, record: Record) -> str:
        return f"{record.data['name']} is another name of {record.data['into']}"

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        return "The facts of both names become one entity's, and can then end each other."


def _fact_of(snapshot: Snapshot, id: str) -> tuple[Span, list[Record]]:
    record = records.require(snapshot, id)
    if record.type not in STATING:
        raise NotFound(f"{id} is not a fact: its type is {record.type}")
    span = tables.supported_by(snapshot, [record.seq]).get(record.seq)
    if span is None:
        standing = "retracted or corrected" if record.status == "stored" else record.status
        raise Conflict(f"the fact {id} is not in effect: it is {standing}")
    return span, _evidence(snapshot, span)


def _evidence(snapshot: Snapshot, span: Span) -> list[Record]:
    return records.load(snapshot, tables.evidence(snapshot, [span])[span.seq])


def _targets(snapshot: Snapshot, record: Record) -> list[Claim]:
    return [
        claim
        for batch in batches(record.data.get("ids", ()))
        for claim in tables.claims_where(snapshot, f"id IN ({marks(batch)})", *batch)
    ]


def _inherited_fields(snapshot: Snapshot, span: Span, first: Record) -> dict[str, Any]:
    """What a correction takes over from the fact that it corrects."""
    data = {name: first.data[name] for name in ("subject", "predicate")}
    data["since"] = snapshot.time(span.since).isoformat()
    if span.until != FOREVER:
        data["until"] = snapshot.time(span.until).isoformat()
    if place := writes.claim_of(first).place:
        data["place"] = place
    return data


def _check_order(write: Write, said: datetime) -> None:
    if "until" not in write.data:
        return
    since = write.data.get("since", said.isoformat())
    if datetime.fromisoformat(write.data["until"]) <= datetime.fromisoformat(since):
        hint = "" if "since" in write.data else "; a fact of the past needs a since"
        raise InvalidInput(f"until ({write.data['until']}) must be after since ({since}){hint}")


def _check_ending(data: dict[str, Any], span: Span, said: datetime) -> None:
    until = datetime.fromisoformat(data["until"]) if "until" in data else said
    if until == said:
        data.pop("until", None)  # so that it follows what was said in the same tick
    if to_micros(until) < span.since or (to_micros(until) == span.since and "until" in data):
        raise InvalidInput(
            f"the fact begins at {from_micros(span.since).isoformat()}, so it cannot end at "
            f"{until.isoformat()}; if it never held, retract it"
        )


def _higher_trust(
    tx: Transaction, trust: int, table: str, column: str, keys: Sequence[str]
) -> Trust | None:
    """The trust, above `trust`, of some row that has one of `keys`."""
    rows = f"{table} WHERE scope = ? AND {column} IN ({marks(keys)}) AND trust > ?"
    found = tx.sql.value(f"SELECT max(trust) FROM {rows}", tx.scope, *keys, int(trust))
    return None if found is None else Trust(found)


def _names(tx: Transaction, keys: Collection[str]) -> list[str]:
    """Every name of the entities that `keys` stand for."""
    vocabulary = vocabulary_of(tx)
    return sorted({name for key in keys for name in vocabulary.names(vocabulary.entity(key))})


def _redefine(tx: Transaction, key: str, was_many: bool) -> None:
    timeline.reset_vocabulary(tx)
    if vocabulary_of(tx).predicate(key).many != was_many:
        _refresh_facts(tx, ["predicate"], OPPOSITES if key in OPPOSITES else (key,))


def _refresh_aliases(tx: Transaction, names: Sequence[str]) -> None:
    among = f"scope = ? AND name IN ({marks(names)})"
    merges = tx.sql.rows(
        f"SELECT name, target FROM fact_merges WHERE {among} ORDER BY seq", tx.scope, *names
    )
    deletion = f"DELETE FROM fact_aliases WHERE {among} RETURNING name, entity"
    before: dict[str, str] = dict(tx.sql.rows(deletion, tx.scope, *names))
    after = timeline.aliases_from(merges)
    tx.sql.insert("fact_aliases", *[(tx.scope, *alias) for alias in after.items()])
    timeline.reset_vocabulary(tx)
    moved = [name for name in names if before.get(name) != after.get(name)]
    if moved and _is_mentioned(tx, moved):
        _refresh_facts(tx, ["subject", "object"], names)


def _is_mentioned(tx: Transaction, names: Sequence[str]) -> bool:
    """Whether some claim uses one of `names`."""
    return any(
        tables.claims_where(tx, f"{column} IN ({marks(names)}) LIMIT 1", *names)
        for column in ("subject", "object")
    )


def _refresh_facts(tx: Transaction, columns: Sequence[str], keys: Sequence[str]) -> None:
    """Work out again every fact that has one of `keys` in one of `columns`."""
    conditions = [f"{column} IN ({marks(keys)})" for column in columns]
    claims = [claim for each in conditions for claim in tables.claims_where(tx, each, *keys)]
    stale = [span for each in conditions for span in tables.select_spans(tx, each, *keys)]
    tables.refresh_slots(tx, claims, stale)
