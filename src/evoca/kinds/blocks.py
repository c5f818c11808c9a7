"""Core blocks: short named texts that are in every context, each with its versions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from types import MappingProxyType

from evoca.base.errors import InvalidInput, NotFound
from evoca.base.limits import brief, check_content, check_count, check_text
from evoca.base.text import changed_lines
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.kind import Kind, guard_of
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import Row, from_column, to_column

BLOCK_SET = "block.set"
DEFAULT_LIMIT = 2_000
MAX_BLOCK_NAME = 64

_SETTINGS = ("editable_by", "limit")


@dataclass(frozen=True, slots=True)
class Block:
    """One version of a core block."""

    id: str
    name: str
    text: str
    version: int
    editable_by: Trust
    """The least trust that may change its text."""

    limit: int
    """The most characters that it may hold."""

    source: Source
    trust: Trust
    at: datetime

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Block({self.name}, version={self.version}, {self.source}, {brief(self.text)})"


class Blocks:
    """A scope's core memory."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def set(
        self,
        name: str,
        text: str,
        *,
        editable_by: Trust | str | None = None,
        limit: int | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Write a new version. Empty text takes the block out of the context.

        A change needs the trust of the version before it, or that which `editable_by` names:
        "agent" opens the block to the agent, and "operator" makes it read-only. Without it, the
        write is held. Settings that are left out carry over. Raises `InvalidInput` past `limit`.
        """
        data: dict[str, object] = {"name": _check_name(name), "text": check_text(text)}
        if editable_by is not None:
            data["editable_by"] = str(max(Trust.of(editable_by), Trust.AGENT))
        if limit is not None:
            data["limit"] = check_count(limit, "limit")
        return self._access.submit(Write(BLOCK_SET, data, source, key))

    def edit(
        self, name: str, old: str, new: str, *, source: Source | None = None, key: str | None = None
    ) -> Receipt:
        """Replace the one occurrence of `old` with `new`. With `old` empty, add `new` as a line.

        Raises `InvalidInput` unless `old` occurs exactly once.
        """
        data = {"name": _check_name(name), "old": check_text(old), "text": check_text(new)}
        return self._access.submit(Write(BLOCK_SET, data, source, key))

    def get(self, name: str) -> Block:
        """The block's current version. Raises `NotFound`."""
        with self._access.read() as snapshot:
            block = current(snapshot, _check_name(name))
        if block is None:
            raise NotFound(f"this scope has no block named {brief(name)}")
        self._access.record_exposure([block])
        return block

    def history(self, name: str) -> Sequence[Block]:
        """Every version that took effect, oldest first."""
        with self._access.read() as snapshot:
            blocks = block_history(snapshot, name).all()
        self._access.record_exposure(blocks)
        return blocks

    def list(self) -> Sequence[Block]:
        """The blocks that hold text, in the order in which they were first set."""
        with self._access.read() as snapshot:
            blocks = all_blocks(snapshot)
        self._access.record_exposure(blocks)
        return blocks


