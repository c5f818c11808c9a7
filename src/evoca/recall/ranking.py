"""Order the records that match a query: BM25, lowered gently by age."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from evoca import index
from evoca.gate import records
from evoca.gate.records import Record
from evoca.ledger.snapshot import Snapshot

AGE_SHARE = 0.1
"""The most that age can take from a score."""

AGE_MIDPOINT = timedelta(days=180)
"""The age that takes half of that."""


@dataclass(frozen=True, slots=True)
class Ranking:
    """The best records for a query, with their scores, and what each of its terms is worth."""

    scored: list[tuple[Record, float]]
    weights: Mapping[str, float]


def rank(snapshot: Snapshot, query: str, wanted: index.Filter, limit: int) -> Ranking:
    """The `limit` best records that pass the filter; of equals, the later first."""
    search = index.Search(snapshot, query, wanted)
    matches = search.best(limit * 2 + 20)
    found = records.load(snapshot, [match.seq for match in matches])
    scored = [
        (record, match.score * _freshness(snapshot.now - record.at))
        for record, match in zip(found, matches, strict=True)
    ]
    scored.sort(key=lambda pair: (pair[1], pair[0].seq), reverse=True)
    return Ranking(scored[:limit], search.weights)


def _freshness(age: timedelta) -> float:
    elapsed = max(age / AGE_MIDPOINT, 0.0)
    return 1 - AGE_SHARE * elapsed / (1 + elapsed)
