"""What a session's agent has been exposed to: untrusted text, and the records in its window."""

from collections.abc import Iterable

from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.policy import current_policy
from evoca.core.gate.records import Record
from evoca.core.ledger.events import Event, Lineage
from evoca.core.ledger.transaction import Snapshot, Transaction, View
from evoca.core.storage.database import to_column

TAINTED = "session.tainted"
ISOLATED = "~isolated"
"""The end of an isolated session's id, so that it stays one in any process that resumes it."""


class Taints(View):
    """Taint is an event of its own, so it stays when its cause is popped, approved or forgotten."""

    name = "taint"
    schema = (
        """CREATE TABLE taints (
            scope INTEGER NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
            PRIMARY KEY (scope, session, seq)) WITHOUT ROWID""",
    )

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.type == TAINTED and event.payload:
            session = event.payload["session"]
            tx.sql.insert("taints", (tx.scope, to_column(session), event.seq, event.id))
            tx.memo[TAINTED, session] = True
            tx.memo.pop((in_view, session), None)


def is_isolated(session: str | None) -> bool:
    """Whether a session is another's child, whose every word is withheld from memory."""
    return session is not None and session.endswith(ISOLATED)


def is_tainted(snapshot: Snapshot, session: str) -> bool:
    """Whether untrusted text has ever entered the session or been read through it."""
    memo = snapshot.memo
    if (TAINTED, session) not in memo:
        statement = "SELECT 1 FROM taints WHERE scope = ? AND session = ? LIMIT 1"
        memo[TAINTED, session] = snapshot.sql.value(statement, snapshot.scope, to_column(session))
    return bool(memo[TAINTED, session])


def taint(tx: Transaction, session: str, causes: Iterable[str]) -> None:
    """Record that the untrusted records with these ids have reached the session."""
    lineage = Lineage(saw=tuple(map(tx.ref, dict.fromkeys(causes))))
    tx.append(TAINTED, {"session": session}, trust=Trust.UNTRUSTED, lineage=lineage)


def tainted_by(snapshot: Snapshot, record: Record) -> tuple[Source, ...]:
    """The sources of the untrusted text that a record's session had read when it was written."""
    if record.session is None or record.trust > Trust.UNTRUSTED:
        return ()
    where = (snapshot.scope, to_column(record.session), record.seq)
    marks = snapshot.sql.column(
        "SELECT seq FROM taints WHERE scope = ? AND session = ? AND seq <= ? + 1", *where
    )
    causes = [ref.id for mark in snapshot.events_by_seq(marks).values() for ref in mark.lineage.saw]
    # Only the first untrusted text leaves a mark, so the later ones are found by their origin.
    later = snapshot.sql.column(
        """SELECT min(seq) FROM records WHERE scope = ? AND session = ? AND seq < ?
        AND trust = 0 AND origin <> 'agent' GROUP BY origin, origin_name ORDER BY 1""",
        *where,
    )
    policy = current_policy(snapshot.sql)
    sources = []
    for cause in records.find_oldest_first(snapshot, causes):
        carried = snapshot.events_by_seq([cause.seq])[cause.seq].payload or {}
        sources += [Source(*each) for each in carried.get("carries", ())] or [cause.source]
    for read in records.load(snapshot, later):
        if policy.trust_of(read.source) == Trust.UNTRUSTED and "recalled" not in read.data:
            sources.append(read.source)
    return tuple(dict.fromkeys(sources))


def in_view(tx: Transaction, session: str) -> list[str]:
    """Ids of the agent's last record in the session and of all since, taint included.

    That record names those before it in turn, so lineage reaches the whole window at a cost that
    does not grow with it.
    """
    if (in_view, session) not in tx.memo:
        where = (tx.scope, to_column(session))
        last = tx.head.seq + 1
        while last := tx.sql.value(
            """SELECT seq FROM records WHERE scope = ? AND session = ? AND origin = 'agent'
            AND seq < ? ORDER BY seq DESC LIMIT 1""",
            *where,
            last,
        ):
            if _names_its_window(tx.events_by_seq([last])[last].lineage):
                break
        tx.memo[in_view, session] = tx.sql.column(
            """SELECT e.id FROM records r JOIN events e ON e.scope = r.scope AND e.seq = r.seq
            WHERE r.scope = ? AND r.session = ? AND r.seq >= ? ORDER BY r.seq""",
            *where,
            last or 0,
        ) + tx.sql.column(
            "SELECT id FROM taints WHERE scope = ? AND session = ? AND seq > ? ORDER BY seq",
            *where,
            last or 0,
        )
    return list(tx.memo[in_view, session])


def add_to_view(tx: Transaction, record: Record) -> None:
    """Keep `in_view` right for the rest of the transaction."""
    if record.source.kind == "agent" and _names_its_window(record.lineage):
        tx.memo[in_view, record.session] = [record.id]
    elif (in_view, record.session) in tx.memo:
        tx.memo[in_view, record.session].append(record.id)


def _names_its_window(lineage: Lineage) -> bool:
    """An extract, such as a closing note, names only what it quotes."""
    return bool(lineage.saw) or not lineage.derived_from
