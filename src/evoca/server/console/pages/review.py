"""The review queue, and a reviewer's decisions. Each names the writes that its page showed."""

from collections import Counter
from contextlib import suppress

from starlette.responses import Response

from evoca import Conflict, Forgetting, InvalidInput, NotFound, Receipt, Scope
from evoca.api.reviewing import Reviewing
from evoca.base.text import plural
from evoca.server.console.notices import Notice, quoted
from evoca.server.console.pages.forgetting import erasure_notice
from evoca.server.console.pages.undoing import onward
from evoca.server.console.visit import Handler, Visit

_CARDS = 25
_MOST_UNDONE = 100
"""Their ids travel in an address."""


def review_queue(visit: Visit, scope: Scope) -> Response:
    """The held writes, oldest first, each with what approving it would change."""
    kind, source = visit.text("kind"), visit.name("source") if visit.text("source") else ""
    queue = Reviewing(scope).queue(kind, source, visit.page, _CARDS)
    return visit.show(
        "review",
        queue=queue,
        forgotten=scope.forgotten.list(),
        # The last write of either may just have been decided.
        kind=kind if kind in queue.kinds else "",
        source=source if source in queue.sources else "",
    )


def review_everywhere(visit: Visit, scope: Scope) -> Response:
    """The held writes of every scope that the token covers."""
    page = visit.caller.held_writes(_CARDS, visit.text("cursor") or None)
    cards = [
        (each.scope, Reviewing(visit.caller.scope(each.scope, "review")).card(each.held.id))
        for each in page.items
    ]
    return visit.show("review-everywhere", cards=cards, next=page.next)


def approve(visit: Visit, scope: Scope) -> Response:
    """Put a write in effect, reworded if the form's text is no longer the one that it was given."""
    id, text = visit.name("id"), visit.field("text")
    is_reworded = "text" in visit.form and text.strip() != visit.field("was").strip()
    if is_reworded and not text.strip():
        problem = "Nothing was approved: the wording is empty. To keep it out, reject it."
        return visit.back(Notice(problem, "warn"), "review")
    try:
        receipt = scope.review.approve(id, by=visit.caller.name, text=text if is_reworded else None)
    except Conflict:
        return _too_late(visit, scope, id, "approved")
    except InvalidInput as error:
        return visit.back(Notice(f"Nothing was approved: {error}.", "warn"), "review")
    but = _caveat(visit, receipt)
    what = quoted(Reviewing(scope).standing(receipt.id)[1])
    words = f"Approved {what}{' as you reworded it' * is_reworded}{but}."
    notice = Notice(words, "warn" if but else "good", undo_address(visit, scope, [receipt]))
    return onward(visit, notice, receipt.id)


def reject(visit: Visit, scope: Scope) -> Response:
    """Keep a write out."""
    id = visit.name("id")
    try:
        scope.review.reject(id, by=visit.caller.name)
    except Conflict:
        return _too_late(visit, scope, id, "rejected")
    what = quoted(Reviewing(scope).standing(id)[1])
    return visit.back(Notice(f"Rejected {what}. It stays out of memory."), "review")


def decide_ticked(visit: Visit, scope: Scope) -> Response:
    """Approve or reject the writes that were ticked, and no other, whatever has come since."""
    decision, by = visit.field("decision"), visit.caller.name
    if decision not in ("approved", "rejected"):
        raise InvalidInput("say whether the ticked writes are approved or rejected")
    if not (ticked := list(dict.fromkeys(visit.form.get("id", [])))):
        return visit.back(Notice("Nothing was decided: tick a write first.", "warn"), "review")
    approved: list[Receipt] = []
    for id in ticked:
        with suppress(Conflict, NotFound):
            if decision == "approved":
                approved.append(scope.review.approve(id, by=by))
            else:
                scope.review.reject(id, by=by)
    standings = Counter(_standing(scope, id) for id in ticked)
    words = [f"{decision.capitalize()} {plural(standings.pop(decision, 0), 'write')}."]
    words += [f"{count} had already been {other}." for other, count in standings.items()]
    if idle := sum(bool(_caveat(visit, receipt)) for receipt in approved):
        words.append(f"{idle} of those approved came too late to change anything.")
    undo = undo_address(visit, scope, approved)
    return visit.back(Notice(" ".join(words), "warn" if words[1:] else "good", undo), "review")


