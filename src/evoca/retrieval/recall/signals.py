"""The evidence that each candidate answers a query. Every signal runs from 0 to 1.

A score is the sum of the signals, each times its weight in `search`. What a turn borrows from the
turns around it fades as they grow long: a short reply leans on its question, and an essay does not.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from evoca.core import index
from evoca.language.questions import (
    DATED,
    NAMED,
    NUMBERED,
    PERSONAL,
    QUESTION,
    SMALL_TALK,
    asking,
    talk_terms,
)
from evoca.language.terms import Term, text_terms
from evoca.retrieval.recall.pool import PoolEntry, same_voice

RELEVANT = 0.35
"""The relevance that a real question's best hit seldom lacks, and an idle one's seldom has."""

_DAY = 86_400_000_000

AGE_MIDPOINT = 180 * _DAY
"""The age, in microseconds, at which a record is half as recent."""

_REACH = 4
"""How many turns away a word is lent, as long as the speaker changes no more than twice."""

_Points: TypeAlias = Mapping[PoolEntry, Mapping[str, float]]


class Signals(NamedTuple):
    """The weight of each signal. `docs/recall.md` describes them."""

    words: float = 0.0
    coverage: float = 0.0
    several: float = 0.0
    question: float = 0.0
    before: float = 0.0
    around: float = 0.0
    reply: float = 0.0
    session: float = 0.0
    session_best: float = 0.0
    speaker: float = 0.0
    own_words: float = 0.0
    summary: float = 0.0
    date: float = 0.0
    answer_type: float = 0.0
    first_person: float = 0.0
    statement: float = 0.0
    substance: float = 0.0
    length: float = 0.0
    brevity: float = 0.0
    opening: float = 0.0
    meaning: float = 0.0
    meaning_of_question: float = 0.0
    meaning_after: float = 0.0
    recent: float = 0.0


@dataclass(frozen=True, slots=True)
class NamedSpeakers:
    """The speakers that a query names. A name says whose turns to look in, not what for."""

    shares: dict[str | None, float] = field(default_factory=dict)
    """1 for the speaker who is named first, and a half for any other."""

    terms: set[str] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Query:
    """A query, with what is known of it before any candidate is judged."""

    text: str
    search: index.Search
    named: NamedSpeakers
    times: range
    """The microseconds in which a turn is of the period that it names, if it names one."""

    now: int
    nearness: Mapping[int, float]
    """By `seq`, how close in meaning each candidate is. Empty with no embedder."""

    likeness: Mapping[int, float]
    """The same on a scale that does not depend on the nearest, for `relevance`."""


def find_speakers(query: Sequence[Term], speakers: Iterable[str | None]) -> NamedSpeakers:
    """Those of `speakers` of whose name the query holds a word."""
    names = {speaker: _name_terms(speaker) for speaker in set(speakers) if speaker}
    named = NamedSpeakers()
    for term in query:
        share = 0.5 if named.shares else 1.0
        for speaker, name in names.items():
            if not name.isdisjoint(term):
                named.shares.setdefault(speaker, share)
                named.terms.update(term)
    return named


@lru_cache(maxsize=1024)
def _name_terms(speaker: str) -> frozenset[str]:
    return frozenset(text_terms(speaker))


def signals(query: Query, entries: Sequence[PoolEntry]) -> dict[str, Sequence[float]]:
    """By name, each signal's value for each entry. One that cannot apply is left out."""
    asks, search, names = asking(query.text), query.search, query.named.terms
    totals = {entry: sum(entry.points.values()) for entry in entries if entry.points}
    best = max(totals.values(), default=1.0)
    totals = {entry: total / best for entry, total in totals.items()}
    topical = {
        entry: {word: value / best for word, value in entry.points.items() if word not in names}
        for entry in totals
        if not names.issuperset(entry.points)
    }
    whole = sum(search.weights[word] for word in dict.fromkeys(search.words.values()))
    together, session_best = _session_points(topical, totals)
    own_roles = ("assistant",) if asks.of_assistant else ("user", None)
    traits, mean = [entry.traits for entry in entries], search.mean_length
    sparse = _borrowed(topical) | {
        "words": totals,
        "coverage": {e: sum(map(search.weights.__getitem__, e.points)) / whole for e in totals},
        "several": {entry: min(len(held), 4) / 4 for entry, held in topical.items()},
        "reply": {
            asker: total
            for entry, total in totals.items()
            if entry.role == "assistant" and (asker := entry.request or entry.before)
        },
    }
    found: dict[str, Sequence[float]] = {
        name: [values.get(entry, 0.0) for entry in entries]
        for name, values in sparse.items()
        if values
    }
    found |= {
        "session": [e.shortness * together.get(e.session or e.seq, 0.0) for e in entries],
        "session_best": [session_best.get(e.session or e.seq, 0.0) for e in entries],
        "own_words": [entry.role in own_roles for entry in entries],
        "first_person": [bits & PERSONAL != 0 for bits in traits],
        "statement": [not bits & QUESTION for bits in traits],
        "substance": [not bits & SMALL_TALK for bits in traits],
        "length": [entry.length / (entry.length + mean) for entry in entries],
        "brevity": [entry.shortness for entry in entries],
        "opening": [e.opens or not e.session or bool(e.before and e.before.opens) for e in entries],
        "recent": [
            AGE_MIDPOINT / (AGE_MIDPOINT + query.now - e.at) if e.at < query.now else 1.0
            for e in entries
        ],
    }
    if speakers := query.named.shares:
        found["speaker"] = [speakers.get(entry.speaker, 0.0) for entry in entries]
    if asks.summary:
        found["summary"] = [entry.role == "assistant" for entry in entries]
    if query.times:
        found["date"] = [(e.at in query.times) * (1 if e.traits & DATED else 0.8) for e in entries]
    if sought := DATED * asks.time | NUMBERED * asks.amount | NAMED * asks.name:
        found["answer_type"] = [bits & sought != 0 for bits in traits]
    if near := query.nearness:

        def lent(entry: PoolEntry, other: PoolEntry | None) -> float:
            return entry.shortness * near.get(other.seq, 0.0) if other else 0.0

        found["meaning"] = [near.get(entry.seq, 0.0) for entry in entries]
        found["meaning_after"] = [lent(entry, entry.after) for entry in entries]
        found["meaning_of_question"] = [
            lent(e, e.before) if e.before and e.before.traits & QUESTION else 0.0 for e in entries
        ]
    return found


