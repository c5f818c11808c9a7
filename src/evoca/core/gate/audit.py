"""What a person reads to check memory: a scope's events, and each record's lineage."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from evoca.base.errors import Conflict, NotFound
from evoca.base.limits import brief, check_count, check_text
from evoca.base.text import one_line, plural
from evoca.base.trust import Source, Trust
from evoca.core.gate import records, sharing
from evoca.core.gate.access import Access
from evoca.core.gate.lineage import children
from evoca.core.gate.records import Record
from evoca.core.gate.register import APPROVED, REJECTED, REVOKED, Register
from evoca.core.ledger.events import PAYLOADS_ERASED, Event, Lineage, Ref
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import Row, from_column

Relation: TypeAlias = Literal["derived from", "saw"]

MOST_NODES = 100
"""The nearest are shown. `origins` covers the whole lineage."""

_MOST_NAMED = 3
_DECISIONS = {APPROVED: "approved", REJECTED: "rejected", REVOKED: "revoked"}


@dataclass(frozen=True, slots=True)
class LogEntry:
    """One event. `source` and `session` are set for records."""

    seq: int
    id: str
    type: str
    recorded_at: datetime
    trust: Trust
    status: str | None
    """For a record: stored, held, rejected, revoked or retracted. For any event: erased."""

    source: Source | None
    session: str | None
    text: str
    derived_from: tuple[Ref, ...]
    saw: tuple[Ref, ...]

    def __repr__(self) -> str:
        status = "" if self.status in (None, "stored") else f", {self.status}"
        return f"LogEntry({self.seq}, {self.id}, {self.type}{status}, {brief(self.text)})"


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


def read_log(access: Access, limit: int, before: int | None) -> list[LogEntry]:
    """The last `limit` events ahead of the sequence number `before`, oldest first."""
    check_count(limit, "limit")
    if before is not None:
        check_count(before, "before")
    with access.read() as snapshot:
        events = snapshot.latest_events(limit, before)[::-1]
        found = {r.seq: r for r in records.load(snapshot, [event.seq for event in events])}
    access.record_exposure(found.values())
    return [entry_of(access.store.gate.register, event, found.get(event.seq)) for event in events]


def explain(access: Access, id: str) -> Explanation:
    """The lineage of the record `id`. Each record appears once, where it is nearest the root."""
    register = access.store.gate.register
    with access.read() as snapshot:
        event = snapshot.event(check_text(id, "id"))
        if event is None:
            raise NotFound(f"this scope has no record with the id {brief(id)}")
        root = _node(register, access.scope, snapshot, event, None)
        scopes = {snapshot.head.uid: (access.scope, snapshot)}
        traced = list(_trace(snapshot, event, scopes))
        nodes = {snapshot.ref(id): root}
        for step in traced[: MOST_NODES - 1]:
            name, home = scopes[step.ref.scope]
            earlier = home.events_by_id([step.id])[step.id]
            nodes[step.ref] = _node(register, name, home, earlier, step.relation)
            nodes[step.parent].inputs.append(nodes[step.ref])
    whole: list[Explanation | _Step] = [root, *traced]
    access.record_exposure(each for each in whole if each.source)
    origins = dict.fromkeys(each.source for each in whole if each.source)
    return replace(root, origins=list(origins), more=len(whole) - len(nodes))


def entry_of(register: Register, event: Event, record: Record | None) -> LogEntry:
    """The entry for an event and, if it wrote one that is still there, its record."""
    status: str | None
    if record:
        status, text = record.standing, register.describe(record)
    else:
        status = None if event.payload else "erased"
        text = _event_in_words(event)
    return LogEntry(
        event.seq,
        event.id,
        event.type,
        event.recorded_at,
        record.trust if record else event.trust,
        status,
        record.source if record else None,
        record.session if record else None,
        text,
        event.lineage.derived_from,
        event.lineage.saw,
    )


def require_seen(chosen: Iterable[Record], seen: Iterable[str] | None, verb: str) -> None:
    """Raise `Conflict` unless each record is among the ids that a preview listed, if one did."""
    if seen is None:
        return
    listed = {check_text(id, "an id in seen") for id in ([seen] if isinstance(seen, str) else seen)}
    if unseen := sum(record.id not in listed for record in chosen):
        raise Conflict(
            f"{plural(unseen, 'record')} that the preview did not list would be {verb} too; "
            "look again"
        )


def _event_in_words(event: Event) -> str:
    """The text of an event that wrote no record."""
    payload = event.payload or {}
    if event.type in _DECISIONS and payload:
        ids = [ref.id for ref in event.lineage.saw]
        more = f" and {len(ids) - _MOST_NAMED:,} more" if ids[_MOST_NAMED:] else ""
        return f"{_decision_in_words(event)}: {', '.join(ids[:_MOST_NAMED])}{more}"
    if event.type == PAYLOADS_ERASED and payload:
        return f"erased {plural(len(payload['seqs']), 'record')}"
    return ", ".join(f"{k}: {v}" for k, v in payload.items() if k not in ("salt", "secret"))


def _decision_in_words(event: Event) -> str:
    payload = event.payload or {}
    what = "approval taken back" if "back" in payload else _DECISIONS[event.type]
    return f"{what} by {by}" if (by := payload.get("by")) else what


class _Step(NamedTuple):
    """An event in a lineage, as far as its envelope and its standing tell."""

    id: str
    ref: Ref
    parent: Ref
    relation: Relation
    source: Source | None
    trust: Trust


def _trace(
    snapshot: Snapshot, event: Event, scopes: dict[str, tuple[str, Snapshot]]
) -> Iterator[_Step]:
    """All that `event` rests on, the nearest first. The scopes that it reaches join `scopes`."""
    start = snapshot.ref(event.id)
    seen, waiting, envelopes = {start}, deque([(start, event.lineage)]), _Envelopes()
    while waiting:
        parent, lineage = waiting.popleft()
        edges: dict[Ref, Relation] = dict.fromkeys(lineage.derived_from, "derived from")
        edges |= {ref: "saw" for ref in lineage.saw if ref not in edges}
        for ref in [ref for ref in edges if ref not in seen]:
            seen.add(ref)
            home = scopes.get(ref.scope) or sharing.by_uid(snapshot, ref.scope)
            if home and (found := envelopes.of(home[1], ref)):
                scopes[ref.scope] = home
                waiting.append((ref, found[0]))
                yield _Step(ref.id, ref, parent, edges[ref], *found[1:])


class _Envelopes:
    """Reads envelopes a session at a time, since a reply leads back through its whole session."""

    def __init__(self) -> None:
        self._rows: dict[Ref, Row] = {}
        self._read_to: dict[tuple[str, str], int] = {}

    def of(self, snapshot: Snapshot, ref: Ref) -> tuple[Lineage, Source | None, Trust] | None:
        if ref not in self._rows:
            self._read(snapshot, "events e LEFT JOIN records r", "e.scope = ? AND e.id = ?", ref.id)
        if ref not in self._rows:
            return None
        seq, encoded, session, trust, origin, name = self._rows[ref]
        lineage, read_to = Lineage.decode(encoded), self._read_to.get((ref.scope, session), 0)
        if lineage.saw and session is not None and seq > read_to:
            self._read_to[ref.scope, session] = seq
            earlier = "r.scope = ? AND r.session = ? AND r.seq > ? AND r.seq < ?"
            self._read(snapshot, "records r LEFT JOIN events e", earlier, session, read_to, seq)
        return lineage, origin and Source(origin, from_column(name)), Trust(trust)

    def _read(self, snapshot: Snapshot, tables: str, condition: str, *values: object) -> None:
        rows = snapshot.sql.rows(
            f"""SELECT e.id, e.seq, e.lineage, r.session, coalesce(r.trust, e.trust), r.origin,
            r.origin_name FROM {tables} ON r.scope = e.scope AND r.seq = e.seq WHERE {condition}""",
            snapshot.scope,
            *values,
        )
        self._rows |= {snapshot.ref(row[0]): row[1:] for row in rows}


def _node(
    register: Register, scope: str, snapshot: Snapshot, event: Event, relation: Relation | None
) -> Explanation:
    record = next(iter(records.load(snapshot, [event.seq])), None)
    entry = entry_of(register, event, record)
    later = snapshot.events_by_id(children(snapshot, event.id)).values()
    decisions = tuple(
        f"{_decision_in_words(e)} on {e.recorded_at.date()}"
        for e in sorted(later, key=lambda e: e.seq)
        if e.type in _DECISIONS and e.payload
    )
    about = (entry.type, entry.text, entry.source, entry.trust, entry.status)
    at = record.at if record else event.recorded_at
    return Explanation(event.id, *about, at, relation, scope, decisions)
