"""Work out which claims compete, and from them when each value held.

A scope's vocabulary (what its predicates allow, and which names are one entity) puts each claim
in a slot. `spans_of` turns the claims of one slot into spans, and each span is a fact.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple, TypeVar

from evoca.core.ledger.transaction import Snapshot, Transaction

FOREVER = 1 << 62
"""The `until` of what has no end. Times here are microseconds since 1970."""


class Claim(NamedTuple):
    """One record's statement that a value holds. Its three names are keys."""

    seq: int
    id: str
    subject: str
    predicate: str
    object: str
    since: int
    place: int
    """Orders what was said within one tick of the clock. It is 0 for a date that was given."""

    until: int
    said: int
    trust: int
    guard: int
    """The trust that it takes to end it, which approval raises no further than the user's."""


class Ending(NamedTuple):
    """One record's statement that the fact which the claim `target` supports stopped holding."""

    target: str
    at: int
    place: int
    trust: int


@dataclass(slots=True)
class Span:
    """A stretch of time for which one value was claimed: a fact."""

    seq: int
    """Of the claim that opened it."""

    subject: str
    predicate: str
    object: str
    since: int
    until: int
    trust: int
    best: int
    """The `seq` of its first claim with that trust."""

    confirmed: int
    outranked: bool
    """It began while a value with more trust held, so it never holds."""

    contested: bool = False
    """At some time it stood beside a rival."""

    guard: int = 0
    """The trust that it takes to end it: the most of its claims', and of what it displaced."""

    claims: list[Claim] = field(default_factory=list)

    def covers(self, time: int) -> bool:
        """Whether `time` is within it."""
        return self.since <= time < self.until

    def overlaps(self, other: "Span") -> bool:
        """Whether `other` is a different span that shares some time with this one."""
        return other is not self and other.since < self.until and self.since < other.until


@dataclass(frozen=True, slots=True)
class Predicate:
    """How a predicate's facts behave."""

    name: str
    many: bool = True
    stale_after: timedelta | None = None


PREDEFINED = {
    name: Predicate(name, many)
    for many, names in (
        (False, ("name", "lives_in", "works_at", "works_as")),
        (True, ("likes", "dislikes", "allergic_to", "speaks", "uses")),
    )
    for name in names
}
OPPOSITES = ("dislikes", "likes")

Statement = TypeVar("Statement", Claim, Span)


class Slot(NamedTuple):
    """A place that holds one value at a time. Claims compete only within their slot."""

    subject: str
    predicates: tuple[str, ...]
    object: str | None
    """Set where the predicate takes many values, each of which then has its own slot."""


class Vocabulary:
    """A fixed set of definitions and aliases. Every name here is a key."""

    def __init__(self, defined: Mapping[str, Predicate], aliases: Mapping[str, str]) -> None:
        self.predicates = {**PREDEFINED, **defined}
        self._aliases = aliases

    def entity(self, name: str) -> str:
        """The entity that `name` stands for."""
        return self._aliases.get(name, name)

    def names(self, entity: str) -> list[str]:
        """Every name of an entity, its own first."""
        return [entity, *(name for name, of in self._aliases.items() if of == entity)]

    def predicate(self, key: str) -> Predicate:
        """A predicate's definition. One that has none holds many values."""
        return self.predicates.get(key) or Predicate(key)

    def slot(self, subject: str, predicate: str, object: str) -> Slot:
        """The slot that a statement competes for."""
        if not self.predicate(predicate).many:
            return Slot(self.entity(subject), (predicate,), None)
        opposed = predicate in OPPOSITES and all(self.predicate(p).many for p in OPPOSITES)
        predicates = OPPOSITES if opposed else (predicate,)
        return Slot(self.entity(subject), predicates, self.entity(object))

    def slot_of(self, item: Claim | Span) -> Slot:
        """The slot of a claim or a span."""
        return self.slot(item.subject, item.predicate, item.object)

    def by_slot(self, items: Iterable[Statement]) -> dict[Slot, list[Statement]]:
        """Claims or spans, grouped with their rivals."""
        groups = defaultdict(list)
        for item in items:
            groups[self.slot_of(item)].append(item)
        return groups

    def resolved(self, claim: Claim) -> Claim:
        """The claim, about entities and not about their aliases."""
        return claim._replace(subject=self.entity(claim.subject), object=self.entity(claim.object))


def vocabulary_of(snapshot: Snapshot) -> Vocabulary:
    """The scope's vocabulary. It is read once for a snapshot, or until it is reset."""
    if Vocabulary not in snapshot.memo:
        snapshot.memo[Vocabulary] = _StoredVocabulary(snapshot)
    vocabulary: Vocabulary = snapshot.memo[Vocabulary]
    return vocabulary


def reset_vocabulary(tx: Transaction) -> None:
    """Note that a definition or an alias has come or gone."""
    tx.memo.pop(Vocabulary, None)


