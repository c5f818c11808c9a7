"""The profile's page: the statements that stand, by category, and the form that adds one."""

from collections import Counter

from starlette.responses import Response

from evoca import InvalidInput, PolicyError, Scope
from evoca.api.inspector import paged
from evoca.api.mending import Mender
from evoca.kinds.profile import CATEGORIES
from evoca.language.terms import fold
from evoca.server.console.notices import quoted
from evoca.server.console.pages.undoing import reversible
from evoca.server.console.visit import Handler, Visit

_STATEMENTS = 30


def profile(visit: Visit, scope: Scope) -> Response:
    """The statements that hold, the newest first in each category; or those that have ended."""
    return _show(visit, scope)


def add(visit: Visit, scope: Scope) -> Response:
    """Keep a statement. One that is refused stays in the form."""
    text, category = visit.field("text"), visit.field("category")
    try:
        receipt = scope.profile.add(text.strip(), category=category, source=visit.source)
    except (InvalidInput, PolicyError) as error:
        return _show(visit, scope, str(error), 403 if isinstance(error, PolicyError) else 400)
    done = f"Added the {category} {quoted(text)}."
    return visit.go("profile", reversible(visit, [receipt], done))


def _show(visit: Visit, scope: Scope, problem: str | None = None, status: int = 200) -> Response:
    category, wanted = visit.choice("category", (*CATEGORIES, "ended")), fold(visit.text("q"))
    holding = [each for name in CATEGORIES for each in scope.profile.list(category=name)[::-1]]
    if category == "ended":
        chosen = Mender(scope).ended_statements()
    else:
        chosen = [each for each in holding if category in (None, each.category)]
    found = [each for each in chosen if wanted.strip() in fold(each.text)]
    page = paged(found, visit.page, _STATEMENTS)
    histories = {each.id: scope.profile.history(each.id) for each in page.items}
    return visit.show(
        "profile",
        status,
        statements=page,
        histories=histories,
        category=category,
        counts=Counter(each.category for each in holding),
        problem=problem,
    )


PAGES = [Handler("GET", "profile", "read", profile), Handler("POST", "profile/add", "write", add)]
