"""Pages that show what the agent would read: a search, and a context."""

from starlette.responses import Response

from evoca import Scope
from evoca.api.inspector import paged
from evoca.api.preview import preview
from evoca.core.index import KINDS
from evoca.server.console.highlighting import Highlighter
from evoca.server.console.visit import Handler, Visit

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
        highlight=Highlighter(query),
    )


def context(visit: Visit, scope: Scope) -> Response:
    """With no message, it is the context that a session starts with."""
    message, speaker = visit.text("message").strip(), visit.text("speaker").strip()
    budget = visit.number("budget", 2000, most=200_000)
    share = visit.number("untrusted", 0, least=0, most=100)
    shown = preview(scope, message, speaker or None, budget, share / 100)
    return visit.show(
        "context", message=message, speaker=speaker, budget=budget, share=share, preview=shown
    )


PAGES = [Handler("GET", "search", "read", search), Handler("GET", "context", "read", context)]
