"""The command that looks after a scope's vectors."""

import click

from evoca import Conflict
from evoca.cli.options import data_options, open_scope, setting
from evoca.cli.output import progress_bar, say, show_json
from evoca.recall.vectors import VectorStatus
from evoca.text.counting import plural


@click.command()
@click.option("--status", "only_status", is_flag=True, help="Only say what is embedded.")
@data_options
def reindex(only_status: bool, as_json: bool) -> None:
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
    if as_json:
        show_json(status)
    else:
        say(_in_words(status))
    if status.error and not only_status:
        raise Conflict("the embedder failed on some records; each read tries them again")


def _in_words(status: VectorStatus) -> str:
    model = f" by {status.model} ({status.dimensions} dimensions)" if status.model else ""
    lines = [f"{plural(status.embedded, 'record')} embedded{model}; {status.pending:,} pending."]
    if status.needs_reindex:
        lines.append("That is not the present embedder; `evoca reindex` replaces them.")
    if status.error:
        lines.append(f"The embedder failed: {status.error}")
    return "\n".join(lines)
