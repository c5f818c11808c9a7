"""Close a session: take its statements and findings, and write a cited note per trust level."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from evoca.base.private import MARK
from evoca.base.trust import EVOCA, Trust
from evoca.core.gate import records, taint
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Record, Write
from evoca.core.gate.register import retraction_write
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import to_column
from evoca.dreaming import proposals
from evoca.dreaming.findings import find_findings
from evoca.dreaming.reader import Reader
from evoca.dreaming.statements import StatementFinder
from evoca.kinds.bookkeeping import Reading, recorded_readings
from evoca.kinds.episodes import NOTE_WRITTEN, is_speech, notes_of, turn_seqs
from evoca.language import mentions
from evoca.retrieval.context.layout import NOTE_WRITER
from evoca.sessions import extracts
from evoca.sessions.extracts import Extract

MAX_LINES = 8
MAX_TOPICS = 6

_RECENT_TURNS = 50
_LATEST_PROMPTS = 3


def close(access: AgentAccess, note: str | None) -> None:
    """Bring the session's notes up to date. `note`, the agent's own, stands for its trust level."""
    with access.read() as snapshot:
        turns = _turns_to_note(snapshot, access.session, notes_of(snapshot, access.session))
    readings = Reader(access).read_or_warn(turns)
    _take_statements(access, turns, readings)
    # Most closings of a session that was only read change nothing, and need no lock.
    with access.read() as snapshot:
        changes, head = _changes(access, snapshot, note, readings), snapshot.head
    if changes:
        with access.transaction() as tx:
            if (tx.head.uid, tx.head.seq) != (head.uid, head.seq):
                changes = _changes(access, tx, note, readings)
            access.store.gate.submit(tx, changes)


def take_latest_statements(access: AgentAccess) -> None:
    """Take the statements and findings since the last few prompts, and write no note."""
    with access.read() as snapshot:
        prompts = snapshot.sql.column(
            """SELECT seq FROM turns WHERE scope = ? AND session = ? AND role = 'user'
            ORDER BY seq DESC LIMIT ?""",
            *(snapshot.scope, to_column(access.session), _LATEST_PROMPTS),
        )
        seqs = turn_seqs(snapshot, access.session, after=min(prompts, default=1) - 1)
        turns = [turn for turn in records.load(snapshot, seqs) if turn.live and is_speech(turn)]
    _take_statements(access, turns, {})


def _take_statements(
    access: AgentAccess, turns: Sequence[Record], readings: Mapping[int, Reading]
) -> None:
    """What the policy refuses must not stop a closing. The next dream reports it."""
    finder = StatementFinder()
    with access.read() as snapshot:
        found = [
            proposed
            for turn in turns
            for proposed in finder.find(snapshot, turn, readings.get(turn.seq, Reading()))
        ]
        found += find_findings(snapshot, access.session, [t.seq for t in turns], displace=True)
        chosen = proposals.group_into_proposals(snapshot, found)
    proposals.apply_proposals(access, None, chosen)


def _changes(
    access: AgentAccess, snapshot: Snapshot, note: str | None, readings: Mapping[int, Reading]
) -> list[Write]:
    session = access.session
    earlier = notes_of(snapshot, session)
    turns = _turns_to_note(snapshot, session, earlier)
    found = extracts.found_in(turns, {**recorded_readings(snapshot, turns), **readings})
    reply = _last_report(snapshot, session)
    if reply and all(each.seq != reply.seq or each.label == "resolved" for each in found):
        found += extracts.result(reply)
    drafts = _drafts(session, turns, found)
    for given in earlier:
        if not given.lineage.derived_from and not _turns_since(snapshot, session, [given]):
            drafts.pop(given.trust, None)  # the agent's own note stands until more is said
    if note is not None:
        level = Trust.UNTRUSTED if taint.is_tainted(snapshot, session) else Trust.AGENT
        drafts[level] = access.stamp(Write(NOTE_WRITTEN, {"text": note}))
    return _new_versions(drafts, earlier)


def _last_report(snapshot: Snapshot, session: str) -> Record | None:
    """The session's last turn, if it is the agent's reply to a tool's result."""
    last = records.load(snapshot, turn_seqs(snapshot, session)[-2:])
    reports = [turn.data["role"] for turn in last] == ["tool", "assistant"]
    return last[-1] if reports and is_speech(last[-1]) else None


