"""Speed, as ratios within one run: `python -m benchmarks.speed WHAT LOCOMO_FOLDER`.

mem0    recall, a durable write, import and a cold start, against mem0 (needs --mem0-python)
fts     recall and context in a large scope, against SQLite's FTS5
growth  the time and memory of an import as it grows, and a small scope inside the result

Large inputs repeat the folder's turns under new sessions and dates, so a word's share stays real.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import count, islice
from pathlib import Path
from statistics import mean, median

from benchmarks.labelled import questions_of, read_lines
from evoca import Memory
from evoca.language.lexicon import languages
from evoca.language.terms import words


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def mean_times(readers: Sequence[Callable[[str], object]], queries: Sequence[str]) -> list[float]:
    """Each reader's mean time for a query. They take turns, so that noise falls on all alike."""
    for read in readers:
        read(queries[0])
    rows = [[seconds(lambda r=read, q=query: r(q)) for read in readers] for query in queries]
    return [mean(column) for column in zip(*rows, strict=True)]


def report(label: str, ours: float, other: float, name: str) -> None:
    print(f"{label:<22}{ours * 1e3:9.2f} ms   {name} {other * 1e3:9.2f} ms", end="   ")
    print(
        f"{other / ours:.1f} times as fast" if ours < other else f"{ours / other:.2f} times as long"
    )


def write_corpus(folder: Path, size: int, path: Path) -> Path:
    turns = [(p.stem, turn) for p in sorted(folder.glob("*.jsonl")) for turn in read_lines(p)]
    copies = (
        turn
        | {
            "session": f"{copy}/{name}/{turn['session']}",
            "at": (datetime.fromisoformat(turn["at"]) - timedelta(copy)).isoformat(),
        }
        for copy in count()
        for name, turn in turns
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(turn)}\n" for turn in islice(copies, size))
    return path


def queries_in(folder: Path) -> list[str]:
    return [q.text for path in sorted(folder.glob("*.jsonl")) for q in questions_of(path)]


def against_mem0(arguments: argparse.Namespace, scratch: Path) -> None:
    transcript = min(arguments.folder.glob("*.jsonl"))
    side = [arguments.mem0_python, "-m", "benchmarks.mem0_side", str(transcript)]
    env = os.environ | {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(scratch)}
    output = subprocess.run(side, env=env, stdout=subprocess.PIPE, check=True).stdout
    theirs, turns = json.loads(output.splitlines()[-1]), read_lines(transcript)
    target, queries = arguments.db or str(scratch / "store.db"), questions_of(transcript)

    with Memory(target) as memory:
        scope = memory.scope("one by one")

        def add(turn: dict) -> None:
            fields = {name: turn[name] for name in ("role", "speaker", "at", "metadata")}
            scope.session(turn["session"]).add(turn["text"], **fields)

        write = seconds(lambda: [*map(add, turns)]) / len(turns)
        # Ten passes take as long as mem0's one, so a burst of noise weighs alike on both.
        [recall] = mean_times([scope.recall], [question.text for question in queries] * 10)
        corpus = write_corpus(arguments.folder, 10_000, scratch / "corpus.jsonl")
        bulk = seconds(lambda: memory.scope("bulk").import_file(corpus)) / 10_000
    report("recall", recall, theirs["recall"], "mem0")
    report("durable write", write, theirs["write"], "mem0")
    report("import, a turn", bulk, theirs["write"], "mem0")

    # An installed package has its bytecode, so both get theirs, in a first run that is not timed.
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}

    def start(*command: str) -> float:
        return seconds(lambda: subprocess.run(command, env=env, capture_output=True, check=True))

    ours = (sys.executable, "-m", "evoca", "--db", target, "--scope", scope.name, "context")
    pairs = [(start(*ours, q.text), start(side[0], "-c", "import mem0")) for q in queries[:8]][1:]
    report("cold `evoca context`", *map(median, zip(*pairs, strict=True)), "import mem0")


def against_fts(arguments: argparse.Namespace, scratch: Path) -> None:
    corpus = write_corpus(arguments.folder, arguments.turns or 100_000, scratch / "corpus.jsonl")
    fts = sqlite3.connect(scratch / "fts.db")
    fts.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize = porter)")
    with fts:
        rows = [(f"{turn['speaker']}: {turn['text']}",) for turn in read_lines(corpus)]
        fts.executemany("INSERT INTO turns VALUES (?)", rows)

    def search(query: str) -> list:
        kept = " OR ".join(f'"{w}"' for w in words(query) if w not in languages()[0].stop_words)
        statement = "SELECT text FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT 10"
        return fts.execute(statement, [kept]).fetchall()

    with Memory(arguments.db or scratch / "store.db") as memory:
        scope = memory.scope("large")
        if not scope.log(limit=1):
            scope.import_file(corpus)
        readers = [search, scope.recall, scope.context]
        theirs, recall, context = mean_times(readers, queries_in(arguments.folder)[::5])
    fts.close()
    report("recall", recall, theirs, "FTS5")
    report("context", context, theirs, "FTS5")
    if not arguments.db:
        print(f"{(scratch / 'store.db').stat().st_size / len(rows):.0f} bytes a turn")


def timed_import(corpus: Path, target: str | Path, scope: str) -> float:
    """Seconds for an import. It is a process, so that it has a peak memory of its own."""
    command = [sys.executable, "-m", "evoca", "--db", target, "--scope", scope, "import", corpus]
    start, process = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the import failed")
    taken = time.perf_counter() - start
    print(f"import {int(corpus.name):,} turns: {taken:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")
    return taken


def growth(arguments: argparse.Namespace, scratch: Path) -> None:
    """With --db, give --alone-db too."""
    size, crowded = arguments.turns or 1_000_000, arguments.db or str(scratch / "crowded.db")
    tenth, whole = (write_corpus(arguments.folder, n, scratch / f"{n}") for n in (size // 10, size))
    # A machine's speed drifts, so the small import is repeated for as long as the large one runs.
    with ThreadPoolExecutor() as pool:
        long, short = pool.submit(timed_import, whole, crowded, "whole"), []
        while not long.done():
            name = f"tenth-{len(short)}"
            short.append(timed_import(tenth, arguments.db or scratch / f"{name}.db", name))
    print(f"ten times the input: {long.result() / mean(short):.1f} times as long")

    corpus = write_corpus(arguments.folder, 1_000, scratch / "corpus.jsonl")
    with Memory(crowded) as large, Memory(arguments.alone_db or scratch / "alone.db") as alone:
        scopes = [memory.scope("small") for memory in (large, alone)]
        for scope in scopes:
            scope.import_file(corpus)
        inside, apart = mean_times([s.recall for s in scopes], queries_in(arguments.folder)[:300])
    report("1,000-turn scope", inside, apart, "alone")


def main() -> None:
    runs = {"mem0": against_mem0, "fts": against_fts, "growth": growth}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=runs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mem0-python", help="the interpreter of an environment that has mem0")
    parser.add_argument("--turns", type=int, help="the size of the large input")
    parser.add_argument("--db", help="an empty store to use, such as a postgresql:// URL")
    parser.add_argument("--alone-db", help="for growth: a second empty store of the same kind")
    arguments = parser.parse_args()
    if arguments.what == "mem0" and not arguments.mem0_python:
        parser.error("mem0 needs --mem0-python")
    with tempfile.TemporaryDirectory() as scratch:
        runs[arguments.what](arguments, Path(scratch))


if __name__ == "__main__":
    main()
