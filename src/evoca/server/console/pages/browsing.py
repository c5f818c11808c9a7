"""Pages that only read: the scopes, an overview, a search, a context, and the graph."""

from datetime import date

from starlette.responses import Response

from evoca import InvalidInput, Scope
from evoca.api.inspector import Inspector, paged
from evoca.base.limits import brief
from evoca.core.index import KINDS
from evoca.kinds.facts.values import predicate_words
from evoca.language.terms import fold
from evoca.server.console import drawing
from evoca.server.console.drawing import axis_of, links_of
from evoca.server.console.rendering import unpack
from evoca.server.console.visit import Handler, Visit

_EVENTS = 15
MOST_HITS = 200
"""Every page is cut from one ranking of this many, so that no hit is on two pages."""

SIGNALS = {
    "words": "Has the query's words",
    "coverage": "Covers the query's rarer words",
    "several": "Has several of the query's words",
    "question": "Follows a question that matches",
    "before": "The turns before it match",
    "around": "The turns around it match",
    "reply": "The reply to it matches",
    "session": "Its session matches as a whole",
    "session_best": "Its session has a strong match",
    "speaker": "The query names its speaker",
    "own_words": "Said by the one asked about",
    "summary": "An answer, for a summary",
    "date": "Said in the period asked about",
    "answer_type": "Holds the time, number or name asked for",
    "first_person": "In the first person",
    "statement": "States, and does not ask",
    "substance": "Is not small talk",
    "length": "Says more",
    "brevity": "Is not an essay",
    "opening": "Opens its session",
    "meaning": "Near in meaning",
    "meaning_of_question": "Follows a question near in meaning",
    "meaning_after": "The next turn is near in meaning",
    "recent": "Recent",
    "rare_word": "Has the query's rarest word",
    "request": "Answers a request that matches",
    "period": "Tells of the period asked about",
    "fact": "A fact about what the query names",
}
"""What each signal of `Hit.explanation` means."""

_FACTS = 24
"""As many as can be read in one drawing."""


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
    return visit.show(
        "overview",
        scope=scope,
        held=held,
        due=due,
        deciding=sum(bool(run.valid_actions) for run in scope.runs.active()),
        conflicts=scope.facts.conflicts(),
        blocks=scope.blocks.list(),
        events=scope.log(limit=_EVENTS, before=visit.number("before", 0) or None)[::-1],
    )


def search(visit: Visit, scope: Scope) -> Response:
    """Hits as the agent would get them or, on request, with the untrusted ones too."""
    query, kind = visit.text("q").strip(), visit.choice("kind", KINDS)
    trust = "untrusted" if visit.text("untrusted") else "agent"
    kinds = [kind] if kind else None
    hits = scope.recall(query, limit=MOST_HITS, min_trust=trust, kinds=kinds) if query else []
    return visit.show(
        "search",
        query=query,
        kind=kind,
        kinds=KINDS,
        hits=paged(hits, visit.page, 15),
        best=max((hit.score for hit in hits), default=1.0) or 1.0,
        capped=len(hits) == MOST_HITS,
        signals=SIGNALS,
    )


def context(visit: Visit, scope: Scope) -> Response:
    """With no message, it is the context that a session starts with."""
    message, speaker = visit.text("message").strip(), visit.text("speaker").strip()
    budget = visit.number("budget", 2000, most=200_000)
    share = visit.number("untrusted", 0, least=0, most=100)
    shown = Inspector(scope).preview(message, speaker or None, budget, share / 100)
    return visit.show(
        "context", message=message, speaker=speaker, budget=budget, share=share, preview=shown
    )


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


PAGES = [
    Handler("GET", "overview", "read", overview),
    Handler("GET", "search", "read", search),
    Handler("GET", "context", "read", context),
    Handler("GET", "entities", "read", entities),
    Handler("GET", "graph", "read", graph),
]
