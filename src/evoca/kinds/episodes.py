"""Episodes: remembered texts, the turns of sessions, and their closing notes. None ages out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from types import MappingProxyType
from typing import Any, Literal, Self, TypeAlias

from evoca.base.clock import Time, optional_time, to_micros
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content, check_metadata, check_name, check_text
from evoca.base.trust import Source, Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.kind import Kind, select_records
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Record, Write
from evoca.core.gate.taint import is_isolated
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.metadata import Where, in_common
from evoca.core.storage.database import Row, from_column, integers, to_column
from evoca.kinds.bookkeeping import answer_to
from evoca.language.prose import without_recalled

Role: TypeAlias = Literal["user", "assistant", "tool", "system"]
Part: TypeAlias = dict[str, Any]

TURN_ADDED = "turn.added"
REMEMBERED = "episode.remembered"
UNNAMED_TOOL = Source.tool("tool")

_ROLES: dict[str, Role] = {
    "user": "user", "human": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant", "agent": "assistant",
    "bot": "assistant",
    "tool": "tool", "function": "tool",
    "system": "system", "developer": "system",
}  # fmt: skip


def check_role(value: object) -> Role:
    """The role that `value` names, in any case or under a provider's other name for it."""
    role = _ROLES.get(value.strip().lower()) if isinstance(value, str) else None
    if role is None:
        raise InvalidInput(f"role must be user, assistant, tool or system, not {brief(value)}")
    return role


@dataclass(frozen=True, slots=True)
class ToolCall:
    """The model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """As the model wrote them: meant to be JSON, but not always."""

    original: Mapping[str, Any] | None = None
    """OpenAI's form of the call, where it holds more than the fields above."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One message or tool result, in a form that belongs to no provider."""

    role: Role
    text: str
    speaker: str | None = None
    pinned: bool = False
    calls: tuple[ToolCall, ...] = ()
    answers: str | None = None
    """For a tool result, the id of its call."""

    parts: list[Part] | None = None
    """The provider's content blocks, whole. `text` then holds the text among them."""

    extra: Mapping[str, Any] = field(default_factory=dict)
    """The provider's other fields, such as `is_error` or `refusal`."""

    item: Mapping[str, Any] | None = None
    """The Responses item that it was read from, less the body that the fields above hold."""

    signed_after: Sequence[str] = ()
    """For each of Anthropic's thinking blocks, a mark of the window in which it was signed."""

    imported: bool = False
    recalled: bool = False
    """It is a result of Evoca's own tools, and so no new evidence."""

    def __post_init__(self) -> None:
        check_text(self.text)
        if self.speaker is not None:
            check_name(self.speaker, "speaker")
        if self.calls and self.role != "assistant":
            raise InvalidInput(f"only an assistant turn makes tool calls, not a {self.role} turn")
        if self.answers is not None:
            check_name(self.answers, "tool_call_id")
            if self.role != "tool":
                raise InvalidInput(f"only a tool turn has a tool_call_id, not a {self.role} turn")

    @property
    def is_plain(self) -> bool:
        """Whether `text` is all that it holds."""
        return all(part["type"] in ("text", "input_text") for part in self.parts or ())

    @property
    def thinks(self) -> bool:
        """Whether it holds one of Anthropic's thinking blocks."""
        return any(part["type"].endswith("thinking") for part in self.parts or ())

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        """The turn that a record's `data` holds."""
        return cls(**{**data, "calls": tuple(ToolCall(**call) for call in data.get("calls", ()))})

    def write(
        self,
        session: str,
        *,
        source: Source | None = None,
        at: datetime | None = None,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        carries: tuple[Source, ...] = (),
    ) -> Write:
        """The write that adds this turn to `session`. With no source, its role decides."""
        # Anyone can write a file, so a system turn in one does not speak for the operator.
        # Nor does a reply speak for the person whose file it is, which would lift it above taint.
        highest = Trust.AGENT if self.role in ("system", "assistant") else Trust.USER
        return Write(
            TURN_ADDED,
            self._data(),
            self._default_source(session) if source is None else source,
            key,
            at,
            metadata or {},
            session,
            ceiling=highest if self.imported else Trust.OPERATOR,
            carries=carries,
        )

    def share_of(self, source: Source | None) -> Source | None:
        """This turn's source, when `source` sent the whole message or file that holds it.

        A tool result never takes the trust of the person whose message wraps it.
        """
        from_outside = isinstance(source, Source) and source.kind in ("tool", "web", "document")
        return None if self.role == "tool" and not from_outside else source

    def _default_source(self, session: str) -> Source:
        if self.role == "tool":
            return UNNAMED_TOOL
        if self.role == "system":
            return Source.user("import") if self.imported else Source.operator()
        if self.role == "user" and is_isolated(session):
            return Source.agent("parent")
        kind: Literal["user", "agent"] = "user" if self.role == "user" else "agent"
        return Source(kind, (self.speaker or "").strip() or kind)

    def _data(self) -> dict[str, Any]:
        optional = {
            "speaker": self.speaker,
            "pinned": self.pinned or self.role == "system",
            "calls": [
                {"id": call.id, "name": call.name, "arguments": call.arguments}
                | ({"original": call.original} if call.original else {})
                for call in self.calls
            ],
            "answers": self.answers,
            "parts": self.parts,
            "extra": self.extra,
            "item": self.item,
            "signed_after": list(self.signed_after),
            "imported": self.imported,
        }
        return {"role": self.role, "text": self.text} | {k: v for k, v in optional.items() if v}


