"""The async API: all of the synchronous one, with none of its work on the event loop."""

import asyncio
import inspect
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from evoca import AsyncMemory, InvalidInput, Memory, NotFound, StorageError
from evoca.api import aio_types
from evoca.api.aio_wrapper import THREADS, Async, Call
from evoca.core.storage.database import Sql
from tests.support import PAGE, texts


def public(value):
    names = {name for name in dir(value) if not name.startswith("_")}
    docs = {name: getattr(type(value), name, None).__doc__ or "" for name in names}
    return {name for name in names if not docs[name].startswith("Internal:")}


async def every_object(memory):
    """One of each wrapped type, with all that hang from them."""
    ana = await memory.scope("ana")
    chat = await ana.session()
    await chat.add("I live in Lyon")
    dream = await ana.dream(apply=True)
    found = [memory, ana, chat, dream, await chat.tools(), await ana.as_of("2030-01-01")]
    for each in found:
        parts = [getattr(each, name) for name in public(each._sync) & set(vars(each._sync))]
        found += [part for part in parts if isinstance(part, Async)]
    return {type(each._sync): each for each in found}


@contextmanager
def write_lock(scope):
    """Holds the scope's lock from another thread."""
    held, release = threading.Event(), threading.Event()

    def hold():
        with scope._access.transaction():
            held.set()
            release.wait(60)

    (holder := threading.Thread(target=hold)).start()
    held.wait()
    try:
        yield
    finally:
        release.set()
        holder.join()


def test_every_method_and_property_runs_off_the_loop(monkeypatch):
    called, threads = [], []

    def spy(*_, **__):
        threads.append(threading.current_thread())

    async def main():
        async with AsyncMemory(":memory:") as memory:
            for core, wrapped in (await every_object(memory)).items():
                assert public(wrapped) >= public(wrapped._sync)
                code = {name for name in public(core) if hasattr(getattr(core, name), "__get__")}
                for name in code - {"workflow", "projection"}:  # which only register
                    with monkeypatch.context() as patch:
                        is_property = not callable(getattr(core, name))
                        patch.setattr(core, name, property(spy) if is_property else spy)
                        await (getattr(wrapped, name) if is_property else getattr(wrapped, name)())
                    called.append(name)

    asyncio.run(main())
    assert len(threads) == len(called) > 100
    assert threading.current_thread() not in threads


def test_type_checkers_are_told_of_every_name():
    async def main():
        async with AsyncMemory(":memory:") as memory:
            found = await every_object(memory)
            return {core.__name__: public(each._sync) for core, each in found.items()}

    missing = []
    for core, names in asyncio.run(main()).items():
        typed = AsyncMemory if core == "Memory" else getattr(aio_types, f"Async{core}", object)
        bases = [*typed.__mro__, *([aio_types.MemoryCalls] if core == "Memory" else [])]
        told = {name for base in bases for name in (*vars(base), *inspect.get_annotations(base))}
        missing += [f"{core}.{name}" for name in names - told]
    assert missing == [], f"add to evoca/api/aio_types.py: {missing}"


@pytest.mark.unmade
def test_no_statement_runs_on_the_loop_from_opening_to_closing(target, monkeypatch):
    threads, rows = set(), Sql.rows

    def watched(*arguments):
        threads.add(threading.current_thread())
        return rows(*arguments)

    async def main():
        async with AsyncMemory(target) as memory:
            ana = await memory.scope("ana", owner="Ana")
            async with ana.session() as chat:
                await chat.add("I live in Lyon")
                await chat.add("A page", role="tool", source=PAGE)
                assert await chat.tainted
            dream = await (await ana.dream()).apply()
            assert "Lyon" in await dream.report and "Lyon" in repr(dream.proposals)
            assert [fact.object for fact in await ana.facts.get("Ana")] == ["Lyon"]
            await (await ana.dreams())[0].undo()
            assert await ana.facts.get("Ana") == []
            with pytest.raises(NotFound):
                await ana.explain("nosuchrecord")
            return repr([memory, ana, chat, dream])

    monkeypatch.setattr(Sql, "rows", watched)
    assert "Scope('ana')" in asyncio.run(main())
    assert threads and threading.current_thread() not in threads


def test_loop_and_reads_go_on_while_a_write_waits_for_the_lock(memory, ana):
    async def main():
        scope = await AsyncMemory(memory).scope("ana")
        with write_lock(ana):
            writing = asyncio.create_task(scope.remember("green tea"))
            await asyncio.sleep(0)
            assert texts(await scope.recall("tea")) == ["black tea"]
            assert not writing.done()
        return await writing

    ana.remember("black tea")
    assert asyncio.run(main()).status == "stored"


def test_cancelled_call_is_finished_if_it_began_and_dropped_if_not(scope):
    began, go_on = threading.Barrier(THREADS + 1), threading.Event()

    def write():
        began.wait(60)
        go_on.wait(60)
        scope.remember("tea")

    async def main():
        running = [asyncio.create_task(Call("write", write)) for _ in range(THREADS)]
        queued = asyncio.create_task(Async(scope).remember("coffee"))
        await asyncio.to_thread(began.wait, 60)
        for task in (*running, queued):
            task.cancel()
        await asyncio.wait([queued])
        assert not any(task.done() for task in running)
        go_on.set()
        await asyncio.wait(running)
        assert all(task.cancelled() for task in running)
        return texts(scope.recall("tea coffee", limit=99))

    assert asyncio.run(main()) == ["tea"] * THREADS


def test_workflow_registered_before_opening_runs_and_cancelling_stops_the_worker(tmp_path):
    memory, ran = AsyncMemory(tmp_path / "store.db"), threading.Event()

    @memory.workflow("note")
    def note(run):
        run.step("save", lambda: run.scope.remember("tea").status)
        ran.set()

    async def main():
        assert list(tmp_path.iterdir()) == []
        async with memory:
            ana = await memory.scope("ana")
            await ana.runs.start("note", id="one")
            worker = asyncio.create_task(memory.work())
            await asyncio.to_thread(ran.wait, 60)
            worker.cancel()
            await asyncio.wait([worker])
            return texts(await ana.recall("tea"))

    assert asyncio.run(main()) == ["tea"]


def test_mistakes_are_named(scope, tmp_path):
    chat = Async(scope.session())
    with pytest.raises(TypeError, match="`tainted` must be awaited"):
        bool(chat.tainted)
    with closing(Async(scope).session()) as forgotten:
        with pytest.raises(AttributeError, match=r"`session` must be awaited before `\.add`"):
            _ = forgotten.add
        assert "must be awaited" in repr(forgotten)
    with pytest.raises(AttributeError, match="a Session has no attribute 'remembr'"):
        _ = chat.remembr
    with pytest.raises(StorageError):
        asyncio.run(AsyncMemory(tmp_path).scopes())
    with Memory(":memory:") as memory, pytest.raises(InvalidInput, match="already open"):
        AsyncMemory(memory, model="test")


def test_importing_evoca_loads_neither_asyncio_nor_the_wrapper():
    code = "import sys, evoca; print({'asyncio', 'evoca.api.aio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
