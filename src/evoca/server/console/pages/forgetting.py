"""Forgetting: a page that shows what would go and what would stay, and the act itself."""

from starlette.responses import Response

from evoca import Conflict, Erasure, Scope
from evoca.api.mending import Mender
from evoca.base.text import plural
from evoca.server.console.notices import Notice
from evoca.server.console.visit import Handler, Visit

_MOST_SHOWN = 100


def preview(visit: Visit, scope: Scope) -> Response:
    """What forgetting a record, and any that were ticked beside it, would erase and leave."""
    return _show(visit, scope, scope.forget(*_chosen(visit), dry_run=True))


def forget(visit: Visit, scope: Scope) -> Response:
    """Erase the records, unless more would go than the preview showed."""
    ids = _chosen(visit)
    try:
        erased = scope.forget(*ids, seen=visit.field("seen").split())
    except Conflict:
        changed = "memory has changed since that preview, so nothing was forgotten. Look again"
        return _show(visit, scope, scope.forget(*ids, dry_run=True), changed)
    if not erased.records:
        return _show(visit, scope, erased)
    return visit.go("record", erasure_notice(visit, scope, erased), id=ids[0])


def erasure_notice(visit: Visit, scope: Scope, erased: Erasure) -> Notice:
    """What went, and what stays. It quotes nothing, which the browser's history would keep."""
    said = [f"Forgot {plural(erased.records, 'record')}."]
    if staying := _staying(visit, scope, erased):
        said.append(f"Some of the words remain in {plural(len(staying), 'other record')}.")
    said += [f"Note that {each}." for each in visit.caller.disclosed_erasure(erased).leftovers]
    return Notice(" ".join(said), "warn" if said[1:] else "good")


def _chosen(visit: Visit) -> list[str]:
    """The record's id, and those that were ticked. A value may hold several, with spaces."""
    also = " ".join(visit.request.query_params.getlist("also")).split()
    return list(dict.fromkeys([visit.name("id"), *also]))


def _staying(visit: Visit, scope: Scope, erasure: Erasure) -> dict[str, str]:
    """By id, the scope of each record that keeps some of the words, if the token covers it."""
    holders = {h.id: h.scope for h in visit.caller.disclosed_erasure(erasure).holders}
    return dict.fromkeys(erasure.sources, scope.name) | holders


def _show(visit: Visit, scope: Scope, planned: Erasure, problem: str | None = None) -> Response:
    ids, staying, mender = _chosen(visit), _staying(visit, scope, planned), Mender(scope)
    here = [id for id, name in staying.items() if name == scope.name]
    going = sorted((entry.id for entry in planned.preview), key=lambda id: id not in ids)
    return visit.show(
        "forget",
        409 if problem else 200,
        id=ids[0],
        also=" ".join(ids[1:]),
        planned=planned,
        going=mender.mentions(going),
        staying=mender.mentions(here[:_MOST_SHOWN]),
        unlisted=len(here[_MOST_SHOWN:]),
        elsewhere={id: name for id, name in staying.items() if name != scope.name},
        seen=" ".join(going),
        problem=problem,
    )


PAGES = [Handler("GET", "forget", "write", preview), Handler("POST", "forget", "write", forget)]
