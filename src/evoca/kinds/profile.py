"""The profile: standing statements in their speaker's own words, and the agent's findings.

Each saying of a statement is a record. The sayings share a `root`, the id of the first, so that one
can be undone or erased and the rest still hold. The most trusted, and of those the first, stands
for them all. A statement holds until a live record ends or replaces its root.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, get_args

from evoca.base.errors import InvalidInput, NotFound
from evoca.base.limits import brief, check_content, check_metadata, check_name, check_text
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.kind import select_records
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.ledger.transaction import Snapshot
from evoca.core.metadata import Where
from evoca.core.storage.database import Row, batches, from_column, marks, to_column
from evoca.language.statements import Category
from evoca.language.terms import search_words

ADDED = "statement.added"
ENDED = "statement.ended"

CATEGORIES: tuple[Category, ...] = get_args(Category)
ALWAYS_SHOWN: tuple[Category, ...] = ("constraint", "rule")
RULES_SHARE = 0.6
"""The part of a context's budget that they may take."""

TOKENS_OF_AN_ID = 3
MAX_STATEMENT = 2_000
DELIBERATE = 100
"""The importance of a statement that someone added on purpose. A quoted one has at most this."""

_FEWEST_TOKENS = 8
_TOKENIZERS_DIFFER = 1.15

_OF_ONE_MESSAGE = re.compile(
    r"(?i)^((message|msg|turn|event|request|session)_?)?(uu)?id$|(time|stamp|date|_at|^ts)$"
)
"""Metadata fields that differ from one message to the next, and so say nothing of whose it is."""


@dataclass(frozen=True, slots=True)
class Statement:
    """Something that was said once, and holds until it is changed."""

    id: str
    text: str
    category: Category
    speaker: str | None
    since: datetime
    until: datetime | None
    """When it ended or was replaced; `None` while it holds."""

    source: Source
    trust: Trust
    evidence: tuple[str, ...]
    """The ids of the turns that said it, oldest first. One that was added directly cites itself."""

    metadata: dict[str, Any] = field(default_factory=dict)
    replaced_by: str | None = None
    """The id of the statement that took its place."""

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        ended = f", until {self.until.date()}" if self.until else ""
        return f"Statement({self.id}, {self.category}, {brief(self.text)}{ended})"


class Withdrawal(NamedTuple):
    """The folded words for a thing of which the saying at `seq` says that it has stopped."""

    seq: int
    words: str
    at: datetime


