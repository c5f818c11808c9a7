"""The review queue, and a reviewer's decisions."""

from starlette.responses import Response

from evoca import Scope
from evoca.api.inspector import Inspector
from evoca.server.console.notices import Notice
from evoca.server.console.rendering import of_change
from evoca.server.console.visit import Handler, Visit


def review_queue(visit: Visit, scope: Scope) -> Response:
    """The held writes, oldest first, each with what approving it would change."""
    inspector, kind = Inspector(scope), visit.text("kind")
    held, kinds = inspector.held(kind, visit.page, 15)
    changes = {each.id: of_change(each, inspector.displaced_by(each)) for each in held.items}
    kind = kind if kind in kinds else ""  # its last write may just have been decided
    return visit.show("review", held=held, changes=changes, kinds=kinds, kind=kind)


def approve(visit: Visit, scope: Scope) -> Response:
    """Put a write in effect, reworded if the form gives a text."""
    text = visit.field("text") if "text" in visit.form else None
    receipt = scope.review.approve(visit.name("id"), by=visit.caller.name, text=text)
    return visit.back(Notice("Approved."), "record", id=receipt.id)


def reject(visit: Visit, scope: Scope) -> Response:
    """Keep a write out."""
    scope.review.reject(visit.name("id"), by=visit.caller.name)
    return visit.back(Notice("Rejected. It stays out of memory."), "review")


PAGES = [
    Handler("GET", "review", "review", review_queue),
    Handler("POST", "review/approve", "review", approve),
    Handler("POST", "review/reject", "review", reject),
]
