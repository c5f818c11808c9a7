"""Spans of the timeline as RDF: their triples, their entities' labels, and their provenance."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import pyoxigraph as ox

from evoca.clock import from_micros
from evoca.gate import records
from evoca.gate.access import Access
from evoca.graph import terms
from evoca.graph.namespaces import FACT, LABEL, RDF, STATEMENTS, TERMS
from evoca.kinds.facts import labels, reading
from evoca.kinds.facts.model import keys_of
from evoca.kinds.facts.names import is_foreign, is_literal
from evoca.kinds.facts.payloads import label_key
from evoca.kinds.facts.timeline import FOREVER, Span
from evoca.kinds.facts.values import XSD, Literal
from evoca.ledger.snapshot import Snapshot
from evoca.trust import Trust


def graph_of(
    snapshot: Snapshot, spans: Sequence[Span], *, provenance: bool = False, also: Iterable[str] = ()
) -> tuple[list[ox.Quad], list[ox.Quad]]:
    """What `spans` state, and a label for each entity of theirs and each key in `also`."""
    entities = {key for span in spans for key in (span.subject, span.object)}.union(also)
    names = labels.find(snapshot, keys_of(spans) | entities)
    stated = [triple(span, names) for span in spans]
    if provenance:
        best = records.load(snapshot, [span.best for span in spans])
        stated += [q for each in zip(spans, stated, best, strict=True) for q in _provenance(*each)]
    label = ox.NamedNode(LABEL)
    return stated, [
        ox.Quad(terms.node(key, names[key]), label, terms.literal(Literal(names[key])))
        for key in sorted(entities & names.keys())
        if not (is_literal(key) or is_foreign(key))
    ]


def whole_graph(access: Access, at: datetime | None) -> list[ox.Quad]:
    """The default graph of a scope, now or `at`, in a stable order."""
    with access.read() as snapshot:
        stated, named = graph_of(snapshot, reading.holding(snapshot, at=at))
    return sorted({*stated, *named}, key=str)


def triple(span: Span, names: Mapping[str, str]) -> ox.Quad:
    """What one span states, in the default graph."""
    return ox.Quad(
        terms.node(span.subject, names[span.subject]),
        terms.predicate(span.predicate, names[label_key(span.predicate)]),
        terms.term(span.object, names[span.object]),
    )


def to_nquads(found: Iterable[ox.Quad]) -> str:
    """How quads travel to and from the engine's process."""
    return "".join(f"{quad} .\n" for quad in found)


def from_nquads(text: str) -> list[ox.Quad]:
    """The inverse of `to_nquads`."""
    return list(ox.parse(text, ox.RdfFormat.N_QUADS))


def _provenance(span: Span, stated: ox.Quad, record: records.Record) -> Iterator[ox.Quad]:
    about = {
        f"{RDF}type": ox.NamedNode(f"{RDF}Statement"),
        f"{RDF}subject": stated.subject,
        f"{RDF}predicate": stated.predicate,
        f"{RDF}object": stated.object,
        f"{TERMS}id": ox.Literal(record.id),
        f"{TERMS}source": terms.literal(Literal(str(record.source))),
        f"{TERMS}trust": ox.Literal(str(Trust(span.trust))),
    }
    for name, time in (("since", span.since), ("until", span.until), ("confirmed", span.confirmed)):
        if time != FOREVER:
            moment = Literal(from_micros(time).isoformat(), datatype=f"{XSD}dateTime")
            about[TERMS + name] = terms.literal(moment)
    fact, graph = ox.NamedNode(FACT + record.id), ox.NamedNode(STATEMENTS)
    return (ox.Quad(fact, ox.NamedNode(name), value, graph) for name, value in about.items())
