"""Commands that inspect, check and move the store."""

import sys
from pathlib import Path
from typing import Any

import click

from evoca import LogEntry, Page, Transfer
from evoca.base.json_values import jsonable
from evoca.base.text import plural
from evoca.cli.options import DataCommand, open_memory, open_scope
from evoca.cli.output import note, report, report_table


@click.command(cls=DataCommand)
def scopes() -> None:
    """List the store's scopes."""
    names = open_memory("empty").scopes()
    report_table(names, ("scope",), [(name,) for name in names], "The store has no scope yet.")


@click.command(cls=DataCommand)
@click.argument("what", type=click.Choice(["writes", "runs"]))
@click.option("--in", "among", multiple=True, metavar="SCOPE", help="Only here; * ends a prefix.")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="Most shown.")
@click.option("--cursor", help="Go on from where an earlier page ended.")
def waiting(what: str, among: tuple[str, ...], **paging: Any) -> None:
    """List the held writes, or the waiting runs, of every scope."""
    memory = open_memory("empty")
    page: Page[Any]
    if what == "writes":
        page = memory.held_writes(among or None, **paging)
        columns = ("scope", "id", "kind", "write")
        rows = [(e.scope, e.held.id, e.held.kind, e.held.text) for e in page.items]
    else:
        page = memory.waiting_runs(among or None, **paging)
        columns = ("scope", "run", "workflow", "step")
        rows = [(e.scope, e.run.id, e.run.workflow, e.run.current_step or "") for e in page.items]
    report_table(page, columns, rows, "Nothing waits.")
    if page.next:
        note(f"There are more: add --cursor {page.next}")


@click.command(cls=DataCommand)
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="Most events.")
@click.option("--before", type=click.IntRange(1), metavar="SEQ", help="Only earlier events.")
def log(limit: int, before: int | None) -> None:
    """Show the scope's latest events."""
    scope = open_scope("empty")
    entries = scope.log(limit=limit, before=before)
    rows = [(e.seq, e.id, e.type, e.trust, _text_with_status(e)) for e in entries]
    empty = f"The scope {scope.name!r} is empty."
    report_table(entries, ("seq", "id", "type", "trust", "text"), rows, empty)


@click.command(cls=DataCommand)
@click.option("--views", is_flag=True, help="Also require a complete search index.")
def verify(views: bool) -> None:
    """Check that no event or table is damaged."""
    result = open_memory("fail").verify(views=views)
    sound = f"ok: {plural(result.events, 'event')} in {plural(result.scopes, 'scope')}"
    text = sound if result.ok else "\n".join(result.problems)
    report({"ok": result.ok, **jsonable(result)}, text)
    sys.exit(0 if result.ok else 1)


@click.command(cls=DataCommand)
def rebuild() -> None:
    """Recreate the derived tables from the events."""
    memory = open_memory("fail")
    memory.rebuild()
    count = len(memory.scopes())
    report({"scopes": count}, f"rebuilt {plural(count, 'scope')}")


@click.command(cls=DataCommand)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--only", metavar="SCOPE", help="Write this scope alone.")
def export(file: Path, only: str | None) -> None:
    """Write the whole store to FILE, as JSON Lines."""
    memory = open_memory("fail")
    moved = (memory if only is None else memory.scope(only)).export(file)
    if only is None and click.get_current_context().meta.get("evoca.scope"):
        note("Warning: the file holds every scope, whatever --scope says. Use --only for one.")
    _show_transfer("exported", moved)
    if moved.problems:
        note("Warning: the store is damaged. `evoca restore --salvage` takes all that is sound.")


@click.command(cls=DataCommand)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--salvage", is_flag=True, help="Take all that verifies in a damaged export.")
def restore(file: Path, salvage: bool) -> None:
    """Load an export, into either database."""
    _show_transfer("restored", open_memory().restore(file, salvage=salvage))


def _text_with_status(entry: LogEntry) -> str:
    return entry.text if entry.status in (None, "stored") else f"[{entry.status}] {entry.text}"


def _show_transfer(verb: str, moved: Transfer) -> None:
    text = f"{verb} {plural(moved.events, 'event')} in {plural(moved.scopes, 'scope')}"
    skipped = [f"Skipped: {reason}." for reason in moved.skipped]
    report(moved, text, *skipped, *(f"Warning: {problem}." for problem in moved.problems))
