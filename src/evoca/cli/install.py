"""`evoca hook install` and `uninstall`: the hook and the MCP server, in each agent's settings."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import click

from evoca import InvalidInput, Memory, PolicyError, Scope
from evoca.base.errors import MissingExtra
from evoca.base.text import plural
from evoca.cli import options
from evoca.cli.hook import budget_option, dream_option
from evoca.cli.options import DEFAULT_DB, DEFAULT_SCOPE, F
from evoca.cli.output import note, progress_bar, say
from evoca.core.storage import is_server
from evoca.integrations.claude_code.settings import Settings as ClaudeSettings
from evoca.integrations.hooks import AGENTS
from evoca.integrations.hooks.choices import (
    ALL_PROJECTS,
    Choices,
    default_store,
    note_choices,
    noted,
)
from evoca.integrations.hooks.projects import Project, data_folder
from evoca.integrations.hooks.settings import (
    AgentSettings,
    ToolGroup,
    runs_evoca,
    settings_of,
)

# With -P, a project's own files cannot stand in for Evoca or for what it imports.
_EVOCA = (Path(sys.executable).as_posix(), "-P", "-m", "evoca")
_SERVER_LIMITS = ("--hold", "--read-only", "--no-review")


def _settings_options(command: F) -> F:
    agents = click.argument("agents", nargs=-1, type=click.Choice(list(AGENTS)))
    user = click.option("--user", is_flag=True, help="For all your projects, not just this one.")
    file = click.option(
        "--settings",
        "file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The file for Claude Code's hooks. [default: .claude/settings.local.json]",
    )
    return agents(user(file(command)))


@click.command()
@_settings_options
@click.option("--yes", "-y", is_flag=True, help="Trust the suggested, local tools; do not ask.")
@click.option("--trust-tool", "named", multiple=True, metavar="GLOB", help="Trust it; do not ask.")
@click.option("--trust-none", is_flag=True, help="Add no trusted tool; do not ask.")
@click.option("--seed", is_flag=True, help="Also import this project's past sessions.")
@budget_option
@dream_option
@options.per_repository_option
@options.store_options
def install(
    agents: tuple[str, ...],
    user: bool,
    file: Path | None,
    yes: bool,
    named: tuple[str, ...],
    trust_none: bool,
    seed: bool,
    **given: Any,
) -> None:
    """Add the hook and the MCP server to each agent on this machine, or to those named.

    Installing again keeps each earlier choice that is not given anew.
    """
    if trust_none and (yes or named):
        raise click.UsageError("--trust-none contradicts --yes and --trust-tool")
    found = _settings(agents, user, file)  # a broken file is named before any question is asked
    project = Project.at(Path.cwd())
    key = ALL_PROJECTS if user else project.known_scope()
    earlier = [_choices_in(each) for each in found]
    usual = next(filter(None, earlier), None) or noted(key) or _first_choices(user)
    chosen = [_with_given(each or usual, given) for each in earlier]
    if yes or named or trust_none:
        tools = [*named, *(t for g in _groups(found) if yes and g.suggested for t in g.tools)]
    else:
        tools = _ask(_groups(each for each in found if not each.hooks.commands()))

    found = _settings(agents, user, file)  # an agent may have written to them meanwhile
    for settings, choices in zip(found, chosen, strict=True):
        _add(settings, choices)
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    for choices in dict.fromkeys(chosen):
        with Memory(choices.db, embedder=choices.embedder) as memory:
            trusted = [*memory.policy.trusted_tools, *tools]
            if (policy := replace(memory.policy, trusted_tools=trusted)) != memory.policy:
                memory.set_policy(policy)
        if options.chosen_zone():
            options.use(choices)
            options.open_scope()  # which stores the zone
    for settings in found:
        _report(settings, settings.save())
    if any(settings.server() is None for settings in found):
        note(f"No MCP server was added. {MissingExtra.named('mcp', 'It')}\nThen run this again.")
    note_choices(ALL_PROJECTS if user else project.scope(), chosen[0])
    for choices in dict.fromkeys(chosen):
        say(f"Store: {choices.db}\nScope: {_scope_in_words(choices, None if user else project)}")
    say(f"Trusted tools: {', '.join(policy.trusted_tools) or 'none'}")
    for settings, choices in zip(found, chosen, strict=True):
        past = settings.transcripts(project.root)
        if seed and past:
            options.use(choices)
            _seed(options.open_scope(), past)
        elif past:
            note(f"To import {plural(len(past), 'past session')} here, run this again with --seed.")
        elif seed:
            note(f"{settings.title} has no past session here that Evoca can import.")


@click.command()
@_settings_options
def uninstall(agents: tuple[str, ...], user: bool, file: Path | None) -> None:
    """Take the hook and the MCP server out of the agents' settings. The store stays."""
    key = ALL_PROJECTS if user else Project.at(Path.cwd()).known_scope()
    for settings in _settings(agents, user, file):
        settings.hooks.remove()
        if runs_evoca(settings.server() or (), "mcp"):
            settings.set_server(None)
        files = " and ".join(map(str, settings.save()))
        absent = f"The hook is not in {settings.hooks.path}."
        say(f"{settings.title}: {f'Removed Evoca from {files}.' if files else absent}")
    is_left = agents and any(each.hooks.commands() for each in _settings((), user, None))
    if key and (choices := noted(key)) and not is_left:
        note_choices(key, None)
        say(f"The memory stays in {choices.db}; commands now need --db and --scope to reach it.")


