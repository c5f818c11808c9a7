"""`evoca import`: take in transcripts, exports and notes."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from evoca import Imported, InvalidInput, PolicyError
from evoca.base.decoding import check_start
from evoca.base.text import plural
from evoca.cli.options import DataCommand, date_order_option, open_scope, source_option
from evoca.cli.output import note, progress_bar, say, show_json, wants_json
from evoca.exchange.importers.formats import FORMATS


@click.command("import", cls=DataCommand)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(FORMATS)}. [default: detected]",
)
@click.option("--dry-run", is_flag=True, help="Count what would be taken, and store nothing.")
@source_option
@click.option("--user", metavar="ID", help="Whose memories to take, if it holds several users'.")
@date_order_option
def import_(paths: tuple[Path, ...], dry_run: bool, **options: Any) -> None:
    """Import chats, notes, skills or intents. Doing it again repeats nothing.

    Each path is a file, a folder or a zip archive: a ChatGPT or Claude export, Claude Code's
    transcripts, Markdown notes, mem0's JSON and more. Give - for standard input.
    """
    scope, results, failures = open_scope("empty" if dry_run else "create"), [], []
    for given in paths:
        try:
            with _rereadable(given) as path, progress_bar(given.name) as progress:
                result = scope.import_file(path, dry_run=dry_run, progress=progress, **options)
        except (InvalidInput, PolicyError) as error:
            failures.append(str(error))
            continue
        problems = [problem.replace(str(path), str(given)) for problem in result.problems]
        results.append(replace(result, path=str(given), problems=problems))
        if not wants_json():
            _show_imported(results[-1])
    if wants_json() and results:
        show_json(results)
    if failures:
        raise InvalidInput("\n".join(failures))


@contextmanager
def _rereadable(file: Path) -> Iterator[Path]:
    """An import reads its file twice, so a pipe is copied to a private file first."""
    if str(file) != "-" and not file.is_fifo():
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            sys.stdin.buffer if str(file) == "-" else file.open("rb") as pipe,
            copy.open("wb") as to,
        ):
            to.write(start := pipe.read(1 << 16))
            check_start(start.decode("latin-1"), file)
            shutil.copyfileobj(pipe, to)
        try:
            yield copy
        except InvalidInput as error:
            raise InvalidInput(str(error).replace(str(copy), str(file))) from None


def _show_imported(result: Imported) -> None:
    transcripts = {"transcript", "messages", "chatgpt", "claude", "claude-code"}
    nothing = "0 turns" if transcripts.issuperset(result.formats) else "0 records"
    taken = ", ".join(plural(count, kind) for kind, count in result.kinds.items()) or nothing
    extras = (
        (result.duplicates, "already there"),
        (result.untrusted, "untrusted, and so withheld from default reads"),
        (result.quarantined, "held for `evoca review`"),
        (result.redacted, "with a credential redacted"),
    )
    parts = [f"{taken} {'would be stored' if result.dry_run else 'stored'}"]
    parts += [f"{count:,} {what}" for count, what in extras if count]
    say(f"{result.path} ({', '.join(result.formats)}): {'; '.join(parts)}")
    for reason, count in result.skipped.items():
        say(f"  skipped {count:,}: {reason}")
    for problem in (*result.problems, *result.notices):
        note(problem)
