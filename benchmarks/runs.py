"""The cost of durable runs, beside DBOS: `python -m benchmarks.runs [--postgres URL]`.

It needs `pip install dbos`. Both systems sync every commit, and both use WAL on SQLite. Each
round has a process and a store of its own, and the rounds alternate between the two
systems. On PostgreSQL it makes and drops databases, so the URL's user must be allowed to.
"""

import argparse
import os
import sqlite3
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from multiprocessing import get_context
from statistics import median
from urllib.parse import urlsplit

from evoca import Memory


def work(number: int) -> dict[str, object]:
    return {"number": number, "text": "a short answer from a model"}


def evoca_rate(target: str, steps: int) -> float:
    """Sequential steps a second, from starting the run to its end."""
    with Memory(target) as memory:
        memory.workflow("count")(lambda run, n: [run.step("work", work, i) for i in range(n)][-1])
        runs = memory.scope("bench").runs
        for count in (20, steps):  # the first is to warm up
            began = time.perf_counter()
            id = runs.start("count", count).id
            memory.work(until_idle=True)
            seconds = time.perf_counter() - began
        assert runs.get(id).result == work(steps - 1)
    return steps / seconds


def dbos_rate(target: str, steps: int) -> float:
    """The same for DBOS, with nothing to export and no conductor, so it sends nothing out."""
    from dbos import DBOS

    url = target
    if not target.startswith("postgresql://"):
        url = f"sqlite:///{target}"
        with closing(sqlite3.connect(target)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # it stays with the file
            assert connection.execute("PRAGMA synchronous").fetchone() == (2,), "FULL by default"
    for name in [name for name in os.environ if name.startswith(("DBOS", "OTEL"))]:
        del os.environ[name]
    settings = {"enable_otlp": False, "log_level": "ERROR"}
    DBOS(config={"name": "bench", "system_database_url": url, **settings})
    step = DBOS.step()(work)

    @DBOS.workflow()
    def count(n: int) -> object:
        return [step(i) for i in range(n)][-1]

    DBOS.launch()
    for n in (20, steps):
        began = time.perf_counter()
        result = count(n)
        seconds = time.perf_counter() - began
    DBOS.destroy()
    assert result == work(steps - 1)
    return steps / seconds


def late_step_cost(new_target: str, old_target: str, steps: int) -> tuple[float, float]:
    """Median milliseconds for a step around the 50th of a run, and around the last of a long one.

    The two runs, in two stores, take turns, so that other load on the machine falls on both.
    """
    meeting = threading.Barrier(2)

    def cost(target: str, skipped: int, leads: bool) -> float:
        times: list[float] = []

        def take_turn() -> None:
            times.append(time.perf_counter())
            # Each waits through one whole phase, in which the other commits its step.
            for _ in range(1 if leads and len(times) == 1 else 2):
                meeting.wait()
            times.append(time.perf_counter())

        def long(run) -> None:
            for number in range(skipped + 101):
                run.step("work", take_turn if number >= skipped else dict)
            if leads:
                meeting.wait()

        with Memory(target) as memory:
            memory.workflow("long")(long)
            memory.scope("bench").runs.start("long")
            memory.work(until_idle=True)
        return 1000 * median(b - a for a, b in zip(times[1:-1:2], times[2::2], strict=True))

    with ThreadPoolExecutor(2) as pool:
        early = pool.submit(cost, new_target, 0, True)
        late = pool.submit(cost, old_target, max(steps - 50, 0), False)
    return early.result(), late.result()


def waiting_cost(target: str, count: int) -> list[tuple[int, float]]:
    """A live worker's threads, and milliseconds to look for work: with 1 run waiting, and all."""
    figures = []
    with Memory(target) as memory:
        memory.workflow("wait")(lambda run: run.wait("review", ["approve"], timeout=86_400))
        runs = memory.scope("bench").runs
        for more in (1, count - 1):
            for _ in range(more):
                runs.start("wait")
            memory.work(until_idle=True)
            looks = []
            for _ in range(50):
                began = time.perf_counter()
                memory.work(until_idle=True)
                looks.append(1000 * (time.perf_counter() - began))
            stop = threading.Event()
            worker = threading.Thread(target=memory.work, kwargs={"stop": stop})
            worker.start()
            time.sleep(0.5)
            figures.append((threading.active_count(), median(looks)))
            stop.set()
            worker.join()
        assert len(runs.list(status="waiting", limit=count + 1)) == count
    return figures


@contextmanager
def new_store(server: str | None) -> Iterator[str]:
    if server is None:
        with tempfile.TemporaryDirectory() as folder:
            yield f"{folder}/bench.db"
        return
    import psycopg

    name = f"bench_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def measure(function: Callable, server: str | None, size: int):
    with new_store(server) as target, ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, target, size).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="also measure on this server")
    parser.add_argument("--steps", type=int, default=500, help="steps in each round")
    parser.add_argument("--rounds", type=int, default=3, help="0 leaves DBOS out")
    parser.add_argument("--long", type=int, default=5000, help="steps in the long run, or 0")
    parser.add_argument("--waiting", type=int, default=10_000, help="runs left waiting, or 0")
    arguments = parser.parse_args()
    for server in dict.fromkeys((None, arguments.postgres)):
        print("PostgreSQL" if server else "SQLite", flush=True)
        if arguments.rounds:
            rounds = [
                [measure(rate, server, arguments.steps) for rate in (evoca_rate, dbos_rate)]
                for _ in range(arguments.rounds)
            ]
            ours, theirs = map(median, zip(*rounds, strict=True))
            print(f"  steps a second: Evoca {ours:.0f}, DBOS {theirs:.0f} ({ours / theirs:.2f}x)")
        if arguments.long:
            with new_store(server) as first, new_store(server) as second:
                early, late = late_step_cost(first, second, arguments.long)
            print(
                f"  a step: {early:.2f} ms at the 50th, {late:.2f} ms at the {arguments.long:,}th "
                f"({late / early:.2f}x)"
            )
        if arguments.waiting:
            figures = measure(waiting_cost, server, arguments.waiting)
            for count, (threads, look) in zip((1, arguments.waiting), figures, strict=True):
                print(f"  {count:,} waiting: {threads} threads, {look:.2f} ms to look for work")


if __name__ == "__main__":
    main()
