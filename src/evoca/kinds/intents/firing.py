"""Decide which intents a turn, an event or the time fires."""

from datetime import datetime
from typing import Literal

from evoca.clock import to_micros
from evoca.gate import records
from evoca.gate.records import Record
from evoca.gate.writes import Write
from evoca.kinds.intents import cues, states
from evoca.kinds.intents.names import event_key, sender_key, speaker_keys
from evoca.kinds.intents.phrases import Phrase, Text
from evoca.kinds.intents.states import State
from evoca.kinds.intents.trigger import ANYONE, Trigger
from evoca.kinds.intents.writes import FIRED, PRIMED
from evoca.kinds.turns import TURN_ADDED
from evoca.ledger.snapshot import Snapshot
from evoca.ledger.transaction import Transaction
from evoca.trust import Source, Trust

EVOCA = Source.operator("evoca")
"""The source of what Evoca itself observes."""


def is_incoming(record: Record) -> bool:
    """Whether a record is a new message from outside: not the agent's, a prompt or old history."""
    return (
        record.type == TURN_ADDED
        and record.data["role"] in ("user", "tool")
        and record.source.kind != "agent"
        and not (record.data.get("imported") or record.data.get("recalled"))
    )


def is_from(turn: Record, trigger: Trigger) -> bool:
    """Whether the turn's sender is one that the trigger accepts."""
    return _accepts(trigger, _senders(turn))


def by_turn(tx: Transaction, turn: Record) -> list[Write]:
    """The firings that an incoming turn causes by its words and its sender."""
    if not cues.any_filed(tx):
        return []
    text = Text(turn.data["text"])
    found = cues.filed_under(tx, [*text.places, *map(cues.sender_cue, _senders(turn))])
    return [
        write
        for state in states.find(tx, list(found))
        if state.is_ready(tx.now) and is_from(turn, trigger := state.trigger)
        if _mentions(text, trigger)
        for write in met(state, "turn", turn)
    ]


def would_fire(state: State, text: Text, speaker: str | None, now: datetime) -> bool:
    """Whether a user's turn would make this intent due, by its words and its speaker."""
    trigger = state.trigger
    return (
        state.listens
        and state.is_ready(now)
        and trigger.on_message
        and (trigger.event is None or state.primed == "event")
        and _accepts(trigger, _sender_keys(speaker, "user"))
        and _mentions(text, trigger)
    )


def by_event(tx: Transaction, notice: Record) -> list[Write]:
    """The firings that a notified event causes."""
    name = notice.data["event"]
    waiting = [
        state
        for state in states.find(tx, list(cues.filed_under(tx, [cues.event_cue(name)])))
        if state.is_ready(tx.now) and event_key(state.trigger.event or "") == event_key(name)
    ]
    if notice.session is not None and notice.source.kind == "agent":
        # An agent may complete what is due, so it could otherwise end anyone's intent.
        intents = records.load(tx, [state.seq for state in waiting])
        own = {intent.id for intent in intents if intent.trust <= Trust.AGENT}
        waiting = [state for state in waiting if state.id in own]
    return [write for state in waiting for write in met(state, "event", notice)]


def by_time(snapshot: Snapshot) -> list[Write]:
    """The firings whose time has come. Occurrences that were missed make one firing."""
    now = to_micros(snapshot.now)
    come = states.select(snapshot, "phase = 'timed' AND ready_at <= ? AND expires > ?", now, now)
    return [
        Write(FIRED, {"id": state.id, "by": "time"}, EVOCA, derived_from=(state.id,))
        for state in come
    ]


def met(state: State, by: Literal["turn", "event"], cause: Record) -> list[Write]:
    """What to record when `cause` meets one of an intent's conditions.

    It takes the intent's trust and none of the cause's text, so it outlives the erasure of the
    cause, and is withdrawn only if that is revoked.
    """
    if state.primed == by:
        return []
    trigger = state.trigger
    halfway = trigger.on_message and trigger.event is not None and not state.primed
    data = {"id": state.id, "by": by}
    type = PRIMED if halfway else FIRED
    return [Write(type, data, EVOCA, derived_from=(state.id,), saw=(cause.id,))]


def _senders(turn: Record) -> set[str]:
    named = turn.source.name if turn.source.kind == "user" else None
    return _sender_keys(turn.data.get("speaker") or named, turn.data["role"])


def _sender_keys(speaker: str | None, role: str) -> set[str]:
    keys = speaker_keys(speaker) - {ANYONE} if speaker else set()
    return keys | {ANYONE} if role == "user" else keys


def _accepts(trigger: Trigger, senders: set[str]) -> bool:
    return not trigger.senders or not senders.isdisjoint(map(sender_key, trigger.senders))


def _mentions(text: Text, trigger: Trigger) -> bool:
    return not trigger.mentions or any(
        all(Phrase(phrase, trigger.language).is_in(text) for phrase in phrases)
        for phrases in trigger.mentions
    )