class Episodes(Kind):
    """Any origin may add an episode; default reads withhold the untrusted ones."""

    name = "episodes"
    version = 2
    types = (REMEMBERED, TURN_ADDED)
    policy_class = "episode"
    least_trust = Trust.UNTRUSTED
    editable = MappingProxyType({REMEMBERED: "text"})
    schema = (
        """CREATE TABLE turns (
            scope INTEGER NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL,
            shelf SMALLINT, role TEXT NOT NULL, speaker TEXT,
            PRIMARY KEY (scope, session, seq)) WITHOUT ROWID""",
        "CREATE UNIQUE INDEX turns_by_seq ON turns (scope, seq)",
        """CREATE TABLE tool_calls (
            scope INTEGER NOT NULL, session TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL,
            tool TEXT NOT NULL, PRIMARY KEY (scope, session, id, seq)) WITHOUT ROWID""",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Recognise a result of our own tools, or name a result's source after its call."""
        if write.data.get("role") != "tool" or write.source is None or write.source.kind != "tool":
            return write
        turn = Turn.of(write.data)
        if turn.is_plain and (answer := answer_to(tx, write.session or "", turn.text)):
            return replace(
                write,
                data={**write.data, "recalled": True},
                source=Source.tool(answer.data["tool"]),
                derived_from=(answer.id,),
                extracted=True,
            )
        if write.source != UNNAMED_TOOL:
            return write
        tool = tx.sql.value(
            """SELECT tool FROM tool_calls WHERE scope = ? AND session = ? AND id = ?
            ORDER BY seq DESC LIMIT 1""",
            tx.scope,
            to_column(write.session or ""),
            to_column(turn.answers or ""),
        )
        name = from_column(tool) if tool else turn.speaker
        return replace(write, source=Source.tool(name)) if name else write

    def add(self, tx: Transaction, record: Record) -> None:
        if record.type != TURN_ADDED:
            return
        session, speaker = to_column(record.session or ""), record.data.get("speaker")
        partition = index.partition("episode", record.trust) if self.indexed_as(record) else None
        role, speaker = record.data["role"], speaker and to_column(speaker)
        tx.sql.insert("turns", (tx.scope, session, record.seq, partition, role, speaker))
        tools = {call["id"]: to_column(call["name"]) for call in record.data.get("calls", ())}
        for id, tool in tools.items():
            tx.sql.insert("tool_calls", (tx.scope, session, to_column(id), record.seq, tool))

    def remove(self, tx: Transaction, record: Record) -> None:
        if record.type == TURN_ADDED:
            for table in self.tables:
                statement = f"DELETE FROM {table} WHERE scope = ? AND session = ? AND seq = ?"
                tx.sql.run(statement, tx.scope, to_column(record.session or ""), record.seq)

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        # What a turn repeats of a context is already in the index.
        text, speaker = without_recalled(record.data["text"]), record.data.get("speaker")
        if record.data.get("role") == "system" or "recalled" in record.data or not text.strip():
            return None
        return "episode", f"{speaker}: {text}" if speaker else text


def episode_write(
    text: str, source: Source | None, at: Time | None, key: str | None, metadata: object
) -> Write:
    """The write that remembers `text`."""
    data = {"text": check_content(text)}
    return Write(REMEMBERED, data, source, key, optional_time(at), check_metadata(metadata))


def is_speech(record: Record) -> bool:
    """Whether a record is a person's or the agent's own words, and not something that they read."""
    return (
        record.type in Episodes.types
        and record.source.kind in ("operator", "user", "agent")
        and record.data.get("role", "user") in ("user", "assistant")
        and not is_passage(record)
    )


def is_passage(record: Record) -> bool:
    """Whether a record is a part of a synced document."""
    return record.type == REMEMBERED and "passage" in record.data


def turn_seqs(snapshot: Snapshot, session: str, *, after: int = 0) -> list[int]:
    """The `seq` of each live turn of a session, oldest first."""
    statement = "SELECT seq FROM turns WHERE scope = ? AND session = ? AND seq > ? ORDER BY seq"
    return snapshot.sql.column(statement, snapshot.scope, to_column(session), after)


def session_ids(snapshot: Snapshot) -> list[str]:
    """The sessions that have a turn, in the order in which they began."""
    statement = "SELECT session FROM turns WHERE scope = ? GROUP BY session ORDER BY min(seq)"
    return [from_column(name) for name in snapshot.sql.column(statement, snapshot.scope)]


def session_listing(snapshot: Snapshot) -> Listing[str]:
    """As `session_ids`, for reading a page at a time."""

    def load(keys: list[Row]) -> list[str]:
        return [from_column(name) for (name,) in _turns(snapshot, "session", [k for (k,) in keys])]

    is_first = """NOT EXISTS (SELECT 1 FROM turns earlier WHERE earlier.scope = turns.scope
        AND earlier.session = turns.session AND earlier.seq < turns.seq)"""
    return Listing(snapshot, "turns", is_first, (), {"seq": int}, load)


def latest_sessions(snapshot: Snapshot, limit: int) -> list[str]:
    """Sessions by when their first words were said, the latest first, however late they came in."""
    # Only the index has a turn's time, so a session with nothing to search comes last.
    indexed = """SELECT 1 FROM turns other WHERE other.scope = t.scope
        AND other.session = t.session AND other.shelf IS NOT NULL"""
    dated = f"""SELECT t.session FROM documents d CROSS JOIN turns t
        WHERE d.scope = ? AND t.scope = d.scope AND t.seq = d.seq
        AND NOT EXISTS ({indexed} AND other.seq < t.seq) ORDER BY d.at DESC, d.seq DESC LIMIT ?"""
    undated = """SELECT session FROM turns WHERE scope = ? GROUP BY session
        HAVING count(shelf) = 0 ORDER BY min(seq) DESC LIMIT ?"""
    names = snapshot.sql.column(dated, snapshot.scope, limit)
    if len(names) < limit:
        names += snapshot.sql.column(undated, snapshot.scope, limit - len(names))
    return [from_column(name) for name in names]


def neighbouring_turns(
    snapshot: Snapshot, seqs: Collection[int], partitions: Collection[int]
) -> list[Row]:
    """For each turn among `seqs`, five `seq`s in order: two before it, its own, and two after.

    Only turns of its session in `partitions` count. `None` stands for one past the session's edge.
    """
    near = f"""(SELECT n.seq FROM turns n WHERE n.scope = t.scope AND n.session = t.session
        AND n.seq {{}} t.seq AND n.shelf IN ({integers(partitions)})
        ORDER BY n.session {{}}, n.seq {{}} LIMIT 1 OFFSET {{}})"""
    before, after = ("<", "DESC", "DESC"), (">", "ASC", "ASC")
    columns = f"""{near.format(*before, 1)}, {near.format(*before, 0)}, t.seq,
        {near.format(*after, 0)}, {near.format(*after, 1)}"""
    # With a column that no index holds, PostgreSQL does not scan the scope's keys.
    return _turns(snapshot, columns, seqs, f"AND t.shelf IN ({integers(partitions)})")


def turn_speakers(snapshot: Snapshot, seqs: Collection[int]) -> dict[int, Row]:
    """The session, role and speaker of each turn among `seqs`, as the table holds them."""
    return {row[0]: row[1:] for row in _turns(snapshot, "seq, session, role, speaker", seqs)}


def _turns(snapshot: Snapshot, columns: str, seqs: Collection[int], more: str = "") -> list[Row]:
    sql = snapshot.sql
    # Without the ORDER BY, SQLite would pass over the index and scan all the scope's turns.
    statement = f"SELECT {columns} FROM turns t WHERE t.scope = ? AND t.seq {sql.among}"
    return sql.rows(f"{statement} {more} ORDER BY t.seq", snapshot.scope, sql.packed(seqs))


NOTE_WRITTEN = "note.written"


@dataclass(frozen=True, slots=True)
class Note:
    """A session's closing note at one trust level."""

    id: str
    session: str
    text: str
    trust: Trust
    version: int
    at: datetime

    @classmethod
    def of(cls, record: Record) -> Self:
        """Internal: the note that `record` holds."""
        text, version = record.data["text"], record.data["version"]
        return cls(record.id, record.session or "", text, record.trust, version, record.at)

    def __repr__(self) -> str:
        return f"Note({self.id}, {self.at.date()}, trust={self.trust}, {brief(self.text)})"


class Notes(Kind):
    """A new version retracts the one before it, so only the latest is found."""

    name = "notes"
    types = (NOTE_WRITTEN,)
    policy_class = "note"
    least_trust = Trust.UNTRUSTED
    schema = (
        """CREATE TABLE notes (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, session TEXT NOT NULL,
            trust SMALLINT NOT NULL, at BIGINT NOT NULL, PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
        "CREATE INDEX notes_by_time ON notes (scope, at, seq)",
        "CREATE INDEX notes_by_session ON notes (scope, session, seq)",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """An extract has the metadata that its turns share."""
        turns = records.find(tx, write.derived_from)
        return replace(write, metadata=write.metadata or in_common([t.metadata for t in turns]))

    def add(self, tx: Transaction, record: Record) -> None:
        session = to_column(record.session or "")
        row = (tx.scope, record.seq, session, int(record.trust), to_micros(record.at))
        tx.sql.insert("notes", row)

    def indexed_as(self, record: Record) -> tuple[str, str]:
        return "note", record.data["text"]


def notes_of(snapshot: Snapshot, session: str) -> list[Record]:
    """The session's current notes, the most trusted first."""
    statement = "SELECT seq FROM notes WHERE scope = ? AND session = ? ORDER BY trust DESC, seq"
    return select_records(snapshot, statement, to_column(session))


def latest_notes(
    snapshot: Snapshot, *, besides: str | None, where: Where | None = None
) -> list[Record]:
    """The notes that default reads may see, of the last session that left any."""
    session = snapshot.sql.value(
        f"""SELECT session FROM notes WHERE scope = ? AND trust > 0 AND session <> ?
        AND {where.condition("notes") if where else "1 = 1"}
        ORDER BY at DESC, seq DESC LIMIT 1""",
        snapshot.scope,
        to_column(besides or ""),
    )
    notes = notes_of(snapshot, from_column(session)) if session else []
    visible = [note for note in notes if note.trust > Trust.UNTRUSTED]
    return [note for note in visible if where is None or where.matches(note.metadata)]
