"""Entries: values kept under a path, with every version. A framework's own storage lives here."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self, TypeAlias

from evoca.base.credentials import Reach, redact
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_json, check_text
from evoca.base.text import changed_lines
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.kind import Kind, select_records
from evoca.core.gate.policy import policy_in
from evoca.core.gate.records import MAX_KEY, Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import Sql, from_column

Path: TypeAlias = tuple[str, ...]
"""Its first label names the framework, so that the paths of two frameworks never collide."""

ENTRY_PUT = "entry.put"
ENTRY_DELETED = "entry.deleted"

_PUT, _DELETED, _MOVED = range(3)
_UNDER = "substr(v.path, 1, ?) = ?"


@dataclass(frozen=True, slots=True)
class Entry:
    """One version of a stored value. `value` is `None` for a deletion."""

    id: str
    path: Path
    value: Any
    source: Source
    trust: Trust
    at: datetime

    @classmethod
    def of(cls, record: Record) -> Self:
        """Internal: the version that a record holds."""
        path, value = tuple(record.data["path"]), record.data.get("value")
        return cls(record.id, path, value, record.source, record.trust, record.at)

    def __repr__(self) -> str:
        return f"Entry({self.id}, {brief('/'.join(self.path))}, {self.source}, {brief(self.value)})"


class LivePath(NamedTuple):
    """A path that holds a value, with the `seq` of its first and of its latest version."""

    path: Path
    first: int
    last: int


class Entries(Kind):
    """The latest live version of a path holds."""

    name = "entries"
    types = (ENTRY_PUT, ENTRY_DELETED)
    policy_class = "entry"
    # A path may be too long for an index, so its hash stands in.
    schema = (
        """CREATE TABLE entry_versions (
            scope INTEGER NOT NULL, place TEXT NOT NULL, state SMALLINT NOT NULL,
            seq BIGINT NOT NULL, path TEXT NOT NULL,
            PRIMARY KEY (scope, place, state, seq)) WITHOUT ROWID""",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        found: set[str] = set()
        redact(write.data["path"], found, self.redaction if policy_in(tx).redact else Reach.PRIVATE)
        if found:  # redacted, it could never be looked up
            raise InvalidInput(f"a key or a path must not hold a credential ({min(found)})")
        return write

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        for path, _ in _changed_paths(write.data):
            # By its source, so that approving the agent's edit does not lock the agent out.
            entry = current(tx, path)
            if entry and trust < (needed := policy_in(tx).trust_of(entry.source)):
                return f"changing {entry.id} needs {needed} trust"
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        for path, state in _changed_paths(record.data):
            tx.sql.insert("entry_versions", (tx.scope, _hash(path), state, record.seq, _json(path)))

    def remove(self, tx: Transaction, record: Record) -> None:
        for path, state in _changed_paths(record.data):
            tx.sql.run(
                """DELETE FROM entry_versions
                WHERE scope = ? AND place = ? AND state = ? AND seq = ?""",
                *(tx.scope, _hash(path), state, record.seq),
            )

    def erased_with(self, tx: Transaction, record: Record) -> Iterable[str]:
        """Every version goes with one that took effect, or an older one would come back."""
        if not record.live:
            return ()
        latest = _last_move(tx, record)
        versions = history(tx, tuple(latest.data["path"]), around=latest.seq)
        out_of_effect = select_records(
            tx,
            """SELECT r.seq FROM records r JOIN events e ON e.scope = r.scope AND e.seq = r.seq
            WHERE r.scope = ? AND (r.status <> 'stored' OR r.retractions > 0)
            AND e.type IN (?, ?)""",
            *self.types,
        )
        paths = [version.data["path"] for version in versions]
        others = [
            other
            for other in out_of_effect
            if other.data["path"] in paths
            and any(v in versions for v in history(tx, tuple(other.data["path"]), around=other.seq))
        ]
        return [each.id for each in (*versions, *others)]

    def describe(self, record: Record) -> str:
        path = "/".join(record.data["path"])
        if record.type == ENTRY_DELETED:
            return f"delete {path}"
        origin = f" (moved from {'/'.join(record.data['from'])})" if "from" in record.data else ""
        return f"{path}{origin}: {_value_text(record)}"

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        path = tuple(record.data["path"])
        if any(seq > record.seq for seq, _ in _versions(snapshot, path)):
            return "Nothing here: a later version is in effect."
        entry = current(snapshot, path)
        return "\n".join(changed_lines(_value_text(entry), _value_text(record))) if entry else ""

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        text = record.data.get("text", "\n".join(_search_texts(record.data.get("value"))))
        return ("entry", text) if text.strip() else None


def put_write(
    path: Path,
    value: object,
    *,
    text: str | None = None,
    edits: Record | None = None,
    source: Source | None = None,
) -> Write:
    """The write that puts a JSON value at `path`. `text`, if given, is all that search reads.

    `edits` is the version that it was made from. If that is at another path, it moves from there.
    """
    data = {"path": check_path(path), "value": check_json(value, "the value")}
    if text is not None:
        data["text"] = text
    if edits and edits.data["path"] != data["path"]:
        data["from"] = edits.data["path"]
    return Write(ENTRY_PUT, data, source, derived_from=(edits.id,) if edits else ())


def delete_write(path: Path, *, source: Source | None = None) -> Write:
    """The write that empties `path`. Its versions stay until they are forgotten."""
    return Write(ENTRY_DELETED, {"path": check_path(path)}, source)


def live_path(snapshot: Snapshot, path: Path) -> LivePath | None:
    """Where the value at `path` is, if it holds one."""
    return next(iter(_live_paths(snapshot, "v.place = ?", _hash(path))), None)


def current(snapshot: Snapshot, path: Path) -> Record | None:
    """The version in effect at `path`."""
    found = live_path(snapshot, path)
    return records.load(snapshot, [found.last])[0] if found else None


def paths_under(snapshot: Snapshot, prefix: Path) -> list[LivePath]:
    """Each longer path that begins with these whole labels and holds a value, oldest first."""
    return _live_paths(snapshot, _UNDER, *_json_prefix(prefix))


def scopes_holding(sql: Sql, prefix: Path) -> list[str]:
    """The names of the scopes that have ever had an entry under `prefix`."""
    names = sql.column(
        f"""SELECT name FROM scopes s WHERE name IS NOT NULL
        AND EXISTS (SELECT 1 FROM entry_versions v WHERE v.scope = s.id AND {_UNDER})""",
        *_json_prefix(prefix),
    )
    return [from_column(name) for name in names]


def other_versions(snapshot: Snapshot, paths: Iterable[LivePath]) -> set[int]:
    """The `seq` of every version that is not the latest of one of `paths`, for search to skip."""
    seqs = snapshot.sql.column("SELECT seq FROM entry_versions WHERE scope = ?", snapshot.scope)
    return set(seqs).difference(each.last for each in paths)


def history(snapshot: Snapshot, path: Path, *, around: int | None = None) -> list[Record]:
    """The versions of what is or last was at `path`, even under earlier paths, oldest first.

    What moved away from a path is no part of its history. `around` picks an earlier value at it.
    """
    found: dict[int, Record] = {}
    pending = [(path, snapshot.head.seq if around is None else around)]
    while pending:
        path, at = pending.pop()
        versions = _versions(snapshot, path)
        moves = [seq for seq, state in versions if state == _MOVED]
        start = max((seq for seq in moves if seq <= at), default=0)
        end = min((seq for seq in moves if seq > at), default=snapshot.head.seq + 1)
        seqs = [seq for seq, _ in versions if start < seq < end and seq not in found]
        for record in records.load(snapshot, seqs):
            found[record.seq] = record
            if "from" in record.data:
                pending.append((tuple(record.data["from"]), record.seq - 1))
    return [found[seq] for seq in sorted(found)]


def _last_move(snapshot: Snapshot, record: Record) -> Record:
    """The version with which a record's value came to its last path."""
    while moves := [
        seq
        for seq, state in _versions(snapshot, tuple(record.data["path"]))
        if state == _MOVED and seq > record.seq
    ]:
        record = records.load(snapshot, [min(moves)])[0]
    return record


