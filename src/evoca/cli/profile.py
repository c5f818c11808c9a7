"""`evoca profile`: list the standing statements, and add, change and end them."""

from collections.abc import Sequence
from typing import Any

import click

from evoca import Statement
from evoca.cli.options import DataGroup, open_scope, text_argument, write_options
from evoca.cli.output import report_table, show_receipt
from evoca.kinds.profile import CATEGORIES

CATEGORY = click.Choice(CATEGORIES, case_sensitive=False)


@click.group(invoke_without_command=True, cls=DataGroup)
@click.option("--category", type=CATEGORY, help="List only these.")
def profile(category: str | None) -> None:
    """List and change the rules, constraints, preferences, details and findings."""
    if not click.get_current_context().invoked_subcommand:
        _show(open_scope("empty").profile.list(category=category))


@profile.command()
@click.argument("text")
@click.option("--category", type=CATEGORY, required=True)
@click.option("--speaker", help="Whose words they are.")
@write_options
def add(text: str, **given: Any) -> None:
    """Keep TEXT as a standing statement. Give - for standard input."""
    show_receipt(open_scope().profile.add(text_argument(text), **given))


@profile.command()
@click.argument("id")
@click.argument("text")
@click.option("--category", type=CATEGORY, help="Move it to this one.")
@write_options
def update(id: str, text: str, **given: Any) -> None:
    """Replace the statement ID with a new version."""
    show_receipt(open_scope("fail").profile.update(id, text_argument(text), **given))


@profile.command()
@click.argument("id")
@write_options
def end(id: str, **given: Any) -> None:
    """End the statement ID. It stays in the history."""
    show_receipt(open_scope("fail").profile.end(id, **given))


@profile.command()
@click.argument("id")
def history(id: str) -> None:
    """Show the statement ID with those before and after it."""
    _show(open_scope("fail").profile.history(id))


def _show(found: Sequence[Statement]) -> None:
    rows = [
        (each.id, each.category, each.since.date(), each.until and each.until.date(), each.text)
        for each in found
    ]
    headings = ("id", "category", "since", "until", "text")
    report_table(found, headings, rows, "There is no statement yet.")
