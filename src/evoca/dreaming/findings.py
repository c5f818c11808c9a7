"""Take findings from what the agent said and saved, for a closing session and for a dream alike.

A session has a few places for them. What it gave before competes for those places again, whatever
became of it, so a second closing adds nothing, and dropping one finding does not bring on the next.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from evoca.base.trust import EVOCA, Trust
from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.kind import select_records
from evoca.core.gate.records import Record, Write, drawn_from
from evoca.core.gate.register import retraction_write
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import to_column
from evoca.dreaming.proposals import Evidence, ProposedWrite, extract_write, id_of
from evoca.kinds.bookkeeping import Reading, recorded_readings
from evoca.kinds.episodes import REMEMBERED, is_speech
from evoca.kinds.findings import is_finding
from evoca.kinds.profile import ADDED, DELIBERATE, same_owner, statement_write
from evoca.kinds.reflections import REFLECTED
from evoca.language import findings
from evoca.language.findings import Found
from evoca.language.prose import without_recalled
from evoca.language.terms import search_words

MOST_FINDINGS = 5

_FIXED = 2 * DELIBERATE
_PER_POINT = 6
_PROMPTS_BACK = 5
_COMPARED = 5


@dataclass(frozen=True, slots=True)
class _Candidate:
    origin: Record
    text: str
    rank: int
    write: Write


def find_findings(
    snapshot: Snapshot, session: str, seqs: Collection[int], *, displace: bool
) -> list[ProposedWrite]:
    """The new findings of a session, from its replies among `seqs` and from all that it saved.

    With every place taken, a stronger one may `displace` one that nobody has approved.
    """
    # SQLite takes the session's index only for `s`, of which nothing outside the index is asked.
    saved = select_records(
        snapshot,
        """SELECT s.seq FROM records s CROSS JOIN records r CROSS JOIN events e
        WHERE s.scope = ? AND s.session = ? AND r.scope = s.scope AND r.seq = s.seq
        AND e.scope = s.scope AND e.seq = s.seq AND r.origin = 'agent' AND e.type IN (?, ?, ?)
        ORDER BY s.seq""",
        *(to_column(session), REMEMBERED, REFLECTED, ADDED),
    )
    notes = [record for record in saved if record.type == REMEMBERED and record.live]
    candidates = list(_Exchanges(snapshot, session).candidates(seqs, notes))
    if not candidates:
        return []
    earlier = _earlier(snapshot, saved)
    said = [record.data["text"] for record in earlier]
    said += [record.data["lesson"] for record in saved if record.type == REFLECTED]
    known = {record.id for record in saved}
    places: list[tuple[int, Record | _Candidate]] = [
        (_rank(r.data["importance"], r.trust) if displace else _FIXED, r) for r in earlier
    ]
    for each in sorted(candidates, key=lambda each: (-each.rank, -each.origin.seq)):
        if sum(rank >= each.rank for rank, _ in places) >= MOST_FINDINGS:
            break
        is_said = any(findings.repeats(each.text, text) for text in said)
        if not (is_said or id_of(snapshot, each.write) in known or _is_recalled(snapshot, each)):
            places.append((each.rank, each))
            said.append(each.text)
    ranked = [each for _, each in sorted(places, key=lambda place: -place[0])]
    new = [each for each in ranked[:MOST_FINDINGS] if isinstance(each, _Candidate)]
    proposed = [_proposed(each) for each in new]
    # A retraction joins a new finding's proposal, so that neither is made without the other.
    return proposed + [
        replace(proposed[0], write=retraction_write(old.id, source=EVOCA))
        for old in ranked[MOST_FINDINGS:]
        if proposed and isinstance(old, Record) and old.standing in ("stored", "held")
    ]


class _Exchanges:
    """A session's prompts and its work with tools. Evoca's own tools are no work."""

    def __init__(self, snapshot: Snapshot, session: str) -> None:
        self._snapshot, self._session = snapshot, session
        rows = snapshot.sql.rows(
            """SELECT seq, role FROM turns WHERE scope = ? AND session = ? AND shelf IS NOT NULL
            ORDER BY seq""",
            snapshot.scope,
            to_column(session),
        )
        self._prompts, self._work, self._replies = (
            [seq for seq, role in rows if role == wanted]
            for wanted in ("user", "tool", "assistant")
        )

    def candidates(self, seqs: Collection[int], notes: Sequence[Record]) -> Iterator[_Candidate]:
        """What could be kept of the replies among `seqs`, and of the remembered `notes`."""
        for note in notes:
            text = without_recalled(note.data["text"]).strip()
            is_short = 0 < len(text) <= findings.LONGEST
            for found in (
                [Found(text, 0)] if is_short else findings.find_findings(text, worked=True)
            ):
                yield from self._candidate(note, found.text, DELIBERATE)
        turns = records.load(self._snapshot, sorted(set(self._replies).intersection(seqs)))
        replies = [turn for turn in turns if turn.source.kind == "agent"]
        readings = recorded_readings(self._snapshot, replies) if self._work else {}
        for reply in replies:
            work, prompt = _last(self._work, reply.seq), _last(self._prompts, reply.seq)
            # An answer to a later question may still rest on the work; talk long after it does not.
            worked = work > _last(self._prompts, prompt)
            picked = [(h.start, h.end) for h in readings.get(reply.seq, Reading()).highlights]
            for found in findings.find_findings(reply.data["text"], worked=worked, picked=picked):
                # What is said between two calls is a guess more often than the last word is.
                points = found.points - (work < prompt) - self._is_midway(reply.seq)
                if points > 1:
                    importance = min(points * _PER_POINT, DELIBERATE - 1)
                    yield from self._candidate(reply, found.text, importance)

    def _is_midway(self, seq: int) -> bool:
        later = self._work[bisect_left(self._work, seq) :][:1]
        return any(_last(self._prompts, work) < seq for work in later)

    def _candidate(self, origin: Record, text: str, importance: int) -> Iterator[_Candidate]:
        prompt, request = self._request(origin.seq)
        if not findings.is_legible(text + request):
            return
        if prompt and origin.type != REMEMBERED and findings.repeats(text, request):
            return
        write = statement_write(text, "finding", importance=importance)
        write = replace(
            extract_write(origin, write, text),
            session=self._session,
            ceiling=min(origin.trust, Trust.AGENT),
            metadata=origin.metadata or (prompt.metadata if prompt else {}),
        )
        if prompt:
            data = {**write.data, "request": request}
            write = replace(write, data=data, derived_from=(prompt.id, origin.id))
        if origin.trust == Trust.UNTRUSTED:  # no other session can offer the same words again
            write = replace(write, key=f"finding/{' '.join(search_words(text))}")
        yield _Candidate(origin, text, _rank(importance, write.ceiling), write)

    def _request(self, seq: int) -> tuple[Record | None, str]:
        """The last prompt before `seq` that asked for something, and its opening."""
        for before in self._prompts[: bisect_left(self._prompts, seq)][: -_PROMPTS_BACK - 1 : -1]:
            for prompt in filter(is_speech, records.load(self._snapshot, [before])):
                if prompt.trust >= Trust.AGENT and (
                    request := findings.short_request(prompt.data["text"])
                ):
                    return prompt, request
        return None, ""


def is_tainted(proposed: ProposedWrite) -> bool:
    """Whether a proposed finding quotes untrusted text, and so will be held."""
    return proposed.write.ceiling == Trust.UNTRUSTED


def _rank(importance: int, trust: Trust) -> int:
    """A tainted finding never takes a clean one's place, and nothing takes an approved one's."""
    return _FIXED if trust > Trust.AGENT else importance + DELIBERATE * (trust == Trust.AGENT)


def _proposed(candidate: _Candidate) -> ProposedWrite:
    evidence = Evidence(candidate.origin.id, candidate.origin.at, candidate.text)
    return ProposedWrite("statement", f"finding: {candidate.text}", candidate.write, (evidence,))


def _last(seqs: Sequence[int], before: int) -> int:
    place = bisect_left(seqs, before)
    return seqs[place - 1] if place else 0


def _earlier(snapshot: Snapshot, saved: Sequence[Record]) -> list[Record]:
    """The findings that the session has given, less those of a turn that was taken back."""
    taken = [(record, id) for record in saved if is_finding(record) and (id := drawn_from(record))]
    gone = {r.id for r in records.find(snapshot, [id for _, id in taken]) if r.retractions}
    return [record for record, id in taken if id not in gone]


def _is_recalled(snapshot: Snapshot, candidate: _Candidate) -> bool:
    """Whether it says again what memory held before, as a reply does that uses its context."""
    wanted = index.Filter(index.partitions(["statement", "reflection"], Trust.AGENT))
    matches = index.Search(snapshot, candidate.text, wanted).best(_COMPARED)
    return any(
        findings.repeats(candidate.text, record.data.get("lesson") or record.data["text"])
        and same_owner(record.metadata, candidate.write.metadata)
        for record in records.load(snapshot, [match.seq for match in matches])
    )
