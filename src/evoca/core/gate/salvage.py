"""Restore what is sound in a damaged export, and let nothing gain trust by what is lost.

A lost event may be the one that revoked a record or tainted a session. So an export repeats each
record's standing on the record's own line, and a salvage puts back what the events do not.

A lost record counts as erased, but what derives from it is kept, and what it changed is as before.
A record that a lost one ended, corrected or withdrew is held for review, and so is one whose
approval is lost. If the line before a record is lost, the record has no more trust than its source
has by default. A lost policy becomes `Policy.strict()`, and a scope whose name is lost is called
`salvaged-` and its uid.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from evoca.base.decoding import read_lines
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.text import plural
from evoca.base.trust import Source, Trust
from evoca.core.gate import records, register, taint
from evoca.core.gate.access import Store
from evoca.core.gate.policy import POLICY_SET, Policy, set_policy
from evoca.core.gate.register import APPROVED, REJECTED, RETRACTED, REVOKED, retraction_write
from evoca.core.ledger import archive, events
from evoca.core.ledger.archive import BAD_LINE_ERRORS, ExportLine, parse_header, parse_line
from evoca.core.ledger.events import PAYLOADS_ERASED, SCOPE_CREATED, SCOPE_ERASED, Event, Payload
from evoca.core.ledger.ledger import STORE_SCOPE
from evoca.core.ledger.transaction import Head, Transaction, is_id
from evoca.core.storage.database import Sql, to_json

_UNKNOWN = "unknown"
_HOLD_REASON = "a damaged event may have changed or withdrawn it"
_HASH = re.compile(r'"hash":"([0-9a-f]{64})"')
_TYPE = re.compile(r'"type":"([a-z]+\.[a-z_]+)"')
_TARGETS = re.compile(r'"data":\{.*?"ids?":\[?((?:"[a-z]{12}",?)+)')


def standings(sql: Sql, head: Head) -> dict[int, dict[str, object]]:
    """What an export adds to the line of each record of a scope."""
    rows = sql.rows_if_sound(
        """SELECT seq, status, retractions, EXISTS (
            SELECT 1 FROM taints t WHERE t.scope = r.scope AND t.session = r.session)
        FROM records r WHERE scope = ?""",
        head.id,
    )
    return {
        seq: {"standing": "retracted" if retractions and status == "stored" else str(status)}
        | ({"tainted": True} if tainted else {})
        for seq, status, retractions, tainted in rows or ()
    }


def salvage_export(store: Store, path: Path) -> archive.Transfer:
    """Add all that verifies in an export, in one transaction, and say what was left out."""
    reader, scopes, count, skipped = _Reader(path), 0, 0, []
    with store.ledger.database.write(alone=True) as sql:
        for lines in reader.scopes():
            scope = _Salvage(store, lines)
            if reason := archive.reason_to_skip(sql, lines.uid, scope.name, lines.entries.values()):
                skipped.append(reason)
                continue
            scope.restore(sql)
            scopes, count = scopes + bool(scope.name), count + lines.last - len(scope.lost)
            label = archive.scope_in_words(scope.name)
            reader.problems += [f"{label}: {note}" for note in scope.notes]
    return archive.Transfer(scopes, count, tuple(skipped), tuple(reader.problems))


@dataclass(slots=True)
class _ScopeLines:
    """What an export holds of one scope. Each mapping is by `seq`."""

    uid: str
    entries: dict[int, ExportLine] = field(default_factory=dict)
    """Those whose envelopes are sound. A payload that is not has been taken out."""

    damaged: dict[int, str] = field(default_factory=dict)
    """The text of each damaged line, which may still show what its event was."""

    last: int = 0
    cut_short: bool = False
    """Whether events of unknown number may be missing from its end."""

    @property
    def heading(self) -> dict[str, Any]:
        """The scope's `name`, `secret` and count of `events`, from its first two lines."""
        found = (self.entries[seq].fields.get("heading") for seq in (2, 1) if seq in self.entries)
        return next((each for each in found if isinstance(each, dict)), {})


