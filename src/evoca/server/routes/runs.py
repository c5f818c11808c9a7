"""Runs, schedules and projections. Starting a run needs a server that has the workflow's code."""

from dataclasses import dataclass
from typing import Any

from evoca import Receipt, RunEvent, RunState, RunView, Schedule
from evoca.api.listings import Page
from evoca.runs.journal import Status
from evoca.runs.registry import RUNS_PROJECTION
from evoca.runs.values import as_json
from evoca.runs.views import active_runs, run_events
from evoca.server.bodies import Written
from evoca.server.routing import InScope, Name, Paged, Reviewer, Routes

route = Routes("runs")


class NewRun(Written):
    workflow: str
    input: Any = None
    id: str | None = None


class RunAction(Written):
    action: str
    data: Any = None
    step: str | None = None
    wait: str | None = None


class NewSchedule(Written):
    workflow: str
    cron: str
    input: Any = None
    timezone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Projected:
    """What the application's function gave."""

    value: Any


@route("GET", "/runs", "read")
def list_runs(
    within: InScope, page: Paged, status: Status | None = None, workflow: str | None = None
) -> Page[RunView]:
    """The runs, newest first."""
    runs = within.runs.list(
        status=status, workflow=workflow, limit=page.limit + 1, before=page.cursor
    )
    return Page(runs[: page.limit], runs[-2].record if len(runs) > page.limit else None)


@route("POST", "/runs", "write")
def start_run(within: InScope, body: NewRun) -> Receipt:
    """Queue a run for a worker. The same `id` again is the same run."""
    return within.runs.start(**(body.keywords() if body.id is None else dict(body)))


@route("GET", "/active-runs", "read")
def list_active_runs(within: InScope, page: Paged) -> Page[RunState]:
    """Where each unfinished run stands."""
    return page.read(within, active_runs)


@route("GET", "/runs/{id}", "read")
def get_run(within: InScope, id: Name) -> RunView:
    """One run, with the actions that are valid now."""
    return within.runs.get(id)


@route("GET", "/runs/{id}/timeline", "read")
def get_run_timeline(within: InScope, id: Name, page: Paged) -> Page[RunEvent]:
    """A run's journal, oldest first."""
    return page.read(within, run_events, id)


@route("POST", "/runs/{id}/act", "write")
def act_on_run(within: InScope, by: Reviewer, id: Name, body: RunAction) -> Receipt:
    """End a run's wait with an action, in the token's name."""
    return within.runs.act(id, by=by, **body.keywords())


@route("POST", "/runs/{id}/retry", "write")
def retry_run(within: InScope, by: Reviewer, id: Name, body: Written = Written()) -> Receipt:
    """Queue a failed run again. It keeps its finished steps."""
    return within.runs.retry(id, by=by, **body.keywords())


@route("POST", "/runs/{id}/cancel", "write")
def cancel_run(within: InScope, by: Reviewer, id: Name, body: Written = Written()) -> Receipt:
    """End a run for good."""
    return within.runs.cancel(id, by=by, **body.keywords())


@route("GET", "/schedules", "read")
def list_schedules(within: InScope, page: Paged) -> Page[Schedule]:
    """The schedules, by name."""
    return page.of(within.runs.schedules())


@route("PUT", "/schedules/{name}", "write")
def set_schedule(within: InScope, name: Name, body: NewSchedule) -> Receipt:
    """Have workers start a workflow at the times of a cron line."""
    return within.runs.schedule(name=name, **body.keywords())


@route("DELETE", "/schedules/{name}", "write")
def remove_schedule(within: InScope, name: Name, body: Written = Written()) -> Receipt:
    """Remove a schedule. The runs that it started go on."""
    return within.runs.unschedule(name, **body.keywords())


@route("GET", "/projections/{name}", "read")
def get_projection(within: InScope, name: Name) -> Projected:
    """What one of the application's projections gives for this scope now."""
    value = within.project(name)
    return Projected(value if name == RUNS_PROJECTION else as_json(value, "the projection"))