def undo(visit: Visit, scope: Scope) -> Response:
    """Take back approvals, the latest first."""
    ids = visit.text("ids").split()
    returned: set[str] = set()
    for id in reversed(ids):
        with suppress(Conflict):
            returned.update(scope.review.undo(id, by=visit.caller.name))
    if not (own := [id for id in ids if id in returned]):
        raise Conflict("there is no approval left to take back")
    what = plural(len(own), "write") if own[1:] else quoted(Reviewing(scope).standing(own[0])[1])
    drawn = len(returned) - len(own)
    also = f", with {plural(drawn, 'record')} drawn from that" if drawn else ""
    return visit.back(Notice(f"Undone. Back in review: {what}{also}."), "review")


def erase_forgotten(visit: Visit, scope: Scope) -> Response:
    """Erase what a model forgot at its user's request, if that is still what the page showed."""
    # The page lists only the memories. The plan has all that goes with them, and is made first.
    planned = scope.forgotten.erase(_waiting(visit, scope).id, dry_run=True)
    forgetting = _waiting(visit, scope)
    if [record.id for record in forgetting.records] != visit.field("seen").split():
        raise Conflict("more has been forgotten with it since you opened the page")
    erased = scope.forgotten.erase(forgetting.id, seen=[entry.id for entry in planned.preview])
    return visit.back(erasure_notice(visit, scope, erased), "review")


def bring_back(visit: Visit, scope: Scope) -> Response:
    """Put what a model forgot back in effect."""
    ids = scope.forgotten.undo(_waiting(visit, scope).id, by=visit.caller.name)
    return visit.back(Notice(f"Brought back {plural(len(ids), 'record')}."), "review")


def _waiting(visit: Visit, scope: Scope) -> Forgetting:
    id = visit.name("id")
    for forgetting in scope.forgotten.list():
        if forgetting.id == id:
            return forgetting
    raise Conflict("that has already been erased or brought back")


def _too_late(visit: Visit, scope: Scope, id: str, wanted: str) -> Response:
    """The same decision again, as from a double click, is no error. Any other is a `Conflict`."""
    standing, text = Reviewing(scope).standing(id)
    if standing != wanted:
        raise Conflict(f"{quoted(text)} has already been {standing}")
    return visit.back(Notice(f"{quoted(text)} is already {standing}."), "review")


def undo_address(visit: Visit, scope: Scope, approved: list[Receipt]) -> str | None:
    """The address that takes approvals back. A forgetting has a button of its own for that."""
    forgettings = {each.id for each in scope.forgotten.list()}
    ids = [receipt.id for receipt in approved if receipt.id not in forgettings]
    return visit.url("review/undo", ids=" ".join(ids)) if 0 < len(ids) <= _MOST_UNDONE else None


def _standing(scope: Scope, id: str) -> str:
    try:
        return Reviewing(scope).standing(id)[0]
    except NotFound:
        return "forgotten"


def _caveat(visit: Visit, receipt: Receipt) -> str:
    return (receipt.reason or "").removeprefix(f"approved by {visit.caller.name}")


PAGES = [
    Handler("GET", "review", "review", review_queue),
    Handler("GET", "review/everywhere", "review", review_everywhere),
    Handler("POST", "review/approve", "review", approve),
    Handler("POST", "review/reject", "review", reject),
    Handler("POST", "review/ticked", "review", decide_ticked),
    Handler("POST", "forgotten/erase", "write", erase_forgotten),
    Handler("POST", "forgotten/undo", "review", bring_back),
    Handler("POST", "review/undo", "review", undo),
]
