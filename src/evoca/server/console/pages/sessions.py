"""Pages for conversations: the list of sessions, and a transcript with its approval."""

from starlette.responses import Response

from evoca import Scope
from evoca.api.inspector import Inspector
from evoca.server.console.highlighting import Highlighter
from evoca.server.console.notices import Notice
from evoca.server.console.visit import Handler, Visit


def sessions(visit: Visit, scope: Scope) -> Response:
    """The sessions, by when they began, the latest first."""
    found, more = Inspector(scope).sessions(visit.text("q").strip(), visit.page, 25)
    return visit.show("sessions", sessions=found, more=more)


def session(visit: Visit, scope: Scope) -> Response:
    """A transcript. Coming from a hit, it opens at that turn, with the query's words marked."""
    id, turn = visit.name("session"), visit.text("turn")
    transcript = Inspector(scope).transcript(id, visit.page, 50, turn)
    highlight = Highlighter(visit.text("q"))
    return visit.show("session", id=id, transcript=transcript, wanted=turn, highlight=highlight)


def approve_session(visit: Visit, scope: Scope) -> Response:
    """Approve all that the agent wrote in a tainted session."""
    id = visit.name("session")
    scope.review.approve_session(id, by=visit.caller.name)
    return visit.back(
        Notice("Approved what the agent wrote in this session."), "session", session=id
    )


PAGES = [
    Handler("POST", "sessions/approve", "review", approve_session),
    Handler("GET", "sessions", "read", sessions),
    Handler("GET", "session", "read", session),
]
