"""`evoca profile`: list the standing statements, and add, change and end them."""

from collections.abc import Sequence
from typing import Any

import click

from evoca import Source, Statement
from evoca.cli import options
from evoca.cli.options import DataGroup, IfMissing, text_argument, write_options
from evoca.cli.output import note, report_table, show_receipt
from evoca.integrations.hooks import EVERYWHERE, PROJECT_PREFIX
from evoca.kinds.profile import CATEGORIES, Profile

CATEGORY = click.Choice(CATEGORIES, case_sensitive=False)

_everywhere_option = options.kept_option(
    "--everywhere", is_flag=True, help="The statements that every project's hooks show."
)


@click.group(invoke_without_command=True, cls=DataGroup)
@click.option("--category", type=CATEGORY, help="List only these.")
@_everywhere_option
def profile(category: str | None) -> None:
    """List and change the rules, constraints, preferences, details and findings."""
    if click.get_current_context().invoked_subcommand:
        return
    if _is_everywhere():
        _show(_profile("empty").list(category=category))
        return
    scope = options.open_scope("empty")
    _show(scope.profile.list(category=category))
    if EVERYWHERE in scope.reads:
        note("For those that apply in every project, see `evoca profile --everywhere`.")


@profile.command()
@click.argument("text")
@click.option("--category", type=CATEGORY, required=True)
@click.option("--speaker", help="Whose words they are.")
@write_options
@_everywhere_option
def add(text: str, **given: Any) -> None:
    """Keep TEXT as a standing statement. Give - for standard input."""
    show_receipt(_profile().add(text_argument(text), **_signed(given)))


@profile.command()
@click.argument("id")
@click.argument("text")
@click.option("--category", type=CATEGORY, help="Move it to this one.")
@write_options
@_everywhere_option
def update(id: str, text: str, **given: Any) -> None:
    """Replace the statement ID with a new version."""
    show_receipt(_profile("fail").update(id, text_argument(text), **_signed(given)))


@profile.command()
@click.argument("id")
@write_options
@_everywhere_option
def end(id: str, **given: Any) -> None:
    """End the statement ID. It stays in the history."""
    show_receipt(_profile("fail").end(id, **_signed(given)))


@profile.command()
@click.argument("id")
@_everywhere_option
def history(id: str) -> None:
    """Show the statement ID with those before and after it."""
    _show(_profile("fail").history(id))


def _is_everywhere() -> bool:
    return "evoca.everywhere" in click.get_current_context().meta


def _profile(if_missing: IfMissing = "create") -> Profile:
    if not _is_everywhere():
        return options.open_scope(if_missing).profile
    memory = options.open_memory(if_missing)
    if if_missing == "create" and not memory.scope(EVERYWHERE).shared:
        memory.scope(EVERYWHERE, shared=True)
        projects = [name for name in memory.scopes() if name.startswith(PROJECT_PREFIX)]
        for name in {options.scope_name(), *projects} - {EVERYWHERE}:
            memory.scope(name, reads=[*memory.scope(name).reads, EVERYWHERE])
    return memory.scope(EVERYWHERE).profile


def _signed(given: dict[str, Any]) -> dict[str, Any]:
    """A shared scope holds every write for review but an operator's."""
    return given | {"source": given["source"] or Source.operator()} if _is_everywhere() else given


def _show(found: Sequence[Statement]) -> None:
    rows = [
        (each.id, each.category, each.since.date(), each.until and each.until.date(), each.text)
        for each in found
    ]
    headings = ("id", "category", "since", "until", "text")
    report_table(found, headings, rows, "There is no statement yet.")
