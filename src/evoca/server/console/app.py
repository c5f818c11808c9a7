"""The console as an ASGI application: its routes, signing in, its guards and its error pages.

It has no build step. Pages follow the system's light or dark setting, and fit a screen 320 pixels
wide. Only the date slider, the shortcuts, the questions before a change and the sign-in link need
JavaScript.
"""

import logging
import mimetypes
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evoca import EvocaError, Memory, StorageError
from evoca.base.errors import Forbidden, Unauthenticated
from evoca.base.zones import local
from evoca.server.auth.bounds import authenticate
from evoca.server.auth.passes import COOKIE, LINK, proves
from evoca.server.console.pages import (
    dreams,
    forgetting,
    graph,
    overview,
    profile,
    recall,
    records,
    review,
    sessions,
    tasks,
)
from evoca.server.console.rendering import STATIC, render, root_of
from evoca.server.console.visit import OWN_PAGE, Handler, Visit
from evoca.server.problems import status_of

_MOST_FIELDS = 1_000
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer", a browser would send its own forms with the origin "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_TITLES = {
    403: "Not allowed",
    404: "Not found",
    409: "That is no longer possible",
    500: "Something went wrong",
    501: "Something is not installed",
    502: "The model did not answer",
    503: "The store is not answering",
}
_ROUTING = {
    404: "the console has no page at this address",
    405: "this address is for a form, and not a page to open, or the reverse",
}

_PARTS = (profile, overview, recall, graph, records, forgetting, review, dreams, sessions, tasks)
PAGES = [page for part in _PARTS for page in part.PAGES]
_Fields = Mapping[str, list[str]]


