"""MCP over HTTP, for one scope."""

from starlette.requests import Request
from starlette.routing import Route

from evoca.mcp.server import Caller, http_app
from evoca.server.routing import SCOPE, decoded, refuse_unknown


def mcp_route() -> Route:
    """The route. It takes POST alone: a stateless server has no stream to open, or to close."""
    return Route(f"{SCOPE}/mcp", http_app(_agent), methods=["POST"])


def _agent(request: Request) -> Caller:
    caller = request.state.caller
    scope = caller.scope(decoded(request.path_params["scope"]), "read")
    refuse_unknown(request, ["session"])
    session = scope.session(request.query_params.get("session", f"mcp-{caller.token.id}"))
    return Caller(session, read_only="write" not in caller.rights)
