"""Dreams: preview one, apply it, undo it."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from evoca import Conflict, Dream, Proposal
from evoca.api.listings import Page
from evoca.dreaming.dream import Usage
from evoca.dreaming.entities import Recurring
from evoca.server.bodies import Body
from evoca.server.routing import InScope, Name, Paged, Routes

route = Routes("dreams")


class DreamChoice(Body):
    id: Annotated[str | None, Field(description="Refuse unless it is still this dream.")] = None
    only: list[str] | None = None
    skip: list[str] | None = None


@dataclass(frozen=True, slots=True)
class DreamReport:
    """What a dream read and proposes. `report` is for a person, in Markdown."""

    id: str
    at: datetime
    applied: bool
    proposals: list[Proposal]
    turns: int
    untrusted: int
    topics: list[str]
    rising: list[str]
    entities: list[Recurring]
    problems: list[str]
    warnings: list[str]
    usage: Usage
    report: str

    @classmethod
    def of(cls, dream: Dream) -> Self:
        """The report of `dream`, as it stands."""
        return cls(*(getattr(dream, field.name) for field in fields(cls)))


@route("POST", "/dreams/preview", "read", "write")
def preview_dream(within: InScope) -> DreamReport:
    """What a dream would propose now. No memory is changed, but a model may be called."""
    return DreamReport.of(within.dream())


@route("POST", "/dreams", "read", "write")
def apply_dream(within: InScope, body: DreamChoice = DreamChoice()) -> DreamReport:
    """Dream, and apply all the proposals or `only` some. It needs user trust."""
    dream = within.dream()
    if body.id not in (None, dream.id):
        raise Conflict("the scope has changed since that dream was previewed; preview it again")
    return DreamReport.of(dream.apply(body.only, skip=body.skip or ()))


@route("GET", "/dreams", "read")
def list_dreams(within: InScope, page: Paged) -> Page[DreamReport]:
    """The applied dreams, newest first."""
    # Twice the page, for the dreams that have come since the page before.
    found = page.of(within.dreams(limit=page.offset + 2 * page.limit + 1))
    return Page([DreamReport.of(dream) for dream in found.items], found.next)


@route("GET", "/dreams/{id}", "read")
def get_dream(within: InScope, id: Name) -> DreamReport:
    """An applied dream."""
    return DreamReport.of(within.get_dream(id))


@route("POST", "/dreams/{id}/undo", "read", "write")
def undo_dream(within: InScope, id: Name) -> DreamReport:
    """Retract all that a dream wrote."""
    return DreamReport.of(within.get_dream(id).undo())
