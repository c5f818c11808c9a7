"""The SPARQL 1.1 protocol, and the graph as an RDF document.

The scope is the dataset, so `default-graph-uri` and its kin are refused. With no base given, a
relative IRI resolves against `evoca://graph/`.
"""

import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl
from xml.parsers import expat

import pyoxigraph as ox
from fastapi import Depends, Query, Request, Response
from starlette.exceptions import HTTPException

from evoca import GraphImport, InvalidInput, Receipt
from evoca.api.handle import Handle
from evoca.api.listings import Page
from evoca.base.limits import brief
from evoca.retrieval.graph.graph import TIMEOUT
from evoca.retrieval.graph.namespaces import DEFAULT_BASE
from evoca.retrieval.graph.sparql import is_update, with_base
from evoca.server import routing
from evoca.server.auth.bounds import require
from evoca.server.bodies import FILE_BODY, as_file, parsed_source
from evoca.server.idempotency import once, only_once
from evoca.server.problems import as_json
from evoca.server.routing import Keyed, RawBody, Reader, Routes, Who, Writer, response_type


async def _engine_turn(request: Request) -> AsyncIterator[None]:
    """The engine takes one request at a time. If the rest waited in threads, none would be left."""
    async with request.app.state.graph_turns:
        yield


route = Routes("graph", needs=[Depends(_engine_turn, scope="function")])

_TABLES = {
    "application/sparql-results+json": "json",
    "application/sparql-results+xml": "xml",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/json": "json",
}
_RDF_XML = "application/rdf+xml"
_GRAPHS = {
    "text/turtle": "turtle",
    "application/n-triples": "ntriples",
    "application/ld+json": "jsonld",
    _RDF_XML: "ntriples",
}
_DIRECT = {"application/sparql-query": "query", "application/sparql-update": "update"}
_FORM = "application/x-www-form-urlencoded"
_DATASETS = ("default-graph-uri", "named-graph-uri", "using-graph-uri", "using-named-graph-uri")
_RDFLIB_DEFAULT = "urn:x-rdflib:default"
_FORMS = re.compile(
    r"<[^<>\s]*+>|#[^\r\n]*+|[\w.-]*+:|(select|ask|construct|describe)|[\w.-]++", re.I
)

_TEXT = {"type": "string"}
_RESULTS: dict[str, Any] = {"content": {media: {} for media in (*_TABLES, *_GRAPHS)}}
_REQUEST = {
    "required": True,
    "content": {
        **{media: {"schema": _TEXT} for media in _DIRECT},
        _FORM: {"schema": {"type": "object", "properties": {"query": _TEXT, "update": _TEXT}}},
    },
}

Seconds = Annotated[float, Query(gt=0, le=TIMEOUT)]


@route("GET", "/sparql", "read", strict=False, responses={200: _RESULTS})
def sparql_query(
    request: Request,
    handle: Reader,
    query: str = "",
    at: str | None = None,
    timeout: Seconds = TIMEOUT,
) -> Response:
    """Query the facts that are true now or `at`. `Accept` chooses the result's format."""
    with _protocol(request.query_params.multi_items()):
        return _answer(request, handle, query, at, timeout)


@route(
    "POST",
    "/sparql",
    "read",
    strict=False,
    requestBody=_REQUEST,
    responses={200: {**_RESULTS, "model": response_type(Page[Receipt]) | dict[str, Any]}},
)
def sparql_query_or_update(
    request: Request,
    caller: Who,
    handle: Reader,
    content: RawBody,
    attempt: Keyed,
    at: str | None = None,
    source: str | None = None,
    timeout: Seconds = TIMEOUT,
) -> Response:
    """A query or an update, direct or as a form. An update needs `write`, and gives receipts."""
    given = _fields(request.headers.get("content-type", ""), content)
    in_url = [pair for pair in request.query_params.multi_items() if pair[0] in _DATASETS]
    with _protocol([*in_url, *given]):
        fields, own = dict(given), routing.parameters_of(request)
        if misplaced := sorted(own.intersection(fields)):
            raise InvalidInput(f"{misplaced[0]} goes in the URL, and not in the form")
        if "query" in fields:
            return _answer(request, handle, fields["query"], at, timeout)
        require(caller.token, "write")
        # Clients add parameters of their own to a query, such as `output`, but not to an update.
        routing.refuse_unknown(request, own - {"at", "as_of"})
        if unknown := [name for name in fields if name != "update"]:
            raise InvalidInput(f"an update's form has no field {brief(unknown[0])}")
        return once(attempt, lambda: _update(handle, fields["update"], source, timeout))


