"""The tables of the profile, and how a write that adds or ends a statement enters them."""

from dataclasses import replace
from types import MappingProxyType

from evoca.base.clock import to_micros
from evoca.base.errors import Conflict
from evoca.base.text import changed_lines, estimate_tokens
from evoca.base.trust import Trust
from evoca.core.gate.kind import Kind, guard_of
from evoca.core.gate.records import Record, Write, drawn_from
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_column
from evoca.kinds.profile import (
    ADDED,
    ALWAYS_SHOWN,
    DELIBERATE,
    ENDED,
    ends_of,
    leaders,
    linked_roots,
    require_leader,
    root_of,
    same_wording,
    sayings_of,
    statements_of,
    wording_hash,
)
from evoca.language.domains import with_domains


class Statements(Kind):
    """A statement steers every later session, so an untrusted one is quarantined."""

    name = "statements"
    types = (ADDED, ENDED)
    policy_class = "statement"
    editable = MappingProxyType({ADDED: "text"})
    schema = (
        # `leads` marks the saying that stands for its statement, as `holds` does until that ends.
        # No key begins with the scope, or SQLite would scan the scope in place of using an index.
        """CREATE TABLE statements (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, root TEXT NOT NULL, turn TEXT,
            wording TEXT NOT NULL, category TEXT NOT NULL, importance SMALLINT NOT NULL,
            at BIGINT NOT NULL, weight SMALLINT NOT NULL, leads SMALLINT NOT NULL,
            holds SMALLINT NOT NULL, tokens INTEGER NOT NULL,
            PRIMARY KEY (seq, scope)) WITHOUT ROWID""",
        "CREATE INDEX statements_by_root ON statements (root, scope)",
        "CREATE INDEX statements_by_turn ON statements (turn, scope)",
        "CREATE INDEX statements_by_wording ON statements (wording, scope)",
        "CREATE INDEX statements_by_rank ON statements (scope, category, holds, importance, at)",
        """CREATE TABLE statement_ends (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, root TEXT NOT NULL, successor TEXT,
            at BIGINT NOT NULL, PRIMARY KEY (seq, scope)) WITHOUT ROWID""",
        "CREATE INDEX statement_ends_by_root ON statement_ends (root, scope)",
        "CREATE INDEX statement_ends_by_successor ON statement_ends (scope, successor)",
        # Two statements of which the later may have changed the earlier, once each way round.
        """CREATE TABLE statement_links (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, root TEXT NOT NULL, other TEXT NOT NULL,
            PRIMARY KEY (seq, scope, root, other)) WITHOUT ROWID""",
        "CREATE INDEX statement_links_by_root ON statement_links (scope, root)",
        """CREATE TABLE statement_withdrawals (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, words TEXT NOT NULL, at BIGINT NOT NULL,
            PRIMARY KEY (seq, scope, words)) WITHOUT ROWID""",
        "CREATE INDEX statement_withdrawals_by_time ON statement_withdrawals (scope, at)",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Name the statement that the write ends, replaces or repeats, by its root."""
        data = dict(write.data)
        if write.type == ENDED:
            if write.extracted and not leaders(tx, [data["id"]]):
                return write  # its statement is held, or in a proposal that is not applied yet
            old = require_leader(tx, data["id"]) if write.extracted else _holding(tx, data["id"])
            return replace(write, data=data | {"id": root_of(old)}, changes=(old.id,))
        if "replaces" in data:
            return _new_version(write, _holding(tx, data["replaces"]))
        if write.extracted and "repeats" in data:
            return write
        data.pop("repeats", None)
        if same := same_wording(tx, data["text"], data.get("speaker"), write.metadata):
            if same.data["category"] != data["category"] and not write.extracted:
                return _new_version(write, same)
            data["repeats"] = root_of(same)
        return replace(write, data=data)

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        if write.data.get("category") == "rule" and trust < Trust.USER:
            return "only a user's or an operator's own words make a rule"
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        data, at = record.data, to_micros(record.at)
        if record.type == ENDED:
            tx.sql.insert("statement_ends", (tx.scope, record.seq, data["id"], data.get("by"), at))
        else:
            names = (root_of(record), drawn_from(record), _wording(record))
            # An operator's own saying leads an approved one, and so keeps the statement theirs.
            rank = (data["category"], data["importance"], at, record.trust + guard_of(record))
            tokens = estimate_tokens(data["text"])
            tx.sql.insert("statements", (tx.scope, record.seq, *names, *rank, 1, 1, tokens))
            root = root_of(record)
            for other in set(data.get("unclear", ())) - {root}:
                both = [(tx.scope, record.seq, *pair) for pair in ((root, other), (other, root))]
                tx.sql.insert("statement_links", *both)
            for words in data.get("withdraws", ()):
                tx.sql.insert("statement_withdrawals", (tx.scope, record.seq, to_column(words), at))
            if "replaces" in data:
                row = (tx.scope, record.seq, data["replaces"], root_of(record), at)
                tx.sql.insert("statement_ends", row)
        _settle(tx, record)

    def remove(self, tx: Transaction, record: Record) -> None:
        super().remove(tx, record)
        _settle(tx, record)

    def erased_with(self, tx: Transaction, record: Record) -> list[str]:
        """Its other sayings, and the wordings that it was edited from or into."""
        ids: list[str] = []
        root = root_of(record) if record.type == ADDED else None
        while root and (sayings := sayings_of(tx, [root])):
            ids += [saying.id for saying in sayings]
            root = next((s.data["replaces"] for s in sayings if "replaces" in s.data), None)
        later = sayings_of(tx, linked_roots(tx, root_of(record))) if ids else []
        for saying in sorted(later, key=lambda saying: saying.seq):
            if saying.data.get("replaces") in ids or root_of(saying) in ids:
                ids.append(saying.id)
        return ids

    def describe(self, record: Record) -> str:
        if record.type == ENDED:
            return f"end the statement {record.data['id']}"
        text, request = record.data["text"], record.data.get("request")
        return f"{text} (Request: {request})" if request else str(text)

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        category = record.data.get("category")
        lines = [f"As a {category}, it is in every context."] if category in ALWAYS_SHOWN else []
        for old in leaders(snapshot, [record.data.get("replaces", "")]):
            lines += changed_lines(old.data["text"], record.data["text"])
        return "\n".join(lines)

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        return ("statement", with_domains(self.describe(record))) if record.type == ADDED else None


def _holding(snapshot: Snapshot, id: str) -> Record:
    record = require_leader(snapshot, id)
    [statement] = statements_of(snapshot, [record])
    if statement.until is not None:
        fate = f"been replaced by {statement.replaced_by}" if statement.replaced_by else "ended"
        raise Conflict(f"the statement {id} has {fate}")
    return record


def _new_version(write: Write, old: Record) -> Write:
    kept = {name: value for name, value in old.data.items() if name not in ("repeats", "withdraws")}
    data = {**kept, **write.data, "importance": DELIBERATE, "replaces": root_of(old)}
    # A finding in other words still rests on what the agent read, and is revoked with that.
    saw = (*write.saw, old.id) if old.data["category"] == "finding" else write.saw
    metadata = write.metadata or old.metadata
    return replace(write, data=data, metadata=metadata, changes=(old.id,), saw=saw)


def _settle(tx: Transaction, record: Record) -> None:
    """Set `leads` and `holds` for each statement that `record` touches."""
    data = record.data
    touched = [data["id"]] if record.type == ENDED else [root_of(record), data.get("replaces")]
    for root in filter(None, touched):
        where, key = "root = ? AND scope = ?", (root, tx.scope)
        first = f"SELECT seq FROM statements WHERE {where} ORDER BY weight DESC, at, seq LIMIT 1"
        leader, holds = tx.sql.value(first, *key), int(not ends_of(tx, [root]))
        tx.sql.run(
            f"""UPDATE statements SET leads = CASE seq WHEN ? THEN 1 ELSE 0 END,
            holds = CASE seq WHEN ? THEN ? ELSE 0 END WHERE {where} AND (leads = 1 OR seq = ?)""",
            *(leader or 0, leader or 0, holds, *key, leader or 0),
        )


def _wording(record: Record) -> str:
    return wording_hash(record.data["text"], record.data.get("speaker"))
