"""The records of a run's journal, and where each leaves the run.

Each entry derives from the one before it. Trust therefore only falls along a journal, and
forgetting an entry erases every later one that might quote it.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from evoca.clock import to_micros
from evoca.gate.records import Record
from evoca.gate.writes import Write
from evoca.storage.columns import to_json
from evoca.trust import Source

Status: TypeAlias = Literal["pending", "running", "waiting", "completed", "failed", "cancelled"]
STATUSES: tuple[Status, ...] = get_args(Status)
OPEN: tuple[Status, ...] = ("pending", "running", "waiting")

STARTED = "run.started"
STEPPED = "run.stepped"
STUMBLED = "run.stumbled"
WAITED = "run.waited"
ACTED = "run.acted"
WOKE = "run.woke"
RETURNED = "run.returned"
RAISED = "run.raised"
RETRIED = "run.retried"
SUCCESSORS = (STEPPED, STUMBLED, WAITED, ACTED, WOKE, RETURNED, RAISED, RETRIED)

# These hold no text and derive from the start alone, so a run stays ended when its steps are
# forgotten.
ENDED = "run.ended"
CANCELLED = "run.cancelled"
UNLINKED = (ENDED, CANCELLED)

READY = 0
"""The `due_at` of a run that can go on now, whatever any clock says."""

PASSING = -1
"""The finality of a step's entry, which leaves its run as due as it was, and so never decides."""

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


class Standing(NamedTuple):
    """Where an entry leaves its run. Of a run's entries, the greatest decides."""

    finality: int
    seq: int
    status: Status
    due_at: int | None


def standing(record: Record) -> Standing:
    """Where `record` leaves its run."""
    until = until_of(record)
    status: Status = record.data.get("status") or _STATUS_AFTER.get(record.type, "running")
    due_at = READY if status in ("pending", "running") else None
    if until is not None:
        status, due_at = "waiting", max(to_micros(until), READY + 1)
    in_passing = record.type in (STEPPED, STUMBLED) and until is None
    finality = PASSING if in_passing else _FINALITY.get(status, 0)
    return Standing(finality, record.seq, status, due_at)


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


def start_key(id: str) -> str:
    """The key of the record that starts the run with this id, so that it starts only once."""
    return f"id:{id}"


def starting(id: str | None, data: Mapping[str, Any], source: Source | None) -> Write:
    """The write that starts a run. With no `id`, the run is known by the id of this record."""
    write = Write(STARTED, data, source)
    return write if id is None else replace(write, data={"id": id, **data}, key=start_key(id))


def summary(record: Record) -> str:
    """What an entry records, in words."""
    data, type = record.data, record.type
    step = data.get("step")
    end = until_of(record)
    until = f" until {end:%Y-%m-%d %H:%M:%S} UTC" if end else ""
    if type == STARTED:
        return f"{data['workflow']} started with {to_json(data['input'])}"
    if type == STEPPED:
        return f"{step} gave {to_json(data['result'])}"
    if type == STUMBLED:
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
