"""Schedules: a cron expression that starts a workflow. The latest record of a name holds."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from evoca.base.clock import from_micros, to_micros
from evoca.base.credentials import Reach
from evoca.base.errors import InvalidInput, NotFound, PolicyError
from evoca.base.limits import brief
from evoca.core.gate import records
from evoca.core.gate.access import Store
from evoca.core.gate.kind import Kind
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import marks, to_column
from evoca.runs.journal import start_write
from evoca.runs.leases import existing_scope
from evoca.runs.replay import log

SCHEDULE_SET = "schedule.set"
SCHEDULE_FIRED = "schedule.fired"
SCHEDULE_REMOVED = "schedule.removed"

_IN_FORCE = """s.due_at IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM schedules n WHERE n.scope = s.scope AND n.name = s.name AND n.seq > s.seq)"""


class Schedules(Kind):
    """Each record names the next time that its schedule is due, so the tables need no clock."""

    name = "schedules"
    version = 2
    types = (SCHEDULE_SET, SCHEDULE_FIRED, SCHEDULE_REMOVED)
    policy_class = None
    redaction = Reach.FORMATS
    schema = (
        """CREATE TABLE schedules (
            scope INTEGER NOT NULL, name TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
            workflow TEXT, due_at BIGINT, PRIMARY KEY (scope, name, seq)) WITHOUT ROWID""",
        "CREATE INDEX schedules_due ON schedules (due_at) WHERE due_at IS NOT NULL",
        """CREATE TABLE schedule_times (
            scope INTEGER NOT NULL, schedule TEXT NOT NULL, due_at BIGINT NOT NULL,
            seq BIGINT NOT NULL, PRIMARY KEY (scope, schedule, due_at, seq)) WITHOUT ROWID""",
        "CREATE INDEX schedule_times_by_seq ON schedule_times (scope, seq)",
    )

    def prepare(self, tx: Transaction, write: Write) -> Write:
        if write.type == SCHEDULE_FIRED:
            return write
        name = write.data["name"]
        replaced = tuple(record.id for record, _ in in_force(tx, name))
        if write.type == SCHEDULE_REMOVED:
            if not replaced:
                raise NotFound(f"this scope has no schedule named {brief(name)}")
            return replace(write, changes=replaced)
        due = next_time(write.data["cron"], write.data["timezone"], tx.now)
        return replace(write, data={**write.data, "next": due.isoformat()}, changes=replaced)

    def add(self, tx: Transaction, record: Record) -> None:
        data = record.data
        if record.type != SCHEDULE_FIRED:
            workflow = to_column(data["workflow"]) if record.type == SCHEDULE_SET else None
            row = (tx.scope, to_column(data["name"]), record.seq, record.id, workflow, None)
            tx.sql.insert("schedules", row)
        if record.type != SCHEDULE_REMOVED:
            due_at = to_micros(datetime.fromisoformat(data["next"]))
            schedule = data.get("schedule", record.id)
            tx.sql.insert("schedule_times", (tx.scope, schedule, due_at, record.seq))
            _recompute_due_at(tx, record)

    def remove(self, tx: Transaction, record: Record) -> None:
        super().remove(tx, record)
        _recompute_due_at(tx, record)

    def describe(self, record: Record) -> str:
        data = record.data
        if record.type == SCHEDULE_SET:
            return f"{data['name']}: run {data['workflow']} at {data['cron']} ({data['timezone']})"
        if record.type == SCHEDULE_FIRED:
            return f"the schedule {data['schedule']} is next due at {data['next']}"
        return f"remove the schedule {data['name']}"


def next_time(cron: str, timezone: str, after: datetime) -> datetime:
    """The first time past `after` that `cron` names. Raises `InvalidInput` if there is none."""
    from zoneinfo import ZoneInfo

    from cronsim import CronSim, CronSimError

    try:
        zone = ZoneInfo(timezone)
    except (LookupError, ValueError, OSError):
        raise InvalidInput(
            f"{brief(timezone)} is not a time zone; give an IANA name, such as Europe/Madrid"
        ) from None
    try:
        time: datetime = next(CronSim(cron, after.astimezone(zone)))
    except (CronSimError, StopIteration) as error:
        raise InvalidInput(
            f"{brief(cron)} is not a cron expression, such as '0 3 * * *' "
            f"({str(error).lower() or 'it names no time to come'})"
        ) from None
    return time


def in_force(snapshot: Snapshot, name: str | None = None) -> list[tuple[Record, int]]:
    """The scope's schedules, or the one with this name, each with the time at which it is due."""
    named = () if name is None else (to_column(name),)
    statement = f"""SELECT seq, due_at FROM schedules s
        WHERE scope = ? {"AND name = ?" if named else ""} AND {_IN_FORCE} ORDER BY name"""
    due: dict[int, int] = dict(snapshot.sql.rows(statement, snapshot.scope, *named))
    return [(record, due[record.seq]) for record in records.load(snapshot, list(due))]


def fire_schedules(store: Store, workflows: Collection[str]) -> None:
    """Start one run for each due schedule of these workflows, however many times it has missed."""
    names = [to_column(name) for name in workflows]
    with store.ledger.database.read() as sql:
        scopes = sql.column(
            f"""SELECT uid FROM scopes WHERE id IN (SELECT scope FROM schedules s
            WHERE due_at <= ? AND workflow IN ({marks(names)}) AND {_IN_FORCE}) ORDER BY id""",
            to_micros(store.ledger.now()),
            *names,
        )
    for uid in scopes:
        try:
            with existing_scope(store.ledger, uid) as (_, tx):
                for schedule, due_at in in_force(tx):
                    if due_at <= to_micros(tx.now) and schedule.data["workflow"] in workflows:
                        store.gate.submit(tx, _firing_writes(tx, schedule, due_at))
        except (InvalidInput, PolicyError) as error:  # it must not hold up the other scopes
            log.error("a schedule in the scope %s could not start its run: %s", uid, error)


def _firing_writes(tx: Transaction, schedule: Record, due_at: int) -> list[Write]:
    """The writes that start the run which is due, and move the schedule on to its next time."""
    data = schedule.data
    id = f"{data['name']}@{from_micros(due_at):%Y-%m-%dT%H:%M:%SZ}"
    start = {name: data[name] for name in ("workflow", "input", "shape", "given") if name in data}
    following = next_time(data["cron"], data["timezone"], tx.now).isoformat()
    fired = Write(SCHEDULE_FIRED, {"schedule": schedule.id, "next": following})
    return [
        replace(write, source=schedule.source, derived_from=(schedule.id,), extracted=True)
        for write in (start_write(id, start, None), fired)
    ]


def _recompute_due_at(tx: Transaction, record: Record) -> None:
    place = (tx.scope, record.data.get("schedule", record.id))
    latest = "SELECT max(due_at) FROM schedule_times WHERE scope = ? AND schedule = ?"
    statement = f"UPDATE schedules SET due_at = ({latest}) WHERE scope = ? AND id = ?"
    tx.sql.run(statement, *place, *place)
