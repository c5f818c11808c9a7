"""Evidence recall@10 on labelled conversations: `python benchmarks/recall.py FOLDER...`.

A folder holds transcripts, and `questions/NAME.jsonl` for each, whose lines give a `question` and
the `metadata.id` of each `evidence` turn. Recall@k is the mean, over questions, of the share of a
question's evidence among the first k hits, with one scope for each conversation.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

from evoca import Memory


def measure(memory: Memory, folder: Path, k: int = 10) -> dict[str, list[float]]:
    """Each question's recall, by its category."""
    shares = defaultdict(list)
    for transcript in sorted(folder.glob("*.jsonl")):
        scope = memory.scope(f"{folder.name}/{transcript.stem}")
        scope.import_file(transcript)
        for line in (folder / "questions" / transcript.name).read_text("utf-8").splitlines():
            question = json.loads(line)
            found = {hit.metadata.get("id") for hit in scope.recall(question["question"], limit=k)}
            evidence = set(question["evidence"])
            shares[question["category"]].append(len(evidence & found) / len(evidence))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--db", default=":memory:", help="the store to use")
    arguments = parser.parse_args()
    with Memory(arguments.db) as memory:
        for folder in arguments.folders:
            shares = measure(memory, folder)
            if not shares:
                parser.error(f"{folder} holds no transcript")
            every = [share for values in shares.values() for share in values]
            print(f"{folder.name}: recall@10 {100 * mean(every):.1f} over {len(every)} questions")
            for category, values in sorted(shares.items()):
                print(f"  {category:<26}{100 * mean(values):5.1f}  ({len(values)})")


if __name__ == "__main__":
    main()