@route("GET", "/graph", "read", responses={200: {"content": {media: {} for media in _GRAPHS}}})
def export_graph(request: Request, handle: Reader, at: str | None = None) -> Response:
    """The facts that are true now or `at`, in the RDF format that `Accept` asks for."""
    media = _negotiate(request, _GRAPHS)
    return _document(handle.graph.export(_GRAPHS[media], at=at), media)


@route("POST", "/graph", "write", requestBody=FILE_BODY)
def import_graph(
    handle: Writer,
    content: RawBody,
    format: Literal["turtle", "ntriples", "jsonld"] = "turtle",
    base: str | None = None,
    source: str | None = None,
) -> GraphImport:
    """Add a document's triples as facts: all of them, or none."""
    base = base or (DEFAULT_BASE if format == "turtle" else None)
    with as_file(content) as path:
        return handle.graph.import_file(
            path, format=format, base=base, source=parsed_source(source)
        )


@contextmanager
def _protocol(parameters: Sequence[tuple[str, str]]) -> Iterator[None]:
    """The protocol asks for a 400 where the rest of the API gives a 422."""
    try:
        if sum(name in _DIRECT.values() for name, _ in parameters) != 1:
            raise InvalidInput("give one query, or POST one update")
        for name, value in parameters:
            if name in _DATASETS and (name, value) != ("default-graph-uri", _RDFLIB_DEFAULT):
                raise InvalidInput(f"the scope is the dataset, so {name} is refused")
        yield
    except InvalidInput as error:
        raise HTTPException(400, str(error)) from None


def _fields(content_type: str, content: bytes) -> list[tuple[str, str]]:
    media = content_type.partition(";")[0].strip().lower()
    if media != _FORM and media not in _DIRECT:
        raise HTTPException(415, f"send {', '.join(_DIRECT)} or {_FORM}")
    try:
        if media == _FORM:
            return parse_qsl(content.decode(), errors="strict", max_num_fields=100)
        return [(_DIRECT[media], content.decode())]
    except ValueError:
        raise HTTPException(400, "the body is not UTF-8 text, or has too many fields") from None


def _answer(
    request: Request, handle: Handle, query: str, at: str | None, timeout: float
) -> Response:
    if is_update(query):
        raise InvalidInput("this is an update; POST it as application/sparql-update")
    form = next((match[1].lower() for match in _FORMS.finditer(query) if match[1]), "")
    offered = _GRAPHS if form in ("construct", "describe") else _TABLES
    media = _negotiate(request, offered)
    query = with_base(query, DEFAULT_BASE)
    text = handle.graph.query_text(query, format=offered[media], at=at, timeout=timeout)
    return _document(text, media)


def _update(handle: Handle, update: str, source: str | None, timeout: float) -> Response:
    only_once()  # its WHERE may match other triples the second time
    update = with_base(update, DEFAULT_BASE)
    receipts = handle.graph.update(update, source=parsed_source(source), timeout=timeout)
    return as_json(Page(receipts))


def _document(text: str, media: str) -> Response:
    content = text.encode()
    try:
        if media == _RDF_XML:
            triples = ox.parse(content, ox.RdfFormat.N_TRIPLES)
            content = ox.serialize(triples, format=ox.RdfFormat.RDF_XML) or b""
        if media.endswith("+xml"):  # it has no way to write a control character, or some IRIs
            expat.ParserCreate(namespace_separator=" ").Parse(content, True)
    except (expat.ExpatError, OSError):
        raise HTTPException(406, "XML cannot carry this result; accept another format") from None
    return Response(content, headers={"Vary": "Accept"}, media_type=media)


def _negotiate(request: Request, offered: Mapping[str, str]) -> str:
    """The type that `Accept` weighs highest, going by the most specific range that matches it."""
    weights: dict[str, float] = {}
    for wanted in (request.headers.get("accept") or "*/*").lower().split(","):
        weight = re.search(r";\s*q=([01](?:\.\d*)?)", wanted)
        weights[wanted.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0

    def rank(media: str) -> tuple[float, int]:
        ranges = (media, f"{media.partition('/')[0]}/*", "*/*")
        return next(((weights[r], -n) for n, r in enumerate(ranges) if r in weights), (0, 0))

    best = max(offered, key=rank)
    if not rank(best)[0]:
        raise HTTPException(406, f"this result comes as {', '.join(offered)}")
    return best
