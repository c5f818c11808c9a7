"""Find the facts that bear on a query: by its words, and by walking from the entities in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from evoca.base.clock import to_micros
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.core.metadata import Where
from evoca.core.storage.database import marks
from evoca.kinds.facts import queries, tables
from evoca.kinds.facts.queries import DEFAULT_SELF, Fact, keys_of, self_name, value_of
from evoca.kinds.facts.timeline import FOREVER, Span, vocabulary_of
from evoca.kinds.facts.values import entity_key, in_words, is_literal, predicate_words
from evoca.language.questions import QueryWords, content_stems, predicate_cues, stems_of
from evoca.language.terms import is_unspaced, words
from evoca.language.times import find_period

ANSWERS = 0.7
"""From this relevance up, a fact is taken to answer the query, and not only to bear on it."""

MAX_ENTITIES = 12
_PARTIAL_NAMES = 2
"""How many entities a query may name in full, and how many by a part of their names."""

_FAN_OUT = 40
"""How many facts are followed from one entity."""

_MOST_BRIDGES = 12
"""How many first hops are followed further."""


@dataclass(frozen=True, slots=True)
class FoundFact:
    """A fact as recall and a context show it."""

    fact: Fact
    record: Record
    relevance: float
    replaced: Fact | None

    @property
    def text(self) -> str:
        """The fact, with its dates, what it replaced, and any doubt about it."""
        fact = self.fact
        since = fact.since.date()
        notes = [f"from {since} until {fact.until.date()}" if fact.until else f"since {since}"]
        if self.replaced:
            same = self.replaced.predicate == fact.predicate
            before = in_words(self.replaced.object) if same else self.replaced
            notes.append(f"before that: {before}")
        if fact.stale:
            notes.append(f"may be stale: last confirmed {fact.confirmed_at.date()}")
        if fact.conflict:
            notes.append("in conflict: another value is claimed for the same time")
        return f"{fact} ({'; '.join(notes)})"


class _Match(NamedTuple):
    """A fact that holds a word of the query."""

    span: Span
    share_of_best: float
    share_of_query: float


def find_facts(
    snapshot: Snapshot,
    query: str,
    limit: int,
    lowest: Trust = Trust.AGENT,
    since: datetime | None = None,
    until: datetime | None = None,
    speaker: str | None = None,
    where: Where | None = None,
) -> tuple[list[FoundFact], int]:
    """The `limit` most relevant facts, and how many there are in all.

    `since` and `until` filter by when a fact was last said. `speaker` is who asks, if known.
    """
    if not _has_facts(snapshot):
        return [], 0
    question, now = _Question(snapshot, query, speaker), to_micros(snapshot.now)
    search = index.Search(
        snapshot, query, index.Filter(index.partitions(["fact"], lowest), where=where)
    )
    matches = search.best(limit + _FAN_OUT)
    supported = tables.supported_by(snapshot, [match.seq for match in matches])
    held = search.held_shares(supported)
    matched = [
        _Match(supported[m.seq], m.score / matches[0].score, held[m.seq])
        for m in matches
        if m.seq in supported
    ]

    scored = _Walk(snapshot, question, lowest, now, now + 1, where).run(matched)
    if period := question.period:
        start, end = to_micros(period.start), to_micros(period.end)
        then = _Walk(snapshot, question, lowest, start, end, where).run(matched)
        # A date in passing must not hide what holds today, but today's value is no answer for then.
        slot_of = vocabulary_of(snapshot).slot_of
        taken = {slot_of(span) for span, _ in then}
        scored = then + [(s, r / 2) for s, r in scored if r < ANSWERS and slot_of(s) not in taken]
    first, last = to_micros(since) if since else -FOREVER, to_micros(until) if until else FOREVER
    scored = [pair for pair in scored if first <= pair[0].confirmed < last]
    scored.sort(key=lambda pair: (-pair[1], -pair[0].since, -pair[0].seq))
    found = _found_facts(snapshot, scored[:limit], lowest, where, dated=period is not None)
    return found, len(scored)


def standing_facts(
    snapshot: Snapshot, limit: int, where: Where | None = None
) -> tuple[list[FoundFact], int]:
    """With no query: the facts about the scope's self, then the newest, and the count of all."""
    if not _has_facts(snapshot):
        return [], 0
    now = to_micros(snapshot.now)
    own = vocabulary_of(snapshot).entity(entity_key(self_name(snapshot)))
    holds = f"outranked = 0 AND since + 0 <= {now} AND until > {now} AND {_passes(where)}"
    newest = f"{holds} ORDER BY since DESC, seq DESC LIMIT {limit}"
    found = tables.select_spans(
        snapshot, f"subject = ? AND {holds} ORDER BY confirmed DESC, seq DESC LIMIT {limit}", own
    )
    found += [span for span in tables.select_spans(snapshot, newest) if span.subject != own]
    total = snapshot.sql.value(
        f"SELECT count(*) FROM fact_spans WHERE scope = ? AND {holds}", snapshot.scope
    )
    scored = [(span, 1.0) for span in found[:limit]]
    return _found_facts(snapshot, scored, Trust.AGENT, where, dated=False), total


