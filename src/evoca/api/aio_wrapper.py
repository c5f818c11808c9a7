"""The wrapper that makes an object awaitable, by running each of its calls in a thread."""

import os
import threading
from collections.abc import Callable, Coroutine, Generator
from contextvars import copy_context
from enum import Enum
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

THREADS = 32


async def in_thread(
    work: Callable[[], T], *, cleanup: bool = False, stop: threading.Event | None = None
) -> T:
    """The result of `work`, which runs off the event loop.

    A thread cannot be interrupted, so a cancelled call that has begun is waited for: none is still
    writing once its caller has moved on. One that has not begun is dropped, unless it is `cleanup`.
    Cancellation sets `stop`.
    """
    import asyncio

    job = _pool(os.getpid()).submit(copy_context().run, work)
    outcome = asyncio.wrap_future(job)
    cancelled: asyncio.CancelledError | None = None
    while not outcome.done():
        try:
            await asyncio.wait([outcome])
        except asyncio.CancelledError as error:
            if not cleanup and job.cancel():
                raise
            cancelled = error
            if stop:
                stop.set()
    if cancelled:
        raise cancelled from outcome.exception()
    return outcome.result()


@cache
def _pool(process: int) -> "Executor":
    """Not the loop's own pool, which resolves names: a locked database must not stall that."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(THREADS, f"evoca-async-{process}")


class Call(Coroutine[Any, Any, T]):
    """A coroutine that `async with` also takes, when its result is something to close."""

    def __init__(self, name: str, work: Callable[[], Any], stop: threading.Event | None = None):
        async def call() -> Any:
            return _wrapped(await in_thread(work, cleanup=name == "close", stop=stop))

        call.__qualname__ = self._name = name  # for Python's "was never awaited" warning
        self._coroutine = call()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    async def __aenter__(self) -> T:
        self._entered = await self._coroutine
        entered: T = await self._entered.__aenter__()
        return entered

    async def __aexit__(self, *exception: object) -> None:
        await self._entered.__aexit__(*exception)

    if not TYPE_CHECKING:  # a type checker must go on rejecting any other attribute

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_"):
                raise AttributeError(name)
            raise AttributeError(f"`{self._name}` must be awaited before `.{name}` is used")

    def __repr__(self) -> str:
        return f"<`{self._name}`, which must be awaited>"

    def __bool__(self) -> bool:
        # Otherwise `if session.tainted:` would be true in silence.
        self.close()
        raise TypeError(f"`{self._name}` must be awaited")


class Async(Generic[T]):
    """Any of Evoca's objects, with its methods and properties made awaitable."""

    def __init__(self, sync: T) -> None:
        self._type, self._sync = type(sync), sync

    @property
    def sync(self) -> T:
        """The object itself, whose calls block."""
        return self._sync

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(self._type, name, None)
        if isinstance(member, property | cached_property):
            return Call(name, lambda: getattr(self.sync, name))
        if callable(member):
            return partial(self._call, name)
        if not hasattr(self._sync, name):
            raise AttributeError(f"a {self._type.__name__} has no attribute {name!r}")
        return _wrapped(getattr(self._sync, name))

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value) if name[0] == "_" else setattr(self.sync, name, value)

    async def __aenter__(self) -> Self:
        if not hasattr(self._type, "__exit__"):
            raise TypeError(f"a {self._type.__name__} has nothing to close; use it without `with`")
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._type), *dir(self._sync)})

    def __repr__(self) -> str:
        return f"Async({self._sync!r})"

    def _call(self, name: str, /, *arguments: object, **options: object) -> Call[Any]:
        return Call(name, lambda: getattr(self.sync, name)(*arguments, **options))


class _WithOwnSync(Async[Any]):
    """For an object that has a method called `sync`, which then takes that name."""

    @property
    def sync(self) -> Any:
        return partial(self._call, "sync")

    def _call(self, name: str, /, *arguments: object, **options: object) -> Call[Any]:
        return Call(name, lambda: getattr(self._sync, name)(*arguments, **options))


def unwrapped(value: T | Async[T]) -> T:
    """`value` without its wrapper, if it has one."""
    return value.sync if isinstance(value, Async) else value


def _wrapped(value: Any) -> Any:
    """Wrap each object of Evoca's that may reach the database; frozen records cannot."""
    if type(value) is list:
        return [_wrapped(item) for item in value] if value and _is_live(value[0]) else value
    if not _is_live(value):
        return value
    return _WithOwnSync(value) if hasattr(type(value), "sync") else Async(value)


def _is_live(value: object) -> bool:
    frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    ours = type(value).__module__.startswith("evoca.")
    return ours and not frozen and not isinstance(value, Enum | tuple | str | dict | list)
