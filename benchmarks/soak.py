"""Kill writers and workers at random: `python -m benchmarks.soak [--kills N] [--postgres URL]`.

Each round forks one to three processes from this one: writers, writers that fork another and may
then close the store, and workers. Each gets SIGKILL after a random number of reports. The seed
fixes those choices, though not the system's timing. At the end the runs are finished, and the store
is compared with the reports. It fails on any fault, or if time runs out before the last kill.
"""

import argparse
import json
import os
import random
import re
import select
import signal
import sys
import tempfile
import time
import traceback
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evoca import Memory

STEPS = 8
LEASE = 0.5
Report = Callable[..., None]


def write(memory: Memory, report: Report, dice: random.Random, what: str = "wrote") -> None:
    scope = memory.scope(dice.choice(["ana", "ben"]))
    report(what, scope.remember(f"note {dice.random()}").id)


def writer(target: str, report: Report, dice: random.Random) -> None:
    memory = Memory(target)
    while True:
        write(memory, report, dice)


def forked_writer(target: str, report: Report, dice: random.Random) -> None:
    memory, (begun, begin) = Memory(target), os.pipe()
    write(memory, report, dice, "parent-wrote")
    inherits, parent_closes = dice.random() < 0.5, dice.random() < 0.7
    if os.fork():
        os.read(begun, 1)
        while not parent_closes:
            write(memory, report, dice, "parent-wrote")
            time.sleep(0.01)
        memory.close()
        signal.pause()
    mine = memory if inherits else Memory(target)
    write(mine, report, dice)
    os.write(begin, b".")
    while True:
        write(mine, report, dice)


def worker(target: str, report: Report, dice: random.Random) -> None:
    memory = with_workflow(Memory(target), report)
    id = f"run{dice.getrandbits(64)}"
    memory.scope("runs").runs.start("count", id, id=id)
    report("started", id)
    memory.work(lease=LEASE)


def with_workflow(memory: Memory, report: Report) -> Memory:
    @memory.workflow("count")
    def count(run, id):
        def step(name):
            call = uuid.uuid4().hex
            report("called", name, call)
            run.scope.remember(f"written by {name}")
            return call

        for number in range(STEPS):
            name = f"{id}.{number}"
            report("journalled", name, run.step("step", step, name))

    return memory


