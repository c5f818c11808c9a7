"""Records that Evoca keeps for its own use, and that no context shows.

They name a scope's owner and its synced folders, the results of Evoca's own tools, what a model
found in each turn, and the dreams that were applied.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from evoca.base.clock import to_micros
from evoca.base.limits import MAX_NAME, check_content
from evoca.base.text import plural
from evoca.base.trust import EVOCA, Source, Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.kind import Kind, select_records
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.events import PAYLOADS_ERASED, SCOPE_ERASED, Event
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import from_column, to_column
from evoca.language.highlights import Highlight

EMBEDDED_KINDS = tuple(kind for kind in index.KINDS if kind != "fact")
"""Facts are found through their entities."""


@dataclass(frozen=True, slots=True)
class VectorModel:
    """What made a scope's vectors. Those of two models cannot be compared."""

    name: str
    dimensions: int
    edition: str = field(default="", compare=False)
    """New with each reindexing, so that other processes drop the vectors that they hold."""

    def __str__(self) -> str:
        return f"{self.name} ({self.dimensions} dimensions)"


class VectorErasure(Kind):
    """A vector gives away much of its text, so it goes in the transaction that erases the text."""

    name = "vectors"
    policy_class = None

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.type == SCOPE_ERASED:
            drop_vectors(tx)
        elif event.type == PAYLOADS_ERASED and event.payload:
            statement = f"DELETE FROM vectors WHERE scope = ? AND seq {tx.sql.among}"
            tx.sql.run(statement, tx.scope, tx.sql.packed(event.payload["seqs"]))


def stored_model(snapshot: Snapshot) -> VectorModel | None:
    """The model of the scope's vectors, if it has any."""
    row = snapshot.sql.row(
        "SELECT name, dimensions, edition FROM vector_models WHERE scope = ?", snapshot.scope
    )
    return None if row is None else VectorModel(from_column(row[0]), row[1], row[2])


def save_vectors(tx: Transaction, model: VectorModel, vectors: Mapping[int, bytes]) -> int:
    """Keep vectors by `seq`, and return how many were new.

    They were made outside this transaction, so any may be for a record that has since been erased,
    or be too late: another process may have stored its own, even of another model.
    """
    stored = stored_model(tx)
    if stored not in (None, model):
        return 0
    seqs = tx.sql.column(
        f"""SELECT seq FROM documents d WHERE scope = ? AND seq {tx.sql.among}
        AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.scope = d.scope AND v.seq = d.seq)""",
        tx.scope,
        tx.sql.packed(vectors),
    )
    if seqs and stored is None:
        row = (tx.scope, to_column(model.name), model.dimensions, os.urandom(8).hex())
        tx.sql.insert("vector_models", row)
    tx.sql.insert("vectors", *[(tx.scope, seq, vectors[seq]) for seq in seqs])
    return len(seqs)


def drop_vectors(tx: Transaction) -> None:
    """Delete all the scope's vectors."""
    for table in ("vectors", "vector_models"):
        tx.sql.run(f"DELETE FROM {table} WHERE scope = ?", tx.scope)


OWNER_NAMED = "owner.named"
FOLDER_ADDED = "folder.added"
TOOL_ANSWERED = "tool.answered"
TURN_READ = "turn.read"
DREAM_APPLIED = "dream.applied"

DREAMER = Source.operator("dream")


