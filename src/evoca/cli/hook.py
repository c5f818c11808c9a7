"""The command that Claude Code runs on each event, and those that tell it to."""

import json
import os
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import click

from evoca import InvalidInput
from evoca.base.limits import MAX_COUNT, MAX_FILE
from evoca.cli import options
from evoca.cli.options import DEFAULT_DB, F, open_memory, open_scope, scope_name, setting
from evoca.cli.output import note, say
from evoca.core.storage import is_server
from evoca.integrations.claude_code.events import GROUPS, HANDLED, SHOWN_CONTEXT, HookEvent
from evoca.integrations.claude_code.hook import Hook, HookOutput, Missed, failed
from evoca.integrations.claude_code.settings import Settings

DEFAULT_BUDGET = 1500

_budget_option = click.option(
    "--budget",
    type=click.IntRange(1, MAX_COUNT),
    help=f"The most tokens of memory to add to a prompt. [default: {DEFAULT_BUDGET}]",
)


@click.group(invoke_without_command=True)
@_budget_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=10,
    metavar="SECONDS",
    help="Give up after this long. [default: 10]",
)
@options.store_options
@click.pass_context
def hook(ctx: click.Context, budget: int | None, timeout: float) -> None:
    """Give Claude Code a memory.

    `evoca hook install` sets it up. With no subcommand, this reads one hook event as JSON from
    standard input. A failure exits with 1, which never blocks a prompt.
    """
    if ctx.invoked_subcommand:
        return
    if sys.stdin.isatty():
        raise InvalidInput("Claude Code runs this command; `evoca hook install` tells it to")
    event = HookEvent.parse(options.standard_input(MAX_FILE))
    if event.name not in HANDLED:
        return
    missed = Missed(Path(click.get_app_dir("evoca")) / "missed", event.session)

    def give_up() -> None:
        reason = f"the store did not answer within {timeout:g} s, so {event.name} was skipped"
        answer = None
        try:
            answer = failed(event, missed, reason)
        finally:
            if answer:
                _print(answer, event)
            else:
                click.echo(f"Error: {reason}", err=True)
            os._exit(0 if answer else 1)  # the main thread is waiting inside the database's driver

    try:
        with _deadline(timeout, give_up):
            answer = _answer(event, missed, budget or DEFAULT_BUDGET)
    except Exception as error:
        if not (instead := failed(event, missed, str(error))):
            raise
        answer = instead
    _print(answer, event)


def _answer(event: HookEvent, missed: Missed, budget: int) -> HookOutput:
    # A hook runs wherever Claude last changed directory to.
    os.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or ".")
    target = setting("db", DEFAULT_DB)
    is_new = not is_server(target) and not Path(target).expanduser().exists()
    # Only an event that searches waits for the embedding model to load.
    scope = open_scope() if event.name in SHOWN_CONTEXT else open_scope(embedder=None)
    answer = Hook(scope, event, budget).answer(missed)
    started = f"there was no store at {target}, so one was started, and it trusts no tool yet."
    return replace(answer, warning=f"{started} {answer.warning}".strip()) if is_new else answer


