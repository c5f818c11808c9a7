"""What a person needs to mend one record: whether it holds, why, and how to undo a change."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from evoca.api.everyday import MemoryRecord, record_history
from evoca.api.quoting import record_in_words
from evoca.api.scope import Scope
from evoca.base.errors import Conflict, InvalidInput, NotFound
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.kind import kind_of_type, select_records
from evoca.core.gate.records import Receipt, Record
from evoca.core.gate.register import RETRACTED, Register, retraction_write
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds import blocks, profile
from evoca.kinds.episodes import TURN_ADDED
from evoca.kinds.facts import queries, tables
from evoca.kinds.facts import writes as fact_writes
from evoca.kinds.facts.queries import Fact
from evoca.kinds.intents import states
from evoca.kinds.intents import writes as intent_writes
from evoca.kinds.profile import Statement
from evoca.kinds.skills import tables as skills

_CHANGES = (
    *(fact_writes.CORRECTED, fact_writes.ENDED, fact_writes.RETRACTED),
    *(profile.ADDED, profile.ENDED, blocks.BLOCK_SET),
    *(intent_writes.ADDED, intent_writes.DONE, intent_writes.SNOOZED, intent_writes.CANCELLED),
    *(skills.SKILL_ADDED, skills.ROLLED_BACK, skills.RETIRED),
)
"""The types of record that the console writes."""

_STANDING = ("stored", "holds", "ended", "not yet true", "waiting", "due")


@dataclass(frozen=True, slots=True)
class Mention:
    """Another record, as one that it bears on shows it."""

    id: str
    type: str
    text: str
    at: datetime
    source: Source
    trust: Trust
    session: str | None
    """Set for a turn that is still in its session."""


@dataclass(frozen=True, slots=True)
class RecordState:
    """How a record stands now."""

    type: str
    word: str
    """Such as `holds`, `ended`, `replaced`, `corrected`, `retracted`, `outranked` or `held`."""

    text: str
    changes: Sequence[Mention] = ()
    """What ended it, took it back or took its place."""

    evidence: Sequence[Mention] = ()
    """Each time that a fact or a statement was said, oldest first."""

    versions: Sequence[MemoryRecord] = ()
    fact: Fact | None = None
    rivals: Sequence[Fact] = ()
    statement: Statement | None = None


class Mender:
    """Reads one scope's records for a person, and takes back what that person changed."""

    def __init__(self, scope: Scope) -> None:
        self._access = scope._access
        self._register = self._access.store.gate.register

    def state(self, id: str) -> RecordState | None:
        """How the record `id` stands; `None` if it was erased, or is an event and no record."""
        versions: list[MemoryRecord] = []
        with suppress(NotFound):  # only a memory has any
            versions = record_history(self._access, id)
        with self._access.read() as snapshot:
            for record in records.find(snapshot, [id]):
                return _StateReader(snapshot, self._register).state(record, versions)
        return None

    def mentions(self, ids: Iterable[str]) -> list[Mention]:
        """These records, in this order. Where one names another by its id, it quotes it."""
        with self._access.read() as snapshot:
            return _StateReader(snapshot, self._register).mentions(
                records.find(snapshot, list(ids))
            )

    def ended_statements(self) -> list[Statement]:
        """The statements that have ended or been replaced, the latest said first."""
        with self._access.read() as snapshot:
            return profile.ended_listing(snapshot).all()

    def take_back(self, ids: Sequence[str], source: Source) -> list[Receipt]:
        """Retract changes that a person made, so that what they changed holds again.

        Raises `Conflict` if one was taken back already, or has been changed since.
        """
        if not ids:
            raise InvalidInput("name the change to undo")
        for state in map(self.state, ids):
            if state and state.type not in _CHANGES:
                raise InvalidInput(f"a {state.type} record is not a change that can be undone")
            if not state or state.word not in _STANDING:
                raise Conflict("that change was undone already, or another has followed it")
        return self._access.submit_all([retraction_write(id, source=source) for id in ids])