def _turns_since(snapshot: Snapshot, session: str, notes: Sequence[Record]) -> list[int]:
    return turn_seqs(snapshot, session, after=max((note.seq for note in notes), default=0))


def _turns_to_note(snapshot: Snapshot, session: str, notes: Sequence[Record]) -> list[Record]:
    """What is new, what the notes already quote, and the latest turns: not the whole session."""
    cited = records.find(snapshot, [ref.id for note in notes for ref in note.lineage.derived_from])
    seqs = {
        *_turns_since(snapshot, session, notes),
        *turn_seqs(snapshot, session)[-_RECENT_TURNS:],
        *(turn.seq for turn in cited),
    }
    return [t for t in records.load(snapshot, sorted(seqs)) if t.live and is_speech(t)]


def _drafts(session: str, turns: list[Record], found: list[Extract]) -> dict[Trust, Write]:
    """A note for each trust level that has something to note. The user's are the main ones."""
    by_trust = groupby(sorted(turns, key=lambda turn: turn.trust), key=lambda turn: turn.trust)
    has_user = any(turn.trust >= Trust.USER for turn in turns)
    drafts = {
        trust: _note_write(session, list(group), found, is_main=trust >= Trust.USER or not has_user)
        for trust, group in by_trust
    }
    return {trust: draft for trust, draft in drafts.items() if draft}


def _subjects(turns: list[Record], *, is_main: bool) -> dict[str, int]:
    """Names and topics, each with its first turn. Unless `is_main`, one must recur to count."""
    texts = {turn.seq: MARK.sub(".", turn.data["text"]) for turn in turns}
    names, topics = mentions.tally(texts, mentions.names_by_key, mentions.topics_by_key)
    tallies = [*names[: MAX_TOPICS // 2], *topics]
    subjects: dict[str, int] = {}
    for tally in sorted(tallies, key=lambda tally: -len(tally.places)):
        is_new = not any(tally.name.lower() in other.lower().split() for other in subjects)
        if is_new and len(subjects) < MAX_TOPICS and (is_main or len(tally.places) > 1):
            subjects[tally.name] = tally.places[0]
    return subjects


def _note_write(
    session: str, turns: list[Record], found: list[Extract], *, is_main: bool
) -> Write | None:
    by_seq = {turn.seq: turn for turn in turns}
    ours = [extract for extract in found if extract.seq in by_seq]
    chosen = extracts.choose(ours, by_seq, lambda some: len(some) <= MAX_LINES)
    subjects = _subjects(turns, is_main=is_main)
    lines = [f"Topics: {', '.join(subjects)}"] if subjects else []
    lines += [f"{extracts.labelled(e, by_seq)} [{by_seq[e.seq].id}]" for e in chosen]
    if not lines:
        return None
    cited = sorted({*subjects.values(), *(extract.seq for extract in chosen)})
    return Write(
        NOTE_WRITTEN,
        {"text": "\n".join(lines)},
        NOTE_WRITER,
        at=turns[-1].at,
        session=session,
        derived_from=tuple(by_seq[seq].id for seq in cited),
        extracted=True,
    )


def _new_versions(drafts: dict[Trust, Write], earlier: Sequence[Record]) -> list[Write]:
    """The writes that replace each earlier note whose draft differs from it."""
    writes = []
    for trust, draft in drafts.items():
        replaced = [note for note in earlier if note.trust == trust]
        if all(note.data["text"] != draft.data["text"] for note in replaced):
            version = max((note.data["version"] for note in replaced), default=0) + 1
            writes += [retraction_write(n.id, source=EVOCA) for n in replaced]
            writes.append(replace(draft, data={**draft.data, "version": version}))
    return writes
