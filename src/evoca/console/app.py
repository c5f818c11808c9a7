"""The console as an ASGI application. Every page is reached through the checks here."""

import mimetypes
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from evoca import EvocaError, Memory
from evoca.auth.caller import authenticate
from evoca.auth.errors import Forbidden, Unauthenticated
from evoca.console import passes, signing
from evoca.console.failures import failure
from evoca.console.guard import read_form, with_headers
from evoca.console.pages import (
    dreams,
    graph,
    intents,
    overview,
    review,
    runs,
    search,
    sessions,
    skills,
)
from evoca.console.rendering import STATIC
from evoca.console.visit import Page, Visit

PAGES: list[Page] = [
    page
    for part in (overview, search, graph, review, dreams, intents, skills, sessions, runs)
    for page in part.PAGES
]

_Fields = Mapping[str, list[str]]


def create_console(memory: Memory) -> ASGIApp:
    """The console over `memory`, to be mounted at `/console`. It keeps no state of its own."""
    # Windows' registry may call a script plain text, which a browser then refuses to run.
    mimetypes.add_type("text/javascript", ".js")

    def private(method: str, path: str, answer: Callable[[Visit], Response]) -> Route:
        return _route(method, path, partial(_signed_in, memory, answer))

    routes = [
        _route("GET", "sign-in", lambda request, _: signing.form(request)),
        _route("POST", "sign-in", partial(signing.sign_in, memory)),
        private("POST", "sign-out", signing.sign_out),
        private("GET", "", overview.home),
        private("GET", "scopes", overview.scopes),
        *(private(page.method, page.path, partial(_in_scope, page)) for page in PAGES),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    # Starlette raises an unexpected exception again after its page, for the server to log.
    handlers = dict.fromkeys((HTTPException, EvocaError, Exception), failure)
    return with_headers(Starlette(routes=routes, exception_handlers=handlers))


def sign_in_path(memory: Memory, secret: str) -> str:
    """The path of a link that signs in as the holder of `secret`, which must be able to read.

    It holds a pass that lasts an hour, and not the secret. That is in the fragment, which a browser
    sends to no server.
    """
    return f"/console/sign-in#{passes.LINK.close(memory, secret)}"


def _route(method: str, path: str, answer: Callable[[Request, _Fields], Response]) -> Route:
    async def endpoint(request: Request) -> Response:
        fields = await read_form(request) if method == "POST" else {}
        return await run_in_threadpool(answer, request, fields)

    return Route(f"/{path}", endpoint, methods=[method])


def _signed_in(
    memory: Memory, answer: Callable[[Visit], Response], request: Request, fields: _Fields
) -> Response:
    cookie = request.cookies.get(signing.COOKIE, "")
    try:
        caller = authenticate(memory, passes.COOKIE.open(memory, cookie))
    except Unauthenticated as error:
        return signing.form(request, str(error) if cookie else None, 401)
    visit = Visit(request, caller, cookie, fields)
    try:
        if request.method == "POST" and not passes.proves(visit.field("csrf"), cookie, "form"):
            raise Forbidden("this form is not from your present sign-in; go back and reload it")
        return answer(visit)
    except EvocaError as error:
        return failure(request, error, visit)


def _in_scope(page: Page, visit: Visit) -> Response:
    name = visit.name("scope")
    if visit.caller.token.covers(name):  # so that an error's page still leads round the scope
        visit = replace(visit, scope_name=name)
    try:
        return page.answer(visit, visit.caller.scope(name, page.right))
    except EvocaError as error:
        return failure(visit.request, error, visit)
