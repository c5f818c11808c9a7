"""The command that a coding agent runs on each event."""

import atexit
import gc
import json
import os
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import click

from evoca import InvalidInput
from evoca.base.limits import MAX_COUNT, MAX_FILE
from evoca.cli import options
from evoca.cli.options import open_memory, open_scope, scope_name
from evoca.core.ledger.ledger import before_upgrade
from evoca.core.storage import is_server
from evoca.integrations.hooks import AGENTS
from evoca.integrations.hooks.events import SHOWN_CONTEXT, HookEvent, event_of
from evoca.integrations.hooks.hook import Hook, HookOutput, Missed, failed

DEFAULT_BUDGET = 1500

_UPGRADE_SECONDS = 50.0
"""How long an event that shows memory waits for an upgrade. Each agent allows a hook 60."""

_DREAMS = {"Stop": (timedelta(hours=12), 0.3), "SessionEnd": (timedelta(0), 1.0)}
"""After these events: how long a turn must have waited for a dream, and for how many seconds one
may go on. A closed terminal ends no session, so a turn's end is the second chance."""

dream_option = click.option(
    "--dream/--no-dream", default=None, help="Apply a dream when one is due. [default: do]"
)
budget_option = click.option(
    "--budget",
    type=click.IntRange(1, MAX_COUNT),
    help=f"The most tokens of memory to add to a prompt. [default: {DEFAULT_BUDGET}]",
)


@click.group(
    invoke_without_command=True,
    cls=options.LazyGroup,
    lazy={name: f"install:{name}" for name in ("install", "uninstall")},
)
@click.option(
    "--agent",
    type=click.Choice(list(AGENTS)),
    default="claude",
    help="Whose event it is. [default: claude]",
)
@budget_option
@dream_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=10,
    metavar="SECONDS",
    help="Give up after this long. [default: 10]",
)
@options.per_repository_option
@options.store_options
@click.pass_context
def hook(
    ctx: click.Context, agent: str, budget: int | None, dream: bool | None, timeout: float
) -> None:
    """Give coding agents a memory.

    `evoca hook install` sets it up. With no subcommand, this reads one hook event as JSON from
    standard input. A failure exits with 1, which never blocks a prompt.
    """
    if ctx.invoked_subcommand:
        return
    if sys.stdin.isatty():
        raise InvalidInput("a coding agent runs this command; `evoca hook install` tells it to")
    # The agent waits for this process to end, so it skips Python's last garbage collection.
    atexit.register(gc.freeze)
    event = event_of(agent).parse(options.standard_input(MAX_FILE))
    if not event.name:
        return
    missed = Missed(Path(click.get_app_dir("evoca")) / "missed", event.session)
    upgrade = _upgrade_command()

    def give_up(is_upgrading: bool) -> None:
        reason = f"the store did not answer within {timeout:g} s, so {event.name} was skipped"
        answer = None
        if is_upgrading:
            reason = f"memory is off until its store is upgraded. Run `{upgrade}` once."
            answer = HookOutput(warning=reason)  # an agent need not show a hook's errors
        try:
            answer = failed(event, missed, reason) or answer
        finally:
            if answer:
                _print(answer, event)
            else:
                click.echo(f"Error: {reason}", err=True)
            os._exit(0 if answer else 1)  # the main thread is waiting inside the database's driver

    try:
        # An upgrade that is cut short starts again from nothing, so it gets longer.
        longest = _UPGRADE_SECONDS if event.name in SHOWN_CONTEXT else 0
        with _deadline(timeout, give_up, for_upgrade=longest):
            answer = _answer(event, missed, budget or DEFAULT_BUDGET)
    except Exception as error:
        if not (instead := failed(event, missed, str(error))):
            raise
        answer = instead
    _print(answer, event)
    if dream is not False and event.name in _DREAMS:
        # What is cut short is taken up again, since a dream's writes are safe to repeat.
        with _deadline(timeout, lambda is_upgrading: os._exit(0)):
            memory = options.in_local_time(open_memory(embedder=None))
            memory.dream_if_due(scope_name(), *_DREAMS[event.name])


def _answer(event: HookEvent, missed: Missed, budget: int) -> HookOutput:
    os.chdir(event.project_folder)
    target = options.store_target()
    is_new = not is_server(target) and not Path(target).expanduser().exists()
    # Only an event that searches waits for the embedding model to load.
    scope = open_scope() if event.name in SHOWN_CONTEXT else open_scope(embedder=None)
    answer = Hook(scope, event, budget).answer(missed)
    started = f"there was no store at {target}, so one was started, and it trusts no tool yet."
    return replace(answer, warning=f"{started} {answer.warning}".strip()) if is_new else answer


def _upgrade_command() -> str:
    """A command that opens the hook's store, from any folder. A URL may hold a password."""
    if not (target := options.setting("db", "")):
        return "evoca status"
    return f"evoca status --db {'URL' if is_server(target) else shlex.quote(target)}"


@contextmanager
def _deadline(
    seconds: float, give_up: Callable[[bool], None], for_upgrade: float = 0
) -> Iterator[None]:
    """Call `give_up` if the block takes too long, with whether it began to upgrade the store."""
    done, upgrading = threading.Event(), threading.Event()

    def watch() -> None:
        if not done.wait(seconds) and not (upgrading.is_set() and done.wait(for_upgrade - seconds)):
            give_up(upgrading.is_set())

    watcher, token = threading.Thread(target=watch), before_upgrade.set(upgrading.set)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        before_upgrade.reset(token)


def _print(answer: HookOutput, event: HookEvent) -> None:
    if output := answer.output(event):
        click.echo(json.dumps(output))
