"""`AsyncMemory`: the way into the API for asyncio."""

import os
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from evoca.api.aio_wrapper import Async, Call, in_thread
from evoca.api.memory import Memory
from evoca.base.clock import Clock
from evoca.base.errors import InvalidInput
from evoca.base.text import TokenCounter
from evoca.core.gate.policy import Policy
from evoca.core.models.embedder import EmbedderChoice
from evoca.runs.registry import F

if TYPE_CHECKING:
    from evoca.api.aio_types import AsyncScope, AsyncSession, MemoryCalls
else:
    AsyncScope = AsyncSession = MemoryCalls = Async

__all__ = ["Async", "AsyncMemory", "AsyncScope", "AsyncSession"]


class AsyncMemory(MemoryCalls):
    """A `Memory` for asyncio, with the same arguments; or, given an open `Memory`, that one.

    The store opens in a thread, on `async with` or else on the first call.

    Closing this closes a `Memory` that it was given, and the other way round. A worker holds one of
    the threads that calls share. Only asyncio is supported.
    """

    def __init__(
        self,
        target: str | os.PathLike[str] | Memory,
        *,
        policy: Policy | None = None,
        clock: Clock | None = None,
        count_tokens: TokenCounter | None = None,
        embedder: EmbedderChoice | None = None,
        model: object = None,
    ) -> None:
        self._type, self._opening = Memory, threading.Lock()
        self._registrations: deque[Callable[[Memory], object]] = deque()
        self._sync: Memory | None = None  # type: ignore[assignment]
        if not isinstance(target, Memory):
            self._open = partial(
                Memory, target, policy=policy, clock=clock, count_tokens=count_tokens,
                embedder=embedder, model=model,
            )  # fmt: skip
        elif any(option is not None for option in (policy, clock, count_tokens, embedder, model)):
            raise InvalidInput("this Memory is already open; give the options to it instead")
        else:
            self._sync = target

    @property
    def sync(self) -> Memory:
        """The `Memory` itself, opened if need be. Its calls block."""
        with self._opening:
            self._sync = self._sync or self._open()
            while self._registrations:
                self._registrations.popleft()(self._sync)
            return self._sync

    def workflow(self, name: str, *, input: object = None) -> Callable[[F], F]:
        """As `Memory.workflow`. The workflow runs in a thread, on the synchronous API."""
        return self._registering(lambda memory: memory.workflow(name, input=input))

    def projection(self, name: str) -> Callable[[F], F]:
        """As `Memory.projection`. The function is given a synchronous scope."""
        return self._registering(lambda memory: memory.projection(name))

    def work(self, *, stop: threading.Event | None = None, **options: Any) -> Call[None]:
        """As `Memory.work`. Cancelling it stops the worker, as setting `stop` does."""
        stop = stop or threading.Event()
        return Call("work", lambda: self.sync.work(stop=stop, **options), stop)

    def close(self) -> Call[None]:
        """Release the database, if it was opened."""
        return Call("close", self._close)

    async def __aenter__(self) -> Self:
        try:
            await in_thread(lambda: self.sync)
        except BaseException:  # a cancelled opening goes on to its end, and no exit will follow
            await self.close()
            raise
        return self

    def __repr__(self) -> str:
        return f"Async{self._sync!r}" if self._sync else "AsyncMemory(not open yet)"

    def _close(self) -> None:
        with self._opening:
            if self._sync:
                self._sync.close()

    def _registering(self, decorator: Callable[[Memory], Callable[[F], F]]) -> Callable[[F], F]:
        def register(function: F) -> F:
            if self._sync:
                return decorator(self._sync)(function)
            self._registrations.append(lambda memory: decorator(memory)(function))
            return function

        return register