class _Reader:
    """Sorts an export's lines into sound and damaged, in one pass, a scope at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.problems: list[str] = []
        self._scope = _ScopeLines("")
        self._hashes: set[bytes] = set()
        """Each hash that the event before the next line may have."""

        self._before: ExportLine | None = None
        """The last line, if it could be parsed."""

        self._unplaced: list[str] = []
        """The damaged lines since the last sound one."""

    def scopes(self) -> Iterator[_ScopeLines]:
        """Each scope that has a sound envelope. Raises `InvalidInput` if this is no export."""
        expected, seen = None, 0
        for number, line in read_lines(self._path, strict=False):
            if not line.strip():
                continue
            place = f"{self._path}:{number}"
            if line.startswith('{"evoca":') and expected is None:
                expected = parse_header(place, line)
            elif (entry := self._sound_entry(place, line, expected)) is not None:
                if entry.event.scope != self._scope.uid:
                    if self._scope.uid:
                        yield self._finish_scope(entry.event.seq - 1)
                    seen, self._scope = seen + self._scope.last, _ScopeLines(entry.event.scope)
                self._keep(entry, line)
        if not self._scope.uid:
            if expected is None:
                raise InvalidInput(f"{self._path}: {archive.NOT_AN_EXPORT}")
            self.problems += [f"{self._path} holds no sound event"] if expected else []
            return
        scope = self._finish_scope(0)
        if expected is None or seen + scope.last < expected:
            scope.cut_short |= not scope.heading
            self.problems.append(
                f"{self._path} has a damaged first line, so it may be incomplete"
                if expected is None
                else f"{self._path} lacks {expected - seen - scope.last} of its {expected} events"
            )
        yield scope

    def _sound_entry(self, place: str, line: str, expected: int | None) -> ExportLine | None:
        """The line's entry, unless its envelope is damaged or out of place."""
        entry, before = None, self._before
        with suppress(*BAD_LINE_ERRORS):
            entry = parse_line(place, line)
        self._before = entry
        if entry and (taken := self._chained(entry) or self._after_gap(entry, before, expected)):
            self._hashes, self._before = {taken.hash}, taken
            return taken
        if entry:  # it may be its own hash that is damaged
            self._hashes |= {entry.event.digest(h, entry.payload_hash) for h in [*self._hashes][:9]}
            self._hashes.add(entry.event.digest(events.GENESIS, entry.payload_hash))
        self._hashes.update(map(bytes.fromhex, _HASH.findall(line)))
        self._unplaced.append(line)
        return None

    def _chained(self, entry: ExportLine) -> ExportLine | None:
        """The entry if its hash holds. A damaged scope, `seq` or payload hash is mended."""
        next_here = replace(entry.event, scope=self._scope.uid, seq=self._scope.last + 1)
        for event in filter(self._is_new, (entry.event, next_here)):
            for payload_hash in {entry.payload_hash, _payload_hash(entry)}:
                previous = {events.GENESIS} if event.seq == 1 else self._hashes
                if any(event.digest(each, payload_hash) == entry.hash for each in previous):
                    return replace(entry, event=event, payload_hash=payload_hash)
        return None

    def _after_gap(
        self, entry: ExportLine, before: ExportLine | None, expected: int | None
    ) -> ExportLine | None:
        """The entry if it follows a gap, where there is no hash to check its envelope against."""
        event = entry.event
        follows = before and (before.event.scope, before.event.seq) == (event.scope, event.seq - 1)
        if follows or not 1 < event.seq <= (expected or 0) or not self._is_new(event):
            return None
        is_next = event.scope == self._scope.uid and event.seq == self._scope.last + 1
        if is_next or _payload_hash(entry) != entry.payload_hash:
            return None
        return replace(entry, fields={**entry.fields, "unconfirmed": True})

    def _is_new(self, event: Event) -> bool:
        return event.scope != self._scope.uid or event.seq > self._scope.last

    def _keep(self, entry: ExportLine, line: str) -> None:
        scope, seq = self._scope, entry.event.seq
        gap = range(scope.last + 1, seq)
        if len(gap) == 1 and self._unplaced:
            scope.damaged[gap[0]] = "".join(self._unplaced)
        elif len(gap) == len(self._unplaced):
            scope.damaged.update(zip(gap, self._unplaced, strict=True))
        elif self._unplaced:
            self.problems.append(f"{entry.place}: what comes before this line is not an event")
        self._unplaced = []
        if "damaged" in entry.fields or _payload_hash(entry) != entry.payload_hash:
            scope.damaged[seq] = str(entry.fields.get("damaged", line))
            entry = replace(entry, event=replace(entry.event, payload=None))
        scope.entries[seq], scope.last = entry, seq

    def _finish_scope(self, next_lacks: int) -> _ScopeLines:
        """The current scope. The last `next_lacks` damaged lines belong to the one after it."""
        scope, own = self._scope, max(len(self._unplaced) - next_lacks, 0)
        scope.damaged.update(enumerate(self._unplaced[:own], scope.last + 1))
        scope.last, self._unplaced = scope.last + own, self._unplaced[own:]
        promised = scope.heading.get("events")
        scope.cut_short = isinstance(promised, int) and scope.last < promised
        return scope


