"""What a dream proposes about facts: those that turns state or end, and those now in doubt.

Rules and a model find what a turn states; when it holds is decided here.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from evoca.base.clock import to_micros
from evoca.base.trust import Trust
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import marks
from evoca.dreaming.proposals import Evidence, Proposal, ProposedWrite, extract_write, id_of
from evoca.kinds.bookkeeping import DreamPosition, Reading
from evoca.kinds.facts import queries, tables, writes
from evoca.kinds.facts.queries import Belief, Fact, belief, sort_spans, stated_in
from evoca.kinds.facts.timeline import PREDEFINED, Slot, Span, vocabulary_of
from evoca.kinds.facts.values import entity_key, is_literal, predicate_key, predicate_words
from evoca.kinds.facts.writes import STATING
from evoca.language.claims import TASTES, StatedFact, claims, taste_key
from evoca.language.highlights import has_words
from evoca.language.prose import RECALLED_DATES, sentences, without_recalled
from evoca.language.times import find_period


class FactFinder:
    """Takes turns in order, and remembers what each slot was last said to hold."""

    def __init__(self) -> None:
        self._beliefs: dict[Slot, Belief] = {}
        self._stated_in: dict[str, list[Record]] = {}
        self._wordings: dict[tuple[Slot, str], str] = {}
        self._ended: dict[Slot, list[str]] = {}
        self._asserted: dict[str, Mapping[str, Any]] = {}
        self._tastes: dict[str, dict[str, frozenset[str]]] = {}

    def find(self, snapshot: Snapshot, turn: Record, reading: Reading) -> Iterator[ProposedWrite]:
        """The facts that one turn states or ends."""
        for claim in self._with_endings(snapshot, turn, _claims(snapshot, turn, reading)):
            slot = vocabulary_of(snapshot).slot(
                entity_key(claim.subject or ""), claim.predicate, entity_key(claim.object)
            )
            before = self._belief(snapshot, slot, turn.at)
            known = before is not None and _agrees(before, claim)
            if claim.ended:
                if before and known:
                    self._wordings.pop((slot, before.id), None)
                    yield self._numbered(slot, _ending(turn, claim, before))
                    self._ended.setdefault(slot, []).append(before.id)
            # What the agent notes down of a known fact, it has most likely just recalled.
            elif not known or turn.trust > Trust.AGENT:
                yield self._numbered(slot, self._assertion(snapshot, turn, claim, slot, before))
            if claim.replaces and not claim.ended:
                yield from self._replaced(snapshot, turn, claim, slot)

    def _replaced(
        self, snapshot: Snapshot, turn: Record, claim: StatedFact, new: Slot
    ) -> Iterator[ProposedWrite]:
        """The end of the fact that a model named, if it is an earlier one on the same matter."""
        id = claim.replaces or ""
        stored = (r.data for r in records.find(snapshot, [id]) if r.live)
        if not (old := self._asserted.get(id) or next(stored, None)):
            return
        predicate = predicate_key(old["predicate"])
        names = entity_key(old["subject"]), predicate, writes.object_key(old["object"])
        slot = vocabulary_of(snapshot).slot(*names)
        # A model may word one matter in two ways, but a predefined predicate has one name.
        same_matter = predicate == claim.predicate or predicate not in PREDEFINED
        if slot.subject != new.subject or slot == new or not same_matter:
            return
        before = self._belief(snapshot, slot, turn.at)
        if before and before.said_at <= turn.at:
            ended = replace(claim, predicate=before.predicate, object=before.object)
            yield self._numbered(slot, _ending(turn, ended, before))
            self._ended.setdefault(slot, []).append(before.id)

    def _numbered(self, slot: Slot, proposed: ProposedWrite) -> ProposedWrite:
        """What comes back after an ending must not join the proposal before it, and end with it."""
        times = len(self._ended.get(slot, ())) if slot.object else 0
        return replace(proposed, text=f"{proposed.text} (time {times + 1})") if times else proposed

    def _with_endings(
        self, snapshot: Snapshot, turn: Record, stated: list[StatedFact]
    ) -> Iterator[StatedFact]:
        """The claims that are the turn's own, and an ending for each taste that one gives up."""
        kept = {entity_key(claim.object) for claim in stated if not claim.ended}
        for claim in stated:
            if self._is_recalled(snapshot, turn, claim):
                continue
            yield claim
            if claim.predicate not in TASTES:
                continue
            tastes, key = self._tastes_of(snapshot, claim.subject or ""), taste_key(claim.object)
            if not claim.ended:
                tastes[claim.object] = key
            for thing in tastes if claim.ended or claim.matter else ():
                old = replace(claim, object=thing, ended=True)
                goes = tastes[thing] == key if claim.ended else self._was_favourite(snapshot, old)
                if goes and entity_key(thing) not in kept:
                    yield old

    def _tastes_of(self, snapshot: Snapshot, subject: str) -> dict[str, frozenset[str]]:
        """What the subject likes or dislikes, in the store or in this dream, with its key."""
        if subject not in self._tastes:
            spans = [s for each in TASTES for s in queries.holding_spans(snapshot, subject, each)]
            things = tables.find_labels(snapshot, [span.object for span in spans]).values()
            self._tastes[subject] = {thing: taste_key(thing) for thing in sorted(things)}
        return self._tastes[subject]

    def _was_favourite(self, snapshot: Snapshot, old: StatedFact) -> bool:
        """Whether a thing is liked only in that it was called the favourite of this matter."""
        stored = stated_in(snapshot, old.subject or "", old.predicate, old.object)
        turns = [*self._stated_in.get(_claim_key(old), ()), *stored]
        wanted = (old.matter, entity_key(old.object))
        return bool(turns) and all(
            has_words(text := turn.data.get("text", ""), old.matter or "")
            and wanted in [(c.matter, entity_key(c.object)) for c in claims(text, turn.at)]
            for turn in turns
        )

    def _assertion(
        self, snapshot: Snapshot, turn: Record, claim: StatedFact, slot: Slot, before: Belief | None
    ) -> ProposedWrite:
        rival = before if before and not _agrees(before, claim) else None
        # "I moved in May" cannot date the move to 1 May if the old city was confirmed on the 10th.
        since = None if rival and claim.since and claim.since <= rival.said_at else claim.since
        write = writes.fact_write(claim.subject or "", claim.predicate, claim.object, since=since)
        write = extract_write(turn, write, _claim_key(claim))
        text = _sentence(claim) + (f", since {since.date()}" if since else "")
        if rival:
            text += f" (was: {predicate_words(rival.predicate)} {rival.object})"
        elif before:
            # A repeat joins the proposal that it repeats.
            text = self._wordings.get((slot, before.id), f"{_sentence(claim)} (confirmed)")
        id = id_of(snapshot, write) if rival or before is None else before.id
        self._beliefs[slot] = Belief(id, claim.predicate, claim.object, turn.at)
        self._wordings[slot, id] = text
        self._asserted[id_of(snapshot, write)] = write.data
        return ProposedWrite("fact", text, write, (Evidence(turn.id, turn.at, claim.quote),))

    def _is_recalled(self, snapshot: Snapshot, turn: Record, claim: StatedFact) -> bool:
        """Whether the turn pastes a fact as recall words it, or a whole turn that stated this one.

        A turn of one sentence may well be said again, and so counts again.
        """
        earlier = self._stated_in.setdefault(_claim_key(claim), [])
        stored = stated_in(snapshot, claim.subject or "", claim.predicate, claim.object)
        texts = [
            r.data.get("text", "").strip() for r in (*earlier[-3:], *stored) if r.id != turn.id
        ]
        earlier.append(turn)
        pasted = any(len(sentences(text)) > 1 and text in turn.data["text"] for text in texts)
        return pasted or bool(RECALLED_DATES.search(claim.quote))

    def _belief(self, snapshot: Snapshot, slot: Slot, at: datetime) -> Belief | None:
        """What the slot was last said to hold by then: earlier in this dream, or in the store."""
        ours = self._beliefs.get(slot)
        found = ours if ours and ours.said_at <= at else belief(snapshot, slot, at)
        return None if found and found.id in self._ended.get(slot, ()) else found


