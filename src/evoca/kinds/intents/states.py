"""The tables of intents: where each one stands, and which turns or events could fire it.

An intent's state is worked out from the latest mark of each sort that it bears.

The cue index leads from what a turn holds to the few intents that it could fire. Each alternative
of an intent is filed under just one of the things that it needs: the one under which the fewest
were filed when it was added. So "project 1" to "project 10000" go under their numbers, and a turn
that says "project" meets one of them at most.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, TypeAlias

from evoca.base.clock import from_micros, to_micros
from evoca.base.errors import Conflict, NotFound
from evoca.base.limits import brief, check_text
from evoca.base.trust import Source, Trust
from evoca.base.zones import local, zone_of
from evoca.core.gate import records
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import Row, batches, marks, to_column, to_json
from evoca.kinds.intents.writes import ADDED, DONE
from evoca.language.matching import Phrase, event_key, sender_key
from evoca.language.triggers import Trigger

Status: TypeAlias = Literal["waiting", "due", "snoozed", "done", "cancelled", "expired"]
Phase: TypeAlias = Literal["timed", "listening", "comparing", "fired", "done", "cancelled"]
"""The first three wait: for a time, for a turn or an event, and also for a turn's meaning."""

EARLIEST, NEVER = -(2**62), 2**62

SCHEMA = (
    # Were it WITHOUT ROWID, SQLite would read all of a scope's rows and not use the index.
    """CREATE TABLE intent_states (
        scope INTEGER NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, phase TEXT NOT NULL,
        ready_at BIGINT NOT NULL, expires BIGINT NOT NULL, snoozed_until BIGINT NOT NULL,
        armed_seq BIGINT NOT NULL, fired_seq BIGINT NOT NULL, primed TEXT NOT NULL,
        spec TEXT NOT NULL, PRIMARY KEY (scope, id))""",
    "CREATE INDEX intent_states_by_phase ON intent_states (scope, phase, ready_at)",
    "CREATE INDEX intent_states_listed ON intent_states (scope, seq, id)",
    """CREATE TABLE intent_marks (
        scope INTEGER NOT NULL, intent TEXT NOT NULL, sort TEXT NOT NULL, seq BIGINT NOT NULL,
        until BIGINT, PRIMARY KEY (scope, intent, sort, seq)) WITHOUT ROWID""",
    """CREATE TABLE intent_cues (
        scope INTEGER NOT NULL, cue TEXT NOT NULL, intent TEXT NOT NULL,
        PRIMARY KEY (scope, cue, intent)) WITHOUT ROWID""",
)

_LONGEST_CUE = 200
_MAX_CHOICES = 6
_MAX_COUNTED = 64
"""Counting stops here: a cue that so many intents share is a poor one, however many more do."""

REVIEW_SNOOZE = timedelta(days=1)
"""How long a tainted agent's completion quiets an intent, so that none is lost unreviewed."""

_SORTS = ("fired", "done", "snoozed", "cancelled", "turn", "event")
_LATEST_MARKS = " UNION ALL ".join(
    f"""SELECT * FROM (SELECT sort, seq, until FROM intent_marks
    WHERE scope = ? AND intent = ? AND sort = '{sort}' ORDER BY seq DESC LIMIT 1) AS m{place}"""
    for place, sort in enumerate(_SORTS)
)


class State(NamedTuple):
    """An intent's row. Times are in microseconds."""

    id: str
    seq: int
    phase: Phase
    ready_at: int
    """When it fires if it is timed, and else from when it can."""

    expires: int
    snoozed_until: int
    armed_seq: int
    """The record that added it or last completed it."""

    fired_seq: int
    primed: str
    """`turn` or `event`, if it needs both and has had that one."""

    spec: str
    """The trigger and the anchors of its cues, as JSON."""

    @property
    def trigger(self) -> Trigger:
        return Trigger.of(json.loads(self.spec)[0])

    @property
    def listens(self) -> bool:
        return self.phase in ("listening", "comparing")

    def is_ready(self, time: datetime) -> bool:
        """Whether `time` is past its start or cooldown, and before its expiry."""
        return self.ready_at <= to_micros(time) < self.expires

    def firing(self, now: datetime) -> int | None:
        """An intent fires once for each arming, so that names the firing before it is recorded."""
        has_come = self.phase == "timed" and self.is_ready(now)
        return self.armed_seq if has_come or self.phase == "fired" else None

    def status(self, now: datetime) -> Status:
        if self.phase in ("done", "cancelled"):
            return "done" if self.phase == "done" else "cancelled"
        if to_micros(now) >= self.expires:
            return "expired"
        if to_micros(now) < self.snoozed_until:
            return "snoozed"
        has_come = self.phase == "timed" and self.is_ready(now)
        return "due" if has_come or self.phase == "fired" else "waiting"


