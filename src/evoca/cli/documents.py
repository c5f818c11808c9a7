"""`evoca documents`: keep a knowledge base current from files."""

from pathlib import Path

import click

from evoca import Source
from evoca.base.text import one_line, plural
from evoca.cli.options import DataGroup, open_scope, source_option
from evoca.cli.output import note, say, show_json, wants_json

_LINE = 1_000


@click.group(cls=DataGroup)
def documents() -> None:
    """Keep a knowledge base current from Markdown, text and HTML."""


@documents.command()
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@source_option
def sync(path: Path, source: Source | None) -> None:
    """Bring memory into step with the folder or file at PATH, which is only read.

    Changed passages supersede, and removed ones end. They are withheld unless the policy trusts
    the path, or --source says whose they are. The exit status is 1 if a file was not taken in.
    """
    synced = open_scope("create").documents.sync(path, source=source)
    if wants_json():
        show_json(synced)
    else:
        say(
            f"{plural(synced.files, 'file')}: {plural(synced.added, 'passage')} added, "
            f"{synced.updated:,} updated, {synced.ended:,} ended, {synced.unchanged:,} unchanged"
        )
        for notice in synced.notices:
            note(one_line(notice, _LINE))
        if synced.skipped:
            note(f"Skipped {plural(len(synced.skipped), 'other file')}, which --json lists.")
    for problem in synced.problems:
        click.echo(one_line(f"Error: {problem}", _LINE), err=True)
    if not synced.ok:
        raise click.exceptions.Exit(1)
