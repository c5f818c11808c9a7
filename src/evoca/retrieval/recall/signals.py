"""A query's candidates, and the evidence that each answers it. Every signal runs from 0 to 1.

A score is the sum of the signals, each times its weight in `search`. What a turn borrows from the
turns around it fades as they grow long: a short reply leans on its question, and an essay does not.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from evoca.base.clock import to_micros
from evoca.core import index
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import Row
from evoca.kinds.episodes import neighbouring_turns, turn_speakers
from evoca.language.questions import DATED, NUMBERED, PERSONAL, QUESTION, asking
from evoca.language.schedules import Period
from evoca.language.terms import Term, text_terms

RELEVANT = 0.35
"""The relevance that a real question's best hit seldom lacks, and an idle one's seldom has."""

SHORT_TURN = 40
"""The terms at which a turn leans half as much on its neighbours."""

_DAY = 86_400_000_000

AGE_MIDPOINT = 180 * _DAY
"""The age, in microseconds, at which a record is half as recent."""

REPORTING_DELAY = _DAY
"""How long after a period a turn may still be about it."""


class Signals(NamedTuple):
    """One candidate's signals, or the weight of each. `docs/recall.md` describes them."""

    words: float = 0.0
    coverage: float = 0.0
    question: float = 0.0
    before: float = 0.0
    after: float = 0.0
    reply: float = 0.0
    session: float = 0.0
    session_best: float = 0.0
    speaker: float = 0.0
    own_words: float = 0.0
    date: float = 0.0
    answer_type: float = 0.0
    first_person: float = 0.0
    statement: float = 0.0
    length: float = 0.0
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


@dataclass(slots=True, eq=False)
class PoolEntry:
    """A visible document, as ranking sees it. Only a turn has a session, a role and neighbours."""

    seq: int
    partition: int
    at: int
    length: int
    traits: int
    wanted: bool
    """Whether it may be returned. One that may not still speaks for its neighbours."""

    session: str | None
    role: str | None
    speaker: str | None
    shortness: float
    """Near 1 for a line of chat, and near 0 for an essay."""

    terms: dict[str, int] = field(default_factory=dict)
    """How often it holds each of the query's words."""

    before: "PoolEntry | None" = None
    after: "PoolEntry | None" = None
    opens: bool = False
    """Whether it is known to be the first of its session."""


@dataclass(frozen=True, slots=True)
class Query:
    """A query, with what is known of it before any candidate is judged."""

    text: str
    search: index.Search
    named: NamedSpeakers
    period: Period | None
    now: int
    nearness: Mapping[int, float]
    """By `seq`, how close in meaning each candidate is. Empty with no embedder."""

    likeness: Mapping[int, float]
    """The same on a scale that does not depend on the nearest, for `relevance`."""


def find_speakers(query: Sequence[Term], speakers: Iterable[str]) -> NamedSpeakers:
    """Those of `speakers` of whose name the query holds a word."""
    names = {speaker: set(text_terms(speaker)) for speaker in speakers}
    named = NamedSpeakers()
    for term in query:
        share = 0.5 if named.shares else 1.0
        for speaker, name in names.items():
            if not name.isdisjoint(term):
                named.shares.setdefault(speaker, share)
                named.terms.update(term)
    return named


def gather(
    snapshot: Snapshot,
    search: index.Search,
    wanted: index.Filter,
    seeds: Collection[int],
    others: Collection[int],
    spoken: Mapping[int, Row],
) -> list[PoolEntry]:
    """The documents at `seeds`, two turns on either side of each, and `others`, oldest first.

    `spoken` holds the rows of `turn_speakers` that the caller has already read.
    """
    seqs = {*seeds, *others}
    if not seqs:
        return []
    runs = neighbouring_turns(snapshot, seeds, wanted.partitions)
    seqs.update(seq for run in runs for seq in run if seq)
    rows = snapshot.sql.rows(
        f"""SELECT seq, shelf, at, length, traits, {wanted.condition("d")} FROM documents d
        WHERE scope = ? AND seq {snapshot.sql.among} ORDER BY seq""",
        snapshot.scope,
        snapshot.sql.packed(seqs),
    )
    spoken, entries = {**spoken, **turn_speakers(snapshot, seqs.difference(spoken))}, {}
    for seq, partition, at, length, traits, passes in rows:
        session, role, speaker = spoken.get(seq, (None, None, None))
        shortness = 1 / (1 + (length / SHORT_TURN) ** 2)
        entries[seq] = PoolEntry(
            seq, partition, at, length, traits, passes, session, role, speaker, shortness
        )
    for earlier, later in {pair for run in runs for pair in pairwise(run)}:
        if earlier and later:
            entries[earlier].after, entries[later].before = entries[later], entries[earlier]
        elif later:
            entries[later].opens = True
    for seq, stem, frequency in search.frequencies(seqs):
        entries[seq].terms[search.words[stem]] = frequency
    return list(entries.values())


