"""`scope.graph`. The RDF engine is imported by the first call that needs it."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoca.base.clock import Time
from evoca.base.decoding import read_text
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content
from evoca.base.trust import Source, check_source
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.records import MAX_KEY, Receipt, Record
from evoca.kinds.facts import tables
from evoca.kinds.facts.values import Literal
from evoca.retrieval.graph import namespaces as ns

if TYPE_CHECKING:
    from evoca.retrieval.graph.engine import Engine

TIMEOUT = 10.0
MAX_TIMEOUT = 86_400
MAX_SEEN = 200
"""How many entities of a result, and how many facts of each, a session's lineage names."""

_PARSE_TIMEOUT = 120.0
_ENTITY = re.compile(rf"(?:{ns.ENTITY}|(?<![\w-])e:)([\w.~%-]*[\w~-])")


@dataclass(frozen=True, slots=True)
class GraphImport:
    """What became of an RDF file's triples."""

    stored: int
    quarantined: int
    duplicates: int


@dataclass(frozen=True, slots=True)
class Push:
    """What a push changed on the other server, in triples."""

    base: str
    inserted: int
    deleted: int
    unchanged: int


class Graph:
    """The facts that hold, as RDF. `e:` names entities and `p:` predicates.

    A request that is malformed, uses SERVICE or LOAD, or runs past `timeout` seconds raises
    `InvalidInput`, and changes nothing.
    """

    def __init__(self, access: Access) -> None:
        self._access = access

    def query(
        self, sparql: str, *, at: Time | None = None, timeout: float = TIMEOUT
    ) -> list[dict[str, Any]] | bool:
        """Run SPARQL on the facts that are true now, or `at`.

        SELECT gives a dict for each row, in which an IRI is a string and a literal a Python value.
        ASK gives a bool. CONSTRUCT and DESCRIBE give rows of `subject`, `predicate` and `object`.
        """
        return _to_python(self.query_text(sparql, format="json", at=at, timeout=timeout))

    def query_text(
        self,
        sparql: str,
        *,
        format: str | None = None,
        at: Time | None = None,
        timeout: float = TIMEOUT,
    ) -> str:
        """A query's result in a standard form: json, csv, tsv, xml, turtle, ntriples or jsonld.

        With no `format`, a table is JSON and a graph is Turtle.
        """
        formats = (*ns.TABLE_FORMATS, *ns.GRAPH_FORMATS)
        if format is not None and format not in formats:
            raise InvalidInput(f"format is one of {', '.join(formats)}, not {brief(format)}")
        time, seconds = self._access.time(at), _check_timeout(timeout)
        asked, result = self._engine.run(
            self._access, "query", sparql, time, seconds, format=format
        )
        self._record_exposure(asked.text, result)
        return str(result)

    def update(
        self,
        sparql: str,
        *,
        source: Source | None = None,
        key: str | None = None,
        timeout: float = TIMEOUT,
    ) -> list[Receipt]:
        """Run SPARQL UPDATE through the gate: a delete ends a fact, and an insert adds one.

        There is a receipt for each, endings first. A triple that is already there gives none.

        An entity's own label cannot be deleted, and two values of a single-valued predicate in one
        update are a tie.
        """
        from evoca.retrieval.graph import terms

        check_source(source)
        if key is not None:
            check_content(key, "key", limit=MAX_KEY - 10)
        seconds = _check_timeout(timeout)
        asked, changes = self._engine.run(self._access, "update", sparql, None, seconds)
        removed, added = map(terms.from_nquads, changes)
        with self._access.read() as snapshot:
            writes = terms.update_writes(snapshot, removed, added, asked.spellings, source, key)
        return self._access.submit_all(writes) if writes else []

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        base: str | None = None,
        source: Source | None = None,
    ) -> GraphImport:
        """Add a Turtle, N-Triples or JSON-LD file's triples as facts: all of them, or none.

        The extension gives the `format`, and `base` resolves relative IRIs. Importing the same file
        again repeats nothing.

        Foreign IRIs, blank nodes, language tags and datatypes are kept, and triple terms are
        refused. Inside a literal, the file's own line end reads as a newline.
        """
        from evoca.retrieval.graph import terms

        check_source(source)
        file = Path(path)
        text = _document_text(file)
        try:
            format = ns.graph_format(format or file.suffix or file.name)
            quads = self._engine.parse(text, format, base and str(base), _PARSE_TIMEOUT)
            if not quads and format == "jsonld" and _holds_data(json.loads(text)):
                raise InvalidInput("it states no triple: JSON-LD needs an @context or full IRIs")
            with self._access.read() as snapshot:
                writes = terms.document_writes(snapshot, quads, source)
        except InvalidInput as error:
            raise InvalidInput(f"{file}: {error}") from None
        counts = Counter(r.status for r in (self._access.submit_all(writes) if writes else []))
        return GraphImport(counts["stored"], counts["quarantined"], counts["duplicate"])

    def export(self, format: str = "turtle", *, at: Time | None = None) -> str:
        """The facts that are true now or `at`, as turtle, ntriples or jsonld, in a stable order."""
        import pyoxigraph as ox

        from evoca.retrieval.graph.terms import whole_graph

        written = ox.RdfFormat.from_extension(ns.GRAPH_FORMATS[ns.graph_format(format)])
        quads = whole_graph(self._access, self._access.time(at))
        text = (ox.serialize(quads, format=written, prefixes=ns.PREFIXES) or b"").decode()
        self._record_exposure(text)
        return text

    def push(
        self,
        url: str,
        *,
        token: str | None = None,
        base: str | None = None,
        update_url: str | None = None,
        timeout: float = 60.0,
    ) -> Push:
        """Make the triples under this scope's `base`, on the server at `url`, equal to its graph.

        Only the difference is sent. Raises `StorageError` if the server fails; pushing again mends
        what was left half done.

        `url` is a server whose services are `/sparql` and `/update`, or the address of one of them
        or of `/query`; `update_url` is the update service, if it is elsewhere. `token` is sent as a
        bearer token, and redirects are not followed. Blank nodes and foreign subjects move under
        the base too, the latter with an `owl:sameAs` to the original.
        """
        from evoca.retrieval.graph.push import Endpoint, base_for, push
        from evoca.retrieval.graph.terms import whole_graph

        endpoint = Endpoint(url, update_url, token, _check_timeout(timeout))
        base = base_for(self._access.scope, base)
        return Push(base, *push(endpoint, base, whole_graph(self._access, None)))

    @property
    def _engine(self) -> "Engine":
        from evoca.retrieval.graph.engine import Engine

        return self._access.store.part(Engine)

    def _record_exposure(self, *texts: str) -> None:
        if self._access.session is not None:  # only a session keeps what it was shown
            self._access.record_exposure(facts_behind(self._access, *texts))


