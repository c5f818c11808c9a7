"""Put the routes, the console and the middleware together, and run them on Uvicorn."""

import asyncio
import logging
import pkgutil
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse
from starlette.routing import Match, Route
from starlette.types import ASGIApp

from evoca import __version__
from evoca.api.memory import Memory
from evoca.base.errors import NO_ROUTE, EvocaError, InvalidInput, StorageError
from evoca.base.limits import brief
from evoca.mcp.server import Caller, http_app
from evoca.server import middleware, routes
from evoca.server.console.app import create_console
from evoca.server.middleware import CONSOLE, Admission, Observer, TextlessFormatter, log
from evoca.server.problems import Failure, as_json, response_for
from evoca.server.routing import SCOPE, Routes, decoded, refuse_unknown, response_type

_ABOUT = """\
Durable memory for LLM agents. A scope is one user's or one agent's memory, and begins with
its first write. Add a session's `turns`, post to `dreams` to draw facts from them, and ask for a
`context` to put in a prompt.

- Every route under /v1/ needs a bearer token, with all the rights that its `x-rights` lists.
  Outside a scope, `admin` also needs the scope `*`. `GET /v1/me` describes a token.
- A write that is held for review gives 200, and its receipt's `status` is `quarantined`.
- Times are ISO 8601, and in the scope's time zone, or else UTC, if they have none.
- Not described here: MCP at `POST /v1/scopes/{scope}/mcp`, Prometheus metrics at `/metrics`, and
  the console at `/console/`.
"""
GRACE_SECONDS = 25


@dataclass(frozen=True, slots=True)
class Health:
    """The server can reach its database."""

    status: str
    version: str


def create_app(
    memory: Memory, *, max_body: int = middleware.MAX_BODY, rate: float = middleware.RATE
) -> FastAPI:
    """An ASGI app that serves `memory`, which stays the caller's to close.

    `max_body` is in bytes. `rate` is the requests a second that each token may make; 0 is no limit.
    """
    if not isinstance(memory, Memory):
        raise InvalidInput(f"create_app takes a Memory, not {brief(memory)}")
    if not (max_body > 0 and 0 <= rate < float("inf")):
        raise InvalidInput("max_body must be above 0, and rate a number from 0 up")
    app = _App(
        title="Evoca",
        version=__version__,
        description=_ABOUT,
        docs_url=None,  # both pages load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        # Its spans and logs would hold paths, queries and the messages of exceptions.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.memory, metrics = memory, CollectorRegistry()
    app.state.graph_turns = asyncio.Semaphore(middleware.GRAPH_THREADS)
    app.add_middleware(Admission, memory, max_body, rate)
    app.add_middleware(Observer, metrics)
    for kind in (EvocaError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_response)
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        for declared in vars(import_module(module.name)).values():
            if isinstance(declared, Routes):
                declared.add_to(app)
    # MCP takes POST alone: a stateless server has no stream to open, or to close.
    app.router.routes.append(Route(f"{SCOPE}/mcp", http_app(_mcp_caller), methods=["POST"]))

    @app.head("/health", include_in_schema=False)
    @app.get(
        "/health",
        operation_id="get_health",
        response_model=response_type(Health),
        responses={503: {"model": response_type(Failure)}},
        openapi_extra={"security": []},
    )
    def health() -> Response:
        """Whether the database answers. It needs no token."""
        memory.ping()
        return as_json(Health("ok", __version__))

    @app.get("/metrics", include_in_schema=False)
    def prometheus() -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    @app.get(CONSOLE, include_in_schema=False)
    async def home(request: Request) -> Response:
        return RedirectResponse(f"{request.scope.get('root_path', '')}{CONSOLE}/")

    app.mount(CONSOLE, create_console(memory))
    return app


def run(app: ASGIApp, listener: socket.socket, ready: Callable[[], None]) -> None:
    """Call `ready`, serve until SIGTERM or Ctrl-C, and then finish the requests in progress."""
    if not logging.root.handlers:  # else the application has set up logging of its own
        handler = logging.StreamHandler()
        handler.setFormatter(TextlessFormatter())
        logging.root.addHandler(handler)
        log.setLevel(logging.INFO)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # it would hold scopes' names, queries and sign-in links
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again once it has stopped, which would leave the store unclosed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    ready()
    server.run([listener])


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """The token is checked before routing, so no route's signature shows it."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, StorageError):
        raise error  # for the observer, which logs it
    status = error.status_code if isinstance(error, HTTPException) else None
    if status == 404:
        hint = f"{NO_ROUTE}. /openapi.json lists them; write a / in a name as %2F"
        error = HTTPException(404, hint)
    elif status == 405:  # the router names only the first route with this path
        same = [r for r in request.app.routes if r.matches(request.scope)[0] == Match.PARTIAL]
        allowed = ", ".join(sorted({m for r in same for m in r.methods}))
        error = HTTPException(405, f"this path takes {allowed}", {"Allow": allowed})
    return response_for(error)


def _mcp_caller(request: Request) -> Caller:
    """The agent that an MCP request acts as: a session in the scope that its path names."""
    caller = request.state.caller
    scope = caller.scope(decoded(request.path_params["scope"]), "read")
    refuse_unknown(request, ["session"])
    session = scope.session(request.query_params.get("session", f"mcp-{caller.token.id}"))
    reviewer = caller.name if "review" in caller.rights else None
    return Caller(session, read_only="write" not in caller.rights, reviewer=reviewer)
