"""`evoca review`: read what is held, and approve, edit or reject it."""

import getpass
from textwrap import indent

import click

from evoca import Source
from evoca.cli.options import data_options, open_scope, source_option, text_argument
from evoca.cli.output import say, show_json, show_receipt, show_table
from evoca.text.counting import plural
from evoca.text.quoting import one_line, printable

by_option = click.option(
    "--by", default=getpass.getuser, metavar="NAME", help="The reviewer. [default: your login]"
)


@click.group(invoke_without_command=True)
@source_option
@data_options
def review(source: Source | None, as_json: bool) -> None:
    """List held writes, and approve or reject them."""
    if click.get_current_context().invoked_subcommand:
        return
    held = open_scope("empty").review.pending(source)
    if as_json:
        show_json(held)
        return
    rows = [
        (
            each.id,
            each.kind,
            each.source,
            " — ".join(filter(None, (each.text, each.reason, each.change))),
        )
        for each in held
    ]
    show_table(("id", "kind", "source", "write"), rows, "Nothing waits for review.")


@review.command()
@click.argument("id")
@data_options
def show(id: str, as_json: bool) -> None:
    """Show the write ID in full, with what it would change and where it came from."""
    scope = open_scope("fail")
    held = scope.review.get(id)
    if as_json:
        show_json(held)
        return
    parts = {
        f"{held.kind.capitalize()} from {held.source}, {held.at.date()}": held.text,
        "Held because": held.reason,
        "Approving it": held.change or "It takes effect, with operator trust.",
        "Lineage": str(scope.explain(id)),
    }
    # Indented, so that no line of the text can pose as one of these headings.
    say(
        "\n\n".join(
            f"{one_line(title)}:\n{indent(printable(body), '    ')}"
            for title, body in parts.items()
        )
    )


@review.command()
@click.argument("id", required=False)
@click.option("--text", help="Reword it first. Give - for standard input.")
@source_option
@click.option("--session", metavar="ID", help="All that the agent wrote in this session.")
@by_option
@data_options
def approve(
    id: str | None,
    text: str | None,
    source: Source | None,
    session: str | None,
    by: str,
    as_json: bool,
) -> None:
    """Put the write ID, or a source's or a session's, in effect."""
    _one_of(id, source, session)
    if text is not None and id is None:
        raise click.UsageError("--text rewords one write; give its ID")
    queue = open_scope("fail").review
    if id is not None:
        show_receipt(queue.approve(id, by=by, text=text and text_argument(text)), as_json)
        return
    done = (
        queue.approve_source(source, by=by)
        if source
        else queue.approve_session(session or "", by=by)
    )
    if as_json:
        show_json(done)
    else:
        say(f"approved {plural(len(done), 'write')}")


@review.command()
@click.argument("id", required=False)
@source_option
@by_option
@data_options
def reject(id: str | None, source: Source | None, by: str, as_json: bool) -> None:
    """Keep the write ID, or a source's, out for good."""
    _one_of(id, source)
    queue = open_scope("fail").review
    if id is not None:
        queue.reject(id, by=by)
    ids = queue.reject_source(source, by=by) if source else [id]
    if as_json:
        show_json({"rejected": ids})
    else:
        say(f"rejected {plural(len(ids), 'write')}")


def _one_of(*choices: object) -> None:
    if sum(choice is not None for choice in choices) != 1:
        raise click.UsageError("name the writes in exactly one way: by ID, or with one option")
