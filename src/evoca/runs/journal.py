"""A run's journal: its entries, where each leaves the run, and what a caller may do from outside.

Each entry derives from the one before it. Trust therefore only falls along a journal, and
forgetting an entry erases every later one that might quote it.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from evoca.base.clock import to_micros
from evoca.base.credentials import Reach
from evoca.base.errors import Conflict, InvalidInput, NotFound, PolicyError
from evoca.base.limits import brief, check_name
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.kind import Kind, select_records
from evoca.core.gate.lineage import children
from evoca.core.gate.policy import policy_in
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_column, to_json

Status: TypeAlias = Literal["pending", "running", "waiting", "completed", "failed", "cancelled"]
STATUSES: tuple[Status, ...] = get_args(Status)
OPEN: tuple[Status, ...] = ("pending", "running", "waiting")

STARTED = "run.started"
STEP_SUCCEEDED = "run.stepped"
STEP_FAILED = "run.stumbled"
WAITED = "run.waited"
ACTED = "run.acted"
WOKE = "run.woke"
RETURNED = "run.returned"
RAISED = "run.raised"
RETRIED = "run.retried"
SUCCESSORS = (STEP_SUCCEEDED, STEP_FAILED, WAITED, ACTED, WOKE, RETURNED, RAISED, RETRIED)

# These hold no text and derive from the start alone, so a run stays ended when its steps are
# forgotten.
ENDED = "run.ended"
CANCELLED = "run.cancelled"
UNLINKED = (ENDED, CANCELLED)

COMMANDS = (ACTED, RETRIED, CANCELLED)
"""The entries that a caller writes from outside the run."""

GAP_MESSAGE = "part of its journal was forgotten or withdrawn, so it cannot be replayed"

READY = 0
"""The `due_at` of a run that can go on now, whatever any clock says."""

_NEVER_DECIDES = -1
"""The finality of a step's entry, which does not change when its run is due."""

_STATUS_AFTER: dict[str, Status] = {
    STARTED: "pending",
    ACTED: "pending",
    RETRIED: "pending",
    WAITED: "waiting",
    RETURNED: "completed",
    RAISED: "failed",
    CANCELLED: "cancelled",
}
# A cancellation that was held may be approved after later entries, or after the run is complete.
_FINALITY = {"cancelled": 1, "completed": 2}

_OF_RUN = "WHERE scope = ? AND run = ?"
_STATUS = f"SELECT status FROM runs {_OF_RUN}"
_SET_POSITION = f"UPDATE runs SET finality = ?, seq = ?, status = ?, due_at = ? {_OF_RUN}"


class Position(NamedTuple):
    """Where an entry leaves its run. Of a run's entries, the greatest decides."""

    finality: int
    """An entry that ends the run outranks later ones."""

    seq: int
    status: Status
    due_at: int | None


def position_after(record: Record) -> Position:
    """Where `record` leaves its run."""
    until = until_of(record)
    status: Status = record.data.get("status") or _STATUS_AFTER.get(record.type, "running")
    due_at = READY if status in ("pending", "running") else None
    if until is not None:
        status, due_at = "waiting", max(to_micros(until), READY + 1)
    is_step = record.type in (STEP_SUCCEEDED, STEP_FAILED) and until is None
    finality = _NEVER_DECIDES if is_step else _FINALITY.get(status, 0)
    return Position(finality, record.seq, status, due_at)


def until_of(record: Record) -> datetime | None:
    """When the sleep, wait or backoff that `record` began is over, if it has an end."""
    until = record.data.get("until")
    return None if until is None else datetime.fromisoformat(until)


def run_of(record: Record) -> str:
    """The id of the record that started this entry's run."""
    return record.id if record.type == STARTED else str(record.data["run"])


def name_of(start: Record) -> str:
    """The id by which callers know the run that `start` began."""
    return str(start.data.get("id", start.id))


def start_write(id: str | None, data: Mapping[str, Any], source: Source | None) -> Write:
    """The write that starts a run. With no `id`, the run is known by the id of this record."""
    write = Write(STARTED, data, source)
    return write if id is None else replace(write, data={"id": id, **data}, key=_start_key(id))


def ending_write(run: str, status: str, **notes: object) -> Write:
    """The write that keeps a run ended, whatever becomes of its other entries."""
    data = {"run": run, "status": status, **notes}
    return Write(ENDED, data, Source.agent(), derived_from=(run,))


