"""The profile: standing statements."""

from typing import Any

from evoca import Receipt, Statement
from evoca.api.listings import Page
from evoca.kinds.profile import statement_listing
from evoca.language.statements import Category
from evoca.server.bodies import Written
from evoca.server.routing import Name, Paged, Reader, Routes, Writer

route = Routes("profile")


class NewStatement(Written):
    text: str
    category: Category
    speaker: str | None = None
    metadata: dict[str, Any] | None = None


class StatementVersion(Written):
    text: str
    category: Category | None = None
    metadata: dict[str, Any] | None = None


@route("GET", "/profile", "read")
def list_statements(
    handle: Reader, page: Paged, category: Category | None = None
) -> Page[Statement]:
    """The statements that hold, oldest first."""
    return page.read(handle, statement_listing, category)


@route("POST", "/profile", "write")
def add_statement(handle: Writer, body: NewStatement) -> Receipt:
    """Keep a standing statement. A rule needs user trust, or is held."""
    return handle.profile.add(**body.keywords())


@route("GET", "/profile/{id}", "read")
def get_statement(handle: Reader, id: Name) -> Statement:
    """A statement, whether or not it still holds."""
    return handle.profile.get(id)


@route("PUT", "/profile/{id}", "write")
def update_statement(handle: Writer, id: Name, body: StatementVersion) -> Receipt:
    """Replace a statement with a new version, whose id the receipt gives."""
    return handle.profile.update(id, **body.keywords())


@route("POST", "/profile/{id}/end", "write")
def end_statement(handle: Writer, id: Name, body: Written = Written()) -> Receipt:
    """End a statement. It stays in the history."""
    return handle.profile.end(id, **body.keywords())


@route("GET", "/profile/{id}/history", "read")
def get_statement_history(handle: Reader, id: Name, page: Paged) -> Page[Statement]:
    """A statement with those that it replaced and those that replaced it, oldest first."""
    return page.of(handle.profile.history(id))