@dataclass(frozen=True, slots=True, repr=False)
class Intent:
    """Something to do, and when."""

    id: str
    then: str
    status: Status
    when: str
    """The trigger in words. It is all that is ever shown of why an intent is due."""

    trigger: Trigger
    due_at: datetime | None
    """When it fell due or, if it waits for a time alone, when it will."""

    snoozed_until: datetime | None
    added_at: datetime
    source: Source
    trust: Trust
    firing: int | None = None
    """Which time this is that it is due, for `done` and `snooze`."""

    def __repr__(self) -> str:
        return f"Intent({self.id}, {brief(self.then)}, {self.status}, {self.when})"


def select(snapshot: Snapshot, condition: str = "1 = 1", *values: object) -> list[State]:
    """The intents that meet an SQL condition, oldest first."""
    statement = f"SELECT {', '.join(State._fields)} FROM intent_states WHERE scope = ?"
    rows = snapshot.sql.rows(f"{statement} AND {condition}", snapshot.scope, *values)
    return sorted((State(*row) for row in rows), key=lambda state: state.seq)


def find(snapshot: Snapshot, ids: Sequence[str]) -> list[State]:
    """The intents in effect that have these ids, oldest first."""
    possible = [id for id in ids if id.isascii() and id.isalpha()]
    found = (select(snapshot, f"id IN ({marks(batch)})", *batch) for batch in batches(possible))
    return sorted((state for batch in found for state in batch), key=lambda state: state.seq)


def require(snapshot: Snapshot, id: str) -> State:
    """The intent with this id. Raises `NotFound`, or `Conflict` if it waits for review."""
    for state in find(snapshot, [check_text(id, "id")]):
        return state
    if any(r.type == ADDED and r.status == "held" for r in records.find(snapshot, [id])):
        raise Conflict(f"the intent {id} is not in effect: it waits for review")
    raise NotFound(f"this scope has no intent with the id {brief(id)}")


def due(snapshot: Snapshot) -> list[Intent]:
    """The intents that have fired and are still to do: the most trusted, then the oldest, first."""
    now = to_micros(snapshot.now)
    fired = select(snapshot, "phase = 'fired' AND snoozed_until <= ? AND expires > ?", now, now)
    found = [intent for intent in load(snapshot, fired) if intent.status == "due"]
    return sorted(found, key=lambda intent: (-intent.trust, intent.due_at))


def load(snapshot: Snapshot, chosen: Sequence[State]) -> list[Intent]:
    """The intents whose rows these are."""
    fired = [state.fired_seq for state in chosen if state.phase == "fired"]
    found = {r.seq: r for r in records.load(snapshot, [*(state.seq for state in chosen), *fired])}
    held = _held_completions(snapshot) if fired else {}
    intents = []
    for state in chosen:
        completion = held.get(state.id)
        if completion and completion.seq > state.armed_seq:
            state = state._replace(snoozed_until=max(state.snoozed_until, _quiet_until(completion)))
        intents.append(_intent(state, found[state.seq], found.get(state.fired_seq), snapshot.now))
    return intents


def intent_listing(
    snapshot: Snapshot, status: Status | None = None, *, newest_first: bool = False
) -> Listing[Intent]:
    """Every intent, or those with one `status`."""

    def intents(keys: list[Row]) -> list[Intent]:
        found = find(snapshot, [id for _, id in keys])
        return load(snapshot, found[::-1] if newest_first else found)

    order = {"seq": int, "id": str}
    having, values = _status_condition(snapshot, status)
    return Listing(snapshot, "intent_states", having, values, order, intents, newest_first)


def add(tx: Transaction, record: Record) -> None:
    """Put an intent in effect."""
    spec = to_json([record.data["trigger"], record.data.get("anchors", [])])
    _insert(tx, record.id, record.seq, spec)


