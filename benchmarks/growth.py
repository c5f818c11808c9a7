"""How cost grows at ten times the size: `python -m benchmarks.growth [NAME ...] [--scale 0.1]`.

Work that touches everything may cost 12 times as much, and work that touches little twice. Each
line is the best of a few runs, in CPU time, on SQLite. A NAME picks the lines that begin with it,
and the exit status is 1 if any fails.

The turns are one sentence long, so real ones cost somewhat more to browse. PostgreSQL takes a scope
for a small part of each table. In a scope of tens of thousands of rows it may therefore read a
whole index for a page of facts or of sessions, where SQLite reads only the page.
"""

import argparse
import gc
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from starlette.testclient import TestClient

from evoca import Memory, Scope, Source
from evoca.server import create_app
from evoca.server.auth.tokens import Tokens

EVERYTHING, LITTLE = 12, 2
NOW = datetime(2026, 6, 15, 12, tzinfo=UTC)

_SENTENCES = (
    "We decided to move the {} job to the night.",
    "The {} report is still failing for Marta.",
    "Could you look at the {} numbers from Lisbon again?",
    "That {} chart reads much better than the old one.",
)
_THINGS = ("billing", "export", "search", "payroll", "backup", "invoice", "ledger", "survey")


def cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cost(work: Callable[[], object], runs: int = 7) -> float:
    """The least CPU time of some runs. Slow work gets fewer."""
    times: list[float] = []
    gc.freeze()  # or a collection would charge this work for the other lines' stores
    while len(times) < runs and (len(times) < 2 or sum(times) < 2):
        start = cpu()
        work()
        times.append(cpu() - start)
    return min(times)