class Profile:
    """A scope's standing statements. A call that takes an id raises `NotFound` if it is unknown."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def add(
        self,
        text: str,
        *,
        category: str,
        speaker: str | None = None,
        source: Source | None = None,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Keep a rule, constraint, preference, detail or finding. A repeat only confirms it.

        Only a user or an operator makes a rule: the agent's is held for review.
        """
        write = statement_write(text, check_category(category), speaker=speaker)
        return self._access.submit(
            replace(write, source=source, key=key, metadata=check_metadata(metadata))
        )

    def update(
        self,
        id: str,
        text: str,
        *,
        category: str | None = None,
        source: Source | None = None,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Replace a statement with a new version, whose id the receipt gives.

        It keeps the category and the metadata unless they are given. It needs the statement's
        trust, or is held. Raises `Conflict` if the statement has ended.
        """
        data = dict(update_write(id, text).data)
        if category is not None:
            data["category"] = check_category(category)
        write = Write(ADDED, data, source, key, metadata=check_metadata(metadata))
        return self._access.submit(write)

    def end(self, id: str, *, source: Source | None = None, key: str | None = None) -> Receipt:
        """End a statement, which stays in the history. Raises `Conflict` if it has ended."""
        return self._access.submit(replace(end_write(id), source=source, key=key))

    def get(self, id: str) -> Statement:
        """A statement, whether or not it still holds."""
        with self._access.read() as snapshot:
            [found] = statements_of(snapshot, [require_leader(snapshot, id)])
        self._access.record_exposure([found])
        return found

    def history(self, id: str) -> Sequence[Statement]:
        """A statement with those that it replaced and those that replaced it, oldest first."""
        with self._access.read() as snapshot:
            found = statements_of(snapshot, versions_of(snapshot, require_leader(snapshot, id)))
        self._access.record_exposure(found)
        return found

    def list(self, *, category: str | None = None) -> Sequence[Statement]:
        """The statements that hold, oldest first."""
        with self._access.read() as snapshot:
            found = statement_listing(snapshot, category).all()
        self._access.record_exposure(found)
        return found


def check_category(value: object) -> Category:
    """The category that `value` names. Raises `InvalidInput`."""
    for category in CATEGORIES:
        if isinstance(value, str) and value.strip().lower() == category:
            return category
    raise InvalidInput(f"category is one of {', '.join(CATEGORIES)}, not {brief(value)}")


def statement_write(
    text: str, category: Category, *, speaker: str | None = None, importance: int = DELIBERATE
) -> Write:
    """The write that adds a statement."""
    data = {"text": _check_statement(text), "category": category, "importance": importance}
    if speaker is not None:
        data["speaker"] = check_name(speaker, "speaker")
    return Write(ADDED, data)


def update_write(id: str, text: str) -> Write:
    """The write that replaces a statement with a new wording."""
    return Write(ADDED, {"text": _check_statement(text), "replaces": check_text(id, "id")})


def end_write(id: str, *, by: str | None = None) -> Write:
    """The write that ends a statement. `by` is the root of the one that takes its place."""
    return Write(ENDED, {"id": check_text(id, "id")} | ({"by": by} if by else {}))


def root_of(saying: Record) -> str:
    """The id that all the sayings of a statement share."""
    return str(saying.data.get("repeats", saying.id))


def leaders(snapshot: Snapshot, roots: Collection[str]) -> list[Record]:
    """The saying that stands for each of these statements, oldest first."""
    return sayings_of(snapshot, roots, "AND leads = 1")


def versions_of(snapshot: Snapshot, saying: Record) -> list[Record]:
    """The leading saying of a statement, and of those before and after it, oldest first."""
    return leaders(snapshot, linked_roots(snapshot, root_of(saying)))


def statements_of(snapshot: Snapshot, leading: Sequence[Record]) -> list[Statement]:
    """The statement that each of these sayings stands for."""
    roots = [root_of(record) for record in leading]
    sayings: dict[str, list[Record]] = {}
    for saying in sayings_of(snapshot, roots):
        sayings.setdefault(root_of(saying), []).append(saying)
    # Of several endings the first counts, so it is put in last.
    ends = {root: end for root, *end in sorted(ends_of(snapshot, roots), key=lambda row: -row[1])}
    successors = leaders(snapshot, [successor for _, successor in ends.values() if successor])
    ids = {root_of(record): record.id for record in successors}
    found = []
    for record, root in zip(leading, roots, strict=True):
        data, (until, successor) = record.data, ends.get(root, (None, None))
        found.append(
            Statement(
                record.id,
                data["text"],
                data["category"],
                data.get("speaker"),
                sayings[root][0].at,
                None if until is None else snapshot.time(until),
                record.source,
                record.trust,
                tuple(dict.fromkeys(id for each in sayings[root] for id in _cited(each))),
                dict(record.metadata),
                ids.get(successor or ""),
            )
        )
    return found


def periods(
    snapshot: Snapshot, roots: Collection[str]
) -> dict[str, tuple[datetime, datetime | None]]:
    """When each of these statements was last said, and when it ended."""
    statement = (
        "SELECT root, max(at) FROM statements WHERE root IN ({}) AND scope = ? GROUP BY root"
    )
    ends = {root: at for root, at, _ in sorted(ends_of(snapshot, roots), key=lambda row: -row[1])}
    return {
        root: (snapshot.time(said), snapshot.time(ends[root]) if root in ends else None)
        for root, said in _rows(snapshot, statement, roots)
    }


def partners(snapshot: Snapshot, seqs: Sequence[int]) -> dict[str, list[Record]]:
    """By the id of each of these sayings, the statements that hold and must be read with it."""
    statement = f"""SELECT DISTINCT s.seq, o.seq FROM statements s
        CROSS JOIN statement_links l CROSS JOIN statements o
        WHERE l.root = s.root AND l.scope = s.scope AND o.root = l.other AND o.scope = s.scope
        AND o.holds + 0 = 1 AND s.scope = ? AND s.seq {snapshot.sql.among}"""
    pairs = snapshot.sql.rows(statement, snapshot.scope, snapshot.sql.packed(seqs)) if seqs else []
    loaded = {r.seq: r for r in records.load(snapshot, [seq for pair in pairs for seq in pair])}
    found: dict[str, list[Record]] = {}
    for seq, other in sorted(pairs):
        found.setdefault(loaded[seq].id, []).append(loaded[other])
    return found


def latest_withdrawals(snapshot: Snapshot, limit: int) -> list[Withdrawal]:
    """The latest things that statements have withdrawn, in order of arrival."""
    statement = """SELECT seq, words, at FROM statement_withdrawals WHERE scope = ?
        ORDER BY at DESC, seq DESC LIMIT ?"""
    rows = snapshot.sql.rows(statement, snapshot.scope, limit)
    return [
        Withdrawal(seq, from_column(words), snapshot.time(at)) for seq, words, at in sorted(rows)
    ]


def statement_listing(snapshot: Snapshot, category: str | None = None) -> Listing[Statement]:
    """The statements that hold, oldest first."""

    def load(keys: list[Row]) -> list[Statement]:
        return statements_of(snapshot, records.load(snapshot, [seq for _, seq in keys]))

    chosen = CATEGORIES if category is None else (check_category(category),)
    holding = f"holds = 1 AND category IN ({marks(chosen)})"
    return Listing(snapshot, "statements", holding, chosen, {"at": int, "seq": int}, load)


def ended_listing(snapshot: Snapshot) -> Listing[Statement]:
    """The statements that have ended or been replaced, the latest said first."""
    ended = "leads = 1 AND holds = 0"
    return replace(statement_listing(snapshot), condition=ended, values=(), descending=True)


def most_important(
    snapshot: Snapshot, categories: Sequence[Category], room: int, where: Where | None = None
) -> list[Row]:
    """The `seq` and the tokens of the statements that hold, by importance and then newest first.

    It gives enough to fill `room` tokens.
    """
    statement = f"""SELECT importance, at, seq, tokens FROM statements
        WHERE scope = ? AND category = ? AND holds = 1 AND {_passes(where)}
        ORDER BY importance DESC, at DESC, seq DESC LIMIT {room // _FEWEST_TOKENS + 1:d}"""
    # One query for each category reads the index in order, and stops at the limit.
    rows = [row for c in categories for row in snapshot.sql.rows(statement, snapshot.scope, c)]
    return [row[2:] for row in sorted(rows, reverse=True)]


def filling(snapshot: Snapshot, ranked: Iterable[Row], room: int) -> list[Record]:
    """The first of some statements, each a `seq` and its tokens, that more than fill `room`."""
    seqs, left = [], room * _TOKENIZERS_DIFFER
    for seq, tokens in ranked:
        seqs.append(seq)
        if (left := left - tokens - TOKENS_OF_AN_ID) < 0:
            break
    return records.load(snapshot, seqs)


def count_holding(
    snapshot: Snapshot, categories: Sequence[Category], where: Where | None = None
) -> int:
    """How many statements hold in these categories."""
    statement = f"""SELECT count(*) FROM statements
        WHERE category IN ({marks(categories)}) AND holds = 1 AND scope = ? AND {_passes(where)}"""
    return int(snapshot.sql.value(statement, *categories, snapshot.scope))


def holding_among(
    snapshot: Snapshot, seqs: Collection[int], categories: Sequence[Category]
) -> list[Row]:
    """For each saying among `seqs` that holds: its `seq`, its leader's, importance and tokens."""
    if not seqs:
        return []
    sql = snapshot.sql
    return sql.rows(
        f"""SELECT s.seq, l.seq, l.importance, l.tokens FROM statements s
        CROSS JOIN statements l WHERE l.root = s.root AND l.scope = s.scope AND l.holds + 0 = 1
        AND s.scope = ? AND s.seq {sql.among} AND l.category || '' IN ({marks(categories)})""",
        snapshot.scope,
        sql.packed(seqs),
        *categories,
    )


def same_wording(
    snapshot: Snapshot, text: str, speaker: str | None, metadata: Mapping[str, Any]
) -> Record | None:
    """The statement that holds with these words from this speaker, whatever their punctuation."""
    statement = """SELECT seq FROM statements WHERE scope = ? AND holds = 1 AND root IN (
        SELECT root FROM statements WHERE wording = ? AND scope = ?) ORDER BY seq"""
    found = select_records(snapshot, statement, wording_hash(text, speaker), snapshot.scope)
    return next((record for record in found if same_owner(record.metadata, metadata)), None)


def same_owner(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether no metadata field, such as a project's name, tells two sayings apart."""
    shared = first.keys() & second.keys()
    return all(first[name] == second[name] or _OF_ONE_MESSAGE.search(name) for name in shared)


def _passes(where: Where | None) -> str:
    return where.condition("statements") if where else "1 = 1"


def require_leader(snapshot: Snapshot, id: str) -> Record:
    """The saying that stands for the statement to which `id` belongs. Raises `NotFound`."""
    named = [r for r in records.find(snapshot, [check_text(id, "id")]) if r.type == ADDED]
    for record in leaders(snapshot, [root_of(named[0]) if named else to_column(id)]):
        return record
    state = f"; it is {named[0].standing}" if named else ""
    raise NotFound(f"this scope has no statement with the id {brief(id)}{state}")


def sayings_of(snapshot: Snapshot, roots: Collection[str], condition: str = "") -> list[Record]:
    """The sayings of these statements that meet an SQL `condition`, oldest first."""
    statement = "SELECT at, seq FROM statements WHERE root IN ({}) AND scope = ? " + condition
    return records.load(snapshot, [seq for _, seq in sorted(_rows(snapshot, statement, roots))])


def ends_of(snapshot: Snapshot, roots: Collection[str]) -> list[Row]:
    """The root, the time and the successor of each ending of these statements."""
    statement = "SELECT root, at, successor FROM statement_ends WHERE root IN ({}) AND scope = ?"
    return _rows(snapshot, statement, roots)


def linked_roots(snapshot: Snapshot, root: str) -> set[str]:
    """A root, and the roots that came before and after it."""
    found = {root}
    for wanted, known in (("successor", "root"), ("root", "successor")):
        statement = f"SELECT {wanted} FROM statement_ends WHERE {known} IN ({{}}) AND scope = ?"
        step = {root}
        while step := {row[0] for row in _rows(snapshot, statement, step) if row[0]} - found:
            found |= step
    return found


def _rows(snapshot: Snapshot, statement: str, ids: Collection[str]) -> list[Row]:
    """The rows of a statement that takes a list of ids in place of `{}`, and then the scope."""
    return [
        row
        for batch in batches(list(ids))
        for row in snapshot.sql.rows(statement.format(marks(batch)), *batch, snapshot.scope)
    ]


def _cited(saying: Record) -> list[str]:
    return [ref.id for ref in saying.lineage.derived_from] or [saying.id]


def wording_hash(text: str, speaker: str | None) -> str:
    """What two sayings share if one speaker said the same words, whatever their punctuation."""
    return hashlib.sha256(ascii((speaker, search_words(text) or text)).encode()).hexdigest()[:16]


def _check_statement(text: object) -> str:
    return check_content(text, "a statement", limit=MAX_STATEMENT)
