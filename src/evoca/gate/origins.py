"""Find a scope's records by where they came from."""

import json

from evoca.errors import InvalidInput
from evoca.ledger.snapshot import Snapshot
from evoca.limits import brief
from evoca.storage.columns import to_column
from evoca.trust import Source


def check_origin(source: object) -> Source:
    """`source` as a `Source`. It may be written as text, such as `tool:crm` or a URL."""
    if isinstance(source, str):
        return Source.parse(source)
    if not isinstance(source, Source):
        raise InvalidInput(f"source must be a Source, such as Source.web(url), not {brief(source)}")
    return source


def written_by(snapshot: Snapshot, source: Source) -> list[int]:
    """Where each record from `source` is. A name that ends in `*` stands for all that begin so."""
    name = to_column(source.name.removesuffix("*"))
    column = f"substr(origin_name, 1, {len(name)})" if source.name.endswith("*") else "origin_name"
    return snapshot.sql.column(
        f"SELECT seq FROM records WHERE scope = ? AND origin = ? AND {column} = ? ORDER BY seq",
        snapshot.scope,
        source.kind,
        name,
    )


def carried_in(snapshot: Snapshot, source: Source) -> list[int]:
    """Where each record is that had something from `source` attached, such as a document."""
    rows = snapshot.sql.rows(
        """SELECT seq, body FROM payloads WHERE scope = ? AND body LIKE '%"carries":[[%'""",
        snapshot.scope,
    )
    return [
        seq
        for seq, body in rows
        if any(_is(source, *each) for each in json.loads(body).get("carries", ()))
    ]


def _is(source: Source, kind: str, name: str) -> bool:
    wild = source.name.endswith("*") and name.startswith(source.name[:-1])
    return kind == source.kind and (wild or name == source.name)
