"""Signing in and out."""

import re
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from evoca import Memory
from evoca.auth.errors import Forbidden, Unauthenticated
from evoca.console import passes
from evoca.console.guard import is_secure
from evoca.console.rendering import render, root_of
from evoca.console.visit import Visit

COOKIE = "evoca_console"

_OWN_PAGE = re.compile(r"[a-z]+(\?[!-~]*)?")
"""Where a sign-in may lead: a page's bare name and its query, so never another site."""


def form(request: Request, problem: str | None = None, status: int = 200) -> Response:
    """The sign-in page. Shown in place of another page, it leads back there."""
    page = request.scope["path"].removeprefix(f"{root_of(request)}/")
    wanted = f"{page}?{request.scope['query_string'].decode('latin-1')}"
    after = wanted if request.method == "GET" and _OWN_PAGE.fullmatch(wanted) else ""
    return render(request, "sign-in", status, problem=problem, after=after)


def sign_in(memory: Memory, request: Request, fields: Mapping[str, list[str]]) -> Response:
    """Trade a token, or the pass in a link, for a cookie."""
    token, link, after = (fields.get(name, [""])[0].strip() for name in ("token", "link", "after"))
    after = after if _OWN_PAGE.fullmatch(after) else ""
    try:
        cookie = passes.COOKIE.close(memory, passes.LINK.open(memory, link) if link else token)
    except (Unauthenticated, Forbidden) as error:
        status = 403 if isinstance(error, Forbidden) else 401
        return render(request, "sign-in", status, problem=str(error), after=after)
    response = RedirectResponse(f"{root_of(request)}/{after}", 303)
    _set_cookie(request, response, cookie, int(passes.COOKIE.life.total_seconds()))
    return response


def sign_out(visit: Visit) -> Response:
    """Take the cookie out of this browser."""
    response = visit.go("sign-in")
    _set_cookie(visit.request, response, "", 0)
    return response


def _set_cookie(request: Request, response: Response, value: str, life: int) -> None:
    # Lax, so that a link in a chat opens its page. No page changes anything by being opened.
    path, secure = root_of(request) or "/", is_secure(request)
    response.set_cookie(
        COOKIE, value, life, path=path, secure=secure, httponly=True, samesite="lax"
    )
