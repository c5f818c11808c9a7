"""What a dream proposes, and the words that support it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, TypeAlias

from evoca.gate.records import Record
from evoca.gate.writes import Write
from evoca.ledger.snapshot import Snapshot
from evoca.limits import brief

Sort: TypeAlias = Literal["fact", "merge", "intent", "skill", "conflict", "stale"]
Status: TypeAlias = Literal[
    "proposed", "to confirm", "stored", "quarantined", "skipped", "failed", "undone"
]


@dataclass(frozen=True, slots=True)
class Evidence:
    """A record, and its words that matter here."""

    id: str
    at: datetime
    quote: str

    def __repr__(self) -> str:
        return f"Evidence({self.id}, {self.at.date()}, {brief(self.quote)})"


@dataclass(frozen=True, slots=True)
class Proposal:
    """One change or, for a conflict or a stale fact, one question. Its id is stable."""

    id: str
    kind: Sort
    text: str
    evidence: tuple[Evidence, ...]
    status: Status = "proposed"
    reason: str | None = None
    """Why it was held, or failed."""

    _writes: tuple[Write, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        return f"Proposal({self.id}, {self.kind}, {brief(self.text)}, {self.status})"


@dataclass(frozen=True, slots=True)
class Finding:
    """One write that the dream would make. Those of the same `kind` and `text` form a proposal."""

    kind: Sort
    text: str
    write: Write
    evidence: tuple[Evidence, ...]


def drawn_from(turn: Record, write: Write, what: str) -> Write:
    """`write` as an extract of `turn`, with its source, trust and time.

    Its key names the turn and `what` was drawn, so no dream can make the same write again: not one
    that runs at the same time, nor one that follows an undo.
    """
    return replace(
        write,
        source=turn.source,
        key=f"dream/{turn.id}/{what}",
        at=turn.at,
        derived_from=(turn.id,),
        extracted=True,
    )


def id_of(snapshot: Snapshot, write: Write) -> str:
    """The id that a keyed write has, or will have."""
    return snapshot.new_id(write.type, write.key)


def gathered(snapshot: Snapshot, findings: Iterable[Finding]) -> list[Proposal]:
    """The proposals that `findings` make, less the writes that have been made before."""
    by_id = {id_of(snapshot, finding.write): finding for finding in findings}
    made = snapshot.events_by_id(list(by_id))
    groups: dict[tuple[Sort, str], dict[str, Finding]] = {}
    for id, finding in by_id.items():
        if id not in made:
            groups.setdefault((finding.kind, finding.text.casefold()), {})[id] = finding
    return [_proposal(next(iter(group)), list(group.values())) for group in groups.values()]


def _proposal(id: str, findings: list[Finding]) -> Proposal:
    evidence = tuple(each for finding in findings for each in finding.evidence)
    writes = tuple(finding.write for finding in findings)
    return Proposal(id, findings[0].kind, findings[0].text, evidence, _writes=writes)
