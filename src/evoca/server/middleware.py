"""What every request passes before it is routed: logs and metrics, limits, and its token."""

import asyncio
import hashlib
import logging
import math
import secrets
import time
import traceback
from collections import OrderedDict
from time import monotonic
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evoca.api.memory import Memory
from evoca.base.errors import StorageError, Unauthenticated
from evoca.server.auth.bounds import authenticate
from evoca.server.problems import response_for

log = logging.getLogger("evoca.server")

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_CLIENT_LEFT = 499


class Observer:
    """The outermost middleware. It counts and logs each request, and answers for any exception."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        ProcessCollector(registry=registry)
        labels = ["method", "route"]
        self._requests = Counter(
            "evoca_requests", "Requests answered.", [*labels, "status"], registry=registry
        )
        self._seconds = Histogram(
            "evoca_request_seconds", "Time to answer a request.", labels, registry=registry
        )
        self._running = Gauge("evoca_requests_running", "Requests in progress.", registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        id, began, status = secrets.token_hex(8), time.perf_counter(), 0
        root = scope.get("root_path", "")
        state = scope.setdefault("state", {})

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"] = id
                headers.setdefault("X-Content-Type-Options", "nosniff")
                if "caller" in state:
                    headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            with self._running.track_inprogress():
                await self._app(scope, receive, noting)
        except ClientDisconnect:
            status = status or _CLIENT_LEFT
        except Exception as error:  # noqa: BLE001  # Uvicorn would log its message
            response = response_for(error)
            if response.status_code >= 500:
                log.error("request=%s %s", id, without_text(error))
            if not status:
                await response(scope, receive, noting)

        seconds = time.perf_counter() - began
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        mount = scope.get("root_path", "").removeprefix(root)
        route = mount or getattr(scope.get("route"), "path", "-")
        token = state["caller"].token.id if "caller" in state else "-"
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        line = "request=%s token=%s %s %s %d %.1f ms"
        log.info(line, id, token, method, route, status, seconds * 1000)
        return None


class TextlessFormatter(logging.Formatter):
    """A library's message or an exception's may quote a request, so only its place is written."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name == log.name:
            message = record.getMessage()
        else:
            said = record.msg if record.name.startswith("uvicorn") else "message withheld"
            message = f"{record.name}: {str(said).strip()} at {record.filename}:{record.lineno}"
        if record.exc_info and record.exc_info[1]:
            message += f" {without_text(record.exc_info[1])}"
        return f"{self.formatTime(record)} {record.levelname} {message}"


def without_text(error: BaseException) -> str:
    """An exception's type and place."""
    if isinstance(error, StorageError) and isinstance(error.__cause__, StorageError):
        return without_text(error.__cause__)  # which a token's bounds kept from its holder
    if isinstance(error, StorageError):
        return error.summary or str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return f"{type(error).__name__} at {' > '.join(f'{f.filename}:{f.lineno}' for f in frames)}"


MAX_BODY = 16 * 2**20
RATE = 500.0
BURST_SECONDS = 2
SILENCE_SECONDS = 30
GRAPH_THREADS = 4
_MOST_CLIENTS = 50_000


class RateLimiter:
    """A token bucket for each client of this replica. Only the event loop's thread uses it."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._burst = max(per_second * BURST_SECONDS, 1)
        self._buckets: OrderedDict[object, tuple[float, float]] = OrderedDict()

    def knows(self, client: object) -> bool:
        """Whether `client` has been counted before."""
        return client in self._buckets

    def take(self, client: object) -> None:
        """Count a request. Raises a 429 if it is one too many."""
        if not self._rate:
            return
        now = monotonic()
        left, then = self._buckets.pop(client, (self._burst, now))
        left = min(left + (now - then) * self._rate, self._burst)
        self._buckets[client] = left - (left >= 1), now
        if len(self._buckets) > _MOST_CLIENTS:
            self._buckets.popitem(last=False)
        if left < 1:
            wait = {"Retry-After": str(math.ceil((1 - left) / self._rate))}
            raise HTTPException(429, f"the limit is {self._rate:g} requests a second", wait)


def check_size(size: int, limit: int) -> None:
    """Raise a 413 if a body of `size` bytes is over the limit."""
    if size > limit:
        raise HTTPException(413, f"the body is over the limit of {limit:,} bytes")


async def read_body(request: Request, limit: int) -> bytes:
    """The body, given up on as soon as it passes `limit` or its sender falls silent."""
    body = bytearray()
    try:
        async with asyncio.timeout(SILENCE_SECONDS) as timeout:
            async for chunk in request.stream():
                body += chunk
                check_size(len(body), limit)
                timeout.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
    except TimeoutError:
        raise HTTPException(408, f"no more of the body came for {SILENCE_SECONDS} s") from None
    return bytes(body)


CONSOLE = "/console"
_PUBLIC_PATHS = ("/", "/health", "/openapi.json", CONSOLE)
_PUBLIC_MAX_BODY = 2**20


class Admission:
    """Admits or refuses a request. No long body is read until the token is known."""

    def __init__(self, app: ASGIApp, memory: Memory, max_body: int, rate: float) -> None:
        self._app = app
        self._memory = memory
        self._max_body = max_body
        self._rates = RateLimiter(rate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        limit = self._max_body
        if path in _PUBLIC_PATHS or path.startswith(f"{CONSOLE}/"):  # it has its own sign-in
            # An allowance apart, since guesses at a token must not fail a health check.
            self._rates.take((_PUBLIC_PATHS, _address(request)))
            limit = min(limit, _PUBLIC_MAX_BODY)
        else:
            await self._admit(request)
            # A name may hold a slash, so routes match the path as it was sent, and decode after.
            sent = scope.get("raw_path") or scope["path"].replace("%", "%25").encode()
            scope["path"] = quote(sent.partition(b"?")[0], safe="/%")

        declared = request.headers.get("content-length", "")
        check_size(int(declared[:20]) if declared.isdecimal() else 0, limit)
        body = await read_body(request, limit)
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