def doubts(snapshot: Snapshot, mark: DreamPosition) -> Iterator[Proposal]:
    """The conflicts and stale facts that have come up since `mark`, for a person to settle.

    Only one applied dream raises each. `facts.conflicts` and `facts.stale` list them all.
    """
    fresh = _stated_after(snapshot, mark.seq) if mark.at else None
    if fresh is None or any(span.contested for span in fresh.values()):
        for rivals in queries.conflicting_spans(snapshot):
            if fresh is None or any(span.seq in fresh for span in rivals):
                dispute = queries.dispute_of(snapshot, rivals)
                facts = (*dispute.holding, *dispute.outranked)
                text = " or ".join(map(str, facts))
                yield Proposal(facts[0].id, "conflict", f"{text}?", _evidence(*facts), "to confirm")
    for rivals in _rival_amounts(snapshot, (fresh or _stated_after(snapshot, mark.seq)).values()):
        amounts = queries.facts_of(snapshot, rivals, snapshot.now)
        text = " or ".join(map(str, amounts))
        yield Proposal(amounts[0].id, "conflict", f"{text}?", _evidence(*amounts), "to confirm")
    for fact in _newly_stale(snapshot, mark, fresh or {}):
        text = f"{fact}? Last confirmed {fact.confirmed_at.date()}"
        yield Proposal(fact.id, "stale", text, _evidence(fact), "to confirm")


def _rival_amounts(snapshot: Snapshot, fresh: Iterable[Span]) -> Iterator[list[Span]]:
    """Amounts of one unit, as "5 mg" and "7.5 mg" are, that hold for an undefined predicate."""
    defined = vocabulary_of(snapshot).predicates
    matters = {(s.subject, s.predicate, _unit(s)) for s in fresh if s.predicate not in defined}
    for subject, predicate, unit in sorted(matter for matter in matters if matter[2]):
        holding = queries.holding_spans(snapshot, subject, predicate)
        if len(rivals := [span for span in holding if _unit(span) == unit]) > 1:
            yield rivals