def hashed_words(texts: list[str]) -> list[list[float]]:
    vectors = [[0.01] * 32 for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.split():
            vector[zlib.crc32(word.encode()) % 32] += 1
    return vectors


class CheapEmbedder:
    """Costs next to nothing, so that what is measured is Evoca's own work."""

    embed = staticmethod(hashed_words)


class World:
    """The stores of one size. Each is built when a line first needs it."""

    def __init__(self, size: int, stack: ExitStack) -> None:
        self.size, self._stack = size, stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    def open(self, target: str | Path = ":memory:", **settings: object) -> Memory:
        return self._stack.enter_context(Memory(target, clock=lambda: NOW, **settings))

    def transcript(self, turns: int, per_session: int) -> Path:
        rng, path = random.Random(0), self.folder / f"{turns}-{per_session}.jsonl"
        lines = (
            {
                "session": f"s{n // per_session}",
                "role": "assistant" if n % 2 else "user",
                "text": f"{rng.choice(_SENTENCES).format(rng.choice(_THINGS))} Ticket {n}.",
                "at": (NOW - timedelta(minutes=20 * (turns - n))).isoformat(),
            }
            for n in range(turns)
        )
        path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return path

    @cached_property
    def memory(self) -> Memory:
        return self.open()

    @cached_property
    def client(self) -> TestClient:
        secret = Tokens(self.memory).create("bench", scopes=["*"], rights=["admin"]).secret
        app, headers = create_app(self.memory, rate=0), {"Authorization": f"Bearer {secret}"}
        return self._stack.enter_context(TestClient(app, "http://localhost", headers=headers))

    def page(self, scope: Scope, path: str, **query: str) -> float:
        """The cost of the dearer of two pages: the first, and one from the middle."""

        def get(**more: object) -> str | None:
            reply = self.client.get(f"/v1/scopes/{scope.name}/{path}", params=query | more)
            assert reply.json()["items"], reply.text
            return reply.json()["next"]

        middle = get(limit=1)
        for _ in range(5):
            middle = get(limit=max(self.size // 10, 1), cursor=middle)
        return max(cost(lambda: get(limit=20)), cost(lambda: get(limit=20, cursor=middle)))

    @cached_property
    def invoices(self) -> Scope:
        scope = self.memory.scope("invoices")
        for n in range(self.size):
            scope.facts.add(f"Invoice {10_000 + n}", "billed_to", f"Customer {n % 50}")
        return scope

    @cached_property
    def readings(self) -> Scope:
        """One subject with a long history."""
        scope = self.memory.scope("readings")
        scope.facts.define("reads", many=False)
        for n in range(self.size):
            scope.facts.add("Meter", "reads", n, since=NOW - timedelta(hours=self.size - n))
        return scope

    @cached_property
    def chats(self) -> Scope:
        scope = self.memory.scope("chats")
        scope.import_file(self.transcript(2 * self.size, 2))
        return scope

    @cached_property
    def long_session(self) -> Path:
        with Memory(self.folder / "long.db") as memory:
            memory.scope("long").import_file(self.transcript(self.size, self.size))
        return self.folder / "long.db"

    @cached_property
    def synced(self) -> Scope:
        """72 turns to a day, and so to a file."""
        scope = self.open(self.folder / "synced.db").scope("synced")
        scope.import_file(self.transcript(self.size, 10))
        scope.files.sync_folder(self.folder / "synced")
        return scope

    @cached_property
    def with_log(self) -> Scope:
        """A few hundred turns, and one log of `size` kilobytes that answers the query."""
        scope = self.memory.scope("log")
        scope.import_file(self.transcript(300, 10))
        lines = [
            f"12:{n % 60:02} INFO billing worker {n} finished its batch" for n in range(22_000)
        ]
        lines = lines[: self.size * 22]
        lines[-len(lines) // 4] = "12:07 ERROR billing job timed out at the gateway"
        scope.remember("\n".join(lines)[:1_000_000], source=Source.user())
        return scope


@dataclass(frozen=True)
class Line:
    name: str
    large: int
    unit: str
    limit: int
    measure: Callable[[World], float]
    seconds: float | None
    """What it may take at the larger size, where someone waits for it."""

    times: int
    """How many times the smaller size the larger is."""


LINES: list[Line] = []


def line(
    name: str, large: int, unit: str, limit: int, seconds: float | None = None, times: int = 10
) -> Callable[[Callable], None]:
    return lambda measure: LINES.append(Line(name, large, unit, limit, measure, seconds, times))


def _context_of_a_profile(world: World, **settings: object) -> float:
    """A tenth of the statements are rules, and a prompt's words are in an eighth of the rest."""
    scope, rng = world.open(**settings).scope("profile"), random.Random(0)
    for n in range(world.size):
        text = f"I like the {rng.choice(_THINGS)} report best in layout {n}, with plain headings."
        scope.profile.add(text, category="preference" if n % 10 else "rule")
    scope.vectors.catch_up()
    return cost(lambda: scope.context("Which billing chart should I send to Marta?"), runs=25)


line("context-profile", 10_000, "statements", LITTLE, times=100)(_context_of_a_profile)
line("context-profile-vectors", 10_000, "statements", LITTLE, times=100)(
    lambda world: _context_of_a_profile(world, embedder=CheapEmbedder())
)


@line("dream", 10_000, "facts", EVERYTHING)
def _(world: World) -> float:
    return cost(world.invoices.dream)


@line("dream-idle-facts", 10_000, "facts", LITTLE)
def _(world: World) -> float:
    world.invoices.dream(apply=True)
    return cost(lambda: world.invoices.dream(apply=True))


@line("dream-idle-turns", 5_000, "sessions", LITTLE)
def _(world: World) -> float:
    # A report's topics read the last two weeks, which a scaled-down small size does not fill.
    world.chats.dream(apply=True)
    return cost(lambda: world.chats.dream(apply=True))


@line("dream-all-scopes", 10_000, "scopes", LITTLE)
def _(world: World) -> float:
    with Memory(world.folder / "scopes.db") as memory:
        for n in range(world.size):
            memory.scope(f"user-{n}").remember("Hello")
            memory.scope(f"user-{n}").dream(apply=True)
    command = ["dream", "--all-scopes", "--apply", "--db", world.folder / "scopes.db"]
    return cost(lambda: subprocess.run([sys.executable, "-m", "evoca", *command], check=True), 3)


@line("known-at", 10_000, "facts", LITTLE)
def _(world: World) -> float:
    assert world.invoices.facts.get("Invoice 10007", known_at=NOW)
    return cost(lambda: world.invoices.facts.get("Invoice 10007", known_at=NOW))


@line("page-facts", 10_000, "facts", LITTLE)
def _(world: World) -> float:
    return world.page(world.invoices, "facts")


@line("page-facts-of-predicate", 10_000, "facts", LITTLE)
def _(world: World) -> float:
    return world.page(world.invoices, "facts", predicate="billed_to")


@line("page-entities", 10_000, "facts", LITTLE)
def _(world: World) -> float:
    return world.page(world.invoices, "entities")


@line("page-history", 5_000, "values", LITTLE)
def _(world: World) -> float:
    return world.page(world.readings, "facts/history", subject="Meter", predicate="reads")


@line("current-value", 5_000, "values", LITTLE)
def _(world: World) -> float:
    facts = world.readings.facts
    return cost(lambda: facts.get("Meter", "reads"))


@line("page-sessions", 5_000, "sessions", LITTLE)
def _(world: World) -> float:
    return world.page(world.chats, "sessions")


@line("page-intents", 5_000, "intents", LITTLE)
def _(world: World) -> float:
    scope = world.memory.scope("intents")
    for n in range(world.size):
        scope.intents.add(f"Chase invoice {n}", event=f"overdue-{n}")
    return world.page(scope, "intents")


@line("page-review", 5_000, "held", LITTLE)
def _(world: World) -> float:
    scope = world.memory.scope("review")
    for n in range(world.size):
        scope.facts.add(f"Shop {n}", "sells", "tea", source=Source.web("https://example.com/"))
    return world.page(scope, "review")


@line("page-active-runs", 5_000, "runs", LITTLE)
def _(world: World) -> float:
    world.memory.workflow("refund")(lambda run, input: None)
    scope = world.memory.scope("runs")
    for _ in range(world.size):
        scope.runs.start("refund")
    return world.page(scope, "active-runs")


@line("page-block-history", 2_000, "versions", LITTLE)
def _(world: World) -> float:
    scope = world.memory.scope("blocks")
    for n in range(world.size):
        scope.blocks.set("plan", f"Step {n}")
    return world.page(scope, "blocks/plan/history")


@line("session-close", 5_000, "turns", EVERYTHING)
def _(world: World) -> float:
    copies = (shutil.copy(world.long_session, world.folder / f"copy-{n}.db") for n in range(3))
    sessions = [world.open(copy).scope("long").session("s0") for copy in copies]
    return cost(lambda: sessions.pop().close(), len(sessions))


@line("session-explain", 5_000, "turns", EVERYTHING)
def _(world: World) -> float:
    scope = world.open(world.long_session).scope("long")
    reply = [entry for entry in scope.log() if entry.type == "turn.added"][-1]
    assert scope.explain(reply.id).more >= world.size - 100
    return cost(lambda: scope.explain(reply.id))


@line("huge-record-context", 1_000, "kB", LITTLE)
def _(world: World) -> float:
    assert "timed out" in world.with_log.context("why did the billing job time out").text
    return cost(lambda: world.with_log.context("why did the billing job time out"))


@line("huge-record-recall", 1_000, "kB", LITTLE)
def _(world: World) -> float:
    return cost(lambda: world.with_log.recall("why did the billing job time out"))


@line("embedded-import", 5_000, "turns", EVERYTHING)
def _(world: World) -> float:
    path = world.transcript(world.size, 10)
    return cost(lambda: world.open(embedder=CheapEmbedder()).scope("a").import_file(path), 3)


@line("embedded-first-recall", 2_000, "turns", EVERYTHING)
def _(world: World) -> float:
    """Search by meaning is exact, so the first recall loads every vector and compares it."""
    scopes = [world.open(embedder=CheapEmbedder()).scope("a") for _ in range(3)]
    for scope in scopes:
        scope.import_file(world.transcript(world.size, 10))
    return cost(lambda: scopes.pop().recall("the payroll report"), len(scopes))


@line("files-idle-sync", 50_000, "turns", LITTLE)
def _(world: World) -> float:
    command = [sys.executable, "-m", "evoca", "--db", "synced.db", "--scope", world.synced.name]
    command += ["files", "sync", "synced"]
    return cost(lambda: subprocess.run(command, cwd=world.folder, check=True, capture_output=True))


@line("files-idle-sync-call", 50_000, "turns", EVERYTHING)
def _(world: World) -> float:
    """With no start-up to pay for, what is left is to ask every file whether it was edited."""
    files = world.synced.files
    files.sync_folder(world.folder / "synced")
    return cost(lambda: files.sync_folder(world.folder / "synced"))


@line("files-first-grep", 50_000, "turns", EVERYTHING, seconds=1)
def _(world: World) -> float:
    name = world.synced.name
    scopes = [world.open(world.folder / "synced.db").scope(name) for _ in range(3)]
    return cost(lambda: scopes.pop().files.grep(r"no such \d+ words"), len(scopes))


@line("files-browse", 50_000, "turns", EVERYTHING, seconds=1)
def _(world: World) -> float:
    tools = world.synced.session().tools()
    assert "Ticket 7." in tools.call("browse", {"grep": r"ticket 7\."})
    return cost(lambda: tools.call("browse", {"grep": r"ticket 7\."}))


@line("files-list", 50_000, "turns", EVERYTHING, seconds=1)
def _(world: World) -> float:
    return cost(world.synced.files.list)


@line("files-read", 50_000, "turns", EVERYTHING, seconds=1)
def _(world: World) -> float:
    files = world.synced.files
    return cost(lambda: files.read(f"sessions/{NOW.date()}.md"))


@line("files-forget", 50_000, "turns", EVERYTHING)
def _(world: World) -> float:
    ids = [world.synced.remember(text).id for text in ("Pay Zorblat", "Call Quux", "Thank Wibble")]
    world.synced.files.sync_folder(world.folder / "synced")
    return cost(lambda: world.synced.forget(ids.pop()), len(ids))


def measured(lines: list[Line], scale: float) -> Iterator[tuple[str, bool]]:
    with ExitStack() as stack:
        worlds: dict[int, World] = {}
        for each in lines:
            sizes = (round(each.large * scale) // each.times, round(each.large * scale))
            worlds |= {size: World(size, stack) for size in sizes if size not in worlds}
            small, large = (each.measure(worlds[size]) for size in sizes)
            passed = large / small <= each.limit and large <= (each.seconds or large)
            within = f" and {each.seconds} s" if each.seconds else ""
            yield (
                f"{each.name:<25}{sizes[0]:>6,} → {sizes[1]:>6,} {each.unit:<9}"
                f"{small * 1e3:9.1f} → {large * 1e3:8.1f} ms  {large / small:5.1f} times, "
                f"limit {each.limit:>2}{within}  {'pass' if passed else 'FAIL'}",
                passed,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(each.name for each in LINES))
    parser.add_argument("--scale", type=float, default=1.0, help="Multiply every size by this.")
    arguments = parser.parse_args()
    for name in arguments.names:
        if not any(each.name.startswith(name) for each in LINES):
            parser.error(f"no line's name begins with {name!r}")
    lines = [each for each in LINES if each.name.startswith(tuple(arguments.names) or "")]
    failed = False
    for text, passed in measured(lines, arguments.scale):
        print(text, flush=True)
        failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
