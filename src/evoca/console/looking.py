"""Reads that an onlooker needs and an agent does not. None of them writes to the ledger.

`scope.context` and `scope.intents.list` record the firing of an intent whose time has come, so the
console has its own forms of those two.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from evoca import Context, Fact, Intent, Note, NotFound, Scope, Source, Trust
from evoca.console.paging import Paged, paged
from evoca.context.builder import build_context
from evoca.gate import records, taint
from evoca.gate.records import Record
from evoca.kinds.episodes import turn_seqs
from evoca.kinds.facts import reading as facts
from evoca.kinds.facts.names import predicate_key
from evoca.kinds.intents import firing, reading, states
from evoca.kinds.intents.phrases import Text
from evoca.kinds.notes import notes_of
from evoca.kinds.skills.tables import skill_names
from evoca.kinds.turns import Turn
from evoca.kinds.windows import window_state
from evoca.ledger.snapshot import Snapshot
from evoca.limits import brief
from evoca.runs.projections import projection_section


@dataclass(frozen=True, slots=True)
class Preview:
    """The context that a message would get."""

    context: Context
    fired: frozenset[str]
    """The ids of the intents that the message itself would make due."""


@dataclass(frozen=True, slots=True)
class Said:
    """A turn, with its record's standing."""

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
    opening: Said
    """The first turn that is not the system's, among its first few."""

    last_at: datetime
    tainted: bool


@dataclass(frozen=True, slots=True)
class Transcript:
    """One page of a session."""

    turns: Paged[Said]
    notes: list[Note]
    tainted: bool


@dataclass(frozen=True, slots=True)
class Life:
    """One page of what was ever true of an entity."""

    name: str
    facts: Paged[Fact]
    predicates: dict[str, int]
    """How many facts each predicate has, on all pages."""


@dataclass(frozen=True, slots=True)
class Place:
    """What a record's lineage does not say of it."""

    session: str | None
    """The session that it was written in, if that has turns to show."""

    wording: str | None
    """The part of it that a reviewer may reword."""


def now(scope: Scope) -> datetime:
    """The time by the store's clock."""
    return scope._access.store.ledger.now()


def intents(scope: Scope) -> list[Intent]:
    """Every intent, oldest first."""
    with scope._access.read() as snapshot:
        return reading.load(snapshot, states.select(snapshot))


def preview(scope: Scope, message: str, budget: int, untrusted_share: float) -> Preview:
    """The context for a user's `message`, at the start of a new session."""
    access, text = scope._access, Text(message)
    with access.read() as snapshot:
        unended = states.select(snapshot, "phase NOT IN ('done', 'cancelled')")
        met = {s.id for s in unended if message and firing.would_fire(s, text, snapshot.now)}
        loaded, moment = reading.load(snapshot, unended), snapshot.now
    fired = [
        replace(intent, status="due", due_at=moment)
        for intent in loaded
        if intent.id in met and intent.status == "waiting"
    ]
    due = [intent for intent in loaded if intent.status == "due"] + fired
    context = build_context(
        access,
        message,
        budget=budget,
        untrusted_share=untrusted_share,
        state=projection_section(access, ()),
        notice="",
        due=sorted(due, key=lambda intent: (-intent.trust, intent.due_at)),
    )
    return Preview(context, frozenset(intent.id for intent in fired))


def life(scope: Scope, entity: str, predicate: str | None, page: int, size: int) -> Life:
    """The facts of any time that mention `entity`, its own first. Raises `NotFound`."""
    with scope._access.read() as snapshot:
        name, spans = facts.entity_name(snapshot, entity), facts.about(snapshot, entity)
        if name is None or not spans:
            raise NotFound(f"no fact in this scope mentions {brief(entity)}")
        counts = Counter(span.predicate for span in spans)
        samples = list({span.predicate: span for span in spans}.values())
        named = zip(facts.facts_of(snapshot, samples, None), samples, strict=True)
        predicates = {fact.predicate: counts[span.predicate] for fact, span in named}
        wanted = predicate and predicate_key(predicate)
        chosen = paged([span for span in spans if wanted in (None, span.predicate)], page, size)
        return Life(name, chosen.showing(facts.facts_of(snapshot, chosen.items, None)), predicates)


def place(scope: Scope, id: str) -> Place:
    """The place of the event `id`. One that is no record, or was erased, has none."""
    with scope._access.read() as snapshot:
        for record in records.find(snapshot, [id]):
            kind = scope._access.store.gate.register.kind_of(record.type)
            wording = record.data.get(kind.editable.get(record.type, ""))
            shown = record.session and turn_seqs(snapshot, record.session)
            return Place(
                record.session if shown else None, wording if isinstance(wording, str) else None
            )
    return Place(None, None)


def skills(scope: Scope) -> list[str]:
    """The name of every skill, those that are retired or only proposed included."""
    with scope._access.read() as snapshot:
        return skill_names(snapshot)


def summaries(scope: Scope, sessions: Sequence[str]) -> list[SessionSummary]:
    """Each of these sessions that still has a turn."""
    with scope._access.read() as snapshot:
        places = {session: turn_seqs(snapshot, session) for session in sessions}
        return [_summary(snapshot, session, seqs) for session, seqs in places.items() if seqs]


def transcript(scope: Scope, session: str, page: int, size: int) -> Transcript:
    """A session's turns, oldest first. Raises `NotFound`."""
    with scope._access.read() as snapshot:
        places = paged(turn_seqs(snapshot, session), page, size)
        if not places.total:
            raise NotFound(f"this scope has no session {brief(session)}")
        window = window_state(snapshot, session)
        turns = [
            _said(record, record.seq <= window.through and record.seq not in window.kept)
            for record in records.load(snapshot, places.items)
        ]
        notes = [Note.of(record) for record in notes_of(snapshot, session)]
        return Transcript(places.showing(turns), notes, taint.is_tainted(snapshot, session))


def _summary(snapshot: Snapshot, session: str, seqs: Sequence[int]) -> SessionSummary:
    *first, last = records.load(snapshot, [*seqs[:4], seqs[-1]])
    opening = next((record for record in first if record.data["role"] != "system"), first[0])
    tainted = taint.is_tainted(snapshot, session)
    return SessionSummary(session, len(seqs), _said(opening, False), last.at, tainted)


def _said(record: Record, evicted: bool) -> Said:
    return Said(record.id, Turn.of(record.data), record.at, record.source, record.trust, evicted)