def _unit(span: Span) -> str:
    match = re.fullmatch(r"\d[\d\W_]*(\D+)", span.object)
    return match[1] if match and not is_literal(span.object) else ""


def _agrees(before: Belief, claim: StatedFact) -> bool:
    same_object = entity_key(before.object) == entity_key(claim.object)
    return same_object and before.predicate == claim.predicate


def _claims(snapshot: Snapshot, turn: Record, reading: Reading) -> list[StatedFact]:
    """The turn's distinct claims, each with a named subject. Where both find one, the rules win."""
    text = without_recalled(turn.data["text"])
    speaker = turn.data.get("speaker") or queries.self_name(snapshot)
    distinct: dict[str, StatedFact] = {}
    by_rule = list(map(_about_the_relative, claims(text, turn.at)))
    past = {(claim.predicate, taste_key(claim.object)) for claim in by_rule if claim.ended}
    by_model = _found_by_model(text, turn.at, reading)
    for claim in (
        *by_rule,
        *(c for c in by_model if (c.predicate, taste_key(c.object)) not in past),
    ):
        names_speaker = claim.subject is None or not claim.object
        # When the agent says "I", it does not mean the user.
        if not (names_speaker and turn.source.kind == "agent"):
            subject = queries.resolve_self(snapshot, claim.subject) if claim.subject else speaker
            named = replace(claim, subject=subject, object=claim.object or speaker)
            first = distinct.get(key := _claim_key(named), named)
            distinct[key] = replace(first, replaces=first.replaces or named.replaces)
    return list(distinct.values())


def _about_the_relative(claim: StatedFact) -> StatedFact:
    """Turn "my sister Eva" into a fact about Eva. An empty object means the speaker."""
    if claim.subject is not None or claim.predicate in PREDEFINED:
        return claim
    return replace(claim, subject=claim.object, predicate=f"{claim.predicate}_of", object="")


def _found_by_model(text: str, said_at: datetime, reading: Reading) -> Iterator[StatedFact]:
    for start, end, subject, predicate, value, change, replaces in reading.facts:
        quote = text[start:end]
        period = find_period(quote, said_at)
        if period and (period.start > said_at or (change == "holds" and period.unit == "day")):
            continue  # a plan, or a passing remark
        since = period.start if period and change != "holds" else None
        yield StatedFact(subject, predicate, value, quote, since, change == "ended", None, replaces)


def _ending(turn: Record, claim: StatedFact, before: Belief) -> ProposedWrite:
    at = claim.since if claim.since and claim.since > before.said_at else None
    write = extract_write(turn, writes.end_write(before.id, at), _claim_key(claim))
    text = f"no longer: {_sentence(claim)}" + (f", since {at.date()}" if at else "")
    return ProposedWrite("fact", text, write, (Evidence(turn.id, turn.at, claim.quote),))


def _claim_key(claim: StatedFact) -> str:
    return f"{entity_key(claim.subject or '')}/{claim.predicate}/{entity_key(claim.object)}"


def _sentence(claim: StatedFact) -> str:
    return f"{claim.subject} {predicate_words(claim.predicate)} {claim.object}"


def _stated_after(snapshot: Snapshot, seq: int) -> dict[int, Span]:
    """The spans that have gained evidence, each by its own `seq`."""
    claims = snapshot.sql.column(
        f"SELECT seq FROM events WHERE scope = ? AND seq > ? AND type IN ({marks(STATING)})",
        snapshot.scope,
        seq,
        *STATING,
    )
    return {span.seq: span for span in tables.supported_by(snapshot, claims).values()}


def _newly_stale(snapshot: Snapshot, mark: DreamPosition, fresh: dict[int, Span]) -> list[Fact]:
    """The stale facts that have aged into it since the mark, or were stated since."""
    if mark.at is None:
        return queries.stale_facts(snapshot).all()
    then, now = to_micros(mark.at), to_micros(snapshot.now)
    lifetimes = queries.staleness_limits(snapshot)
    aged = "predicate = ? AND confirmed >= ? AND confirmed < ?"
    found = fresh | {
        span.seq: span
        for key, life in lifetimes.items()
        for span in tables.select_spans(snapshot, aged, key, then - life, now - life)
    }
    holding = [span for span in found.values() if span.covers(now) and not span.outranked]
    ageing = [span for span in holding if span.predicate in lifetimes]
    stale = [span for span in ageing if span.confirmed < now - lifetimes[span.predicate]]
    return queries.facts_of(snapshot, sort_spans(stale), snapshot.now)


def _evidence(*facts: Fact) -> tuple[Evidence, ...]:
    return tuple(Evidence(fact.evidence[-1], fact.confirmed_at, str(fact)) for fact in facts)
