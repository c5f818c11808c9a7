"""Real processes and threads, writing at once and dying at bad moments."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evoca import Memory

pytestmark = pytest.mark.slow

WRITER = """
import sys, evoca
target, name, count = sys.argv[1:]
sys.stdin.readline()
scope = evoca.Memory(target).scope("team")
for number in range(int(count)):
    print(scope.remember(f"note {name} {number}").id, flush=True)
    scope.remember("note that all agree on", key="once")
"""


def start_writers(target, processes, writes):
    """They wait for a line, so that they also race to create the store."""
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, target, f"p{number}", str(writes)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for number in range(processes)
    ]
    for writer in writers:
        writer.stdin.write("go\n")
        writer.stdin.flush()
    return writers


def stored_ids(memory):
    return {hit.id for hit in memory.scope("team").recall("note", limit=100_000)}


@pytest.mark.unmade
def test_four_processes_write_at_once_and_lose_nothing(target):
    """Field report 15."""
    writers = start_writers(target, 4, 25)
    acknowledged = {id for writer in writers for id in writer.communicate(timeout=120)[0].split()}

    assert [writer.returncode for writer in writers] == [0] * 4
    with Memory(target) as memory:
        assert len(acknowledged) == 100
        assert len(stored_ids(memory) - acknowledged) == 1  # the keyed note, once
        assert acknowledged <= stored_ids(memory)
        assert memory.verify(views=True).problems == []


def test_every_acknowledged_write_survives_a_kill(target):
    acknowledged = set()
    for patience in (1, 7, 20):
        for writer in start_writers(target, 2, 1_000_000):
            acknowledged |= {writer.stdout.readline().strip() for _ in range(patience)}
            writer.kill()
            with writer:
                acknowledged |= set(writer.stdout.read().split())

    with Memory(target) as memory:
        assert len(acknowledged) >= 56
        assert acknowledged <= stored_ids(memory)
        assert memory.verify(views=True).problems == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_short_soak_loses_no_write_and_repeats_no_step(target):
    code = "import sys, benchmarks.soak as s; sys.exit(not s.soak(sys.argv[1], 12, 100, seed=1))"
    done = subprocess.run(
        [sys.executable, "-c", code, target],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f" {role}: " in done.stdout for role in ("writer", "forked_writer", "worker"))


def test_threads_share_one_memory(memory):
    def write_and_read(number):
        scope = memory.scope(f"scope {number % 3}")
        receipt = scope.remember(f"note {number}")
        return receipt.id in {hit.id for hit in scope.recall(str(number))}

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_and_read, range(80)))
    assert memory.verify(views=True).problems == []


def test_scopes_do_not_block_each_other_on_postgres(new_postgres):
    with Memory(new_postgres()) as memory, ThreadPoolExecutor(1) as pool:
        memory.scope("ana").remember("first")
        with memory._ledger.write("ana"):
            receipt = pool.submit(memory.scope("ben").remember, "meanwhile").result(timeout=30)
        assert receipt.status == "stored"
