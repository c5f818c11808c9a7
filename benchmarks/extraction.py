"""What the extraction rules find: `python -m benchmarks.extraction PATH...`.

A file holds cases, each a `text` and the `facts` about its speaker as [predicate, object]; it gives
precision and recall. Folders hold transcripts; they give the rules' speed over all the user turns,
and with --sample a seeded sample of the claims, to be labelled.

A fact is right only if its predicate and object match exactly. The cases in `tests/language/` are
model-labelled, by the model that wrote the rules, so other writers' text scores far lower.
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from evoca.language.claims import claims

NOW = datetime(2026, 6, 15, 12, tzinfo=UTC)


@dataclass
class Score:
    right: int = 0
    wrong: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)

    @property
    def precision(self) -> float:
        return self.right / (self.right + len(self.wrong) or 1)

    @property
    def recall(self) -> float:
        return self.right / (self.right + len(self.missed) or 1)


def score(path: Path) -> Score:
    """Compares each case with the current claims about its speaker. Objects must match exactly."""
    result = Score()
    for line in path.read_text("utf-8").splitlines():
        case = json.loads(line)
        current = [c for c in claims(case["text"], NOW) if c.subject is None and not c.ended]
        found = {(claim.predicate, claim.object) for claim in current}
        expected = {tuple(fact) for fact in case["facts"]}
        result.right += len(found & expected)
        result.wrong += [f"{fact} in {case['text']!r}" for fact in sorted(found - expected)]
        result.missed += [f"{fact} in {case['text']!r}" for fact in sorted(expected - found)]
    return result


def user_turns(folder: Path) -> list[str]:
    """Lines with no role, such as the questions kept beside a transcript, are passed over."""
    paths = sorted(folder.rglob("*.jsonl"))
    turns = [json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()]
    return [turn["text"] for turn in turns if turn.get("role") == "user"]


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def survey(folders: list[Path], sample: int, seed: int) -> None:
    turns = [text for folder in sorted(folders) for text in user_turns(folder)]
    found = [claim for text in turns for claim in claims(text, NOW)]
    print(f"{len(found)} claims in {len(turns):,} user turns")
    for claim in random.Random(seed).sample(found, min(sample, len(found))):
        start = max(claim.quote.find(claim.object) - 60, 0)
        fact = (
            f"{claim.subject or 'I'} {'no longer ' * claim.ended}{claim.predicate} {claim.object}"
        )
        print(f"  {fact:<48} | {claim.quote[start : start + 130]}")
    each = seconds(lambda: [claims(text, NOW) for text in turns])
    print(f"  {1000 * each / len(turns):.2f} ms a turn")
    block = "".join(f"{claim.quote}\n" for claim in found if not claim.quote.endswith(":"))
    short, long = (seconds(lambda n=n: claims(block * n, NOW)) for n in (10, 40))
    print(f"  a turn four times as long takes {long / short:.1f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--errors", action="store_true", help="list what is wrong or missed")
    parser.add_argument("--sample", type=int, default=0, help="how many claims to print")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if folders := [path for path in arguments.paths if path.is_dir()]:
        survey(folders, arguments.sample, arguments.seed)
    for path in arguments.paths:
        if path.is_dir():
            continue
        result = score(path)
        print(
            f"{path.name}: precision {result.precision:.3f}, recall {result.recall:.3f} "
            f"({result.right} right, {len(result.wrong)} wrong, {len(result.missed)} missed)"
        )
        if arguments.errors:
            print(*(f"  wrong  {line}" for line in result.wrong), sep="\n")
            print(*(f"  missed {line}" for line in result.missed), sep="\n")


if __name__ == "__main__":
    main()
