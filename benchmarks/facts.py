"""Facts at scale, as ratios within one run: `python -m benchmarks.facts [--facts N] [--db URL]`.

A point lookup among N facts is compared with one among 1,000, in a store of its own. A three-hop
query that follows a write is compared with rdflib's on the same triples, after the same write.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import rdflib

from evoca import Memory, Scope
from evoca.retrieval.graph.namespaces import ENTITY, PREDICATE, PREFIXES

ROUNDS = 200
THREE_HOPS = (
    "SELECT ?city {{ e:person_{} p:knows ?friend . ?friend p:works_at ?firm . "
    "?firm p:located_in ?city }}"
)


def fill(scope: Scope, count: int, folder: Path) -> int:
    """Import about `count` facts about people and their firms, and return how many people."""
    people, firms = count * 3 // 10, count // 10
    facts = [(f"firm_{n}", "located_in", f"city_{n % 100}") for n in range(firms)]
    for n in range(people):
        facts += [
            (f"person_{n}", "lives_in", f"city_{n % 100}"),
            (f"person_{n}", "works_at", f"firm_{n % firms}"),
            (f"person_{n}", "knows", f"person_{(n * 7 + 1) % people}"),
        ]
    file = folder / "facts.nt"
    file.write_text(
        "".join(f"<{ENTITY}{s}> <{PREDICATE}{p}> <{ENTITY}{o}> .\n" for s, p, o in facts)
    )
    scope.graph.import_file(file)
    return people


def timed(action: Callable[..., object], *arguments: object) -> tuple[float, object]:
    """How many milliseconds a call takes, and its result."""
    start = time.perf_counter()
    result = action(*arguments)
    return (time.perf_counter() - start) * 1000, result


def lookups(scopes: list[tuple[Scope, int]]) -> list[float]:
    """The median time of a point lookup in each scope. They take turns, to share any noise."""
    times: list[list[float]] = [[] for _ in scopes]
    for _ in range(ROUNDS * 5):
        for (scope, people), taken in zip(scopes, times, strict=True):
            took, found = timed(scope.facts.get, f"person {random.randrange(people)}", "lives_in")
            assert len(found) == 1
            taken.append(took)
    return [median(taken) for taken in times]


def three_hops(scope: Scope, people: int) -> tuple[float, float, float]:
    """Our first query's time, and then our median and rdflib's, each just after a write."""
    theirs = rdflib.Graph().parse(data=scope.graph.export("ntriples"), format="nt")
    theirs.bind("e", PREFIXES["e"])
    theirs.bind("p", PREFIXES["p"])
    cold, _ = timed(scope.graph.query, THREE_HOPS.format(0))
    e, p = rdflib.Namespace(ENTITY), rdflib.Namespace(PREDICATE)
    our_times, their_times = [], []
    for one in random.sample(range(people), ROUNDS):
        other, query = random.randrange(people), THREE_HOPS.format(one)
        scope.facts.add(f"person {one}", "knows", f"person {other}")
        theirs.add((e[f"person_{one}"], p["knows"], e[f"person_{other}"]))
        took, ours = timed(scope.graph.query, query)
        our_times.append(took)
        took, rows = timed(lambda text: list(theirs.query(text)), query)
        their_times.append(took)
        assert sorted(row["city"] for row in ours) == sorted(str(row[0]) for row in rows) != []
    return cold, median(our_times), median(their_times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=100_000, help="at least 1,000")
    parser.add_argument("--db", help="an empty store for both scopes, in place of two SQLite files")
    arguments = parser.parse_args()
    random.seed(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(arguments.db or Path(folder, "small.db")) as small_store,
        Memory(arguments.db or Path(folder, "large.db")) as large_store,
    ):
        small, large = small_store.scope("small"), large_store.scope("large")
        few = fill(small, 1000, Path(folder))
        took, many = timed(fill, large, arguments.facts, Path(folder))
        print(f"import of {arguments.facts:,} facts: {took / 1000:.1f} s")
        base, grown = lookups([(small, few), (large, many)])
        print(f"point lookup: {base:.3f} ms at 1,000, then {grown:.3f} ms ({grown / base:.2f}x)")
        questions = [f"which city is person {n}'s employer in?" for n in range(20)]
        print(f"recall: {median(timed(large.recall, text)[0] for text in questions):.1f} ms")
        cold, ours, theirs = three_hops(large, many)
        print(f"first query, which loads the graph: {cold / 1000:.1f} s")
        ratio = ours / theirs
        print(f"three hops after a write: {ours:.2f} ms, rdflib {theirs:.2f} ms ({ratio:.2f}x)")


if __name__ == "__main__":
    main()
