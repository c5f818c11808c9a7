"""Evidence recall on labelled conversations: `python -m benchmarks.recall FOLDER...`.

Recall@k is the mean, over questions, of the share of a question's evidence among the first k hits,
with one scope for each conversation. `labelled.py` says how to lay a folder out.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from benchmarks.labelled import conversations, open_memory, parse_arguments
from evoca import Memory, Scope


def first_ten(scope: Scope, query: str) -> list:
    return scope.recall(query, limit=10)


def in_context(scope: Scope, query: str) -> list:
    return scope.context(query, budget=2000).items


def measure(memory: Memory, folder: Path, read: Callable = first_ten) -> dict[str, list[float]]:
    """The share of each question's evidence that `read` returns, by the question's category."""
    shares = defaultdict(list)
    for scope, questions in conversations(memory, folder):
        for question in questions:
            found = [result.metadata.get("id") for result in read(scope, question.text)]
            shares[question.category].append(question.share_in(found))
    return shares


def main() -> None:
    arguments = parse_arguments(__doc__)
    with open_memory(arguments) as memory:
        for folder in arguments.folders:
            columns = [measure(memory, folder, read) for read in (first_ten, in_context)]
            print(f"{folder.name:<28}recall@10  in context  questions")
            for category in [*sorted(columns[0]), "all"]:
                ten, shown = (
                    column.get(category) or [s for shares in column.values() for s in shares]
                    for column in columns
                )
                print(
                    f"  {category:<26}{100 * mean(ten):9.1f}{100 * mean(shown):12.1f}{len(ten):11}"
                )


if __name__ == "__main__":
    main()
