"""What every request passes before it is routed: the limits, and its token."""

import hashlib
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evoca.auth.caller import authenticate
from evoca.auth.errors import Unauthenticated
from evoca.memory import Memory
from evoca.server import limits

CONSOLE = "/console"
_OPEN = ("/", "/health", "/openapi.json", CONSOLE)
_OPEN_BODY = 2**20


class Door:
    """The cheapest refusals come first, and no long body is read until the token is known."""

    def __init__(self, app: ASGIApp, memory: Memory, max_body: int, rate: float) -> None:
        self._app = app
        self._memory = memory
        self._max_body = max_body
        self._rates = limits.Rates(rate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        limit = self._max_body
        if path in _OPEN or path.startswith(f"{CONSOLE}/"):  # the console has its own sign-in
            self._rates.take((_OPEN, _address(request)))  # guesses must not fail a health check
            limit = min(limit, _OPEN_BODY)
        else:
            await self._admit(request)
            # A name may hold a slash, so routes match the path as it was sent, and decode after.
            sent = scope.get("raw_path") or scope["path"].replace("%", "%25").encode()
            scope["path"] = quote(sent.partition(b"?")[0], safe="/%")

        declared = request.headers.get("content-length", "")
        limits.check_size(int(declared[:20]) if declared.isdecimal() else 0, limit)
        body = await limits.read_body(request, limit)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)

    async def _admit(self, request: Request) -> None:
        """Note the caller and its secret in the request's state."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        # A secret earns an allowance of its own once it has proved good, so guesses share one.
        holder = hashlib.sha256(secret.encode()).digest()
        known = self._rates.knows(holder)
        self._rates.take(holder if known else _address(request))
        if not secret:
            raise Unauthenticated("send `Authorization: Bearer TOKEN`; `evoca token` creates one")
        request.state.caller = await run_in_threadpool(authenticate, self._memory, secret)
        request.state.secret = secret
        if not known:
            self._rates.take(holder)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
