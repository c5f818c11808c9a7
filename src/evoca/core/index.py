"""The keyword index: postings for each scope, ranked by BM25 in SQL.

Every posting is in a partition (the column `shelf`): its record's kind and trust. A search names
the partitions that it may see, and reads postings and statistics from those alone, so a withheld
record cannot move a result. Scores are summed as integers, so both databases give the same order.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from evoca.base.clock import to_micros
from evoca.base.trust import Trust
from evoca.core.ledger.transaction import Snapshot, Transaction, View
from evoca.core.metadata import FEW, Where
from evoca.core.storage.database import Row, batches, integers, marks
from evoca.language.keywords import Identifier, index_terms, query_terms
from evoca.language.lexicon import detect
from evoca.language.questions import talk_terms, traits_of
from evoca.language.terms import search_words

KINDS = ("episode", "fact", "reflection", "note", "skill", "entry", "statement")
"""What can be searched. A kind's place here is stored, so add new ones at the end."""

HELD = -1
"""The partition of records that wait for review. They are counted, and never returned."""

K1 = 1.2
B = 0.75
MAX_SCORED_TERMS = 48
"""A longer query is scored on its rarest terms."""

IDENTIFIER_WEIGHT = 2
"""How many words a whole identifier is worth, so that it outranks its parts in another order."""

TALK_WEIGHT = 0.3
"""What a word such as "mention" is worth. It is rare in a conversation, but not its subject."""

COMMON_COUNT = 2_000
COMMON_SHARE = 0.05
"""A term is common when more documents hold it than both of these allow."""

_SPARE = 200
"""How many more matches of the rare terms than are wanted get their common terms scored too."""

_SCALE = 1_000_000
_UNSEEN_DOCUMENTS = 100
"""Added to a scope's size for `Search.shares`: five records cannot show that a word is common."""


def partition(kind: str, trust: Trust) -> int:
    """Where records of this kind and trust are kept."""
    return KINDS.index(kind) * len(Trust) + trust


def partitions(kinds: Iterable[str], lowest: Trust, highest: Trust = Trust.OPERATOR) -> list[int]:
    """The partitions of these kinds, from `lowest` trust to `highest`."""
    levels = [trust for trust in Trust if lowest <= trust <= highest]
    return [partition(kind, trust) for kind in kinds for trust in levels]


@dataclass(frozen=True, slots=True)
class Document:
    """What the index holds of one record."""

    seq: int
    partition: int
    at: datetime
    text: str


@dataclass(frozen=True, slots=True)
class Filter:
    """Which documents a search may return. `since` is inclusive and `until` exclusive."""

    partitions: Collection[int]
    since: datetime | None = None
    until: datetime | None = None
    exclude: Collection[int] = ()
    where: Where | None = None

    def condition(self, alias: str, *, dated: bool = False) -> str:
        """SQL that holds for a wanted row of `alias`, which is `dated` if it has the column `at`.

        Only integers go into it.
        """
        parts = [f"{alias}.shelf IN ({integers(self.partitions)})"]
        if self.exclude:
            parts.append(f"{alias}.seq NOT IN ({integers(self.exclude)})")
        if self.where:
            parts.append(self.where.condition(alias))
        times = self.times(alias if dated else "w")
        if dated:
            parts += times
        elif times:
            parts.append(
                f"EXISTS (SELECT 1 FROM documents w WHERE w.scope = {alias}.scope "
                f"AND w.seq = {alias}.seq AND {' AND '.join(times)})"
            )
        return " AND ".join(parts)

    def times(self, alias: str) -> list[str]:
        """The conditions on the column `at` of `alias`, if there are any."""
        times = [f"{alias}.at >= {to_micros(self.since)}"] if self.since else []
        return times + ([f"{alias}.at < {to_micros(self.until)}"] if self.until else [])

    def narrowest(self, snapshot: Snapshot, alias: str, most: int, *, dated: bool = False) -> Row:
        """`condition`, then its values. If `where` passes at most `most` records, it names them."""
        if self.where is None or (few := self.where.few(snapshot, most)) is None:
            return (self.condition(alias, dated=dated),)
        rest = replace(self, where=None).condition(alias, dated=dated)
        return f"{alias}.seq {snapshot.sql.among} AND {rest}", snapshot.sql.packed(few)


