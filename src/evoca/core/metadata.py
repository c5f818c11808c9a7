"""Find records by their metadata: the table of its values, and the filter that `where=` makes.

A row holds a 63-bit hash of a field and its value, so it is small however long they are, and both
databases compare alike. It goes when its record is erased.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_json
from evoca.core.ledger.transaction import Snapshot, Transaction, View
from evoca.core.storage.database import batches, integers

MAX_FIELDS = 20
MAX_VALUES = 1_000
FEW = 2_000
"""So many records that pass are quicker to name than to come across in a scan."""


class MetadataValues(View):
    """One row for each field of a record's metadata that is not a list or a mapping."""

    name = "metadata"
    schema = (
        """CREATE TABLE metadata_values (
            scope INTEGER NOT NULL, digest BIGINT NOT NULL, seq BIGINT NOT NULL,
            PRIMARY KEY (scope, digest, seq)) WITHOUT ROWID""",
    )


def add(tx: Transaction, seq: int, metadata: Mapping[str, Any], *, names: bool) -> None:
    """Let filters find the record at `seq`. A `lenient` one also needs its fields' `names`."""
    tx.sql.insert("metadata_values", *[(tx.scope, d, seq) for d in _digests(metadata, names)])


def remove(tx: Transaction, seq: int, metadata: Mapping[str, Any], *, names: bool) -> None:
    """Undo `add`."""
    for digest in _digests(metadata, names):
        statement = "DELETE FROM metadata_values WHERE scope = ? AND digest = ? AND seq = ?"
        tx.sql.run(statement, tx.scope, digest, seq)


def having_value(snapshot: Snapshot, name: str, value: object) -> str:
    """SQL that selects the `seq` of each record with this value in a field, live or not."""
    found = f"scope = {snapshot.scope:d} AND digest = {_digest(name, value):d}"
    return f"SELECT seq FROM metadata_values WHERE {found}"


def in_common(every: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The fields that have the same value in the metadata of several records."""
    return {
        name: value
        for name, value in (every[0] if every else {}).items()
        if all(
            name in other and _digest(name, other[name]) == _digest(name, value) for other in every
        )
    }


@dataclass(frozen=True, slots=True)
class Where:
    """A filter on metadata. A record passes if each field has one of the values asked for."""

    fields: tuple[tuple[str, frozenset[int]], ...]
    """Each name, with the hashes of its values."""

    lenient: bool = False
    """Whether, in SQL, a record passes that does not have a field. It is for statements."""

    @classmethod
    def of(cls, where: object) -> Self | None:
        """The filter that a caller's `where` means, or `None` for none. Raises `InvalidInput`."""
        if where is None:
            return None
        if not isinstance(where, Mapping):
            raise InvalidInput(f"where is a mapping, as in {{'team': 'red'}}, not {brief(where)}")
        if len(where) > MAX_FIELDS:
            raise InvalidInput(f"where has {len(where):,} fields; the limit is {MAX_FIELDS}")
        listed = {k: list(v) if isinstance(v, set | frozenset) else v for k, v in where.items()}
        fields = []
        for name, given in check_json(listed, "where").items():
            values = given if isinstance(given, list) else [given]
            if any(isinstance(value, list | dict) for value in values):
                raise InvalidInput(
                    f"where takes a string, number, boolean or None for {brief(name)}, or a list "
                    f"of them to match any, not {brief(given)}; it has no operators"
                )
            if len(values) > MAX_VALUES:
                raise InvalidInput(
                    f"where has {len(values):,} values for {brief(name)}; "
                    f"the limit is {MAX_VALUES:,}"
                )
            fields.append((name, frozenset(_digest(name, value) for value in values)))
        return cls(tuple(fields)) if fields else None

    def matches(self, metadata: Mapping[str, Any]) -> bool:
        """Whether a record with this metadata passes."""
        return all(name in metadata for name, _ in self.fields) and not self.contradicts(metadata)

    def contradicts(self, metadata: Mapping[str, Any]) -> bool:
        """Whether the metadata has one of the fields, with another value."""
        return any(
            name in metadata and _digest(name, metadata[name]) not in digests
            for name, digests in self.fields
        )

    def condition(self, alias: str) -> str:
        """SQL that holds for a row of `alias` whose record passes. Only integers go into it."""
        tests = {name: _has(alias, digests) for name, digests in self.fields}
        if self.lenient:
            tests = {n: f"({has} OR NOT {_has(alias, [_digest(n)])})" for n, has in tests.items()}
        return " AND ".join(tests.values())

    def few(self, snapshot: Snapshot, most: int) -> list[int] | None:
        """The `seq` of every record that passes, if a field narrows them to at most `most`."""
        for _, digests in () if self.lenient else self.fields:
            rows = f"FROM metadata_values v WHERE v.scope = ? AND v.digest IN ({integers(digests)})"
            if not snapshot.sql.row(f"SELECT 1 {rows} LIMIT 1 OFFSET {most:d}", snapshot.scope):
                seqs = snapshot.sql.column(f"SELECT v.seq {rows}", snapshot.scope)
                return self.among(snapshot, seqs) if self.fields[1:] else seqs
        return None

    def among(self, snapshot: Snapshot, seqs: Sequence[int]) -> list[int]:
        """Those of `seqs` whose records pass, in the same order."""
        sql, passing = snapshot.sql, set(seqs)

        def having(digests: Iterable[int]) -> set[int]:
            # A subquery for each is a look-up by key. With a join or a list, PostgreSQL may scan.
            has = f"""(SELECT 1 FROM metadata_values m WHERE m.scope = ?
                AND m.digest IN ({integers(digests)}) AND m.seq = c.seq LIMIT 1) = 1"""
            found: set[int] = set()
            for batch in batches(sorted(passing)):
                rows = ", ".join(f"({seq:d})" for seq in batch)
                statement = f"WITH c (seq) AS (VALUES {rows}) SELECT seq FROM c WHERE {has}"
                found.update(sql.column(statement, snapshot.scope))
            return found

        for name, digests in self.fields:
            without = passing - having([_digest(name)]) if self.lenient else set()
            passing = having(digests) | without
        return [seq for seq in seqs if seq in passing]

    def first(
        self, snapshot: Snapshot, ranked: Callable[[int], list[int]], limit: int
    ) -> list[int]:
        """The first `limit` that pass, of a ranking that gives as many `seq` as it is asked for."""
        size = limit * 8
        while (
            len(found := self.among(snapshot, seqs := ranked(size))) < limit and len(seqs) == size
        ):
            size *= 8
        return found[:limit]


def _has(alias: str, digests: Iterable[int]) -> str:
    return f"""EXISTS (SELECT 1 FROM metadata_values m WHERE m.scope = {alias}.scope
        AND m.digest IN ({integers(sorted(digests))}) AND m.seq = {alias}.seq)"""


def _digests(metadata: Mapping[str, Any], names: bool) -> set[int]:
    values = {_digest(k, v) for k, v in metadata.items() if not isinstance(v, list | dict)}
    return values.union(map(_digest, metadata)) if names else values


def _digest(*field: object) -> int:
    """The hash of a name, or of a name and a value. 1, "1" and True differ; 1 and 1.0 do not."""
    parts = [int(p) if isinstance(p, float) and p.is_integer() else p for p in field]
    # As in a stored payload, the halves of a surrogate pair count as the character that they make.
    hashed = hashlib.blake2b(json.dumps(parts).encode(), digest_size=8)
    return int.from_bytes(hashed.digest()) >> 1