class _Question:
    """One query, read against one scope's names."""

    def __init__(self, snapshot: Snapshot, query: str, speaker: str | None = None) -> None:
        self.text = query[:4000]
        self._wording = wording = QueryWords(self.text)
        entity = vocabulary_of(snapshot).entity
        keys = list(dict.fromkeys(map(entity_key, wording.possible_names())))
        known = tables.find_labels(snapshot, keys)

        self.named = list(dict.fromkeys(entity(key) for key in keys if key in known))[:MAX_ENTITIES]
        """The keys of the entities that it names."""

        own = {entity(entity_key(name)) for name in _asker(self_name(snapshot), speaker)}
        self.selves = sorted(own) if wording.says("self") else []
        """The keys of whoever asks, if it says "I" or "my"."""

        self.period = find_period(self.text, snapshot.now)
        self.wants_past = wording.says("past")
        in_full = [words(known[key]) for key in keys if key in known]
        in_long_names = stems_of(word for name in in_full if name[1:] for word in name)
        self._other_stems = wording.stems - in_long_names
        self.cued = wording.cued_predicates()
        """The predicates that the word lists say it may ask for."""

        names_nobody = not (self.named or self.selves or wording.speaks_of_another())
        self.implied = sorted(own) if names_nobody else []
        """The keys of whoever asks, if it speaks of nobody, as "allergies" does."""

        self.is_bare = len(wording.other_words()) <= (self.period is not None) + self.wants_past
        """Whether it has no words but those that ask for a predicate or say when."""

    def asks_for(self, predicate: str) -> float:
        """1 if its words ask for the predicate, and 0.5 if only a word like "where" hints at it."""
        name = predicate_words(f"{predicate}>" if ":" in predicate else predicate)
        if self._wording.stems & (predicate_cues(predicate) | content_stems(name)):
            return 1.0
        return 0.5 if self.hints_at(predicate) else 0.0

    def hints_at(self, predicate: str) -> bool:
        """Whether a word like "where" suits the predicate."""
        return bool(self._wording.hints & predicate_cues(predicate))

    def mentions(self, name: str) -> bool:
        """Whether it shares a word with `name`. "Mia Rojas" does not mention every other Rojas."""
        runs = [word for word in words(name[:200]) if is_unspaced(word)]
        shared = self._other_stems & content_stems(name[:200])
        return bool(shared) or any(run in self.text for run in runs)


