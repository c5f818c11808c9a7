"""Work out when each value held, from the claims that compete for one slot. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

FOREVER = 1 << 62
"""The `until` of what has no end. Times here are microseconds since 1970."""


class Claim(NamedTuple):
    """One record's word that a value holds. Its three names are keys."""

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


class Ending(NamedTuple):
    """One record's word that the fact which the claim `target` supports stopped holding."""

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

    claims: list[Claim] = field(default_factory=list)

    def covers(self, time: int) -> bool:
        """Whether `time` is within it."""
        return self.since <= time < self.until


def timeline(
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
            if span and span.until > self._time and ending.trust >= span.trust:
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
        bar = max([fresh[0].trust, *(span.trust for span in holding)])
        winners = {_value(claim) for claim in fresh if claim.trust == bar}
        losers = [s for s in self._open if winners and (s.outranked or _value(s) not in winners)]
        for span in losers:
            self._close(span)

        for claim in fresh:
            same = next((span for span in self._open if _value(span) == _value(claim)), None)
            if same is None:
                same = self._begin(claim, outranked=_value(claim) not in winners)
            _support(same, claim)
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
    if claim.trust > span.trust:
        span.trust, span.best, span.until = claim.trust, claim.seq, claim.until
    elif claim.trust == span.trust and claim.until != FOREVER:
        span.until = claim.until if span.until == FOREVER else max(span.until, claim.until)


def _value(item: Claim | Span) -> tuple[str, str]:
    return item.predicate, item.object
