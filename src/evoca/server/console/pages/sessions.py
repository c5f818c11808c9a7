"""Pages for reading conversations: the list of sessions, and a transcript."""

from starlette.responses import Response

from evoca import Scope
from evoca.api.inspector import Inspector
from evoca.server.console.highlighting import Highlighter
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


PAGES = [Handler("GET", "sessions", "read", sessions), Handler("GET", "session", "read", session)]
