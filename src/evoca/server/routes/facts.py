"""Facts, their predicates and their entities."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated

from fastapi import Query
from pydantic import AfterValidator, Field

from evoca import Dispute, Entity, Fact, Literal, Receipt
from evoca.api.listings import Page
from evoca.base.clock import optional_time
from evoca.kinds.facts import queries, values
from evoca.server.bodies import Body, Origin, When, Written
from evoca.server.routing import Name, Paged, Reader, Routes, Writer

route = Routes("facts")


class RdfLiteral(Body):
    """A value that is no entity: a text, perhaps in a language, or a date or other XSD type."""

    text: str
    language: str | None = None
    datatype: str | None = None


def _value(given: object) -> object:
    return Literal(**given.keywords()) if isinstance(given, RdfLiteral) else given


Value = Annotated[str | bool | int | float | RdfLiteral, AfterValidator(_value)]


class NewFact(Written):
    subject: str
    predicate: str
    object: Value
    since: When | None = None
    until: When | None = None


class FactEnd(Written):
    at: When | None = None


class Settlement(Body):
    over: list[str] | None = None
    source: Origin | None = None


class FactCorrection(Written):
    object: Value


class PredicateDefinition(Written):
    many: bool
    stale_after: Annotated[float | None, Field(description="In days.")] = None


class EntityMerge(Written):
    name: str
    into: str


@dataclass(frozen=True, slots=True)
class Predicate:
    """How a predicate's facts behave. `stale_after` is in days, as it is when one is defined."""

    name: str
    many: bool
    stale_after: float | None


Typed = Annotated[bool, Query(description="Give a date or a decimal as a literal, with its type.")]


def _typed(fact: Fact) -> Fact:
    value = fact.object
    if not isinstance(value, date | Decimal):
        return fact
    kind = (
        "decimal"
        if isinstance(value, Decimal)
        else "dateTime"
        if isinstance(value, datetime)
        else "date"
    )
    return replace(fact, object=Literal(values.in_words(value), datatype=values.XSD + kind))


def _facts(found: Page[Fact], typed: bool) -> Page[Fact]:
    return Page(list(map(_typed, found.items)), found.next) if typed else found


@route("GET", "/facts", "read")
def list_facts(
    handle: Reader,
    page: Paged,
    subject: str | None = None,
    predicate: str | None = None,
    at: str | None = None,
    known_at: str | None = None,
    typed: Typed = False,
) -> Page[Fact]:
    """The facts that are true now or `at`, as believed now or at `known_at`."""
    if known_at is not None:
        return _facts(
            page.of(handle.facts.get(subject, predicate, at=at, known_at=known_at)), typed
        )
    names = queries.checked_names(subject, predicate)
    return _facts(page.read(handle, queries.current_facts, *names, optional_time(at)), typed)


@route("POST", "/facts", "write")
def add_fact(handle: Writer, body: NewFact) -> Receipt:
    """State a fact. For a predicate that holds one value at a time, the earlier value ends."""
    return handle.facts.add(**body.keywords())


@route("GET", "/facts/history", "read")
def get_fact_history(
    handle: Reader, page: Paged, subject: str, predicate: str, typed: Typed = False
) -> Page[Fact]:
    """Every value that the subject has had, oldest first."""
    return _facts(page.read(handle, queries.history, subject, predicate), typed)


@route("GET", "/facts/conflicts", "read")
def list_conflicts(handle: Reader, page: Paged, typed: Typed = False) -> Page[Dispute]:
    """The open conflicts."""
    found = page.of_conflicts(handle)
    disputes = (
        Dispute(tuple(map(_typed, d.holding)), tuple(map(_typed, d.outranked))) for d in found.items
    )
    return Page(list(disputes), found.next) if typed else found


@route("GET", "/facts/stale", "read")
def list_stale_facts(handle: Reader, page: Paged, typed: Typed = False) -> Page[Fact]:
    """The facts that hold, but have had no new evidence for too long."""
    return _facts(page.read(handle, queries.stale_facts), typed)


@route("POST", "/facts/{id}/end", "write")
def end_fact(handle: Writer, id: Name, body: FactEnd = FactEnd()) -> Receipt:
    """Say that a fact stopped being true."""
    return handle.facts.end(id, **body.keywords())


@route("POST", "/facts/{id}/correct", "write")
def correct_fact(handle: Writer, id: Name, body: FactCorrection) -> Receipt:
    """Say that a fact's value was another all along."""
    return handle.facts.correct(id, **body.keywords())


@route("POST", "/facts/{id}/retract", "write")
def retract_fact(handle: Writer, id: Name, body: Written = Written()) -> Receipt:
    """Say that a fact never was true."""
    return handle.facts.retract(id, **body.keywords())


@route("POST", "/facts/{id}/settle", "write")
def settle_conflict(handle: Writer, id: Name, body: Settlement = Settlement()) -> Page[Receipt]:
    """Keep a fact, and end or retract its rivals. `over` names the rivals that were seen."""
    return Page(handle.facts.settle(id, **body.keywords()))


@route("GET", "/predicates", "read")
def list_predicates(handle: Reader, page: Paged) -> Page[Predicate]:
    """The defined predicates."""
    day = timedelta(days=1)
    defined = [
        Predicate(p.name, p.many, None if p.stale_after is None else p.stale_after / day)
        for p in handle.facts.predicates()
    ]
    return page.of(defined)


@route("PUT", "/predicates/{name}", "write")
def define_predicate(handle: Writer, name: Name, body: PredicateDefinition) -> Receipt:
    """Say whether a predicate holds many values at a time."""
    return handle.facts.define(name, **body.keywords())


@route("GET", "/entities", "read")
def list_entities(handle: Reader, page: Paged) -> Page[Entity]:
    """Every entity that a fact mentions, the most mentioned first."""
    return page.read(handle, queries.entities)


@route("POST", "/merges", "write")
def merge_entities(handle: Writer, body: EntityMerge) -> Receipt:
    """Make `name` an alias of the entity `into`."""
    return handle.facts.merge(**body.keywords())


@route("POST", "/merges/{id}/undo", "write")
def unmerge_entities(handle: Writer, id: Name, body: Written = Written()) -> Receipt:
    """Undo a merge, by its receipt's id."""
    return handle.facts.unmerge(id, **body.keywords())
