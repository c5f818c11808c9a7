"""One record's page, and the changes that a person makes to a fact, a statement or a block."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from starlette.responses import Response

from evoca import Conflict, Explanation, InvalidInput, NotFound, PolicyError, Receipt, Scope
from evoca.api.inspector import Inspector, paged
from evoca.api.mending import Mender, RecordState
from evoca.api.reviewing import Card, Reviewing
from evoca.kinds.facts.values import in_words, retyped
from evoca.server.console.highlighting import Highlighter
from evoca.server.console.notices import quoted
from evoca.server.console.pages.undoing import onward, reversible, undo
from evoca.server.console.visit import Handler, Visit
from evoca.server.problems import status_of

_EVIDENCE = 20


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a form was not taken, with what was typed in it, so that nothing is lost."""

    form: str
    cause: str
    typed: str


def record(visit: Visit, scope: Scope) -> Response:
    """One record in full: whether it holds, where it came from, and the ways to change it."""
    id = visit.name("id")
    try:
        return _show(visit, scope, id)
    except NotFound:
        for name in scope.reads:  # a search or a context also shows what shared scopes hold
            with suppress(NotFound):
                visit.caller.scope(name, "read").explain(id)
                return visit.go("record", scope=name, id=id, q=visit.text("q"))
        raise


def edit(visit: Visit, scope: Scope) -> Response:
    """Reword a block or a statement, if the version that was shown is still the present one."""

    def change(id: str, text: str, state: RecordState) -> Response:
        if not state.statement:
            receipt = scope.update(id, text, source=visit.source)
            done = f"Saved {quoted(text)}." if text.strip() else "Emptied the block."
            return _changed(visit, id, [receipt], done, opens=receipt.id)
        category = visit.field("category") or None
        receipt = scope.profile.update(id, text, category=category, source=visit.source)
        return _changed(visit, id, [receipt], f"It now says {quoted(text)}.", opens=receipt.id)

    return _keeping_text(visit, scope, "edit", ("statement.added", "block.set"), change)


def correct(visit: Visit, scope: Scope) -> Response:
    """Say that a fact's value was wrong all along. The new one has the old one's type."""

    def change(id: str, text: str, state: RecordState) -> Response:
        if not state.fact:
            raise Conflict("that fact is no longer in effect")
        value = retyped(text, state.fact.object)
        receipt = scope.facts.correct(id, value, source=visit.source)
        done = f"Corrected {quoted(state.text)}: the value was {quoted(in_words(value))}."
        return _changed(visit, id, [receipt], done, opens=receipt.id)

    return _keeping_text(visit, scope, "correct", ("fact.added", "fact.corrected"), change)


def end(visit: Visit, scope: Scope) -> Response:
    """Say that a statement has stopped holding, or that a fact has, now or on some day."""

    def change(id: str, day: str, state: RecordState) -> Response:
        if state.word not in ("holds", "not yet true", "outranked"):
            raise Conflict(f"it no longer holds: it is {state.word}")
        if state.statement:
            receipt = scope.profile.end(id, source=visit.source)
        else:
            receipt = scope.facts.end(id, day.strip() or None, source=visit.source)
        when = f" on {day}" if day else ""
        return _changed(visit, id, [receipt], f"Ended {quoted(state.text)}{when}.")

    types = ("statement.added", "fact.added", "fact.corrected")
    return _keeping_text(visit, scope, "end", types, change)


def retract(visit: Visit, scope: Scope) -> Response:
    """Say that a fact never was true."""
    id = visit.name("id")
    if (state := Mender(scope).state(id)) and state.word in ("retracted", "corrected"):
        raise Conflict(f"{quoted(state.text)} has been {state.word} already")
    receipt = scope.facts.retract(id, source=visit.source)
    return _changed(visit, id, [receipt], f"Retracted {quoted(scope.get(id).text)}.")


def settle(visit: Visit, scope: Scope) -> Response:
    """Keep one side of a conflict, if its rivals are still those that were shown."""
    id = visit.name("id")
    receipts = scope.facts.settle(id, over=visit.text("over").split(), source=visit.source)
    return _changed(visit, id, receipts, f"Kept {quoted(scope.get(id).text)}.")


def _keeping_text(
    visit: Visit,
    scope: Scope,
    form: str,
    types: Sequence[str],
    change: Callable[[str, str, RecordState], Response],
) -> Response:
    """Make a change or, if it is refused, show the present version with the form as it was."""
    id, text = visit.name("id"), visit.field("text")
    state = Mender(scope).state(id)
    try:
        if state is None:
            raise Conflict("this record has been forgotten")
        if state.type not in types:
            raise InvalidInput(f"a {state.type} record cannot be changed in that way")
        if state.word == "replaced":
            raise Conflict("it has changed since you opened the page")
        return change(id, text, state)
    except (Conflict, InvalidInput, PolicyError) as error:
        if state and state.word in ("replaced", "corrected"):
            id = state.versions[-1].id if state.word == "replaced" else state.changes[0].id
        status = 400 if isinstance(error, InvalidInput) else status_of(error)
        return _show(visit, scope, id, Refusal(form, str(error), text), status)


def _changed(
    visit: Visit, id: str, receipts: Sequence[Receipt], done: str, opens: str | None = None
) -> Response:
    notice = reversible(visit, receipts, done, id)
    return onward(visit, notice, opens if opens and notice.undo else id)


def _show(
    visit: Visit, scope: Scope, id: str, refusal: Refusal | None = None, status: int = 200
) -> Response:
    lineage, inspector, mender = scope.explain(id), Inspector(scope), Mender(scope)
    state = mender.state(id)
    card: Card | None = None
    with suppress(Conflict, NotFound):
        card = Reviewing(scope).card(scope.review.get(id).id)
    return visit.show(
        "record",
        status,
        record=lineage,
        state=state,
        evidence=paged(state.evidence if state else [], visit.page, _EVIDENCE),
        texts={each.id: each.text for each in mender.mentions(_input_ids(lineage))},
        value=in_words(state.fact.object) if state and state.fact else "",
        card=card,
        details=inspector.record_details(id),
        highlight=Highlighter(visit.text("q")),
        refusal=refusal,
    )


def _input_ids(lineage: Explanation) -> Iterator[str]:
    for each in lineage.inputs:
        yield each.id
        yield from _input_ids(each)


PAGES = [
    Handler("GET", "record", "read", record),
    Handler("POST", "record/edit", "write", edit),
    Handler("POST", "record/correct", "write", correct),
    Handler("POST", "record/end", "write", end),
    Handler("POST", "record/retract", "write", retract),
    Handler("POST", "record/settle", "write", settle),
    Handler("POST", "changes/undo", "write", undo),
]
