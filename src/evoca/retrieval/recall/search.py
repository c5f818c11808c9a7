"""`recall`: check the request, rank what the caller may see, and return the hits."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import itemgetter, mul
from typing import Any, TypeAlias

from evoca.base.clock import Time, optional_time, to_micros
from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_QUERY, brief, check_count, check_text
from evoca.base.trust import Source, Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.access import Access, AccessFor, Store
from evoca.core.gate.records import Record, drawn_from
from evoca.core.gate.register import Register
from evoca.core.gate.sharing import shared_with
from evoca.core.ledger.transaction import Snapshot
from evoca.core.metadata import Where
from evoca.kinds import entries
from evoca.kinds.episodes import turn_speakers
from evoca.kinds.findings import is_finding, other_statements
from evoca.kinds.skills.tables import approved_seqs, current_seqs
from evoca.language.questions import names_only_a_time, without_terms
from evoca.language.times import find_period, period_in_record
from evoca.retrieval.recall.facts import ANSWERS, FoundFact, find_facts
from evoca.retrieval.recall.periods import during, overview, reported_in
from evoca.retrieval.recall.pool import PoolEntry, gather
from evoca.retrieval.recall.signals import Query, Signals, find_speakers, relevance, signals
from evoca.retrieval.recall.superseded import Supersession, asks_about_the_past, supersessions
from evoca.retrieval.recall.vectors import Vectors, nearness

SEEDS = 30
"""The keyword matches that are judged with their neighbours. A date adds 15, as does meaning."""

_WEAK = 0.45
"""A match under this share of the best has too little to lend, unless many hits are wanted."""

_MARGIN = 0.01
_LONG_ANSWER = 60
_Lifts: TypeAlias = dict[PoolEntry, dict[str, float]]


KEYWORDS = Signals(
    words=2.3,
    coverage=1.5,
    several=0.8,
    question=1.9,
    before=0.9,
    around=1.3,
    reply=2.0,
    session=2.1,
    session_best=1.9,
    speaker=2.3,
    own_words=2.9,
    summary=2.4,
    date=5.1,
    answer_type=1.2,
    first_person=0.4,
    statement=0.2,
    substance=0.5,
    length=5.8,
    brevity=2.2,
    opening=0.5,
    recent=0.2,
)
"""What each signal is worth with no embedder. `python -m benchmarks.fit` fits the weights."""

WITH_MEANING = Signals(
    words=0.6,
    coverage=2.2,
    several=0.9,
    question=1.2,
    before=1.1,
    around=1.1,
    reply=1.0,
    session=1.1,
    session_best=1.4,
    speaker=2.4,
    own_words=2.1,
    summary=2.2,
    date=4.7,
    answer_type=1.5,
    first_person=0.5,
    statement=0.3,
    substance=0.2,
    length=1.0,
    brevity=0.5,
    opening=0.7,
    meaning=2.5,
    meaning_of_question=1.1,
    meaning_after=0.5,
    recent=0.1,
)
"""What each is worth with an embedder."""


@dataclass(frozen=True, slots=True)
class JudgedPool:
    """A query's candidates, with the value of each signal for each."""

    query: Query
    entries: list[PoolEntry]
    signals: dict[str, Sequence[float]]
    is_whole: bool
    """Whether every record that holds a term of the query is among them."""

    overview: list[int] | None
    """If the query names only a period, the `seq` of the records that tell of it."""


