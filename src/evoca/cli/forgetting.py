"""Commands that erase records, and settle what a user asked a model to forget."""

import click

from evoca import Erasure
from evoca.base.json_values import jsonable
from evoca.base.text import plural
from evoca.cli import options
from evoca.cli.options import DataCommand, DataGroup, confirm, open_scope
from evoca.cli.output import note, report, report_table, wants_json

_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only list what would be erased.")


@click.command(cls=DataCommand)
@click.argument("id", nargs=-1)
@click.option("--matching", metavar="TEXT", help="Every record that holds all these words.")
@_dry_run_option
@options.seen_option
@_yes_option
def forget(
    id: tuple[str, ...], matching: str | None, dry_run: bool, seen: tuple[str, ...], yes: bool
) -> None:
    """Erase each record ID, and all derived from it."""
    if bool(id) == (matching is not None):
        raise click.UsageError("name the records in exactly one way: by ID, or with --matching")
    scope = open_scope("fail")
    named = ", ".join(map(repr, id))
    if matching is not None:
        found = scope.forget_matching(matching, dry_run=True)
        if dry_run or not found.preview or not wants_json():
            _show_preview(found, with_remains=dry_run)
        if dry_run or not found.preview:
            return
        # Only what was listed is erased, whatever has been written since.
        id, named = tuple(e.id for e in found.preview), plural(len(found.preview), "record")
    if dry_run:
        _show_preview(scope.forget(*id, dry_run=True), with_remains=True)
        return
    them = "it" if len(id) == 1 else "them"
    confirm(f"Erase {named} and all that derives from {them}? This cannot be undone.", yes)
    _show_erasure(scope.forget(*id, seen=seen or None))


@click.command(cls=DataCommand)
@_yes_option
def erase(yes: bool) -> None:
    """Erase the whole scope, and its name."""
    scope = open_scope("fail")
    confirm(f"Erase everything in the scope {scope.name!r}? This cannot be undone.", yes)
    _show_erasure(scope.erase())


@click.group(invoke_without_command=True, cls=DataGroup)
def forgotten() -> None:
    """List what users asked a model to forget, and erase it or bring it back."""
    if click.get_current_context().invoked_subcommand:
        return
    waiting = open_scope("empty").forgotten.list()
    rows = [
        (each.id, each.at.date(), entry.type, entry.text)
        for each in waiting
        for entry in each.records
        if entry.text
    ]
    report_table(waiting, ("id", "asked", "type", "text"), rows, "Nothing waits to be erased.")


@forgotten.command("erase")
@click.argument("id")
@_dry_run_option
@_yes_option
def erase_forgotten(id: str, dry_run: bool, yes: bool) -> None:
    """Erase, for good, all that the forgetting ID took."""
    waiting = open_scope("fail").forgotten
    found = waiting.erase(id, dry_run=True)
    if dry_run:
        _show_preview(found, with_remains=True)
        return
    confirm(f"Erase {plural(found.records, 'record')}? This cannot be undone.", yes)
    _show_erasure(waiting.erase(id, seen=[entry.id for entry in found.preview]))


@forgotten.command()
@click.argument("id")
@options.by_option
def undo(id: str, by: str) -> None:
    """Bring back all that the forgetting ID took."""
    ids = open_scope("fail").forgotten.undo(id, by=by)
    report({"undone": ids}, f"brought back {plural(len(ids), 'record')}")


def _show_preview(found: Erasure, *, with_remains: bool) -> None:
    rows = [(entry.id, entry.type, entry.status, entry.text) for entry in found.preview]
    report_table(found, ("id", "type", "status", "text"), rows, "There is nothing to erase.")
    if with_remains and rows and not wants_json():
        note(f"Would erase {plural(found.records, 'record')}.")
        if found.remains:
            note(f"Note: {found.remains}.")


def _show_erasure(erasure: Erasure) -> None:
    remains = erasure.remains and f"Note: {erasure.remains}."
    unused = ("preview", "dry_run", *["sources"] * (not erasure.sources))
    shown = {name: value for name, value in jsonable(erasure).items() if name not in unused}
    report(shown, f"erased {plural(erasure.records, 'record')}", remains)
