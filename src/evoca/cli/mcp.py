"""The command that serves memory to an MCP client."""

from contextlib import suppress

import click

from evoca.cli.options import open_scope, store_options
from evoca.cli.output import note

DEFAULT_PORT = 8421


@click.command()
@click.option("--http", is_flag=True, help="Serve streamable HTTP, in place of stdio.")
@click.option("--host", metavar="ADDRESS", help="A loopback address. [default: 127.0.0.1]")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"0 takes a free one. [default: {DEFAULT_PORT}]"
)
@click.option("--hold", is_flag=True, help="Hold every write for review.")
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@click.option("--session", metavar="ID", help="Act as this session. [default: a new one]")
@store_options
def mcp(
    http: bool, host: str | None, port: int | None, hold: bool, read_only: bool, session: str | None
) -> None:
    """Serve memory to an MCP client.

    Its writes never exceed agent trust.
    """
    if not http and (host is not None or port is not None):
        raise click.UsageError("--host and --port need --http")
    if hold and read_only:
        raise click.UsageError("--read-only leaves no write for --hold to hold; choose one")
    from evoca.mcp.server import Caller  # first, since it names a missing extra
    from evoca.mcp.transports import listen, serve_http, serve_stdio, url_of

    def caller() -> Caller:
        scope = open_scope("fail" if read_only else "create")
        return Caller(scope.session(session), read_only=read_only, hold=hold)

    with suppress(KeyboardInterrupt):
        if not http:
            serve_stdio(caller())
            return
        with listen(host or "127.0.0.1", DEFAULT_PORT if port is None else port) as listener:
            served = caller()
            note(f"Serving MCP at {url_of(listener)}")
            serve_http(served, listener)
