"""`recall`: check the request, rank what the caller may see, and return hits."""

from collections.abc import Iterable

from evoca import index
from evoca.clock import Time, optional_time
from evoca.errors import InvalidInput
from evoca.gate.access import Access
from evoca.limits import MAX_QUERY, brief, check_count, check_text
from evoca.recall.hits import Hit, to_hit
from evoca.recall.ranking import rank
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
    shelves = index.shelves(_check_kinds(kinds), Trust.of(min_trust))
    wanted = index.Filter(shelves, optional_time(since), optional_time(until))
    with access.read() as snapshot:
        ranking = rank(snapshot, query, wanted, limit)
    hits = [to_hit(access.store.gate.register, *pair) for pair in ranking.scored]
    access.showed(hits)
    return hits


def _check_kinds(kinds: object) -> list[str]:
    if kinds is None:
        return list(DEFAULT_KINDS)
    listed = list(kinds) if isinstance(kinds, Iterable) and not isinstance(kinds, str) else [kinds]
    for kind in listed:
        if kind not in index.KINDS:
            raise InvalidInput(f"kinds are {', '.join(index.KINDS)}; {brief(kind)} is not one")
    return [kind for kind in index.KINDS if kind in listed]
