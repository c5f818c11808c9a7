"""What a kind of memory tells the gate, and what it does with the records that pass."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from evoca.gate.records import Record
from evoca.gate.writes import Write
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.ledger.views import View
from evoca.trust import Trust


class Kind(View):
    """Owns some record types and their tables.

    The tables must depend only on which records are live, and not on the order in which they came
    and went. Review, retraction, revocation and erasure then work on every kind, through `add` and
    `remove` alone, and a rebuild agrees with the live store.
    """

    types: ClassVar[tuple[str, ...]] = ()
    least_trust: ClassVar[Trust] = Trust.AGENT
    """A write with less is held for review."""

    revocable: ClassVar[bool] = True
    """False for an account of what happened, which must stay even if its inputs were false."""

    editable: ClassVar[Mapping[str, str]] = {}
    """For each type that a reviewer may reword, the field of `data` that holds its text."""

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Complete a write from the scope's state, or raise if it makes no sense there."""
        return write

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        """A reason of the kind's own to hold this write for review."""
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        """Put a record in effect."""

    def remove(self, tx: Transaction, record: Record) -> None:
        """Undo `add` exactly, leaving none of the record's text."""

    def react(self, tx: Transaction, record: Record) -> Iterable[Write]:
        """Writes that follow from a new record of any kind. A replay does not ask again."""
        return ()

    def erased_with(self, tx: Transaction, record: Record) -> Iterable[str]:
        """Ids of the records that say the same as `record`, and so go when it is forgotten."""
        return ()

    def describe(self, record: Record) -> str:
        """The record in words, for a reviewer or a log."""
        return str(record.data.get("text", ""))

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        """What putting a held record in effect would change, beyond adding it."""
        return ""

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        """The search kind and the text under which a live record is found, if it is."""
        return None
