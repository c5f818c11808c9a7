"""Keep each record's standing, and put it into or take it out of its kind and the index."""

from collections.abc import Sequence
from dataclasses import replace

from evoca.base.clock import to_micros
from evoca.base.errors import StorageError
from evoca.base.trust import Source, Trust
from evoca.core import index, metadata
from evoca.core.gate import records
from evoca.core.gate.kind import Kind, kind_of_type
from evoca.core.gate.records import Record, Status, Write
from evoca.core.ledger.events import Event, Lineage, Payload
from evoca.core.ledger.transaction import Snapshot, Transaction, View
from evoca.core.storage.database import Row, to_column

APPROVED = "record.approved"
REJECTED = "record.rejected"
REVOKED = "record.revoked"
RETRACTED = "record.retracted"

DECISIONS: dict[str, Status] = {APPROVED: "stored", REJECTED: "rejected", REVOKED: "revoked"}

LISTED = ("fact", "statement", "reflection", "note", "block", "intent", "skill")
"""The kinds in the table `listed`, which orders them by time. The index does that for episodes."""


class Register(View):
    """One row for each record of any kind."""

    name = "records"
    version = 2
    schema = (
        """CREATE TABLE records (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, status TEXT NOT NULL,
            trust SMALLINT NOT NULL, retractions INTEGER NOT NULL, session TEXT,
            origin TEXT NOT NULL, origin_name TEXT NOT NULL,
            PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
        "CREATE INDEX records_by_session ON records (scope, session, seq)",
        "CREATE INDEX records_held ON records (scope, seq) WHERE status = 'held'",
        """CREATE TABLE listed (
            scope INTEGER NOT NULL, kind TEXT NOT NULL, at BIGINT NOT NULL, seq BIGINT NOT NULL,
            PRIMARY KEY (scope, kind, at, seq)) WITHOUT ROWID""",
    )

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self.kinds = [*kinds, _Retractions(self)]
        self.by_type = {type: kind for kind in self.kinds for type in kind.types}

    def kind_of(self, type: str) -> Kind:
        """The kind that owns records of this type."""
        if type not in self.by_type:
            raise StorageError("a record has a type that no kind owns; run `evoca verify`")
        return self.by_type[type]

    def describe(self, record: Record) -> str:
        """A record of any kind, in words."""
        return self.kind_of(record.type).describe(record)

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.payload is None:
            return
        if event.type in self.by_type:
            self._enter(tx, records.appended(tx, event))
        elif event.type in DECISIONS:
            for seq in event.payload["seqs"]:
                # One at a time: each change can alter the standing of the next.
                for record in records.load(tx, [seq]):
                    self.change(tx, record, decided(record, event))

    def change(self, tx: Transaction, before: Record, after: Record) -> None:
        """Give a record a new standing."""
        self.drop(tx, before)
        self._enter(tx, after)

    def drop(self, tx: Transaction, record: Record) -> None:
        """Take a record out of every table."""
        metadata.remove(tx, record.seq, record.metadata, names=_is_statement(record))
        if row := _listed_row(tx, record):
            tx.sql.run(
                "DELETE FROM listed WHERE scope = ? AND kind = ? AND at = ? AND seq = ?", *row
            )
        if document := self._document(record):
            index.remove(tx, document)
        if record.live:
            self.kind_of(record.type).remove(tx, record)
        tx.sql.run("DELETE FROM records WHERE scope = ? AND seq = ?", tx.scope, record.seq)

    def _enter(self, tx: Transaction, record: Record) -> None:
        standing = (record.status, int(record.trust), record.retractions)
        session = None if record.session is None else to_column(record.session)
        origin = (record.source.kind, to_column(record.source.name))
        tx.sql.insert("records", (tx.scope, record.seq, *standing, session, *origin))
        if record.metadata:
            metadata.add(tx, record.seq, record.metadata, names=_is_statement(record))
        if row := _listed_row(tx, record):
            tx.sql.insert("listed", row)
        if record.live:
            self.kind_of(record.type).add(tx, record)
        if document := self._document(record):
            index.add(tx, document)

    def _document(self, record: Record) -> index.Document | None:
        if record.status == "held" and not record.retractions:
            return index.Document(record.seq, index.HELD, record.at, self.describe(record))
        if record.live and (entry := self.kind_of(record.type).indexed_as(record)):
            kind, text = entry
            return index.Document(record.seq, index.partition(kind, record.trust), record.at, text)
        return None


def _is_statement(record: Record) -> bool:
    return kind_of_type(record.type) == "statement"


def _listed_row(tx: Transaction, record: Record) -> Row | None:
    kind = kind_of_type(record.type)
    is_listed = kind in LISTED and record.live and record.trust > Trust.UNTRUSTED
    return (tx.scope, kind, to_micros(record.at), record.seq) if is_listed else None


def decided(record: Record, decision: Event) -> Record:
    """The record as a decision on it leaves it."""
    if back := (decision.payload or {}).get("back", {}).get(str(record.seq)):
        return replace(record, status=back[0], trust=Trust(back[1]))
    trust = Trust.OPERATOR if decision.type == APPROVED else record.trust
    return replace(record, status=DECISIONS[decision.type], trust=trust)


def decide(
    tx: Transaction, decision: str, chosen: Sequence[Record], by: str | None, *, back: bool = False
) -> None:
    """Approve, reject or revoke records. The decision names them in its lineage, for `explain`.

    With `back`, a revocation withdraws only an approval: each record takes the standing given here.
    """
    if chosen:
        payload: Payload = {"seqs": [record.seq for record in chosen], "by": by}
        if back:
            payload["back"] = {str(r.seq): [r.status, int(r.trust)] for r in chosen}
        tx.append(decision, payload, lineage=Lineage(saw=tuple(tx.ref(r.id) for r in chosen)))
    for record in chosen if decision == APPROVED else ():
        if record.status == "held":
            retire(tx, record)


def retire(tx: Transaction, version: Record) -> None:
    """Retract what a version that has just taken effect replaces. Revoking it undoes this.

    The gate has already judged the version against each of these records.
    """
    for old in records.find(tx, version.retires) if version.retires else ():
        payload = {"source": ["operator", "evoca"], "data": {"id": old.id}}
        tx.append(RETRACTED, payload, lineage=Lineage(saw=(tx.ref(version.id),)))


def retraction_write(id: str, *, source: Source | None = None, key: str | None = None) -> Write:
    """The write that takes the record `id`, of any kind, out of effect. Its text is kept."""
    return Write(RETRACTED, {"id": id}, source, key, changes=(id,))


class _Retractions(Kind):
    """A retraction is a record too, so it can be held, and revoking it brings its target back."""

    name = "retractions"
    types = (RETRACTED,)
    policy_class = None

    def __init__(self, register: Register) -> None:
        self._register = register

    def add(self, tx: Transaction, record: Record) -> None:
        self._count(tx, record, 1)

    def remove(self, tx: Transaction, record: Record) -> None:
        self._count(tx, record, -1)

    def describe(self, record: Record) -> str:
        if "forgets" in record.data:
            return f"forget {', '.join(record.data['forgets'])}"
        return f"retract {record.data['id']}"

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        texts = map(self._register.describe, records.find(snapshot, record.retires))
        return "\n".join(f"It also takes out: {text}" for text in texts if text)

    def _count(self, tx: Transaction, record: Record, step: int) -> None:
        for target in records.find(tx, [record.data["id"]]):
            counted = replace(target, retractions=target.retractions + step)
            self._register.change(tx, target, counted)
