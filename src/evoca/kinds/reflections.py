"""How attempts at tasks went: the host's outcomes, and the lessons kept for the next attempt."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from types import MappingProxyType

from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_COUNT, MAX_QUERY, brief, check_content, check_count, check_text
from evoca.base.trust import Source, Trust
from evoca.core.gate import records, taint
from evoca.core.gate.access import Access, AgentAccess
from evoca.core.gate.kind import Kind, select_records
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.metadata import Where
from evoca.core.storage.database import batches, marks, to_column
from evoca.kinds.skills.content import check_lookup
from evoca.kinds.skills.tables import followed_version
from evoca.language.tasks import are_similar, task_key, task_terms

REFLECTED = "reflection.added"
MAX_TASK = 20_000
MAX_LESSON = 20_000


@dataclass(frozen=True, slots=True)
class Reflection:
    """A lesson, and the task that taught it."""

    id: str
    task: str
    lesson: str
    at: datetime
    source: Source
    trust: Trust
    session: str | None

    def __repr__(self) -> str:
        return f"Reflection({self.id}, {self.at.date()}, {brief(self.task)}, {brief(self.lesson)})"


class Reflections(Kind):
    """A lesson steers later work as an instruction does, so an untrusted one is quarantined."""

    name = "reflections"
    types = (REFLECTED,)
    policy_class = "reflection"
    editable = MappingProxyType({REFLECTED: "lesson"})
    schema = (
        """CREATE TABLE lessons (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, terms TEXT NOT NULL,
            digest TEXT NOT NULL, PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
        """CREATE TABLE lesson_terms (
            scope INTEGER NOT NULL, term TEXT NOT NULL, seq BIGINT NOT NULL,
            alone SMALLINT NOT NULL, PRIMARY KEY (scope, term, seq)) WITHOUT ROWID""",
    )

    def add(self, tx: Transaction, record: Record) -> None:
        terms = task_terms(record.data["task"])
        distinct = set(terms)
        alone = int(len(distinct) == 1)
        wording = ascii(record.data["lesson"].casefold().split())
        digest = hashlib.sha256(wording.encode()).hexdigest()[:16]
        tx.sql.insert("lessons", (tx.scope, record.seq, " ".join(terms), digest))
        tx.sql.insert("lesson_terms", *[(tx.scope, term, record.seq, alone) for term in distinct])

    def remove(self, tx: Transaction, record: Record) -> None:
        where, key = "scope = ? AND seq = ?", (tx.scope, record.seq)
        stored = tx.sql.value(f"DELETE FROM lessons WHERE {where} RETURNING terms", *key)
        for terms in batches(stored.split()):
            tx.sql.run(
                f"DELETE FROM lesson_terms WHERE {where} AND term IN ({marks(terms)})", *key, *terms
            )

    def describe(self, record: Record) -> str:
        return f"{record.data['task']}: {record.data['lesson']}"

    def indexed_as(self, record: Record) -> tuple[str, str] | None:
        return "reflection", self.describe(record)


def check_task(task: object) -> str:
    """Return `task` if it can say what was attempted."""
    return check_content(task, "the task", limit=MAX_TASK)


def reflection_write(
    task: str, lesson: str, *, source: Source | None = None, key: str | None = None
) -> Write:
    """The write that keeps a lesson. With no source, it is the agent's."""
    data = {
        "task": check_task(task),
        "lesson": check_content(lesson, "the lesson", limit=MAX_LESSON),
    }
    return Write(REFLECTED, data, Source.agent() if source is None else source, key)


def lessons_for(access: Access, task: str, limit: int) -> list[Reflection]:
    """The latest lessons from tasks like `task`, newest first."""
    check_text(task, "the task", limit=MAX_QUERY)
    check_count(limit, "limit")
    with access.read() as snapshot:
        found = latest_lessons(snapshot, task, limit)
    lessons = [
        Reflection(r.id, r.data["task"], r.data["lesson"], r.at, r.source, r.trust, r.session)
        for r in found
    ]
    access.record_exposure(lessons)
    return lessons


