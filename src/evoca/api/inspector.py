"""Reads for a person who looks over a scope, as the console does. None of them writes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, TypeVar, get_args

from evoca.api.scope import Scope
from evoca.base.errors import NotFound
from evoca.base.limits import MAX_COUNT, brief
from evoca.base.trust import Source, Trust
from evoca.core.gate import records, taint
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Record
from evoca.core.gate.review import held_listing, undecided_in
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.episodes import Note, Turn, latest_sessions, notes_of, turn_seqs
from evoca.kinds.facts import queries as facts
from evoca.kinds.facts.queries import Entity, Fact
from evoca.kinds.facts.timeline import FOREVER
from evoca.kinds.facts.values import predicate_key
from evoca.kinds.facts.writes import ADDED
from evoca.kinds.intents.states import Intent, Status, intent_listing
from evoca.kinds.skills.tables import skill_names
from evoca.language.terms import fold
from evoca.sessions.window import window_state

T = TypeVar("T")
U = TypeVar("U")

INTENT_ORDER: list[Status] = ["due", *(status for status in get_args(Status) if status != "due")]


@dataclass(frozen=True, slots=True)
class NumberedPage(Generic[T]):
    """`items`, and where they stand in the whole list. Pages count from 1."""

    items: Sequence[T]
    number: int
    pages: int
    start: int
    """How many items come before these."""

    total: int

    def showing(self, items: Sequence[U]) -> "NumberedPage[U]":
        """The same page, holding what was loaded for its items."""
        page: NumberedPage[Any] = self
        return replace(page, items=items)


def paged(items: Sequence[T] | Listing[T], number: int, size: int) -> NumberedPage[T]:
    """Page `number` of `items`. Past the end, as when a queue has shrunk, it is the last."""
    total = len(items)
    pages = max(-(-total // size), 1)
    number = min(max(number, 1), pages)
    start = (number - 1) * size
    return NumberedPage(items[start : start + size], number, pages, start, total)


@dataclass(frozen=True, slots=True)
class ShownTurn:
    """A turn, with its origin and whether compaction has moved it out of the window."""

    id: str
    turn: Turn
    at: datetime
    source: Source
    trust: Trust
    evicted: bool


@dataclass(frozen=True, slots=True)
class SessionSummary:
    """A session at a glance."""

    id: str
    turns: int
    opening: ShownTurn
    """The first turn that is not the system's, among its first few."""

    awaits_approval: bool


@dataclass(frozen=True, slots=True)
class SessionPage:
    """One page of a session."""

    turns: NumberedPage[ShownTurn]
    notes: list[Note]
    tainted: bool
    unapproved: list[str]
    """The ids of the agent's writes in it that are withheld or held until they are approved."""


@dataclass(frozen=True, slots=True)
class EntityHistory:
    """One page of what was ever true of an entity."""

    name: str
    facts: NumberedPage[Fact]
    predicates: dict[str, int]
    """How many facts each predicate has, on all pages."""

    elsewhere: list[tuple[datetime, datetime | None]]
    """When each fact on the other pages began and ended."""


@dataclass(frozen=True, slots=True)
class RecordDetails:
    """What a record's lineage does not say of it."""

    session: str | None
    """The session that it was written in, if that has turns to show."""

    entity: str | None
    """If it is a fact, its subject, provided that has a timeline."""


