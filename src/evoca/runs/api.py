"""`scope.runs`: start, read, steer and schedule runs. A worker does the running."""

import builtins
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evoca.base.credentials import Reach, redact
from evoca.base.errors import Conflict, InvalidInput
from evoca.base.limits import MAX_COUNT, MAX_NAME, brief, check_content, check_count, check_name
from evoca.base.trust import Source
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.records import Receipt, Write
from evoca.runs import journal, values
from evoca.runs.journal import ACTED, CANCELLED, OPEN, RETRIED, STATUSES, find_run, start_write
from evoca.runs.registry import Registry
from evoca.runs.schedules import SCHEDULE_REMOVED, SCHEDULE_SET, in_force, next_time
from evoca.runs.values import check_label
from evoca.runs.views import LoadedRun, RunEvent, RunState, RunView, Schedule, load_runs

_MAX_SCHEDULE_NAME = MAX_NAME - len("@2026-01-01T00:00:00Z")


class Runs:
    """A scope's runs. Only `start` and `schedule` need the workflow's code in this process."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def start(
        self,
        workflow: str,
        input: object = None,
        *,
        id: str | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Queue a run. The same `id` or `key` again is the same run.

        The receipt's id names the run too. An untrusted `source` taints it. Raises `NotFound` for
        an unknown workflow, `InvalidInput`, and `Conflict` if the id was used for other input.
        """
        data = self._access.store.part(Registry).workflow(workflow).start_data(input)
        if id is not None and key is not None:
            raise InvalidInput("give a run an id or a key, not both: its id is its key")
        write = start_write(None if id is None else check_label(id, "a run's id"), data, source)
        if key is not None:
            write = replace(write, key=f"key:{check_content(key, 'key')}")
        receipt = self._access.submit(write)
        if write.key and receipt.status in ("duplicate", "pending"):
            with self._access.read() as snapshot:
                earlier = records.find(snapshot, [receipt.id])
            if earlier and not _same_start(earlier[0].data, data):
                raise Conflict(
                    f"the run {brief(id or key)} was already started, as "
                    f"{brief(earlier[0].data['workflow'])} with other input; choose another id"
                )
        return receipt

    def get(self, id: str) -> RunView:
        """The run with this id. Raises `NotFound`."""
        with self._access.read() as snapshot:
            loaded = load_runs(snapshot, 1, run=find_run(snapshot, id))
        return self._views(loaded)[0]

    def list(
        self,
        *,
        status: str | None = None,
        workflow: str | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> builtins.list[RunView]:
        """The latest runs, newest first. To page back, give the last one's id as `before`."""
        if status is not None and status not in STATUSES:
            raise InvalidInput(f"status is one of {', '.join(STATUSES)}, not {brief(status)}")
        with self._access.read() as snapshot:
            loaded = load_runs(
                snapshot,
                check_count(limit, "limit"),
                statuses=[status] if status else [],
                workflow=None if workflow is None else check_name(workflow, "workflow"),
                before=None if before is None else find_run(snapshot, before),
            )
        return self._views(loaded)

    def active(self) -> builtins.list[RunState]:
        """Where each unfinished run stands, newest first. Reading this taints nothing."""
        with self._access.read() as snapshot:
            return [run.state for run in load_runs(snapshot, MAX_COUNT, statuses=OPEN)]

    def timeline(self, id: str) -> builtins.list[RunEvent]:
        """The run's journal, oldest first. Raises `NotFound`."""
        with self._access.read() as snapshot:
            entries = journal.entries_of(snapshot, find_run(snapshot, id))
        self._access.record_exposure(entries)
        return [RunEvent.of(record) for record in entries]

    def act(
        self,
        id: str,
        action: str,
        data: object = None,
        *,
        by: str | None = None,
        step: str | None = None,
        wait: str | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """End the run's wait with `action`, taken `by` someone: by default, the source's name.

        Give the `wait` of the view that was decided on, so that no later wait is ended unseen.
        Raises `Conflict` if the action is not valid now, or the run is not at that `wait` or
        `step`; `InvalidInput` if `data` does not fit its schema; `PolicyError` for an untrusted
        source.

        If the type's own validators refuse `data` later, the wait opens again, and the view's
        `error` says why.
        """
        action, plain = check_name(action, "an action"), values.as_json(data, "the action's data")
        step = None if step is None else check_name(step, "step")
        seen = {"step": step} | ({} if wait is None else {"wait": check_name(wait, "wait")})
        return self._command(ACTED, id, by, source, key, action=action, data=plain, **seen)

    def retry(
        self,
        id: str,
        *,
        by: str | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Queue a failed run again. It keeps its finished steps. Raises `Conflict` for others."""
        return self._command(RETRIED, id, by, source, key)

    def cancel(
        self,
        id: str,
        *,
        by: str | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """End a run for good. A step in progress may go on, but nothing of it is committed.

        With less trust than the run was started with, it is held for review. Raises `Conflict` if
        the run has already ended.
        """
        return self._command(CANCELLED, id, by, source, key)

    def schedule(
        self,
        workflow: str,
        cron: str,
        input: object = None,
        *,
        timezone: str = "UTC",
        name: str | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Have workers start `workflow` at the times of `cron`, replacing the schedule `name`.

        `name` defaults to the workflow's. Setting the same schedule again is a duplicate. Raises
        `NotFound` for an unknown workflow, and `InvalidInput`.
        """
        start = self._access.store.part(Registry).workflow(workflow).start_data(input)
        name = check_label(workflow if name is None else name, "a schedule's name")
        check_content(name, "a schedule's name", limit=_MAX_SCHEDULE_NAME)
        times = {"cron": check_name(cron, "cron"), "timezone": check_name(timezone, "timezone")}
        with self._access.read() as snapshot:
            next_time(cron, timezone, snapshot.now)
            current = in_force(snapshot, name)
        for record, _ in current:
            if times.items() <= record.data.items() and _same_start(record.data, start):
                return Receipt(record.id, "duplicate", record.trust, "it is already scheduled")
        data = {"name": name, **times, **start}
        return self._access.submit(Write(SCHEDULE_SET, data, source, key))

    def unschedule(
        self, name: str, *, source: Source | None = None, key: str | None = None
    ) -> Receipt:
        """Remove a schedule. The runs that it started go on. Raises `NotFound`."""
        data = {"name": check_name(name, "a schedule's name")}
        return self._access.submit(Write(SCHEDULE_REMOVED, data, source, key))

    def schedules(self) -> builtins.list[Schedule]:
        """The scope's schedules, by name."""
        with self._access.read() as snapshot:
            current = in_force(snapshot)
        self._access.record_exposure(record for record, _ in current)
        return [Schedule.of(*pair) for pair in current]

    def _views(self, loaded: builtins.list[LoadedRun]) -> builtins.list[RunView]:
        self._access.record_exposure(record for run in loaded for record in (run.start, run.last))
        return [run.view for run in loaded]

    def _command(
        self, type: str, id: str, by: str | None, source: Source | None, key: str | None, **own: Any
    ) -> Receipt:
        if by is not None:
            check_content(by, "by", limit=MAX_NAME)
        data = {"run": check_name(id, "a run's id"), "by": by, **own}
        own_key = None if key is None else f"{id}\n{check_content(key, 'key')}"
        return self._access.submit(Write(type, data, source, own_key))


def _same_start(stored: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    if stored["workflow"] != new["workflow"]:
        return False
    # As text, since Python takes `True` for `1`; redacted, since the stored one may be.
    old, given = (
        json.dumps(redact(d["input"], set(), Reach.FORMATS), sort_keys=True) for d in (stored, new)
    )
    return old == given or ("given" in new and stored.get("given") == new["given"])
