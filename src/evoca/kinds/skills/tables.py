"""The records of skills, and which version of each is in use.

A skill's current version is its highest approved one that no rollback or retirement names. Those
name versions, not the skill, so a fix that is approved after a rollback takes effect.

Forgetting a version erases its restored copies, and a rollback or retirement of that version alone.
One that covers several versions stays, so that the others do not return to use, and it holds the
skill's name until it is forgotten too.
"""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from evoca.base.errors import Conflict, NotFound
from evoca.base.limits import brief
from evoca.base.text import changed_lines
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.kind import Kind
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.events import PAYLOADS_ERASED, Event
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_column
from evoca.kinds.skills.content import Content

SKILL_ADDED = "skill.added"
ROLLED_BACK = "skill.rolled_back"
RETIRED = "skill.retired"

_AVAILABLE = """FROM skills_approved a WHERE a.scope = ? AND NOT EXISTS (
    SELECT 1 FROM skill_withdrawals w WHERE w.scope = a.scope AND w.id = a.id)"""


class VersionRow(NamedTuple):
    """An approved version: its record, and its number."""

    seq: int
    id: str
    version: int


class Versions(Kind):
    """Only an operator's version is stored at once.

    `skill_versions` lists every proposal, approved or not, so that each keeps the number that it
    was given. It follows the events, since `add` and `remove` see live records alone.
    """

    name = "skills"
    types = (SKILL_ADDED,)
    policy_class = "skill"
    least_trust = Trust.OPERATOR
    editable = MappingProxyType({SKILL_ADDED: "body"})
    schema = (
        """CREATE TABLE skill_versions (
            scope INTEGER NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,
            seq BIGINT NOT NULL, PRIMARY KEY (scope, name, version)) WITHOUT ROWID""",
        """CREATE TABLE skills_approved (
            scope INTEGER NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,
            seq BIGINT NOT NULL, id TEXT NOT NULL,
            PRIMARY KEY (scope, name, version)) WITHOUT ROWID""",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Number the version."""
        statement = "SELECT max(version) FROM skill_versions WHERE scope = ? AND name = ?"
        last = tx.sql.value(statement, tx.scope, write.data["name"])
        return replace(write, data={**_as_seen(tx, write), "version": (last or 0) + 1})

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.payload is None:
            return
        if event.type == SKILL_ADDED:
            data = event.payload["data"]
            tx.sql.insert("skill_versions", (tx.scope, data["name"], data["version"], event.seq))
        elif event.type == PAYLOADS_ERASED:
            statement = f"DELETE FROM skill_versions WHERE scope = ? AND seq {tx.sql.among}"
            tx.sql.run(statement, tx.scope, tx.sql.packed(event.payload["seqs"]))

    def add(self, tx: Transaction, record: Record) -> None:
        key = (tx.scope, record.data["name"], record.data["version"])
        tx.sql.insert("skills_approved", (*key, record.seq, record.id))

    def remove(self, tx: Transaction, record: Record) -> None:
        key = (tx.scope, record.data["name"], record.data["version"])
        tx.sql.run("DELETE FROM skills_approved WHERE scope = ? AND name = ? AND version = ?", *key)

    def describe(self, record: Record) -> str:
        data = record.data
        return f"{data['name']}, version {data['version']}: {Content.of(data).in_words()}"

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        if (current := current_record(snapshot, record.data["name"])) is None:
            return ""
        before, after = (Content.of(each.data).in_words() for each in (current, record))
        if current.data["version"] > record.data["version"]:
            return f"Nothing changes: {self.caveat(snapshot, record)}."
        heading = f"Against version {current.data['version']}:"
        return "\n".join([heading, *changed_lines(before, after)])

    def caveat(self, snapshot: Snapshot, record: Record) -> str:
        later = [
            r
            for r in available(snapshot, record.data["name"])
            if r.version > record.data["version"]
        ]
        return f"version {later[-1].version} is later, and stays in use" if later else ""

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        return "skill", summary(record)


class Withdrawals(Kind):
    """Rollbacks and retirements. They need the trust of the versions that they take out of use."""

    name = "skill_withdrawals"
    types = (ROLLED_BACK, RETIRED)
    policy_class = "skill"
    schema = (
        """CREATE TABLE skill_withdrawals (
            scope INTEGER NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL,
            retired SMALLINT NOT NULL, PRIMARY KEY (scope, id, seq)) WITHOUT ROWID""",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Name the versions that go out of use."""
        data = _as_seen(tx, write)
        rows = available(tx, data["name"])
        if not rows:
            raise not_in_use(tx, data["name"])
        if write.type == ROLLED_BACK:
            data["to"] = _rollback_target(data["name"], rows, data.get("to"))
            rows = [row for row in rows if row.version > data["to"]]
        ids = tuple(row.id for row in rows)
        # Forgetting a version erases what derives from it, which must not bring others back.
        derived_from = ids if len(ids) == 1 else ()
        if not derived_from:
            del data["name"]  # it would outlast the versions
        return replace(
            write, data={**data, "ids": list(ids)}, changes=ids, derived_from=derived_from
        )

    def add(self, tx: Transaction, record: Record) -> None:
        retired = int(record.type == RETIRED)
        rows = [(tx.scope, id, record.seq, retired) for id in record.data["ids"]]
        tx.sql.insert("skill_withdrawals", *rows)

    def describe(self, record: Record) -> str:
        name = record.data.get("name", "a skill")
        if record.type == RETIRED:
            return f"retire {name}"
        return f"roll {name} back to version {record.data['to']}"

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        name, rows = _named(snapshot, record)
        kept = [row for row in rows if row.id not in record.data["ids"]]
        if not rows:
            return f"Nothing changes: {name} is not in use."
        if rows[-1] in kept:
            return f"Nothing changes: version {rows[-1].version} of {name} stays in use."
        after = f"version {kept[-1].version} takes its place" if kept else "none takes its place"
        return f"Version {rows[-1].version} of {name} goes out of use, and {after}."

    def caveat(self, snapshot: Snapshot, record: Record) -> str:
        name, rows = _named(snapshot, record)
        now = rows[-1].version if rows else None
        if now == record.data.get("to"):
            return ""
        return f"version {now} of {name} stays in use" if now else f"{name} is not in use"


def skill_write(
    name: str,
    description: str,
    body: str,
    *,
    front_matter: Mapping[str, Any] | None = None,
    source: Source | None = None,
    key: str | None = None,
    derived_from: tuple[str, ...] = (),
) -> Write:
    """The write that proposes a skill's next version. With no source, it is the agent's."""
    data = Content.checked(name, description, body, front_matter).data()
    author = Source.agent() if source is None else source
    return Write(SKILL_ADDED, data, author, key, derived_from=derived_from)


def summary(record: Record) -> str:
    """All that a context shows of a version."""
    return f"{record.data['name']}: {record.data['description']}"


def skill_names(snapshot: Snapshot) -> list[str]:
    """The name of every skill that has a version, in use or not, sorted."""
    statement = "SELECT DISTINCT name FROM skill_versions WHERE scope = ?"
    return sorted(snapshot.sql.column(statement, snapshot.scope))


def version_seqs(snapshot: Snapshot, name: str) -> list[int]:
    """The `seq` of every version of a skill, whatever its standing, oldest first."""
    statement = "SELECT seq FROM skill_versions WHERE scope = ? AND name = ? ORDER BY version"
    return snapshot.sql.column(statement, snapshot.scope, to_column(name))


def available(snapshot: Snapshot, name: str) -> list[VersionRow]:
    """A skill's approved versions that were not withdrawn, oldest first. The last is current."""
    statement = f"SELECT seq, id, version {_AVAILABLE} AND name = ? ORDER BY version"
    rows = snapshot.sql.rows(statement, snapshot.scope, to_column(name))
    return [VersionRow(*row) for row in rows]


def current_record(snapshot: Snapshot, name: str) -> Record | None:
    """The record of a skill's current version, if it has one."""
    found = records.load(snapshot, [row.seq for row in available(snapshot, name)[-1:]])
    return found[0] if found else None


def current_seqs(snapshot: Snapshot) -> list[int]:
    """The `seq` of each skill's current version, in the order of their names."""
    statement = f"SELECT max(seq) {_AVAILABLE} GROUP BY name ORDER BY name"
    return snapshot.sql.column(statement, snapshot.scope)


def approved_seqs(snapshot: Snapshot) -> list[int]:
    """The `seq` of every approved version of every skill, in use or not."""
    return snapshot.sql.column("SELECT seq FROM skills_approved WHERE scope = ?", snapshot.scope)


def was_retired(snapshot: Snapshot, id: str) -> bool:
    """Whether a retirement names this version."""
    statement = "SELECT 1 FROM skill_withdrawals WHERE scope = ? AND id = ? AND retired = 1"
    return bool(snapshot.sql.value(statement, snapshot.scope, id))


def followed_version(snapshot: Snapshot, name: str) -> str:
    """The id of a skill's current version or, if it was retired meanwhile, of its last in use."""
    if rows := available(snapshot, name):
        return rows[-1].id
    if (id := _last_retired(snapshot, name)) is None:
        raise not_in_use(snapshot, name)
    return id


def not_in_use(snapshot: Snapshot, name: str) -> NotFound:
    """The error for a skill that has no current version, with the reason."""
    if _last_retired(snapshot, name):
        return NotFound(f"the skill {brief(name)} is retired; restore a version to use it again")
    if version_seqs(snapshot, name):
        return NotFound(f"the skill {brief(name)} has no approved version in use; see its history")
    return NotFound(f"this scope has no skill {brief(name)}")


def _as_seen(snapshot: Snapshot, write: Write) -> dict[str, Any]:
    """The write's data, less the version that its caller saw in use. Raises `Conflict`."""
    data = dict(write.data)
    if (seen := data.pop("current", None)) is not None:
        now = max((row.version for row in available(snapshot, data["name"])), default=0)
        if now != seen:
            state = f"version {now} is in use" if now else "no version is in use"
            raise Conflict(f"the skill {data['name']} has changed: {state}")
    return data


def _named(snapshot: Snapshot, withdrawal: Record) -> tuple[str, list[VersionRow]]:
    """The name of the skill that a withdrawal is about, and its versions that are available."""
    for version in records.find(snapshot, withdrawal.data["ids"]):
        return version.data["name"], available(snapshot, version.data["name"])
    return "the skill", []


def _last_retired(snapshot: Snapshot, name: str) -> str | None:
    id: str | None = snapshot.sql.value(
        """SELECT a.id FROM skills_approved a
        JOIN skill_withdrawals w ON w.scope = a.scope AND w.id = a.id
        WHERE a.scope = ? AND a.name = ? AND w.retired = 1 ORDER BY a.version DESC LIMIT 1""",
        snapshot.scope,
        to_column(name),
    )
    return id


def _rollback_target(name: str, rows: list[VersionRow], wanted: int | None) -> int:
    *earlier, current = (row.version for row in rows)
    if not earlier:
        raise Conflict(
            f"{name} has no version before {current} to roll back to; retire it to stop its use"
        )
    if wanted is not None and wanted not in earlier:
        raise Conflict(
            f"{name} is at version {current}, and can be rolled back to "
            f"{' or '.join(map(str, earlier))}, not to {wanted}"
        )
    return wanted or earlier[-1]