class BlockVersions(Kind):
    """The latest live version of a name is the block."""

    name = "blocks"
    types = (BLOCK_SET,)
    policy_class = "block"
    editable = MappingProxyType({BLOCK_SET: "text"})
    schema = (
        """CREATE TABLE block_versions (
            scope INTEGER NOT NULL, name TEXT NOT NULL, seq BIGINT NOT NULL,
            has_settings SMALLINT NOT NULL, PRIMARY KEY (scope, name, seq)) WITHOUT ROWID""",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        block = current(tx, write.data["name"])
        if "old" in write.data:
            write = _edited(write, block)
        size = len(write.data["text"])
        limit = write.data.get("limit", block.limit if block else DEFAULT_LIMIT)
        if size > limit:
            raise InvalidInput(
                f"the block {brief(write.data['name'])} would hold {size:,} characters; "
                f"its limit is {limit:,}"
            )
        return write

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        name = write.data["name"]
        block = current(tx, name)
        if block and trust < block.editable_by:
            return f"changing the block {brief(name)} needs {block.editable_by} trust"
        if trust == Trust.AGENT and Trust.of(write.data.get("editable_by", "agent")) > trust:
            return "the agent cannot lock a block"
        if block and _has_settings(write.data):
            needed = max(map(guard_of, _deciding_versions(tx, name)))
            if trust < needed:
                return f"changing the settings of the block {brief(name)} needs {needed} trust"
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        name = to_column(record.data["name"])
        tx.sql.insert("block_versions", (tx.scope, name, record.seq, _has_settings(record.data)))

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        block = current(snapshot, record.data["name"])
        if block and record.seq < max(_seqs(snapshot, block.name)):
            return "Nothing: a later version is in effect."
        settings = [
            f"It sets {key} to {record.data[key]}." for key in _SETTINGS if key in record.data
        ]
        return "\n".join(
            [*settings, *changed_lines(block.text if block else "", record.data["text"])]
        )

    def describe(self, record: Record) -> str:
        return f"{record.data['name']}: {record.data['text']}"


def current(snapshot: Snapshot, name: str) -> Block | None:
    """The block's current version, if it has one."""
    deciding = _deciding_versions(snapshot, name)
    return _block(snapshot, deciding, len(_seqs(snapshot, name))) if deciding else None


def block_history(snapshot: Snapshot, name: str) -> Listing[Block]:
    """Every version that took effect, oldest first."""

    def load(keys: list[Row]) -> list[Block]:
        versions = records.load(snapshot, [seq for (seq,) in keys])
        before = f"AND seq < {versions[0].seq if versions else 0:d}"
        deciding = records.load(snapshot, _seqs(snapshot, name, f"{before} AND has_settings = 1"))
        blocks = []
        for number, record in enumerate(versions, len(_seqs(snapshot, name, before)) + 1):
            blocks.append(_block(snapshot, [*deciding, record], number))
            deciding += [record] if _has_settings(record.data) else []
        return blocks

    named = [to_column(_check_name(name))]
    return Listing(snapshot, "block_versions", "name = ?", named, {"seq": int}, load)


def all_blocks(snapshot: Snapshot) -> list[Block]:
    """The current version of each block that holds text, oldest block first."""
    statement = "SELECT name FROM block_versions WHERE scope = ? GROUP BY name ORDER BY min(seq)"
    names = snapshot.sql.column(statement, snapshot.scope)
    blocks = [current(snapshot, from_column(name)) for name in names]
    return [block for block in blocks if block and block.text.strip()]


def _seqs(snapshot: Snapshot, name: str, condition: str = "") -> list[int]:
    return snapshot.sql.column(
        f"SELECT seq FROM block_versions WHERE scope = ? AND name = ? {condition} ORDER BY seq",
        snapshot.scope,
        to_column(name),
    )


def _deciding_versions(snapshot: Snapshot, name: str) -> list[Record]:
    """The versions that gave a setting, and the latest."""
    seqs = {*_seqs(snapshot, name, "AND has_settings = 1"), *_seqs(snapshot, name)[-1:]}
    return records.load(snapshot, sorted(seqs))


def _default_editor(snapshot: Snapshot, last: Record) -> Trust:
    """Whoever may change the last version. An approved edit does not unlock an operator's block."""
    if guard_of(last) == last.trust:
        return last.trust
    earlier = records.load(snapshot, _seqs(snapshot, last.data["name"], f"AND seq < {last.seq:d}"))
    return max(map(guard_of, [*earlier, last]))


def _block(snapshot: Snapshot, versions: Sequence[Record], version: int) -> Block:
    last = versions[-1]
    settings = {key: r.data[key] for r in versions for key in _SETTINGS if key in r.data}
    return Block(
        last.id,
        last.data["name"],
        last.data["text"],
        version,
        Trust.of(settings.get("editable_by") or _default_editor(snapshot, last)),
        settings.get("limit", DEFAULT_LIMIT),
        last.source,
        last.trust,
        last.at,
    )


def _edited(write: Write, block: Block | None) -> Write:
    """An edit as a whole new version, which derives from the one whose text it keeps."""
    name, old, new = write.data["name"], write.data["old"], write.data["text"]
    before = block.text if block else ""
    if old and before.count(old) != 1:
        raise InvalidInput(
            f"the text to replace occurs {before.count(old)} times in the block {brief(name)}, "
            "and must occur once"
        )
    after = before.replace(old, new) if old else f"{before}\n{new}".lstrip("\n")
    kept = (block.id,) if block and before else ()
    return replace(write, data={"name": name, "text": after}, derived_from=kept)


def _has_settings(data: Mapping[str, object]) -> bool:
    return any(key in data for key in _SETTINGS)


def _check_name(name: object) -> str:
    return check_content(name, "a block's name", limit=MAX_BLOCK_NAME)
