"""Start the runs that schedules have made due: each once, however many workers try."""

from collections.abc import Collection
from dataclasses import replace

from evoca.clock import from_micros, to_micros
from evoca.errors import InvalidInput, PolicyError
from evoca.gate.records import Record
from evoca.gate.store import Store
from evoca.gate.writes import Write
from evoca.kinds.runs.entries import starting
from evoca.kinds.runs.schedules import (
    SCHEDULE_FIRED,
    in_force,
    next_time,
    scopes_with_due_schedules,
)
from evoca.ledger.transaction import Transaction
from evoca.runs.claim import existing_scope
from evoca.runs.steps import log

START_FIELDS = ("workflow", "input", "shape", "given")


def fire_schedules(store: Store, workflows: Collection[str]) -> None:
    """Start one run for each due schedule of these workflows, however many times it has missed."""
    with store.ledger.database.read() as sql:
        due = scopes_with_due_schedules(sql, workflows, to_micros(store.ledger.now()))
    for uid in due:
        try:
            with existing_scope(store.ledger, uid) as found:
                if found is None:
                    continue
                _, tx = found
                for schedule, due_at in in_force(tx):
                    if due_at <= to_micros(tx.now) and schedule.data["workflow"] in workflows:
                        store.gate.submit(tx, _writes(tx, schedule, due_at))
        except (InvalidInput, PolicyError) as error:  # it must not hold up the other scopes
            log.error("a schedule in the scope %s could not start its run: %s", uid, error)


def _writes(tx: Transaction, schedule: Record, due_at: int) -> list[Write]:
    data = schedule.data
    id = f"{data['name']}@{from_micros(due_at):%Y-%m-%dT%H:%M:%SZ}"
    following = next_time(data["cron"], data["timezone"], tx.now).isoformat()
    writes = [
        starting(id, {field: data[field] for field in START_FIELDS if field in data}, None),
        Write(SCHEDULE_FIRED, {"schedule": schedule.id, "next": following}),
    ]
    return [
        replace(write, source=schedule.source, derived_from=(schedule.id,), extracted=True)
        for write in writes
    ]
