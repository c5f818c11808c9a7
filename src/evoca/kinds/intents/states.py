"""Where each intent stands, worked out from the latest mark of each sort that it bears."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias

from evoca.clock import to_micros
from evoca.kinds.intents import cues
from evoca.kinds.intents.trigger import Trigger
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.storage.columns import to_json
from evoca.storage.database import batches, marks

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
    """CREATE TABLE intent_marks (
        scope INTEGER NOT NULL, intent TEXT NOT NULL, sort TEXT NOT NULL, seq BIGINT NOT NULL,
        until BIGINT, PRIMARY KEY (scope, intent, sort, seq)) WITHOUT ROWID""",
)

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

    @property
    def trigger(self) -> Trigger:
        return Trigger.of(json.loads(self.spec)[0])

    @property
    def listens(self) -> bool:
        return self.phase in ("listening", "comparing")

    def is_ready(self, time: datetime) -> bool:
        """Whether `time` is past its start or cooldown, and before its expiry."""
        return self.ready_at <= to_micros(time) < self.expires

    def status(self, now: datetime) -> Status:
        if self.phase in ("done", "cancelled"):
            return "done" if self.phase == "done" else "cancelled"
        if to_micros(now) >= self.expires:
            return "expired"
        if to_micros(now) < self.snoozed_until:
            return "snoozed"
        has_come = self.phase == "timed" and self.is_ready(now)
        return "due" if has_come or self.phase == "fired" else "waiting"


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


def enter(tx: Transaction, id: str, seq: int, data: Mapping[str, Any]) -> None:
    """Put in effect the intent whose record holds `data`."""
    _insert(tx, id, seq, to_json([data["trigger"], data.get("anchors", [])]))


def drop(tx: Transaction, id: str) -> State | None:
    """Take an intent out of effect, if it is in. Its marks, which hold no text, stay."""
    for state in find(tx, [id]):
        tx.sql.run("DELETE FROM intent_states WHERE scope = ? AND id = ?", tx.scope, id)
        if state.listens:
            cues.unfile(tx, id, state.trigger, json.loads(state.spec)[1])
        return state
    return None


def mark(tx: Transaction, id: str, sort: str, seq: int, until: datetime | None) -> None:
    """Note what the record at `seq` did to an intent. `until` ends a snooze or a rest."""
    tx.sql.insert("intent_marks", (tx.scope, id, sort, seq, until and to_micros(until)))
    _refresh(tx, id)


def unmark(tx: Transaction, id: str, sort: str, seq: int) -> None:
    """Undo `mark`."""
    statement = "DELETE FROM intent_marks WHERE scope = ? AND intent = ? AND sort = ? AND seq = ?"
    tx.sql.run(statement, tx.scope, id, sort, seq)
    _refresh(tx, id)


def _refresh(tx: Transaction, id: str) -> None:
    if state := drop(tx, id):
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
        cues.file(tx, id, trigger, anchors)