class ScoredSeq(NamedTuple):
    """A document that holds some of a query's terms."""

    seq: int
    score: float


class Index(View):
    """The index's tables. Kinds fill them, through `add` and `remove`."""

    name = "index"
    version = 5
    schema = (
        """CREATE TABLE documents (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, shelf SMALLINT NOT NULL,
            at BIGINT NOT NULL, length INTEGER NOT NULL, terms INTEGER NOT NULL,
            traits SMALLINT NOT NULL, languages TEXT NOT NULL,
            PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
        "CREATE INDEX documents_by_time ON documents (scope, at, seq)",
        """CREATE TABLE postings (
            scope INTEGER NOT NULL, term TEXT NOT NULL, shelf SMALLINT NOT NULL,
            seq BIGINT NOT NULL, frequency INTEGER NOT NULL, length INTEGER NOT NULL,
            PRIMARY KEY (scope, term, shelf, seq)) WITHOUT ROWID""",
        """CREATE TABLE shelves (
            scope INTEGER NOT NULL, shelf SMALLINT NOT NULL, languages TEXT NOT NULL,
            size BIGINT NOT NULL, length BIGINT NOT NULL,
            PRIMARY KEY (scope, shelf, languages)) WITHOUT ROWID""",
    )


def add(tx: Transaction, document: Document) -> None:
    """Make a document searchable."""
    found = search_words(document.text)
    traits = traits_of(document.text, found, detect(found))
    terms, length, languages = index_terms(document.text, found)
    scope, seq, part = tx.scope, document.seq, document.partition
    at = to_micros(document.at)
    tx.sql.insert("documents", (scope, seq, part, at, length, len(terms), traits, languages))
    tx.sql.insert("postings", *[(scope, term, part, seq, n, length) for term, n in terms.items()])
    _resize(tx, part, languages, 1, length)


def remove(tx: Transaction, document: Document) -> None:
    """Undo `add`, leaving no term behind."""
    where, key = "scope = ? AND seq = ?", (tx.scope, document.seq)
    [(length, left, languages)] = tx.sql.rows(
        f"DELETE FROM documents WHERE {where} RETURNING length, terms, languages", *key
    )
    for terms in batches(list(index_terms(document.text).counts)):
        statement = f"DELETE FROM postings WHERE {where} AND shelf = ? AND term IN ({marks(terms)})"
        left -= tx.sql.run(statement, *key, document.partition, *terms)
    if left:  # another version of the stemmer or of Unicode made these terms
        tx.sql.run(f"DELETE FROM postings WHERE {where}", *key)
    _resize(tx, document.partition, languages, -1, -length)
    tx.sql.run("DELETE FROM shelves WHERE scope = ? AND size = 0", tx.scope)


def latest(snapshot: Snapshot, wanted: Filter, limit: int) -> list[int]:
    """The `seq` of the most recent documents, newest first."""
    where, *values = wanted.narrowest(snapshot, "d", FEW, dated=True)
    # Adding 0 keeps the planner off the index of times, when a few records are named.
    order = f"ORDER BY at {'+ 0' * len(values)} DESC, seq DESC"
    statement = f"SELECT seq FROM documents d WHERE scope = ? AND {where} {order} LIMIT ?"
    return snapshot.sql.column(statement, snapshot.scope, *values, limit)


def count(snapshot: Snapshot, wanted: Filter, query: str | None = None) -> int:
    """How many documents pass the filter and, given a query, hold one of its terms."""
    if query is not None:
        return Search(snapshot, query, wanted).count()
    where, *values = wanted.narrowest(snapshot, "d", FEW, dated=True)
    statement = f"SELECT count(*) FROM documents d WHERE scope = ? AND {where}"
    return int(snapshot.sql.value(statement, snapshot.scope, *values))


class Search:
    """One query over the documents that pass one filter."""

    def __init__(self, snapshot: Snapshot, query: str, wanted: Filter) -> None:
        self._snapshot = snapshot
        self._wanted = wanted
        statement = f"""SELECT size, length, languages, shelf FROM shelves
            WHERE scope = ? AND shelf IN ({integers(wanted.partitions)})"""
        shelves = snapshot.sql.rows(statement, snapshot.scope)
        self.partitions = sorted({row[3] for row in shelves})
        """The filter's partitions that hold a document. Each costs a look-up for each term."""

        self._in_partitions = f"p.shelf IN ({integers(self.partitions)})"
        size, length = sum(row[0] for row in shelves), sum(row[1] for row in shelves)
        self._size: int = size
        self.mean_length: float = length / size if length else 1.0
        self.terms = query_terms(query, {row[2] for row in shelves}) if length else []
        self._document_counts: dict[str, int] = {}
        self.weights: dict[str, float] = {}
        """The inverse document frequency of each stem that some visible document holds."""

        self.words: dict[str, str] = {}
        """For each such stem, one stem that stands for the query's word in every language."""

        self.shares: dict[str, float] = {}
        """Each word's share of the query, by rarity. Words that nothing holds have the rest."""

        self._weigh()

    def best(self, limit: int, wanted: Filter | None = None) -> list[ScoredSeq]:
        """The highest-scoring documents; of equals, the later first. `wanted` narrows the filter.

        A term that a large part of a large scope holds says little and costs much. It only orders
        the documents that the rarer terms find, if those are enough.
        """
        wanted, stems, rare = wanted or self._wanted, list(self.weights), self._rare_stems()
        rough = self._best_of(rare, limit + _SPARE, wanted) if len(rare) < len(stems) else []
        if rough and len(rough) >= limit:
            sql, scores = self._snapshot.sql, Counter[int](dict(rough))
            common = [stem for stem in stems if stem not in rare]
            among = f"{self._in_partitions} AND p.seq {sql.among}", sql.packed(scores)
            scores.update(dict(self._top(common, len(scores), *among)))
            best = sorted(scores.items(), key=itemgetter(1, 0), reverse=True)[:limit]
        else:
            best = self._best_of(stems, limit, wanted)
        return [ScoredSeq(seq, score / _SCALE) for seq, score in best]

    def count(self, *, enough: int | None = None) -> int:
        """How many documents hold one of the terms, or else one of the rare ones if `enough` do."""
        stems, rare = list(self.weights), self._rare_stems()
        if enough is not None and len(rare) < len(stems) and (n := self._count(rare)) >= enough:
            return n
        return self._count(stems)

    def _rare_stems(self) -> list[str]:
        common = max(COMMON_COUNT, self._size * COMMON_SHARE)
        return [stem for stem in self.weights if self._document_counts[stem] <= common]

    def _count(self, stems: list[str]) -> int:
        if not stems:
            return 0
        where, *values = self._narrowest(stems, self._wanted)
        statement = f"""SELECT count(*) FROM (SELECT seq FROM postings p WHERE scope = ?
            AND term IN ({marks(stems)}) AND {where} GROUP BY seq) AS holders"""
        return int(self._snapshot.sql.value(statement, self._snapshot.scope, *stems, *values))

    def frequencies(self, seqs: Collection[int]) -> list[Row]:
        """A `(seq, stem, frequency)` for each of the query's terms in each of these documents."""
        if not self.weights:
            return []
        sql = self._snapshot.sql
        look_ups = len(seqs) * len(self.weights) * len(self.partitions)
        # Reading a few postings whole costs less than looking each document up in them.
        is_small = sum(self._document_counts.values()) < 2 * look_ups
        return sql.rows(
            f"""SELECT seq, term, frequency FROM postings p WHERE scope = ?
            AND term IN ({marks(self.weights)}) AND {self._in_partitions}
            AND seq {"+ 0" * is_small} {sql.among} ORDER BY term""",
            self._snapshot.scope,
            *self.weights,
            sql.packed(seqs),
        )

    def held_shares(self, seqs: Collection[int]) -> dict[int, float]:
        """By `seq`, the share of the query that each document holds, from 0 to 1."""
        shares = dict.fromkeys(seqs, 0.0)
        for seq, word in dict.fromkeys((r[0], self.words[r[1]]) for r in self.frequencies(seqs)):
            shares[seq] += self.shares[word]
        return shares

    def _narrowest(self, stems: list[str], wanted: Filter) -> Row:
        """The cheapest condition for the wanted postings, then its values.

        It names the records that pass, if that is less work than testing each of the postings.
        """
        postings = sum(self._document_counts[stem] for stem in stems)
        few, scope = postings // max(2 * len(stems) * len(self.partitions), 1), self._snapshot.scope
        wanted = replace(wanted, partitions=[p for p in self.partitions if p in wanted.partitions])
        if postings and (times := wanted.times("w")):
            period = f"SELECT w.seq FROM documents w WHERE w.scope = ? AND {' AND '.join(times)}"
            size = self._snapshot.sql.value(
                f"SELECT count(*) FROM ({period} LIMIT ?) AS period", scope, postings
            )
            if size < postings:
                undated = replace(wanted, since=None, until=None)
                where, *values = undated.narrowest(self._snapshot, "p", few)
                return f"p.seq {'+ 0' * (size > few)} IN ({period}) AND {where}", scope, *values
        return wanted.narrowest(self._snapshot, "p", few)

    def _best_of(self, stems: list[str], limit: int, wanted: Filter) -> list[Row]:
        return self._top(stems, limit, *self._narrowest(stems, wanted))

    def _top(self, stems: list[str], limit: int, where: str, *values: object) -> list[Row]:
        """The `seq` of each of the best, and its score times `_SCALE`."""
        if not stems:
            return []
        pairs = ", ".join(["(?, CAST(? AS BIGINT))"] * len(stems))
        weights = [
            value
            for stem in stems
            for value in (stem, round(self.weights[stem] * (K1 + 1) * _SCALE) * _SCALE)
        ]
        score = f"""q.weight / ({_SCALE}
            + ({round(K1 * (1 - B) * _SCALE)} + CAST(? AS BIGINT) * p.length) / p.frequency)"""
        # One term has one posting in a document, and grouping would double the time.
        score, grouped = (f"sum({score})", "GROUP BY p.seq") if stems[1:] else (score, "")
        return self._snapshot.sql.rows(
            f"""WITH query (term, weight) AS (VALUES {pairs})
            SELECT p.seq, {score} AS score FROM query q CROSS JOIN postings p
            WHERE p.scope = ? AND p.term = q.term AND {where}
            {grouped} ORDER BY score DESC, p.seq DESC LIMIT ?""",
            *weights,
            round(K1 * B * _SCALE / self.mean_length),
            self._snapshot.scope,
            *values,
            limit,
        )

    def _weigh(self) -> None:
        terms, counts = self.terms, self._document_counts
        for stems in batches([stem for term in terms for stem in term]):
            # A count for each term takes half as long as one that groups by term.
            statement = f"""WITH query (term) AS (VALUES {", ".join(["(?)"] * len(stems))})
                SELECT q.term, (SELECT count(*) FROM postings p WHERE p.scope = ?
                AND p.term = q.term AND {self._in_partitions}) FROM query q"""
            rows = self._snapshot.sql.rows(statement, *stems, self._snapshot.scope)
            counts.update(filter(itemgetter(1), rows))
        # A document may hold one word under several stems, so their counts do not add up.
        counted = [(max(counts.get(stem, 0) for stem in term), term) for term in terms]
        size = self._size + _UNSEEN_DOCUMENTS
        worth = {term: TALK_WEIGHT if term[0] in talk_terms() else 1 for term in terms}
        whole = sum(worth[term] * _rarity(n, size) for n, term in counted)
        for n, term in sorted(pair for pair in counted if pair[0])[:MAX_SCORED_TERMS]:
            held = [stem for stem in term if stem in counts]
            factor = IDENTIFIER_WEIGHT if isinstance(term, Identifier) else worth[term]
            self.weights |= dict.fromkeys(held, factor * _rarity(n, self._size))
            self.words |= dict.fromkeys(held, held[0])
            self.shares[held[0]] = worth[term] * _rarity(n, size) / whole


def _rarity(holders: int, size: int) -> float:
    """The inverse document frequency of a word that `holders` of `size` documents hold."""
    return math.log(1 + (size - holders + 0.5) / (holders + 0.5))


def _resize(tx: Transaction, partition: int, languages: str, size: int, length: int) -> None:
    statement = """INSERT INTO shelves VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (scope, shelf, languages) DO UPDATE
        SET size = shelves.size + excluded.size, length = shelves.length + excluded.length"""
    tx.sql.run(statement, tx.scope, partition, languages, size, length)
