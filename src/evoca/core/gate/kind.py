"""What a kind of memory tells the gate, and what it does with the records that pass."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from evoca.base.credentials import Reach
from evoca.base.trust import Trust
from evoca.core.gate.policy import KINDS, PolicyClass
from evoca.core.gate.records import Record, Write, load
from evoca.core.ledger.transaction import Snapshot, Transaction, View

_PERSONAL = ("episode", "fact", "statement", "block", "intent", "reflection")


class Kind(View):
    """Owns some record types and their tables.

    The tables must depend only on which records are live, and not on the order in which they came
    and went. Review, retraction, revocation and erasure then work on every kind, through `add` and
    `remove` alone, and a rebuild agrees with the live store.
    """

    types: ClassVar[tuple[str, ...]] = ()
    policy_class: ClassVar[PolicyClass | None]
    """What a policy's rules call this kind. Every kind must declare it.

    `None` is for Evoca's own bookkeeping, which no rule limits and no shared scope holds.
    """

    bookkeeping: ClassVar[tuple[str, ...]] = ()
    """Those of `types` that are Evoca's own bookkeeping, in a kind that has a policy class."""

    least_trust: ClassVar[Trust] = Trust.AGENT
    """A write with less is held for review."""

    revocable: ClassVar[bool] = True
    """False for an account of what happened, which must stay even if its inputs were false."""

    redaction: ClassVar[Reach] = Reach.NAMES
    """Less for data that a program computes with, which a wrong guess would break."""

    editable: ClassVar[Mapping[str, str]] = {}
    """For each type that a reviewer may reword, the field of `data` that holds its text."""

    class_of_type: ClassVar[dict[str, PolicyClass | None]] = {}
    """What the subclasses have declared, by record type."""

    def __init_subclass__(cls) -> None:
        if getattr(cls, "policy_class", "") not in (*KINDS, None):
            raise TypeError(
                f"{cls.__name__} must declare its policy_class: one of {', '.join(KINDS)}, "
                "or None for Evoca's own bookkeeping"
            )
        for type in cls.types:
            declared = None if type in cls.bookkeeping else cls.policy_class
            if Kind.class_of_type.setdefault(type, declared) != declared:
                raise TypeError(f"{cls.__name__} gives {type} a second policy_class")

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Complete a write from the scope's state, or raise if it makes no sense there."""
        return write

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        """A reason of the kind's own to hold this write for review."""
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        """Put a record in effect."""

    def remove(self, tx: Transaction, record: Record) -> None:
        """Undo `add` exactly, leaving none of the record's text.

        The default deletes the rows that have the record's `seq` from each of the kind's tables.
        """
        for table in self.tables:
            tx.sql.run(f"DELETE FROM {table} WHERE scope = ? AND seq = ?", tx.scope, record.seq)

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

    def caveat(self, snapshot: Snapshot, record: Record) -> str:
        """Why a record that has just been approved does not do what it says, if it does not."""
        return ""

    def wording(self, record: Record) -> tuple[str, str] | None:
        """The words that lead up to what a reviewer may reword, and that text, if there is any."""
        text = record.data.get(self.editable.get(record.type, ""))
        return ("", text) if isinstance(text, str) else None

    def reworded(self, record: Record, text: str) -> object:
        """What the editable field holds once a reviewer has given `text` for it."""
        return text

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        """The search kind and the text under which a live record is found, if it is."""
        return None


def kind_of_type(type: str) -> PolicyClass | None:
    """The policy class of a record of this type, or `None` for Evoca's own bookkeeping."""
    return Kind.class_of_type.get(type)


def guard_of(record: Record) -> Trust:
    """The trust that it takes to change a record.

    Approval puts a record beyond the agent, but not beyond the user whom it is about. What an
    operator wrote, and what was approved in its place, stays an operator's to change.
    """
    is_operators = record.source.kind == "operator" or record.overrides
    if is_operators or kind_of_type(record.type) not in _PERSONAL:
        return record.trust
    return min(record.trust, Trust.USER)


def select_records(snapshot: Snapshot, statement: str, *values: object) -> list[Record]:
    """The records whose `seq` a statement selects, in its order. Its first `?` is the scope."""
    return load(snapshot, snapshot.sql.column(statement, snapshot.scope, *values))