def summary(record: Record) -> str:
    """What an entry records, in words."""
    data, type = record.data, record.type
    step = data.get("step")
    end = until_of(record)
    until = f" until {end:%Y-%m-%d %H:%M:%S} UTC" if end else ""
    if type == STARTED:
        return f"{data['workflow']} started with {to_json(data['input'])}"
    if type == STEP_SUCCEEDED:
        return f"{step} gave {to_json(data['result'])}"
    if type == STEP_FAILED:
        return f"{step} raised {data['error']}: {data['message']}{until and f'; resting{until}'}"
    if type == WAITED and "actions" in data:
        refused = f" ({data['refused']})" if "refused" in data else ""
        return f"{step} waits for {' or '.join(data['actions'])}{until}{refused}"
    if type == WAITED:
        return f"{step} sleeps{until}"
    if type == ACTED:
        given = "" if data["data"] is None else f" with {to_json(data['data'])}"
        return f"{data['by']} chose {data['action']}{given}"
    if type == WOKE:
        return f"the time for {step} is up"
    if type == RETURNED:
        return f"returned {to_json(data['result'])}"
    if type == RAISED:
        return str(data["message"])
    if type == ENDED:
        return str(data["status"])
    return f"{type.removeprefix('run.')} by {data['by']}"


def find_run(snapshot: Snapshot, id: str) -> str:
    """The id of a run's first record, given that or the run's own id. Raises `NotFound`."""
    check_name(id, "a run's id")
    for run in (snapshot.new_id(STARTED, _start_key(id)), to_column(id)):
        if snapshot.sql.value(_STATUS, snapshot.scope, run):
            return run
    raise NotFound(f"this scope has no run with the id {brief(id)}")


def entries_of(snapshot: Snapshot, run: str) -> list[Record]:
    """Every live entry of a run, oldest first."""
    return select_records(snapshot, f"SELECT seq FROM run_entries {_OF_RUN} ORDER BY seq", run)


def links_of(snapshot: Snapshot, run: str) -> list[Record]:
    """The entries that a replay reads, each derived from the one before."""
    return [record for record in entries_of(snapshot, run) if record.type not in UNLINKED]


def has_gap(snapshot: Snapshot, links: list[Record]) -> bool:
    """Whether an entry is missing among or after `links`: a replay would then repeat its step."""
    if any(b.lineage.derived_from[0].id != a.id for a, b in pairwise(links)):
        return True
    # Envelopes and edges outlive erasure, so they show that the last entry once had a successor.
    last = links[-1].id
    return any(
        event.type in SUCCESSORS and event.lineage.derived_from[0].id == last
        for event in snapshot.events_by_id(children(snapshot, last)).values()
    )


def open_actions(snapshot: Snapshot, status: str, last: Record) -> dict[str, Any]:
    """The actions that are valid now, each with its JSON Schema, or `None` if it takes no data."""
    until = until_of(last)
    if status != "waiting" or (until is not None and until <= snapshot.now):
        return {}
    return dict(last.data.get("actions", {}))


