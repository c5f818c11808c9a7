"""`evoca token`: manage the server's tokens. It works without the server's extra."""

from datetime import timedelta

import click

from evoca.base.clock import system_clock
from evoca.cli.options import TRUST, DataGroup, open_memory, scope_name
from evoca.cli.output import report, report_table
from evoca.cli.serve import HOST, PORT
from evoca.server.auth.tokens import EVERY_SCOPE, RIGHTS, Token, Tokens


@click.group(cls=DataGroup)
def token() -> None:
    """Create, list or revoke the server's tokens, or print a link to its console."""


@token.command()
@click.argument("name")
@click.option(
    "--for",
    "scopes",
    metavar="SCOPE",
    multiple=True,
    help="A scope that it may use; repeat for more. 'team-*' is a prefix. [default: --scope]",
)
@click.option(
    "--rights", default="read,write", show_default=True, help=f"Some of {','.join(RIGHTS)}."
)
@click.option("--trust", type=TRUST, help="Its highest. [default: user; operator for a reviewer]")
@click.option("--days", type=click.IntRange(1, 36_500), help="Until it expires. [default: never]")
def create(
    name: str, scopes: tuple[str, ...], rights: str, trust: str | None, days: int | None
) -> None:
    """Create a token and print its secret, once. Reviews and runs record its NAME."""
    issued = Tokens(open_memory()).create(
        name,
        scopes=scopes or [scope_name()],
        rights=rights.replace(",", " ").split(),
        trust=trust,
        expires=None if days is None else system_clock() + timedelta(days=days),
    )
    created = f"Created {_in_words(issued.token)}. Its secret is not shown again."
    report(issued, issued.secret, created)


@token.command()
@click.argument("name", default="owner")
@click.option("--url", default=f"http://{HOST}:{PORT}", show_default=True, help="The server's.")
@click.option(
    "--for",
    "scopes",
    metavar="SCOPE",
    multiple=True,
    help="As for create. [default: --scope if given, else every scope]",
)
@click.option(
    "--rights", default="read,write,review", show_default=True, help=f"Some of {','.join(RIGHTS)}."
)
def link(name: str, url: str, scopes: tuple[str, ...], rights: str) -> None:
    """Print a link that signs NAME in to the console. Its token ends with that sign-in."""
    from evoca.server import create_app  # noqa: F401 (first, since it names a missing extra)

    # isort: split
    from evoca.server.auth.passes import COOKIE, LINK
    from evoca.server.console.app import sign_in_path

    if not url.startswith(("http://", "https://")):
        raise click.UsageError(
            "--url is the server's address, which begins with http:// or https://"
        )
    memory = open_memory("fail")
    issued = Tokens(memory).create(
        name,
        scopes=scopes or [click.get_current_context().meta.get("evoca.scope", EVERY_SCOPE)],
        rights=["read", *rights.replace(",", " ").split()],
        expires=memory.now() + LINK.life + COOKIE.life,
    )
    address = url.rstrip("/").removesuffix("/console") + sign_in_path(memory, issued.secret)
    remark = (
        f"For an hour, anyone who has this link can sign in as {_in_words(issued.token)}. "
        f"A sign-in lasts {COOKIE.life // timedelta(hours=1)} hours, unless you run "
        f"`evoca token revoke {issued.token.id}`."
    )
    report({"link": address, "token": issued.token}, address, remark)


@token.command("list")
def list_() -> None:
    """List the tokens. The store does not have their secrets."""
    tokens = Tokens(open_memory("empty")).list()
    rows = [
        [t.id, t.name, t.trust, ",".join(t.rights), t.expires_at, ", ".join(t.scopes)]
        for t in tokens
    ]
    columns = ["id", "name", "trust", "rights", "expires", "scopes"]
    report_table(tokens, columns, rows, "There is no token. `evoca token create NAME` makes one.")


@token.command()
@click.argument("id")
def revoke(id: str) -> None:
    """Revoke a token. Every replica refuses it from its next request."""
    revoked = Tokens(open_memory("fail")).revoke(id)
    report(revoked, f"Revoked {_in_words(revoked)}.")


def _in_words(token: Token) -> str:
    scopes = "every scope" if EVERY_SCOPE in token.scopes else ", ".join(token.scopes)
    return (
        f"{token.id} ({token.name}): {', '.join(token.rights)} in {scopes}, "
        f"with {token.trust} trust"
    )
