"""Runs and schedules, as callers read them. No workflow's code is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from evoca.clock import from_micros
from evoca.gate import records
from evoca.gate.records import Record
from evoca.kinds.runs.commands import open_actions
from evoca.kinds.runs.entries import RETURNED, Status, name_of, summary, until_of
from evoca.kinds.runs.leases import QUEUED, RUNS_AND_LEASES
from evoca.kinds.runs.reading import CUT
from evoca.ledger.snapshot import Snapshot
from evoca.limits import brief
from evoca.storage.columns import to_column
from evoca.storage.database import marks
from evoca.trust import Source, Trust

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
        name, workflow, cron, timezone, input = (
            record.data[key] for key in ("name", "workflow", "cron", "timezone", "input")
        )
        return cls(name, workflow, cron, timezone, input, from_micros(due_at))

    def __repr__(self) -> str:
        next_at = f"{self.next_at:%Y-%m-%d %H:%M} UTC"
        return f"Schedule({self.name}, {self.workflow}, {self.cron!r}, next at {next_at})"


class Loaded(NamedTuple):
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
) -> list[Loaded]:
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


def _loaded(
    snapshot: Snapshot, status: Status, start: Record, deciding: Record, last: Record
) -> Loaded:
    actions = open_actions(snapshot, status, last)
    error = None
    if deciding.data.get("cut"):
        error = CUT
    elif status in ("failed", "waiting"):
        error = summary(last) if "message" in last.data else last.data.get("refused")
    view = RunView(
        name_of(start),
        start.data["workflow"],
        status,
        None if status in ("completed", "cancelled") else last.data.get("step"),
        list(actions),
        last.data.get("result") if last.type == RETURNED else None,
        error,
        min(start.trust, last.trust),
        start.data["input"],
        last.data.get("details") if actions else None,
        actions,
        until_of(last) if status == "waiting" else None,
        start.recorded_at,
        max(deciding.recorded_at, last.recorded_at),
        start.id,
    )
    return Loaded(view, start, last)
