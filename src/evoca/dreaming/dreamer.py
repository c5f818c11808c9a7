"""Dream over a scope, and read back the dreams that were applied.

Only people's and the agent's own words are read, each turn alone and at its own trust. Untrusted
text, tool results, notes, recalled text and earlier dreams' writes are never evidence. The one
exception is a tainted reply, whose findings go to review if the dream is applied at once.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evoca.base.errors import NotFound
from evoca.base.limits import brief, check_count, check_name
from evoca.base.trust import Trust
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.records import Record
from evoca.core.gate.register import APPROVED
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import batches
from evoca.dreaming import proposals
from evoca.dreaming.dream import Dream, Usage, has_news
from evoca.dreaming.entities import find_merges, recurring, week_in_topics
from evoca.dreaming.facts import FactFinder, doubts
from evoca.dreaming.findings import find_findings, is_tainted
from evoca.dreaming.intents import IntentFinder
from evoca.dreaming.proposals import Evidence, Proposal, ProposalKind, ProposedWrite
from evoca.dreaming.reader import Reader
from evoca.dreaming.skills import find_skills
from evoca.dreaming.statements import StatementFinder
from evoca.kinds import bookkeeping, profile
from evoca.kinds.bookkeeping import DREAM_APPLIED, DreamPosition, Reading
from evoca.kinds.episodes import Episodes, is_speech
from evoca.kinds.facts import writes as fact_writes
from evoca.kinds.reflections import OUTCOME_RECORDED
from evoca.language.tasks import task_key

_PAGE = 500
_TURNS_FOR_NAMES = 2_000
_USUAL_BUDGET = 2_000
_PROPOSAL_KINDS: dict[str, ProposalKind] = {
    "statement": "statement",
    "fact": "fact",
    "entity": "merge",
    "intent": "intent",
    "skill": "skill",
}


def dream(access: Access, most: int | None = None) -> Dream:
    """What the records since the last applied dream, or the `most` next, support. It only reads."""
    with access.read() as snapshot:
        mark, through = bookkeeping.last_dream_position(snapshot), snapshot.head.seq
        through = through if most is None else min(through, mark.through + most)
        is_due = has_news(snapshot, mark.through) or not mark.profiled
    scan = _TurnScan(access, mark, through)
    with access.read() as snapshot:
        merges, skills = find_merges(snapshot, scan.named), find_skills(snapshot, scan.task_keys)
        found = proposals.group_into_proposals(snapshot, [*scan.proposed, *merges, *skills])
        for_review = proposals.group_into_proposals(snapshot, scan.for_review)
        found += doubts(snapshot, mark)
        topics, rising = week_in_topics(snapshot)
        id = snapshot.new_id(DREAM_APPLIED, f"after {mark.seq} to {scan.last_input}")
        now = snapshot.now
        warnings = list(_too_many_rules(access, snapshot, scan.proposed))
    reader = scan.reader
    # A dream with nothing new leaves no trace.
    leaves_mark = is_due or scan.last_input or found
    return Dream(
        access,
        id,
        now,
        found,
        turns=scan.turns,
        untrusted=scan.untrusted,
        topics=topics,
        rising=rising,
        entities=recurring(scan.spoken),
        problems=reader.problems,
        usage=Usage(reader.calls, reader.input_tokens, reader.output_tokens),
        warnings=[*warnings, *dict.fromkeys(reader.warnings)],
        _for_review=for_review,
        _began=mark,
        _finish=bookkeeping.dream_finish_write(id, through, reader.unread) if leaves_mark else None,
    )


def past_dreams(access: Access, limit: int) -> list[Dream]:
    """The latest dreams that were applied, whole or in part, newest first."""
    with access.read() as snapshot:
        ids = bookkeeping.dream_ids(snapshot, check_count(limit, "limit"))
        return [_read_back(access, snapshot, id) for id in ids]


def past_dream(access: Access, id: str) -> Dream:
    """One dream that was applied. Raises `NotFound`."""
    with access.read() as snapshot:
        return _read_back(access, snapshot, check_name(id, "a dream's id"))


class _TurnScan:
    """One pass over the records between a mark and `through`, a page at a time."""

    def __init__(self, access: Access, mark: DreamPosition, through: int) -> None:
        self._access, self._mark, self._through = access, mark, through
        self._facts, self._intents = FactFinder(), IntentFinder()
        self._statements = StatementFinder()
        self.reader = Reader(access)
        self.proposed: list[ProposedWrite] = []
        self.turns = self.untrusted = 0
        self.last_input = 0
        """The `seq` of the last turn or outcome, which tells this dream from another."""

        self.spoken: deque[Record] = deque(maxlen=_TURNS_FOR_NAMES)
        self.task_keys: dict[str, None] = {}
        self.named: dict[str, Record] = {}
        """Each entity of a new fact, with the record that names it."""

        self.for_review: list[ProposedWrite] = []
        self._by_agent: dict[str, list[int]] = defaultdict(list)
        if not mark.profiled:
            self._read_the_past()
        for page in self._pages():
            self._scan_page(page)
        for session, seqs in self._by_agent.items():  # for those that were never closed
            with access.read() as snapshot:
                for each in find_findings(snapshot, session, seqs, displace=False):
                    (self.for_review if is_tainted(each) else self.proposed).append(each)

    def _note_agents(self, record: Record) -> None:
        if record.session and record.source.kind == "agent" and record.type in Episodes.types:
            self._by_agent[record.session].append(record.seq)

    def _read_the_past(self) -> None:
        """Take statements from the turns that an earlier release dreamt over."""
        for seqs in batches(range(1, self._mark.through + 1), _PAGE):
            with self._access.read() as snapshot:
                for record in records.load(snapshot, seqs):
                    if record.live:
                        self._note_agents(record)
                        self.proposed += self._statements.find(snapshot, record, Reading())

    def _pages(self) -> Iterator[list[Record]]:
        """Turns that were left unread come first; one that was approved late, at its approval."""
        waiting = list(self._mark.unread)
        for start in range(self._mark.through + 1, self._through + 1, _PAGE):
            seqs = range(start, min(start + _PAGE, self._through + 1))
            with self._access.read() as snapshot:
                for event in snapshot.events_by_seq(seqs).values():
                    if event.type == APPROVED and event.payload:
                        waiting += [s for s in event.payload["seqs"] if s <= self._mark.through]
                page = records.load(snapshot, sorted({*waiting, *seqs}))
            waiting = []
            yield [record for record in page if record.live]

    def _scan_page(self, page: Sequence[Record]) -> None:
        turns = []
        for record in page:
            self._note_agents(record)
            if record.type == OUTCOME_RECORDED:
                self.task_keys[task_key(record.data["task"])] = None
            elif record.type == fact_writes.ADDED:
                self._note_entities(record.data, record)
            elif record.type in Episodes.types and record.trust == Trust.UNTRUSTED:
                self.untrusted += 1
            elif is_speech(record):
                turns.append(record)
            if record.type in (*Episodes.types, OUTCOME_RECORDED):
                self.last_input = max(self.last_input, record.seq)
        if turns:
            self._read(turns)

    def _read(self, turns: list[Record]) -> None:
        # A reply is read for its promises alone: what it states, it recalled or made up.
        stating = {turn.seq: turn for turn in turns if turn.data.get("role") != "assistant"}
        readings = self.reader.read(list(stating.values()))
        with self._access.read() as snapshot:
            for turn in turns:
                self.turns += 1
                reading = readings.get(turn.seq, Reading())
                self.proposed += self._intents.find(snapshot, turn, reading)
                if turn.seq in stating:
                    self.spoken.append(turn)
                    facts = list(self._facts.find(snapshot, turn, reading))
                    said = list(self._statements.find(snapshot, turn, reading))
                    self.proposed += [*facts, *_joined(said, facts)]
                    for fact in facts:
                        self._note_entities(fact.write.data, turn)

    def _note_entities(self, fact: Mapping[str, Any], record: Record) -> None:
        for name in (fact.get("subject"), fact.get("object")):
            if isinstance(name, str):
                self.named.setdefault(name, record)


def _too_many_rules(
    access: Access, snapshot: Snapshot, proposed: Sequence[ProposedWrite]
) -> Iterator[str]:
    """A warning, if the rules that hold and those proposed would outgrow their room."""
    room = int(_USUAL_BUDGET * profile.RULES_SHARE)
    ranked = profile.most_important(snapshot, profile.ALWAYS_SHOWN, room)
    held = profile.filling(snapshot, ranked, room)
    said = [record.data for record in held] + [each.write.data for each in proposed]
    texts = {data["text"] for data in said if data.get("category") in profile.ALWAYS_SHOWN}
    if sum(access.store.count_tokens(text) + profile.TOKENS_OF_AN_ID for text in texts) > room:
        yield (
            f"The rules and constraints no longer all fit in a context of {_USUAL_BUDGET:,} "
            "tokens. End or shorten some, or give contexts a larger budget."
        )


def _joined(said: list[ProposedWrite], facts: list[ProposedWrite]) -> Iterator[ProposedWrite]:
    """A statement joins the proposal of a fact that it states, so that one decision covers both.

    One that ends a statement keeps its own proposal, whose text says so.
    """
    ending = {each.text for each in said if each.write.type == profile.ENDED}
    for each in said:
        fact = next(
            (f for f in facts if f.evidence[0].quote.strip() in each.evidence[0].quote), None
        )
        if fact and each.text not in ending:
            yield replace(each, kind=fact.kind, text=fact.text, evidence=())
        else:
            yield each


def _read_back(access: Access, snapshot: Snapshot, id: str) -> Dream:
    """An applied dream. It keeps no text of its own, so what was since erased is not in it."""
    marks = bookkeeping.dream_records(snapshot, id)
    if not marks:
        raise NotFound(f"this scope has no applied dream {brief(id)}")
    found = [_proposal(access, snapshot, r) for r in proposals.written_by(snapshot, id)]
    whole = any("through" in mark.data for mark in marks)
    return Dream(access, id, marks[-1].recorded_at, found, whole)


def _proposal(access: Access, snapshot: Snapshot, record: Record) -> Proposal:
    describe = access.store.gate.register.describe
    sources = records.find(snapshot, [ref.id for ref in record.lineage.derived_from])
    evidence = tuple(Evidence(r.id, r.at, text) for r in sources if (text := describe(r)))
    kind = _PROPOSAL_KINDS[record.type.partition(".")[0]]
    return proposals.status_of(Proposal(record.id, kind, describe(record), evidence), [record])