def aliases_from(merges: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each alias's entity, after merging `(name, into)` in order. A cycle adds nothing."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while name in parents:
            name = parents[name]
        return name

    for name, into in merges:
        if root(name) != root(into):
            parents[root(name)] = root(into)
    return {name: root(name) for name in parents}


def spans_of(
    claims: Iterable[Claim], endings: Iterable[Ending] = (), standing: Sequence[Span] = ()
) -> list[Span]:
    """The spans of one slot, oldest first. The order of the arguments does not matter.

    `standing` resumes from spans that are open and older than every claim given.
    """
    moments: dict[tuple[int, int], tuple[list[Ending], list[Claim]]]
    moments = defaultdict(lambda: ([], []))
    for ending in endings:
        moments[ending.at, ending.place][0].append(ending)
    for claim in claims:
        moments[claim.since, claim.place][1].append(claim)
    sweep = _Sweep(standing)
    for (time, _), (ending_now, starting_now) in sorted(moments.items()):
        sweep.advance(time)
        sweep.end(ending_now)
        sweep.start(starting_now)
    return sweep.spans


class _Sweep:
    """One pass through a slot's moments, in order of time."""

    def __init__(self, standing: Sequence[Span]) -> None:
        self.spans = list(standing)
        self._open = list(standing)
        self._time = 0
        self._span_of: dict[str, Span] = {}
        self._ended: dict[str, Span] = {}

    def advance(self, time: int) -> None:
        self._time = time
        self._open = [span for span in self._open if span.until > time]

    def end(self, endings: Sequence[Ending]) -> None:
        for ending in endings:
            span = self._span_of.get(ending.target)
            if span and span.until > self._time and ending.trust >= span.guard:
                self._close(span)
                # An ending covers all the evidence that it names, even what is dated after it.
                self._ended |= {other.target: span for other in endings}

    def start(self, claims: Sequence[Claim]) -> None:
        fresh = []
        for claim in sorted(claims, key=lambda claim: (-claim.trust, claim.seq)):
            ended = self._ended.get(claim.id)
            if ended and _value(ended) == _value(claim):
                ended.claims.append(claim)
            else:
                fresh.append(claim)
        if not fresh:
            return

        holding = [span for span in self._open if not span.outranked]
        bar = max([fresh[0].trust, *(span.guard for span in holding)])
        winners = {_value(claim) for claim in fresh if claim.trust == bar}
        losers = [s for s in self._open if winners and (s.outranked or _value(s) not in winners)]
        for span in losers:
            self._close(span)

        for claim in fresh:
            same = next((span for span in self._open if _value(span) == _value(claim)), None)
            if same is None:
                same = self._begin(claim, outranked=_value(claim) not in winners)
            _support(same, claim)
            if _value(claim) in winners:
                same.guard = max([same.guard, *(span.guard for span in losers)])
            self._span_of[claim.id] = same
        if len(self._open) > 1:
            for span in self._open:
                span.contested = True

    def _begin(self, claim: Claim, *, outranked: bool) -> Span:
        names = (claim.subject, claim.predicate, claim.object)
        times = (claim.since, claim.until)
        span = Span(claim.seq, *names, *times, claim.trust, claim.seq, claim.said, outranked)
        self.spans.append(span)
        self._open.append(span)
        return span

    def _close(self, span: Span) -> None:
        span.until = self._time
        self._open = [other for other in self._open if other is not span]


def _support(span: Span, claim: Claim) -> None:
    """Add evidence. The end is the latest one that its most trusted claims give, if any does."""
    span.claims.append(claim)
    span.confirmed = max(span.confirmed, claim.said)
    span.guard = max(span.guard, claim.guard)
    if claim.trust > span.trust:
        span.trust, span.best, span.until = claim.trust, claim.seq, claim.until
    elif claim.trust >= span.guard and claim.until != FOREVER:
        span.until = claim.until if span.until == FOREVER else max(span.until, claim.until)


def _value(item: Claim | Span) -> tuple[str, str]:
    return item.predicate, item.object


class _StoredVocabulary(Vocabulary):
    """The vocabulary in force. Aliases are read as they are needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._sql, self._scope = snapshot.sql, snapshot.scope
        rules = self._sql.rows(
            """SELECT predicate, many, stale_after FROM fact_rules WHERE scope = ?
            ORDER BY trust, seq""",
            self._scope,
        )
        defined = {
            key: Predicate(key, bool(many), stale and timedelta(microseconds=stale))
            for key, many, stale in rules
        }
        super().__init__(defined, {})
        self._has_aliases = self._sql.value(
            "SELECT 1 FROM fact_aliases WHERE scope = ? LIMIT 1", self._scope
        )
        self._entities: dict[str, str] = {}

    def entity(self, name: str) -> str:
        if self._has_aliases and name not in self._entities:
            statement = "SELECT entity FROM fact_aliases WHERE scope = ? AND name = ?"
            self._entities[name] = self._sql.value(statement, self._scope, name) or name
        return self._entities.get(name, name)

    def names(self, entity: str) -> list[str]:
        if not self._has_aliases:
            return [entity]
        statement = "SELECT name FROM fact_aliases WHERE scope = ? AND entity = ?"
        return [entity, *sorted(self._sql.column(statement, self._scope, entity))]