def facts_behind(access: Access, *texts: str) -> list[Record]:
    """Records of facts about the entities that a query or its result names.

    The engine does not say which triples it read, so lineage takes these in their place.
    """
    keys = list(dict.fromkeys(key for text in texts for key in _ENTITY.findall(text)))[:MAX_SEEN]
    with access.read() as snapshot:
        seqs = {
            span.best
            for key in keys
            for column in ("subject", "object")
            for span in tables.select_spans(snapshot, f"{column} = ? LIMIT {MAX_SEEN}", key)
            if not span.outranked
        }
        return records.load(snapshot, sorted(seqs))


def _to_python(text: str) -> list[dict[str, Any]] | bool:
    """The rows of a result, each with every variable, or the answer to an ASK."""
    result = json.loads(text)
    if "boolean" in result:
        return bool(result["boolean"])
    return [
        {name: _value(row[name]) if name in row else None for name in result["head"]["vars"]}
        for row in result["results"]["bindings"]
    ]


def _value(term: Mapping[str, Any]) -> Any:
    if term["type"] == "triple":
        return tuple(_value(term["value"][part]) for part in ("subject", "predicate", "object"))
    if term["type"] == "bnode":
        return f"_:{term['value']}"
    if "datatype" not in term or "xml:lang" in term:
        return term["value"]
    value = Literal(term["value"], datatype=term["datatype"]).native()
    return value.text if isinstance(value, Literal) else value


def _document_text(file: Path) -> str:
    """A file's text. Its own line end reads as a newline, and any other carriage return stays."""
    text = read_text(file, newline="")
    if "\n" not in text and text.endswith("\r"):
        return text.replace("\r", "\n")
    return text.replace("\r\n", "\n") if text.count("\n") == text.count("\r\n") else text


def _holds_data(document: Any) -> bool:
    """Whether a JSON document is more than an empty graph."""
    if isinstance(document, dict):
        return any(value for name, value in document.items() if name != "@context")
    return bool(document)


def _check_timeout(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= MAX_TIMEOUT:
        return max(float(value), 0.001)
    raise InvalidInput(
        f"timeout must be above 0 and at most {MAX_TIMEOUT:,} seconds, not {brief(value)}"
    )
