"""The section of lessons: the latest from tasks like the one in hand."""

from evoca.context.model import Candidate, Item, Request, Section
from evoca.gate.records import Record
from evoca.kinds.reflections import latest_lessons
from evoca.text.quoting import one_line

LESSONS = 3
SHARE = 0.25


def relevant_lessons(request: Request) -> Section:
    """Newest first. With no query there is no task, and so no lesson."""
    found = latest_lessons(request.snapshot, request.query, LESSONS) if request.query else []
    return Section(
        "Lessons from similar tasks, newest first",
        list(map(_candidate, found)),
        share=SHARE,
        longest=max(int(request.budget * SHARE) // max(len(found), 1), 80),
    )


def _candidate(record: Record) -> Candidate:
    # The lesson comes first, since a cut keeps the opening.
    text = f"{record.data['lesson'].strip()} (Task: {one_line(record.data['task'])})"
    return Candidate(Item.of(record, "reflection", text))
