"""Where a visit begins: the list of scopes, and one scope at a glance."""

from starlette.responses import Response

from evoca import Scope
from evoca.api.inspector import Inspector, paged
from evoca.api.mending import Mender
from evoca.api.reviewing import Reviewing
from evoca.core.gate.register import DECISIONS
from evoca.language.terms import fold
from evoca.server.console.visit import Handler, Visit

_EVENTS = 15


def home(visit: Visit) -> Response:
    """The list of scopes or, if the token covers just one, its overview."""
    names = visit.caller.scopes()
    return visit.go("overview", scope=names[0]) if len(names) == 1 else scopes(visit)


def scopes(visit: Visit) -> Response:
    """The scopes that the token covers."""
    wanted = fold(visit.text("q").strip())
    names = [name for name in visit.caller.scopes() if wanted in fold(name)]
    return visit.show("scopes", names=paged(names, visit.page, 60))


def overview(visit: Visit, scope: Scope) -> Response:
    """What waits for a person, the core blocks, and the ledger from its newest event back."""
    held, due = Inspector(scope).waiting()
    events = scope.log(limit=_EVENTS, before=visit.number("before", 0) or None)[::-1]
    texts = {each.id: each.text for each in Mender(scope).mentions(e.id for e in events)}
    texts |= {e.id: Reviewing(scope).in_words(e.text) for e in events if e.type in DECISIONS}
    return visit.show(
        "overview",
        scope=scope,
        held=held,
        due=due,
        forgotten=len(scope.forgotten.list()),
        deciding=sum(bool(run.valid_actions) for run in scope.runs.active()),
        conflicts=paged(scope.facts.conflicts(), visit.page, 10),
        blocks=scope.blocks.list(),
        events=events,
        texts=texts,
    )


PAGES = [Handler("GET", "overview", "read", overview)]