class Inspector:
    """The reads of one scope. A `page` counts from 1, and holds at most `size` items."""

    def __init__(self, scope: Scope) -> None:
        self._access = scope._access
        self._register = self._access.store.gate.register

    def waiting(self) -> tuple[int, int]:
        """How many writes are held, and how many intents are due."""
        with self._access.read() as snapshot:
            return len(held_listing(snapshot, self._register)), len(intent_listing(snapshot, "due"))

    def intents(
        self, status: str | None, page: int, size: int
    ) -> tuple[NumberedPage[Intent], Counter[Status]]:
        """The intents with one status or with any, and the number that have each status.

        They come in `INTENT_ORDER`, and then the newest first. Unlike `scope.intents.list`, this
        does not record the firing of those whose time has come.
        """
        statuses = [each for each in INTENT_ORDER if status in (None, each)]
        with self._access.read() as snapshot:
            lists = {s: intent_listing(snapshot, s, newest_first=True) for s in INTENT_ORDER}
            counts = +Counter({each: len(found) for each, found in lists.items()})
            places = paged(range(sum(counts[each] for each in statuses)), page, size)
            shown: list[Intent] = []
            skip = places.start
            for each in statuses:
                shown += lists[each][skip : skip + size - len(shown)]
                skip = max(skip - counts[each], 0)
            return places.showing(shown), counts

    def record_details(self, id: str) -> RecordDetails:
        """The details of the event `id`. One that is no record, or was erased, has none."""
        with self._access.read() as snapshot:
            for record in records.find(snapshot, [id]):
                has_turns = record.session and turn_seqs(snapshot, record.session)
                subject = record.data["subject"] if record.type == ADDED else None
                return RecordDetails(
                    record.session if has_turns else None,
                    subject if subject and facts.about(snapshot, subject) else None,
                )
        return RecordDetails(None, None)

    def entities(self, containing: str, page: int, size: int) -> NumberedPage[Entity]:
        """The entities with a name or alias `containing` some text, the most mentioned first."""
        with self._access.read() as snapshot:
            every = facts.entities(snapshot)
            if not (wanted := fold(containing)):
                return paged(every, page, size)
            found = [e for e in every.all() if any(wanted in fold(n) for n in (e.name, *e.aliases))]
            return paged(found, page, size)

    def entities_named(self, names: Collection[str]) -> dict[str, Entity]:
        """Those of `names` that are entities."""
        with self._access.read() as snapshot:
            return {entity.name: entity for entity in facts.entities(snapshot, names).all()}

    def main_entity(self) -> str | None:
        """The entity to show first: the scope's self, or else the subject of the latest fact."""
        with self._access.read() as snapshot:
            for own in facts.entities(snapshot, [facts.self_name(snapshot)]).all():
                return own.name
            for latest in facts.facts_of(snapshot, facts.latest_holding(snapshot), None):
                return latest.subject
            return next((entity.name for entity in facts.entities(snapshot)[0:1]), None)

    def entity_history(
        self, entity: str, predicate: str | None, page: int, size: int
    ) -> EntityHistory:
        """The facts of any time that mention `entity`, its own first. Raises `NotFound`."""
        with self._access.read() as snapshot:
            name, spans = facts.entity_name(snapshot, entity), facts.about(snapshot, entity)
            if name is None or not spans:
                raise NotFound(f"no fact in this scope mentions {brief(entity)}")
            counts = Counter(span.predicate for span in spans)
            samples = list({span.predicate: span for span in spans}.values())
            named = zip(facts.facts_of(snapshot, samples, None), samples, strict=True)
            predicates = {fact.predicate: counts[span.predicate] for fact, span in named}
            wanted = predicate and predicate_key(predicate)
            listed = [span for span in spans if wanted in (None, span.predicate)]
            chosen = paged(listed, page, size)
            shown = chosen.showing(facts.facts_of(snapshot, chosen.items, None))
            elsewhere = [
                (snapshot.time(s.since), None if s.until == FOREVER else snapshot.time(s.until))
                for s in (*listed[: chosen.start], *listed[chosen.start + size :])
            ]
            return EntityHistory(name, shown, predicates, elsewhere)

    def skill_names(self) -> list[str]:
        """The name of every skill, those that are retired or only proposed included."""
        with self._access.read() as snapshot:
            return skill_names(snapshot)

    def sessions(self, containing: str, page: int, size: int) -> tuple[list[SessionSummary], bool]:
        """The sessions with an id `containing` some text, newest first, and whether more follow.

        There is no total, since counting sessions reads every turn. A page past the end is empty.
        """
        part = slice((page - 1) * size, page * size + 1)
        with self._access.read() as snapshot:
            if wanted := fold(containing):
                ids = [id for id in latest_sessions(snapshot, MAX_COUNT) if wanted in fold(id)][
                    part
                ]
            else:
                ids = latest_sessions(snapshot, min(part.stop, MAX_COUNT))[part]
            return [_summary(snapshot, id) for id in ids[:size]], len(ids) > size

    def transcript(self, session: str, page: int, size: int, turn: str = "") -> SessionPage:
        """A page of a session's turns, or the one that has the id `turn`. Raises `NotFound`."""
        with self._access.read() as snapshot:
            seqs = turn_seqs(snapshot, session)
            for wanted in records.find(snapshot, [turn]):
                page = bisect_left(seqs, wanted.seq) // size + 1
            places = paged(seqs, page, size)
            if not places.total:
                raise NotFound(f"this scope has no session {brief(session)}")
            window = window_state(snapshot, session)
            turns = [
                _shown_turn(record, record.seq <= window.through and record.seq not in window.kept)
                for record in records.load(snapshot, places.items)
            ]
            notes = [Note.of(record) for record in notes_of(snapshot, session)]
            tainted = taint.is_tainted(snapshot, session)
            unapproved = [record.id for record in undecided_in(snapshot, session) if tainted]
            return SessionPage(places.showing(turns), notes, tainted, unapproved)


def _summary(snapshot: Snapshot, session: str) -> SessionSummary:
    seqs = turn_seqs(snapshot, session)
    first = records.load(snapshot, seqs[:4])
    opening = next((record for record in first if record.data["role"] != "system"), first[0])
    waits = taint.is_tainted(snapshot, session) and bool(undecided_in(snapshot, session))
    return SessionSummary(session, len(seqs), _shown_turn(opening, False), waits)


def _shown_turn(record: Record, evicted: bool) -> ShownTurn:
    return ShownTurn(
        record.id, Turn.of(record.data), record.at, record.source, record.trust, evicted
    )
