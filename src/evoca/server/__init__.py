"""The HTTP server: the API, SPARQL, MCP and the console, as one ASGI app."""

from evoca.auth.tokens import Issued, Token, Tokens
from evoca.errors import MissingExtra

try:
    from evoca.server.app import create_app
except ModuleNotFoundError as error:
    raise MissingExtra.named("server", "The server") from error

__all__ = ["Issued", "Token", "Tokens", "create_app"]
