"""The statements and facts that a model is shown, so that it can say which one a turn replaces.

Some are stored. Others are in turns that no dream has been applied to; they have the ids that they
will be stored under.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from evoca.base.clock import to_micros
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot
from evoca.dreaming.facts import FactFinder
from evoca.dreaming.proposals import id_of
from evoca.dreaming.statements import StatementFinder
from evoca.kinds import profile
from evoca.kinds.bookkeeping import Reading, last_dream_position, recorded_readings
from evoca.kinds.facts import tables
from evoca.kinds.facts import writes as fact_writes
from evoca.language.highlights import has_words
from evoca.language.statements import LONGEST
from evoca.language.terms import text_terms

MOST_SHOWN = 6
"""How many statements a model is shown with one batch, and how many facts."""

_SEARCHED = 24


class Candidate(NamedTuple):
    """A statement or a fact that holds."""

    id: str
    kind: str
    """`statement` or `fact`."""
    text: str
    at: datetime
    trust: Trust
    speaker: str | None
    metadata: Mapping[str, Any]
    terms: frozenset[str]
    value: str
    """A fact's object."""

    def is_said_by(self, other: "Candidate") -> bool:
        """Whether this is a fact that the statement `other` puts into words."""
        is_pair = (self.kind, other.kind) == ("fact", "statement") and self.at == other.at
        return is_pair and has_words(other.text, self.value)


class Candidates:
    """What holds, as one job reads its turns."""

    def __init__(self) -> None:
        self._finders = (FactFinder(), StatementFinder())
        self._of_turn: dict[str, list[Candidate]] = {}
        self._ended: set[str] = set()

    def take(self, snapshot: Snapshot, turn: Record, reading: Reading) -> None:
        """Note what a turn will add and end, once it is dreamt over."""
        if turn.id in self._of_turn or not _may_state(turn):
            return
        self._of_turn[turn.id] = []
        for finder in self._finders:
            for write in (each.write for each in finder.find(snapshot, turn, reading)):
                if write.type in (fact_writes.ENDED, profile.ENDED):
                    self._ended.update(write.data.get("ids") or [write.data["id"]])
                elif snapshot.event(id := id_of(snapshot, write)) is None:
                    self._of_turn[turn.id].append(_candidate(id, write, turn.at, turn.trust))

    def of_turn(self, turn: Record) -> list[Candidate]:
        """What a turn that has been taken will add."""
        return self._of_turn.get(turn.id, [])

    def related(self, snapshot: Snapshot, batch: Sequence[Record], said: str) -> list[Candidate]:
        """Those that share most words with what a batch `said`, and of equals the latest.

        None has less trust than the batch, which it could otherwise steer.
        """
        if not any(map(_may_state, batch)):
            return []
        trust, last = batch[0].trust, max(turn.at for turn in batch)
        self._take_closed_sessions(snapshot, said, trust)
        pending = (each for found in self._of_turn.values() for each in found)
        terms = set(text_terms(said))
        ranked = sorted(
            (
                each
                for each in (*pending, *_stored(snapshot, said, trust))
                if each.trust >= trust and each.at <= last and each.id not in self._ended
                if each.kind == "fact" or any(_is_speakers(each, turn) for turn in batch)
            ),
            key=lambda each: (len(each.terms & terms), each.at),
        )
        shown: list[Candidate] = []
        for kind in ("statement", "fact"):
            distinct = {(c.speaker, c.text): c for c in reversed(ranked) if c.kind == kind}
            shown += list(distinct.values())[:MOST_SHOWN]
        return shown

    def _take_closed_sessions(self, snapshot: Snapshot, said: str, trust: Trust) -> None:
        """A session's facts wait for a dream, though the model read them when it closed."""
        through = last_dream_position(snapshot).through
        turns = [turn for turn in _search(snapshot, "episode", said, trust) if turn.seq > through]
        readings = recorded_readings(snapshot, turns)
        for turn in turns:
            if turn.seq in readings:
                self.take(snapshot, turn, readings[turn.seq])


def _may_state(turn: Record) -> bool:
    return turn.trust > Trust.UNTRUSTED and turn.data.get("role") != "assistant"


def _is_speakers(statement: Candidate, turn: Record) -> bool:
    same = statement.speaker == turn.data.get("speaker")
    return same and profile.same_owner(statement.metadata, turn.metadata)


def _stored(snapshot: Snapshot, said: str, trust: Trust) -> Iterator[Candidate]:
    roots = {profile.root_of(record) for record in _search(snapshot, "statement", said, trust)}
    leading = profile.leaders(snapshot, roots)
    for record, statement in zip(leading, profile.statements_of(snapshot, leading), strict=True):
        if statement.until is None and statement.category != "finding":
            yield _candidate(record.id, record, record.at, record.trust)
    claims = _search(snapshot, "fact", said, trust)
    spans = tables.supported_by(snapshot, [record.seq for record in claims])
    for record in claims:
        span = spans.get(record.seq)
        if span and span.covers(to_micros(snapshot.now)) and not span.outranked:
            yield _candidate(record.id, record, record.at, record.trust)


def _search(snapshot: Snapshot, kind: str, said: str, trust: Trust) -> list[Record]:
    """The best matches and the latest records, since a change may share no word with the old."""
    wanted = index.Filter(index.partitions([kind], trust))
    best = [match.seq for match in index.Search(snapshot, said, wanted).best(_SEARCHED)]
    return records.load(snapshot, sorted({*best, *index.latest(snapshot, wanted, _SEARCHED)}))


def _candidate(id: str, item: Record | Write, at: datetime, trust: Trust) -> Candidate:
    data, kind = item.data, item.type.partition(".")[0]
    text = (fact_writes.sentence(data) if kind == "fact" else data["text"])[:LONGEST]
    terms, value = frozenset(text_terms(text)), str(data.get("object", ""))
    return Candidate(id, kind, text, at, trust, data.get("speaker"), item.metadata, terms, value)
