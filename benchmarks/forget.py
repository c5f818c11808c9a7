"""What `forget` costs another writer on SQLite: `python -m benchmarks.forget [--megabytes N...]`.

A second process writes 20 times a second. The store is filled with copies of 1,000 turns.
Each wait is given beside the time to copy the file and sync it, in the same run.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from evoca import Memory


def neighbour(path: Path, longest, writing) -> None:
    ben = Memory(path).scope("ben")
    while True:
        with writing:
            began = time.perf_counter()
            ben.remember("a note")
            longest.value = max(longest.value, time.perf_counter() - began)
        time.sleep(0.05)


def fill(path: Path, megabytes: int) -> None:
    """Import one scope, and repeat its rows under other scope numbers, which is far quicker."""
    if not path.exists():
        dice, chat = random.Random(1), path.with_name("chat.jsonl")
        words = [dice.randbytes(3).hex() for _ in range(2000)]
        texts = (" ".join(dice.choices(words, k=30)) for _ in range(1000))
        chat.write_text("\n".join(json.dumps({"session": "s", "text": text}) for text in texts))
        with Memory(path) as memory:
            memory.scope("filler").import_file(chat)
    with closing(sqlite3.connect(path)) as store:
        (scope,) = store.execute("SELECT id FROM scopes WHERE name = 'filler'").fetchone()
        while (size := path.stat().st_size) < megabytes * 1e6:
            for table in ("events", "payloads", "records", "documents", "postings", "turns"):
                names = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
                columns = ", ".join(str(size) if name == "scope" else name for name in names)
                rows = f"SELECT {columns} FROM {table} WHERE scope = {scope}"
                store.execute(f"INSERT INTO {table} {rows}")
            store.commit()
            store.execute("PRAGMA wal_checkpoint")


def copy_seconds(path: Path) -> float:
    began = time.perf_counter()
    with path.open("rb") as source, tempfile.TemporaryFile(dir=path.parent) as copy:
        shutil.copyfileobj(source, copy)
        os.fsync(copy.fileno())
    return time.perf_counter() - began


def measure(path: Path, megabytes: int, rounds: int) -> None:
    fill(path, megabytes)
    copying = copy_seconds(path)
    context = multiprocessing.get_context("spawn")
    longest, writing = context.Value("d", 0), context.Lock()
    process = context.Process(target=neighbour, args=(path, longest, writing), daemon=True)
    process.start()
    while not longest.value and process.is_alive():
        time.sleep(0.05)
    takes, cpu, waits, cleared = [], [], [], 0
    for number in range(rounds):
        word = f"zyxwvut{number}q"
        with Memory(path) as memory:
            ana = memory.scope("ana")
            id = ana.remember(f"My password is {word}").id
            longest.value, began, used = 0, time.perf_counter(), time.process_time()
            remains = ana.forget(id).remains
            takes.append(time.perf_counter() - began)
            cpu.append(time.process_time() - used)
        with writing:
            waits.append(longest.value)
            files = path.parent.glob(f"{path.name}*")
            gone = not any(word.encode() in file.read_bytes() for file in files)
        assert gone or remains, "the text is on the disk, and the result did not say so"
        cleared += gone and remains is None
    assert process.is_alive(), "the other writer failed"
    process.kill()
    process.join()
    print(
        f"{path.stat().st_size / 1e6:.0f} MB: cleared {cleared} of {rounds}; forget takes "
        f"{median(takes):.2f} s ({median(cpu):.2f} s of CPU); the other writer waits "
        f"{median(waits):.2f} s, at most {max(waits):.2f} s "
        f"({median(waits) / copying:.1f}x a copy of the file)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[20, 100, 500])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in sorted(arguments.megabytes):
            measure(Path(folder, "store.db"), megabytes, arguments.rounds)


if __name__ == "__main__":
    main()
