"""An intent as callers see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from evoca.clock import from_micros, to_micros
from evoca.errors import Conflict, NotFound
from evoca.gate import records
from evoca.gate.records import Record
from evoca.kinds.intents import states
from evoca.kinds.intents.states import State, Status
from evoca.kinds.intents.trigger import Trigger
from evoca.kinds.intents.writes import ADDED, DONE
from evoca.ledger.snapshot import Snapshot
from evoca.limits import brief, check_text
from evoca.trust import Source, Trust

REVIEW_SNOOZE = timedelta(days=1)
"""How long a tainted agent's completion quiets an intent, so that none is lost unreviewed."""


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

    def __repr__(self) -> str:
        return f"Intent({self.id}, {brief(self.then)}, {self.status}, {self.when})"


def require(snapshot: Snapshot, id: str) -> State:
    """The intent with this id. Raises `NotFound`, or `Conflict` if it waits for review."""
    for state in states.find(snapshot, [check_text(id, "id")]):
        return state
    if any(r.type == ADDED and r.status == "held" for r in records.find(snapshot, [id])):
        raise Conflict(f"the intent {id} is not in effect: it waits for review")
    raise NotFound(f"this scope has no intent with the id {brief(id)}")


def due(snapshot: Snapshot) -> list[Intent]:
    """The intents that have fired and are still to do: the most trusted, then the oldest, first."""
    now = to_micros(snapshot.now)
    fired = states.select(
        snapshot, "phase = 'fired' AND snoozed_until <= ? AND expires > ?", now, now
    )
    found = [intent for intent in load(snapshot, fired) if intent.status == "due"]
    return sorted(found, key=lambda intent: (-intent.trust, intent.due_at))


def load(snapshot: Snapshot, chosen: Sequence[State]) -> list[Intent]:
    """The intents whose rows these are."""
    fired = [state.fired_seq for state in chosen if state.phase == "fired"]
    found = {r.seq: r for r in records.load(snapshot, [*(state.seq for state in chosen), *fired])}
    claims = _claims(snapshot) if fired else {}
    intents = []
    for state in chosen:
        claim = claims.get(state.id)
        if claim and claim.seq > state.armed_seq:
            state = state._replace(snoozed_until=max(state.snoozed_until, _quiet_until(claim)))
        intents.append(_intent(state, found[state.seq], found.get(state.fired_seq), snapshot.now))
    return intents


def _intent(state: State, record: Record, firing: Record | None, now: datetime) -> Intent:
    status, trigger = state.status(now), state.trigger
    due_at = firing.recorded_at if firing else None
    if trigger.on_time and state.phase in ("timed", "fired"):
        due_at = from_micros(state.ready_at)
    return Intent(
        record.id,
        record.data["then"],
        status,
        str(trigger),
        trigger,
        due_at,
        from_micros(state.snoozed_until) if status == "snoozed" else None,
        record.at,
        record.source,
        record.trust,
    )


def _claims(snapshot: Snapshot) -> dict[str, Record]:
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


def _quiet_until(claim: Record) -> int:
    """A day on or, if that is sooner, when a standing intent would have come round again."""
    until = claim.recorded_at + REVIEW_SNOOZE
    again = datetime.fromisoformat(claim.data["until"]) if "until" in claim.data else until
    return to_micros(min(until, again) if again > claim.recorded_at else until)
