"""Commands that put conversations in and get memories out."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from evoca import Imported, InvalidInput, Source
from evoca.cli.options import (
    TRUST,
    data_options,
    key_option,
    open_scope,
    source_option,
    text_argument,
)
from evoca.cli.output import note, plural, progress_bar, say, show_json, show_receipt, show_table
from evoca.index import KINDS
from evoca.text.dates import DateOrder
from evoca.text.quoting import one_line


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@source_option
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024.")
@data_options
def import_(
    files: tuple[Path, ...], source: Source | None, date_order: DateOrder | None, as_json: bool
) -> None:
    """Import transcripts. Doing it again repeats nothing.

    A transcript is JSON Lines, one turn a line. Give - for standard input.
    """
    scope, results = open_scope(), []
    for file in files:
        with _rereadable(file) as path, progress_bar(file.name) as progress:
            result = scope.import_file(
                path, source=source, date_order=date_order, progress=progress
            )
        results.append(replace(result, path=str(file)))
        if not as_json:
            say(f"{file}: {_in_words(result)}")
    if as_json:
        show_json(results)


@click.command()
@click.argument("text")
@source_option
@click.option("--at", metavar="TIME", help="When it was said. [default: now]")
@key_option
@data_options
def remember(
    text: str, source: Source | None, at: str | None, key: str | None, as_json: bool
) -> None:
    """Store TEXT as an episode. Give - for standard input."""
    show_receipt(open_scope().remember(text_argument(text), source=source, at=at, key=key), as_json)


@click.command()
@click.argument("query")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Most hits.")
@click.option("--min-trust", type=TRUST, default="agent", show_default=True, help="Lowest trust.")
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only this kind.")
@click.option("--since", metavar="TIME", help="Said at or after this time.")
@click.option("--until", metavar="TIME", help="Said before this time.")
@click.option("--explain", is_flag=True, help="Show each score, and the signals that made it.")
@data_options
def recall(
    query: str,
    limit: int,
    min_trust: str,
    kinds: tuple[str, ...],
    since: str | None,
    until: str | None,
    explain: bool,
    as_json: bool,
) -> None:
    """Find the records that best match QUERY."""
    scope = open_scope("empty")
    hits = scope.recall(
        text_argument(query),
        limit=limit,
        min_trust=min_trust,
        kinds=kinds or None,
        since=since,
        until=until,
    )
    empty = f"Nothing matches in the scope {scope.name!r}."
    if as_json:
        show_json(hits)
    elif explain:
        for hit in hits:
            points = ", ".join(f"{name} {value:.2f}" for name, value in hit.explanation.items())
            say(f"{hit.id} {hit.at.date()} {one_line(hit.text)}\n  {hit.score:.2f} = {points}")
        if not hits:
            note(empty)
    else:
        rows = [(hit.id, hit.at.date(), hit.source, hit.text) for hit in hits]
        show_table(("id", "date", "source", "text"), rows, empty)


@click.command()
@click.argument("query", required=False)
@click.option("--budget", type=click.IntRange(1), default=2000, show_default=True, help="Tokens.")
@click.option(
    "--untrusted-share",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="The part of the budget for fenced, untrusted memories.",
)
@data_options
def context(query: str | None, budget: int, untrusted_share: float, as_json: bool) -> None:
    """Print what an agent would be shown for QUERY."""
    built = open_scope("empty").context(
        query and text_argument(query), budget=budget, untrusted_share=untrusted_share
    )
    if as_json:
        show_json(built)
        return
    if built.text:
        say(built.text)
    note(
        f"{plural(len(built.items), 'item')} in {built.tokens:,} of {budget:,} tokens; "
        f"{built.omitted:,} omitted, {built.withheld:,} withheld."
    )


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
            shutil.copyfileobj(pipe, to)
        try:
            yield copy
        except InvalidInput as error:
            raise InvalidInput(str(error).replace(str(copy), str(file))) from None


def _in_words(result: Imported) -> str:
    extras = (
        (result.duplicates, "already there"),
        (result.untrusted, "untrusted, and so withheld from default reads"),
        (result.redacted, "with a credential redacted"),
    )
    parts = [f"{count:,} {what}" for count, what in extras if count]
    return "; ".join([f"{plural(result.stored, 'turn')} stored", *parts])
