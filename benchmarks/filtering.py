"""What `where=` costs: `python -m benchmarks.filtering [--turns 100000] [--db URL]`.

A filtered recall may cost twice an unfiltered one, however many records pass. Each figure is the
time of a set of queries, each the best of three. The exit status is 1 if any line fails.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from statistics import fmean

from benchmarks.growth import CheapEmbedder
from evoca import Memory, Scope

LIMIT = 2
PER_SESSION = 50
FILTERS = {
    "all": {"app": "desk"},
    "a half": {"half": 0},
    "a tenth": {"tenth": 3},
    "3 in 100": {"hundredth": [3, 14, 15]},
    "1 in 100": {"hundredth": 3},
    "one session": {"ticket": 7},
    "none": {"app": "other"},
    "two fields": {"half": 1, "tenth": 3},
}

_WORDS = [f"w{n}x" for n in range(20_000)]
_ZIPF = list(accumulate(1 / (rank + 10) for rank in range(len(_WORDS))))


def sentence(rng: random.Random, length: int) -> str:
    return " ".join(rng.choices(_WORDS, cum_weights=_ZIPF, k=length))


def fill(scope: Scope, turns: int) -> None:
    rng = random.Random(0)
    for n in range(turns // PER_SESSION):
        tags = {"app": "desk", "half": n % 2, "tenth": n % 10, "hundredth": n % 100, "ticket": n}
        messages = [{"role": "user", "content": sentence(rng, 12)} for _ in range(PER_SESSION)]
        scope.session(f"s{n}").add_messages(messages, metadata=tags)


def costs(scope: Scope, where: dict, clock: Callable[[], float]) -> tuple[float, float]:
    """The mean seconds of a recall without and with the filter, taken in turns."""

    def once(query: str, where: dict | None) -> float:
        start = clock()
        scope.recall(query, where=where)
        return clock() - start

    rng, plain, filtered = random.Random(1), [], []
    for query in (sentence(rng, rng.randint(1, 6)) for _ in range(20)):
        pairs = [(once(query, None), once(query, where)) for _ in range(3)]
        plain.append(min(first for first, _ in pairs))
        filtered.append(min(second for _, second in pairs))
    return fmean(plain), fmean(filtered)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--db", help="A store to fill, or one that an earlier run filled.")
    arguments, failed = parser.parse_args(), False
    # A database server's work is not this process's.
    clock = time.perf_counter if "://" in (arguments.db or "") else time.process_time
    with tempfile.TemporaryDirectory() as folder:
        for label, embedder in (("keywords", None), ("meaning", CheapEmbedder())):
            with Memory(arguments.db or Path(folder, "store.db"), embedder=embedder) as memory:
                scope = memory.scope("filtering")
                if not scope.list(limit=1):
                    fill(scope, arguments.turns)
                for name, where in FILTERS.items():
                    plain, filtered = costs(scope, where, clock)
                    ratio = filtered / plain
                    failed |= ratio > LIMIT
                    print(
                        f"{label:<9}{name:<12}{ratio:5.2f} times {plain * 1e3:.1f} ms, "
                        f"limit {LIMIT}  {'pass' if ratio <= LIMIT else 'FAIL'}",
                        flush=True,
                    )
    sys.exit(failed)


if __name__ == "__main__":
    main()
