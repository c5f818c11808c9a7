"""Commands that start, read and decide runs, and the worker that advances them."""

import json
import logging
import signal
import threading
import traceback
from typing import Any

import click

from evoca import Receipt, Scope
from evoca.base.credentials import redact
from evoca.base.json_values import jsonable
from evoca.base.text import one_line, printable
from evoca.cli import options, output
from evoca.cli.options import DEFAULT_SCOPE, DataGroup, load_app, open_scope, setting, text_argument
from evoca.cli.output import note, report, report_table, say, show_json, show_receipt, wants_json
from evoca.core.storage.database import to_json
from evoca.runs import values
from evoca.runs.journal import STATUSES
from evoca.runs.views import RunView


def _parse_json(ctx: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    try:
        return None if value is None else json.loads(text_argument(value))
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not JSON ({error})") from None


_input_argument = click.argument("input", required=False, callback=_parse_json)
_APP_HELP = "The application that has the code. Its store is used, and not --db."
_app_option = click.option("--app", required=True, metavar="MODULE:MEMORY", help=_APP_HELP)


@click.group(invoke_without_command=True, cls=DataGroup)
def runs() -> None:
    """List durable runs, and start, inspect or decide one."""
    context = click.get_current_context()
    if not context.invoked_subcommand:
        context.invoke(list_)


@runs.command("list")
@click.option("--status", type=click.Choice(STATUSES), help="Only runs with this status.")
@click.option("--workflow", metavar="NAME", help="Only runs of this workflow.")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="Most runs.")
@click.option("--before", metavar="ID", help="Only runs started before this one.")
def list_(**filters: Any) -> None:
    """List runs, newest first."""
    scope = open_scope("empty")
    views = scope.runs.list(**filters)
    rows = [(v.id, v.workflow, v.status, v.current_step, _summary(v)) for v in views]
    narrowed = any(filters[name] for name in ("status", "workflow", "before"))
    empty = f"The scope {scope.name!r} has no {'such run' if narrowed else 'runs'}."
    report_table(views, ("run", "workflow", "status", "step", ""), rows, empty)


@runs.command()
@click.argument("id")
def show(id: str) -> None:
    """Show the run ID, and its timeline."""
    scope = open_scope("fail")
    view, timeline = scope.runs.get(id), scope.runs.timeline(id)
    if wants_json():
        show_json({**jsonable(view), "timeline": timeline})
        return
    step = f" at {view.current_step}" if view.current_step else ""
    lines = [f"{view.id} ({view.workflow}): {view.status}{step}", _summary(view)]
    if view.wait:
        lines.append(f"wait: {view.wait}")
    if view.details is not None:
        lines.append(f"details: {to_json(view.details)}")
    for name, schema in view.action_schemas.items():
        if schema is not None:
            lines.append(f"data for {name}: {to_json(schema)}")
    say("".join(f"{one_line(line, 2000)}\n" for line in lines if line))
    rows = [(event.id, event.at, event.trust, event.text) for event in timeline]
    output.show_table(("id", "time", "trust", "event"), rows, "")


@runs.command()
@click.argument("workflow")
@_input_argument
@_app_option
@click.option("--id", help="The run's id. The same id again is the same run.")
@options.write_options
def start(workflow: str, input: object, app: str, **given: Any) -> None:
    """Queue a run of WORKFLOW. INPUT is JSON, or - for standard input."""
    show_receipt(_app_scope(app).runs.start(workflow, input, **given))


@runs.command()
@click.argument("id")
@click.argument("action")
@click.argument("data", required=False, callback=_parse_json)
@click.option("--step", metavar="NAME", help="Refuse unless the run waits at this step.")
@click.option("--wait", metavar="ID", help="Refuse unless the run is at the wait that `show` gave.")
@options.by_option
@options.write_options
def act(id: str, action: str, data: object, **given: Any) -> None:
    """Take ACTION on the waiting run ID. DATA is JSON, or - for standard input."""
    receipt = open_scope("fail").runs.act(id, action, data, **given)
    _report_done(receipt, f"took {action} on {id}")


@runs.command()
@click.argument("id")
@options.by_option
@options.write_options
def retry(id: str, **given: Any) -> None:
    """Queue the failed run ID again, from the step that failed."""
    _report_done(open_scope("fail").runs.retry(id, **given), f"queued {id} again")


