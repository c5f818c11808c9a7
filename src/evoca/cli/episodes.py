"""Commands that remember, recall, build a context and reindex."""

from typing import Any

import click

from evoca import Conflict, Hit
from evoca.base.text import one_line, plural
from evoca.cli import options
from evoca.cli.options import TRUST, DataCommand, open_scope, setting, text_argument
from evoca.cli.output import progress_bar, report, report_table, show_receipt
from evoca.core.index import KINDS
from evoca.retrieval.recall.vectors import VectorStatus


@click.command(cls=DataCommand)
@click.argument("text")
@options.source_option
@click.option("--at", metavar="TIME", help="When it was said. [default: now]")
@options.key_option
@options.metadata_option
def remember(text: str, **given: Any) -> None:
    """Store TEXT as an episode. Give - for standard input."""
    show_receipt(open_scope().remember(text_argument(text), **given))


@click.command(cls=DataCommand)
@click.argument("query")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Most hits.")
@click.option("--min-trust", type=TRUST, default="agent", show_default=True, help="Lowest trust.")
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only this kind.")
@click.option("--since", metavar="TIME", help="Said at or after this time.")
@click.option("--until", metavar="TIME", help="Said before this time.")
@options.where_option
@click.option("--explain", is_flag=True, help="Show each score, and the signals that made it.")
def recall(query: str, kinds: tuple[str, ...], explain: bool, **filters: Any) -> None:
    """Find the records that best match QUERY."""
    scope = open_scope("empty")
    hits = scope.recall(text_argument(query), kinds=kinds or None, **filters)
    empty = f"Nothing matches in the scope {scope.name!r}."
    if not hits and not scope.log(limit=1):
        empty = f"The scope {scope.name!r} is empty. `evoca scopes` lists those that are not."
    if explain and hits:
        report(hits, "\n".join(map(_explained, hits)))
    else:
        rows = [(hit.id, hit.at.date(), hit.source, hit.text) for hit in hits]
        report_table(hits, ("id", "date", "source", "text"), rows, empty)


@click.command(cls=DataCommand)
@click.argument("query", required=False)
@click.option("--budget", type=click.IntRange(1), default=2000, show_default=True, help="Tokens.")
@click.option(
    "--untrusted-share",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="The part of the budget for fenced, untrusted memories.",
)
@options.where_option
def context(query: str | None, budget: int, **given: Any) -> None:
    """Print what an agent would be shown for QUERY."""
    built = open_scope("empty").context(query and text_argument(query), budget=budget, **given)
    size = f"{plural(len(built.items), 'item')} in {built.tokens:,} of {budget:,} tokens"
    report(built, built.text, f"{size}; {built.omitted:,} omitted, {built.withheld:,} withheld.")


@click.command(cls=DataCommand)
@click.option("--status", "only_status", is_flag=True, help="Only say what is embedded.")
def reindex(only_status: bool) -> None:
    """Embed the scope again, as after a change of --embedder."""
    if not only_status and not setting("embedder", ""):
        raise click.UsageError(
            "name an embedder with --embedder or EVOCA_EMBEDDER, such as default"
        )
    vectors = open_scope("fail").vectors
    if only_status:
        status = vectors.status()
    else:
        with progress_bar("Embedding") as progress:
            status = vectors.reindex(progress=progress)
    report(status, _in_words(status))
    if status.error and not only_status:
        raise Conflict("the embedder failed on some records; each read tries them again")


def _explained(hit: Hit) -> str:
    points = ", ".join(f"{name} {value:.2f}" for name, value in hit.explanation.items())
    return f"{hit.id} {hit.at.date()} {one_line(hit.text)}\n  {hit.score:.2f} = {points}"


def _in_words(status: VectorStatus) -> str:
    model = f" by {status.model} ({status.dimensions} dimensions)" if status.model else ""
    lines = [f"{plural(status.embedded, 'record')} embedded{model}; {status.pending:,} pending."]
    if status.needs_reindex:
        lines.append("That is not the present embedder; `evoca reindex` replaces them.")
    if status.error:
        lines.append(f"The embedder failed: {status.error}")
    return "\n".join(lines)
