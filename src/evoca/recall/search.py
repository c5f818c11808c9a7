"""`recall`: check the request, rank what the caller may see, and return hits."""

from collections.abc import Iterable
from dataclasses import replace

from evoca import index
from evoca.clock import Time, optional_time
from evoca.errors import InvalidInput
from evoca.gate.access import Access
from evoca.kinds import entries
from evoca.kinds.skills.tables import approved_seqs, current_seqs
from evoca.limits import MAX_QUERY, brief, check_count, check_text
from evoca.recall.facts import ANSWERS, Found, find_facts
from evoca.recall.hits import Hit, fact_hit, to_hit
from evoca.recall.ranking import rank
from evoca.recall.vectors import Vectors
from evoca.trust import Trust

DEFAULT_KINDS = ("episode", "fact", "reflection")


def recall(
    access: Access,
    query: str,
    *,
    limit: int,
    min_trust: Trust | str,
    kinds: Iterable[str] | None,
    since: Time | None,
    until: Time | None,
) -> list[Hit]:
    """The best hits for `query`. Raises `InvalidInput` for a bad argument, never for its words."""
    check_text(query, "the query", limit=MAX_QUERY)
    check_count(limit, "limit")
    chosen, lowest = _check_kinds(kinds), Trust.of(min_trust)
    shelves = index.shelves([kind for kind in chosen if kind != "fact"], lowest)
    wanted = index.Filter(shelves, optional_time(since), optional_time(until))
    if shelves:
        Vectors(access).catch_up(min_trust=lowest)
    with access.read() as snapshot:
        if "skill" in chosen:
            past = set(approved_seqs(snapshot)).difference(current_seqs(snapshot))
            wanted = replace(wanted, exclude=past)
        if "entry" in chosen:
            replaced = entries.all_but(snapshot, entries.under(snapshot, ()))
            wanted = replace(wanted, exclude={*wanted.exclude, *replaced})
        ranking = rank(access.store, snapshot, query, wanted, limit)
        facts: list[Found] = []
        if "fact" in chosen:
            facts, _ = find_facts(snapshot, query, limit, lowest, wanted.since, wanted.until)
    hits = [to_hit(access.store.gate.register, scored) for scored in ranking.scored]
    hits = _with_facts(hits, facts, limit)
    shown = {hit.id for hit in hits}
    access.showed([*hits, *(f.replaced for f in facts if f.replaced and f.fact.id in shown)])
    return hits


def _with_facts(hits: list[Hit], facts: list[Found], limit: int) -> list[Hit]:
    """Facts that answer the query come first. Those that only bear on it take the room left."""
    best = hits[0].score if hits else 1.0
    worst = hits[-1].score if hits else 1.0
    room = max(limit - len(hits), (limit + 1) // 2)
    answers = [found for found in facts if found.relevance >= ANSWERS][:room]
    return [
        *(fact_hit(found, best * (1 + found.relevance)) for found in answers),
        *hits,
        *(fact_hit(found, worst * found.relevance) for found in facts[len(answers) :]),
    ][:limit]


def _check_kinds(kinds: object) -> list[str]:
    if kinds is None:
        return list(DEFAULT_KINDS)
    listed = list(kinds) if isinstance(kinds, Iterable) and not isinstance(kinds, str) else [kinds]
    for kind in listed:
        if kind not in index.KINDS:
            raise InvalidInput(f"kinds are {', '.join(index.KINDS)}; {brief(kind)} is not one")
    return [kind for kind in index.KINDS if kind in listed]
