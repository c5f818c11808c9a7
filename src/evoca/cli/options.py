"""Options that commands share, and opening the store that they name."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cache, partial
from getpass import getuser
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import click

from evoca import EvocaError, InvalidInput, Memory, Scope, Source, StorageError, Trust
from evoca.base.clock import zone_name
from evoca.base.decoding import as_text
from evoca.base.limits import MAX_PAYLOAD, brief
from evoca.base.zones import check_zone
from evoca.cli.output import note
from evoca.core.storage import is_server
from evoca.integrations.hooks import EVERYWHERE, PROJECT_PREFIX

if TYPE_CHECKING:
    from evoca.integrations.hooks.choices import Choices

F = TypeVar("F", bound=Callable[..., Any])

IfMissing = Literal["create", "empty", "fail"]

DEFAULT_DB = "evoca.db"
DEFAULT_SCOPE = "default"


def _keep(ctx: click.Context, parameter: click.Parameter, value: str | bool | None) -> None:
    """Note an option where the command, and any subcommand, can find it."""
    if value not in (None, False):
        ctx.meta[f"evoca.{parameter.name}"] = value


kept_option = partial(click.option, expose_value=False, callback=_keep)
_ELSE = "default: the hook's, or"
_STORE_OPTIONS = [
    kept_option(name, metavar=metavar, help=text)
    for name, metavar, text in (
        ("--db", "TARGET", f"A file or postgresql:// URL. [env: EVOCA_DB; {_ELSE} {DEFAULT_DB}]"),
        ("--scope", "NAME", f"Whose memory. [env: EVOCA_SCOPE; {_ELSE} {DEFAULT_SCOPE}]"),
        ("--embedder", "MODEL", "Also search by meaning, as with default. [env: EVOCA_EMBEDDER]"),
    )
]
_timezone_option = kept_option(
    "--timezone",
    metavar="ZONE",
    help="Such as Europe/Madrid. [default: the scope's, EVOCA_TIMEZONE or the machine's]",
)


def store_options(command: F) -> F:
    """`--db`, `--scope`, `--embedder` and `--timezone`, before the command's name or after."""
    for option in reversed([*_STORE_OPTIONS, _timezone_option]):
        command = option(command)
    return command


per_repository_option = kept_option(
    "--per-repository", is_flag=True, help="In place of --scope: the working folder's own."
)


class LazyGroup(click.Group):
    """A group that loads a command's module only when that command is asked for."""

    def __init__(self, *arguments: Any, lazy: Mapping[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._lazy = lazy

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._lazy)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._lazy:
            return None
        module, function = self._lazy[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"evoca.cli.{module}"), function)
        return command


class DataCommand(click.Command):
    """A command that takes `store_options`, and `--json`, which the functions in `output` obey."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        for option in (*_STORE_OPTIONS, kept_option("--json", is_flag=True, help="Print JSON.")):
            option(self)
        if not any(each.name == "timezone" for each in self.params):  # an intent's is its own
            _timezone_option(self)


class DataGroup(DataCommand, click.Group):
    """A group that takes those options, as each of its commands does."""

    command_class = DataCommand


def _source(ctx: click.Context, parameter: click.Parameter, value: str | None) -> Source | None:
    try:
        return None if value is None else Source.parse(value)
    except InvalidInput as error:
        raise click.BadParameter(str(error)) from None


def _fields(pairs: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """The name and value of each NAME=TEXT or NAME:=JSON."""
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"write NAME=TEXT or NAME:=JSON, not {brief(pair)}")
        try:
            yield (name[:-1], json.loads(value)) if name.endswith(":") else (name, value)
        except (ValueError, RecursionError):
            raise click.BadParameter(
                f"{brief(value)} is not JSON; for text, leave out the colon"
            ) from None


def _where(ctx: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> object:
    where: dict[str, list[object]] = {}
    for name, value in _fields(pairs):
        where.setdefault(name, []).extend(value if isinstance(value, list) else [value])
    return where


where_option = click.option(
    "--where",
    multiple=True,
    metavar="NAME=TEXT",
    callback=_where,
    help="Only with this metadata. NAME:=JSON gives a number; repeat a name to match any value.",
)
metadata_option = click.option(
    "--metadata",
    multiple=True,
    metavar="NAME=TEXT",
    callback=lambda ctx, parameter, pairs: dict(_fields(pairs)),
    help="A field to keep with it. NAME:=JSON gives a number.",
)
source_option = click.option(
    "--source",
    metavar="KIND:NAME",
    callback=_source,
    help="Where it came from, such as user:ana, tool:crm, document:a.pdf or a URL.",
)
key_option = click.option("--key", help="Writing with the same key again stores nothing.")
date_order_option = click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."
)
TRUST = click.Choice([str(trust) for trust in Trust], case_sensitive=False)
seen_option = click.option(
    "--seen", metavar="ID", multiple=True, help="Each id of a dry run. Any other is refused."
)
by_option = click.option(
    "--by", default=getuser, metavar="NAME", help="Who decides. [default: your login]"
)


def write_options(command: F) -> F:
    """`--source` and `--key`, which the command takes as arguments."""
    return source_option(key_option(command))


def setting(name: Literal["db", "scope", "embedder"], default: str) -> str:
    """The value of a store option: from the command line, the environment or `default`."""
    given: str | None = click.get_current_context().meta.get(f"evoca.{name}")
    return given if given is not None else os.environ.get(f"EVOCA_{name.upper()}") or default


def is_per_repository() -> bool:
    """Whether `--per-repository` was given."""
    meta = click.get_current_context().meta
    if "evoca.per_repository" in meta and "evoca.scope" in meta:
        raise click.UsageError("--scope and --per-repository each name a scope; choose one")
    return "evoca.per_repository" in meta


def use(choices: "Choices") -> None:
    """From here on, act as if these had been given."""
    meta = click.get_current_context().meta
    meta.pop("evoca.per_repository", None)
    meta.pop("evoca.scope", None)
    scope = {"evoca.scope": choices.scope} if choices.scope else {"evoca.per_repository": True}
    meta.update({"evoca.db": choices.db, "evoca.embedder": choices.embedder, **scope})


def store_target() -> str:
    """The chosen store: the one that is named, or else that of the hooks here, or the default."""
    installed = _installed()
    return setting("db", installed.db if installed else DEFAULT_DB)


def scope_name() -> str:
    """The name of the chosen scope, found as `store_target` is."""
    if not is_per_repository():
        installed = _installed()
        if installed is None or installed.scope or setting("scope", ""):
            return setting("scope", (installed and installed.scope) or DEFAULT_SCOPE)
    from evoca.integrations.hooks.choices import project_here

    return project_here().scope()


def resolved(target: str) -> str:
    """One spelling for a store, to compare it by."""
    return target if "://" in target else str(Path(target).expanduser().resolve())


def _installed() -> "Choices | None":
    """What the hooks here were installed with, unless this command is about another store."""
    db = setting("db", "")
    if db and (is_per_repository() or setting("scope", "")):
        return None
    from evoca.integrations.hooks.choices import Choices, choices_here, default_store

    if is_per_repository():
        return choices_here() or Choices(default_store())
    db = db or (DEFAULT_DB if Path(DEFAULT_DB).exists() else "")
    found = choices_here()
    return found if found and (not db or resolved(db) == resolved(found.db)) else None


def open_memory(if_missing: IfMissing = "create", **settings: Any) -> Memory:
    """The chosen store, closed when the command ends. A command that only reads creates no file."""
    target, installed = store_target(), _installed()
    is_file = bool(target) and not is_server(target) and "://" not in target
    if if_missing != "create" and is_file and not Path(target).expanduser().exists():
        message = f"there is no store at {target}; name one with --db or EVOCA_DB"
        if if_missing == "fail":
            raise StorageError(message)
        note(f"Note: {message}.")
        target = ":memory:"
    elif is_per_repository() and is_file:
        Path(target).expanduser().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if embedder := setting("embedder", (installed and installed.embedder) or ""):
        settings.setdefault("embedder", embedder)
    chosen = chosen_zone()
    memory = click.get_current_context().with_resource(Memory(target, **settings))
    memory.choose_zones(lambda stored: stored or chosen)
    return memory


def in_local_time(memory: Memory) -> Memory:
    """The store, for a command on one scope. One that serves many ignores the machine's zone."""
    chosen, default = chosen_zone(), cache(default_zone)
    memory.choose_zones(lambda stored: chosen or stored or default())
    return memory