class Journals(Kind):
    """The tables of runs. An entry of any trust is stored, for replays, and none is recalled."""

    name = "runs"
    version = 3
    types = (STARTED, *SUCCESSORS, *UNLINKED)
    policy_class = None
    least_trust = Trust.UNTRUSTED
    revocable = False
    redaction = Reach.FORMATS
    schema = (
        """CREATE TABLE runs (
            scope INTEGER NOT NULL, run TEXT NOT NULL, workflow TEXT NOT NULL,
            start BIGINT NOT NULL, started_at BIGINT NOT NULL,
            finality SMALLINT NOT NULL, seq BIGINT NOT NULL,
            status TEXT NOT NULL, due_at BIGINT, PRIMARY KEY (scope, run)) WITHOUT ROWID""",
        "CREATE INDEX runs_due ON runs (due_at, started_at, start) WHERE due_at IS NOT NULL",
        "CREATE INDEX runs_by_start ON runs (scope, start)",
        "CREATE INDEX runs_waiting ON runs (scope, start, run, status) WHERE status = 'waiting'",
        """CREATE TABLE run_entries (
            scope INTEGER NOT NULL, run TEXT NOT NULL, entry TEXT NOT NULL,
            linked SMALLINT NOT NULL, finality SMALLINT NOT NULL, seq BIGINT NOT NULL,
            status TEXT NOT NULL, due_at BIGINT, PRIMARY KEY (scope, run, seq)) WITHOUT ROWID""",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        return _prepare_command(tx, write) if write.type in COMMANDS else write

    def add(self, tx: Transaction, record: Record) -> None:
        place, position = (tx.scope, run_of(record)), position_after(record)
        tx.sql.insert("run_entries", (*place, record.id, record.type not in UNLINKED, *position))
        if record.type == STARTED:
            workflow, started_at = to_column(record.data["workflow"]), to_micros(record.recorded_at)
            tx.sql.insert("runs", (*place, workflow, record.seq, started_at, *position))
            _recompute_position(tx, record.id)
        elif position.finality != _NEVER_DECIDES:
            statement = f"{_SET_POSITION} AND (finality, seq) < (?, ?)"
            tx.sql.run(statement, *position, *place, *position[:2])

    def remove(self, tx: Transaction, record: Record) -> None:
        place = (tx.scope, run_of(record))
        tx.sql.run(f"DELETE FROM run_entries {_OF_RUN} AND seq = ?", *place, record.seq)
        if record.type == STARTED:
            tx.sql.run(f"DELETE FROM runs {_OF_RUN}", *place)
        elif record.seq == tx.sql.value(f"SELECT seq FROM runs {_OF_RUN}", *place):
            _recompute_position(tx, run_of(record))

    def describe(self, record: Record) -> str:
        return (
            "cancel a run" if record.held_because and record.type == CANCELLED else summary(record)
        )

    def effect(self, snapshot: Snapshot, record: Record) -> str:
        if record.type != CANCELLED:
            return ""
        start = records.require(snapshot, run_of(record))
        status = snapshot.sql.value(_STATUS, snapshot.scope, start.id)
        run = f"the run {name_of(start)} of {start.data['workflow']}"
        if status in _FINALITY:
            return f"Nothing changes: {run} is already {status}."
        return f"It ends {run}, which is {status}."

    def caveat(self, snapshot: Snapshot, record: Record) -> str:
        status = snapshot.sql.value(_STATUS, snapshot.scope, run_of(record))
        return "the run had completed, and stays so" if status == "completed" else ""


def _recompute_position(tx: Transaction, run: str) -> None:
    greatest = f"""SELECT finality, seq, status, due_at FROM run_entries {_OF_RUN}
        ORDER BY finality DESC, seq DESC LIMIT 1"""
    tx.sql.run(_SET_POSITION, *tx.sql.rows(greatest, tx.scope, run)[0], tx.scope, run)


def _start_key(id: str) -> str:
    """The key of the record that starts the run with this id, so that it starts only once."""
    return f"id:{id}"


def _prepare_command(tx: Transaction, write: Write) -> Write:
    """Tie a command to its run's journal. Raises `Conflict` if it is not valid now."""
    assert write.source is not None
    run, label = find_run(tx, write.data["run"]), f"the run {brief(write.data['run'])}"
    status = tx.sql.value(_STATUS, tx.scope, run)
    data = {**write.data, "run": run, "by": write.data["by"] or write.source.name}
    if write.type == CANCELLED:
        if status not in OPEN:
            raise Conflict(f"{label} cannot be cancelled: its status is {status}")
        return replace(write, data=data, derived_from=(run,), changes=(run,))

    # It could not be held for review: by then the run may be somewhere else.
    if min(policy_in(tx).trust_of(write.source), write.ceiling) == Trust.UNTRUSTED:
        raise PolicyError(f"an untrusted source, or a tainted run, cannot decide for {label}")
    latest = f"SELECT seq FROM run_entries {_OF_RUN} AND linked = 1 ORDER BY seq DESC LIMIT 1"
    [last] = select_records(tx, latest, run)
    if write.type == ACTED:
        if data.pop("wait", last.id) != last.id:
            at = f", at {brief(last.data['step'])} anew" if open_actions(tx, status, last) else ""
            raise Conflict(f"{label} has moved on from that wait: it is {status}{at}")
        data["data"] = _checked_action(tx, label, status, last, data)
    elif status != "failed":
        raise Conflict(f"only a failed run can be retried, and {label} is {status}")
    if has_gap(tx, links_of(tx, run) if write.type == RETRIED else [last]):
        raise Conflict(f"{label} cannot go on: {GAP_MESSAGE}")
    return replace(write, data=data | {"step": last.data.get("step")}, derived_from=(last.id,))


def _checked_action(
    tx: Transaction, label: str, status: Status, last: Record, data: Mapping[str, Any]
) -> object:
    """The action's data, if the run takes that action now."""
    actions, action, step = open_actions(tx, status, last), data["action"], data["step"]
    if not actions:
        expired = status == "waiting" and "actions" in last.data
        cause = "its wait has timed out" if expired else f"it is {status}"
        raise Conflict(f"{label} takes no action now: {cause}")
    if step not in (None, last.data["step"]):
        raise Conflict(f"{label} waits at {brief(last.data['step'])}, not at {brief(step)}")
    if action not in actions:
        raise Conflict(f"{label} takes {' or '.join(actions)} now, not {brief(action)}")
    if actions[action] is not None:
        return _checked_data(action, actions[action], data["data"])
    if data["data"] is not None:
        raise InvalidInput(f"the action {brief(action)} takes no data")
    return None


def _checked_data(action: str, schema: Mapping[str, Any], data: object) -> object:
    from evoca.runs.schemas import faults

    given: Any = {} if data is None and schema.get("type") == "object" else data
    for path, words in faults(schema, given):
        place = ".".join(map(str, path))
        raise InvalidInput(
            f"the data for {brief(action)} is not valid: {place and f'{place}: '}{words}"
        )
    return given