def remove(tx: Transaction, id: str) -> State | None:
    """Take an intent out of effect, if it is in. Its marks, which hold no text, stay."""
    for state in find(tx, [id]):
        tx.sql.run("DELETE FROM intent_states WHERE scope = ? AND id = ?", tx.scope, id)
        if state.listens:
            for cues in batches(_cues(state.trigger, json.loads(state.spec)[1])):
                where = f"scope = ? AND cue IN ({marks(cues)}) AND intent = ?"
                tx.sql.run(f"DELETE FROM intent_cues WHERE {where}", tx.scope, *cues, id)
        return state
    return None


def mark(tx: Transaction, id: str, sort: str, seq: int, until: datetime | None) -> None:
    """Note what the record at `seq` did to an intent. `until` ends a snooze or a cooldown."""
    tx.sql.insert("intent_marks", (tx.scope, id, sort, seq, until and to_micros(until)))
    _refresh(tx, id)


def unmark(tx: Transaction, id: str, sort: str, seq: int) -> None:
    """Undo `mark`."""
    statement = "DELETE FROM intent_marks WHERE scope = ? AND intent = ? AND sort = ? AND seq = ?"
    tx.sql.run(statement, tx.scope, id, sort, seq)
    _refresh(tx, id)


def sender_cue(key: str) -> str:
    """The cue of a sender's key. No word's key starts as it does."""
    return to_column(f"@{key}"[:_LONGEST_CUE])


def event_cue(name: str) -> str:
    """The cue of an event's name."""
    return to_column(f"!{event_key(name)}"[:_LONGEST_CUE])


def choose_anchors(tx: Transaction, trigger: Trigger) -> list[int]:
    """For each alternative, the choice of cues that the fewest intents share. Any would work."""
    anchors = []
    for choices in _choices(trigger):
        counts = [_count_filed(tx, sorted(cues)) for cues in choices] if len(choices) > 1 else [0]
        anchors.append(counts.index(min(counts)))
    return anchors


def any_filed(tx: Transaction) -> bool:
    """Whether a turn is worth reading at all."""
    if any_filed not in tx.memo:
        statement = "SELECT min(cue) FROM intent_cues WHERE scope = ?"
        tx.memo[any_filed] = tx.sql.value(statement, tx.scope) is not None
    return bool(tx.memo[any_filed])


def filed_under(tx: Transaction, cues: Sequence[str]) -> list[State]:
    """The intents that are filed under any of `cues`, oldest first."""
    found: set[str] = set()
    for batch in batches(cues):
        statement = f"SELECT intent FROM intent_cues WHERE scope = ? AND cue IN ({marks(batch)})"
        found.update(tx.sql.column(statement, tx.scope, *batch))
    return find(tx, list(found))


def _refresh(tx: Transaction, id: str) -> None:
    if state := remove(tx, id):
        _insert(tx, id, state.seq, state.spec)


def _insert(tx: Transaction, id: str, seq: int, spec: str) -> None:
    stored, anchors = json.loads(spec)
    trigger = Trigger.of(stored)
    rows = tx.sql.rows(_LATEST_MARKS, *(tx.scope, id) * len(_SORTS))
    latest = {sort: (place, until) for sort, place, until in rows}
    start = to_micros(trigger.at) if trigger.at else EARLIEST
    armed_seq, ready_at = latest.get("done", (seq, start))
    since = {sort: mark for sort, mark in latest.items() if mark[0] > armed_seq}

    phase: Phase
    if "cancelled" in latest:
        phase = "cancelled"
    elif ready_at is None:
        phase = "done"
    elif "fired" in since:
        phase = "fired"
    else:
        phase = "timed" if trigger.on_time else "comparing" if trigger.similarity else "listening"
    state = State(
        id,
        seq,
        phase,
        NEVER if ready_at is None else ready_at,
        to_micros(trigger.expires) if trigger.expires else NEVER,
        since.get("snoozed", (0, EARLIEST))[1],
        armed_seq,
        since.get("fired", (0, None))[0],
        next((sort for sort in ("turn", "event") if sort in since), ""),
        spec,
    )
    tx.sql.insert("intent_states", (tx.scope, *state))
    if state.listens:
        tx.sql.insert("intent_cues", *((tx.scope, cue, id) for cue in _cues(trigger, anchors)))
        tx.memo.pop(any_filed, None)


