"""A journal, folded into what a replay needs: each step, sleep and wait, and how it went."""

from collections.abc import Sequence
from dataclasses import dataclass

from evoca.gate.records import Record
from evoca.kinds.runs.entries import RAISED, RETRIED, STEPPED, STUMBLED, WAITED


@dataclass(slots=True)
class Operation:
    """One call that a workflow made on its run."""

    kind: str
    """step, effect, sleep or wait."""

    name: str
    first: Record
    latest: Record
    """The first and the last entry about it."""

    failures: int = 0

    @property
    def gave_up(self) -> bool:
        """Whether it is a step that has failed for the last time."""
        return self.latest.type == STUMBLED and self.latest.data["final"]

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r}"


def operations_in(links: Sequence[Record]) -> list[Operation]:
    """The operations that a journal records, in the order in which they were called."""
    operations: list[Operation] = []
    mismatched = False
    for record in links:
        data = record.data
        if record.type in (STEPPED, STUMBLED, WAITED) and data["place"] == len(operations):
            operations.append(Operation(data["kind"], data["step"], record, record))
        if record.type == RAISED:
            mismatched = data.get("mismatch", False)
        elif record.type == RETRIED:
            # A failure that the workflow went on from is part of its history, and must recur.
            if operations and operations[-1].gave_up and not mismatched:
                operations.pop()
        elif operations:
            operations[-1].latest = record
            operations[-1].failures += record.type == STUMBLED
    return operations
