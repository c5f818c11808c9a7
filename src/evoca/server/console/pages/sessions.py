"""Pages for conversations: the list of sessions, and a transcript with its approval."""

from starlette.responses import Response

from evoca import Scope
from evoca.api.inspector import Inspector
from evoca.api.mending import Mender
from evoca.base.text import plural
from evoca.server.console.highlighting import Highlighter
from evoca.server.console.notices import Notice
from evoca.server.console.pages.review import undo_address
from evoca.server.console.visit import Handler, Visit

_NONE_LEFT = Notice("Nothing that the agent wrote here still waits for approval.")


def sessions(visit: Visit, scope: Scope) -> Response:
    """The sessions, by when they began, the latest first."""
    found, more = Inspector(scope).sessions(visit.text("q").strip(), visit.page, 25)
    return visit.show("sessions", sessions=found, more=more)


def session(visit: Visit, scope: Scope) -> Response:
    """A transcript. Coming from a hit, it opens at that turn, with the query's words marked."""
    id, turn = visit.name("session"), visit.text("turn")
    transcript = Inspector(scope).transcript(id, visit.page, 50, turn)
    on_the_page = {said.id for said in transcript.turns.items} | {n.id for n in transcript.notes}
    return visit.show(
        "session",
        id=id,
        transcript=transcript,
        wanted=turn,
        highlight=Highlighter(visit.text("q")),
        also_waiting=Mender(scope).mentions(
            each for each in transcript.unapproved if each not in on_the_page
        ),
    )


def approve_session(visit: Visit, scope: Scope) -> Response:
    """Approve all that the agent wrote in a tainted session, unless it has written more since."""
    id, seen = visit.name("session"), visit.field("seen").split()
    approved = scope.review.approve_session(id, by=visit.caller.name, seen=seen)
    words = f"Approved {plural(len(approved), 'write')} of the agent's."
    notice = Notice(words, undo=undo_address(visit, scope, approved))
    return visit.back(notice if approved else _NONE_LEFT, "session", session=id)


PAGES = [
    Handler("POST", "sessions/approve", "review", approve_session),
    Handler("GET", "sessions", "read", sessions),
    Handler("GET", "session", "read", session),
]
