"""Commands that serve the store over HTTP and MCP. Each imports its extra when it runs."""

from contextlib import suppress
from typing import Any

import click

from evoca import Memory
from evoca.cli.options import (
    load_app,
    open_memory,
    open_scope,
    per_repository_option,
    store_options,
)
from evoca.cli.output import note, say

HOST, PORT, MCP_PORT = "127.0.0.1", 8420, 8421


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
    from evoca.server import Tokens, create_app  # first, since it names a missing extra

    # isort: split
    from evoca.mcp.transports import listen
    from evoca.server.app import run
    from evoca.server.console.app import sign_in_path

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
        else:
            note(f"For a sign-in link, run this on the same store: evoca token link --url {url}")
        run(served, listener, lambda: say(f"Serving {memory!r} at {url}"))


@click.command()
@click.option("--http", is_flag=True, help="Serve streamable HTTP, in place of stdio.")
@click.option("--host", metavar="ADDRESS", help="A loopback address. [default: 127.0.0.1]")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"0 takes a free one. [default: {MCP_PORT}]"
)
@click.option("--hold", is_flag=True, help="Hold every write for review.")
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@click.option("--no-review", is_flag=True, help="Never ask the client about held findings.")
@click.option("--session", metavar="ID", help="Act as this session. [default: a new one]")
@per_repository_option
@store_options
def mcp(
    http: bool,
    host: str | None,
    port: int | None,
    hold: bool,
    read_only: bool,
    no_review: bool,
    session: str | None,
) -> None:
    """Serve memory to an MCP client.

    Its writes never exceed agent trust.
    """
    if not http and (host is not None or port is not None):
        raise click.UsageError("--host and --port need --http")
    if hold and read_only:
        raise click.UsageError("--read-only leaves no write for --hold to hold; choose one")
    from evoca.mcp.server import Caller  # first, since it names a missing extra
    from evoca.mcp.transports import listen, loopback_address, serve_http, serve_stdio, url_of

    def caller() -> Caller:
        scope = open_scope("fail" if read_only else "create")
        # Over HTTP there is no telling the person's client from any other local process.
        reviewer = None if http or read_only or no_review else "user"
        return Caller(scope.session(session), read_only=read_only, hold=hold, reviewer=reviewer)

    with suppress(KeyboardInterrupt):
        if not http:
            serve_stdio(caller())
            return
        address = loopback_address(host or HOST)
        with listen(address, MCP_PORT if port is None else port) as listener:
            served = caller()
            note(f"Serving MCP at {url_of(listener)}")
            serve_http(served, listener)


def _memory(app: str | None, model: str | None) -> Memory:
    if app is None:
        return open_memory(model=model)
    meta = click.get_current_context().meta
    if model or "evoca.db" in meta or "evoca.embedder" in meta:
        raise click.UsageError("an application's Memory has its own --db, --model and --embedder")
    return load_app(app)
