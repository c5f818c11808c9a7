"""Turn commitments into intents, unless they are past or the scope already has them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from evoca.base.errors import InvalidInput
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.dreaming.proposals import Evidence, ProposedWrite, extract_write
from evoca.kinds.bookkeeping import Reading
from evoca.kinds.episodes import is_speech, turn_seqs
from evoca.kinds.facts.queries import self_name
from evoca.kinds.intents import writes
from evoca.language.commitments import Commitment, commitments
from evoca.language.prose import own_sentences, without_recalled
from evoca.language.tasks import task_terms
from evoca.language.triggers import Trigger

GRACE = timedelta(days=2)
"""A commitment whose time passed longer ago than this makes no intent."""

LONGEST_WAIT = timedelta(days=30)
"""Nor does one that waits for a message, if it was made longer ago than this."""

_NEARBY = 12
"""How many records after a commitment are searched for an intent that was set for it by hand."""

_TURNS_BACK = 4
_SHORTEST_TOPIC = 3
_LONGEST_TOPIC = 300


class IntentFinder:
    """Takes turns in order. "Remind me…" and the reply "I'll remind you…" make one intent."""

    def __init__(self) -> None:
        self._made: list[tuple[Trigger, str]] = []
        self._session: str | None = None

    def find(self, snapshot: Snapshot, turn: Record, reading: Reading) -> Iterator[ProposedWrite]:
        """The intents that one turn asks for or promises."""
        if turn.session != self._session:
            self._made, self._session = [], turn.session
        text = without_recalled(turn.data["text"])
        by_model = [Commitment(p.then, p.when, text[p.start : p.end]) for p in reading.promises]
        by_agent = turn.source.kind == "agent"
        for commitment in (*commitments(text), *by_model):
            then = commitment.then
            if commitment.promised and not by_agent:  # or the agent would take it for its own task
                then = f"{turn.data.get('speaker') or self_name(snapshot)} promised: {then}"
            evidence = [Evidence(turn.id, turn.at, commitment.quote)]
            if commitment.leans and (topic := _leant_on(snapshot, turn, commitment)):
                then = f"{then} (“{topic.quote}”)"
                evidence.append(topic)
            try:
                write = writes.intent_write(then, turn.at, when=commitment.when)
            except InvalidInput:
                continue  # "when I get the chance" is no trigger
            trigger = Trigger.of(write.data["trigger"])
            others = [*self._made, *_set_by_hand(snapshot, turn)]
            # "Sure, I'll remind you at ten" only answers the request that set this trigger.
            if by_agent and any(other == trigger for other, _ in others):
                continue
            is_new = not _repeats_one_of(trigger, commitment.then, others)
            if is_new and _is_still_wanted(snapshot, turn, trigger):
                self._made.append((trigger, commitment.then))
                write = extract_write(turn, write, f"{trigger}"[:1000])
                write = replace(write, derived_from=tuple(dict.fromkeys(e.id for e in evidence)))
                yield ProposedWrite("intent", f"{then} ({trigger})", write, tuple(evidence))


def _leant_on(snapshot: Snapshot, turn: Record, commitment: Commitment) -> Evidence | None:
    """What the same speaker last said before a commitment, short of an "ok, thanks"."""
    seqs = turn_seqs(snapshot, turn.session) if turn.session else []
    earlier = records.load(snapshot, [seq for seq in seqs if seq < turn.seq][-_TURNS_BACK:])
    said = [
        Evidence(each.id, each.at, sentence.text)
        for each in (*earlier, turn)
        if each.live and is_speech(each) and each.trust >= turn.trust
        if (each.source, each.data.get("speaker")) == (turn.source, turn.data.get("speaker"))
        for sentence in own_sentences(each.data["text"])
        if each is not turn or sentence.start < turn.data["text"].find(commitment.quote)
    ]
    for topic in (Evidence(turn.id, turn.at, commitment.preface), *reversed(said)):
        if len(topic.quote.split()) >= _SHORTEST_TOPIC and not commitments(topic.quote):
            return topic if len(topic.quote) <= _LONGEST_TOPIC else None
    return None


def _is_still_wanted(snapshot: Snapshot, turn: Record, trigger: Trigger) -> bool:
    if trigger.on_time and trigger.at and not trigger.every:
        return snapshot.now - trigger.at <= (timedelta(0) if turn.data.get("imported") else GRACE)
    return snapshot.now - turn.at <= LONGEST_WAIT


def _set_by_hand(snapshot: Snapshot, turn: Record) -> list[tuple[Trigger, str]]:
    nearby = records.load(snapshot, range(max(turn.seq - _NEARBY, 1), turn.seq + _NEARBY))
    added = [r.data for r in nearby if r.type == writes.ADDED and r.status == "stored"]
    return [(Trigger.of(data["trigger"]), data["then"]) for data in added]


def _repeats_one_of(trigger: Trigger, then: str, others: list[tuple[Trigger, str]]) -> bool:
    """Whether another intent has the same trigger and a word of the action, or most of it."""
    terms = set(task_terms(then))
    return any(
        len(terms.intersection(task_terms(action))) > (0 if other == trigger else len(terms) * 0.7)
        for other, action in others
    )
