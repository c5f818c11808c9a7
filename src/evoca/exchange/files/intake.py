"""Pass what a person changed in a file through the gate: once, and never after it was forgotten."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from evoca.base.clock import DateOrder
from evoca.base.errors import Conflict, EvocaError, InvalidInput, NotFound, PolicyError
from evoca.base.trust import SOURCE_KINDS, Source
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.records import Receipt, Record, Write
from evoca.exchange.files.items import digest
from evoca.exchange.files.pages import Stamp, TreeFile


class Deferred(EvocaError):
    """The change stays in its file for a later sync. Nothing is wrong with it."""


NOT_TAKEN = (Deferred, Conflict, InvalidInput, NotFound, PolicyError)
"""The errors that stop one change, and no other."""


@dataclass(frozen=True, slots=True)
class EditedFile:
    """A file that a person made or changed."""

    path: str
    """The path from the folder's root."""

    place: Path
    """The full path, for messages."""

    text: str
    stamp: Stamp | None


class Leftover(NamedTuple):
    """A passage or an entry that was not taken in."""

    text: str
    cause: str | None
    """What is wrong with it, if anything is."""

    heading: str = ""
    """The heading that it stays under, in a page where that has a meaning."""

    @classmethod
    def of(cls, text: str, error: EvocaError) -> Self:
        """The part that `error` stopped."""
        return cls(text, None if isinstance(error, Deferred) else str(error))


@dataclass(slots=True)
class Leftovers:
    """What stays in a page when it is written again."""

    parts: list[Leftover] = field(default_factory=list)
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Front matter that means nothing here, such as tags."""

    subject: str = ""
    """The entity that the file speaks of."""


@dataclass(slots=True)
class Intake:
    """One pass over a folder's changes. With no `source`, every change is deferred."""

    access: Access
    source: Source | None
    order: DateOrder | None
    pages: Mapping[str, TreeFile]
    """The tree before any change is taken in."""

    revisions: frozenset[str]
    """The revisions of the pages that the last sync left."""

    present: frozenset[str] = frozenset()
    """The paths that the folder has."""

    receipts: dict[str, list[Receipt]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    conflicts: list[tuple[str, str, str | None]] = field(default_factory=list)
    """The path, the person's text, and the id of the record that it was made from."""

    def take(
        self, file: EditedFile, identity: object, writes: Sequence[Write], occasion: str = ""
    ) -> None:
        """Submit `writes` together. Raises what the gate raises, or `Deferred`.

        Their keys come from `identity`, so the same words are taken once. On a new `occasion` they
        count anew, as when a block is changed back to an earlier text.
        """
        if self.was_withdrawn(file, identity):
            return
        if self.source is None:
            raise Deferred
        key = _key(identity, self.source.kind)
        if occasion and any(
            r.status == "stored" and r.source.kind == self.source.kind
            for r in self.earlier(identity)
        ):
            key = f"{key}/{digest(occasion)}"
        numbers: dict[str, Iterator[int]] = defaultdict(count)
        keyed = [
            replace(write, source=self.source, key=f"{key}/{next(numbers[write.type])}")
            for write in writes
        ]
        receipts = self.access.submit_all(keyed)
        self.receipts.setdefault(file.path, []).extend(receipts)
        if any(receipt.status == "pending" for receipt in receipts):
            raise Deferred

    def earlier(self, identity: object) -> list[Record]:
        """The records that these words made when they first came in, under any source."""
        ids = self._ids(identity)
        with self.access.read() as snapshot:
            return records.find(snapshot, ids)

    def was_withdrawn(self, file: EditedFile, identity: object) -> bool:
        """Whether these words came in before, and have been taken out since."""
        if found := self.any_withdrawn(self._ids(identity)):
            self.skip_withdrawn(file)
        return found

    def skip_withdrawn(self, file: EditedFile) -> None:
        """Say in the result why some of the file's text is gone."""
        why = "it held text that was forgotten, revoked or rejected, which was taken out"
        self.skipped[file.path] = why

    def conflict(self, file: EditedFile, text: str, id: str | None) -> None:
        """Keep `text` beside its page, which changed in the store as well. Raises `Deferred`."""
        if self.source is None:
            raise Deferred
        self.conflicts.append((file.path, text, id))

    def base(self, file: EditedFile, id: str) -> Record | None:
        """The record that an edit began from; `None` if the edit must go, as that record has."""
        with self.access.read() as snapshot:
            found = records.find(snapshot, [id])
        if found and found[0].status == "stored":
            return found[0]
        self.skip_withdrawn(file)
        return None

    def any_withdrawn(self, ids: Iterable[str]) -> bool:
        """Whether one of these is the id of a record that was erased, revoked or rejected."""
        with self.access.read() as snapshot:
            known = snapshot.events_by_id(list(ids))
            found = records.find(snapshot, list(known))
        is_erased = any(event.payload is None for event in known.values())
        return is_erased or any(record.status in ("revoked", "rejected") for record in found)

    def is_recent(self, file: EditedFile) -> bool:
        """Whether the file was made from what the last sync wrote, and is no older copy."""
        return file.stamp is not None and file.stamp.revision in self.revisions

    def _ids(self, identity: object) -> list[str]:
        keys = [f"{_key(identity, kind)}/0" for kind in SOURCE_KINDS]
        kinds = self.access.store.gate.register.kinds
        types = [type for kind in kinds for type in kind.types if kind_of_type(type)]
        with self.access.read() as snapshot:
            return [snapshot.new_id(type, key) for type in types for key in keys]


def _key(identity: object, kind: str) -> str:
    return f"file/{kind}/{digest(ascii(identity))}"