@contextmanager
def _deadline(seconds: float, give_up: Callable[[], None]) -> Iterator[None]:
    timer = threading.Timer(seconds, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _print(answer: HookOutput, event: HookEvent) -> None:
    if output := answer.output(event):
        click.echo(json.dumps(output))


def _settings_options(command: F) -> F:
    user = click.option("--user", is_flag=True, help="Use ~/.claude/settings.json: every project.")
    file = click.option(
        "--settings",
        "file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The file to edit. [default: .claude/settings.local.json]",
    )
    return user(file(command))


def _settings(user: bool, file: Path | None) -> Settings:
    if user and file:
        raise click.UsageError("--user and --settings each name a file; choose one")
    return Settings(None if user else Path.cwd(), file and file.expanduser())


@hook.command()
@_settings_options
@click.option("--yes", "-y", is_flag=True, help="Trust the suggested, local tools; do not ask.")
@click.option("--trust-tool", "named", multiple=True, metavar="GLOB", help="Trust it; do not ask.")
@click.option("--trust-none", is_flag=True, help="Add no trusted tool; do not ask.")
@_budget_option
@options.store_options
@click.pass_context
def install(
    ctx: click.Context,
    user: bool,
    file: Path | None,
    yes: bool,
    named: tuple[str, ...],
    trust_none: bool,
    budget: int | None,
) -> None:
    """Add the hook to Claude Code's settings, and choose which tools to trust."""
    if trust_none and (yes or named):
        raise click.UsageError("--trust-none contradicts --yes and --trust-tool")
    _settings(user, file)  # a broken file is named before any question is asked
    store = _store_arguments()
    if yes or named or trust_none:
        tools = [*named, *(t for group in GROUPS if yes and group.suggested for t in group.tools)]
    else:
        tools = _ask()

    memory = open_memory()
    memory.scope(scope_name(), timezone=options.chosen_zone())
    policy = replace(memory.policy, trusted_tools=[*memory.policy.trusted_tools, *tools])
    settings = _settings(user, file)
    budget = budget or (ctx.parent or ctx).params["budget"]
    # With -P, a project's own files cannot stand in for Evoca or for what it imports.
    evoca = [Path(sys.executable).as_posix(), "-P", "-m", "evoca"]
    settings.hooks.add([*evoca, "hook", *store, *([f"--budget={budget}"] if budget else [])])
    changed = settings.save()
    if tools:
        memory.set_policy(policy)

    say(f"{'Added the hook to' if changed else 'The hook is already in'} {settings.hooks.path}.")
    say(f"Store: {store[0].removeprefix('--db=')}")
    say(f"Trusted tools: {', '.join(policy.trusted_tools) or 'none'}")
    for obstacle in settings.obstacles():
        note(obstacle)
    add = ["claude", "mcp", "add", *(["--scope", "user"] if user else []), "evoca", "--"]
    note("To let Claude search memory, save to it and complete intents, also run:")
    note(f"  {shlex.join([*add, *evoca, 'mcp', *store])}")


@hook.command()
@_settings_options
def uninstall(user: bool, file: Path | None) -> None:
    """Take the hook out of Claude Code's settings. The store and its policy stay."""
    settings = _settings(user, file)
    settings.hooks.remove()
    said = "Removed the hook from" if settings.save() else "The hook is not in"
    say(f"{said} {settings.hooks.path}.")


def _store_arguments() -> list[str]:
    """The options that name this store and scope from any folder."""
    target = setting("db", DEFAULT_DB)
    if is_server(target):
        url = urlsplit(target)
        if url.password or "password" in parse_qs(url.query):
            raise InvalidInput(
                "the URL holds a password, which would be written to the settings; "
                "put it in ~/.pgpass or PGPASSWORD instead"
            )
    elif target == ":memory:":
        raise InvalidInput("each event runs in a new process, so the store cannot be :memory:")
    elif target and "://" not in target:
        target = Path(target).expanduser().absolute().as_posix()
    arguments = [f"--db={target}", f"--scope={scope_name()}"]
    if embedder := setting("embedder", ""):
        folder = Path(embedder).expanduser()
        arguments += [f"--embedder={folder.absolute().as_posix() if folder.is_dir() else embedder}"]
    return arguments


def _ask() -> list[str]:
    note(
        "Once a session has read the result of a tool that is not trusted, what Claude writes "
        "there is withheld from memory until it is reviewed. Trust a tool only if you trust all "
        "that it can read."
    )
    tools: list[str] = []
    try:
        for group in GROUPS:
            note(f"\n{', '.join(group.tools)}")
            if click.confirm(f"Trust {group.about}?", default=group.suggested, err=True):
                tools += group.tools
    except click.Abort:
        raise InvalidInput(
            "no answer, so nothing was changed; in a script, give --yes, --trust-tool or "
            "--trust-none"
        ) from None
    return tools