def _live_paths(snapshot: Snapshot, condition: str, *values: object) -> list[LivePath]:
    rows = snapshot.sql.rows(
        f"""SELECT v.path, min(v.seq), max(v.seq) FROM entry_versions v
        WHERE v.scope = ? AND v.state = {_PUT} AND {condition} AND NOT EXISTS (
            SELECT 1 FROM entry_versions e WHERE e.scope = v.scope AND e.place = v.place
            AND e.state IN ({_DELETED}, {_MOVED}) AND e.seq > v.seq)
        GROUP BY v.path ORDER BY 2""",
        snapshot.scope,
        *values,
    )
    return [LivePath(tuple(json.loads(path)), first, last) for path, first, last in rows]


def _versions(snapshot: Snapshot, path: Path) -> Sequence[tuple[Any, ...]]:
    statement = "SELECT seq, state FROM entry_versions WHERE scope = ? AND place = ?"
    return snapshot.sql.rows(statement, snapshot.scope, _hash(path))


def _changed_paths(data: Any) -> list[tuple[Path, int]]:
    """Each path that a record changes, with the state that it leaves there."""
    own = (tuple(data["path"]), _PUT if "value" in data else _DELETED)
    return [own, (tuple(data["from"]), _MOVED)] if "from" in data else [own]


def check_path(path: Path) -> list[str]:
    """`path` as it is stored. Raises `InvalidInput` if it is too long."""
    check_text("/".join(path), "a key or a path", limit=MAX_KEY)
    return list(path)


def _json(path: Path) -> str:
    return json.dumps(path, separators=(",", ":"))


def _hash(path: Path) -> str:
    return hashlib.sha256(_json(path).encode()).hexdigest()[:32]


def _json_prefix(prefix: Path) -> tuple[int, str]:
    """The start of the JSON of every longer path. It ends with a comma, so labels match whole."""
    start = f"{_json(prefix)[:-1]}," if prefix else "["
    return len(start), start


def _value_text(record: Record) -> str:
    value = record.data.get("value", "")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _search_texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _search_texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
