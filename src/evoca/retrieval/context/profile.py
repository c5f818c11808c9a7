"""The profile's sections of a context.

Rules and constraints stand in every context. Preferences and details share half of the budget: the
most important stand too, and the rest of that half goes to those that bear on the prompt.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain, zip_longest

from evoca.base.text import plural
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate.records import Record
from evoca.core.metadata import Where
from evoca.core.storage.database import Row
from evoca.kinds import profile
from evoca.language.domains import with_domains
from evoca.language.statements import Category
from evoca.language.times import period_in_record
from evoca.retrieval.context.packing import Candidate, Item, Section, with_speaker
from evoca.retrieval.context.sections import Request
from evoca.retrieval.recall.vectors import nearness

_SHARE = 0.5
_CORE, _CORE_WITH_MEANING = 0.3, 0.15
"""The part of the budget that stands. An embedder chooses better, so it is left more to fill."""

_CORE_OF_SEVERAL = 0.1
"""It is less when several people speak, since most of it is not about the one who asks."""

_LEAST_SHARED = 0.15
"""A statement bears on a prompt by its words if it holds this share of them, weighed by rarity."""

_WORDS, _IMPORTANCE = 0.15, 0.1
"""What the best match by words and the highest importance are worth, beside the same meaning."""

_BY_PROMPT: tuple[Category, ...] = ("preference", "detail")
_SHORT_STATEMENT = 12


def rules(request: Request) -> Section:
    """Every constraint and rule, whatever the prompt. If not all fit, the section says so."""
    snapshot, where = request.snapshot, _where(request)
    room = int(request.budget * profile.RULES_SHARE)
    # They are taken in turn, so that many rules cannot crowd out one allergy.
    both = [profile.most_important(snapshot, [each], room, where) for each in profile.ALWAYS_SHOWN]
    found = profile.filling(snapshot, filter(None, chain(*zip_longest(*both))), room)
    total = profile.count_holding(snapshot, profile.ALWAYS_SHOWN, where) if found else 0
    return Section(
        "Rules and constraints that always apply, oldest first",
        _candidates(found),
        profile.RULES_SHARE,
        beyond=total - len(found),
        oldest_first=True,
        standing=True,
        capped=True,
        overflow=lambda left: f"{plural(left, 'more rule')} did not fit: the budget is too small.",
    )


def core(request: Request) -> Section:
    """The most important preferences and details, whatever the prompt."""
    share = _core_share(request)
    room = int(request.budget * share)
    ranked = profile.most_important(request.snapshot, _BY_PROMPT, room, _where(request))
    found = profile.filling(request.snapshot, ranked, room)
    if len({record.data.get("speaker") for record in found} - {None}) > 1:
        share = _CORE_OF_SEVERAL
    return Section(
        "Profile, oldest first",
        _candidates(found),
        share,
        oldest_first=True,
        standing=True,
        capped=True,
        optional=True,
    )


def bearing_on_the_prompt(request: Request) -> Section:
    """The preferences and details that share the prompt's words, domain or meaning."""
    share = _SHARE - _core_share(request)
    # Some of the best may stand already, so there are enough for the whole of the profile's share.
    room = int(request.budget * _SHARE)
    ranked = _ranked(request, request.query, room // _SHORT_STATEMENT + 1) if request.query else []
    found = profile.filling(request.snapshot, ranked, room)
    title, beyond = "Profile, on this subject", len(ranked) - len(found)
    return Section(title, _candidates(found), share, beyond, oldest_first=True, capped=True)


def _where(request: Request) -> Where | None:
    """A statement with no field of the filter belongs to the whole scope."""
    return request.where and replace(request.where, lenient=True)


def _core_share(request: Request) -> float:
    return _CORE_WITH_MEANING if request.store.embedder else _CORE


def _ranked(request: Request, query: str, limit: int) -> list[Row]:
    snapshot = request.snapshot
    wanted = index.Filter(index.partitions(["statement"], Trust.AGENT), where=_where(request))
    search = index.Search(snapshot, with_domains(query), wanted)
    if not request.store.embedder and sum(search.shares.values()) < _LEAST_SHARED:
        return []  # not even a statement with every known word of the prompt would do
    matches = {match.seq: match.score for match in search.best(limit)}
    shared = search.held_shares(matches)
    near = nearness(request.store, snapshot, query, wanted) if search.terms else None
    seqs = [seq for seq in matches if shared[seq] >= _LEAST_SHARED]
    seqs += near.best(limit) if near else ()
    closeness = near.relevance(seqs) if near else {}
    best = max(matches.values(), default=1.0)
    scores: dict[Row, float] = {}
    for seq, leader, importance, tokens in profile.holding_among(snapshot, seqs, _BY_PROMPT):
        score = _WORDS * matches.get(seq, 0.0) / best + closeness.get(seq, 0.0)
        score += _IMPORTANCE * importance / 100
        scores[leader, tokens] = max(score, scores.get((leader, tokens), 0.0))
    return sorted(scores, key=lambda row: (scores[row], row), reverse=True)


def _candidates(found: Sequence[Record]) -> list[Candidate]:
    candidates = []
    for record in found:
        item = Item.of(record, "statement", with_speaker(record))
        candidates.append(Candidate(item, partial(_when_said, record.at), seq=record.seq))
    return candidates


def _when_said(at: datetime, shown: str) -> str:
    """A list has no days, and a model would count "since January" from today."""
    return f"said {at.date()}" if period_in_record(shown, at) else ""
