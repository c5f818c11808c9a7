"""How large a request may be, and how often one may come."""

import asyncio
import math
from collections import OrderedDict
from time import monotonic

from starlette.exceptions import HTTPException
from starlette.requests import Request

MAX_BODY = 16 * 2**20
RATE = 500.0
BURST_SECONDS = 2
SILENCE_SECONDS = 30
GRAPH_THREADS = 4
_MOST_CLIENTS = 50_000


class Rates:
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
