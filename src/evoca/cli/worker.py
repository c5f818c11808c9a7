"""`evoca worker`, and loading the application whose workflows it runs."""

import logging
import signal
import sys
import threading
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from evoca import EvocaError, InvalidInput, Memory
from evoca.cli.output import note
from evoca.text.credentials import redact
from evoca.text.quoting import printable


def load_app(spec: str) -> Memory:
    """The store that `module:name` or `file.py:name` names; `name` defaults to `memory`."""
    place, colon, name = spec.rpartition(":")
    if not (colon and name.isidentifier()):
        place, name = spec, "memory"
    file = Path(place)
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), place)
    sys.path.insert(0, str(folder.absolute()))
    try:
        found = getattr(import_module(module), name, None)
    except EvocaError:
        raise
    except Exception as error:
        raise InvalidInput(f"cannot import {place}: {type(error).__name__}: {error}") from error
    if not isinstance(found, Memory):
        raise InvalidInput(f"{place} has no Memory named {name!r}; write MODULE:NAME")
    return click.get_current_context().with_resource(found)


class _SafeFormatter(logging.Formatter):
    """An error's message may quote anything that a step has read."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(redact(super().format(record), set()))

    def formatException(self, ei: tuple[Any, BaseException | None, Any]) -> str:
        """Only the line that raised."""
        error = ei[1] and (ei[1].__cause__ or ei[1])
        frames = traceback.extract_tb(error.__traceback__) if error else []
        return "".join(f"  at {frame.filename}:{frame.lineno}" for frame in frames[-1:])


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
def worker(
    app: str,
    until_idle: bool,
    lease: float,
    concurrency: int,
    temporal: str | None,
    task_queue: str,
) -> None:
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
    memory.work(
        until_idle=until_idle,
        lease=lease,
        concurrency=concurrency,
        stop=stop,
        temporal=temporal,
        task_queue=task_queue,
    )