def _settings(agents: Sequence[str], user: bool, file: Path | None) -> list[AgentSettings]:
    """Those of the agents named, or else of each that is found, or else Claude Code's."""
    folder = None if user else Path.cwd()
    if file:
        if user:
            raise click.UsageError("--user and --settings each name a file; choose one")
        if set(agents) - {ClaudeSettings.program}:
            raise click.UsageError("--settings is for Claude Code alone")
        return [ClaudeSettings(folder, file.expanduser())]
    kinds = [settings_of(name) for name in dict.fromkeys(agents or AGENTS)]
    wanted = [kind for kind in kinds if agents or kind.is_used(folder)] or [ClaudeSettings]
    return [kind(folder) for kind in wanted]


def _choices_in(settings: AgentSettings) -> Choices | None:
    return next(map(Choices.of, settings.hooks.commands().values()), None)


def _first_choices(user: bool) -> Choices:
    if not user and Path(DEFAULT_DB).exists():  # what commands here have been using
        return Choices(_lasting(DEFAULT_DB), DEFAULT_SCOPE)
    # An agent runs the user's hook here as well, and runs two that are alike only once.
    return noted(ALL_PROJECTS) or Choices(default_store())


def _with_given(earlier: Choices, given: dict[str, Any]) -> Choices:
    ctx = click.get_current_context()
    above = (ctx.parent or ctx).params
    budget = given["budget"] or above["budget"]
    dream = next((d for d in (given["dream"], above["dream"]) if d is not None), earlier.dream)
    scope = options.setting("scope", "") or earlier.scope
    if db := options.setting("db", ""):
        db = _lasting(db)
    elif "$" in (db := earlier.db) and not is_server(db) and not Path(db).exists():
        raise InvalidInput(f"the installed hook leaves {db} to its shell; give the path with --db")
    if embedder := options.setting("embedder", ""):
        folder = Path(embedder).expanduser()
        embedder = folder.absolute().as_posix() if folder.is_dir() else embedder
    return replace(
        earlier,
        db=db,
        scope=None if options.is_per_repository() else scope,
        embedder=embedder or earlier.embedder,
        budget=str(budget) if budget else earlier.budget,
        dream=dream,
    )


def _lasting(target: str) -> str:
    """The store's name, as it may be written down and used from any folder."""
    if is_server(target):
        url = urlsplit(target)
        if url.password or "password" in parse_qs(url.query):
            raise InvalidInput(
                "the URL holds a password, which would be written to the settings; "
                "put it in ~/.pgpass or PGPASSWORD instead"
            )
    elif target == ":memory:":
        raise InvalidInput("each event runs in a new process, so the store cannot be :memory:")
    return target if "://" in target else Path(target).expanduser().absolute().as_posix()


def _groups(found: Iterable[AgentSettings]) -> list[ToolGroup]:
    """Groups that are about the same thing are joined, so that each question is asked once."""
    joined: dict[str, ToolGroup] = {}
    for group in (group for settings in found for group in settings.groups):
        tools = (*joined.get(group.about, group).tools, *group.tools)
        joined[group.about] = replace(group, tools=tuple(dict.fromkeys(tools)))
    return list(joined.values())


def _ask(groups: Sequence[ToolGroup]) -> list[str]:
    if groups:
        note(
            "Once a session has read the result of a tool that is not trusted, what the agent "
            "writes there is withheld from memory until it is reviewed. Trust a tool only if you "
            "trust all that it can read."
        )
    tools: list[str] = []
    try:
        for group in groups:
            note(f"\n{', '.join(group.tools)}")
            if click.confirm(f"Trust {group.about}?", default=group.suggested, err=True):
                tools += group.tools
    except click.Abort:
        raise InvalidInput(
            "no answer, so nothing was changed; in a script, give --yes, --trust-tool or "
            "--trust-none"
        ) from None
    return tools


def _add(settings: AgentSettings, choices: Choices) -> None:
    settings.hooks.add([*_EVOCA, "hook", *settings.arguments, *choices.for_hook()])
    server = settings.server()
    if find_spec("mcp") and (server is None or runs_evoca(server, "mcp")):
        limits = [word for word in server or () if word in _SERVER_LIMITS]
        settings.set_server([*_EVOCA, "mcp", *choices.for_server(), *limits])


def _report(settings: AgentSettings, changed: Sequence[Path]) -> None:
    say(f"{settings.title}:")
    files = {"hook": settings.hooks.path}
    if (server := settings.server()) and runs_evoca(server, "mcp"):
        files["MCP server"] = settings.servers.path
    elif server:
        note(f"  {settings.servers.path} has a server of your own named evoca, which was kept.")
    for what, path in files.items():
        done = f"Added the {what} to" if path in changed else f"The {what} is already in"
        say(f"  {done} {path}.")
    for remark in (*settings.blind_spots, *settings.obstacles()):
        note(f"  {remark}")


def _scope_in_words(choices: Choices, project: Project | None) -> str:
    if project:
        return choices.scope or project.scope()
    if choices.scope is None:
        return "one for each repository"
    return f"{choices.scope}, for every project; --per-repository gives each its own"


def _seed(scope: Scope, transcripts: Sequence[Path]) -> None:
    stored = known = 0
    with progress_bar("Past sessions") as progress:
        for done, file in enumerate(transcripts, 1):
            try:
                result = scope.import_file(file)
            except (InvalidInput, PolicyError) as error:
                note(str(error))
                continue
            stored, known = stored + result.stored, known + result.duplicates
            for problem in result.problems:
                note(problem)
            progress(done, len(transcripts))
    learned = sum(each.status == "stored" for each in scope.dream(apply=True).proposals)
    say(
        f"Imported {plural(stored, 'turn')} from {plural(len(transcripts), 'past session')} "
        f"({known:,} already there), and learned {plural(learned, 'thing')}: see `evoca profile`."
    )
