"""Conflicts and stale facts that have come up since the last dream, for a person to settle."""

from collections.abc import Iterator

from evoca.dreaming.proposals import Evidence, Proposal
from evoca.kinds.dreams import Mark
from evoca.kinds.facts import reading
from evoca.kinds.facts.model import Fact
from evoca.kinds.facts.names import predicate_key
from evoca.kinds.facts.vocabulary import vocabulary_of
from evoca.ledger.snapshot import Snapshot


def doubts(snapshot: Snapshot, mark: Mark) -> Iterator[Proposal]:
    """Each is raised by one applied dream. `facts.conflicts` and `facts.stale` list them all."""
    for dispute in reading.conflicts(snapshot):
        facts = (*dispute.holding, *dispute.outranked)
        events = snapshot.events_by_id([id for fact in facts for id in fact.records])
        if any(event.seq > mark.seq for event in events.values()):
            text = " or ".join(map(str, facts))
            yield Proposal(facts[0].id, "conflict", f"{text}?", _evidence(*facts), "to confirm")
    for fact in reading.stale_facts(snapshot):
        life = vocabulary_of(snapshot).predicate(predicate_key(fact.predicate)).stale_after
        written = snapshot.event(fact.records[-1])
        is_new = mark.at is None or (written is not None and written.seq > mark.seq)
        if is_new or (life and mark.at and mark.at - fact.confirmed_at <= life):
            text = f"{fact}? Last confirmed {fact.confirmed_at.date()}"
            yield Proposal(fact.id, "stale", text, _evidence(fact), "to confirm")


def _evidence(*facts: Fact) -> tuple[Evidence, ...]:
    return tuple(Evidence(fact.evidence[-1], fact.confirmed_at, str(fact)) for fact in facts)