class _Walk:
    """Two hops from a question's entities, over the facts that hold between two times."""

    def __init__(
        self,
        snapshot: Snapshot,
        question: _Question,
        lowest: Trust,
        start: int,
        end: int,
        where: Where | None,
    ) -> None:
        self._snapshot, self._question, self._lowest = snapshot, question, lowest
        self._start, self._end, self._passes = start, end, _passes(where)
        self._asked = question.cued
        self._scores: dict[int, tuple[Span, float]] = {}

    def run(self, matches: Sequence[_Match]) -> list[tuple[Span, float]]:
        """Each fact that is reached, with its relevance from 0 to 1."""
        question = self._question
        matches = [m for m in matches if not m.span.outranked and m.span.trust >= self._lowest]
        matched = [match.span for match in matches]
        worded = [s.predicate for s in matched if question.asks_for(s.predicate)]
        self._asked = list(dict.fromkeys([*question.cued, *worded]))
        names = tables.find_labels(self._snapshot, keys_of(matched))
        ends = {key for span in matched for key in (span.subject, span.object)}
        mentioned = {
            key
            for key in ends.difference(question.named)
            if question.mentions(in_words(value_of(key, names)))
        }
        # "Mia" stands for Mia Rojas, unless the question names some entity in full.
        partly = [s.subject for s in matched if s.subject in mentioned and not question.named]
        # "Ana" also stands for the `user` whose name that is.
        used = question.named or mentioned
        partly += [s.subject for s in matched if s.predicate == "name" and s.object in used]
        seeds = list(dict.fromkeys([*question.named, *partly[:_PARTIAL_NAMES], *question.selves]))
        first = [(span, seed) for seed in seeds for span in self._around(seed)]
        for span, seed in first:
            self._offer(span, self._first_hop(span, seed, seeds))
        self._take_keyword_matches(matches, mentioned, anchored=bool(first or question.named))
        if not seeds and self._asked:
            self._take_implied()

        onward = [(s, s.object if s.subject == seed else s.subject) for s, seed in first]
        onward = [(s, to) for s, to in onward if s.seq in self._scores and not is_literal(to)]
        onward.sort(key=lambda pair: -self._scores[pair[0].seq][1])
        for bridge, entity in onward[:_MOST_BRIDGES]:
            if entity not in seeds:
                self._second_hop(bridge, entity, seeds)
        return list(self._scores.values())

    def _first_hop(self, span: Span, seed: str, seeds: Sequence[str]) -> float:
        asked = self._question.asks_for(span.predicate)
        both = span.subject in seeds and span.object in seeds and span.predicate != "name"
        if span.until <= self._start:
            # What has ended is shown only to a question that asks for it.
            if self._question.wants_past and asked == 1:
                return 1.0 if both else 0.8
            return 0.8 if both else 0.0
        if both or asked == 1:
            hinted = self._question.hints_at(span.predicate)
            return 0.9 + 0.03 * (both + asked) + 0.01 * ((span.subject == seed) + hinted)
        return (0.4 if seed in self._question.named else 0.3) + 0.5 * asked

    def _second_hop(self, bridge: Span, entity: str, seeds: Sequence[str]) -> None:
        via = self._question.asks_for(bridge.predicate)
        for span in self._around(entity):
            asked, forward = self._question.asks_for(span.predicate), span.subject == entity
            if span.until <= self._start or span.subject in seeds or span.object in seeds:
                continue
            if not forward:
                # Who else lives in Ana's city is no answer to where she lives.
                score = 0.35 if asked == 1 and span.predicate != bridge.predicate else 0.0
            elif via == 1:
                score = 0.6 + 0.25 * asked
                if asked == 1 and span.predicate != bridge.predicate:
                    self._demote_own_facts(score, span.predicate, seeds)
            else:
                score = 0.2 + 0.4 * asked
            self._offer(span, score)
            self._offer(bridge, score and score + 0.01)

    def _demote_own_facts(self, score: float, predicate: str, seeds: Sequence[str]) -> None:
        """Where Ana lives is not the best answer to where her sister does."""
        for span, own in list(self._scores.values()):
            if span.predicate == predicate and span.subject in seeds and span.object not in seeds:
                self._scores[span.seq] = (span, min(own, score - 0.05))

    def _take_implied(self) -> None:
        """The asker's facts of the predicates asked for. Other words make them a mere guess."""
        question = self._question
        for seed in question.implied:
            for span in self._around(seed):
                if question.asks_for(span.predicate) == 1:
                    score = self._first_hop(span, seed, [seed])
                    self._offer(span, score if question.is_bare else score / 2)

    def _take_keyword_matches(
        self, matches: Sequence[_Match], mentioned: set[str], *, anchored: bool
    ) -> None:
        for span, share, held in matches:
            by_name = not mentioned.isdisjoint((span.subject, span.object))
            # Bob's city matches "where does Ana live" by its predicate alone.
            if span.until > self._start and span.since < self._end and (by_name or not anchored):
                asked = self._question.asks_for(span.predicate) == 1
                self._offer(span, share * (0.75 if asked and by_name else min(0.55, held)))

    def _around(self, entity: str) -> list[Span]:
        """The newest facts that mention an entity: those asked for, and then any."""
        visible = f"outranked = 0 AND trust >= {int(self._lowest)} AND since + 0 < {self._end}"
        filters: list[tuple[str, list[str]]] = [(f"until > {self._start}", [])]
        if self._asked:
            past = -FOREVER if self._question.period is None else self._start
            # The || keeps the planner on the entity's index, and off the predicate's.
            filters.append(
                (f"predicate || '' IN ({marks(self._asked)}) AND until > {past}", self._asked)
            )
        found = (
            span
            for column in ("subject", "object")
            for condition, values in filters
            for span in tables.select_spans(
                self._snapshot,
                f"""{column} = ? AND {condition} AND {visible} AND {self._passes}
                ORDER BY until + 0 DESC, since DESC, seq DESC LIMIT {_FAN_OUT}""",
                entity,
                *values,
            )
        )
        return list({span.seq: span for span in found}.values())

    def _offer(self, span: Span, score: float) -> None:
        if score > self._scores.get(span.seq, (span, 0.0))[1]:
            self._scores[span.seq] = (span, score)


