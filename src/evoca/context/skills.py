"""The section of skills: names and descriptions only. The agent reads a body when it needs one."""

from evoca import index
from evoca.context.model import Candidate, Item, Request, Section
from evoca.gate import records
from evoca.gate.records import Record
from evoca.kinds.outcomes import score_of
from evoca.kinds.skills.tables import approved_seqs, current_seqs, summary
from evoca.ledger.snapshot import Snapshot
from evoca.text.tasks import is_common, task_terms
from evoca.trust import Trust

SKILLS = 5
SHARE = 0.15

_CANDIDATES = 50
_SHORT_QUERY = 3


def relevant_skills(request: Request) -> Section:
    """The current skills that suit the query or, with no query, the newest."""
    snapshot = request.snapshot
    current = current_seqs(snapshot)
    if request.query and current:
        found = _suited(snapshot, request.query, current)
        total = len(found)
    else:
        found, total = records.load(snapshot, sorted(current, reverse=True)[:SKILLS]), len(current)
    return Section(
        "Skills: read one by its name before following it",
        [_candidate(snapshot, record) for record in found[:SKILLS]],
        share=SHARE,
        beyond=max(total - SKILLS, 0),
        longest=max(int(request.budget * SHARE) // 2, 60),
    )


def _suited(snapshot: Snapshot, query: str, current: list[int]) -> list[Record]:
    past = set(approved_seqs(snapshot)).difference(current)
    wanted = index.Filter(index.shelves(["skill"], Trust.OPERATOR), exclude=past)
    matches = index.Search(snapshot, query, wanted).best(_CANDIDATES)
    asked = set(task_terms(query))
    found = records.load(snapshot, [match.seq for match in matches])
    return [record for record in found if _suits(record, asked)]


def _suits(record: Record, asked: set[str]) -> bool:
    """A telling word is enough in its name or in a short query; otherwise it takes two words."""
    named = asked.intersection(task_terms(record.data["name"]))
    shared = named | asked.intersection(task_terms(record.data["description"]))
    telling = {term for term in shared if not is_common(term)}
    if not telling:
        return len(named) > 1
    return len(shared) > 1 or bool(named) or len(asked) <= _SHORT_QUERY


def _candidate(snapshot: Snapshot, record: Record) -> Candidate:
    remark = "flagged: it keeps failing" if score_of(snapshot, record.id).flagged else ""
    return Candidate(Item.of(record, "skill", summary(record)), lambda shown: remark)