class Ranking:
    """The `limit` best records that pass the filter; of equals, the later first."""

    def __init__(
        self, store: Store, snapshot: Snapshot, query: str, wanted: index.Filter, limit: int
    ) -> None:
        self._pool = pool = judge(store, snapshot, query, wanted, limit)
        self._weights = WITH_MEANING if pool.query.nearness else KEYWORDS
        self._scores, self._lifts = score(pool, self._weights)
        self._best = best_of(self._scores, limit)
        self.search = pool.query.search
        self.records = records.load(snapshot, [entry.seq for entry in self._best])
        self.relevance = {entry.seq: relevance(pool.query, entry) for entry in self._best}
        """By `seq`, how far each of `records` bears on the query. See `Hit.relevance`."""

        self.likeness = pool.query.likeness
        self.scores = {entry.seq: self._scores[entry] for entry in self._best}
        if pool.overview is not None:
            # "Yesterday" in a turn of last year is no match.
            told = set(pool.overview)
            self.relevance = {s: 1.0 if s in told else r / 4 for s, r in self.relevance.items()}

    def count(self) -> int:
        """How many records hold a term of the query, or were reached by a neighbour or meaning."""
        direct = sum(bool(entry.points) for entry in self._scores)
        is_known = self._pool.is_whole and direct
        matches = direct if is_known else self.search.count(enough=len(self._best))
        return matches + len(self._scores) - direct

    def hits(self, register: Register) -> Iterator["Hit"]:
        """The hit for each of `records`."""
        columns = [(n, getattr(self._weights, n), c) for n, c in self._pool.signals.items()]
        for record, entry in zip(self.records, self._best, strict=False):
            text, place = register.describe(record), self._pool.entries.index(entry)
            period = period_in_record(text[:2000], record.at)
            points = [(name, weight * v) for name, weight, c in columns if (v := c[place])]
            points += self._lifts.get(entry, {}).items()
            yield Hit(
                record.id,
                index.KINDS[entry.partition // len(Trust)],
                text,
                record.at,
                period.start if period else None,
                record.source,
                record.trust,
                self._scores[entry],
                dict(record.metadata),
                record.session,
                record.data.get("role"),
                record.data.get("speaker"),
                dict(sorted(points, key=itemgetter(1), reverse=True)),
                self.relevance[record.seq],
            )


def judge(
    store: Store, snapshot: Snapshot, text: str, wanted: index.Filter, limit: int
) -> JudgedPool:
    """The candidates for the first `limit` places."""
    search, size = index.Search(snapshot, text, wanted), max(SEEDS, limit)
    found = search.best(size)
    matches, is_whole = [match.seq for match in found], len(found) < size
    strong = sum(match.score >= _WEAK * found[0].score for match in found)
    seeds = matches[: min(max(strong, limit // 2), SEEDS)]
    period = find_period(text[:2000], snapshot.now) if search.terms else None
    if period and len(matches) >= SEEDS:
        seeds += [match.seq for match in search.best(SEEDS // 2, during(wanted, period))]

    named, told, near, nearest = None, None, None, []
    if period or store.embedder:
        named = find_speakers(
            search.terms, (r[2] for r in turn_speakers(snapshot, matches).values())
        )
        # In a vector, a speaker's name would outweigh the subject.
        subject = without_terms(text, named.terms)
        if period and names_only_a_time(subject):
            speakers = sorted(filter(None, named.shares))
            told = overview(snapshot, wanted, period, speakers, matches[:SEEDS], limit)
        elif near := nearness(store, snapshot, subject, wanted):
            nearest = near.best(max(SEEDS // 2, limit))
    seeds += nearest[: SEEDS // 2]
    entries = gather(snapshot, search, wanted, seeds, [*matches, *nearest, *(told or ())])
    named = named or find_speakers(search.terms, (entry.speaker for entry in entries))
    seqs = [entry.seq for entry in entries]
    closeness, likeness = (near.of(seqs), near.relevance(seqs)) if near else ({}, {})
    now = to_micros(snapshot.now)
    query = Query(text, search, named, reported_in(period), now, closeness, likeness)
    return JudgedPool(query, entries, signals(query, entries), is_whole, told)


def score(pool: JudgedPool, weights: Signals) -> tuple[dict[PoolEntry, float], _Lifts]:
    """The score of each candidate that may be returned, and the points that rules added to it."""
    factors = [getattr(weights, name) for name in pool.signals]
    rows = zip(pool.entries, zip(*pool.signals.values(), strict=True), strict=True)
    scores = {entry: sum(map(mul, row, factors)) for entry, row in rows if entry.wanted}
    lifts: _Lifts = {}

    def lift(rule: str, entry: PoolEntry, least: float) -> None:
        if least > scores[entry]:
            lifts.setdefault(entry, {})[rule] = least - scores[entry]
            scores[entry] = least

    for entry, others in _outshone_neighbours(scores, pool.query.search.weights):
        lift("rare_word", entry, max(map(scores.__getitem__, others)) + _MARGIN)
    for request in sorted((e for e in scores if e.reply in scores), key=scores.__getitem__):
        lift("request", request.reply or request, scores[request] - _MARGIN / 2)
    if pool.overview:
        # Far ahead, so that a context does not take the chance matches for their equals.
        top, entries = 3 * max(scores.values()), {entry.seq: entry for entry in scores}
        for place, seq in enumerate(reversed(pool.overview), 1):
            lift("period", entries[seq], top + place * _MARGIN)
    return scores, lifts


def best_of(scores: Mapping[PoolEntry, float], limit: int) -> list[PoolEntry]:
    """The highest scores first. They are given oldest first, and of equals the later leads."""
    return sorted(scores, key=scores.__getitem__)[::-1][:limit]


def _outshone_neighbours(
    entries: Collection[PoolEntry], weights: Mapping[str, float]
) -> Iterator[tuple[PoolEntry, list[PoolEntry]]]:
    """Each turn with the query's rarest word, and its neighbours that add no word to it.

    A long answer is left out: it holds many words in passing, and its request is the better hit.
    """
    most = max(weights.values(), default=0.0)
    rarest = {word for word, weight in weights.items() if weight == most}
    for entry in entries:
        if not rarest.isdisjoint(entry.points) and (
            entry.role != "assistant" or entry.length < _LONG_ANSWER
        ):
            before, after, common = entry.before, entry.after, entry.points.keys() - rarest
            near = (before, after, before and before.before, after and after.after)
            if others := [o for o in near if o and o in entries and common.issuperset(o.points)]:
                yield entry, others


DEFAULT_KINDS = ("episode", "fact", "reflection")


@dataclass(frozen=True, slots=True)
class Hit:
    """One record that matched. An episode hit is one turn or one remembered text."""

    id: str
    kind: str
    text: str
    at: datetime
    """When it was said."""

    occurred_at: datetime | None
    """When it happened, if the text says: the start of the first period that it names.

    For a fact, when it began to hold.
    """

    source: Source
    trust: Trust
    score: float
    metadata: dict[str, Any]
    session: str | None = None
    role: str | None = None
    speaker: str | None = None
    explanation: dict[str, float] = field(default_factory=dict)
    """The points that each signal gave, largest first. They add up to `score`."""

    relevance: float = 0.0
    """How far it bears on the query, from 0 to 1. Unlike `score`, it compares across queries.

    If no hit reaches 0.35, the scope probably holds nothing on the subject.
    """

    superseded_at: datetime | None = None
    """When a statement or a fact that was drawn from this turn ended, if one has."""

    def __repr__(self) -> str:
        return (
            f"Hit({self.id}, {self.kind}, {self.at.date()}, {self.source}, "
            f"score={self.score:.2f}, {brief(self.text)})"
        )


def recall(
    access: Access,
    query: str,
    limit: int,
    min_trust: Trust | str,
    kinds: Iterable[str] | None,
    since: Time | None,
    until: Time | None,
    *,
    with_shared: bool = True,
    where: Where | None = None,
) -> list[Hit]:
    """The best hits for `query`. Raises `InvalidInput` for a bad argument, never for its words."""
    check_text(query, "the query", limit=MAX_QUERY)
    check_count(limit, "limit")
    chosen, lowest = _check_kinds(kinds), Trust.of(min_trust)
    partitions = index.partitions([kind for kind in chosen if kind != "fact"], lowest)
    wanted = index.Filter(partitions, optional_time(since), optional_time(until), where=where)
    if partitions:
        Vectors(access).catch_up(min_trust=lowest)
    with access.read() as snapshot:
        if "skill" in chosen:
            past = set(approved_seqs(snapshot)).difference(current_seqs(snapshot))
            wanted = replace(wanted, exclude=past)
        if "entry" in chosen:
            replaced = entries.other_versions(snapshot, entries.paths_under(snapshot, ()))
            wanted = replace(wanted, exclude={*wanted.exclude, *replaced})
        others = other_statements(snapshot, or_added=True) if kinds is None else None
        if others is not None:  # a default search takes findings, and statements added directly
            partitions += index.partitions(["statement"], lowest)
            wanted = replace(wanted, partitions=partitions, exclude=others)
        ranking = Ranking(access.store, snapshot, query, wanted, limit * (1 + (others is not None)))
        ends = supersessions(snapshot, [record.id for record in ranking.records])
        keeps_order = bool(ends) and asks_about_the_past(query, snapshot.now)
        shared = list(shared_with(snapshot)) if with_shared else []
        facts: list[FoundFact] = []
        if "fact" in chosen:
            facts, _ = find_facts(
                snapshot, query, limit, lowest, wanted.since, wanted.until, where=where
            )
    hits = _with_ends(list(ranking.hits(access.store.gate.register)), ends, keeps_order)
    if others is not None:
        hits = _said_once(hits, ranking.records, limit)
    hits = _with_facts(hits, facts, limit)
    shown = {hit.id for hit in hits}
    old_values = [found.replaced for found in facts if found.replaced and found.fact.id in shown]
    access.record_exposure([*hits, *old_values])
    same = None if kinds is None else chosen
    for name in shared:
        other = AccessFor(access, access.store, name)
        hits += recall(
            other, query, limit, lowest, same, since, until, with_shared=False, where=where
        )
        hits.sort(key=lambda hit: -hit.score)
    return hits[:limit]


def _said_once(hits: list[Hit], found: Sequence[Record], limit: int) -> list[Hit]:
    """The first `limit` hits, with a turn in the place of each finding that quotes it."""
    by_id = {hit.id: hit for hit in hits}
    origins = {record.id: drawn_from(record) for record in found if is_finding(record)}
    kept: dict[str, Hit] = {}
    for hit in hits:
        shown = by_id.get(origins.get(hit.id) or "", hit)
        kept.setdefault(shown.id, shown)
    return sorted([*kept.values()][:limit], key=hits.index)


def _with_ends(hits: list[Hit], ends: Mapping[str, Supersession], keeps_order: bool) -> list[Hit]:
    """Date each superseded hit, and put it after the hit that superseded it."""
    by_id = {hit.id: hit for hit in hits}
    for id, end in sorted(ends.items(), key=lambda pair: pair[1].at, reverse=True):
        hit, later = replace(by_id[id], superseded_at=end.at), by_id.get(end.by or "")
        if later and not keeps_order and (loss := later.score - _MARGIN - hit.score) < 0:
            explanation = hit.explanation | {"superseded": loss}
            hit = replace(hit, score=hit.score + loss, explanation=explanation)
        by_id[id] = hit
    return sorted(by_id.values(), key=lambda hit: -hit.score) if ends else hits


def _with_facts(hits: list[Hit], facts: list[FoundFact], limit: int) -> list[Hit]:
    """Facts that answer the query come first. Those that only bear on it take the room left."""
    best = hits[0].score if hits else 1.0
    worst = hits[-1].score if hits else 1.0
    room = max(limit - len(hits), (limit + 1) // 2)
    answers = [found for found in facts if found.relevance >= ANSWERS][:room]
    return [
        *(_fact_hit(found, best * (1 + found.relevance)) for found in answers),
        *hits,
        *(_fact_hit(found, worst * found.relevance) for found in facts[len(answers) :]),
    ][:limit]


def _fact_hit(found: FoundFact, score: float) -> Hit:
    """The hit for a fact. It was said when it was last confirmed."""
    fact, record = found.fact, found.record
    return Hit(
        fact.id,
        "fact",
        found.text,
        fact.confirmed_at,
        fact.since,
        fact.source,
        fact.trust,
        score,
        dict(record.metadata),
        record.session,
        explanation={"fact": score},
        relevance=round(found.relevance, 4),
    )


def _check_kinds(kinds: object) -> list[str]:
    if kinds is None:
        return list(DEFAULT_KINDS)
    listed = list(kinds) if isinstance(kinds, Iterable) and not isinstance(kinds, str) else [kinds]
    for kind in listed:
        if kind not in index.KINDS:
            raise InvalidInput(f"kinds are {', '.join(index.KINDS)}; {brief(kind)} is not one")
    return [kind for kind in index.KINDS if kind in listed]