def create_console(memory: Memory) -> ASGIApp:
    """The console over `memory`, to be mounted at `/console`. It keeps no state of its own."""
    # Windows' registry may call a script plain text, which a browser then refuses to run.
    mimetypes.add_type("text/javascript", ".js")

    def private(method: str, path: str, answer: Callable[[Visit], Response]) -> Route:
        return _route(method, path, partial(_signed_in, memory, answer))

    routes = [
        _route("GET", "sign-in", lambda request, _: _sign_in_page(request)),
        _route("POST", "sign-in", partial(_sign_in, memory)),
        _route("POST", "sign-out", lambda request, _: _sign_out(request)),
        private("GET", "", overview.home),
        private("GET", "scopes", overview.scopes),
        *(private(page.method, page.path, partial(_in_scope, page)) for page in PAGES),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    # Starlette raises an unexpected exception again after its page, for the server to log.
    handlers = dict.fromkeys((HTTPException, EvocaError, Exception), _error_page)
    return _with_headers(Starlette(routes=routes, exception_handlers=handlers))


def sign_in_path(memory: Memory, secret: str) -> str:
    """The path of a link that signs in as the holder of `secret`, which must be able to read.

    It holds a pass that lasts an hour, and not the secret. That is in the fragment, which a browser
    sends to no server.
    """
    return f"/console/sign-in#{LINK.encrypt(memory, secret)}"


def _route(method: str, path: str, answer: Callable[[Request, _Fields], Response]) -> Route:
    async def endpoint(request: Request) -> Response:
        fields = await _read_form(request) if method == "POST" else {}
        return await run_in_threadpool(answer, request, fields)

    return Route(f"/{path}", endpoint, methods=[method])


def _signed_in(
    memory: Memory, answer: Callable[[Visit], Response], request: Request, fields: _Fields
) -> Response:
    cookie = request.cookies.get(_cookie_name(request), "")
    try:
        caller = authenticate(memory, COOKIE.decrypt(memory, cookie))
    except Unauthenticated as error:
        return _sign_in_page(request, str(error) if cookie else None, 401)
    visit = Visit(request, caller, memory.now(), cookie, fields)
    try:
        if request.method == "POST" and not proves(visit.field("csrf"), cookie, "form"):
            raise Forbidden("this form is not from your present sign-in; go back and reload it")
        return answer(visit)
    except EvocaError as error:
        return _error_page(request, error, visit)


def _in_scope(page: Handler, visit: Visit) -> Response:
    name = visit.name("scope")
    if visit.caller.token.covers(name):  # so that an error's page still leads round the scope
        visit = replace(visit, scope_name=name)
    try:
        scope = visit.caller.scope(name, page.right)
        return page.answer(replace(visit, now=local(visit.now, scope.timezone)), scope)
    except EvocaError as error:
        return _error_page(visit.request, error, visit)


def _sign_in_page(request: Request, problem: str | None = None, status: int = 200) -> Response:
    """The sign-in page. Shown in place of another page, it leads back there."""
    page = request.scope["path"].removeprefix(f"{root_of(request)}/")
    wanted = f"{page}?{request.scope['query_string'].decode('latin-1')}"
    after = wanted if request.method == "GET" and OWN_PAGE.fullmatch(wanted) else ""
    return _ask_for_token(request, status, problem, after)


def _ask_for_token(request: Request, status: int, problem: str | None, after: str) -> Response:
    server = f"{'https' if _is_secure(request) else 'http'}://{request.headers.get('host', '')}"
    url = shlex.quote(f"{server}{root_of(request).removesuffix('/console')}")
    return render(request, "sign-in", status, problem=problem, after=after, server=url)


def _sign_in(memory: Memory, request: Request, fields: _Fields) -> Response:
    """Trade a token, or the pass in a link, for a cookie."""
    token, link, after = (fields.get(name, [""])[0].strip() for name in ("token", "link", "after"))
    after = after if OWN_PAGE.fullmatch(after) else ""
    try:
        cookie = COOKIE.encrypt(memory, LINK.decrypt(memory, link) if link else token)
    except (Unauthenticated, Forbidden) as error:
        status = 403 if isinstance(error, Forbidden) else 401
        return _ask_for_token(request, status, str(error), after)
    response = RedirectResponse(f"{root_of(request)}/{after}", 303)
    _set_cookie(request, response, cookie, int(COOKIE.life.total_seconds()))
    return response


def _sign_out(request: Request) -> Response:
    """Take the cookie out of this browser. A tab from an earlier sign-in may ask for that too."""
    response = RedirectResponse(f"{root_of(request)}/sign-in", 303)
    _set_cookie(request, response, "", 0)
    return response


def _cookie_name(request: Request) -> str:
    """A browser sends a host's cookies to all its ports, so each port's has a name of its own."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"evoca_console_{port[1]}" if port else "evoca_console"


def _set_cookie(request: Request, response: Response, value: str, life: int) -> None:
    # Lax, so that a link in a chat opens its page. No page changes anything by being opened.
    name, path, secure = _cookie_name(request), root_of(request) or "/", _is_secure(request)
    response.set_cookie(name, value, life, path=path, secure=secure, httponly=True, samesite="lax")


def _with_headers(app: ASGIApp) -> ASGIApp:
    """`app`, with the security headers on every response. Only static files are cached."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers["Cache-Control"] = "max-age=3600" if "etag" in headers else "no-store"
            await send(message)

        await app(scope, receive, sending)

    return guarded


async def _read_form(request: Request) -> dict[str, list[str]]:
    """The fields of a form from one of our own pages. Raises `HTTPException` for any other."""
    if _is_cross_site(request):
        raise HTTPException(403, "this form was sent from another site, so nothing was done")
    body = await request.body()  # the server's middleware has limited its size
    try:
        pairs = parse_qsl(body.decode(), True, max_num_fields=_MOST_FIELDS, errors="strict")
    except ValueError:
        raise HTTPException(400, "the form is not UTF-8, or has too many fields") from None
    fields: dict[str, list[str]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value.replace("\r\n", "\n"))
    return fields


def _is_secure(request: Request) -> bool:
    """Whether the browser speaks TLS, to us or to a proxy. A false claim only hurts its sender."""
    forwarded = request.headers.get("x-forwarded-proto", "")
    origin = request.headers.get("origin", "")
    return any(each.startswith("https") for each in (request.scope["scheme"], forwarded, origin))


def _is_cross_site(request: Request) -> bool:
    """Browsers send `Sec-Fetch-Site` over TLS and to loopback, and `Origin` with every form."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _error_page(request: Request, error: Exception, visit: Visit | None = None) -> Response:
    """The page for `error`. With a `visit`, it keeps the navigation."""
    status, cause = _status_and_cause(error)
    values = {"title": _TITLES.get(status, "That request was not understood"), "cause": cause}
    if visit:
        return visit.show("error", status, code=status, **values)
    return render(request, "error", status, code=status, **values)


def _status_and_cause(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, _ROUTING.get(error.status_code, error.detail)
    if isinstance(error, StorageError):
        # Its message names the database's host or file, which is for the operator alone.
        logging.getLogger("evoca.console").error("the store failed", exc_info=error)
        return 503, "the database could not be reached. Try again in a moment"
    if (status := status_of(error)) == 500:
        return status, "this is a fault in Evoca. The server's log says where"
    return 400 if status == 422 else status, str(error)  # pages give 400 for bad input