@dataclass
class Soak:
    """One store, and all that its processes reported, in order."""

    target: str
    dice: random.Random
    kills: Counter[str] = field(default_factory=Counter)
    reports: list[list[str]] = field(default_factory=list)

    def round(self, size: int) -> None:
        """Start `size` processes, and return once they and their children are dead."""
        incoming, outgoing = os.pipe()
        roles = {}
        for role in self.dice.choices([writer, forked_writer, worker], k=size):
            roles[self._start(role, outgoing)] = role.__name__
        os.close(outgoing)
        left = {pid: self.dice.randint(1, 12) for pid in roles}
        delays = {pid: self.dice.uniform(0, 0.005) for pid in roles}
        heard: set[int] = set()
        with os.fdopen(incoming, "rb", buffering=0) as pipe:
            try:
                while left:
                    # A worker falls silent if another took its run.
                    if not select.select([pipe], [], [], 1 if heard >= set(left) else 90)[0]:
                        if not heard >= set(left):
                            self.reports.append(["failed", "a process hung"])
                        break
                    if not (line := pipe.readline()):
                        break
                    group, *words = line.decode().split()
                    self.reports.append(words)
                    heard.add(pid := int(group))
                    if pid in left and words[0] not in ("journalled", "parent-wrote"):
                        left[pid] -= 1
                        if not left[pid]:
                            time.sleep(delays[pid])
                            os.killpg(pid, signal.SIGKILL)
                            del left[pid]
            finally:
                for pid in left:
                    with suppress(ProcessLookupError):
                        os.killpg(pid, signal.SIGKILL)
            self.reports += [line.split()[1:] for line in pipe.read().decode().splitlines()]
        for pid, role in roles.items():
            if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL:
                self.kills[role] += 1
            else:
                self.reports.append(["failed", f"a {role} ended by itself"])

    def _start(self, role: Callable, pipe: int) -> int:
        dice = random.Random(self.dice.random())
        if pid := os.fork():
            os.setpgid(pid, pid)
            return pid

        def report(*words: str) -> None:
            os.write(pipe, f"{os.getpgrp()} {' '.join(words)}\n".encode())

        try:
            os.setpgid(0, 0)
            role(self.target, report, dice)
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            report("failed", type(error).__name__)
        finally:
            os._exit(1)

    def outcome(self) -> tuple[dict[str, int], dict[str, int]]:
        """Finish the runs. Returns counts of what was done, and of each kind of fault."""
        with Memory(self.target) as memory, tempfile.TemporaryDirectory() as folder:
            with_workflow(memory, lambda *words: self.reports.append(list(words)))
            memory.work(until_idle=True)
            runs = memory.scope("runs").runs.list(limit=self.kills.total() + 1)
            problems = memory.verify(views=True).problems
            memory.export(f"{folder}/all.jsonl")
            export = Path(folder, "all.jsonl").read_text()
        stored = {json.loads(line).get("id") for line in export.splitlines()}
        step_writes = Counter(re.findall(r"written by (run\d+\.\d+)", export))
        writes = {words[1] for words in self.reports if words[0].endswith("wrote")}
        started = {words[1] for words in self.reports if words[0] == "started"}
        calls = [words[1:] for words in self.reports if words[0] == "called"]
        results = {tuple(words[1:]) for words in self.reports if words[0] == "journalled"}
        last_calls = dict(calls)
        done = {
            "acknowledged writes": len(writes),
            "runs": len(runs),
            "steps": len(last_calls),
            "calls that died before their commit": len(calls) - len(last_calls),
        }
        return done, {
            "writes lost": len(writes - stored),
            "runs lost or unfinished": len(
                (started | {run.id for run in runs})
                - {run.id for run in runs if run.status == "completed"}
            ),
            # Whichever call's result was journalled must have been that step's last call.
            "journalled steps repeated": sum(last_calls[name] != call for name, call in results),
            "steps' writes lost or doubled": sum(step_writes[name] != 1 for name in last_calls),
            "processes that failed": sum(words[0] == "failed" for words in self.reports),
            "problems that verify found": len(problems),
        }


def soak(target: str, kills: int, seconds: float, seed: int) -> bool:
    """Print the counts for one store, and say whether it passed."""
    began, state = time.monotonic(), Soak(target, random.Random(seed))
    with with_workflow(Memory(":memory:"), lambda *_: None) as memory:  # to load what they import
        memory.scope("runs").runs.start("count", "run0")
        memory.work(until_idle=True)
    Memory(target).close()
    while (left := kills - state.kills.total()) and time.monotonic() - began < seconds:
        state.round(min(left, state.dice.randint(1, 3)))
    done, faults = state.outcome()
    print(f"  {state.kills.total()} kills in {time.monotonic() - began:.0f} s")
    for counts in (state.kills, done, faults):
        print("  " + ", ".join(f"{name}: {count}" for name, count in counts.items()), flush=True)
    return not left and not any(faults.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="on each database")
    parser.add_argument("--seconds", type=float, default=900, help="the most to spend on kills")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", metavar="URL", help="also soak a new schema on this server")
    arguments = parser.parse_args()
    bounds = arguments.kills, arguments.seconds, arguments.seed
    with tempfile.TemporaryDirectory() as folder:
        print("SQLite", flush=True)
        passed = soak(f"{folder}/soak.db", *bounds)
    if server := arguments.postgres:
        import psycopg

        print("PostgreSQL", flush=True)
        schema, joint = f"soak_{uuid.uuid4().hex}", "&" if "?" in server else "?"
        try:
            passed &= soak(f"{server}{joint}options=-csearch_path%3D{schema}", *bounds)
        finally:
            with psycopg.connect(server, autocommit=True) as connection:
                connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
