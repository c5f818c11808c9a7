"""What every request passes before it is routed: the limits, its token and its idempotency key."""

import hashlib
from contextlib import suppress
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evoca.auth.caller import authenticate
from evoca.auth.errors import Unauthenticated
from evoca.errors import StorageError
from evoca.memory import Memory
from evoca.server import limits
from evoca.server.idempotency import Attempt, Reply, attempt_in_hand

CONSOLE = "/console"
_OPEN = ("/", "/health", "/openapi.json", CONSOLE)


class Door:
    """The cheapest refusals come first, and no body is read until the token is known."""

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
        secret = None
        if path in _OPEN or path.startswith(f"{CONSOLE}/"):  # the console has its own sign-in
            self._rates.take(_address(request))
        else:
            secret = await self._admit(request)
            # A name may hold a slash, so routes match the path as it was sent, and decode after.
            sent = scope.get("raw_path") or scope["path"].replace("%", "%25").encode()
            scope["path"] = quote(sent.partition(b"?")[0], safe="/%")

        declared = request.headers.get("content-length", "")
        limits.check_size(int(declared[:20]) if declared.isdecimal() else 0, self._max_body)
        body = await limits.read_body(request, self._max_body)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        key = request.headers.get("idempotency-key")
        if secret is None or key is None or request.method in ("GET", "HEAD"):
            return await self._app(scope, again, send)
        asked = b"\n".join([f"{request.method} {scope['path']}".encode(), scope["query_string"]])
        attempt = Attempt(self._memory, secret, key, asked + b"\n" + body)
        return await self._once(attempt, scope, again, send)

    async def _admit(self, request: Request) -> str:
        """Note the caller in the request's state, and return its secret."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        # A secret earns an allowance of its own once it has proved good, so guesses share one.
        holder = hashlib.sha256(secret.encode()).digest()
        known = self._rates.knows(holder)
        self._rates.take(holder if known else _address(request))
        if not secret:
            raise Unauthenticated("send `Authorization: Bearer TOKEN`; `evoca token` creates one")
        request.state.caller = await run_in_threadpool(authenticate, self._memory, secret)
        if not known:
            self._rates.take(holder)
        return secret

    async def _once(self, attempt: Attempt, scope: Scope, receive: Receive, send: Send) -> None:
        if saved := await run_in_threadpool(attempt.claim):
            return await saved(scope, receive, send)
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        before = attempt_in_hand.set(attempt)
        try:
            await self._app(scope, receive, keep)
        finally:
            attempt_in_hand.reset(before)
        media_type = Headers(scope=messages[0]).get("content-type")
        body = b"".join(message.get("body", b"") for message in messages[1:])
        with suppress(StorageError):  # the work is done, and the client should hear so
            await run_in_threadpool(attempt.settle, Reply(messages[0]["status"], media_type, body))
        for message in messages:
            await send(message)
        return None


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