class Owners(Kind):
    """The owner is the "I" of turns that have no speaker. The latest name holds."""

    name = "owners"
    types = (OWNER_NAMED,)
    policy_class = None
    least_trust = Trust.OPERATOR
    schema = (
        """CREATE TABLE owners (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
    )

    def add(self, tx: Transaction, record: Record) -> None:
        tx.sql.insert("owners", (tx.scope, record.seq))


def owner_write(owner: str) -> Write:
    """The write that names the owner."""
    data = {"text": check_content(owner, "owner", limit=MAX_NAME)}
    return Write(OWNER_NAMED, data, Source.operator())


def owner_of(snapshot: Snapshot) -> str | None:
    """The scope's owner, if one was named."""
    statement = "SELECT seq FROM owners WHERE scope = ? ORDER BY seq DESC LIMIT 1"
    found = select_records(snapshot, statement)
    return found[0].data["text"] if found else None


class Folders(Kind):
    """The folders that a scope has been synced with, so that an erasure can reach them."""

    name = "folders"
    types = (FOLDER_ADDED,)
    policy_class = None
    least_trust = Trust.OPERATOR
    revocable = False

    def describe(self, record: Record) -> str:
        return f"synced with {record.data['path']}"


def folder_write(path: str) -> Write:
    """The write that notes a folder, by its absolute path."""
    return Write(FOLDER_ADDED, {"path": path}, EVOCA)


def folders_of(snapshot: Snapshot) -> dict[str, str]:
    """The path of each folder, with the id of the record that notes it."""
    statement = "SELECT seq FROM events WHERE scope = ? AND type = ? ORDER BY seq"
    return {r.data["path"]: r.id for r in select_records(snapshot, statement, FOLDER_ADDED)}


class Answers(Kind):
    """Recognises the results of Evoca's own tools when the host adds them to a session.

    A tool's name proves nothing, since the host may have its own `recall`. So each result is
    recorded under a keyed hash of its text, with the records that it shows. The text is not kept.
    """

    name = "answers"
    types = (TOOL_ANSWERED,)
    policy_class = None
    least_trust = Trust.UNTRUSTED

    def describe(self, record: Record) -> str:
        return f"{record.data['tool']} showed {len(record.lineage.derived_from)} records"


def answer_write(
    session: str, tool: str, text: str, shown: Sequence[str], *, verbatim: bool
) -> Write:
    """The write that records a result. A `verbatim` one holds nothing that the agent wrote."""
    return Write(
        TOOL_ANSWERED,
        {"tool": tool},
        Source.agent(),
        _answer_key(session, text),
        session=session,
        derived_from=tuple(shown),
        extracted=verbatim,
    )


def answer_to(snapshot: Snapshot, session: str, text: str) -> Record | None:
    """The record of the result with this text, if one of our tools gave it in this session."""
    found = records.find(snapshot, [snapshot.new_id(TOOL_ANSWERED, _answer_key(session, text))])
    return found[0] if found and found[0].live else None


class FactSpan(NamedTuple):
    """A fact that `text[start:end]` states. A subject of `None` is the speaker."""

    start: int
    end: int
    subject: str | None
    predicate: str
    object: str
    change: Literal["holds", "began", "ended"]
    replaces: str | None = None
    """The id that the fact which it takes the place of has, or will have."""


class StatementSpan(NamedTuple):
    """The whole sentences `text[start:end]`, which are a standing statement."""

    start: int
    end: int
    category: Literal["rule", "constraint", "preference", "detail"]
    replaces: str | None = None


class Promise(NamedTuple):
    """A commitment that `text[start:end]` makes."""

    start: int
    end: int
    then: str
    when: str


@dataclass(frozen=True, slots=True)
class Reading:
    """One turn as a model read it, after its quotes were checked."""

    facts: Sequence[FactSpan] = ()
    promises: Sequence[Promise] = ()
    highlights: Sequence[Highlight] = ()
    standing: Sequence[StatementSpan] = ()

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        """The reading that a record's `data` holds."""
        return cls(
            [FactSpan(*row) for row in data["statements"]],
            [Promise(*row) for row in data["promises"]],
            [Highlight(*row) for row in data["highlights"]],
            [StatementSpan(*row) for row in data.get("standing", ())],
        )

    def write(self, turn: Record, model: str) -> Write:
        """The write that records it. It has its turn's trust, and is erased with it."""
        # The stored format calls facts "statements".
        names = ("statements", "promises", "highlights", "standing")
        parts = (self.facts, self.promises, self.highlights, self.standing)
        data = {name: [list(row) for row in rows] for name, rows in zip(names, parts, strict=True)}
        source = Source.agent(model)
        return Write(TURN_READ, data, source, turn.id, derived_from=(turn.id,), extracted=True)


class Readings(Kind):
    """What a model found in a turn, kept under its id so that no turn is paid for twice."""

    name = "readings"
    types = (TURN_READ,)
    policy_class = None
    least_trust = Trust.UNTRUSTED

    def describe(self, record: Record) -> str:
        return ", ".join(f"{len(rows)} {name}" for name, rows in record.data.items())


def recorded_readings(snapshot: Snapshot, turns: Sequence[Record]) -> dict[int, Reading]:
    """The reading of each turn that has one, by the turn's `seq`."""
    seqs = {snapshot.new_id(TURN_READ, turn.id): turn.seq for turn in turns}
    return {
        seqs[id]: Reading.of(event.payload["data"]) if event.payload else Reading()
        for id, event in snapshot.events_by_id(list(seqs)).items()
    }


@dataclass(frozen=True, slots=True)
class DreamPosition:
    """Where the last dream that was applied in full left off. The default is before any."""

    seq: int = 0
    at: datetime | None = None
    through: int = 0
    unread: Sequence[int] = ()
    """Turns up to `through` that a model failed to read."""

    profiled: bool = True
    """Whether the turns up to `through` were read for statements. Not every release did so."""


class Dreams(Kind):
    """How far each applied dream read, and the ids of what it wrote.

    A dream leaves a record with each batch of writes, so an interrupted one can be undone.
    """

    name = "dreams"
    version = 3
    types = (DREAM_APPLIED,)
    policy_class = None
    schema = (
        """CREATE TABLE dreams (
            scope INTEGER NOT NULL, through BIGINT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
            at BIGINT NOT NULL, unfinished SMALLINT NOT NULL,
            PRIMARY KEY (scope, through, seq)) WITHOUT ROWID""",
    )

    def add(self, tx: Transaction, record: Record) -> None:
        data, at = record.data, to_micros(record.recorded_at)
        unfinished = int(bool(data.get("unread")) or "profiled" not in data)
        row = (tx.scope, data.get("through", 0), record.seq, data["dream"], at, unfinished)
        tx.sql.insert("dreams", row)

    def describe(self, record: Record) -> str:
        dream, written = f"dream {record.data['dream']}", len(record.data["ids"])
        return f"{dream} wrote {plural(written, 'record')}" if written else f"{dream} finished"


def dream_batch_write(dream: str, ids: Sequence[str]) -> Write:
    """The write that ties records to their dream."""
    return Write(DREAM_APPLIED, {"dream": dream, "ids": list(ids)}, DREAMER)


def dream_finish_write(dream: str, through: int, unread: Sequence[int]) -> Write:
    """The write after which later dreams read only what follows `through`."""
    data = {"dream": dream, "ids": [], "through": through, "unread": list(unread), "profiled": True}
    return Write(DREAM_APPLIED, data, DREAMER, key=dream)


def last_dream_position(snapshot: Snapshot) -> DreamPosition:
    """Where the next dream begins."""
    latest = """SELECT seq FROM dreams WHERE scope = ? AND through > 0
        ORDER BY through DESC, seq DESC LIMIT 1"""
    for record in select_records(snapshot, latest):
        data, at = record.data, record.recorded_at
        return DreamPosition(record.seq, at, data["through"], data["unread"], "profiled" in data)
    return DreamPosition()


def dream_ids(snapshot: Snapshot, limit: int) -> list[str]:
    """The latest applied dreams, newest first."""
    statement = "SELECT id FROM dreams WHERE scope = ? GROUP BY id ORDER BY max(seq) DESC LIMIT ?"
    return snapshot.sql.column(statement, snapshot.scope, limit)


def dream_records(snapshot: Snapshot, dream: str) -> list[Record]:
    """The records of a dream's batches and of its finish, oldest first."""
    statement = "SELECT seq FROM dreams WHERE scope = ? AND id = ? ORDER BY seq"
    return select_records(snapshot, statement, to_column(dream))


def _answer_key(session: str, text: str) -> str:
    return hashlib.sha256(ascii((session, text.strip())).encode()).hexdigest()