class _StateReader:
    def __init__(self, snapshot: Snapshot, register: Register) -> None:
        self._snapshot, self._register = snapshot, register

    def state(self, record: Record, versions: Sequence[MemoryRecord]) -> RecordState:
        snapshot = self._snapshot
        state = RecordState(record.type, record.standing, self._in_words(record), versions=versions)
        if record.retractions:
            return self._retracted(state, record)
        if (
            record.live
            and record.trust == Trust.UNTRUSTED
            and kind_of_type(record.type) == "episode"
        ):
            return replace(state, word="withheld")
        if not record.live or not state.versions:
            return state
        if record.type in fact_writes.STATING:
            return self._fact(state, record)
        if record.type == profile.ADDED:
            return self._statement(state, record)
        if kind_of_type(record.type) == "intent":
            [intent] = states.load(snapshot, states.select(snapshot, "seq = ?", record.seq))
            ends = "SELECT seq FROM intent_marks WHERE scope = ? AND intent = ? AND sort = ?"
            marks = select_records(snapshot, ends, record.id, intent.status)
            return replace(state, word=intent.status, changes=self.mentions(marks[-1:]))
        current = [version.id for version in state.versions if version.status == "current"]
        if record.type == blocks.BLOCK_SET:  # even an empty version is the one in effect
            current = [state.versions[-1].id]
        if kind_of_type(record.type) in ("block", "skill") and record.id not in current:
            later = self.mentions(records.find(snapshot, current))
            return replace(state, word="replaced" if later else "out of use", changes=later)
        return state

    def _in_words(self, record: Record) -> str:
        return record_in_words(self._snapshot, self._register, record)

    def _retracted(self, state: RecordState, record: Record) -> RecordState:
        ids = [version.id for version in state.versions]
        if record.id in ids and (later := ids[ids.index(record.id) + 1 :]):
            successor = self.mentions(records.find(self._snapshot, later[:1]))
            return replace(state, word="replaced", changes=successor)
        # No table leads from a record to its retraction.
        since = "SELECT seq FROM events WHERE scope = ? AND seq > ? AND type = ? ORDER BY seq"
        found = select_records(self._snapshot, since, record.seq, RETRACTED)
        own = [each for each in found if each.live and each.data["id"] == record.id]
        return replace(state, changes=self.mentions(own))

    def _fact(self, state: RecordState, record: Record) -> RecordState:
        snapshot = self._snapshot
        sides = queries.with_rivals(snapshot, record)
        ids = sides[0].records if sides else [record.id]
        targeting = "SELECT seq FROM fact_changes WHERE scope = ? AND target = ? ORDER BY seq"
        changes = {r.id: r for id in ids for r in select_records(snapshot, targeting, id)}
        if not sides:
            last = [r for r in changes.values() if r.type in fact_writes.WITHDRAWING][-1]
            claims = records.find(snapshot, last.data["ids"])
            turns = [[ref.id for ref in r.lineage.derived_from] or [r.id] for r in claims]
            return replace(
                state,
                word="corrected" if last.type == fact_writes.CORRECTED else "retracted",
                changes=self.mentions([last]),
                evidence=self._evidence(id for each in turns for id in each),
            )
        fact, *rivals = sides
        [span] = tables.supported_by(snapshot, [record.seq]).values()
        word = "holds" if fact.since <= snapshot.now else "not yet true"
        causes = list(changes.values())
        if fact.until and fact.until <= snapshot.now:
            word, rivals = "ended", []
        if fact.until and not causes:
            causes = records.load(snapshot, [s.best for s in tables.successors(snapshot, span)])
        return replace(
            state,
            word="outranked" if span.outranked else word,
            changes=self.mentions(causes),
            evidence=self._evidence(fact.evidence),
            fact=fact,
            rivals=rivals,
        )

    def _statement(self, state: RecordState, record: Record) -> RecordState:
        snapshot, root = self._snapshot, profile.root_of(record)
        [statement] = profile.statements_of(snapshot, profile.leaders(snapshot, [root]))
        ends = "SELECT seq FROM statement_ends WHERE scope = ? AND root = ? ORDER BY at, seq"
        word, causes = "ended", select_records(snapshot, ends, root)
        if statement.replaced_by:
            word, causes = "replaced", records.find(snapshot, [statement.replaced_by])
        return replace(
            state,
            word=word if statement.until else "holds",
            changes=self.mentions(causes),
            evidence=self._evidence(statement.evidence),
            statement=statement,
        )

    def _evidence(self, ids: Iterable[str]) -> list[Mention]:
        found = records.find(self._snapshot, list(dict.fromkeys(ids)))
        return self.mentions(sorted(found, key=lambda record: (record.at, record.seq)))

    def mentions(self, found: Iterable[Record]) -> list[Mention]:
        return [
            Mention(
                *(r.id, r.type, self._in_words(r), r.at, r.source, r.trust),
                r.session if r.type == TURN_ADDED and r.live else None,
            )
            for r in found
        ]
