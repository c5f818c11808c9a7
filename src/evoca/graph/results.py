"""Read the engine's SPARQL JSON as Python values, and find the facts behind a result."""

import json
import re
from collections.abc import Mapping
from typing import Any

from evoca.gate import records
from evoca.gate.access import Access
from evoca.gate.records import Record
from evoca.graph.namespaces import ENTITY
from evoca.kinds.facts import spans
from evoca.kinds.facts.values import Literal

MAX_SEEN = 200
"""How many entities of a result, and how many facts of each, a session's lineage names."""

_ENTITY = re.compile(rf"(?:{ENTITY}|(?<![\w-])e:)([\w.~%-]*[\w~-])")


def to_python(text: str) -> list[dict[str, Any]] | bool:
    """The rows of a result, each with every variable, or the answer to an ASK."""
    result = json.loads(text)
    if "boolean" in result:
        return bool(result["boolean"])
    return [
        {name: _value(row[name]) if name in row else None for name in result["head"]["vars"]}
        for row in result["results"]["bindings"]
    ]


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
            for span in spans.select(snapshot, f"{column} = ? LIMIT {MAX_SEEN}", key)
            if not span.outranked
        }
        return records.load(snapshot, sorted(seqs))


def _value(term: Mapping[str, Any]) -> Any:
    if term["type"] == "triple":
        return tuple(_value(term["value"][part]) for part in ("subject", "predicate", "object"))
    if term["type"] == "bnode":
        return f"_:{term['value']}"
    if "datatype" not in term or "xml:lang" in term:
        return term["value"]
    value = Literal(term["value"], datatype=term["datatype"]).native()
    return value.text if isinstance(value, Literal) else value
