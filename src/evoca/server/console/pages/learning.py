"""Pages for records and sessions."""

from contextlib import suppress

from starlette.responses import Response

from evoca import Conflict, Held, NotFound, Scope
from evoca.api.inspector import Inspector
from evoca.server.console.notices import Notice
from evoca.server.console.rendering import of_change
from evoca.server.console.visit import Handler, Visit


def record(visit: Visit, scope: Scope) -> Response:
    """One record in full, where it came from and, if it is undecided, the way to decide."""
    id = visit.name("id")
    try:
        lineage = scope.explain(id)
    except NotFound:
        for name in scope.reads:  # a search or a context also shows what shared scopes hold
            with suppress(NotFound):
                visit.caller.scope(name, "read").explain(id)
                return visit.go("record", scope=name, id=id)
        raise
    held: Held | None = None
    if visit.can("review"):
        with suppress(Conflict, NotFound):
            held = scope.review.get(id)
    inspector = Inspector(scope)
    change = of_change(held, inspector.displaced_by(held)) if held else []
    details = inspector.record_details(id)
    return visit.show("record", record=lineage, held=held, change=change, details=details)


def sessions(visit: Visit, scope: Scope) -> Response:
    """The sessions, newest first."""
    found, more = Inspector(scope).sessions(visit.text("q").strip(), visit.page, 25)
    return visit.show("sessions", sessions=found, more=more)


def session(visit: Visit, scope: Scope) -> Response:
    """A transcript, with each turn's source and trust."""
    id = visit.name("session")
    transcript = Inspector(scope).transcript(id, visit.page, 50)
    return visit.show("session", id=id, transcript=transcript)


def approve_session(visit: Visit, scope: Scope) -> Response:
    """Approve all that the agent wrote in a tainted session."""
    id = visit.name("session")
    scope.review.approve_session(id, by=visit.caller.name)
    return visit.back(
        Notice("Approved what the agent wrote in this session."), "session", session=id
    )


PAGES = [
    Handler("GET", "record", "read", record),
    Handler("GET", "sessions", "read", sessions),
    Handler("GET", "session", "read", session),
    Handler("POST", "sessions/approve", "review", approve_session),
]
