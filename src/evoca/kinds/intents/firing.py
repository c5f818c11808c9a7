"""Decide which intents a turn, an event or the time fires.

Words are matched in the turn's own transaction. Meaning is compared later, by `fire_by_meaning`,
because a model is slow and can fail, and no write should wait for it.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import mul
from typing import Literal, TypeAlias

from evoca.base.clock import to_micros
from evoca.base.text import printable
from evoca.base.trust import EVOCA, Trust
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.kind import Kind
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.models.embedder import Embedder
from evoca.kinds.episodes import TURN_ADDED
from evoca.kinds.intents import states
from evoca.kinds.intents.states import State
from evoca.kinds.intents.writes import COMPARED, FIRED, PRIMED
from evoca.language.lexicon import languages, table
from evoca.language.matching import Phrase, Text, event_key, sender_key, speaker_keys
from evoca.language.prose import sentences
from evoca.language.triggers import ANYONE, Trigger

"""The source of what Evoca itself observes."""

Vector: TypeAlias = list[float]

_PAGE = 32
"""Turns compared at once. A full page is recorded, so a new process repeats less than one."""

_MOST_SENTENCES = 24
_LONGEST_SENTENCE = 400


class Comparisons(Kind):
    """How far the scope's turns have been compared."""

    name = "intent comparisons"
    types = (COMPARED,)
    policy_class = None
    schema = (
        """CREATE TABLE intent_comparisons (
            scope INTEGER NOT NULL, reached BIGINT NOT NULL, seq BIGINT NOT NULL,
            PRIMARY KEY (scope, reached, seq)) WITHOUT ROWID""",
    )

    def add(self, tx: Transaction, record: Record) -> None:
        tx.sql.insert("intent_comparisons", (tx.scope, record.data["through"], record.seq))

    def describe(self, record: Record) -> str:
        return f"turns up to event {record.data['through']} were compared with intents by meaning"


def is_incoming(record: Record) -> bool:
    """Whether a record is a new message from outside: not the agent's, a prompt or old history."""
    return (
        record.type == TURN_ADDED
        and record.data["role"] in ("user", "tool")
        and record.source.kind != "agent"
        and not (record.data.get("imported") or record.data.get("recalled"))
    )


def by_turn(tx: Transaction, turn: Record) -> list[Write]:
    """The firings that an incoming turn causes by its words and its sender."""
    if not states.any_filed(tx):
        return []
    text, senders = Text(turn.data["text"]), _senders(turn)
    return [
        write
        for state in states.filed_under(tx, [*text.places, *map(states.sender_cue, senders)])
        if state.is_ready(tx.now) and _accepts(trigger := state.trigger, senders)
        if _mentions(text, trigger)
        for write in _firing_writes(state, "turn", turn)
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
        for state in states.filed_under(tx, [states.event_cue(name)])
        if state.is_ready(tx.now) and event_key(state.trigger.event or "") == event_key(name)
    ]
    if notice.session is not None and notice.source.kind == "agent":
        # An agent may complete what is due, so it could otherwise end anyone's intent.
        intents = records.load(tx, [state.seq for state in waiting])
        own = {intent.id for intent in intents if intent.trust <= Trust.AGENT}
        waiting = [state for state in waiting if state.id in own]
    return [write for state in waiting for write in _firing_writes(state, "event", notice)]


def by_time(snapshot: Snapshot) -> list[Write]:
    """The firings whose time has come. Occurrences that were missed make one firing."""
    now = to_micros(snapshot.now)
    come = states.select(snapshot, "phase = 'timed' AND ready_at <= ? AND expires > ?", now, now)
    return [Write(FIRED, {"id": s.id, "by": "time"}, EVOCA, derived_from=(s.id,)) for s in come]


def fire_by_meaning(access: Access) -> None:
    """Compare new turns with the intents that match by meaning, and record what they fire.

    If the embedder fails, that is logged, and the same turns are tried at the next call.
    """
    embedder = access.store.embedder
    while embedder is not None:
        with access.read() as snapshot:
            page = _next_page(snapshot)
            if not page:
                return
            progress = access.store.part(_ProgressByScope).setdefault(
                snapshot.head.uid, _Progress()
            )
            turns = records.load(snapshot, [seq for seq in page if seq > progress.reached])
            turns = [turn for turn in turns if turn.live and is_incoming(turn)]
            waiting = states.select(snapshot, "phase = 'comparing'") if turns else []
        try:
            matches = _matches(embedder, progress, waiting, turns)
        except Exception:  # a caller's model may raise anything
            logging.getLogger("evoca").warning(
                "the embedder failed, so intents were not matched by meaning", exc_info=True
            )
            return
        is_full = len(page) == _PAGE
        if matches or is_full:
            _record_firings(access, matches, page[-1] if is_full else None)
        progress.reached = page[-1]
        if not is_full:
            return