def open_scope(if_missing: IfMissing = "create", **settings: Any) -> Scope:
    """The chosen scope. `settings` go to `Memory`. A command that adds to it stores its zone."""
    memory = in_local_time(open_memory(if_missing, **settings))
    scope = memory.scope(scope_name())
    is_project = scope.name.startswith(PROJECT_PREFIX)
    # Only while it is new, so that `evoca share --stop` lasts.
    if is_project and memory.scope(EVERYWHERE).shared and not scope.log(limit=1):
        memory.scope(scope.name, reads=[EVERYWHERE])
    if if_missing == "create":
        zone = chosen_zone()
        if zone is None and scope.timezone is None:
            # A bare offset would be wrong once daylight saving changes.
            zone = found if (found := default_zone()) and found[0] not in "+-" else None
        memory.scope(scope.name, timezone=zone)
    return scope


def chosen_zone() -> str | None:
    """The zone that `--timezone` names."""
    given = click.get_current_context().meta.get("evoca.timezone")
    return None if given is None else check_zone(given)


def default_zone() -> str | None:
    """The zone for a scope that has none: EVOCA_TIMEZONE, or the machine's unless that is UTC."""
    if given := os.environ.get("EVOCA_TIMEZONE"):
        try:
            return check_zone(given)
        except InvalidInput as error:
            raise InvalidInput(f"EVOCA_TIMEZONE: {error}") from None
    from tzlocal import reload_localzone

    try:
        zone = check_zone(reload_localzone())
    except (LookupError, ValueError, OSError, InvalidInput):  # it has no name, as with TZ=NZST-12
        zone = zone_name(datetime.now().astimezone())
    return None if zone.removeprefix("Etc/") == "UTC" else zone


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


def standard_input(limit: int) -> bytes:
    """All of standard input. Raises `InvalidInput` once that is over `limit` bytes."""
    given = sys.stdin.buffer.read(limit + 1)
    if len(given) > limit:
        raise InvalidInput(f"standard input is over {limit:,} bytes, which is too much to take in")
    return given


def text_argument(value: str) -> str:
    """`value`, or standard input if it is `-`."""
    if value != "-":
        return value
    try:
        return as_text(io.BytesIO(standard_input(MAX_PAYLOAD)), "strict", newline="").read()
    except UnicodeDecodeError:
        raise InvalidInput("standard input is not UTF-8 or UTF-16 text") from None


def confirm(question: str, yes: bool) -> None:
    """Ask before something that cannot be undone, unless `--yes` was given."""
    if not yes:
        try:
            click.confirm(question, abort=True, err=True)
        except click.Abort:
            raise InvalidInput("not confirmed, so nothing was changed; --yes confirms") from None
