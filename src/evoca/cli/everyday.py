"""Commands that list, show and update memories of any kind."""

from typing import Any

import click

from evoca import MemoryRecord
from evoca.api.everyday import KINDS
from evoca.base.text import one_line
from evoca.cli import options
from evoca.cli.options import DataCommand, open_scope, text_argument
from evoca.cli.output import report, report_table, show_receipt
from evoca.core.storage.database import to_json


@click.command("list", cls=DataCommand)
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only this kind.")
@options.where_option
@click.option("--since", metavar="TIME", help="Said at or after this time.")
@click.option("--until", metavar="TIME", help="Said before this time.")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="Most shown.")
@click.option("--before", metavar="ID", help="Go on from this one, the last of a page.")
def list_(kinds: tuple[str, ...], **filters: Any) -> None:
    """List the memories in effect, newest first."""
    scope = open_scope("empty")
    found = scope.list(kinds=kinds or None, **filters)
    rows = [(each.id, each.at.date(), each.kind, _named(each)) for each in found]
    empty = f"There is no such memory in the scope {scope.name!r}."
    report_table(found, ("id", "date", "kind", "text"), rows, empty)


@click.command(cls=DataCommand)
@click.argument("id")
def get(id: str) -> None:
    """Print the text of the memory ID."""
    found = open_scope("fail").get(id)
    about = [found.kind, found.name, found.status, found.at.date(), found.source]
    about += [f"{found.trust} trust", to_json(found.metadata) if found.metadata else None]
    report(found, found.text, one_line(", ".join(str(each) for each in about if each), 2000))


@click.command(cls=DataCommand)
@click.argument("id")
@click.argument("text")
@options.metadata_option
@options.write_options
def update(id: str, text: str, **given: Any) -> None:
    """Make TEXT the next version of the memory ID. Give - for standard input."""
    show_receipt(open_scope("fail").update(id, text_argument(text), **given))


def show_history(id: str) -> None:
    """Print every version of a memory."""
    found = open_scope("fail").history(id)
    rows = [(each.id, each.status, each.source, _named(each)) for each in found]
    report_table(found, ("id", "status", "source", "text"), rows, "")


def _named(record: MemoryRecord) -> str:
    label = record.name or record.speaker
    return f"{label}: {record.text}" if label else record.text
