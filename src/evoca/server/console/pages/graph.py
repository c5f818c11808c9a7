"""Pages for entities: the list of them, and each one's graph and timeline."""

from datetime import date

from starlette.responses import Response

from evoca import InvalidInput, Scope
from evoca.api.inspector import Inspector
from evoca.base.limits import brief
from evoca.kinds.facts.values import predicate_words
from evoca.server.console import drawing
from evoca.server.console.drawing import axis_of, days_of, links_of
from evoca.server.console.rendering import unpack
from evoca.server.console.visit import Handler, Visit

_FACTS = 24
"""As many as can be read in one drawing."""


def entities(visit: Visit, scope: Scope) -> Response:
    """Every entity, the most mentioned first. A search with one result goes straight to it."""
    wanted = visit.text("q").strip()
    found = Inspector(scope).entities(wanted, visit.page, 60)
    if wanted and found.total == 1:
        return visit.go("graph", entity=found.items[0].name)
    return visit.show("entities", entities=found)


def graph(visit: Visit, scope: Scope) -> Response:
    """One entity and its neighbours on a day. By default, that is today."""
    inspector = Inspector(scope)
    # An entity's name may be as long as a fact's value, so it is not checked as other names are.
    name = unpack(visit.text("entity")) or inspector.main_entity()
    if name is None:
        return entities(visit, scope)
    predicate = unpack(visit.text("predicate")) or None
    history = inspector.entity_history(name, predicate, visit.page, _FACTS)
    links = links_of(history.name, history.facts.items, visit.now)
    names = [n for f in history.facts.items for n in (f.subject, f.object) if isinstance(n, str)]
    today = visit.now.toordinal()
    day = _day(visit.text("at")) or today
    return visit.show(
        "graph",
        history=history,
        known=inspector.entities_named({history.name, *names}),
        predicate=predicate,
        words=predicate_words,
        links=links,
        elsewhere=[days_of(*period, visit.now) for period in history.elsewhere],
        day=day,
        today=today,
        axis=axis_of(links, day, today),
        wide=drawing.wide(history.name, links),
        narrow=drawing.narrow(history.name, links),
    )


def _day(text: str) -> int | None:
    try:
        return date.fromisoformat(text).toordinal() if text else None
    except ValueError:
        raise InvalidInput(f"the date must be like 2026-03-02, not {brief(text)}") from None


PAGES = [Handler("GET", "entities", "read", entities), Handler("GET", "graph", "read", graph)]