def latest_lessons(
    snapshot: Snapshot, text: str, limit: int, where: Where | None = None
) -> list[Record]:
    """The latest reflections on tasks that `text` resembles or holds. Repeats count once."""
    found: dict[str, int] = {}
    for seq, digest in _similar(snapshot, text, where):
        found.setdefault(digest, seq)
        if len(found) == limit:
            break
    return records.load(snapshot, list(found.values()))


def _similar(snapshot: Snapshot, text: str, where: Where | None) -> Iterator[tuple[int, str]]:
    """The `seq` and the digest of each lesson on a similar task, newest first."""
    if not snapshot.sql.value("SELECT 1 FROM lessons WHERE scope = ? LIMIT 1", snapshot.scope):
        return
    asked = task_terms(text)
    verdicts: dict[str, bool] = {}
    for seqs in batches(_candidates(snapshot, sorted(set(asked))), 100):
        for seq, terms, digest in snapshot.sql.rows(
            f"""SELECT seq, terms, digest FROM lessons WHERE scope = ? AND seq {snapshot.sql.among}
            AND {where.condition("lessons") if where else "1 = 1"} ORDER BY seq DESC""",
            snapshot.scope,
            snapshot.sql.packed(seqs),
        ):
            if terms not in verdicts:
                verdicts[terms] = are_similar(terms.split(), asked)
            if verdicts[terms]:
                yield seq, digest


def _candidates(snapshot: Snapshot, asked: list[str]) -> list[int]:
    """Lessons that share two terms with `asked`, or the only term that either has; newest first."""
    shared: Counter[int] = Counter()
    for terms in batches(asked):
        rows = snapshot.sql.rows(
            f"""SELECT seq, sum(1 + alone) FROM lesson_terms
            WHERE scope = ? AND term IN ({marks(terms)}) GROUP BY seq""",
            snapshot.scope,
            *terms,
        )
        shared.update(dict(rows))
    return sorted((seq for seq, n in shared.items() if n >= min(len(asked), 2)), reverse=True)


OUTCOME_RECORDED = "outcome.recorded"

