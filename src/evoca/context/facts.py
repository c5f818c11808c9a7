"""The section of facts: those that bear on the query or, with no query, the scope's own."""

from dataclasses import replace

from evoca.context.model import Candidate, Item, Request, Section
from evoca.kinds.episodes import voices
from evoca.recall.facts import Found, find_facts, standing_facts

SHARE = 0.3
"""The part of the budget that facts take before episodes have had their turn."""

_SHORTEST_LINE = 28
"""Tokens: a citation, three words and a date."""


def relevant_facts(request: Request) -> Section:
    """Each fact with its date and what it replaced. It offers no more than could be shown."""
    limit = max(int(request.budget * SHARE) // _SHORTEST_LINE, 4)
    if request.query:
        found, total = find_facts(request.snapshot, request.query, limit, speaker=_asker(request))
    else:
        found, total = standing_facts(request.snapshot, limit)
    candidates = [_candidate(each) for each in found]
    return Section("Facts", candidates, share=SHARE, beyond=total - len(found), longest=200)


def _asker(request: Request) -> str | None:
    """The speaker of the last user turn in the window."""
    if not request.in_window:
        return None
    turns = sorted(voices(request.snapshot, request.in_window).items(), reverse=True)
    return next((speaker for _, (_, role, speaker) in turns if role == "user"), None)


def _candidate(found: Found) -> Candidate:
    item = replace(Item.of(found.record, "fact", found.text), at=found.fact.confirmed_at)
    return Candidate(item, rests_on=(found.replaced.id,) if found.replaced else ())
