"""`evoca serve`."""

from typing import Any

import click

from evoca import Memory
from evoca.auth.tokens import Tokens
from evoca.cli.options import open_memory, store_options
from evoca.cli.output import note, say
from evoca.cli.worker import load_app

HOST, PORT = "127.0.0.1", 8420


@click.command()
@click.argument("app", metavar="[MODULE:MEMORY]", required=False)
@click.option("--host", default=HOST, show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, show_default=True, help="0 for any."
)
@click.option("--model", metavar="NAME", help="Helps with dreams, notes and summaries.")
@click.option(
    "--max-body", type=click.IntRange(1), metavar="BYTES", help="Per request. [default: 16 MiB]"
)
@click.option(
    "--rate",
    type=click.FloatRange(0),
    metavar="N",
    help="Requests a second for each token; 0 for no limit. [default: 500]",
)
@store_options
def serve(app: str | None, host: str, port: int, model: str | None, **limits: float | None) -> None:
    """Serve the HTTP API, SPARQL, MCP and the console.

    Name an application's own Memory to serve it with its workflows, projections and models. On
    SIGTERM or Ctrl-C it finishes the requests in progress and exits.
    """
    from evoca.server import create_app  # first, since it names the extra if that is missing

    # isort: split
    from evoca.console.app import sign_in_path
    from evoca.server.serving import listen, run

    with listen(host, port) as listener:
        memory = _memory(app, model)
        given: dict[str, Any] = {name: n for name, n in limits.items() if n is not None}
        served = create_app(memory, **given)
        shown = {"0.0.0.0": HOST, "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        url = f"http://{shown}:{listener.getsockname()[1]}"
        if first := Tokens(memory).create_first("owner"):
            note("This store had no token. This one may do everything, and is not shown again.")
            say(f"Token: {first.secret}")
            say(f"Sign in, within an hour: {url}{sign_in_path(memory, first.secret)}")
        run(served, listener, lambda: say(f"Serving {memory!r} at {url}"))


def _memory(app: str | None, model: str | None) -> Memory:
    if app is None:
        return open_memory(model=model)
    meta = click.get_current_context().meta
    if model or "evoca.db" in meta or "evoca.embedder" in meta:
        raise click.UsageError("an application's Memory has its own --db, --model and --embedder")
    return load_app(app)