def _firing_writes(state: State, by: Literal["turn", "event"], cause: Record) -> list[Write]:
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


@dataclass
class _Progress:
    """What this process knows of one scope."""

    reached: int = 0
    vectors: dict[str, Vector] = field(default_factory=dict)


class _ProgressByScope(dict[str, _Progress]):
    """By each scope's opaque id."""


def _similarity(topic: Vector, sentence: Vector, neutral: Vector) -> float:
    """Their cosine, on a scale that starts at the topic's cosine with small talk.

    Some models put unrelated texts near 0 and others near 0.75; this lets one threshold serve both.
    """
    cosine, floor = (float(sum(map(mul, topic, other))) for other in (sentence, neutral))
    return (cosine - floor) / max(1 - floor, 1e-6)


def _next_page(snapshot: Snapshot) -> list[int]:
    armed = snapshot.sql.value(
        """SELECT min(armed_seq) FROM intent_states
        WHERE scope = ? AND phase = 'comparing' AND expires > ?""",
        snapshot.scope,
        to_micros(snapshot.now),
    )
    if armed is None:
        return []
    statement = "SELECT max(reached) FROM intent_comparisons WHERE scope = ?"
    return snapshot.sql.column(
        "SELECT seq FROM events WHERE scope = ? AND seq > ? AND type = ? ORDER BY seq LIMIT ?",
        snapshot.scope,
        max(armed, snapshot.sql.value(statement, snapshot.scope) or 0),
        TURN_ADDED,
        _PAGE,
    )


def _matches(
    embedder: Embedder, progress: _Progress, waiting: Sequence[State], turns: Sequence[Record]
) -> dict[str, Record]:
    """For each intent that a turn is about, the first such turn."""
    if not waiting:
        return {}
    triggers = [state.trigger for state in waiting]
    topics = [[" ".join(phrases) for phrases in trigger.mentions] for trigger in triggers]
    split = (sentences(turn.data["text"][:20_000])[:_MOST_SENTENCES] for turn in turns)
    turn_sentences = [
        [each.strip()[:_LONGEST_SENTENCE] for each in row if each.strip()] for row in split
    ]
    small_talk = [text for each in languages() for text in table("intents", each)["small_talk"]]
    reused = {text for row in (*topics, small_talk) for text in row}
    known = progress.vectors
    vectors = known | _embed(embedder, reused.union(*turn_sentences) - known.keys())
    progress.vectors = {text: vectors[text] for text in reused}
    axes = zip(*(vectors[text] for text in small_talk), strict=True)
    neutral = [sum(axis) / len(axis) for axis in axes]
    matches: dict[str, Record] = {}
    for state, trigger, wanted in zip(waiting, triggers, topics, strict=True):
        for turn, said in zip(turns, turn_sentences, strict=True):
            if _can_fire(turn, state) and _accepts(trigger, _senders(turn)):
                scores = (
                    _similarity(vectors[a], vectors[b], neutral) for a in wanted for b in said
                )
                if max(scores, default=0) >= (trigger.similarity or 1):
                    matches[state.id] = turn
                    break
    return matches


def _can_fire(turn: Record, state: State) -> bool:
    return state.listens and turn.seq > state.armed_seq and state.is_ready(turn.recorded_at)


def _embed(embedder: Embedder, texts: set[str]) -> dict[str, Vector]:
    ordered, vectors = sorted(texts), {}
    # A tokenizer that refuses one turn's lone surrogate would hold up every later turn.
    embedded = embedder.embed(list(map(printable, ordered))) if ordered else ()
    for text, raw in zip(ordered, embedded, strict=True):
        vector = list(map(float, raw))
        length = math.hypot(*vector) or 1.0
        vectors[text] = [value / length for value in vector]
    return vectors


def _record_firings(access: Access, matches: dict[str, Record], through: int | None) -> None:
    with access.transaction() as tx:
        # Another process may have fired or completed them while the model ran.
        writes = [
            write
            for state in states.find(tx, list(matches))
            if _can_fire(matches[state.id], state)
            for write in _firing_writes(state, "turn", matches[state.id])
        ]
        if through is not None:
            writes.append(Write(COMPARED, {"through": through}, EVOCA))
        access.store.gate.submit(tx, writes)
