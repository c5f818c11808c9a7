"""Pages for dreams: previewing one, applying it and undoing it."""

import hashlib
from collections import Counter
from dataclasses import replace

from starlette.responses import Response

from evoca import Dream, InvalidInput, NotFound, Scope
from evoca.api.inspector import paged
from evoca.api.mending import Mender
from evoca.api.reviewing import Reviewing
from evoca.base.text import plural
from evoca.dreaming.proposals import Status
from evoca.server.auth.passes import proof, proves
from evoca.server.console.notices import Notice
from evoca.server.console.visit import Handler, Visit

_DREAMS = 31
_PROPOSALS = 50
_OUTCOMES: dict[Status, str] = {
    "stored": "Applied",
    "quarantined": "Held for review, and not yet in effect:",
    "failed": "The gate refused",
    "skipped": "Dropped",
}


def dreams(visit: Visit, scope: Scope) -> Response:
    """The dreams that were applied, newest first."""
    end = visit.number("page", 1, most=10_000) * _DREAMS
    found = scope.dreams(limit=end + 1)
    shown = [_in_words(scope, dream, 3) for dream in found[end - _DREAMS : end]]
    return visit.show("dreams", dreams=shown, more=len(found) > end)


def past_dream(visit: Visit, scope: Scope) -> Response:
    """What an applied dream wrote, and how each of those records stands now."""
    dream = _in_words(scope, scope.get_dream(visit.name("id")), _PROPOSALS * visit.page)
    proposals, mender = paged(dream.proposals, visit.page, _PROPOSALS), Mender(scope)
    states = {each.id: mender.state(each.id) for each in proposals.items if each.status == "stored"}
    return visit.show(
        "dream",
        dream=dream,
        proposals=proposals,
        standings={id: state.word for id, state in states.items() if state},
    )


def begin_dream(visit: Visit, scope: Scope) -> Response:
    """A dream may pay for a model's reading, so its page opens only for one who asked for it."""
    return _to_preview(visit, scope)


def preview_dream(visit: Visit, scope: Scope) -> Response:
    """What a dream would change now."""
    if not proves(visit.text("asked"), visit.cookie, _preview_use(scope)):
        return visit.go("dreams")
    return _show_preview(visit, scope.dream())


def turn_page(visit: Visit, scope: Scope) -> Response:
    """Another page of a preview, with what has been ticked so far."""
    return _show_preview(visit, scope.dream())


def apply_dream(visit: Visit, scope: Scope) -> Response:
    """Apply what was ticked or, if the dream is still the one that was shown, all of it."""
    dream, ticked = scope.dream(), visit.form.get("proposal", [])
    extent, offered = visit.field("extent"), _proposed_ids(dream)
    if extent not in ("all", "ticked", "ticked-only"):
        raise InvalidInput("say whether to apply all of the dream, or what is ticked")
    if extent != "all" and not ticked:
        return _show_preview(visit, dream, 400, "Nothing was done: tick a proposal first.")
    if not set(ticked) <= set(offered) or (
        extent != "ticked" and visit.field("seen") != _digest(dream)
    ):
        if _was_applied(scope, visit.field("dream"), ticked if extent == "ticked" else []):
            return visit.go("dream", Notice("That was applied already."), id=visit.field("dream"))
        changed = "Memory has changed since this preview. Nothing more was applied; look again."
        return _show_preview(visit, dream, 409, changed)
    if extent == "ticked":
        dream.apply(ticked)
    else:
        dream.apply(skip=set(offered).difference(ticked) if extent == "ticked-only" else ())
    statuses = Counter(proposal.status for proposal in dream.proposals if proposal.id in offered)
    words = " ".join(
        f"{outcome} {plural(statuses[status], 'proposal')}."
        for status, outcome in _OUTCOMES.items()
        if statuses[status]
    )
    if statuses["failed"]:
        # A refused proposal leaves no record, so no later page could say why.
        return _show_preview(visit, dream, 200, words)
    notice = Notice(
        words or "There was nothing to apply.", "warn" if statuses["quarantined"] else "good"
    )
    if _proposed_ids(dream):
        return _to_preview(visit, scope, notice)
    return visit.go("dream", notice, id=dream.id)


def undo_dream(visit: Visit, scope: Scope) -> Response:
    """Retract all that a dream wrote, and what a reviewer reworded of it."""
    dream = scope.get_dream(visit.name("id")).undo()
    words = f"Undone. Retracted {plural(len(dream.proposals), 'record')} that this dream wrote."
    return visit.go("dream", Notice(words), id=dream.id)


def _was_applied(scope: Scope, id: str, ticked: list[str]) -> bool:
    """Whether these proposals, or with none the whole dream, were: as if a form is sent twice."""
    try:
        past = scope.get_dream(id)
    except (InvalidInput, NotFound):
        return False
    standing = {each.id for each in past.proposals if each.status != "undone"}
    return standing.issuperset(ticked) if ticked else past.applied and bool(standing)


def _in_words(scope: Scope, dream: Dream, count: int) -> Dream:
    """The dream, whose first `count` proposals quote the records that they end, and not ids."""
    quoting = Reviewing(scope).in_words
    first = [replace(each, text=quoting(each.text)) for each in dream.proposals[:count]]
    return replace(dream, proposals=[*first, *dream.proposals[count:]])


def _show_preview(
    visit: Visit, dream: Dream, status: int = 200, problem: str | None = None
) -> Response:
    ordered = sorted(dream.proposals, key=lambda proposal: proposal.status != "failed")
    return visit.show(
        "dream-preview",
        status,
        dream=dream,
        proposals=paged(ordered, visit.page, _PROPOSALS),
        offered=len(_proposed_ids(dream)),
        # "Apply all" stands for what the first page was a preview of.
        seen=(problem is None and visit.field("seen")) or _digest(dream),
        ticked=sorted({*visit.form.get("proposal", ())}.intersection(_proposed_ids(dream))),
        problem=problem,
    )


def _to_preview(visit: Visit, scope: Scope, notice: Notice | None = None) -> Response:
    asked = proof(visit.cookie, _preview_use(scope))
    return visit.go("dreams/new", notice, asked=asked, page=visit.text("page"))


def _preview_use(scope: Scope) -> str:
    return f"dream {scope.name!a}"


def _proposed_ids(dream: Dream) -> list[str]:
    return [proposal.id for proposal in dream.proposals if proposal.status == "proposed"]


def _digest(dream: Dream) -> str:
    return hashlib.sha256(" ".join(_proposed_ids(dream)).encode()).hexdigest()


PAGES = [
    Handler("GET", "dreams", "read", dreams),
    Handler("GET", "dream", "read", past_dream),
    Handler("POST", "dreams/new", "write", begin_dream),
    Handler("GET", "dreams/new", "write", preview_dream),
    Handler("POST", "dreams/page", "write", turn_page),
    Handler("POST", "dreams/apply", "write", apply_dream),
    Handler("POST", "dreams/undo", "write", undo_dream),
]
