"""What follows a change to a fact, a statement, a block, an intent or a skill, and its undoing."""

from collections.abc import Sequence

from starlette.responses import Response

from evoca import Receipt, Scope
from evoca.api.mending import Mender
from evoca.server.console.notices import Notice, quoted
from evoca.server.console.visit import Visit


def reversible(visit: Visit, receipts: Sequence[Receipt], done: str, record: str = "") -> Notice:
    """The notice of a change, with its Undo. From a record's page, that leads to `record`."""
    ids = " ".join(each.id for each in receipts)
    return Notice.of(receipts, done, visit.url("changes/undo", ids=ids, id=record))


def onward(visit: Visit, notice: Notice, record: str) -> Response:
    """Back to the list that the form was on or, from a record's page, to the version in effect."""
    if visit.place.startswith("record?"):
        return visit.go("record", notice, id=record)
    return visit.back(notice, "record", id=record)


def undo(visit: Visit, scope: Scope) -> Response:
    """Take back a change that was made in the console."""
    mender, ids = Mender(scope), visit.name("ids").split()
    changes = ", ".join(quoted(each.text) for each in mender.mentions(ids[:3]))
    notice = Notice.of(mender.take_back(ids, visit.source), f"Undone: {changes}.")
    return onward(visit, notice, visit.name("id")) if visit.text("id") else visit.back(notice)