def relevance(query: Query, entry: PoolEntry) -> float:
    """How far `entry` bears on the query, from 0 to 1, whatever else was found.

    It is the share of the query that it and the turn before it hold, or half that of a neighbour.
    """

    def held(turn: PoolEntry) -> float:
        before = turn.request or turn.before
        words = turn.points | before.points if before else turn.points
        share = sum(map(query.search.shares.__getitem__, words))
        # As words, a speaker's name weighs little and a date nothing, yet both single a turn out.
        is_meant = turn.speaker in query.named.shares or turn.at in query.times
        if is_meant and not all(
            word in query.named.terms or word in talk_terms() for word in words
        ):
            share += RELEVANT * (1 - share)
        return max(share, query.likeness.get(turn.seq, 0.0))

    own, after = held(entry), entry.after
    if own < 0.5:
        around = [held(turn) / 2 for turn in (entry.before, after, after and after.after) if turn]
        own = max([own, *around])
    return min(round(own, 4), 1.0)


def _borrowed(points: _Points) -> dict[str, dict[PoolEntry, float]]:
    """What the turns around each entry add to its own match.

    A burst of messages from one speaker counts as one turn: each of them has the words of the
    others, and answers a question anywhere in the burst before.
    """
    question: dict[PoolEntry, float] = {}
    before: defaultdict[PoolEntry, float] = defaultdict(float)
    around: defaultdict[PoolEntry, float] = defaultdict(float)
    most: dict[tuple[PoolEntry, str], float] = {}
    for lender, lent in points.items():
        for onward in (True, False):
            turn, changes = lender, 0
            for step in range(_REACH):
                other = turn.after if onward else turn.before
                if not other or (changes := changes + (not same_voice(turn, other))) > 2:
                    break
                turn, own, total = other, points.get(other), 0.0
                fading = lender.shortness * turn.shortness
                for word, value in lent.items():
                    if (gain := fading * (value - own.get(word, 0.0) if own else value)) > 0:
                        total += gain
                        if (more := gain - most.get((turn, word), 0.0)) > 0:
                            most[turn, word] = gain
                            around[turn] += more
                if onward and step < 2:
                    before[turn] += total
                if onward and lender.traits & QUESTION and (changes == 1 or step == 0):
                    question[turn] = max(total, question.get(turn, 0.0))
    return {"question": question, "before": before, "around": around}


def _session_points(
    points: _Points, totals: Mapping[PoolEntry, float]
) -> tuple[dict[str | int, float], dict[str | int, float]]:
    """How well each session's turns match together, and how well its best one does.

    A record that is not a turn is a session by itself.
    """
    best: dict[str | int, float] = {}
    for entry, total in totals.items():
        if total > best.get(key := entry.session or entry.seq, 0.0):
            best[key] = total
    together: defaultdict[str | int, dict[str, float]] = defaultdict(dict)
    for entry, own in points.items():
        held = together[entry.session or entry.seq]
        for word, value in own.items():
            if value > held.get(word, 0.0):
                held[word] = value
    sums = {key: sum(held.values()) for key, held in together.items()}
    most = max(sums.values(), default=1.0)
    return {key: total / most for key, total in sums.items()}, best