FLAG_FAILURES = 3
FLAG_WINDOW = 5
"""A version is flagged while `FLAG_FAILURES` of its latest `FLAG_WINDOW` outcomes are failures."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """One attempt at a task."""

    id: str
    seq: int
    task: str
    success: bool
    session: str
    tainted: bool
    """Whether the session was tainted when the outcome was recorded."""

    skill_id: str | None
    """The version of a skill that was followed."""

    at: datetime


@dataclass(frozen=True, slots=True)
class Score:
    """How one version of a skill has done."""

    successes: int
    failures: int
    flagged: bool


class Outcomes(Kind):
    """A model's own claim of success proves nothing, so it waits for review."""

    name = "outcomes"
    types = (OUTCOME_RECORDED,)
    policy_class = "outcome"
    schema = (
        """CREATE TABLE outcomes (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, task TEXT NOT NULL, skill TEXT,
            success SMALLINT NOT NULL, PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
        "CREATE INDEX outcomes_by_task ON outcomes (scope, task, seq)",
        "CREATE INDEX outcomes_by_skill ON outcomes (scope, skill, seq, success)",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        """Note the session's taint, and turn a skill's name into the version that was followed."""
        data = {**write.data, "tainted": taint.is_tainted(tx, write.session or "")}
        if "skill" in data:
            data["skill"] = followed_version(tx, data["skill"])
        return replace(write, data=data)

    def objection(self, tx: Transaction, write: Write, trust: Trust) -> str | None:
        if write.source is not None and write.source.kind == "agent":
            return "an outcome counts only on the host's word, and this one is the agent's"
        return None

    def add(self, tx: Transaction, record: Record) -> None:
        data = record.data
        row = (task_key(data["task"]), data.get("skill"), int(data["success"]))
        tx.sql.insert("outcomes", (tx.scope, record.seq, *row))

    def erased_with(self, tx: Transaction, record: Record) -> list[str]:
        """Its lesson, which repeats the task. Only a mark of taint can lie between the two."""
        return [
            later.id
            for later in records.load(tx, [record.seq + 1, record.seq + 2])[:1]
            if (later.type, later.session) == (REFLECTED, record.session)
            and later.data["task"] == record.data["task"]
        ]

    def describe(self, record: Record) -> str:
        data = record.data
        followed = f" (following the skill {data['skill']})" if "skill" in data else ""
        return f"{'succeeded' if data['success'] else 'failed'}: {data['task']}{followed}"


def record_outcome(
    access: AgentAccess,
    task: str,
    *,
    success: bool,
    skill: str | None = None,
    lesson: str | None = None,
    source: Source | None = None,
    key: str | None = None,
) -> Receipt:
    """Record an outcome and its lesson together. The receipt's reason gives the lesson's fate.

    The verdict is the host's, so taint does not lower it. The lesson is a model's text, whoever
    passes it on, so it has agent trust at most and is quarantined in a tainted session. Raises
    `NotFound` if `skill` has no approved version.
    """
    if not isinstance(success, bool):
        raise InvalidInput(f"success must be True or False, not {brief(success)}")
    data = {"task": check_task(task), "success": success}
    if skill is not None:
        data["skill"] = check_lookup(skill)
    host = Source.user() if source is None else source
    verdict = Write(OUTCOME_RECORDED, data, host, key, session=access.session)
    if lesson is None:
        return access.submit_turns([verdict])[0]

    lesson_write = reflection_write(task, lesson, source=source, key=key and f"outcome/{key}")
    receipt, learned = access.submit_turns([verdict, access.stamp(lesson_write)])
    fate = f"the lesson is {learned.id}, {learned.status}"
    reason = "; ".join(filter(None, (receipt.reason, fate, learned.reason)))
    return replace(receipt, reason=reason, redacted=receipt.redacted or learned.redacted)


def outcomes_of(snapshot: Snapshot, key: str, limit: int = MAX_COUNT) -> list[Outcome]:
    """The last `limit` outcomes in effect of the task with this `task_key`, oldest first."""
    statement = "SELECT seq FROM outcomes WHERE scope = ? AND task = ? ORDER BY seq DESC LIMIT ?"
    return [_outcome(record) for record in select_records(snapshot, statement, key, limit)[::-1]]


def previous_outcome(snapshot: Snapshot, outcome: Outcome) -> int:
    """The `seq` of the outcome before this one in its session, or 0."""
    seq: int | None = snapshot.sql.value(
        """SELECT max(r.seq) FROM records r JOIN outcomes o ON o.scope = r.scope AND o.seq = r.seq
        WHERE r.scope = ? AND r.session = ? AND r.seq < ?""",
        snapshot.scope,
        to_column(outcome.session),
        outcome.seq,
    )
    return seq or 0


def score_of(snapshot: Snapshot, skill_id: str) -> Score:
    """The outcomes of one version of a skill, counted."""
    rows, key = "FROM outcomes WHERE scope = ? AND skill = ?", (snapshot.scope, skill_id)
    [(total, successes)] = snapshot.sql.rows(
        f"SELECT count(*), coalesce(sum(success), 0) {rows}", *key
    )
    failures = total - successes
    if failures < FLAG_FAILURES:
        return Score(successes, failures, False)
    latest = snapshot.sql.column(
        f"SELECT success {rows} ORDER BY seq DESC LIMIT {FLAG_WINDOW}", *key
    )
    return Score(successes, failures, latest.count(0) >= FLAG_FAILURES)


def _outcome(record: Record) -> Outcome:
    task, success, tainted = (record.data[key] for key in ("task", "success", "tainted"))
    session, skill = record.session or "", record.data.get("skill")
    return Outcome(record.id, record.seq, task, success, session, tainted, skill, record.at)