def _asker(owner: str, speaker: str | None) -> list[str]:
    """The names that "I" may stand for: the owner's, unless someone else is plainly speaking."""
    if speaker is None:
        return [owner, DEFAULT_SELF]
    is_another = owner != DEFAULT_SELF and set(words(owner)).isdisjoint(words(speaker))
    return [speaker] if is_another else [speaker, owner, DEFAULT_SELF]


def _passes(where: Where | None) -> str:
    """SQL that holds for a fact that a record with the wanted metadata states."""
    if where is None:
        return "1 = 1"
    return f"""EXISTS (SELECT 1 FROM fact_evidence e WHERE e.scope = fact_spans.scope
        AND e.span = fact_spans.seq AND {where.condition("e")})"""


def _has_facts(snapshot: Snapshot) -> bool:
    return bool(tables.select_spans(snapshot, "1 = 1 LIMIT 1"))


def _found_facts(
    snapshot: Snapshot,
    scored: Sequence[tuple[Span, float]],
    lowest: Trust,
    where: Where | None,
    *,
    dated: bool,
) -> list[FoundFact]:
    """The spans as facts, each with the value that it replaced unless the query was `dated`."""
    chosen = [span for span, _ in scored]
    earlier = {
        span.seq: before
        for span in ([] if dated else chosen)
        if (before := tables.predecessor(snapshot, span)) and before.trust >= lowest
    }
    if where:
        earlier = {seq: s for seq, s in earlier.items() if _stated_by(snapshot, s, where)}
    old_values = queries.facts_of(snapshot, [*earlier.values()], None)
    replaced = dict(zip(earlier, old_values, strict=True))
    facts = queries.facts_of(snapshot, chosen, snapshot.now)
    best = records.load(snapshot, [span.best for span in chosen])
    for place, span in enumerate(chosen):
        if where and not where.matches(best[place].metadata):  # cite a record that passes
            [own] = records.load(snapshot, _stated_by(snapshot, span, where)[:1])
            best[place] = own
            facts[place] = replace(facts[place], id=own.id, source=own.source, trust=own.trust)
    return [
        FoundFact(fact, record, relevance, replaced.get(span.seq))
        for (span, relevance), fact, record in zip(scored, facts, best, strict=True)
    ]


def _stated_by(snapshot: Snapshot, span: Span, where: Where) -> list[int]:
    return where.among(snapshot, tables.evidence(snapshot, [span])[span.seq])
