"""Remember, recall, list and update memories, and build a context."""

import json
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from evoca import (
    Context,
    Hit,
    InvalidInput,
    MemoryRecord,
    Receipt,
    Reflection,
    Session,
    VectorStatus,
)
from evoca.api.listings import Page
from evoca.server.bodies import Body, When, Written
from evoca.server.routing import (
    MAX_LIMIT,
    InScope,
    Limit,
    Name,
    Paged,
    Reader,
    Routes,
    TrustName,
    Who,
    Writer,
)

route = Routes("memory")


class NewEpisode(Written):
    text: str
    at: When | None = None
    metadata: dict[str, Any] | None = None


class RecallQuery(Body):
    query: str
    limit: Annotated[int, Field(ge=1, le=MAX_LIMIT)] = 10
    min_trust: TrustName = "agent"
    kinds: list[str] | None = None
    since: When | None = None
    until: When | None = None
    where: dict[str, Any] | None = None


class ContextQuery(Body):
    query: str | None = None
    budget: int = 2000
    untrusted_share: float = 0.0
    projections: tuple[str, ...] = Field(default=(), strict=False)
    where: dict[str, Any] | None = None


class NewReflection(Written):
    task: str
    lesson: str
    metadata: dict[str, Any] | None = None


class NewVersion(Written):
    text: str
    metadata: dict[str, Any] | None = None


@route("POST", "/remember", "write")
def remember(handle: Writer, body: NewEpisode) -> Receipt:
    """Store a text as an episode."""
    return handle.remember(**body.keywords())


@route("POST", "/recall", "read")
def recall(handle: Reader, body: RecallQuery) -> Page[Hit]:
    """The `limit` records that best match a query, best first."""
    return Page(handle.recall(**body.keywords()))


@route("POST", "/context", "read")
def build_context(
    handle: Reader,
    caller: Who,
    body: ContextQuery = ContextQuery(),
    window_budget: Annotated[
        int | None, Query(ge=1, description="The session's, to warn of pressure.")
    ] = None,
) -> Context:
    """Cited text for a prompt, within a budget of tokens. `held` needs the right to review."""
    if isinstance(handle, Session):
        handle.budget = window_budget
    context = handle.context(**body.keywords())
    return context if "review" in caller.rights else replace(context, held=[])


@route("GET", "/memories", "read")
def list_memories(
    handle: Reader,
    page: Paged,
    kinds: Annotated[str | None, Query(description="Separated by commas.")] = None,
    where: Annotated[str | None, Query(description='JSON, such as {"team": "red"}.')] = None,
    since: When | None = None,
    until: When | None = None,
) -> Page[MemoryRecord]:
    """The memories in effect, newest first. A cursor is the id of the last one before the page."""
    try:
        wanted = None if where is None else json.loads(where)
    except (ValueError, RecursionError):
        raise InvalidInput('where must be JSON, such as {"team": "red"}') from None
    found = handle.list(
        kinds=None if kinds is None else filter(None, kinds.split(",")),
        where=wanted,
        since=since,
        until=until,
        limit=page.limit + 1,
        before=page.cursor,
    )
    return Page(found[: page.limit], found[-2].id if len(found) > page.limit else None)


@route("GET", "/memories/{id}", "read")
def get_memory(handle: Reader, id: Name) -> MemoryRecord:
    """One memory, whether or not it is still in effect."""
    return handle.get(id)


@route("PATCH", "/memories/{id}", "write")
def update_memory(handle: Writer, id: Name, body: NewVersion) -> Receipt:
    """Write a memory's next version, whose id the receipt gives."""
    return handle.update(id, **body.keywords())


@route("GET", "/memories/{id}/history", "read")
def get_memory_history(handle: Reader, id: Name, page: Paged) -> Page[MemoryRecord]:
    """Every version of a memory, oldest first."""
    return page.of(handle.history(id))


@route("POST", "/reflections", "write")
def add_reflection(handle: Writer, body: NewReflection) -> Receipt:
    """Keep a lesson for the next attempt at a task."""
    return handle.reflect(**body.keywords())


@route("GET", "/reflections", "read")
def list_reflections(handle: Reader, task: str, limit: Limit = 3) -> Page[Reflection]:
    """The `limit` latest lessons from tasks like this one."""
    return Page(handle.reflections(task, limit))


@route("GET", "/vectors", "read")
def get_vector_status(within: InScope, caller: Who) -> VectorStatus:
    """What is embedded, and what is pending."""
    status = within.vectors.status()
    # The embedder's last error may name its folder, or quote another scope's text.
    return replace(status, error=caller.disclosed(status.error, "the embedder failed"))


@route("POST", "/vectors/catch-up", "write")
def catch_up_vectors(within: InScope, caller: Who) -> VectorStatus:
    """Embed what is pending now, rather than at the next read."""
    within.vectors.catch_up()
    return get_vector_status(within, caller)


@route("POST", "/vectors/reindex", "admin")
def reindex_vectors(within: InScope) -> VectorStatus:
    """Replace the scope's vectors with those of the server's embedder."""
    return within.vectors.reindex()
