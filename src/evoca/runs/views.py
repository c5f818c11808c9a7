"""Runs and schedules, as callers read them. No workflow's code is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from evoca.base.clock import from_micros
from evoca.base.limits import brief
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.listing import Listing
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.core.storage.database import Row, marks, to_column
from evoca.runs import journal
from evoca.runs.journal import OPEN, Status, summary
from evoca.runs.leases import QUEUED, RUNS_AND_LEASES

_LAST_LINK = """(SELECT e.seq FROM run_entries e WHERE e.scope = r.scope AND e.run = r.run
    AND e.linked = 1 ORDER BY e.seq DESC LIMIT 1)"""


@dataclass(frozen=True, slots=True)
class RunState:
    """Where a run stands. It holds names from the host's code, and nothing that a step gave."""

    id: str
    workflow: str
    status: Status
    current_step: str | None
    """The step that it waits or failed at; while it goes on, the last one journalled."""

    valid_actions: list[str]


@dataclass(frozen=True, slots=True)
class RunView(RunState):
    """A run's state, with its input and outcome as plain JSON."""

    result: Any
    error: str | None
    """Why it failed, why a step is to be tried again, or why the last action was refused."""

    trust: Trust
    input: Any = field(repr=False)
    details: Any = field(repr=False)
    """What the workflow gave its present wait, for whoever decides."""

    action_schemas: dict[str, Any] = field(repr=False)
    """For each valid action, the JSON Schema of its data, or `None` if it takes none."""

    wakes_at: datetime | None = field(repr=False)
    started_at: datetime = field(repr=False)
    updated_at: datetime = field(repr=False)
    record: str = field(repr=False)
    """The id of its first record. Forgetting that erases the run."""

    wait: str | None = field(default=None, repr=False)
    """The id of its present wait, for `runs.act`. Each time round a loop has its own."""


@dataclass(frozen=True, slots=True)
class RunEvent:
    """One entry of a run's journal."""

    id: str
    type: str
    step: str | None
    text: str
    at: datetime
    source: Source
    trust: Trust
    data: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, record: Record) -> Self:
        """Internal: the event that shows `record`."""
        return cls(
            record.id,
            record.type.removeprefix("run."),
            record.data.get("step"),
            summary(record),
            record.recorded_at,
            record.source,
            record.trust,
            dict(record.data),
        )

    def __repr__(self) -> str:
        step = f", {self.step}" if self.step else ""
        return f"RunEvent({self.id}, {self.type}{step}, {brief(self.text)})"


@dataclass(frozen=True, slots=True)
class Schedule:
    """A workflow that starts at the times of a cron expression."""

    name: str
    workflow: str
    cron: str
    timezone: str
    input: Any
    next_at: datetime

    @classmethod
    def of(cls, record: Record, due_at: int) -> Self:
        """Internal: the schedule that `record` set."""
        given = {key: record.data[key] for key in ("name", "workflow", "cron", "timezone", "input")}
        return cls(**given, next_at=from_micros(due_at))

    def __repr__(self) -> str:
        next_at = f"{self.next_at:%Y-%m-%d %H:%M} UTC"
        return f"Schedule({self.name}, {self.workflow}, {self.cron!r}, next at {next_at})"


class LoadedRun(NamedTuple):
    """A run's view, and the records that it was read from."""

    view: RunView
    start: Record
    last: Record

    @property
    def state(self) -> RunState:
        """The view, without what the steps gave."""
        view = self.view
        return RunState(view.id, view.workflow, view.status, view.current_step, view.valid_actions)


def load_runs(
    snapshot: Snapshot,
    limit: int,
    *,
    run: str | None = None,
    statuses: Sequence[str] = (),
    workflow: str | None = None,
    before: str | None = None,
) -> list[LoadedRun]:
    """The runs that match, newest first. `run` and `before` are ids of first records."""
    status = f"""CASE WHEN r.due_at IS NULL THEN r.status
        WHEN l.token <> '{QUEUED}' AND l.expires > {snapshot.sql.now_micros} THEN 'running'
        WHEN {_LAST_LINK} > r.seq THEN 'running' ELSE r.status END"""
    earlier = "r.start < (SELECT start FROM runs WHERE scope = r.scope AND run = ?)"
    filters: dict[str, Sequence[object]] = {
        "r.scope = ?": [snapshot.scope],
        "r.run = ?": [run] if run else [],
        f"{status} IN ({marks(statuses)})": statuses,
        "r.workflow = ?": [to_column(workflow)] if workflow else [],
        earlier: [before] if before else [],
    }
    rows = snapshot.sql.rows(
        f"""SELECT {status}, r.start, r.seq, {_LAST_LINK}
        FROM {RUNS_AND_LEASES} WHERE {" AND ".join(test for test in filters if filters[test])}
        ORDER BY r.start DESC LIMIT ?""",
        *(value for values in filters.values() for value in values),
        limit,
    )
    wanted = list({seq for row in rows for seq in row[1:]})
    found = {record.seq: record for record in records.load(snapshot, wanted)}
    return [_loaded(snapshot, status, *(found[seq] for seq in seqs)) for status, *seqs in rows]


def active_runs(snapshot: Snapshot) -> Listing[RunState]:
    """Where each unfinished run stands, newest first."""

    def load(keys: list[Row]) -> list[RunState]:
        return [r.state for _, run in keys for r in load_runs(snapshot, 1, run=run, statuses=OPEN)]

    may_be_open = f"(status IN ({marks(OPEN)}) OR due_at IS NOT NULL)"
    order = {"start": int, "run": str}
    return Listing(snapshot, "runs", may_be_open, list(OPEN), order, load, descending=True)


def run_events(snapshot: Snapshot, id: str) -> Listing[RunEvent]:
    """A run's journal, oldest first. Raises `NotFound`."""

    def load(keys: list[Row]) -> list[RunEvent]:
        return [RunEvent.of(record) for record in records.load(snapshot, [k for (k,) in keys])]

    run = journal.find_run(snapshot, id)
    return Listing(snapshot, "run_entries", "run = ?", [run], {"seq": int}, load)


def _loaded(
    snapshot: Snapshot, status: Status, start: Record, deciding: Record, last: Record
) -> LoadedRun:
    actions = journal.open_actions(snapshot, status, last)
    error = None
    if deciding.data.get("cut"):
        error = journal.GAP_MESSAGE
    elif status in ("failed", "waiting"):
        error = summary(last) if "message" in last.data else last.data.get("refused")
    view = RunView(
        journal.name_of(start),
        start.data["workflow"],
        status,
        None if status in ("completed", "cancelled") else last.data.get("step"),
        list(actions),
        last.data.get("result") if last.type == journal.RETURNED else None,
        error,
        min(start.trust, last.trust),
        start.data["input"],
        last.data.get("details") if actions else None,
        actions,
        journal.until_of(last) if status == "waiting" else None,
        start.recorded_at,
        max(deciding.recorded_at, last.recorded_at),
        start.id,
        last.id if actions else None,
    )
    return LoadedRun(view, start, last)