def _intent(state: State, record: Record, firing: Record | None, now: datetime) -> Intent:
    status, trigger = state.status(now), state.trigger
    due_at = firing.recorded_at if firing else None
    if trigger.on_time and state.phase in ("timed", "fired"):
        due_at = local(from_micros(state.ready_at), zone_of(now))
    return Intent(
        record.id,
        record.data["then"],
        status,
        str(trigger),
        trigger,
        due_at,
        local(from_micros(state.snoozed_until), zone_of(now)) if status == "snoozed" else None,
        record.at,
        record.source,
        record.trust,
        state.firing(now),
    )


def _held_completions(snapshot: Snapshot) -> dict[str, Record]:
    """For each intent, the latest completion by a tainted agent that waits for review."""
    seqs = snapshot.sql.column(
        """SELECT r.seq FROM records r JOIN events e ON e.scope = r.scope AND e.seq = r.seq
        WHERE r.scope = ? AND r.status = 'held' AND r.retractions = 0 AND r.origin = 'agent'
        AND e.type = ?""",
        snapshot.scope,
        DONE,
    )
    held = records.load(snapshot, sorted(seqs))
    return {record.data["id"]: record for record in held if record.data.get("due")}


def _quiet_until(completion: Record) -> int:
    """A day on or, if that is sooner, when a standing intent would have come round again."""
    until = completion.recorded_at + REVIEW_SNOOZE
    again = datetime.fromisoformat(completion.data.get("until", until.isoformat()))
    return to_micros(min(until, again) if again > completion.recorded_at else until)


def _cues(trigger: Trigger, anchors: Sequence[int]) -> list[str]:
    cues = set() if trigger.event is None else {event_cue(trigger.event)}
    for place, choices in enumerate(_choices(trigger)):
        cues |= choices[anchors[place] % len(choices) if place < len(anchors) else 0]
    return sorted(cues)


def _choices(trigger: Trigger) -> list[list[set[str]]]:
    """For each alternative, sets of cues. A turn that meets it has a cue from every set."""
    senders = [{sender_cue(sender_key(name)) for name in trigger.senders}] * bool(trigger.senders)
    alternatives = []
    for phrases in trigger.mentions:
        anchors = [keys for phrase in phrases for keys in Phrase(phrase).anchors()]
        # Among equals the first is chosen, and a long word is in fewer turns than a short one.
        anchors.sort(key=lambda keys: -min(map(len, keys)))
        alternatives.append([*anchors[:_MAX_CHOICES], *senders])
    return [choices for choices in alternatives or [senders] if choices]


def _count_filed(tx: Transaction, cues: Sequence[str]) -> int:
    filed = f"SELECT 1 FROM intent_cues WHERE scope = ? AND cue IN ({marks(cues)})"
    statement = f"SELECT count(*) FROM ({filed} LIMIT {_MAX_COUNTED}) AS filed"
    return int(tx.sql.value(statement, tx.scope, *cues))


def _status_condition(snapshot: Snapshot, status: Status | None) -> tuple[str, list[str]]:
    """`State.status`, as an SQL condition and its values."""
    now = to_micros(snapshot.now)
    if status in (None, "done", "cancelled"):
        return ("phase = ?", [status]) if status else ("1 = 1", [])
    is_open = "phase IN ('timed', 'listening', 'comparing', 'fired')"
    if status == "expired":
        return f"{is_open} AND expires <= {now}", []
    due_or_snoozed = (
        f"(phase = 'fired' OR snoozed_until > {now} OR phase = 'timed' AND ready_at <= {now})"
    )
    if status == "waiting":
        return f"{is_open} AND expires > {now} AND NOT {due_or_snoozed}", []
    # A completion that waits for review snoozes an intent too, and is not in its row.
    found = select(snapshot, f"{is_open} AND expires > {now} AND {due_or_snoozed}")
    loaded = zip(found, load(snapshot, found), strict=True)
    seqs = [state.seq for state, intent in loaded if intent.status == status]
    return f"seq {snapshot.sql.among}", [snapshot.sql.packed(seqs)]
