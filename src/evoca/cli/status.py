"""`evoca status`: which memory applies in this folder, what feeds it, and what needs mending."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import click

from evoca import EvocaError, InvalidInput
from evoca.base.errors import MissingExtra
from evoca.base.text import plural
from evoca.cli import options
from evoca.cli.output import report
from evoca.core.storage import is_server
from evoca.integrations.hooks import AGENTS
from evoca.integrations.hooks.choices import Choices, project_here
from evoca.integrations.hooks.settings import AgentSettings, runs_evoca, settings_of


@dataclass(frozen=True, slots=True)
class Install:
    """One agent's hook, for this project or for all."""

    agent: str
    file: str
    is_for_user: bool
    has_server: bool
    blind_spots: Sequence[str]


@dataclass(slots=True)
class Status:
    """All that the command reports."""

    store: str
    scope: str
    reads: list[str] = field(default_factory=list)
    installed: list[Install] = field(default_factory=list)
    recorded: datetime | None = None
    dreamt: datetime | None = None
    held: int = 0
    problems: list[str] = field(default_factory=list)
    """Each with its remedy."""


@click.command(cls=options.DataCommand)
def status() -> None:
    """Show this folder's memory and hooks. Exits with 1 if something needs mending."""
    target = options.store_target()
    found = Status(target.partition("?")[0].rpartition("@")[2], options.scope_name())
    if not is_server(target):
        found.store = str(Path(target).expanduser().absolute())
    hooks = [hook for agent in AGENTS for hook in _read_settings(found, settings_of(agent))]
    if not find_spec("mcp") and not all(each.has_server for each in found.installed):
        found.problems.insert(0, str(MissingExtra.named("mcp", "The MCP server")))
    try:
        if is_server(target) or Path(found.store).exists():
            _read_store(found)
        elif options.resolved(target) in map(_store_of, hooks) and not _is_unvisited():
            found.problems.append(
                f"There is no store at {found.store}. If it has moved, name it: "
                f"`{_install_command(found.installed[0].is_for_user)} --db PATH`."
            )
    except EvocaError as error:
        found.problems.append(f"The store cannot be read: {error}")
    report(found, "\n".join(_lines(found)))
    sys.exit(1 if found.problems else 0)


def _read_store(found: Status) -> None:
    memory = options.in_local_time(options.open_memory("fail", embedder=None))
    scope = memory.scope(found.scope)
    found.store = memory.database.label if is_server(options.store_target()) else found.store
    found.reads, found.held = scope.reads, len(scope.review.pending())
    found.recorded, found.dreamt, is_behind = memory.dream_progress(found.scope)
    if is_behind:
        found.problems.append("Too much is undreamt for a hook: run `evoca dream --apply` once.")
    if found.installed and not memory.policy.trusted_tools:
        found.problems.append(
            "No tool is trusted, so any tool's result taints its session. "
            f"`{_install_command(found.installed[0].is_for_user)} --yes` trusts the local ones."
        )


def _read_settings(found: Status, kind: type[AgentSettings]) -> list[list[str]]:
    """Add and give the agent's hooks for this folder, or the nearest above it, and the user's."""
    root, here = project_here().root, Path.cwd().resolve()
    folders = [each for each in (here, *here.parents) if each.is_relative_to(root)]
    try:
        local = [each for each in map(kind, folders) if each.hooks.commands()][:1]
        user = [each for each in [kind(None)] if each.hooks.commands()]
        both = list({each.hooks.path: each for each in (*local, *user)}.values())
        has_server = any(each.server() is not None for each in (*both, kind(None)))
        for each in both:
            file = str(each.hooks.path)
            found.installed.append(
                Install(kind.title, file, not each.folder, has_server, kind.blind_spots)
            )
            found.problems += _problems(each, found, has_server)
    except InvalidInput as error:
        found.problems.append(f"{kind.title}'s settings cannot be read: {error}.")
        return []
    if len({tuple(_hook(each)) for each in both}) > 1:
        found.problems.append(
            f"{kind.title} runs two different hooks here. Remove the project's with "
            f"`evoca hook uninstall {kind.program}`, or yours by adding --user."
        )
    elif not both and project_here().main != root and kind(project_here().main).hooks.commands():
        found.problems.append(
            f"{kind.title}'s hook is in the main checkout's settings, and not in this worktree's. "
            f"Run `evoca hook install {kind.program}` here, or add --user for all."
        )
    return [_hook(each) for each in both]


def _problems(settings: AgentSettings, found: Status, has_server: bool) -> Iterator[str]:
    again = f"{_install_command(not settings.folder)} {settings.program}"
    hook, server, whose = _hook(settings), settings.server() or [], f"{settings.title}'s"
    for what, words in (("hook", hook), ("MCP server", server)):
        if words and words[0] and not shutil.which(Path(words[0]).expanduser()):
            yield f"{whose} {what} runs {words[0]}, which no longer exists. Run `{again}`."
    if not settings.hooks.is_whole:
        yield f"{whose} hook is missing from some events. Run `{again}`."
    if not has_server:
        yield f"{settings.title} has no MCP server, so cannot search or save. Run `{again}`."
    elif runs_evoca(server, "mcp") and _memory_of(server) != _memory_of(hook):
        yield f"{whose} MCP server uses another store or scope than its hook. Run `{again}`."
    store, scope = _memory_of(hook)
    if (store, scope) != (options.resolved(options.store_target()), found.scope) and scope:
        shown = "its server" if is_server(store) else store
        yield (
            f"{whose} hook uses the scope {scope} in {shown}, and commands here do not. Unless "
            f"an option, EVOCA_DB, EVOCA_SCOPE or a file ./evoca.db is why, run `{again}`."
        )
    yield from settings.obstacles()


def _hook(settings: AgentSettings) -> list[str]:
    return next(iter(settings.hooks.commands().values()))


def _is_unvisited() -> bool:
    """Whether this folder is no repository, and no agent has yet worked in it."""
    return not project_here().git and not project_here().known_scope()


def _store_of(words: Sequence[str]) -> str:
    return options.resolved(Choices.of(words).db)


def _memory_of(words: Sequence[str]) -> tuple[str, str | None]:
    return _store_of(words), Choices.of(words).scope or project_here().known_scope()


def _install_command(is_for_user: bool) -> str:
    return "evoca hook install --user" if is_for_user else "evoca hook install"


def _lines(found: Status) -> Iterator[str]:
    yield f"Store: {found.store}"
    yield f"Scope: {found.scope}" + (f", which reads {', '.join(found.reads)}" * bool(found.reads))
    for each in found.installed:
        what = "hook and MCP server" if each.has_server else "hook"
        where = "every project" if each.is_for_user else "this project"
        yield f"{each.agent}: {what}, for {where} ({each.file})"
        yield from (f"  {spot}" for spot in each.blind_spots)
    if found.installed and _is_unvisited():
        yield "This folder is no repository. It gets its own scope when an agent first works here."
    if not found.installed:
        yield "No agent's hook is installed here: `evoca hook install --user` adds them."
    for what, at in (("recorded", found.recorded), ("dreamt", found.dreamt)):
        yield f"Last {what}: {f'{at:%Y-%m-%d %H:%M}' if at else 'never'}"
    yield f"Held: {plural(found.held, 'write')}" + ("; see `evoca review`" * bool(found.held))
    yield from (f"Problem: {problem}" for problem in found.problems)