def signals(query: Query, entries: Sequence[PoolEntry]) -> dict[PoolEntry, Signals]:
    """The signals of each entry."""
    asks, near, search = asking(query.text), query.nearness, query.search
    speakers, names = query.named.shares, query.named.terms
    points, totals = _keyword_points(search, entries)
    topical = {
        entry: held if names.isdisjoint(held) else {w: held[w] for w in held if w not in names}
        for entry, held in points.items()
    }
    sessions = _session_points(entries, topical, totals)
    whole = sum(search.weights[word] for word in dict.fromkeys(search.words.values())) or 1.0
    sought = DATED * asks.time | NUMBERED * asks.amount
    own_roles = ("assistant",) if asks.of_assistant else ("user", None)
    start = end = 0
    if query.period:
        start, end = to_micros(query.period.start), to_micros(query.period.end) + REPORTING_DELAY

    def borrowed(entry: PoolEntry, first: PoolEntry, second: PoolEntry | None = None) -> float:
        """What one or two neighbours add to the entry's own match."""
        total = 0.0
        for other in (first, second):
            if other and (lent := topical[other]):
                own = points[entry]
                for word, value in lent.items():
                    if (gain := value - own.get(word, 0.0)) > 0:
                        total += gain * other.shortness
        return total * entry.shortness

    judged = {}
    for entry in entries:
        before, after, short, traits = entry.before, entry.after, entry.shortness, entry.traits
        asked = before if before and before.traits & QUESTION else None
        session, session_best = sessions[entry.session or entry.seq]
        # In the order of the fields, since keywords are slow and this runs for every candidate.
        judged[entry] = Signals(
            totals[entry],  # words
            sum(map(search.weights.__getitem__, entry.terms)) / whole,  # coverage
            borrowed(entry, asked) if asked else 0.0,  # question
            borrowed(entry, before, before.before) if before else 0.0,  # before
            borrowed(entry, after, after.after) if after else 0.0,  # after
            totals[after] if after and after.role == "assistant" else 0.0,  # reply
            short * session,  # session
            session_best,  # session_best
            speakers.get(entry.speaker, 0.0),  # speaker
            entry.role in own_roles,  # own_words
            start <= entry.at < end,  # date
            traits & sought != 0,  # answer_type
            traits & PERSONAL != 0,  # first_person
            not traits & QUESTION,  # statement
            entry.length / (entry.length + search.mean_length),  # length
            entry.opens or entry.session is None or (before is not None and before.opens),
            near.get(entry.seq, 0.0),  # meaning
            short * near.get(asked.seq, 0.0) if asked else 0.0,  # meaning_of_question
            short * near.get(after.seq, 0.0) if after else 0.0,  # meaning_after
            1 / (1 + max(query.now - entry.at, 0) / AGE_MIDPOINT),  # recent
        )
    return judged


def relevance(query: Query, entry: PoolEntry) -> float:
    """How far `entry` bears on the query, from 0 to 1, whatever else was found.

    It is the share of the query that it and the turn before it hold, or half that of a neighbour.
    """

    def held(turn: PoolEntry) -> float:
        words = turn.terms.keys() | (turn.before.terms.keys() if turn.before else ())
        share = sum(map(query.search.shares.__getitem__, sorted(words)))
        if turn.speaker in query.named.shares and not words <= query.named.terms:
            share += RELEVANT * (1 - share)  # a name is in every other turn, and so weighs little
        return max(share, query.likeness.get(turn.seq, 0.0))

    after = entry.after
    around = [held(turn) / 2 for turn in (entry.before, after, after and after.after) if turn]
    return min(round(max([held(entry), *around]), 4), 1.0)


def _keyword_points(
    search: index.Search, entries: Sequence[PoolEntry]
) -> tuple[dict[PoolEntry, dict[str, float]], dict[PoolEntry, float]]:
    """Each entry's BM25 score, by word and in all, as a share of the best entry's."""
    points: dict[PoolEntry, dict[str, float]] = {}
    totals = dict.fromkeys(entries, 0.0)
    for entry in entries:
        held = points[entry] = {}
        if entry.terms:
            damping = index.K1 * (1 - index.B + index.B * entry.length / search.mean_length)
            for word, count in entry.terms.items():
                held[word] = value = search.weights[word] * count / (count + damping)
                totals[entry] += value
    best = max(totals.values(), default=0.0) or 1.0
    for held in points.values():
        for word in held:
            held[word] /= best
    return points, {entry: total / best for entry, total in totals.items()}


def _session_points(
    entries: Sequence[PoolEntry],
    points: Mapping[PoolEntry, Mapping[str, float]],
    totals: Mapping[PoolEntry, float],
) -> dict[str | int, tuple[float, float]]:
    """How well each session's turns match together, and how well its best one does.

    A record that is not a turn is a session by itself.
    """
    together: dict[str | int, dict[str, float]] = {}
    best: dict[str | int, float] = {}
    for entry in entries:
        key = entry.session or entry.seq
        if key not in best:
            together[key], best[key] = {}, 0.0
        if totals[entry] > best[key]:
            best[key] = totals[entry]
        held = together[key]
        for word, value in points[entry].items():
            if value > held.get(word, 0.0):
                held[word] = value
    sums = {key: sum(held.values()) for key, held in together.items()}
    most = max(sums.values(), default=0.0) or 1.0
    return {key: (total / most, best[key]) for key, total in sums.items()}