class _Salvage:
    """Restores one scope. Each event keeps its `seq`; a lost one becomes an empty envelope."""

    def __init__(self, store: Store, lines: _ScopeLines) -> None:
        self._store, self._lines = store, lines
        self._kinds = store.gate.register.by_type
        self.notes: list[str] = []
        self._events = {seq: entry.event for seq, entry in lines.entries.items()}
        self._erased = {
            seq
            for event in self._events.values()
            if event.type == PAYLOADS_ERASED and event.payload
            for seq in event.payload.get("seqs", ())
        }
        # These have sound payloads, but their envelopes chain to a line that is gone.
        self._unconfirmed = {seq for seq, e in lines.entries.items() if "unconfirmed" in e.fields}
        # An approval raises trust, so one that no hash confirms counts as lost.
        unconfirmed = {seq for seq in self._unconfirmed if self._events[seq].type == APPROVED}
        self.lost = {
            seq: self._type_of(seq)
            for seq in range(1, lines.last + 1)
            if seq in lines.damaged or seq not in self._events or seq in unconfirmed
        }
        """The type of each event that is left out."""

        self.name, self._secret = self._keys()

    def restore(self, sql: Sql) -> None:
        """Store the scope under a new chain, which differs from the old from the first loss on."""
        head = Head(uid=self._lines.uid, secret=self._secret)
        tx = archive.begin_scope(self._store.ledger, sql, self.name, head)
        absent, doubted = [], self._maybe_withdrawn()
        for event in self._chain(tx, doubted):
            body = None if event.payload is None else to_json(event.payload)
            entry = self._lines.entries.get(event.seq)
            lost_hash = entry.payload_hash if entry else events.body_hash("")
            tx.store(event, lost_hash if body is None else events.body_hash(body), body)
            absent += [event.seq] if body is None and event.seq not in self._erased else []
        if self.name is not None:
            tx.replay()
            if absent:
                tx.erase_payloads(absent)
            self._report(absent, doubted)
            self._withdraw_again(tx)
            self._taint_again(tx)
            lacks_its_end = self._lines.cut_short or self._lines.last in self.lost
            if self.name == STORE_SCOPE and (lacks_its_end or tx.head.seq == 1):
                set_policy(tx, Policy.strict())
                self.notes.append("its last change is lost, so the strict policy is in force")
        else:
            if event.type != SCOPE_ERASED:
                tx.erase_scope()
            self._report([], set())
        tx.finish()

    def _type_of(self, seq: int) -> str:
        if seq in self._events:
            return self._events[seq].type
        found = _TYPE.search(self._lines.damaged.get(seq, ""))
        known = (*self._kinds, SCOPE_CREATED, PAYLOADS_ERASED, APPROVED, taint.TAINTED)
        return found[1] if found and found[1] in known else _UNKNOWN

    def _keys(self) -> tuple[str | None, str | None]:
        """The scope's name and secret. A guess at the name could hand it to someone else."""
        sound = self._events.values()
        is_empty = not (self._lines.heading or any(event.payload for event in sound))
        if is_empty or any(event.type == SCOPE_ERASED for event in sound):
            return None, None
        for keys in (self._events[1].payload if 1 in self._events else None, self._lines.heading):
            if keys and isinstance(keys.get("name"), str):
                return keys["name"], str(keys.get("secret"))
        if any(event.type == POLICY_SET for event in sound):
            return STORE_SCOPE, os.urandom(16).hex()
        self.notes.append("its name and key are lost, so a repeated import is not recognised")
        return f"salvaged-{self._lines.uid}", os.urandom(16).hex()

    def _maybe_withdrawn(self) -> set[int]:
        """The records that a lost event may have taken out of effect, for all that is known."""
        unseen = [
            seq
            for seq, type in self.lost.items()
            if type in (_UNKNOWN, RETRACTED) and seq not in self._erased
        ]
        last_unseen = self._lines.last + 1 if self._lines.cut_short else max(unseen, default=0)
        text = "\n".join(self._lines.damaged.values()).replace('\\"', '"')
        named = set(re.findall("[a-z]+", " ".join(_TARGETS.findall(text))))
        doubted = set()
        for seq, entry in self._lines.entries.items():
            event, standing = entry.event, entry.fields.get("standing")
            if event.payload and event.type in self._kinds and self._kinds[event.type].revocable:
                unknown = standing is None and seq < last_unseen
                if unknown or (event.id in named and standing in (None, "stored")):
                    doubted.add(seq)
        return doubted

    def _chain(self, tx: Transaction, doubted: set[int]) -> Iterator[Event]:
        """The events to store, one for each `seq`. The `doubted` records are held for review."""
        ids = {event.id for event in self._events.values()}
        time = next(iter(self._events.values())).recorded_at
        for seq in range(1, self._lines.last + 1):
            event = self._events.get(seq) or self._placeholder(tx, seq, ids, time)
            time, payload = event.recorded_at, event.payload
            if self.name is None or seq in self._erased or seq in self.lost:
                payload = None
            if seq == 1 and self.name is not None and payload is None:
                keys = {"name": self.name, "secret": self._secret}
                event, payload = replace(event, type=SCOPE_CREATED), keys
            elif payload and event.type == APPROVED:
                payload = {**payload, "seqs": [s for s in payload["seqs"] if s not in doubted]}
            elif payload and seq in doubted:
                payload = {"held": _HOLD_REASON, **payload}
            if payload and "source" in payload and seq in self._unconfirmed:
                event, payload = self._with_proven_trust(event, payload)
            yield replace(event, payload=payload)

    def _placeholder(self, tx: Transaction, seq: int, ids: set[str], time: datetime) -> Event:
        """An envelope for a lost event. It keeps any lineage, for a revocation to pass through."""
        id, lineage = tx.new_id(_UNKNOWN, None), events.Lineage()
        with suppress(*BAD_LINE_ERRORS):
            damaged = parse_line("", self._lines.damaged[seq]).event
            if is_id(damaged.id) and damaged.id not in ids:
                id, lineage = damaged.id, damaged.lineage
        ids.add(id)
        return Event(tx.head.uid, seq, id, _UNKNOWN, time, Trust.UNTRUSTED, lineage, None)

    def _with_proven_trust(self, event: Event, payload: Payload) -> tuple[Event, Payload]:
        """A record whose envelope nothing vouches for has no more trust than its payload shows."""
        most = Policy().trust_of(Source(*payload["source"]))
        if most == Trust.AGENT and "tainted" in self._lines.entries[event.seq].fields:
            most = Trust.UNTRUSTED
        if event.trust <= most:
            return event, payload
        self.notes.append(f"event {event.seq} ({event.id}) follows a gap, so it has {most} trust")
        kind = self._kinds.get(event.type)
        held = {"held": _HOLD_REASON} if kind and most < kind.least_trust else {}
        return replace(event, trust=most), {**held, **payload}

    def _report(self, absent: list[int], doubted: set[int]) -> None:
        for seq in sorted({*self.lost, *absent}):
            event = self._events.get(seq)
            named = f"{event.id}, {event.type}" if event else f"of type {self.lost[seq]}"
            self.notes.append(f"event {seq} ({named}) is left out, with any change that it made")
        if self._lines.cut_short:
            self.notes.append(f"any event after event {self._lines.last} is missing")
        if doubted:
            self.notes.append(f"{plural(len(doubted), 'record')} held for review: {_HOLD_REASON}")

    def _withdraw_again(self, tx: Transaction) -> None:
        """Take out of effect each record that was so, by its own line or a decision's lineage."""
        wanted = {e.event.id: e.fields.get("standing") for e in self._lines.entries.values()}
        for event in self._events.values():
            if event.type in (REJECTED, REVOKED) and event.payload is None:
                wanted |= {ref.id: event.type.partition(".")[2] for ref in event.lineage.saw}
        for id, standing in wanted.items():
            if standing not in ("rejected", "revoked", "retracted"):
                continue
            # One at a time: withdrawing a retraction alters the standing of its target.
            for record in records.find(tx, [id]):
                if standing == "retracted" and record.live:
                    self._store.gate.submit(tx, [retraction_write(id, source=Source.operator())])
                elif standing != "retracted" and record.status in ("stored", "held"):
                    decision = REJECTED if standing == "rejected" else REVOKED
                    register.decide(tx, decision, [record], None)
                else:
                    continue
                self.notes.append(f"{id} is {standing} again, since the event that did so is lost")

    def _taint_again(self, tx: Transaction) -> None:
        """Taint each session that was, or that may have been if the export does not say."""
        unseen = self._lines.cut_short or {_UNKNOWN, taint.TAINTED} & set(self.lost.values())
        for entry in self._lines.entries.values():
            session = (entry.event.payload or {}).get("session")
            unknown = unseen and "standing" not in entry.fields and entry.event.type in self._kinds
            was = "tainted" in entry.fields or unknown
            if was and session is not None and not taint.is_tainted(tx, session):
                taint.taint(tx, session, [])
                self.notes.append(f"the session {brief(session)} is tainted, as it may have been")


def _payload_hash(entry: ExportLine) -> bytes:
    payload = entry.event.payload
    return entry.payload_hash if payload is None else events.body_hash(to_json(payload))
