"""The cost of keeping a folder of documents current: `python -m benchmarks.documents`."""

import argparse
import random
import string
import tempfile
import time
from pathlib import Path

from evoca import Memory, Policy

SECTIONS = 5


def write_documents(folder: Path, files: int) -> list[Path]:
    """Files of about 2 KB, of which every tenth is HTML."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5_000)]
    paths = []
    for number in range(files):
        is_html = number % 10 == 9
        form = "<h2>{}</h2><p>{}.</p>\n" if is_html else "## {}\n\n{}.\n\n"
        parts = [(f"Part {n}", " ".join(chance.choices(words, k=60))) for n in range(SECTIONS)]
        paths.append(folder / f"team-{number % 20}/{number}.{'html' if is_html else 'md'}")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        paths[-1].write_text("".join(form.format(*part) for part in parts))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1_000)
    files = parser.parse_args().files
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch, "handbook"), Path(scratch, "store.db")
        paths, first = write_documents(folder, files), 0.0
        with Memory(store) as memory:
            memory.set_policy(Policy(trusted_sources=["handbook/*"]))
        for label in ("first", "unchanged", "one edit"):
            if label == "one edit":
                paths[0].write_text(paths[0].read_text().replace(".", " again.", 1))
            with Memory(store) as memory:
                wall, cpu = time.perf_counter(), time.process_time()
                synced = memory.scope("team").documents.sync(folder)
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            first = first or cpu
            print(
                f"{label:10} {wall:6.2f} s, {cpu:6.2f} s of CPU ({cpu / first:4.0%} of the first): "
                f"{synced.added:,} added, {synced.updated} updated, {synced.unchanged:,} unchanged"
            )


if __name__ == "__main__":
    main()