@runs.command()
@click.argument("id")
@options.by_option
@options.write_options
def cancel(id: str, **given: Any) -> None:
    """End the run ID for good."""
    _report_done(open_scope("fail").runs.cancel(id, **given), f"cancelled {id}")


@runs.command()
@click.argument("workflow")
@click.argument("cron")
@_input_argument
@_app_option
@click.option("--timezone", default="UTC", show_default=True, help="An IANA name.")
@click.option("--name", help="The schedule's name. [default: the workflow's]")
@options.write_options
def schedule(workflow: str, cron: str, input: object, app: str, **given: Any) -> None:
    """Start WORKFLOW at the times of CRON, such as '0 3 * * *'."""
    show_receipt(_app_scope(app).runs.schedule(workflow, cron, input, **given))


@runs.command()
@click.argument("name")
@options.write_options
def unschedule(name: str, **given: Any) -> None:
    """Remove the schedule NAME."""
    receipt = open_scope("fail").runs.unschedule(name, **given)
    _report_done(receipt, f"removed the schedule {name}")


@runs.command()
def schedules() -> None:
    """List the schedules."""
    scope = open_scope("empty")
    found = scope.runs.schedules()
    rows = [(s.name, s.workflow, s.cron, s.timezone, s.next_at) for s in found]
    empty = f"The scope {scope.name!r} has no schedule."
    report_table(found, ("name", "workflow", "cron", "time zone", "next (UTC)"), rows, empty)


@runs.command()
@click.argument("name")
@click.option("--app", metavar="MODULE:MEMORY", help=_APP_HELP)
def project(name: str, app: str | None) -> None:
    """Print the projection NAME. Only `runs` needs no --app."""
    value = (_app_scope(app) if app else open_scope("empty")).project(name)
    if isinstance(value, str) and not wants_json():
        say(value)
    else:
        show_json(values.as_json(value, f"the projection {name!r}"))


@click.command()
@click.argument("app", metavar="MODULE:MEMORY")
@click.option("--until-idle", is_flag=True, help="Stop once no run can go on.")
@click.option(
    "--lease",
    type=click.FloatRange(0.05),
    default=30.0,
    show_default=True,
    help="Seconds after which a silent worker's runs are taken over.",
)
@click.option(
    "--concurrency", type=click.IntRange(1), default=1, show_default=True, help="Runs at once."
)
@click.option("--temporal", metavar="ADDRESS", help="Work for this Temporal server (host:port).")
@click.option("--task-queue", default="evoca", show_default=True, help="Prefix of its queues.")
def worker(app: str, temporal: str | None, **given: Any) -> None:
    """Run an application's workflows and schedules.

    On SIGTERM or Ctrl-C it finishes the steps in progress, hands its runs back and exits. A second
    signal ends it at once, which loses no journalled step.
    """
    memory = load_app(app)
    log = logging.getLogger("evoca.runs")
    if not log.hasHandlers():  # else the application has set up logging of its own
        handler = logging.StreamHandler()
        handler.setFormatter(_SafeFormatter("%(asctime)s %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.INFO)

    stop = threading.Event()

    def finish(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        # This thread may have been interrupted while it held the event's own lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    note(f"Working on {memory!r}{f', for Temporal at {temporal}' if temporal else ''}.")
    memory.work(stop=stop, temporal=temporal, **given)


class _SafeFormatter(logging.Formatter):
    """An error's message may quote anything that a step has read."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(redact(super().format(record), set()))

    def formatException(self, ei: tuple[Any, BaseException | None, Any]) -> str:
        """Only the line that raised."""
        error = ei[1] and (ei[1].__cause__ or ei[1])
        frames = traceback.extract_tb(error.__traceback__) if error else []
        return "".join(f"  at {frame.filename}:{frame.lineno}" for frame in frames[-1:])


def _app_scope(app: str) -> Scope:
    return load_app(app).scope(setting("scope", DEFAULT_SCOPE))


def _summary(view: RunView) -> str:
    parts = [
        view.valid_actions and f"valid actions: {', '.join(view.valid_actions)}",
        view.error or (view.wakes_at and f"until {view.wakes_at:%Y-%m-%d %H:%M:%S} UTC"),
        view.result is not None and f"result: {to_json(view.result)}",
    ]
    return "; ".join(str(part) for part in parts if part)


def _report_done(receipt: Receipt, done: str) -> None:
    report(receipt, done if receipt.status == "stored" else output.receipt_in_words(receipt))
