"""A record's lineage as a tree, back to its origins."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, TypeAlias

from evoca.errors import NotFound
from evoca.gate import records, sharing
from evoca.gate.access import Access
from evoca.gate.lineage import children
from evoca.gate.log import entry_of
from evoca.gate.register import APPROVED, REJECTED, REVOKED, Register
from evoca.ledger.events import Event, Ref
from evoca.ledger.snapshot import Snapshot
from evoca.limits import brief, check_text
from evoca.text.quoting import one_line
from evoca.trust import Source, Trust

Relation: TypeAlias = Literal["derived from", "saw"]

MOST_NODES = 100
"""The nearest are shown. `origins` covers the whole lineage."""

_DECISIONS = {APPROVED: "approved", REJECTED: "rejected", REVOKED: "revoked"}


@dataclass(frozen=True, slots=True)
class Explanation:
    """One record, and the records that it rests on. `str` draws the tree."""

    id: str
    type: str
    text: str
    source: Source | None
    trust: Trust
    status: str | None
    at: datetime
    relation: Relation | None
    """How the record above it rests on it."""

    scope: str
    decisions: tuple[str, ...]
    """Such as "approved by rita on 2026-03-02"."""

    inputs: list["Explanation"] = field(default_factory=list)
    origins: list[Source] = field(default_factory=list)
    """On the root: every source in the whole lineage, the nearest first."""

    more: int = 0
    """On the root: how many further records the tree leaves out."""

    def __str__(self) -> str:
        origins = ", ".join(one_line(str(source)) for source in self.origins)
        ending = [f"… and {self.more:,} earlier records"] if self.more else []
        return "\n".join([*self._lines("", "", self.scope), *ending, f"Origins: {origins}"])

    def __repr__(self) -> str:
        return f"Explanation({self.id}, {brief(self.text)}, origins={list(map(str, self.origins))})"

    def _lines(self, lead: str, indent: str, scope: str) -> Iterator[str]:
        standing = [self.source, self.trust, self.status, *self.decisions]
        standing += [f"in the scope {self.scope}"] if self.scope != scope else []
        about = ", ".join(one_line(str(part)) for part in standing if part not in (None, "stored"))
        relation = f"{self.relation} " if self.relation else ""
        yield f"{lead}{relation}[{self.id}] {self.type} ({about}) {one_line(self.text)}".rstrip()
        for each in self.inputs:
            branch, rest = ("└─ ", "   ") if each is self.inputs[-1] else ("├─ ", "│  ")
            yield from each._lines(indent + branch, indent + rest, scope)


def explain(access: Access, id: str) -> Explanation:
    """The lineage of the record `id`. Each record appears once, where it is nearest the root."""
    register = access.store.gate.register
    with access.read() as snapshot:
        event = snapshot.event(check_text(id, "id"))
        if event is None:
            raise NotFound(f"this scope has no record with the id {brief(id)}")
        root = _node(register, access.scope, snapshot, event, None)
        nodes = [root]
        seen, waiting = {snapshot.ref(id)}, deque([(root, event)])
        scopes = {snapshot.head.uid: (access.scope, snapshot)}
        while waiting:
            parent, event = waiting.popleft()
            for relation, ref in _edges(event, seen):
                home = scopes.get(ref.scope) or sharing.by_uid(snapshot, ref.scope)
                if home and (earlier := home[1].event(ref.id)):
                    scopes[ref.scope] = home
                    node = _node(register, *home, earlier, relation)
                    nodes.append(node)
                    waiting.append((node, earlier))
                    if len(nodes) <= MOST_NODES:
                        parent.inputs.append(node)
    access.showed(node for node in nodes if node.source)
    origins = dict.fromkeys(node.source for node in nodes if node.source)
    return replace(root, origins=list(origins), more=max(len(nodes) - MOST_NODES, 0))


def _edges(event: Event, seen: set[Ref]) -> Iterator[tuple[Relation, Ref]]:
    edges: dict[Relation, tuple[Ref, ...]] = {
        "derived from": event.lineage.derived_from,
        "saw": event.lineage.saw,
    }
    for relation, refs in edges.items():
        for ref in refs:
            if ref not in seen:
                seen.add(ref)
                yield relation, ref


def _node(
    register: Register, scope: str, snapshot: Snapshot, event: Event, relation: Relation | None
) -> Explanation:
    record = next(iter(records.load(snapshot, [event.seq])), None)
    entry = entry_of(register, event, record)
    later = sorted(
        snapshot.events_by_id(children(snapshot, event.id)).values(), key=lambda e: e.seq
    )
    decisions = tuple(
        f"{_DECISIONS[e.type]}{f' by {by}' if (by := e.payload.get('by')) else ''} "
        f"on {e.recorded_at.date()}"
        for e in later
        if e.type in _DECISIONS and e.payload
    )
    about = (entry.type, entry.text, entry.source, entry.trust, entry.status)
    at = record.at if record else event.recorded_at
    return Explanation(event.id, *about, at, relation, scope, decisions)
